import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SHARED, needs_data

from sentcnn.text.encoder import encode_growing
from sentcnn.text.packed import FIRST_WORD_ID
from sentcnn.text.spans import token_spans
from sentcnn.text.tokenizers import TOKENIZERS

unicode = TOKENIZERS["unicode"]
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
    assert unicode(text) == tokens.split(" ")


def test_the_other_tokenizers():
    text = "It's U.S.-made (really), isn't it?"
    assert " ".join(TOKENIZERS["paper"](text)) == "it 's u s made ( really ) , is n't it ?"
    assert " ".join(TOKENIZERS["paper-cased"](text)) == "It 's U S made ( really ) , is n't it ?"
    assert " ".join(TOKENIZERS["paper-unsplit"](text)) == "it's u s made (really), isn't it?"
    assert TOKENIZERS["whitespace"](text) == text.split()


@needs_data
def test_the_paper_tokenizer_gives_the_papers_word_types():
    lines = (SHARED / "mr.tsv").read_text("utf-8").split("\n")
    words, _ = encode_growing("paper", [line.partition("\t")[2] for line in lines])
    assert len(words) == 18_765


def through_the_encoder(name, batch):
    words, packed = encode_growing(name, batch)
    return [
        [words[token - FIRST_WORD_ID] for token in packed.row(row)] for row in range(len(batch))
    ]


@given(st.sampled_from(list(TOKENIZERS)), st.lists(texts, max_size=5))
def test_the_encoder_agrees_with_the_tokenizer(name, batch):
    batch = batch * 2  # the second time from memory
    assert through_the_encoder(name, batch) == list(map(TOKENIZERS[name], batch))


def test_the_encoder_agrees_on_every_character_and_past_its_memory():
    every = [
        chr(c)
        for c in range(sys.maxunicode + 1)
        if unicodedata.category(chr(c)) not in ("Cs", "Cn", "Co")
    ]
    batch = [
        " ".join(f"{c}a {c}" for c in every[at : at + 1000]) for at in range(0, len(every), 1000)
    ]
    batch += [batch[0], "x" * 200 + " " + "面" * 200] * 2
    assert 2 * len(every) > 2**18  # more pieces than the memory holds
    assert through_the_encoder("unicode", batch) == list(map(unicode, batch))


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
