"""Compressed files, nested columns, and the listing of a folder."""

import bz2
import gzip
import json
import lzma
import random
from importlib import import_module

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sentcnn.errors import SentCNNError
from sentcnn.files.compression import ZSTD_MODULE
from sentcnn.files.labelled import read_labelled
from sentcnn.files.layout import Layout
from sentcnn.files.shards import list_shards
from sentcnn.files.source import open_source

zstd = import_module(ZSTD_MODULE)
CODECS = pytest.mark.parametrize("codec", [gzip, zstd, bz2, lzma], ids=lambda each: each.__name__)
NOISE = random.Random(0).randbytes(20_000).hex().encode()


def unpacked(path, data):
    path.write_bytes(data)
    return b"".join(open_source(path).blocks())


@CODECS
def test_streams_that_follow_one_another_are_all_read(tmp_path, codec):
    parts = [NOISE, b"", b"a" * 700_000, b"end"]
    assert unpacked(tmp_path / "x", b"".join(map(codec.compress, parts))) == b"".join(parts)


@CODECS
def test_a_cut_or_damaged_file_is_never_read_short(tmp_path, codec):
    first = codec.compress(NOISE)
    whole = first + first
    cuts = [12, len(first) // 2, len(first) - 1, len(first) + 1, len(whole) - 4, len(whole) - 1]
    for data in [*(whole[:cut] for cut in cuts), first + b"?" + first[1:]]:
        with pytest.raises(SentCNNError, match="damaged"):
            unpacked(tmp_path / "x", data)


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.parquet"])
def test_a_column_may_be_a_path_and_a_name_with_a_dot_wins(tmp_path, name):
    rows = [
        {"data": {"in": {"text": "warm soup"}}, "meta": {"tag": "no"}, "meta.tag": "good"},
        {"data": None, "meta": {"tag": "no"}, "meta.tag": "good"},
        {"data": {"in": {"text": "cold tea"}}, "meta": {"tag": "no"}, "meta.tag": "bad"},
    ]
    if name.endswith("parquet"):
        pq.write_table(pa.Table.from_pylist(rows), tmp_path / name)
    else:
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    data = read_labelled(tmp_path / name, Layout(("data.in.text",), ("meta.tag",)))
    assert (data.train.texts, data.train.labels) == (
        ["warm soup", "cold tea"],
        [("good",), ("bad",)],
    )
    again = read_labelled(tmp_path / name, Layout().with_saved(data.layout))
    assert again.train.texts == data.train.texts


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_a_folder_lists_only_its_data(tmp_path, scheme):
    data = ["_day=1/a.jsonl", "b/license.jsonl", "b/part-1", "b.txt"]
    for name in [*data, "_SUCCESS", "_tmp/c.txt", "b/.part-1.crc", "README.md", "b.txt.sha256"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    shards = list_shards(f"{scheme}{tmp_path}")
    assert [(shard.name, shard.size) for shard in shards] == [(name, len(name)) for name in data]
    assert [open_source(shard.path).head.decode() for shard in shards] == data
