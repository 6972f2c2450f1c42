"""What `predict` writes, against plain Python that formats one line at a time."""

import csv
import dataclasses
import gzip
import json
import re
import subprocess
from itertools import chain
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import COMMAND, TINY, fails, posix, reviews, run, tagged

import sentcnn
from sentcnn.core.model.file import read_model, write_model
from sentcnn.core.text.vocabulary import Vocabulary
from sentcnn.files.layout import SavedLayout
from sentcnn.files.output import byte_columns as columns
from sentcnn.files.table import SAMPLE_ROWS
from sentcnn.system.escaping import printable_json

END = columns.constant("\n")


def output_lines(model, text, *flags):
    return run("predict", model, *flags, input=text).stdout.split("\n")[:-1]


def json_rows(model, rows):
    return output_lines(model, "\n".join(rows), "--text-column", "text", "--format", "jsonl")


@given(st.lists(st.floats(0, 1, width=32), min_size=1))
def test_probabilities_are_rounded_as_python_rounds_them(values):
    values = [*values, 1 / 32, 3 / 32, 1 / 128, 0.99999976]  # ties, and a carry
    array = np.array(values, np.float32)
    fixed = columns.join([columns.decimals(array, 4), END])
    assert fixed.decode().split() == [f"{value:.4f}" for value in array.tolist()]
    trimmed = columns.join([columns.decimals(array, 6, trim_zeros=True), END])
    assert list(map(json.loads, trimmed.split())) == [round(each, 6) for each in array.tolist()]


@given(st.lists(st.integers(0, 1 << 21), min_size=1))
def test_whole_numbers_are_written_as_python_writes_them(values):
    written = columns.join([columns.integers(np.array(values)), END])
    assert written.decode().split() == list(map(str, values))


@pytest.mark.parametrize("multi_label", [False, True])
def test_every_format_gives_the_librarys_answers(multi_label):
    texts, labels = tagged(120)
    labels = [[f'"{label}é' for label in row] for row in labels]
    labels = labels if multi_label else [row[0] for row in labels]
    classifier = sentcnn.train(texts, labels, epochs=4, **TINY)
    classifier.save("model.pt")
    texts = ["red grey film", " ", "\u200b", *tagged(30, seed=1)[0], ""]
    every = classifier.predict_proba(texts)
    threshold = float(np.median(np.sort(every)[:, -2]))  # half of the runners-up reach it
    flags = "--top-k", 3, "--threshold", threshold
    tsv, jsonl, table = (
        output_lines("model.pt", "\n".join(texts) + "\n", *flags, "--format", name)
        for name in ("tsv", "jsonl", "csv")
    )
    assert len(tsv) == len(jsonl) == len(table) - 1 == len(texts)
    for row, probabilities in enumerate(every.tolist()):
        if not texts[row].strip():
            assert tsv[row] == jsonl[row] == table[row + 1].strip(" ,\r") == ""
            continue
        ranked = sorted(zip(classifier.labels, probabilities, strict=True), key=lambda x: -x[1])[:3]
        has_word = texts[row] != "\u200b"  # under a threshold, a text without one gets no label
        given = [(label, p) for label, p in ranked if p >= threshold and has_word]
        shown = given + [("", p) for _, p in ranked[len(given) :]]
        if multi_label:
            shown = shown[: max(1, sum(p >= threshold for _, p in ranked))]
        assert tsv[row] == "\t".join(f"{label}\t{p:.4f}" for label, p in shown)
        pairs = [(label, f"{p:.4f}") for label, p in shown]
        cells = map(", ".join, zip(*pairs, strict=True)) if multi_label else chain(*pairs)
        assert next(csv.reader([table[row + 1]])) == [texts[row], *cells]
        record = json.loads(jsonl[row])
        assert (record["label"], record["probability"]) == (shown[0][0], round(shown[0][1], 6))
        assert record["labels"] == [
            {"label": name, "probability": round(p, 6)} for name, p in given
        ]
    assert len({len(json.loads(line)["labels"]) for line in jsonl if line}) > 1


def test_jsonl_counts_repairs_apart_from_known_tokens(model):
    saved = read_model(model)
    old = saved.vocabulary
    counts = np.ones(len(old.training_words), np.int32)
    vocabulary = Vocabulary(old.tokenizer, old.training_words, old.extra_words, counts)
    write_model(dataclasses.replace(saved, vocabulary=vocabulary), Path("model.pt"))
    lines = output_lines("model.pt", "a lovley wxxk\na lovely wxxk", "--format=jsonl", "--explain")
    typo, clean = map(json.loads, lines)
    assert [typo[key] for key in ("tokens", "known_tokens", "repaired_tokens")] == [3, 1, 1]
    assert [clean[key] for key in ("tokens", "known_tokens", "repaired_tokens")] == [3, 2, 0]
    assert typo["probability"] == clean["probability"]
    assert "lovley" in typo["explanation"]["phrases"][0]["text"]


def test_no_prediction_goes_under_a_key_that_another_row_has(model):
    rows = ['{"text": "good"}', '{"text": "bad", "label": "x"}', '{"text": ""}', "{}"]
    found = list(map(json.loads, json_rows(model, rows)))
    assert [row.get("label") for row in found] == [None, "x", None, None]
    assert [row["predicted_label"] for row in found] == ["pos", "neg", "", ""]


