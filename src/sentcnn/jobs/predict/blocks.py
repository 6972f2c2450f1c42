"""The input, in blocks of bounded size."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sentcnn.reading.lines import BLOCK_BYTES, split_lines
from sentcnn.text.vocabulary import Encoded, Vocabulary

if TYPE_CHECKING:
    from sentcnn.reading.texts import TextTable


@dataclass(frozen=True)
class LineBlock:
    """Lines of UTF-8, each a text that ends in a line feed. Most runs never decode them."""

    lines: bytes

    def texts(self) -> list[str]:
        return split_lines(self.lines)

    def encode(self, vocabulary: Vocabulary) -> Encoded:
        return vocabulary.encode_lines(self.lines)


@dataclass(frozen=True)
class TableBlock:
    table: "TextTable"
    rows: list[list[str]]
    taken_names: frozenset[str] = frozenset()  # that an answer's fields must not have

    def texts(self) -> list[str]:
        return list(map(self.table.text, self.rows))

    def encode(self, vocabulary: Vocabulary) -> Encoded:
        return vocabulary.encode_with_repairs(self.texts())


Block = LineBlock | TableBlock


def line_blocks(blocks: Iterable[bytes], most_lines: int) -> Iterator[LineBlock]:
    """Blocks from `read_line_blocks`, cut up where they have more than `most_lines`."""
    for lines in blocks:
        is_line_end = np.frombuffer(lines, np.uint8) == ord("\n")
        start = 0
        if np.count_nonzero(is_line_end) > most_lines:
            for cut in np.flatnonzero(is_line_end)[most_lines - 1 : -1 : most_lines].tolist():
                yield LineBlock(lines[start : cut + 1])
                start = cut + 1
        yield LineBlock(lines[start:])


def table_blocks(table: "TextTable", most_rows: int) -> Iterator[TableBlock]:
    rows, size = [], 0
    for row in table.rows:
        rows.append(row)
        size += sum(map(len, row))
        if len(rows) == most_rows or size > BLOCK_BYTES:
            yield TableBlock(table, rows)
            rows, size = [], 0
    if rows:
        yield TableBlock(table, rows)
