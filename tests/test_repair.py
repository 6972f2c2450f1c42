import numpy as np
import pytest

from sentcnn.text import encoder
from sentcnn.text.packed import FIRST_WORD_ID, UNKNOWN_ID
from sentcnn.text.vocabulary import Vocabulary

COUNTS = {"cart": 2, "card": 9, "care": 9, "refund": 3, "the": 50, "2024": 5, "thuê": 4}
COUNTS |= {"café": 1, "карта": 1, "किताब": 1, "这碗面香": 1, "'s": 1}


@pytest.fixture(params=["as built", "with no compiler"])
def vocabulary(request, monkeypatch):
    if request.param == "with no compiler":
        monkeypatch.setattr(encoder, "BUILT", False)
    return Vocabulary("folded", list(COUNTS), ["curd", "zebra"], np.array([*COUNTS.values()]))


def repairs(vocabulary, text):
    packed, repaired = vocabulary.encode_with_repairs([text])
    assert packed.ids.tolist() == vocabulary.encode([text]).ids.tolist()
    return [vocabulary.words[id - FIRST_WORD_ID] for id in packed.ids[repaired]]


@pytest.mark.parametrize(
    ("typed", "word"),
    [
        ("refnud", "refund"),
        ("efund", "refund"),
        ("refundd", "refund"),
        ("(Rafund's).", "refund"),
        ("crd", "card"),
        ("carx", "card"),  # the commonest, and then the first
        ("cafe", "care"),
        ("caffé", "café"),
        ("крата", "карта"),
        ("id_7 refnud", "refund"),
    ],
)
def test_a_typo_becomes_the_commonest_word_one_edit_away(vocabulary, typed, word):
    assert repairs(vocabulary, typed) == [word]


@pytest.mark.parametrize(
    "text",
    [
        "cart curd",  # known words
        "zebre",  # near an extra word only
        "rfnud efundx",  # two edits
        "teh thee",  # near a short word
        "2025 card7",
        "https://x.org/refnud refnud.com refnud@x refnud_id refnud-17 #refnud refnud's=x",
        "thuế",
        "कितान",
        "这碗面臭",
    ],
)
def test_no_word_is_invented(vocabulary, text):
    assert repairs(vocabulary, text) == []


def test_without_counts_a_typo_is_unknown():
    assert Vocabulary("folded", ["refund"]).encode(["refnud"]).row(0) == [UNKNOWN_ID]


@pytest.mark.parametrize("built", [True, False])
def test_without_extra_words_another_form_of_a_word_is_read_by_its_stem(built, monkeypatch):
    monkeypatch.setattr(encoder, "BUILT", built and encoder.BUILT)
    counts = {"transit": 9, "transfers": 1, "transfer": 2, "переводом": 1, "card": 5}
    vocabulary = Vocabulary("folded", list(counts), [], np.array([*counts.values()]))
    found = repairs(vocabulary, "transferred transport переводами")
    assert found == ["transfer", "transit", "переводом"]
    assert repairs(vocabulary, "cardigan transmogrify transferred_7") == []
    with_extra_words = Vocabulary("folded", list(counts), ["zebra"], vocabulary.counts)
    assert repairs(with_extra_words, "transferred") == []
