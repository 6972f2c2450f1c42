"""The C encoder is held equal to the Python tokenizers and to the Python repair."""

import pickle
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sentcnn.core.text import encoder
from sentcnn.core.text.encoder import NativeEncoder, PythonEncoder
from sentcnn.core.text.packed import FIRST_WORD_ID
from sentcnn.core.text.repair import RULES
from sentcnn.core.text.tokenizers import TOKENIZERS
from sentcnn.core.text.vocabulary import Vocabulary

pytestmark = pytest.mark.skipif(not encoder.BUILT, reason="the C encoder is not built")

TRICKY = [
    *"  \t\r\n\x00\x85\xa0\xad\u2028\u200c\u200d\u0301\u0307\u0338\ufe0f'’＇ʼ.:=/…!¨ΣσİIıßﬁAay1óÚ",
    *"가\u1100\u1161\u11a8ㅋㅠㄳｶﾞ面ー👍🏽👩♀❤🇰🇷〰นำ\u0e49\u0e4dـأ\u064e",
    *("n't", "'s", "word", "sixteen-letters!"),
]
texts = st.lists(st.sampled_from(TRICKY) | st.characters(codec="utf-8"), max_size=20).map("".join)
tokenizers = st.sampled_from(list(TOKENIZERS))


def tokens_of(tokenizer, batch):
    vocabulary, packed = Vocabulary.from_texts(tokenizer, batch)
    rows = [packed.row(row) for row in range(packed.row_count)]
    tokens = [[vocabulary.words[id - FIRST_WORD_ID] for id in row] for row in rows]
    assert vocabulary.words == list(dict.fromkeys(token for row in tokens for token in row))
    return tokens


def assert_same_ids(tokenizer, words, counts, data, rule="edits"):
    native, python = (
        kind(TOKENIZERS[tokenizer], words, counts, rule).encode(data, b"\n")
        for kind in (NativeEncoder, PythonEncoder)
    )
    assert native.ids.tolist() == python.ids.tolist()
    assert native.bounds.tolist() == python.bounds.tolist()


@given(tokenizers, st.lists(texts, max_size=5))
def test_the_encoder_agrees_with_the_tokenizer(tokenizer, batch):
    batch = batch * 2  # the second time from its caches
    assert tokens_of(tokenizer, batch) == list(map(TOKENIZERS[tokenizer], batch))


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
def test_they_agree_on_all_pairs_of_tricky_characters(tokenizer):
    batch = [f"{a}{b}{c}" for a in TRICKY for b in TRICKY for c in ("", "a", "Σ", "\u0301")]
    batch += ["aΣ" + text for text in batch[1::4]]
    assert tokens_of(tokenizer, batch) == list(map(TOKENIZERS[tokenizer], batch))


def test_they_agree_on_every_character():
    def is_like_its_neighbours(character):
        name = unicodedata.name(character, "")
        return not name or name.startswith(("CJK UNIFIED", "HANGUL SYLLABLE"))

    every = [c for c in map(chr, range(sys.maxunicode + 1)) if not is_like_its_neighbours(c)]
    batch = [f"aΣ{c}a{c}{c} 가{c}y" for c in every]
    assert tokens_of("folded-emoji", batch) == list(map(TOKENIZERS["folded-emoji"], batch))


def test_they_agree_after_the_encoder_has_forgotten_its_segments():
    batch = [f"{'x' * 100_000}{number}'s it's" for number in range(140)]  # over 12 MiB
    assert tokens_of("whitespace", batch) == list(map(str.split, batch))


@given(tokenizers, st.lists(st.binary(max_size=4) | texts.map(str.encode), max_size=12))
def test_bytes_that_are_not_utf8_are_replaced_as_python_does(tokenizer, parts):
    data = b"".join(parts) + b"\xed\xa0\x80a\xc0\xafa\xf4\x90\x80\x80a\xe9\x9d\n"
    words = list(dict.fromkeys(TOKENIZERS[tokenizer](data.decode(errors="replace"))))
    assert_same_ids(tokenizer, words, None, data)


near_words = st.text("unéж", min_size=2, max_size=5)
long_words = st.text("ab", max_size=3).map(lambda ending: "a" * 30 + ending)


@given(
    st.sampled_from(["folded", "whitespace"]),
    st.dictionaries(near_words | long_words, st.integers(0, 2), min_size=30, max_size=60),
    st.lists(st.tuples(near_words | long_words, st.sampled_from([*"     \n,./1面", "'s "]))),
    st.sampled_from(RULES),
)
def test_the_repairs_agree(tokenizer, counts, typed, rule):
    data = "".join(word + after for word, after in typed).encode() + b"\n"
    training_counts = np.array(list(counts.values())[:-5], np.int32)  # the rest are extra words
    assert_same_ids(tokenizer, list(counts), training_counts, data, rule)


stemmed_words = st.builds(
    str.__add__, st.sampled_from(["abab", "яbéa", "b"]), st.text("abé", max_size=9)
) | st.builds(str.__add__, st.text("aé", min_size=3, max_size=5), st.text("desy", max_size=2))


@pytest.mark.parametrize("rule", RULES)
@given(st.dictionaries(stemmed_words, st.integers(0, 2), min_size=20), st.lists(stemmed_words))
def test_the_repairs_by_stem_agree(rule, counts, typed):
    data = " ".join(typed).encode() + b"\n"
    training_counts = np.array(list(counts.values()), np.int32)
    assert_same_ids("folded", list(counts), training_counts, data, rule)


def test_threads_share_a_vocabulary():
    batches = [[f"it's wrod{'s' * (n % 3)} {n} 面{n}" for n in range(k, k + 500)] for k in range(8)]
    vocabulary = Vocabulary("folded", ["it", "'s", "word", "面"], counts=np.ones(4, np.int32))
    alone = pickle.loads(pickle.dumps(vocabulary))
    with ThreadPoolExecutor(4) as threads:
        for batch, packed in zip(batches, threads.map(vocabulary.encode, batches), strict=True):
            assert packed.ids.tolist() == alone.encode(batch).ids.tolist()


def test_a_tokenizers_error_passes_through_the_c_code():
    def tokenize(text):
        if "'" in text:
            raise KeyboardInterrupt
        return text.split()

    native = NativeEncoder(tokenize, ["fine"], None, grows=False, repair_rule="edits")
    with pytest.raises(KeyboardInterrupt):
        native.encode(b"fine it's\n", b"\n")
    assert native.encode(b"fine\n", b"\n").ids.tolist() == [FIRST_WORD_ID]


def test_without_a_compiler_the_vocabulary_is_the_same(monkeypatch):
    batch = ["It's a\nfine film.", "", "好看 fine"]
    built = tokens_of("folded", batch)
    monkeypatch.setattr("sentcnn.core.text.vocabulary.Encoder", PythonEncoder)
    assert tokens_of("folded", batch) == built
