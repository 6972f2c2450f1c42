"""Models of scores, through every command."""

import json
import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from scipy.stats import spearmanr
from sklearn.base import clone, is_regressor
from support import TINY, fails, reviews, run, run_json, sentence, write_tsv

import sentcnn
from sentcnn.core.inference.metrics import spearman
from sentcnn.sklearn import SentCNNRegressor

CUES = {"dreadful": -2, "dull": -1, "fine": 0, "warm": 1, "splendid": 2}
QUICK = "--maps", 8, "--vector-size", 16, "--threads", 1, "--no-cross-validate"
SCORES = "--task", "scores"


def rated(count, seed=0):
    """Each text has two cues, and its score is 30 plus ten times their mean, with some noise."""
    rng = np.random.default_rng(seed)
    pairs = rng.choice(list(CUES), (count, 2)).tolist()
    scores = [30 + 5 * sum(map(CUES.get, pair)) + rng.normal() for pair in pairs]
    return [sentence(rng, pair) for pair in pairs], [round(score, 3) for score in scores]


def write_rated(path, count, seed=0):
    texts, scores = rated(count, seed)
    return write_tsv(path, texts, list(map(str, scores)))


@pytest.fixture(scope="module")
def scorer(tmp_path_factory):
    path = tmp_path_factory.mktemp("scores") / "scorer.pt"
    sentcnn.train(*rated(400), task="scores", **TINY | {"ngrams": True}).save(path)
    return path


@pytest.mark.parametrize("engine", ["native", "torch"])
def test_scores_are_learnt_on_their_own_scale(engine):
    write_rated("train.tsv", 300)
    write_rated("test.tsv", 100, seed=1)
    flags = "--test", "test.tsv", "--engine", engine, "--epochs", 16, *QUICK
    result = run_json("train", "train.tsv", *SCORES, *flags)
    assert result["task"] == "scores" and result["dev_accuracy"] is None
    assert result["dev_spearman"] > 0.85 and result["dev_examples"] == 30
    texts, true = rated(100, seed=1)
    predicted = sentcnn.load("model.pt").predict(texts)
    assert result["test_spearman"] == pytest.approx(spearmanr(predicted, true)[0], abs=1e-3)
    assert result["test_mae"] == pytest.approx(
        np.abs(np.subtract(predicted, true)).mean(), abs=0.05
    )
    assert result["test_mae"] < 3


def test_the_network_alone_learns_scores():
    classifier = sentcnn.train(*rated(400), task="scores", **TINY | {"ngrams": False, "epochs": 30})
    assert classifier.evaluate(*rated(100, seed=1))["spearman"] > 0.85


def test_decimal_labels_need_a_task_and_whole_numbers_stay_classes():
    texts, _ = reviews(60)
    write_tsv("halves.tsv", texts, ["1", "2,5", "3.5"] * 20)
    message = fails("train", "halves.tsv")
    assert "--task scores" in message and "--task classes" in message
    assert len(run_json("train", "halves.tsv", "--task", "classes", *QUICK)["labels"]) == 3
    scale = run_json("train", "halves.tsv", *SCORES, *QUICK)["scale"]
    assert (scale["low"], scale["mean"], scale["high"]) == pytest.approx((1, 7 / 3, 3.5))
    write_tsv("whole.tsv", texts, ["1", "2", "3"] * 20)
    assert run_json("train", "whole.tsv", *QUICK)["task"] == "classes"


@pytest.mark.parametrize(
    ("cells", "flags", "cause"),
    [
        (["1", "2", "good"], (), "line 3"),
        (["1", "2", "inf"], (), "'inf'"),
        (["950", "1,200", "12,500"], (), "thousands"),
        (["2", "2.0", "2"], (), "every score is 2"),
        (["1", "2", "3"], ("--precision", 0.9), "--precision"),
        (["1", "2", "3"], ("--class-weight", "balanced"), "--class-weight"),
    ],
)
def test_what_cannot_be_scores_is_refused(cells, flags, cause):
    rows = zip(cells * 10, reviews(30)[0], strict=True)
    Path("data.tsv").write_text("".join(f"{cell}\t{text}\n" for cell, text in rows))
    assert cause in fails("train", "data.tsv", "--label-column", 1, *SCORES, *flags)


def test_spearman_is_scipys_with_ties():
    left, right = np.random.default_rng(0).integers(5, size=(2, 200))
    assert spearman(left, left + right) == pytest.approx(spearmanr(left, left + right)[0])
    assert spearman(np.zeros(9), np.arange(9)) == 0


