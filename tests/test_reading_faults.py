"""Files that could lose rows, change values or flatter a score without a word."""

import datetime
import json
import zlib
from importlib import import_module
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import TINY, fails, reviews, run, run_json
from test_corpus import objects, summary, write

import sentcnn
from sentcnn.errors import SentCNNError
from sentcnn.files import source
from sentcnn.files.compression import ZSTD_MODULE
from sentcnn.files.labelled import read_labelled
from sentcnn.files.texts import read_unlabelled

TEXTS, LABELS = reviews(100, seed=3)
CSV = ["id,text", *(f"{n},{text}" for n, text in enumerate(TEXTS))]
JSON = [json.dumps({"id": n, "text": text}) for n, text in enumerate(TEXTS)]


def set_aside(name):
    """The line and the reason of each row of the shard `name` that was set aside."""
    (path,) = Path().rglob(f"{name}.txt")
    rows = (line.split("\t") for line in path.read_text(errors="replace").splitlines())
    return [(int(cells[1]), cells[2]) for cells in rows]


def test_zstandard_with_the_longest_window_is_read(model):
    zstd = import_module(ZSTD_MODULE)
    data = write("rows.jsonl", JSON).read_bytes()
    packer = zstd.ZstdCompressor()
    frame = bytearray(packer.compress(data) + packer.flush())
    frame[5] = (31 - 10) << 3  # the frame's window, as `zstd --long=31` gives it to a pipe
    with pytest.raises(zstd.ZstdError, match="memory"):
        zstd.decompress(frame)
    Path("rows.jsonl.zst").write_bytes(frame)
    answers = run("predict", model, "rows.jsonl").stdout
    assert run("predict", model, "rows.jsonl.zst").stdout == answers


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize(
    ("unit", "last"), [("us", datetime.datetime(9999, 12, 31)), ("ns", 1_700_000_000_123_456_789)]
)
def test_times_in_int96_are_unchanged(model, unit, last, is_nested):
    times = pa.array([datetime.datetime(2024, 1, 2, 3, 4, 5, 6), None, last], pa.timestamp(unit))
    column = pa.ListArray.from_arrays([0, 1, 2, 3], times) if is_nested else times
    table = pa.table({"text": TEXTS[:3], "until": column})
    pq.write_table(table, "a.parquet", 2, use_deprecated_int96_timestamps=True, store_schema=False)
    run("predict", model, "a.parquet", "-o", "out")
    output = pq.ParquetFile("out/a.parquet", coerce_int96_timestamp_unit=unit)
    assert output.schema.column(1).physical_type == "INT96"
    found = output.read()["until"].combine_chunks()
    assert (found.flatten() if is_nested else found).equals(times)


@pytest.mark.parametrize("last", ["80,good", '80,"good"', '80,5",x'])
def test_an_open_quote_fails_its_shard(model, last):
    write("in/a.csv", [*CSV[:10], '9,"open', *CSV[10:80], last, *CSV[80:]])
    assert "a.csv, line 11" in fails("predict", model, "in", "-o", "out")
    assert not Path("out/a.csv").exists()


def test_a_csv_in_another_encoding_fails_and_a_damaged_row_does_not(model):
    accented = [row + " é" * (n % 4 == 1) for n, row in enumerate(CSV)]
    for rows in accented, ["numéro,text", *CSV[1:]]:
        write("a.csv", "\n".join(rows).encode("cp1252"))
        assert "--encoding" in fails("predict", model, "a.csv", "-o", "out")
    assert summary(model, "a.csv", "-o", "out", "--encoding", "cp1252")["kept"] == 100
    write("b.csv", "\n".join(accented).encode().replace(b"0,", b"0,\xe9"))
    found = summary(model, "b.csv", "-o", "other")
    assert (found["kept"], found["errors"]) == (90, 10)


@pytest.mark.parametrize("flags", [(), ("--text-column", "title", "--text-column", "page.text")])
def test_json_rows_without_the_key_are_set_aside_and_not_dropped(model, flags):
    good = [{"title": "a", "page": {"text": text}} if flags else {"text": text} for text in TEXTS]
    blank = {"page": {"text": None}} if flags else {"text": None}
    write("a.jsonl", map(json.dumps, [*good, blank, {"body": "good", "page": {}}, {}]))
    found = summary(model, "a.jsonl", "-o", "out", "--score", "pos", "--keep-above", 0, *flags)
    assert (found["rows"], found["kept"], found["errors"]) == (103, 100, 2)
    assert [(line, "no key" in why) for line, why in set_aside("a.jsonl")] == [(102, 1), (103, 1)]


