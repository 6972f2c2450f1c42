"""What the rows decide: the network's shape, the linear term, cross-validation, and thresholds."""

from pathlib import Path

import numpy as np
import pytest
from support import SMALL, TINY, fails, made_up_word, reviews, run, run_json, sentence, write_tsv

import sentcnn
from sentcnn.core.model.file import read_model
from sentcnn.core.text.packed import Packed
from sentcnn.core.training.plan import FEW_ROWS
from sentcnn.core.training.thresholds import best_label_thresholds, lowest_threshold


def chosen(rows, *flags):
    run("train", write_tsv("data.tsv", *rows), "--epochs", 1, "--threads", 1, *flags)
    return run_json("inspect", "model.pt")["settings"]


def test_the_rows_choose_the_settings_and_a_flag_wins(files):
    vectors = "--vectors", files / "vectors.txt"
    few, many = chosen(reviews(100), *vectors), chosen(reviews(FEW_ROWS), *vectors)
    assert max(few["widths"]) < max(many["widths"])
    assert few["ngrams"] and few["cross_validate"]
    assert not (many["ngrams"] or many["cross_validate"])
    paper = chosen(reviews(100), *vectors, "--recipe", "paper")
    flagged = chosen(reviews(100), *vectors, "--widths", 2, "--no-ngrams", "--no-cross-validate")
    for settings, widths in ((paper, [3, 4, 5]), (flagged, [2])):
        assert settings["widths"] == widths
        assert not (settings["ngrams"] or settings["cross_validate"])


def test_few_rows_of_many_classes_get_more_dropout():
    def dropout(rows, classes, *flags):
        labels = [f"class{row % classes}" for row in range(rows)]
        texts = [f"{made_up_word(row)} {label}" for row, label in enumerate(labels)]
        return chosen((texts, labels), "--maps", 2, "--vector-size", 8, *flags)["dropout"]

    assert dropout(110, 20) > dropout(110, 3) == dropout(FEW_ROWS, 20)
    assert dropout(110, 20, "--dropout", 0.3) == 0.3


