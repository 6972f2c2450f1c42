"""Reading takes bounded memory. A small file that unpacks to a huge table is refused in time."""

import gzip
import io
import json
import sys
import tracemalloc
import zipfile
from pathlib import Path

import pytest
from support import fails, run

from sentcnn.errors import SentCNNError
from sentcnn.files import source
from sentcnn.files.labelled import read_labelled
from sentcnn.files.layout import Layout
from sentcnn.files.texts import read_texts
from sentcnn.system.listener import QUIET

ROW = b"a,x\nb,y\n"
OBJECT = b'{"x":1},'


def repeated_in_gzip(start, piece, count):
    """Gzip members may follow one another, so a million pieces are compressed only once."""
    return gzip.compress(start) + gzip.compress(piece * 10**6, 1) * (count // 10**6 + 1)


@pytest.mark.parametrize(
    ("start", "piece", "count"),
    [
        (b"text,label\n", ROW, source.MAX_ROWS),
        (b"[", OBJECT, source.MAX_ROWS),
        (b"text,label\n", b",,,,", source.MAX_CELLS // 4),
    ],
    ids=["rows", "objects", "cells"],
)
def test_a_huge_table_is_refused_in_little_memory(tmp_path, start, piece, count):
    (path := tmp_path / "rows.gz").write_bytes(repeated_in_gzip(start, piece, count))
    tracemalloc.start()
    try:
        with pytest.raises(SentCNNError, match=r"rows.gz is over the limit.*10,000,000 rows"):
            read_labelled(path)
        assert tracemalloc.get_traced_memory()[1] < 20 << 20
    finally:
        tracemalloc.stop()


@pytest.fixture
def low_limit(monkeypatch):
    monkeypatch.setattr(source, "MAX_UNPACKED_BYTES", 50_000)


def test_zips_and_pipes_have_the_limit_and_plain_files_do_not(tmp_path, monkeypatch, low_limit):
    content = b"text,label\n" + ROW * 10_000
    (tmp_path / "rows.csv").write_bytes(content)
    assert len(read_labelled(tmp_path / "rows.csv").train) == 20_000
    with zipfile.ZipFile(tmp_path / "rows.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rows.csv", content)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    for path in (tmp_path / "rows.zip", "-"):
        with pytest.raises(SentCNNError, match="over the limit"):
            read_labelled(path)


@pytest.mark.parametrize("writer", ["to_parquet", "to_excel"])
def test_binary_tables_have_the_limit(tmp_path, low_limit, writer):
    table = pytest.importorskip("pandas").DataFrame({"text": ["a" * 999] * 60, "label": "x"})
    getattr(table, writer)(path := tmp_path / "rows.xlsx", index=False)
    with pytest.raises(SentCNNError, match="over the limit"):
        read_labelled(path)


def test_predict_limits_only_what_it_reads_whole(model, low_limit):
    rows = [b'{"text": "%s"}' % (b"good " * 20)] * 1000
    flags = "--text-column", "text"
    streamed = run("predict", model, *flags, input=gzip.compress(b"\n".join(rows)))
    assert streamed.stdout.count("pos") == len(rows)
    array = gzip.compress(b"[" + b",".join(rows) + b"]")
    assert "over the limit" in fails("predict", model, *flags, input=array)


def test_a_long_first_text_is_not_split_into_words_to_find_the_columns():
    text = "so it is " * 500_000
    Path("rows.jsonl").write_text(json.dumps({"id": 1, "text": text}) + "\n")
    tracemalloc.start()
    try:
        assert read_texts("rows.jsonl", Layout(), QUIET, None, len(text)).names == ["id", "text"]
        assert tracemalloc.get_traced_memory()[1] < 8 * len(text)
    finally:
        tracemalloc.stop()
