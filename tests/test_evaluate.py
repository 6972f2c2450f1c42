"""`evaluate`, its report, and `inspect`."""

import dataclasses
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest, ttest_rel
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer
from support import SMALL, TINY, fails, reviews, run, run_json, tagged, write_tsv

import sentcnn
from sentcnn.core.model.file import read_model, write_model
from sentcnn.core.model.task import SingleLabel
from sentcnn.jobs.evaluate.comparison import mcnemar_p_value, paired_interval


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
    assert_thresholds_are_what_predict_gives(result, "model.pt", texts, labels)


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


def test_the_terminal_says_where_it_shows_only_the_start_of_a_document(model):
    document = "a lovely film " * 100 + "END"
    write_tsv("data.tsv", [document, "[bold]bad[/bold] :smile:"], ["neg", "pos"])
    shown = run("evaluate", model, "data.tsv").stdout
    assert "[bold]bad[/bold] :smile:" in shown
    assert "END" not in shown and f"has all {len(document):,} characters" in shown
    assert document in str(run_json("evaluate", model, "data.tsv")["mistakes"])


def test_many_labels_get_the_top_confusions():
    labels = [f"class {row % 20}" for row in range(200)]
    write_tsv("data.tsv", [f"about topic {row % 10}" for row in range(200)], labels)
    run("train", "data.tsv", "--epochs", 2, *SMALL)
    assert "taken for" in run("evaluate", "model.pt", "data.tsv", "--report", "report.html").stdout
    assert "taken for" in Path("report.html").read_text("utf-8")


def predicted_labels(model, texts, *flags):
    lines = run("predict", model, *flags, input="\n".join(texts)).stdout.splitlines()
    return [[label for label in line.split("\t")[::2] if label] for line in lines]


def assert_thresholds_are_what_predict_gives(result, model, texts, labels):
    for row in result["thresholds"]:
        answers = predicted_labels(model, texts, "--threshold", row["threshold"])
        right = [
            each in true for given, true in zip(answers, labels, strict=True) for each in given
        ]
        assert row["coverage"] == pytest.approx(np.mean(list(map(bool, answers))))
        assert row["precision"] == (pytest.approx(np.mean(right)) if right else None)


@pytest.mark.parametrize("for_each_label", [False, True])
def test_a_stored_threshold_changes_coverage_and_precision_but_not_accuracy(model, for_each_label):
    texts, labels = reviews(120, seed=5, noise=0.1)
    texts += ["good bad", "the film", "it is", "warm cold", "zzqv", "a story", "lovely"]
    labels += ["pos", "neg", *["other"] * 5]
    confidence = sentcnn.load(model).predict_proba(texts).max(axis=1)
    threshold = float(min(np.quantile(confidence, 0.3), confidence[-1]))
    own = np.float32([np.quantile(confidence, 0.6), threshold]) if for_each_label else None
    careful = dataclasses.replace(read_model(model), threshold=threshold, label_thresholds=own)
    write_model(careful, Path("careful.pt"))
    write_tsv("data.tsv", texts, labels)
    result = run_json("evaluate", "careful.pt", "data.tsv", "--against", model)

    always = run_json("evaluate", model, "data.tsv")
    for key in ("accuracy", "accuracy_interval", "macro_f1", "micro_f1", "per_label", "confusion"):
        assert result[key] == always[key], key
    likeliest = predicted_labels("careful.pt", texts, "--threshold", 0)
    assert result["accuracy"] == pytest.approx(metrics.accuracy_score(labels, np.ravel(likeliest)))
    assert (result["against"]["wins"], result["against"]["losses"]) == (0, 0)

    answers = np.array(["".join(row) for row in predicted_labels("careful.pt", texts)])
    answered = answers != ""
    assert list(answers[-2:]) == ["", "pos"]
    assert result["coverage"] == pytest.approx(answered.mean())
    assert result["precision"] == pytest.approx((answers == labels)[answered].mean())
    precision, recall, *_ = metrics.precision_recall_fscore_support(
        labels, answers, labels=["neg", "pos"]
    )
    found = result["answered_per_label"].values()
    assert [each["precision"] for each in found] == pytest.approx(precision)
    assert [each["recall"] for each in found] == pytest.approx(recall)
    unanswered = int((~answered[-5:]).sum())
    assert result["no_class"] == {"examples": 5, "unanswered": unanswered}
    assert result["threshold"] == threshold in [row["threshold"] for row in result["thresholds"]]
    assert_thresholds_are_what_predict_gives(result, "careful.pt", texts, [[x] for x in labels])
    assert sentcnn.load("careful.pt").evaluate(texts, labels) == result | {"against": None}

    shown = run("evaluate", "careful.pt", "data.tsv", "--report", "report.html").stdout
    for output in (shown, Path("report.html").read_text("utf-8")):
        assert f"accuracy {always['accuracy']:.1%}" in output
        assert f"coverage {answered.mean():.1%}, precision {result['precision']:.1%}" in output
        assert f"Texts of no class: 5, of which {unanswered} " in output
        assert f"{recall[0]:.1%}" in output


def test_a_threshold_that_no_row_reaches_has_no_precision(model):
    write_model(dataclasses.replace(read_model(model), threshold=1.0), Path("mute.pt"))
    write_tsv("data.tsv", ["the film", "it is"], ["pos", "neg"])
    result = run_json("evaluate", "mute.pt", "data.tsv")
    assert (result["coverage"], result["precision"]) == (0, None)
    assert "coverage 0.0%" in run("evaluate", "mute.pt", "data.tsv", "--report", "a.html").stdout