@pytest.mark.parametrize(
    ("name", "rows", "long"),
    [
        ("a.jsonl", JSON, '{"text": "%s"}'),
        ("a.txt", TEXTS, "%s"),
        ("a.csv", CSV, '7,"%s"'),
        ("a.tsv", [row.replace(",", "\t") for row in CSV], "7\t%s"),
    ],
)
def test_a_line_too_long_to_hold_is_set_aside(model, monkeypatch, name, rows, long):
    monkeypatch.setattr(source.Source, "max_line_bytes", 2 << 20)
    write(name, [*rows[:50], long % ("word " * (1 << 20)), *rows[50:]])
    found = summary(model, name, "-o", "out")
    assert (found["kept"], found["errors"]) == (100, 1)
    ((line, reason),) = set_aside(name)
    assert line == 51 and "over the limit" in reason


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("pages.warc.wet.gz", b"WARC/1.0\r\nWARC-Type: conversion\r\n\r\na page\r\n", "WARC"),
        ("part-0.snappy.orc", b"ORC\x11\0\0\n\x06", "ORC"),
        ("part-0.json.snappy", b"\0\0\0\x10\0\0\0\x12\x10<{}", "Snappy"),
        ("part-0.csv.lz4", b"\0\0\0\x10\0\0\0\x12\xf0\x01a,b", "LZ4"),
        ("part-0.csv.deflate", zlib.compress(b"id,text\n" * 9), "Deflate"),
    ],
)
def test_other_formats_are_refused_by_name(model, name, content, kind):
    write(name, content)
    assert kind in fails("predict", model, name) and kind in fails("train", name)


@pytest.mark.parametrize(
    ("header", "row"),
    [("file_id,user_id,label", "9{n}_1,5{n},{label}"), ("key,body,label", "a{n},,{label}")],
)
def test_identifiers_are_not_taken_for_texts(header, row):
    rows = [row.format(n=n, label=label) for n, label in enumerate(LABELS)]
    with pytest.raises(SentCNNError, match="no column of texts"):
        read_labelled(write("a.csv", [header, *rows]))
    codes = [f"SKU-{n},{label}" for n, label in enumerate(LABELS)]
    assert read_labelled(write("a.csv", ["code,label", *codes])).train.texts[0] == "SKU-0"


def test_apostrophes_of_both_kinds_spell_one_class():
    rows = ["text,label", "a b,can't pay", "c d,can’t pay", "e f,can't pay", "g h,late"]
    assert set(read_labelled(write("a.csv", rows)).train.labels) == {("can't pay",), ("late",)}


def test_a_review_beats_its_title():
    rows = [f"{t} {t} {t},{label},{t}" for t, label in zip(TEXTS, LABELS, strict=True)]
    texts = read_labelled(write("a.csv", ["review,target,title", *rows])).train.texts
    assert texts == [f"{t} {t} {t}" for t in TEXTS]


@pytest.mark.parametrize("mark", ["\t", ",", ", "])
def test_a_text_file_has_one_reading(model, mark):
    is_prose = mark == ", "
    lines = ["Question, where is it", *TEXTS] if is_prose else [r.replace(",", mark) for r in CSV]
    texts = [row.text for row in read_unlabelled([write("inbox.txt", lines)])]
    assert texts == (lines if is_prose else TEXTS)
    piped = run("predict", model, input="\n".join(texts))
    assert run("predict", model, "inbox.txt").stdout == piped.stdout


@pytest.mark.parametrize(
    "flags", [("--format", "jsonl"), ("--format", "csv"), ("--format", "jsonl", "--field", "tone")]
)
def test_answers_of_0_and_1_are_not_taken_for_labels(flags):
    classes = [int(label == "pos") for label in LABELS]
    sentcnn.train(TEXTS, classes, variant="rand", **TINY).save("model.pt")
    write("texts.jsonl", JSON)
    Path("answers").write_bytes(run("predict", "model.pt", "texts.jsonl", *flags).stdout_bytes)
    for command in ("evaluate", "model.pt"), ("train",):
        assert "a model's predictions" in fails(*command, "answers")


def test_predicted_scores_are_not_taken_for_true_ones():
    scores = [n % 5 + 0.123456 for n in range(len(TEXTS))]
    sentcnn.train(TEXTS, scores, task="scores", variant="rand", **TINY).save("model.pt")
    rows = [{"text": text, "score": score} for text, score in zip(TEXTS, scores, strict=True)]
    write("true.jsonl", map(json.dumps, rows))
    run("predict", "model.pt", "true.jsonl", write("texts.jsonl", JSON), "-o", "out")
    expected = run_json("evaluate", "model.pt", "true.jsonl")
    assert run_json("evaluate", "model.pt", "out/true.jsonl") == expected
    assert "predicted_score" in objects("out/texts.jsonl")[0]
    assert "a model's predictions" in fails("evaluate", "model.pt", "out/texts.jsonl")
