"""A table in a folder of parts, as Spark, Hive and Dask write one."""

import bz2
import gzip
import json
import lzma

import pytest
from test_reading import ROWS, lines, notices, read, write  # noqa: F401 (fixtures)

from sentcnn.errors import SentCNNError
from sentcnn.files.labelled import read_labelled
from sentcnn.files.layout import Layout
from sentcnn.files.texts import read_unlabelled

# ruff: noqa: F811 (a fixture is named again by each test that uses it)
TEXTS = [text for text, _ in ROWS]
GOOD, BAD = ROWS[::2], ROWS[1::2]
JSON = '{{"text": "{t}", "label": "{l}"}}'


@pytest.fixture
def folder(tmp_path):
    def folder(files):
        for name, content in {"_SUCCESS": "", ".part-00000.crc": b"crc\0\xff", **files}.items():
            path = tmp_path / "table" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "table"

    return folder


def parts(name, pattern, header="", pack=bytes):
    """An empty part, one with no rows, one with a single row, and one with the others."""
    contents = ["", header, header + lines(pattern, ROWS[:1]), header + lines(pattern, ROWS[1:])]
    return {name.format(n): pack(content.encode()) for n, content in enumerate(contents)}


SAME_ROWS = {
    "CSV": parts("part-0000{}-9f3c-c000.csv", "{t},{l}", "text,label\n"),
    "CSV, no header": parts("part-0000{}.csv", "{l},{t}"),
    "CSV, unfamiliar names": parts("data_{}.csv", "{t};{l}", "Äußerung;Stimmung\n"),
    "gzip": parts("part-0000{}.json.gz", JSON, pack=gzip.compress),
    "bzip2": parts("part-0000{}.csv.bz2", "{t},{l}", "text,label\n", bz2.compress),
    "xz": parts("2024/0{}/rows.jsonl.xz", JSON, pack=lzma.compress),
    "bare JSON": parts("part-0000{}", JSON),
    "bare TSV": parts("00000{}_0", "{l}\t{t}"),
    "bare fastText": parts("part-r-0000{}", "__label__{l} {t}"),
    "other order, added column": {
        "1.csv": "text,label\n" + lines("{t},{l}", ROWS[:2]),
        "2.csv": "label,id,text\n" + lines("{l},{n},{t}", ROWS[2:]),
    },
    "one header": {
        "1.csv": "text,label\n" + lines("{t},{l}", ROWS[:2]),
        "2.csv": lines("{t},{l}", ROWS[2:]),
    },
}


@pytest.mark.parametrize("form", SAME_ROWS)
def test_parts_are_joined(read, folder, form):
    assert read(folder(SAME_ROWS[form] | {"_temporary/0/part-00000": "junk"})) == ROWS


@pytest.mark.parametrize("form", [form for form in SAME_ROWS if "unfamiliar" not in form])
def test_unlabelled_parts(folder, form):
    assert [each.text for each in read_unlabelled([folder(SAME_ROWS[form])])] == TEXTS


@pytest.mark.parametrize(
    ("name", "header", "pattern"),
    [("0.csv", "text\n", "{t}"), ("part-00000.txt", "", "{t}"), ("0.json", "", '{{"x": "{t}"}}')],
)
def test_a_partition_is_a_column(folder, notices, name, header, pattern):
    files = {
        f"day=1/label=so%20good/{name}": header + lines(pattern, GOOD),
        f"day=2/label=__HIVE_DEFAULT_PARTITION__/{name}": header + lines(pattern, [("a tea", "")]),
        f"day=2/label=bad/{name}": header + lines(pattern, BAD),
    }
    path = folder(files)
    data = read_labelled(path, Layout(group_column="day"), notices)
    assert data.train.texts == [text for text, _ in GOOD + BAD]
    assert data.train.labels == [("so good",)] * 2 + [("bad",)] * 2
    assert data.train.groups == ["1", "1", "2", "2"]
    assert data.train.origin(2) == (str(path / "day=2" / "label=bad" / name), 1 + bool(header))
    assert f"{name}, line {1 + bool(header)}) with no label" in notices.heard


def test_parquet_with_a_nested_text(read, tmp_path):
    parquet, arrow = pytest.importorskip("pyarrow.parquet"), pytest.importorskip("pyarrow")
    table = arrow.Table.from_pylist([{"data": {"text": t}, "label": x} for t, x in ROWS])
    parquet.write_to_dataset(table, path := tmp_path / "rows.parquet", ["label"])
    data = read_labelled(path, Layout(text_columns=("data.text",)))
    assert data.train.texts == [text for text, _ in BAD + GOOD]
    assert read_labelled(path, Layout().with_saved(data.layout)).train == data.train


def test_columns_are_chosen_once(read, folder, notices):
    rows = [{"x": text, "y": label, "z": "web"} for text, label in GOOD + BAD]
    path = folder({f"{n}.jsonl": json.dumps(row) for n, row in enumerate(rows)})
    assert read(path) == GOOD + BAD
    assert notices.heard.count("text in") == 1 and "4 parts" in notices.heard


CSV = "text,label\n" + lines("{t},{l}")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"train-00000.csv": CSV, "test-00000.csv": CSV}, r"splits \(test, train\).*--test"),
        ({"split=train/0.csv": CSV, "split=dev/0.csv": CSV}, r"splits \(dev, train\)"),
        ({"0.csv": CSV, "1.csv": "body,tag\n" + lines("{t},{l}")}, "not parts of one table"),
        ({"0.csv": CSV, "1.jsonl": lines(JSON)}, r"1\.jsonl is JSON Lines, but .*0\.csv is CSV"),
        ({"0.csv": CSV, "1.csv": CSV + "a,b,c\n"}, r"1\.csv, line 6: 3 cells"),
        ({"0.csv": CSV, "1.csv": CSV + 'a,"[0.2, 0.8]"\n'}, r"1\.csv, line 6: the label"),
        ({"part-00000": "", "part-00001": ""}, "has no rows"),
        ({"part-00000": lines("{t}"), "part-00001": lines("{t}")}, "no labels"),
        ({"good/part-00000.csv": CSV, "bad/part-00000.csv": CSV}, "Name the labelled files"),
    ],
)
def test_what_is_not_one_table_is_refused(read, folder, files, message):
    with pytest.raises(SentCNNError, match=message):
        read(folder(files))
