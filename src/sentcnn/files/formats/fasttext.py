"""fastText's format, in which a word that begins with `__label__` is a label."""

import re
from collections.abc import Iterable, Iterator

from sentcnn.files.batches import Records, to_cell
from sentcnn.files.formats.delimited import QUOTED, Row, cell_batches, join_quoted, without_cr
from sentcnn.files.layout import majority
from sentcnn.files.source import Source

FASTTEXT_LINE = re.compile(r"^\s*__label__[^\s,;]+(?:\s|$)|(?:(?<![,;])\s|\t)__label__\S+\s*$")
FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S*)\s*")
DOCCANO_COMMENT = re.compile(r"(?s)\s__comment__.*")


def read_fasttext(lines: Iterable[str], source: Source) -> Records:
    return Records("fastText", cell_batches(_rows(without_cr(lines)), source), ["label", "text"])


def is_fasttext(sample: list[str]) -> bool:
    """Whether most lines begin or end with a word that begins with `__label__`."""
    return majority(FASTTEXT_LINE.search(line) for _, line in _records(sample))


def _records(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Doccano writes each record as a CSV cell, so it quotes some, and those may span lines."""
    quoted = re.compile(rf'(?="__label__){QUOTED}\s*')

    def is_one_record(span: list[str]) -> bool:
        return bool(quoted.fullmatch("\n".join(span))) and not any(
            map(FASTTEXT_LINE.search, span[1:])
        )

    for number, record in join_quoted(lines, is_one_record):
        is_quoted = quoted.fullmatch(record)
        yield number, record.rstrip()[1:-1].replace('""', '"') if is_quoted else record


def _rows(lines: Iterable[str]) -> Iterator[Row]:
    for number, line in _records(lines):
        parts = FASTTEXT_LABEL.split(line)  # text, label, text, ...
        labels = parts[1::2]
        label_cell = to_cell(labels) if len(labels) > 1 else "".join(labels)
        text = DOCCANO_COMMENT.sub("", "".join(parts[::2]))
        yield number, [label_cell, text], f"{label_cell}\t{text}\n"
