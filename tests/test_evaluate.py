"""`evaluate`, its report, and `inspect`."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer
from support import SMALL, TINY, fails, reviews, run, run_json, tagged, write_tsv

import sentcnn


def test_the_figures_equal_scikit_learns(model):
    texts, labels = reviews(200, seed=5, noise=0.2)
    labels[:3] = ["new"] * 3
    result = run_json("evaluate", model, write_tsv("data.tsv", texts, labels))
    predicted, names = sentcnn.load(model).predict(texts), ["neg", "pos", "new"]
    assert result["examples"] == 200
    assert result["accuracy"] == pytest.approx(metrics.accuracy_score(labels, predicted))
    assert result["macro_f1"] == pytest.approx(metrics.f1_score(labels, predicted, average="macro"))
    expected = metrics.precision_recall_fscore_support(
        labels, predicted, labels=names, average=None, zero_division=0
    )
    np.testing.assert_allclose(
        [list(result["per_label"][name].values()) for name in names], np.transpose(expected)
    )
    confusion = [[result["confusion"][true].get(given, 0) for given in names] for true in names]
    assert confusion == metrics.confusion_matrix(labels, predicted, labels=names).tolist()
    interval = binomtest(round(200 * result["accuracy"]), 200).proportion_ci(method="wilson")
    assert result["accuracy_interval"] == pytest.approx(list(interval))

    confidence = sentcnn.load(model).predict_proba(texts).max(axis=1)
    wrong = sorted(confidence[np.array(predicted) != labels], reverse=True)
    assert [each["probability"] for each in result["mistakes"]] == pytest.approx(wrong[:50])
    shown = run("evaluate", model, "data.tsv").stdout
    assert f"accuracy {result['accuracy']:.1%}" in shown and result["mistakes"][0]["text"] in shown


def test_multi_label_figures_equal_scikit_learns():
    sentcnn.train(*tagged(200), epochs=6, **TINY).save("model.pt")
    texts, labels = tagged(100, seed=1)
    write_tsv("data.tsv", texts, ["|".join(row) for row in labels])
    result = run_json(
        "evaluate", "model.pt", "data.tsv", "--label-separator", "|", "--report", "report.html"
    )
    binary = MultiLabelBinarizer().fit(labels).transform
    pair = binary(labels), binary(sentcnn.load("model.pt").predict(texts))
    assert (
        0 < result["accuracy"] == pytest.approx(metrics.accuracy_score(*pair))
        and result["accuracy"] < 1
    )
    for average in ("micro", "macro"):
        assert result[f"{average}_f1"] == pytest.approx(metrics.f1_score(*pair, average=average))


def test_probabilities_are_calibrated():
    sentcnn.train(*reviews(3000, noise=0.25), epochs=3, dev_fraction=0.3, **TINY).save("model.pt")
    texts, labels = reviews(2000, seed=1, noise=0.25)
    assert sentcnn.load("model.pt").predict_proba(texts).max(axis=1).mean() == pytest.approx(
        0.75, abs=0.04
    )
    assert (
        run_json("evaluate", "model.pt", write_tsv("a.tsv", texts, labels))["calibration_error"]
        < 0.05
    )
    certain = write_tsv("b.tsv", *reviews(500, seed=1))  # here it is always right, but says 75%
    assert run_json("evaluate", "model.pt", certain)["calibration_error"] == pytest.approx(
        0.25, abs=0.05
    )


def test_the_report_is_one_page_on_which_text_stays_text(model):
    texts, labels = reviews(50)
    write_tsv(
        "data.tsv",
        [*texts, "<script>alert(1)</script> lovely", "x"],
        [*labels, "neg", "<img src=x>"],
    )
    run("evaluate", model, "data.tsv", "--report", "report.html")
    page = Path("report.html").read_text("utf-8")
    assert not re.search("<script|<img|<link|https?:", page)
    assert "&lt;img src=x&gt;" in page and re.search("<mark[^>]*>[^<]*lovely", page)
    assert page.count("<svg") == 3
    assert "also an input" in fails("evaluate", model, "data.tsv", "--report", "data.tsv")


def test_many_labels_get_the_top_confusions():
    labels = [f"class {row % 20}" for row in range(200)]
    write_tsv("data.tsv", [f"about topic {row % 10}" for row in range(200)], labels)
    run("train", "data.tsv", "--epochs", 2, *SMALL)
    assert "taken for" in run("evaluate", "model.pt", "data.tsv", "--report", "report.html").stdout
    assert "taken for" in Path("report.html").read_text("utf-8")


def test_inspect(files, model):
    result = run_json("inspect", model)
    assert (result["labels"], result["bytes"]) == (["neg", "pos"], model.stat().st_size)
    assert (result["trained_words"], result["extra_words"]) == (20, 3)  # paris, splendid, dreadful
    assert result["settings"]["variant"] == "non-static"
    assert f"{result['training']['best_epoch']} (kept)" in run("inspect", model).stdout
    assert "'zzqv' is not a word" in fails("inspect", model, "--neighbours", "zzqv")


def test_neighbours_before_and_after(files):
    run(
        "train",
        files / "train.tsv",
        "--variant",
        "multichannel",
        "--vectors",
        files / "vectors.txt",
        *SMALL,
    )
    found = run_json("inspect", "model.pt", "--neighbours", "Good")["neighbours"]["Good"]
    assert {each["word"] for each in found["before"][:3]} == {"lovely", "fine", "warm"}
    assert found["before"][0]["similarity"] != found["after"][0]["similarity"]
