"""Random tables, written in each format, are read back as they were."""

import csv
import gzip
import io
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sentcnn.reading.labelled import read_labelled

quick = settings(
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def tables(awkward):
    """Rows in which every label comes twice and every text is a different sentence."""
    noise = st.text("ab é맛,;'\\{[0\x85\u2028" + awkward, max_size=12)
    labels = st.sampled_from(["0", "007", "NA", "lost_card", "좋음", "[red]x"])
    pairs = st.lists(st.tuples(labels, noise, noise), min_size=2, max_size=8)
    return pairs.map(
        lambda rows: [
            (f"{before}dish {n} was {word}{after}".strip(), label)
            for n, (label, before, after) in enumerate(rows)
            for word in ("hot", "cold")
        ]
    )


def read_back(path, content, zipped=False):
    path.write_bytes(gzip.compress(content.encode()) if zipped else content.encode())
    examples = read_labelled(path)
    return [(text, *labels) for text, labels in zip(examples.texts, examples.labels, strict=True)]


@quick
@pytest.mark.parametrize(("mark", "awkward"), [(",", '"\t\n'), (";", '"\t\n'), ("\t", '"\t')])
@given(data=st.data())
def test_delimited(tmp_path, mark, awkward, data):
    rows = data.draw(tables(awkward))
    order = data.draw(st.sampled_from([(0, 1), (1, 0), (2, 0, 1), (1, 0, 2)]))
    header = data.draw(st.sampled_from([[], [("text", "label", "id")], [("Review", "CLASS", "")]]))
    out = io.StringIO()
    writer = csv.writer(
        out,
        delimiter=mark,
        lineterminator=data.draw(st.sampled_from(["\n", "\r\n"])),
        quoting=data.draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
    )
    numbered = [(*row, 100 + n) for n, row in enumerate(rows)]
    writer.writerows([row[i] for i in order] for row in header + numbered)
    name = data.draw(st.sampled_from(["data", "data.tsv" if mark == "\t" else "data.csv"]))
    assert read_back(tmp_path / name, out.getvalue(), data.draw(st.booleans())) == rows


@quick
@given(rows=tables('"\t\n\r'), escaped=st.booleans())
def test_json_lines(tmp_path, rows, escaped):
    lines = [json.dumps({"y": label, "x": text}, ensure_ascii=escaped) for text, label in rows]
    assert read_back(tmp_path / "data", "\n".join(lines)) == rows


@quick
@given(rows=tables('"\t'), pattern=st.sampled_from(["__label__{1} {0}\n", "{0}\t__label__{1}\n"]))
def test_fasttext(tmp_path, rows, pattern):
    assert read_back(tmp_path / "data", "".join(pattern.format(*row) for row in rows)) == rows


@quick
@given(rows=tables('"'))
def test_first_word(tmp_path, rows):
    # A comma with no space after it, on most lines, would make this a CSV.
    rows = [(text.replace(",", ", ").replace(";", "; ").strip(), label) for text, label in rows]
    rows = [(text, str(len(label))) for text, label in rows]
    assert read_back(tmp_path / "data", "".join(f"{y} {x}\n" for x, y in rows)) == rows
