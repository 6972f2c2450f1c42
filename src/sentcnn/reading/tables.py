"""The earlier way into `texts`, until `predict` calls that itself."""

from collections.abc import Iterator
from dataclasses import dataclass

from sentcnn.reading import texts
from sentcnn.reading.layout import Layout
from sentcnn.system.listener import Listener


@dataclass(frozen=True)
class TextTable:
    names: list[str]
    text_index: int
    rows: Iterator[list[str]]


def read_text_table(
    source: str, text_column: str, encoding: str | None, listener: Listener
) -> TextTable:
    table = texts.read_texts(source, Layout((text_column,), encoding=encoding), listener)
    assert isinstance(table, texts.TextTable)
    return TextTable(table.names, table.text_columns[0].index, table.rows)
