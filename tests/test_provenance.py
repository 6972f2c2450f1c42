"""Rows that a model labelled: a score on them is agreement, and a person's rows come first."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from support import SMALL, fails, made_up_word, reviews, run, run_json, tagged, write_tsv
from tiny_transformers import write_encoder

import sentcnn
from sentcnn.files.labelled import read_labelled

HEADER = ["text", "label", "old_label", "suggested", "probability", "file", "line", "labelled_by"]
OTHER = {"pos": "neg", "neg": "pos"}
QUICK = (*SMALL, "--epochs", 3)


def write_csv(path, rows):
    with Path(path).open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, HEADER)
        writer.writeheader()
        writer.writerows(rows)
    return path


def as_labelled(texts, labels):
    return [
        {"text": text, "label": label, "suggested": label, "labelled_by": "llama3 9f2c41d7"}
        for text, label in zip(texts, labels, strict=True)
    ]


def distinct_reviews(count):
    texts, labels = reviews(count, seed=3)
    return [f"{text} {made_up_word(row)}" for row, text in enumerate(texts)], labels


def labelled(count=300, checked=0, corrects_all=False):
    """A labeller errs on every fifth row, and a person has `checked` the first rows."""
    texts, truth = distinct_reviews(count)
    rows = as_labelled(texts, [OTHER[x] if row % 5 == 0 else x for row, x in enumerate(truth)])
    for number, (row, true) in enumerate(zip(rows, truth, strict=True)):
        if number < checked and row["label"] == true:
            row["labelled_by"] = ""
        elif number < checked or corrects_all:
            row["label"] = true
    return rows


def test_a_score_on_a_models_labels_is_agreement_in_every_command(model):
    rows = labelled()
    write_csv("labels.csv", [*rows, *as_labelled(["a refused text"], [""])])
    result = run("train", "labels.csv", "--test", "labels.csv", *QUICK)
    assert "with no label" in result.stderr and "labelled 300 of the 300 rows" in result.stderr
    assert "dev agreement" in result.stdout and "test agreement" in result.stdout
    record = run_json("inspect", "model.pt")["training"]
    assert record["dev_accuracy"] is None and record["dev_agreement"] > 0.5
    assert {epoch["dev_accuracy"] for epoch in record["epochs"]} == {None}

    command = "evaluate", "model.pt", "labels.csv", "--against", model
    answers = np.array(sentcnn.load("model.pt").predict([row["text"] for row in rows]))
    found = run_json(*command)
    assert found["agreement"] == pytest.approx(np.mean(answers == [row["label"] for row in rows]))
    assert {found[key] for key in ("accuracy", "accuracy_interval", "macro_f1")} == {None}
    assert found["against"]["accuracy"] is None and found["against"]["agreement"] > 0.5

    bench = "bench", "labels.csv", "--folds", 2, "--variant", "rand", *QUICK
    (line,) = run_json(*bench)["results"]
    assert line["accuracy"] is None and line["agreement"] == pytest.approx(np.mean(line["runs"]))
    shown = [
        run(*command, "--report", "page.html"),
        run("inspect", "model.pt"),
        run(*bench),
        result,
    ]
    for text in [*(each.output for each in shown), Path("page.html").read_text("utf-8")]:
        assert "agreement" in text and "accuracy" not in text


def test_scores_and_several_labels_have_agreement_too():
    texts, labels = reviews(200)
    write_csv("scores.csv", as_labelled(texts, [{"pos": 4, "neg": 1}[x] for x in labels]))
    texts, tags = tagged(200)
    write_csv("tags.csv", as_labelled(texts, map(json.dumps, tags)))
    for data, measure, *flags in (
        ("scores.csv", "spearman", "--task", "scores"),
        ("tags.csv", "micro_f1"),
    ):
        trained = run_json("train", data, *flags, *SMALL)
        assert trained[f"dev_{measure}"] is None and trained["dev_agreement"] > 0.3
        command = "evaluate", "model.pt", data, "--against", "model.pt"
        found = run_json(*command)
        assert found[measure] is None and found["agreement"] == found["against"]["agreement"] > 0.3
        assert "agreement with the labeller" in run(*command, "--report", "page.html").stdout


@pytest.mark.parametrize("flags", [(), ("--cross-validate",)])
def test_the_dev_score_and_the_thresholds_rest_on_the_rows_that_a_person_checked(flags):
    write_csv("labels.csv", labelled(600, checked=60))
    trained = run_json("train", "labels.csv", "--precision", 0.9, *SMALL, *flags)
    assert (trained["examples"], trained["dev_examples"]) == (600, 60)
    # The labeller's own rows could not show more than about 80%.
    assert trained["dev_accuracy"] > 0.9 and trained["dev_coverage"] > 0.8
    assert trained["dev_agreement"] is None and not trained["dev_is_biased"]


@pytest.mark.parametrize("checked", [49, 50])
def test_a_mixed_file_is_scored_on_a_persons_rows_if_they_are_enough(model, checked):
    found = run_json("evaluate", model, write_csv("labels.csv", labelled(checked=checked)))
    assert found["examples"] == (50 if checked == 50 else 300)
    assert (found["accuracy"] is None) == (found["agreement"] is not None) == (checked < 50)


@pytest.mark.parametrize("rows", [labelled(), labelled(checked=20), labelled(400, 10, True)])
def test_a_precision_target_is_refused_without_a_fair_sample_of_a_persons_rows(files, model, rows):
    data = write_csv("labels.csv", rows)
    for how in (data,), (files / "train.tsv", "--dev", data), ("--init", model, "--dev", data):
        error = fails("train", *how, "--precision", 0.9, "--threads", 1)
        assert "a person checked" in error and "empty labelled_by" in error


def test_corrections_alone_are_called_biased(model):
    rows = [row for row in labelled(corrects_all=True) if row["label"] != row["suggested"]]
    assert "biased" in run("evaluate", model, write_csv("fixed.csv", rows)).stderr


def test_a_persons_row_wins_over_a_models_with_the_same_text():
    write_csv("labels.csv", labelled())
    texts, truth = distinct_reviews(300)
    write_tsv("own.tsv", texts[:100], truth[:100])
    for data in ("own.tsv", "labels.csv"), ("labels.csv", "own.tsv"):
        result = run("train", *data, *QUICK)
        assert "labelled 200 of the 300 rows" in result.stderr and "dev accuracy" in result.stdout
        assert "different labels" not in result.stderr


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx"])
def test_the_column_means_the_same_in_any_table_and_is_neither_text_nor_label(suffix):
    pandas = pytest.importorskip("pandas")
    pytest.importorskip({"parquet": "pyarrow", "xlsx": "openpyxl"}.get(suffix, "json"))
    texts, labels = reviews(40)
    models = ["a large language model of some long name", "another large model", None, None] * 10
    table = pandas.DataFrame({"labelled_by": models, "message": texts, "mood": labels})
    path = Path(f"rows.{suffix}")
    if suffix == "jsonl":
        table.to_json(path, orient="records", lines=True)
    else:
        getattr(table, f"to_{suffix.replace('xlsx', 'excel')}")(path, index=False)
    rows = read_labelled(path).train
    assert (rows.texts, rows.labels) == (texts, [(label,) for label in labels])
    assert [each.model for each in rows.provenance] == [model or "" for model in models]


def test_review_judges_a_models_rows_and_they_stay_the_models_until_a_person_changes_them():
    texts, truth = distinct_reviews(400)
    rows = as_labelled(texts, [OTHER[x] if n % 40 == 0 else x for n, x in enumerate(truth)])
    listed = run("review", write_csv("labels.csv", rows), "--threads", 1).stdout
    suspects = list(csv.DictReader(io.StringIO(listed.lstrip("\ufeff"))))
    assert list(suspects[0]) == HEADER and len(suspects) > 3
    for row in suspects[:2]:
        row["label"] = row["suggested"]
    result = run("train", "labels.csv", write_csv("round.csv", suspects), *QUICK)
    assert "labelled 398 of the 400 rows" in result.stderr and "dev agreement" in result.stdout


def test_a_teacher_has_no_accuracy_on_a_models_labels():
    data = write_csv("labels.csv", labelled(100))
    flags = "--teacher", write_encoder(Path("encoder")), "--teacher-texts", 200, "--threads", 1
    result = run("train", data, "--test", data, *flags)
    assert "test agreement" in result.stdout and "accuracy" not in result.output
