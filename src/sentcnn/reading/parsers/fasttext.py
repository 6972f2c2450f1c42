"""fastText's format: each label is a word that begins with `__label__`."""

import re
from collections.abc import Iterable, Iterator

from sentcnn.reading.hints import most
from sentcnn.reading.table import Row, Table, to_cell

LABELLED_LINE = re.compile(r"^\s*__label__[^\s,;]+(?:\s|$)|(?:(?<![,;])\s|\t)__label__\S+\s*$")
LABEL = re.compile(r"(?<!\S)__label__(\S*)\s*")


def is_fasttext(sample: list[str]) -> bool:
    return most(map(LABELLED_LINE.search, sample))


def read_fasttext(lines: Iterable[str]) -> Table:
    return Table("fastText", _rows(lines), names=["label", "text"])


def _rows(lines: Iterable[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        parts = LABEL.split(line)  # text, label, text, ...
        labels = parts[1::2]
        label_cell = to_cell(labels) if len(labels) > 1 else "".join(labels)
        yield number, [label_cell, "".join(parts[::2])]
