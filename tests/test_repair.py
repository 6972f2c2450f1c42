from pathlib import Path

import numpy as np
import pytest
from support import TINY, made_up_word

import sentcnn
from sentcnn.core.text import encoder
from sentcnn.core.text.packed import FIRST_WORD_ID, UNKNOWN_ID
from sentcnn.core.text.repair import ENDINGS
from sentcnn.core.text.tokenizers import TOKENIZERS
from sentcnn.core.text.vocabulary import Vocabulary

COUNTS = {"cart": 2, "card": 9, "care": 9, "refund": 3, "the": 50, "2024": 5, "thuê": 4}
COUNTS |= {"café": 1, "карта": 1, "किताब": 1, "这碗面香": 1, "'s": 1}


@pytest.fixture(params=["as built", "with no compiler"])
def vocabulary(request, monkeypatch):
    if request.param == "with no compiler":
        monkeypatch.setattr("sentcnn.core.text.vocabulary.Encoder", encoder.PythonEncoder)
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


@pytest.fixture(params=[encoder.Encoder, encoder.PythonEncoder])
def read(request):
    """Gives the known words that a text is read as, under a rule."""

    def read(text, counts, rule, extra_words=()):
        words, counts = [*counts, *extra_words], np.array([*counts.values()])
        coder = request.param(TOKENIZERS["folded"], words, counts, rule)
        ids = abs(coder.encode(text.encode() + b"\n", b"\n").ids)
        return [words[id - FIRST_WORD_ID] for id in ids if id != UNKNOWN_ID]

    return read


def test_an_old_model_without_extra_words_reads_a_word_by_its_stem(read):
    counts = {"transit": 9, "transfers": 1, "transfer": 2, "переводом": 1, "card": 5}
    found = read("transferred transport переводами", counts, rule="stems")
    assert found == ["transfer", "transit", "переводом"]
    assert read("cardigan transmogrify transferred_7", counts, rule="stems") == []
    assert read("transferred", counts, rule="stems", extra_words=["zebra"]) == []


def test_a_new_model_reads_another_form_of_a_word(read):
    counts = {"refunds": 1, "refunded": 2, "happy": 1, "care": 1, "home": 1, "transit": 9}
    assert read("refunding happily", counts, rule="edits") == ["refunded", "happy"]
    assert read("careless carefree homeless transport", counts, rule="edits") == []
    assert read("refunding", counts, rule="edits", extra_words=["zebra"]) == []
    for ending in ENDINGS:
        assert read(f"tanzt{ending}", {"tanztments": 1}, rule="edits") == ["tanztments"]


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
        assert read(typed, {known: 1}, rule="stems") == [known]
        assert read(typed, {known: 1}, rule="edits") == []


def test_a_new_model_repairs_other_typos_in_the_first_letter(read):
    assert read("efund xrefund tefund erfund", {"refund": 1}, rule="edits") == ["refund"] * 4


def test_long_edits_take_no_short_word_or_rhyme_for_a_typo(read):
    counts = dict.fromkeys(["idiot", "liar", "loser", "rotter", "refund", "payment"], 1)
    words = "idiom lair closer potter"
    assert read(words, counts, rule="edits") == ["idiot", "liar", "loser", "rotter"]
    assert read(words, counts, rule="long-edits") == []
    typos = "refnd refunding oayment"
    assert read(typos, counts, rule="long-edits") == ["refund", "refund", "payment"]


@pytest.mark.parametrize("dictionary", [0, 100, 60_000])
def test_a_real_word_is_not_read_as_a_rude_one(dictionary):
    """Short typos are repaired only by a model that knows the real words."""
    known = ["what", "a", "an", "idiot", "star", "refund"]
    options = TINY
    if dictionary:
        words = [*known, *map(made_up_word, range(dictionary))] + ["idiom"] * (dictionary > 100)
        Path("vectors.txt").write_text("".join(f"{w} {len(w)} 1\n" for w in dict.fromkeys(words)))
        options = {"vectors": "vectors.txt", "maps": 4, "threads": 1}
    texts, labels = ["what an idiot", "what a star", "a refund"], ["rude", "fine", "fine"]
    sentcnn.train(texts, labels, epochs=1, **options).save("model.pt")
    classifier = sentcnn.load("model.pt")
    idiot, idiom, typo, refund, long_typo = classifier.encode(["idiot idiom idoit refund refnud"])[
        0
    ]
    assert idiom != idiot and long_typo == refund and (typo == idiot) == (dictionary > 100)


@pytest.mark.parametrize("release", ["0.2.0", "0.3.0"])
def test_an_old_model_keeps_its_tokens_when_saved_again_or_continued(release):
    path = Path(__file__).parent / "fixtures" / release / "multi-label.pt"
    old = sentcnn.load(path)
    old.save("again.pt")
    word = next(word for word in old._model.vocabulary.words if len(word) == 4)
    texts = [*old.labels, word, "👍"]
    sentcnn.train(texts, old.predict(texts), init=path).save("on.pt")
    for name in ("again.pt", "on.pt"):
        vocabulary = sentcnn.load(name)._model.vocabulary
        assert vocabulary.repair_rule == ("stems" if release == "0.2.0" else "edits")
        assert repairs(vocabulary, f"{word[:3]}q") == [word]
        assert vocabulary.tokenize("👍🏾") == ["👍🏾"]
