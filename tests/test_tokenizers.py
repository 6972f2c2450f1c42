import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SHARED, needs_data

from sentcnn.core.settings import RECIPES
from sentcnn.core.text.spans import token_spans, word_spans
from sentcnn.core.text.tokenizers import TOKENIZERS
from sentcnn.core.text.vocabulary import Vocabulary

unicode, folded = TOKENIZERS["unicode"], TOKENIZERS["folded"]
TRICKY = " \t\r\n\x00\x85\xa0\u2028\u200d\u0301\ufe0f'’nts.ΣİﬁA가\u1100\u1161ｶﾞ👍🏽🇰🇷¨"
texts = st.text(st.characters(codec="utf-8") | st.sampled_from(TRICKY), max_size=30)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("It's NOT bad!!", "it 's not bad ! !"),
        ("don’t won't", "do n't wo n't"),
        ("do n't it 's", "do n't it 's"),
        ("'sad' o'clock", "' sad ' o ' clock"),
        ("这碗面很香", "这 碗 面 很 香"),
        ("この店は静かだ", "こ の 店 は 静 か だ"),
        ("खाना बहुत अच्छा था", "खाना बहुत अच्छा था"),
        (unicodedata.normalize("NFD", "맛있다 café"), "맛 있 다 café"),
        ("mp3플레이어", "mp3 플 레 이 어"),
        ("ดีมาก", "ดี ม า ก"),
        ("ok👍🏽👩‍👧🇰🇷❤️", "ok 👍🏽 👩‍👧 🇰🇷 ❤"),
        ("ＦＵＬＬ\xa0soft\xadware\u2028x\x00y", "full software x y"),
    ],
)
def test_unicode_tokenizer(text, tokens):
    assert unicode(text) == folded(text) == tokens.split(" ")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("İptal İstiyorum", "iptal istiyorum"),
        ("KIRIK ÇIKTI", "kırık çıktı"),
        ("STRASSE GRÖSSE", "Straße GRÖẞE"),
        ("جمـــيل رائــع", "جميل رائع"),
        ("شُكْرًا جَمِيل", "شكرا جميل"),
        ("اريد الغاء", "أريد إلغاء"),
        ("שָׁלוֹם", "שלום"),
        ("Ёлка ещё", "елка еще"),
        ("hoá đơn huỷ khoẻ", "HÓA đơn hủy khỏe"),
        ("น\u0e4d\u0e49า", "น้ำ"),
    ],
)
def test_spellings_of_one_word_are_folded_and_unicode_keeps_them_apart(one, other):
    assert folded(one) == folded(other)
    assert unicode(one) != unicode(other)


@pytest.mark.parametrize(
    "words", ["कम काम किम कीम", "ma má mà mả mã mạ", "hoa hóa hòa", "schon schön"]
)
def test_marks_that_tell_words_apart_are_kept(words):
    assert len(set(folded(words))) == len(words.split())


@given(st.text("\u0301\u0316\u0323\u0344\u0f73\u0e49\u093e\uff9e", min_size=64, max_size=80))
def test_a_long_stack_of_marks_is_normalised_like_a_short_one(marks):
    assert "".join(unicode("e" + marks)) == unicodedata.normalize("NFKC", "e" + marks)


def test_the_other_tokenizers():
    text = "It's U.S.-made (really), isn't it?"
    assert " ".join(TOKENIZERS["paper"](text)) == "it 's u s made ( really ) , is n't it ?"
    assert " ".join(TOKENIZERS["paper-cased"](text)) == "It 's U S made ( really ) , is n't it ?"
    assert " ".join(TOKENIZERS["paper-unsplit"](text)) == "it's u s made (really), isn't it?"
    assert TOKENIZERS["cased"]("I didn’t go to Zürich!") == [
        "I",
        "did",
        "n't",
        "go",
        "to",
        "Zürich",
        "!",
    ]
    assert TOKENIZERS["whitespace"](text) == text.split()


@needs_data
def test_the_paper_tokenizer_gives_the_papers_word_types():
    lines = (SHARED / "mr.tsv").read_text("utf-8").split("\n")
    vocabulary, _ = Vocabulary.from_texts("paper", [line.partition("\t")[2] for line in lines])
    assert len(vocabulary.words) == 18_765


@given(st.sampled_from(list(TOKENIZERS)), texts)
def test_each_token_has_a_span_in_order(name, text):
    spans = token_spans(text, TOKENIZERS[name])
    assert len(spans) == len(TOKENIZERS[name](text))
    assert spans == sorted(spans)
    assert all(0 <= start < end <= len(text) for start, end in spans)


def test_spans_are_of_the_original_text():
    text = "  İyi, DON’T ﬁne " + unicodedata.normalize("NFD", "맛있")
    found = [text[start:end] for start, end in token_spans(text, unicode)]
    assert found == ["İyi", ",", "DO", "N’T", "ﬁne", text[-6:-3], text[-3:]]


# Near the limit of a text, so that quadratic work would take many minutes.
@pytest.mark.parametrize(
    ("text", "last_span"),
    [("🇰🇷" * 60_000, (119_998, 120_000)), ("x" + "\u0301\u0316" * 150_000, (0, 300_001))],
    ids=["flags", "marks"],
)
def test_spans_of_long_runs(text, last_span):
    assert token_spans(text, unicode)[-1] == last_span


def test_a_korean_token_spans_its_word():
    text = "정말 재미있다! 好看 " + "가" * 13
    found = [text[start:end] for start, end in word_spans(text, folded)]
    assert found == ["정말"] * 2 + ["재미있다"] * 4 + ["!", "好", "看"] + ["가"] * 13


@pytest.mark.parametrize(
    ("typed", "base"),
    [
        ("👍🏾", "👍"),
        ("🙅\u200d♀\ufe0f", "🙅"),
        ("🙅🏽\u200d♂\ufe0f", "🙅"),
        ("👩🏿\u200d💻", "🧑\u200d💻"),
        ("👩🏻", "👩"),
        ("♀", "♀"),
        ("🏽", "🏽"),
        ("❤\u200d🔥", "❤\u200d🔥"),
    ],
)
def test_an_emoji_with_a_skin_tone_or_a_gender_is_its_base(typed, base):
    tokenize = TOKENIZERS[RECIPES["default"]["tokenizer"]]
    assert tokenize(f"{typed}Straße") == [base, "strasse"]
    assert word_spans(f"a {typed}", tokenize) == [(0, 1), (2, 2 + len(typed))]
    assert folded(typed) == [typed.replace("\ufe0f", "")]
