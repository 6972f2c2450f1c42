"""`--init` keeps what the model knew."""

import numpy as np
import pytest
from support import fails, made_up_word, run_json, sentence, write_tsv

import sentcnn

CLASSES = 20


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
