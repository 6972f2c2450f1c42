"""Streams the rows of a table whose texts are to be classified."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from sentcnn.reading.columns import asked_column, choose_text, make_columns
from sentcnn.reading.formats import Row, open_table
from sentcnn.reading.header import SAMPLE_ROWS, find_header, fit_rows, sample_rows
from sentcnn.reading.lines import check_length, display_name
from sentcnn.system.listener import QUIET, Listener


@dataclass(frozen=True)
class TextTable:
    """Each row has one cell a name. A row of JSON Lines is a `formats.Record`.

    The names of JSON Lines are the keys of its first rows; a record keeps any later ones too.
    """

    names: list[str]
    has_header: bool
    text_index: int
    rows: Iterator[list[str]]


def read_text_table(
    source: str | Path, text_column: str | None, encoding: str | None, listener: Listener = QUIET
) -> TextTable:
    """Decide the layout on the first rows. The others are read as `rows` is consumed."""
    name = display_name(source)
    table = open_table(source, encoding, listener)
    head = list(islice(table.rows, SAMPLE_ROWS))
    header = find_header(table, head, [text_column], (), name, listener)
    del head[: header.start]
    columns = make_columns(header, sample_rows(head))
    text = asked_column(columns, text_column, "--text-column", name)
    text = text or choose_text(columns, (), name)
    listener.notice(f"{name}: {header.description}; text in {text}")

    def rows() -> Iterator[list[str]]:
        data: Iterator[Row] = chain(head, table.rows)
        if table.names is None and len(columns) > 1:  # with one column, a blank line is a row
            data = (row for row in data if row[1] != [""])
        for number, cells in fit_rows(table, header, data, name, listener):
            check_length(cells[text.index], name, number)
            yield cells

    return TextTable(header.names, header.named, text.index, rows())
