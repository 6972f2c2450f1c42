"""Random tables, written in each format, are read back as they were."""

import csv
import gzip
import io
import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sentcnn.files.labelled import read_labelled

quick = settings(
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def tables(awkward):
    """Rows in which every label comes twice and every text is a different sentence.

    The last two have no noise: with a semicolon on every line, a file could be read in two ways.
    """
    noise = st.text("ab é맛,;'\\{[0\x85\u2028" + awkward, max_size=12)
    labels = st.sampled_from(["0", "007", "NA", "lost_card", "좋음", "[red]x"])
    pairs = st.lists(st.tuples(labels, noise, noise), min_size=2, max_size=8)
    return pairs.map(
        lambda rows: [
            (f"{before}dish {n} was {word}{after}".strip(), label)
            for n, (label, before, after) in enumerate([*rows, ("0", "", "")])
            for word in ("hot", "cold")
        ]
    )


def read_back(path, content, zipped=False):
    path.write_bytes(gzip.compress(content.encode()) if zipped else content.encode())
    examples = read_labelled(path).train
    return [(text, *labels) for text, labels in zip(examples.texts, examples.labels, strict=True)]


@quick
@pytest.mark.parametrize(("mark", "awkward"), [(",", '"\t\n'), (";", '"\t\n'), ("\t", '"\t')])
@given(data=st.data())
def test_delimited(tmp_path, mark, awkward, data):
    # Spaces between a quote and a line end are dropped, since they often follow a closing quote.
    rows = [(re.sub('" +\n', '"\n', text), label) for text, label in data.draw(tables(awkward))]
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


@pytest.mark.parametrize("pattern", ["{0},{1}\n", "{1},{0}\n", "{0}\t__label__{1}\n"])
@pytest.mark.parametrize("name", ["data", "data.csv"])
def test_a_semicolon_in_every_text_is_not_the_separator(tmp_path, name, pattern):
    rows = [(f"int x = {n};", ("c", "java")[n % 2]) for n in range(6)]
    assert read_back(tmp_path / name, "".join(pattern.format(*row) for row in rows)) == rows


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
    # Commas that are not followed by a space and a word, on most lines, would make this a CSV.
    rows = [(re.sub("[,;]", r"\g<0> so", text), str(len(label))) for text, label in rows]
    assert read_back(tmp_path / "data", "".join(f"{y} {x}\n" for x, y in rows)) == rows
