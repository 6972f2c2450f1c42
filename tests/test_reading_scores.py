"""A column of numbers reaches training as it was written, one label a row."""

import json

import numpy as np
import pandas as pd
import pytest
from test_reading import ROWS, lines, notices, read, write  # noqa: F401 (fixtures)

from sentcnn.examples import MAX_CLASSES
from sentcnn.files.labelled import read_labelled
from sentcnn.files.layout import Layout
from sentcnn.files.sequences import as_examples

# ruff: noqa: F811 (a fixture is named again by each test that uses it)
TEXTS = [text for text, _ in ROWS]
SCORES = {
    "points": ["1e-3", "-0.5", "2.25", ".75"],
    "exponents": ["1e-03", "-5.5E-07", "2e+21", "3e-09"],
    "commas": ["3,5", "-0,25", "1,75", "4,5"],
    "commas and whole numbers": ["3,5", "3", "5", "4,5"],
}
TABLES = {
    "semicolons": ("text;score\n", "{t};{l}"),
    "semicolons, no header": ("", "{t};{l}"),
    "tabs, no header": ("", "{l}\t{t}"),
    "quoted, any name": ("sentence,valence\n", '{t},"{l}"'),
    "two header rows": ("Details;Values\ntext;valence\n", "{t};{l}"),
    "beside an identifier": ("id\ttext\tedu_score\n", "{n}\t{t}\t{l}"),
    "beside a constant": ("rating\ttext\tsplit\n", "{l}\t{t}\ttrain"),
}


@pytest.mark.parametrize("name", ["data", "data.csv"])
@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("scores", SCORES)
def test_scores_are_kept_as_written(read, notices, scores, table, name):
    rows = list(zip(TEXTS, SCORES[scores], strict=True))
    header, pattern = TABLES[table]
    assert read(header + lines(pattern, rows), name) == rows
    assert "--label-separator" not in notices.heard


def test_lists_of_numbered_labels_still_get_advice(read, notices):
    read(lines("{t}\t{l}", zip(TEXTS, ["3,5", "3", "1,3,5", "3"], strict=True)))
    assert "--label-separator ," in notices.heard


@pytest.mark.parametrize("missing", ["", "NaN", "nan", "NULL", "NA", "\\N", "#N/A"])
def test_a_missing_number_is_no_label(read, notices, missing):
    content = f"text,score\nwarm soup,1.5\ncold tea,{missing}\nstale bread,-2\n"
    assert read(content) == [("warm soup", "1.5"), ("stale bread", "-2")]
    assert "skipped 1 row (line 3) with no label" in notices.heard


def test_a_spreadsheets_total_is_no_score(read, notices):
    rows = [("total", "1.5"), ("cold tea", "2"), ("sum", "2")]
    assert read("text,score\n" + lines("{t},{l}", rows)) == rows
    assert read("text,score\n" + lines("{t},{l}", rows) + "Total,5.5\n,\n") == rows
    assert "skipped 1 row (line 5) with a spreadsheet's total" in notices.heard


def test_a_models_class_is_not_a_missing_number(read):
    assert len(read("text,label\nsoup,1\ntea,NA\nbread,2\n", known=["1", "2", "NA"])) == 3


def test_typed_numbers(read, tmp_path):
    parquet, arrow = pytest.importorskip("pyarrow.parquet"), pytest.importorskip("pyarrow")
    table = arrow.table({"id": range(4), "text": TEXTS, "score": [1e-7, None, np.nan, -2.5]})
    parquet.write_table(table, path := tmp_path / "rows.parquet")
    as_json = "\n".join(map(json.dumps, table.to_pylist()))
    assert read(path) == read(as_json) == [(TEXTS[0], "1e-07"), (TEXTS[3], "-2.5")]


def test_the_task_or_the_model_chooses_between_classes_and_scores(read, write):
    content = "text,kind,score\n" + lines("{t},{l},{n}.5")
    assert read(content) == ROWS
    data = read_labelled(write(content), Layout(scores=True))
    assert data.train.labels == [("0.5",), ("1.5",), ("2.5",), ("3.5",)]
    assert read_labelled(write(content), Layout().with_saved(data.layout)).train == data.train


def test_every_score_may_differ(read):
    rows = [(f"dish number {n}", f"{n}.5") for n in range(MAX_CLASSES + 1)]
    assert read("id,text,score\n" + lines("{n},{t},{l}", rows)) == rows


@pytest.mark.parametrize("kind", [list, np.float32, lambda x: list(np.float32(x)), pd.Series])
def test_floats_from_python(kind):
    examples = as_examples(TEXTS, kind([0.25, -1.5, 3.0, 2**-20]))
    assert [float(label) for (label,) in examples.labels] == [0.25, -1.5, 3.0, 2**-20]