def test_the_weakest_label_comes_first_and_one_that_the_model_lacks_last(model):
    texts, labels = reviews(60)
    shown = run("evaluate", model, write_tsv("a.tsv", [*texts, "good"], [*labels, "zebra"])).stdout
    assert re.findall(r"^(\w+) +[\d.]+% +[\d.]+% +[\d.]+%", shown, re.M) == ["pos", "neg", "zebra"]


def test_scoring_the_training_rows_is_said_everywhere(files, model):
    command = "evaluate", model, files / "train.tsv", "--against", model, "--report", "a.html"
    assert "400 of the 400 texts" in run(*command).stderr
    assert Path("a.html").read_text("utf-8").count("400 of the 400 texts") == 2
    result = run_json(*command)
    assert result["trained_on"] == result["against"]["trained_on"] == 400

    fresh = write_tsv("a.tsv", ["a wholly new good text", "and a bad one"], ["pos", "neg"])
    assert "flatters" not in run("evaluate", model, fresh, "--report", "a.html").stderr
    assert "flatters" not in Path("a.html").read_text("utf-8")
    assert run_json("evaluate", model, fresh)["trained_on"] == 0


def test_threads_change_no_figure(model):
    write_tsv("data.tsv", *reviews(6000, seed=3, noise=0.2))
    one, three = (run_json("evaluate", model, "data.tsv", "--threads", n) for n in (1, 3))
    assert one == three


def test_a_comparison_agrees_with_scipy(model):
    texts, labels = reviews(300, seed=3)
    blind = [re.sub("warm|cold", "it", text) for text in texts]  # it never sees two of the cues
    sentcnn.train(blind, [label.upper() for label in labels], **TINY).save("other.pt")
    texts, labels = reviews(400, seed=4, noise=0.1)
    command = "evaluate", model, write_tsv("data.tsv", texts, labels), "--against", "other.pt"
    against = run_json(*command)["against"]

    answers = [np.char.lower(sentcnn.load(each).predict(texts)) for each in (model, "other.pt")]
    ours, theirs = (each == labels for each in answers)
    assert against["accuracy"] == pytest.approx(theirs.mean())
    assert against["difference"] == pytest.approx(ours.mean() - theirs.mean())
    wins, differing = int((ours & ~theirs).sum()), int((ours != theirs).sum())
    assert against["p_value"] == pytest.approx(binomtest(wins, differing).pvalue)
    interval = ttest_rel(ours * 1.0, theirs * 1.0).confidence_interval()
    assert against["interval"] == pytest.approx(list(interval), abs=0.002)
    change = np.subtract(*(metrics.f1_score(labels, each, average=None) for each in answers))
    expected = sorted(zip(["neg", "pos"], change, strict=True), key=lambda pair: -abs(pair[1]))
    assert [
        (row["label"], pytest.approx(row["difference"])) for row in against["labels"]
    ] == expected

    assert "This model is better" in run(*command, "--report", "report.html").stdout
    assert "This model is better" in Path("report.html").read_text("utf-8")
    assert "is worse" in run("evaluate", "other.pt", "data.tsv", "--against", model).stdout
    assert "do not show" in run("evaluate", model, "data.tsv", "--against", model).stdout
    assert "also an input" in fails(*command, "--report", "other.pt")


@pytest.mark.parametrize(("wins", "losses"), [(0, 1), (3, 3), (9, 2), (0, 40), (50_400, 49_700)])
def test_the_paired_test_is_the_exact_binomial_one(wins, losses):
    assert mcnemar_p_value(wins, losses) == pytest.approx(binomtest(wins, wins + losses).pvalue)


@pytest.mark.parametrize(("rows", "win", "loss"), [(25, 0.08, 0.01), (500, 0.05, 0.04)])
def test_the_paired_interval_holds_the_true_difference_19_times_in_20(rows, win, loss):
    draws = np.random.default_rng(0).multinomial(rows, [win, loss, 1 - win - loss], 4000)
    low, high = np.transpose([paired_interval(wins, losses, rows) for wins, losses, _ in draws])
    assert 0.94 < np.mean((low <= win - loss) & (win - loss <= high)) < 0.999


def test_ten_thousand_classes_are_never_held_for_all_rows_at_once(model):
    small, classes, rows = read_model(model), 10_000, 2000
    output = np.random.default_rng(0).normal(size=(classes, small.layers.output.shape[1]))
    layers = dataclasses.replace(
        small.layers, output=output.astype(np.float32), output_bias=np.zeros(classes, np.float32)
    )
    labels = [f"class_{number}" for number in range(classes)]
    large = dataclasses.replace(
        small, task=SingleLabel(labels), layers=layers, linear=None, linear_weight=0.0
    )
    write_model(large, Path("large.pt"))
    write_tsv("data.tsv", reviews(rows)[0], labels[:rows])
    tracemalloc.start()
    shown = run("evaluate", "large.pt", "data.tsv", "--report", "a.html", "--threads", 1).stdout
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 2 * rows * classes  # half the size of all the probabilities
    assert shown.count("\n") < 200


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


def test_the_flags_that_training_was_given_are_remembered():
    texts, labels = tagged(200)
    rows = "".join(f"x,{text},{'|'.join(row)}\n" for text, row in zip(texts, labels, strict=True))
    Path("data.csv").write_text("text,body,tags\n" + rows)
    flags = "--text-column", "body", "--label-column", "tags", "--label-separator", "|"
    run("train", "data.csv", *flags, *SMALL)
    result = run_json("evaluate", "model.pt", "data.csv")
    assert result == run_json("evaluate", "model.pt", "data.csv", *flags)
    assert result["macro_f1"] > 0.9