def test_a_key_that_only_late_rows_have_needs_another_name_for_the_answer(model):
    rows = ['{"text": "good"}'] * SAMPLE_ROWS + ['{"text": "bad", "label": "x"}', '{"text": "bad"}']
    flags = "--text-column", "text", "--format", "jsonl"
    result = run("predict", model, *flags, input="\n".join(rows), code=1)
    assert "column 'label'" in result.stderr and "--field" in result.stderr
    assert '"x"' not in result.stdout
    *_, late, last = map(json.loads, output_lines(model, "\n".join(rows), *flags, "--field=guess"))
    assert (late["label"], late["guess"]) == ("x", "neg") and "label" not in last


def test_json_rows_come_back_byte_for_byte(model):
    deep = "[" * 150 + "]" * 150
    rows = [
        f'{{"text": "good", "big": 1e400, "exact": 0.10, "deep": {deep}}}',
        ' {"text":\t"é\\u00e9\u2028\x1b\x7f👍 \\" }", "a": NaN, "b": [-Infinity] } ',
    ]
    for row, line in zip(rows, json_rows(model, rows), strict=True):
        assert re.sub(r', "label": .*"repaired_tokens": 0', "", line) == row
        shown = printable_json(line)  # as in a terminal
        assert shown.isascii() and shown.isprintable()
        assert json.loads(shown)["text"] == json.loads(row, strict=False)["text"]


@given(st.lists(st.floats(-1e9, 1e9), min_size=1), st.integers(1, 6))
def test_scores_are_written_as_python_writes_them(values, places):
    rounded = np.round(values, places) + 0.0
    written = columns.join([columns.numbers(rounded, places), END])
    assert written.decode().split() == [f"{value:.{places}f}" for value in rounded]


def test_json_that_is_nested_too_deeply_is_refused(model):
    row = '{"text": "good", "deep": ' + "[" * 980 + "]" * 980 + "}"
    assert "nested" in fails("predict", model, "--text-column=text", "--format=jsonl", input=row)


def test_gzip_is_unpacked(model):
    text = "\n".join(reviews(20)[0])
    assert output_lines(model, gzip.compress(text.encode())) == output_lines(model, text)


def test_a_threshold_of_nan_is_refused(model):
    assert "--threshold" in run("predict", model, "--threshold", "nan", code=2).stderr


@posix
@pytest.mark.parametrize(
    ("redirection", "cause"),
    [("in.txt >> in.txt", "also an input"), ("<&-", "standard input"), ("in.txt >&-", "output")],
)
def test_a_stream_that_cannot_serve_is_refused(model, redirection, cause):
    Path("in.txt").write_text("good\n")
    command = ["sh", "-c", f'exec "$@" {redirection}', "sh", *COMMAND, "predict", model]
    result = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert result.returncode == 1 and result.stderr.startswith("Error: ") and cause in result.stderr
    assert Path("in.txt").read_text() == "good\n"


def test_text_columns_are_joined_and_those_of_training_are_remembered(model):
    Path("in.txt").write_text("id|title|body\n1|the film|was good\n2|dull|the plot\n")
    expected = output_lines(model, "the film was good\ndull the plot")
    flags = "--delimiter", "|", "--text-column", "title", "--text-column", "body"
    assert output_lines(model, "", "in.txt", *flags) == expected

    saved = read_model(model)
    layout = SavedLayout(("title", "body"), delimiter="|", header_names=("title", "body"))
    write_model(dataclasses.replace(saved, layout=layout.to_json()), Path("model.pt"))
    assert output_lines("model.pt", "", "in.txt") == expected
    assert output_lines("model.pt", "the film was good\ndull the plot") == expected


def test_the_models_threshold_applies_unless_another_is_given(model):
    write_model(dataclasses.replace(read_model(model), threshold=1.0), Path("model.pt"))
    assert output_lines("model.pt", "film")[0].startswith("\t")
    assert output_lines("model.pt", "film", "--threshold", 0) == output_lines(model, "film")


def test_a_csv_cell_comes_back_with_its_spaces(model):
    flags = "--text-column", "text", "--format", "csv"
    assert output_lines(model, "id,text\n  7,  good\n", *flags)[1].startswith("  7,  good,pos,")


def test_files_with_other_columns_do_not_share_a_csv(model):
    Path("a.csv").write_text("id,text\n1,good\n")
    Path("b.csv").write_text("text,id\nbad,2\n")
    flags = "--text-column", "text", "--format", "csv"
    assert len(output_lines(model, "", "a.csv", "a.csv", *flags)) == 3
    assert "other columns" in fails("predict", model, "a.csv", "b.csv", *flags)


@pytest.mark.parametrize("threads", [1, 2])
def test_the_first_fault_is_reported_after_the_answers_before_it(model, threads):
    rows = '{"text": "good"}\n' * SAMPLE_ROWS + "{broken\n"
    Path("a.jsonl").write_text(rows)
    flags = "--text-column", "text", "--threads", threads
    result = run("predict", model, "a.jsonl", "absent.jsonl", *flags, code=1)
    assert result.stdout.count("pos") == SAMPLE_ROWS
    assert f"line {SAMPLE_ROWS + 1}: not a JSON object" in result.stderr
