import numpy as np
import pytest

from sentcnn.text import encoder
from sentcnn.text.packed import FIRST_WORD_ID, UNKNOWN_ID
from sentcnn.text.repair import ENDINGS
from sentcnn.text.tokenizers import TOKENIZERS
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


@pytest.fixture(params=[encoder.new_encoder, encoder.PythonEncoder])
def read(request):
    """Gives the known words that a text is read as, under the old rule or the new."""

    def read(text, counts, by_stem, extra_words=()):
        words, counts = [*counts, *extra_words], np.array([*counts.values()])
        coder = request.param(TOKENIZERS["folded"], words, counts, False, by_stem)
        ids = abs(coder.encode(text.encode() + b"\n", b"\n").ids)
        return [words[id - FIRST_WORD_ID] for id in ids if id != UNKNOWN_ID]

    return read


def test_an_old_model_without_extra_words_reads_a_word_by_its_stem(read):
    counts = {"transit": 9, "transfers": 1, "transfer": 2, "переводом": 1, "card": 5}
    found = read("transferred transport переводами", counts, by_stem=True)
    assert found == ["transfer", "transit", "переводом"]
    assert read("cardigan transmogrify transferred_7", counts, by_stem=True) == []
    assert read("transferred", counts, by_stem=True, extra_words=["zebra"]) == []


def test_a_new_model_reads_another_form_of_a_word(read):
    counts = {"refunds": 1, "refunded": 2, "happy": 1, "care": 1, "home": 1, "transit": 9}
    assert read("refunding happily", counts, by_stem=False) == ["refunded", "happy"]
    assert read("careless carefree homeless transport", counts, by_stem=False) == []
    assert read("refunding", counts, by_stem=False, extra_words=["zebra"]) == []
    for ending in ENDINGS:
        assert read(f"tanzt{ending}", {"tanztments": 1}, by_stem=False) == ["tanztments"]


@pytest.mark.parametrize(
    "pair",
    [
        "powerless powerful",
        "atypical typical",
        "amoral moral",
        "never ever",
        "unable enable",
        "ilegal legal",
        "sleale leale",
        "keine eine",
        "αδύνατος δύνατος",
        "չունեմ ունեմ",
        "نمیشود میشود",
    ],
)
def test_only_an_old_model_reads_a_word_as_its_opposite(read, pair):
    for typed, known in (pair.split(), reversed(pair.split())):
        known = TOKENIZERS["folded"](known)[0]
        assert read(typed, {known: 1}, by_stem=True) == [known]
        assert read(typed, {known: 1}, by_stem=False) == []


def test_a_new_model_repairs_other_typos_in_the_first_letter(read):
    assert read("efund xrefund tefund erfund", {"refund": 1}, by_stem=False) == ["refund"] * 4