@pytest.mark.parametrize("text", ["{} das war ein Abend mit viel Regen und Wind", "{} " * 200])
def test_foreign_or_long_texts_get_the_linear_term(files, text):
    labels = ["good", "bad"] * (FEW_ROWS // 2)
    texts = [text.replace("{}", label) for label in labels]
    assert chosen((texts, labels), "--vectors", files / "vectors.txt", "--maps", 2)["ngrams"]


def test_cross_validation_scores_every_row_by_a_model_that_never_saw_it():
    rng = np.random.default_rng(0)
    write_tsv("noise.tsv", list(map(made_up_word, range(200))), rng.choice(["a", "b"], 200))
    result = run_json("train", "noise.tsv", "--maps", 10, "--vector-size", 20, "--threads", 1)
    assert (result["folds"], result["dev_examples"], result["examples"]) == (5, 200, 200)
    assert result["dev_accuracy"] < 0.65
    assert (sentcnn.load("model.pt").encode(list(map(made_up_word, range(200)))) > 1).all()


def test_the_fast_recipe_reduces_the_vectors():
    words = ["good", "bad", "splendid", *(f"w{n}" for n in range(200))]
    values = np.random.default_rng(0).normal(size=(len(words), 150))
    values[2] = values[0]
    lines = (f"{word} {' '.join(map(str, row))}\n" for word, row in zip(words, values, strict=True))
    Path("wide.vec").write_text("".join(lines))
    rows = ["good", "bad"] * 50, ["pos", "neg"] * 50
    classifier = sentcnn.train(*rows, recipe="fast", vectors="wide.vec", threads=1)
    assert classifier.to_torch().vectors.embedding_dim == 128
    assert classifier.embed(["good"]).shape == (1, 2 * 96)
    assert classifier.predict(["splendid", "bad"]) == ["pos", "neg"]


def half_guesswork(count, seed):
    """Half the texts have a cue. The rest have a label by chance."""
    texts, labels = reviews(count, seed)
    rng = np.random.default_rng(seed)
    for row in rng.permutation(count)[: count // 2]:
        texts[row] = sentence(rng, ["story"])
    return texts, labels


@pytest.mark.parametrize("rows", [600, 2400], ids=["cross-validated", "refitted"])
def test_a_precision_holds_on_new_rows(rows):
    write_tsv("data.tsv", *half_guesswork(rows, seed=0))
    result = run_json("train", "data.tsv", "--precision", 0.95, *SMALL[:-1])
    assert result["refitted"] and result["dev_precision"] >= 0.95
    texts, labels = half_guesswork(2000, seed=1)
    answers = sentcnn.load("model.pt").predict(texts)
    right = [answer == label for answer, label in zip(answers, labels, strict=True) if answer]
    assert np.mean(right) >= 0.945 and 0.45 < len(right) / len(texts) < 0.6
    lines = run("predict", "model.pt", input="\n".join(texts)).stdout.splitlines()
    assert [line.split("\t")[0] or None for line in lines] == answers


def test_a_precision_out_of_reach_is_said_and_one_without_dev_rows_is_refused():
    write_tsv("data.tsv", *reviews(200, noise=0.4))
    assert "cannot be reached" in run("train", "data.tsv", "--precision", 0.99, *SMALL).stderr
    assert "needs dev rows" in fails("train", "data.tsv", "--precision", 0.9, "--dev-fraction", 0)
    assert run_json("train", "data.tsv", "--epochs", 1, *SMALL)["threshold"] is None


def test_an_answer_to_an_out_of_scope_dev_row_is_wrong():
    texts, labels = reviews(300, seed=1)
    dev = [*texts, *["zzqv"] * 100], [*labels, *["other"] * 100]
    classifier = sentcnn.train(*reviews(300), dev=dev, precision=0.95, **TINY)
    assert classifier.predict(["zzqv", "the film was good"]) == [None, "pos"]


def test_fewer_dev_rows_need_a_wider_margin():
    def coverage(rows):
        probabilities = np.linspace(1, 0.9, rows)
        is_right = (np.arange(rows) < rows // 2) | (np.arange(rows) % 2 == 0)
        threshold, reached, _ = lowest_threshold(probabilities, is_right, 0.9)
        assert reached
        return np.mean(probabilities >= threshold)

    assert 0.5 < coverage(100) < coverage(10_000) < 0.625  # where exactly 90% are right


def test_lucky_dev_rows_do_not_lower_the_threshold():
    probabilities = np.linspace(1, 0.5, 1001)
    threshold, reached, _ = lowest_threshold(probabilities, np.ones(1001, bool), 0.95)
    assert reached and threshold == pytest.approx(0.9, abs=1e-3)


def test_a_label_with_enough_rows_gets_a_threshold_of_its_own():
    is_true = np.zeros((100, 3), bool)
    is_true[:50, :2] = is_true[:3, 2] = True
    probabilities = np.where(is_true, [0.9, 0.3, 0.3], [0.7, 0.1, 0.1]).astype(np.float32)
    truth = Packed.from_lengths(np.nonzero(is_true)[1].astype(np.int32), is_true.sum(axis=1))
    sure, timid, rare = best_label_thresholds(probabilities, truth, shared=0.5)
    assert 0.7 < sure <= 0.9 and 0.1 < timid <= 0.3 and rare == 0.5


def test_a_label_does_not_buy_a_little_f1_with_many_wrong_answers():
    """Answering everywhere lifts the weak label's F1 from 0.40 to 0.46, and sinks micro F1."""
    is_true = np.zeros((1000, 2), bool)
    is_true[:500, 0] = is_true[:300, 1] = True
    probabilities = np.where(is_true, [0.9, 0.25], [0.1, 0.25]).astype(np.float32)
    probabilities[:75, 1] = 0.9
    truth = Packed.from_lengths(np.nonzero(is_true)[1].astype(np.int32), is_true.sum(axis=1))
    assert best_label_thresholds(probabilities, truth, shared=0.5)[1] > 0.25


def test_predict_applies_each_labels_threshold():
    rng = np.random.default_rng(0)
    texts = ["red", "blue", "plain"] * 200
    labels = [{"red": ["red"], "blue": ["blue"] * (rng.random() < 0.35)}.get(t, []) for t in texts]
    settings = {"maps": 10, "vector_size": 20, "threads": 1}
    sentcnn.train(texts, labels, dev=(texts, labels), **settings).save("model.pt")
    assert read_model(Path("model.pt")).label_thresholds[0] < 0.35
    assert sentcnn.load("model.pt").predict(texts[:3]) == [["red"], ["blue"], []]
    assert run("predict", "model.pt", "--threshold", 0.5, input="blue").stdout.startswith("\t")


def test_a_word_that_the_initial_model_knows_counts_as_having_a_vector():
    Path("few.vec").write_text("good 1 0 2\nbad 0 1 3\nfine 1 1 0\n")
    flags = "--vectors", "few.vec", "--maps", 2, "--epochs", 1, "--threads", 1
    labels = ["pos", "neg"] * 10
    first = run("train", write_tsv("first.tsv", ["good film", "bad film"] * 10, labels), *flags)
    assert "Vector coverage: 2 of 3 words" in first.stderr
    more = write_tsv("more.tsv", ["fine film", "bad plot"] * 10, labels)
    second = run("train", more, "--init", "model.pt", "-o", "next.pt", *flags)
    assert "Vector coverage: 4 of 5 words" in second.stderr