def test_evaluate_its_page_and_against(scorer, model):
    write_rated("test.tsv", 80, seed=1)
    texts, true = rated(80, seed=1)
    errors = np.subtract(sentcnn.load(scorer).predict(texts), true)
    sentcnn.train(texts[::-1], true, task="scores", **TINY).save("noise.pt")
    found = run_json("evaluate", scorer, "test.tsv", "--against", "noise.pt", "--report", "r.html")
    assert (found["mae"], found["rmse"]) == pytest.approx(
        (np.abs(errors).mean(), np.sqrt(np.square(errors).mean()))
    )
    assert found["accuracy"] is None and found["spearman"] > 0.9
    assert found["mistakes"][0]["text"] == texts[np.abs(errors).argmax()]
    low, high = found["against"]["interval"]
    assert 0 < low < found["against"]["difference"] < high and found["against"]["p_value"] < 0.01
    page = Path("r.html").read_text("utf-8")
    assert page.count('r="2"') == 80 and '<mark class="lowers" title' in page
    said = run("evaluate", scorer, "test.tsv", "--against", scorer).stdout
    assert f"Spearman {found['spearman']:.3f}" in said and "do not show that the models" in said
    assert "two models of scores" in fails("evaluate", scorer, "test.tsv", "--against", model)
    assert "--score" in fails("evaluate", scorer, "test.tsv", "--score", "pos")


def test_evaluate_gives_a_labels_precision_and_recall_at_each_cut(model):
    texts, labels = reviews(60, seed=3)
    labels = labels[:50] + ["pos"] * 10
    write_tsv("test.tsv", texts, labels)
    classifier = sentcnn.load(model)
    probabilities = classifier.predict_proba(texts)[:, classifier.labels.index("pos")]
    is_positive = np.array(labels) == "pos"
    for each in run_json("evaluate", model, "test.tsv", "--score", "pos")["cuts"][2:8]:
        kept = probabilities >= each["cut"]
        expected = kept.mean(), is_positive[kept].mean(), kept[is_positive].mean()
        assert (each["kept"], each["precision"], each["recall"]) == pytest.approx(expected)
    assert "reaches each cut" in run("evaluate", model, "test.tsv", "--score", "pos").stdout
    assert "'neg', 'pos'" in fails("evaluate", model, "test.tsv", "--score", "spam")


def test_explanations_torch_and_onnx_give_the_score(scorer):
    classifier, texts = sentcnn.load(scorer), ["a splendid plot but a dreadful cast", "dull", "a"]
    expected, ids = classifier.predict(texts), classifier.encode(texts)
    explanations = classifier.explain(texts)
    assert [each["logit"] for each in explanations] == pytest.approx(expected, abs=0.2)
    phrases = explanations[0]["phrases"]
    assert "splendid" in phrases[0]["text"] and "dreadful" in phrases[-1]["text"]
    found = classifier.to_torch()(torch.from_numpy(ids)).detach()
    assert found[:, 0].tolist() == pytest.approx(expected, abs=0.2)
    run("export", scorer, "out.onnx")
    (found,) = onnxruntime.InferenceSession("out.onnx").run(["scores"], {"ids": ids})
    assert found[:, 0] == pytest.approx(expected, abs=0.2)
    assert json.loads(Path("out.json").read_text("utf-8"))["task"] == "scores"
    assert re.search(r"scores\W+from \d", run("inspect", scorer).stdout)
    with pytest.raises(sentcnn.SentCNNError, match="no probabilities"):
        classifier.predict_proba(texts)


def test_init_goes_on_with_scores(scorer):
    write_rated("more.tsv", 40, seed=2)
    assert run_json("train", "more.tsv", "--init", scorer, "--threads", 1)["task"] == "scores"
    before, after = (sentcnn.load(path).evaluate(*rated(100, 1)) for path in (scorer, "model.pt"))
    assert after["mae"] < before["mae"] + 0.3
    assert "--task" in fails("train", "more.tsv", "--init", scorer, "--task", "classes")


def test_bench_gives_spearman():
    write_rated("data.tsv", 200)
    flags = "bench", "data.tsv", "--folds", 2, "--epochs", 3, *QUICK
    assert "--task scores" in fails(*flags)
    (result,) = run_json(*flags, *SCORES)["results"]
    assert result["spearman"] == pytest.approx(np.mean(result["runs"])) and result["spearman"] > 0.7
    assert result["accuracy"] is None
    again = run(*flags, *SCORES)
    assert f"{result['spearman']:.3f}" in again.stdout and "already done" in again.stderr


def test_the_regressor():
    regressor = clone(SentCNNRegressor(maps=8, vector_size=16, threads=1, epochs=4))
    assert is_regressor(regressor)
    assert regressor.fit(*rated(200)).score(*rated(100, seed=1)) > 0.7


def test_capitals_do_not_change_the_score_of_a_document():
    texts = [" ".join(reviews(25, row)[0]) for row in range(60)]
    classifier = sentcnn.train(texts, [text.count("good") for text in texts], task="scores", **TINY)
    typed, capitals, title = (
        list(classifier.predict(list(map(case, texts)))) for case in (str, str.upper, str.title)
    )
    assert typed == capitals == title and len(set(typed)) > 1


def test_only_pretrained_vectors_learn_slowly_from_scores(files):
    def vector_rate(**words):
        model = sentcnn.train(*rated(100), task="scores", maps=2, epochs=1, **words)._model
        return model.settings["vector_rate"]

    assert vector_rate(vectors=files / "vectors.txt") < vector_rate(variant="rand") / 5
