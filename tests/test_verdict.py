"""What `train`, `evaluate`, the page and the library say about a model's figures."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import SMALL, fails, made_up_word, reviews, run, run_json, write_tsv

import sentcnn
from sentcnn.core.text.vocabulary import Vocabulary
from sentcnn.core.training.checks import COMMON_WORDS, note_language
from sentcnn.system.listener import LoggingListener


def said_everywhere(model, texts, labels, caplog):
    """The first line of `evaluate`, which the page, `--json` and the library must have too."""
    command = "evaluate", model, write_tsv("rows.tsv", texts, labels)
    first = run(*command, "--report", "page.html").stdout.splitlines()[0]
    page = Path("page.html").read_text("utf-8").replace("&#39;", "'")
    assert page.index(first) < page.index("95% interval") < page.index("mistakes, with")
    assert page.index("mistakes, with") < page.index("<svg") and page.count("<h2>Labels") == 1
    assert first in run(*command, "--json").stderr
    sentcnn.load(model).evaluate(texts, labels)
    assert first in caplog.messages
    return first


def test_a_missed_target_comes_first_and_the_dev_figure_says_what_it_rests_on(files, caplog):
    texts, labels = reviews(200, seed=4, noise=0.3)
    flags = "--precision", 0.9, "--test", write_tsv("real.tsv", texts, labels), *SMALL
    shown = run("train", files / "train.tsv", *flags).stdout
    assert shown.startswith("The precision target of 90% is missed on the test rows")
    assert "cannot show how real messages fare" in shown and "--init MODEL --dev ROWS" in shown
    assert "target of 90% is missed" in said_everywhere("model.pt", texts, labels, caplog)
    result = run_json("evaluate", "model.pt", "real.tsv")
    assert (result["precision_target"], result["meets_target"]) == (0.9, False)

    clean = write_tsv("clean.tsv", *reviews(100, seed=5))
    assert run_json("evaluate", "model.pt", clean)["meets_target"] is True
    assert "missed" not in run("evaluate", "model.pt", clean).output
    again = run("train", files / "train.tsv", "--precision", 0.9, "--dev", clean, *SMALL).stdout
    assert "(the target is 90%)" in again and "real messages" not in again


def test_a_catch_all_is_no_part_of_the_precision():
    def rows(**more):
        texts, labels = reviews(200, **more)
        return texts, [label.replace("neg", "other") for label in labels]

    texts, labels = rows(seed=1, noise=0.2)
    write_tsv("test.tsv", texts, labels)
    flags = "--precision", 0.9, "--test", "test.tsv", *SMALL
    trained = run_json("train", write_tsv("train.tsv", *rows()), *flags)
    answers = np.array(sentcnn.load("model.pt").predict(texts))
    acted_on = np.mean(np.array(labels)[answers == "pos"] == "pos")
    assert acted_on != pytest.approx(np.mean(answers == labels))
    result = run_json("evaluate", "model.pt", "test.tsv")
    assert trained["test_precision"] == result["precision"] == pytest.approx(acted_on)
    assert result["thresholds"][0]["precision"] == result["per_label"]["pos"]["precision"]
    assert "not counting 'other'" in run("evaluate", "model.pt", "test.tsv").stdout


def test_rows_of_no_class_leave_the_accuracy_on_the_others(model):
    texts, labels = reviews(40)
    write_tsv("rows.tsv", texts + ["the plot"] * 60, labels + ["junk"] * 60)
    result = run_json("evaluate", model, "rows.tsv")
    assert (result["accuracy"], result["accuracy_in_classes"]) == (0.4, 1)
    assert result["majority"] == 0.2  # no model could answer "junk"
    assert "On the other 40, the accuracy is 100.0%" in run("evaluate", model, "rows.tsv").stdout


def test_a_loss_to_the_commonest_label_is_said(model, caplog):
    texts, _ = reviews(100)
    first = said_everywhere(model, texts, ["pos"] * 96 + ["neg"] * 4, caplog)
    assert "no better than always giving the commonest label" in first and "against 96.0%" in first
    assert "no better" not in run("evaluate", model, write_tsv("a.tsv", *reviews(100))).output


def test_a_missed_rare_class_is_named_with_what_helps(files, model, caplog):
    texts = [f"good film {row}" for row in range(100)] + ["bad film"] * 10
    labels = ["pos"] * 80 + ["neg"] * 30
    sentcnn.load(model).evaluate(texts, labels)
    assert any("rare 'neg'" in each and "--class-weight bal" in each for each in caplog.messages)
    flags = "--test", write_tsv("a.tsv", texts, labels), "--class-weight", "balanced", *SMALL
    shown = run("train", files / "train.tsv", *flags).stdout
    assert "misses most of the rare 'neg'" in shown and "--class-weight" not in shown


def test_scores_have_a_baseline_and_unreadable_rows_are_counted():
    def rated(count, seed):
        texts, labels = reviews(count, seed)
        return texts, [
            (4 if label == "pos" else 1) + row % 3 / 10 for row, label in enumerate(labels)
        ]

    texts, scores = rated(60, 1)
    junk = [" ".join(made_up_word(9000 + 40 * row + at) for at in range(40)) for row in range(5)]
    write_tsv("test.tsv", texts + junk, scores + [100] * 5)
    flags = "--task", "scores", "--test", "test.tsv", *SMALL
    shown = run("train", write_tsv("train.tsv", *rated(300, 0)), *flags).stdout
    result = run_json("evaluate", "model.pt", "test.tsv", "--against", "model.pt")
    assert result["unreadable"] == 5 and result["mae"] < 0.5 and len(result["mistakes"]) == 50
    assert result["baseline_mae"] == pytest.approx(np.abs(scores - np.median(scores)).mean())
    assert f"(always giving the median: {result['baseline_mae']:.3g})" in shown
    evaluated = run("evaluate", "model.pt", "test.tsv", "--report", "page.html").stdout
    assert "5 rows get no answer" in shown and "5 rows get no answer" in evaluated

    foreign = write_tsv("foreign.tsv", texts[:20] + junk * 8, scores)
    assert "unlike the model" in run("evaluate", "model.pt", foreign, "--report", "a.html").stderr
    assert "unlike the model" in Path("a.html").read_text("utf-8")

    backwards = write_tsv("a.tsv", texts, [5 - score for score in scores])
    assert "always giving the median score" in run("evaluate", "model.pt", backwards).stdout
    assert "can read none" in fails("evaluate", "model.pt", write_tsv("b.tsv", junk, range(5)))

    own = zip(texts, sentcnn.load("model.pt").predict(texts), strict=True)
    Path("own.jsonl").write_text("\n".join(json.dumps({"text": t, "score": s}) for t, s in own))
    assert "model's predictions" in fails("evaluate", "model.pt", "own.jsonl")


def test_train_and_evaluate_give_one_count_of_the_overlap():
    texts = [" ".join(made_up_word(8 * row + at) for at in range(8)) for row in range(40)]
    write_tsv("train.tsv", texts, "ab" * 20)
    write_tsv("test.tsv", [texts[0].upper(), *(f"{text} again" for text in texts[1:4])], "abab")
    notices = run("train", "train.tsv", "--test", "test.tsv", "--epochs", 1, *SMALL).stderr
    assert "1 of the 4 test texts are also in the training rows, and 3 more nearly so" in notices
    assert "1 of the 4 texts" in run("evaluate", "model.pt", "test.tsv").stderr


def test_lines_from_templates_are_said_to_form_groups(files):
    templates = [" ".join(made_up_word(9 * row + at) for at in range(9)) for row in range(20)]
    lines = [f"{templates[row % 20]} {10_000 + row}" for row in range(400)]
    flags = "--epochs", 1, *SMALL
    notices = run("train", write_tsv("log.tsv", lines, "ab" * 200), *flags).stderr
    assert "only 20 groups" in notices and "unseen templates" in notices
    assert "groups" not in run("train", files / "train.tsv", *flags).stderr


@pytest.mark.parametrize(
    ("text", "letter", "is_said"),
    [("the box is late", "", False), ("das Paket ist late", "", True), ("das Paket", "é", False)],
    ids=["english", "german", "multilingual vectors"],
)
def test_vectors_for_another_language_are_noticed(text, letter, is_said, caplog):
    common = ["the", "is", "late", *(f"w{letter}{number}" for number in range(COMMON_WORDS))]
    vocabulary, tokens = Vocabulary.from_texts("folded", [text, "12 34 56 !"])
    note_language(vocabulary.words, tokens, common, LoggingListener())
    assert ("another language" in caplog.text) == ("multilingual-MiniLM" in caplog.text) == is_said
