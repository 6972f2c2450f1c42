"""`--precision`: each label keeps it, and texts that fit no class go unanswered."""

import numpy as np
import pytest
from support import SMALL, TINY, made_up_word, reviews, run, run_json, sentence, tagged, write_tsv

import sentcnn
from sentcnn.core.inference.decision import DecisionRule
from sentcnn.core.inference.metrics import Tally
from sentcnn.core.model.task import SingleLabel
from sentcnn.core.text.packed import Packed
from sentcnn.core.training.thresholds import thresholds_for_precision


def unbalanced(count, seed):
    """Nine rows in ten are fine. "maybe" marks a third of the rude rows, and fewer fine ones."""
    rng = np.random.default_rng(seed)
    kinds = [("calm", "fine"), ("idiot", "rude"), ("maybe", "rude"), ("maybe", "fine")]
    rows = [kinds[kind] for kind in rng.choice(4, count, p=[0.88, 0.06, 0.04, 0.02])]
    texts = [sentence(rng, [cue, *map(made_up_word, rng.integers(50, size=3))]) for cue, _ in rows]
    return texts, [label for _, label in rows]


def test_a_large_class_cannot_meet_the_target_for_a_small_one():
    write_tsv("data.tsv", *unbalanced(1900, seed=0))
    said = run("train", "data.tsv", "--precision", 0.9, "--epochs", 8, *SMALL[:-1]).stdout
    assert "weakest labels on the dev rows: rude (precision " in said
    answers = sentcnn.load("model.pt").evaluate(*unbalanced(3000, seed=1))["answered_per_label"]
    assert answers["fine"]["precision"] >= 0.9 and answers["rude"]["precision"] >= 0.9
    assert answers["rude"]["recall"] > 0.5


def test_dev_rows_that_are_all_right_do_not_let_doubtful_texts_through():
    classifier = sentcnn.train(*reviews(400), precision=0.9, maps=10, vector_size=20, threads=1)
    texts, labels = reviews(500, seed=1)
    assert classifier.evaluate(texts, labels)["coverage"] > 0.85
    without_cues = [sentence(np.random.default_rng(seed), ["the"]) for seed in range(100)]
    assert classifier.predict(without_cues).count(None) >= 90


def test_a_text_with_no_known_token_gets_no_label():
    texts, _ = reviews(400)
    labels = ["pos" if "lovely" in text else "usual" for text in texts]
    sentcnn.train(texts, labels, precision=0.8, **TINY).save("model.pt")
    assert sentcnn.load("model.pt").predict(["zzqv xxkq", ""]) == [None, None]
    assert sentcnn.load("model.pt").predict(texts).count("usual") > 250
    assert run("predict", "model.pt", input="zzqv").stdout.startswith("\t")
    assert run("predict", "model.pt", "--threshold", 0, input="zzqv").stdout.startswith("usual")


def test_an_empty_text_gets_none_of_several_labels():
    classifier = sentcnn.train(*tagged(60), epochs=1, **TINY)
    assert classifier.predict(["", " ", "zzqv"]) == [[], [], []]


@pytest.mark.parametrize("part", ["dev", "test"])
def test_a_threshold_does_not_change_what_accuracy_means(part):
    write_tsv("data.tsv", *reviews(400, noise=0.2))
    write_tsv("test.tsv", *reviews(100, seed=1, noise=0.2))
    command = "train", "data.tsv", "--test", "test.tsv", "--epochs", 5, *SMALL
    plain, careful = run_json(*command), run_json(*command, "--precision", 0.9)
    assert careful[f"{part}_coverage"] < 0.9 and plain[f"{part}_coverage"] == 1
    assert careful[f"{part}_accuracy"] == plain[f"{part}_accuracy"]


@pytest.mark.parametrize("case", ["all labelled", "some unlabelled", "a target"])
def test_several_labels_are_never_none_if_no_row_had_none(case):
    texts, labels = tagged(200)
    if case == "some unlabelled":
        texts, labels = [*texts, "the story", "a film"], [*labels, [], []]
    precision = 0.9 if case == "a target" else None
    sentcnn.train(texts, labels, precision=precision, cross_validate=False, **TINY).save("model.pt")
    without_tags = [sentence(np.random.default_rng(seed), ["the"]) for seed in range(50)]
    answers = sentcnn.load("model.pt").predict(without_tags)
    assert all(answers) == (case == "all labelled")
    lines = run("predict", "model.pt", input="\n".join(without_tags)).stdout.splitlines()
    assert [bool(line.split("\t")[0]) for line in lines] == list(map(bool, answers))


def calibrated_answers(count, seed, classes=20):
    """Probabilities that mean what they say, and true labels. Nine answers in ten are right."""
    rng = np.random.default_rng(seed)
    sure, likeliest = 1 - 0.7 * rng.beta(0.3, 1.8, count), rng.integers(classes, size=count)
    probabilities = np.repeat((1 - sure)[:, None] / (classes - 1), classes, axis=1)
    probabilities[np.arange(count), likeliest] = sure
    truth = (likeliest + (rng.random(count) > sure)) % classes
    return probabilities.astype(np.float32), Packed(truth.astype(np.int32), np.arange(count + 1))


def test_the_guard_for_each_of_many_labels_costs_few_answers():
    task = SingleLabel(list("abcdefghijklmnopqrst"))
    found = thresholds_for_precision(task, *calibrated_answers(1600, seed=0), 0.95)
    probabilities, truth = calibrated_answers(20_000, seed=1)
    answered = Tally.of(DecisionRule(task, found.by_label).apply(probabilities).answers, truth)
    precision, _ = answered.precision_without(task.is_catch_all)
    assert 0.95 <= precision <= 0.97 and answered.coverage > 0.78


def test_a_catch_all_class_does_not_count_towards_the_precision():
    """Its 1,000 right answers would cover for 20 of its texts that get another label."""
    likeliest = np.array([0] * 60 + [1] * 1000)
    sure = np.array([0.99] * 40 + [0.95] * 20 + [0.92] * 1000, np.float32)
    probabilities = np.where(np.eye(2)[likeliest], sure[:, None], 1 - sure[:, None])
    truth = Packed(np.array([0] * 40 + [1] * 1020), np.arange(1061))

    def threshold(name):
        task = SingleLabel(["billing", name])
        return thresholds_for_precision(task, probabilities, truth, 0.9).shared

    assert threshold("greeting") < 0.95 < threshold("Other")
