"""`--init` keeps what the model knew."""

from pathlib import Path

import numpy as np
import pytest
from support import fails, made_up_word, run_json, sentence, write_tsv

import sentcnn
from sentcnn.core.inference.decision import DecisionRule
from sentcnn.core.model.file import read_model

CLASSES = 20
FIXTURES = Path(__file__).parent / "fixtures"


def topics(count, seed, classes=range(CLASSES)):
    """Each class has eight cue words, so that a few rows show only some of them."""
    rng = np.random.default_rng(seed)
    numbers = [classes[row % len(classes)] for row in range(count)]
    texts = [sentence(rng, map(made_up_word, 8 * n + rng.integers(8, size=2))) for n in numbers]
    return texts, [f"topic {number}" for number in numbers]


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    path = tmp_path_factory.mktemp("first") / "first.pt"
    settings = {"maps": 8, "vector_size": 16, "epochs": 6, "cross_validate": False, "threads": 1}
    sentcnn.train(*topics(1200, seed=0), variant="rand", precision=0.9, **settings).save(path)
    return path


def accuracy(path, classes=range(CLASSES)):
    return sentcnn.load(path).evaluate(*topics(600, 9, classes))["accuracy"]


@pytest.mark.parametrize("classes", [range(CLASSES), [3]], ids=["all labels", "one label"])
def test_a_few_new_rows_cost_nothing_and_keep_the_linear_term_and_the_target(first, classes):
    write_tsv("new.tsv", *topics(40, 1, classes))
    result = run_json("train", "new.tsv", "--init", first, "--threads", 1)
    before, after = run_json("inspect", first), run_json("inspect", "model.pt")
    assert accuracy("model.pt") >= accuracy(first) - 0.01 > 0.9
    assert after["ngram_share"] == before["ngram_share"] > 0
    assert result["precision_target"] == 0.9 and after["threshold"] >= before["threshold"]


def test_a_new_label_alone_is_refused(first):
    write_tsv("new.tsv", *topics(50, 1, [CLASSES]))
    message = fails("train", "new.tsv", "--init", first)
    assert "'topic 20'" in message and "Give the old rows too" in message


@pytest.mark.parametrize("old_rows", [160, 1200], ids=["some old rows", "all of them"])
def test_a_new_label_is_learnt_beside_old_rows(first, old_rows):
    write_tsv("old.tsv", *topics(old_rows, seed=0))
    write_tsv("new.tsv", *topics(60, 1, [CLASSES]))
    flags = "--init", first, "--no-cross-validate", "--threads", 1
    assert run_json("train", "old.tsv", "new.tsv", *flags)["precision_target"] == 0.9
    assert accuracy("model.pt") >= accuracy(first) - 0.03
    assert accuracy("model.pt", [CLASSES]) > 0.9


def corrections(count, seed):
    """Rows that the first model gets wrong: a new word overrules the cue of the next topic."""
    rng = np.random.default_rng(seed)
    numbers = np.arange(count) % CLASSES
    cues = [(500 + n, 8 * ((n + 1) % CLASSES) + rng.integers(8)) for n in numbers]
    return [sentence(rng, map(made_up_word, row)) for row in cues], [f"topic {n}" for n in numbers]


def thresholds(path):
    return np.broadcast_to(DecisionRule.of(read_model(Path(path))).threshold, CLASSES)


def test_corrected_mistakes_are_learnt_and_the_target_is_kept():
    first, settings = "first.pt", {"maps": 16, "vector_size": 32, "cross_validate": False}
    rows = topics(1200, seed=0)
    sentcnn.train(*rows, variant="rand", precision=0.9, epochs=12, threads=1, **settings).save(
        first
    )
    texts, labels = corrections(100, seed=1)
    write_tsv("new.tsv", texts, labels)
    run_json("train", "new.tsv", "--init", first, "--threads", 1)
    assert (thresholds("model.pt") == thresholds(first)).all()
    answers = sentcnn.load("model.pt").predict(texts)
    assert np.mean(np.array(answers) == labels) > 0.8
    assert sentcnn.load("model.pt").evaluate(*topics(600, 9))["precision"] >= 0.9
    assert accuracy("model.pt") >= accuracy(first) - 0.02


def contradictions(count, seed):
    texts, labels = topics(count, seed)
    return texts, [*labels[1:], labels[0]]


def test_mistakes_that_would_spoil_the_other_answers_are_refused(first):
    write_tsv("new.tsv", *contradictions(300, seed=1))
    assert "Give the old rows too" in fails("train", "new.tsv", "--init", first, "--threads", 1)
    assert not Path("model.pt").exists()


@pytest.mark.parametrize("dev_rows", [100, 600])
def test_dev_rows_that_are_mistakes_never_lower_a_threshold(first, dev_rows):
    write_tsv("new.tsv", *topics(40, seed=1))
    texts, labels = contradictions(dev_rows, seed=2)
    labels[::10] = topics(dev_rows, seed=2)[1][::10]
    write_tsv("dev.tsv", texts, labels)
    run_json("train", "new.tsv", "--init", first, "--dev", "dev.tsv", "--threads", 1)
    assert (thresholds("model.pt") >= thresholds(first)).all()
    assert read_model(Path("model.pt")).temperature == read_model(first).temperature


def real_messages(count, seed):
    """Half fit no class, though they have one cue where the others have two."""
    rng = np.random.default_rng(seed)
    texts, labels = topics(count // 2, seed)
    cues = rng.integers([0, 500], [8 * CLASSES, 900], (len(texts), 2))
    others = [sentence(rng, map(made_up_word, row)) for row in cues]
    return texts + others, labels + ["no class"] * len(others)


def test_real_messages_set_the_thresholds_again_and_change_no_weight(first):
    write_tsv("dev.tsv", *real_messages(600, seed=1))
    result = run_json("train", "--init", first, "--dev", "dev.tsv")
    assert result["dev_examples"] > 580 and result["precision_target"] == 0.9
    before, after = sentcnn.load(first), sentcnn.load("model.pt")
    texts, labels = real_messages(1000, seed=2)
    assert before.evaluate(texts, labels)["precision"] < 0.85
    scores = after.evaluate(texts, labels)
    assert scores["precision"] >= 0.88 and scores["coverage"] > 0.05
    assert (after.embed(texts) == before.embed(texts)).all()
    assert (after.predict_proba(texts).argmax(1) == before.predict_proba(texts).argmax(1)).all()
    assert read_model(Path("model.pt")).familiarity.rows == result["dev_examples"]
    in_python = sentcnn.train(init=before, dev=real_messages(600, seed=1))
    assert in_python.predict(texts) == after.predict(texts)
    assert None not in sentcnn.train(init=before, dev=(texts, labels), precision=0).predict(texts)


@pytest.mark.parametrize(
    "rows",
    [topics(200, 0), contradictions(200, 1), topics(200, 1, [30, 31])],
    ids=["learnt", "wrong", "no class"],
)
def test_rows_that_are_no_fair_sample_cannot_calibrate(first, rows):
    write_tsv("dev.tsv", *rows)
    assert "a random sample" in fails("train", "--init", first, "--dev", "dev.tsv")


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("*/*.pt")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_a_model_of_an_old_format_is_calibrated_and_reads_as_before(path):
    before = sentcnn.load(path)
    words = read_model(path).vocabulary.training_words
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(words, 90)) + " Lovly 👍🏽" for _ in range(30)]
    labels = before.predict(texts)
    if None in labels:
        labels = [before.labels[at] for at in before.predict_proba(texts).argmax(axis=1)]
    sentcnn.train(init=path, dev=(texts, labels)).save("model.pt")
    assert (sentcnn.load("model.pt").embed(texts) == before.embed(texts)).all()
