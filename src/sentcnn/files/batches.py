"""Records, in batches. A batch keeps them in the file's own form, and makes cells on demand."""

import copy
import json
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, Self, TypeVar

import numpy as np

from sentcnn.errors import SentCNNError
from sentcnn.examples import END_OF_TEXT, MAX_TEXT_BYTES, join_utf8

try:
    from sentcnn.files._scan import is_utf8 as _decodes
except ImportError:  # installed without a compiler

    def _decodes(data: bytes, /) -> bool:
        return data.decode(errors="ignore").encode() == data


BLOCK_BYTES = 1 << 20  # read at a time, and about the size of a batch
BATCH_ROWS = 2000  # at most, in a batch of a table
SAMPLE_BYTES = 2 << 20  # at most, of the first rows, which tell a table's shape
LEFT_OUT = b"\xff[...]"  # stands for most of a line that is too long to hold, and marks its row

Item = TypeVar("Item")


class Batch(ABC):
    """Consecutive records of one file. It needs nothing else, so any thread may work on it.

    A record that cannot be read keeps its place, and `faults` has the reason under its position.
    """

    text_end = END_OF_TEXT  # what follows each text in `utf8`

    def __init__(self, lines: Sequence[int]) -> None:
        self.lines = lines  # for each record, the line that it starts on (or its row), from 1
        self.faults: dict[int, SentCNNError] = {}
        self.utf8: bytes | None = None  # the records' texts, once `Texts` has found them

    def __len__(self) -> int:
        return len(self.lines)

    @abstractmethod
    def rows(self, names: Sequence[str]) -> list[list[str]]:
        """Each record's cells. `names` are the table's columns."""

    @abstractmethod
    def encode_column(self, names: Sequence[str], index: int) -> bytes:
        """The column `names[index]` in UTF-8, each cell followed by `text_end`."""

    @abstractmethod
    def original(self, row: int) -> bytes:
        """One record as it came, with its line end."""

    def original_rows(self, names: Sequence[str]) -> list[list[str]]:
        """`rows`, with any spaces that parsing drops, for writing the records back."""
        return self.rows(names)

    def json_lines(self, names: Sequence[str]) -> "LineBatch":
        """Each record as a JSON object on one line."""
        return to_json_lines(self.lines, names, self.original_rows(names))

    def own_keys(self) -> set[str]:
        """The names that the records themselves give, which may go beyond the table's columns."""
        return set()

    def take(self, rows: Sequence[int]) -> Self:
        """A batch of the records at these positions. A subclass adds what it holds of them."""
        part = copy.copy(self)
        part.lines, part.utf8, part.faults = pick(self.lines, rows), None, {}
        if self.faults:
            part.faults = {n: self.faults[row] for n, row in enumerate(rows) if row in self.faults}
        return part

    def split(self, max_rows: int) -> Iterator[Self]:
        """The same records in batches of at most `max_rows`."""
        for start in range(0, len(self), max_rows):
            rows = range(start, min(start + max_rows, len(self)))
            yield self if len(rows) == len(self) else self.take(rows)

    def sound(self) -> Self:
        """The records that have no fault."""
        if not self.faults:
            return self
        return self.take([row for row in range(len(self)) if row not in self.faults])


class LineBatch(Batch):
    """Lines, as one block of UTF-8 in which each ends in LF. A line is a record of one cell."""

    text_end = b"\n"

    def __init__(self, lines: Sequence[int], data: bytes, name: str, encoding: str | None) -> None:
        super().__init__(lines)
        self.data = data
        self.name, self.encoding = name, encoding  # the file's, for messages

    @cached_property
    def starts(self) -> np.ndarray:
        """[lines + 1]: where each line begins in `data`, and where the last one ends."""
        return find_starts(self.data, b"\n")

    def decode(self) -> list[str]:
        """The lines without their ends. Unlike in `str.splitlines`, only LF ends one."""
        return decode(self.data, self.name, self.lines[0], self.encoding).split("\n")[:-1]

    def rows(self, names: Sequence[str]) -> list[list[str]]:
        return [[line] for line in self.decode()]

    def encode_column(self, names: Sequence[str], index: int) -> bytes:
        if not is_utf8(self.data):
            for row, line in enumerate(self.lines):
                if not is_utf8(record := self.original(row)):
                    self.faults[row] = not_text(self.name, line, self.encoding, record)
        return self.data

    def original(self, row: int) -> bytes:
        return self.data[self.starts[row] : self.starts[row + 1]]

    def take(self, rows: Sequence[int]) -> Self:
        part, starts = super().take(rows), self.starts
        if isinstance(rows, range) and rows.step == 1:
            part.data = self.data[starts[rows.start] : starts[rows.stop]]
        else:
            bounds, view = starts.tolist(), memoryview(self.data)
            part.data = b"".join([view[bounds[row] : bounds[row + 1]] for row in rows])
        vars(part).pop("starts", None)  # its lines have moved
        return part


class CellBatch(Batch):
    """Records that are lists of cells."""

    lines: list[int]

    def __init__(
        self,
        lines: Iterable[int] = (),
        cells: Iterable[list[str]] = (),
        records: Iterable[str] = (),
        restore_spaces: Callable[[list[str], str], list[str]] | None = None,
    ) -> None:
        super().__init__(list(lines))
        self.cells = list(cells)
        self.records = list(
            records
        )  # each one's text as it came, with its line end, if that is kept
        self.widths = list(map(len, self.cells)) if records else []  # before they are fitted
        self._restore_spaces = restore_spaces  # to a row's cells, from its record

    def extend(self, other: "CellBatch") -> None:
        self.faults |= {len(self) + row: error for row, error in other.faults.items()}
        self.lines += other.lines
        self.cells += other.cells
        self.records += other.records
        self.widths += other.widths

    def rows(self, names: Sequence[str]) -> list[list[str]]:
        return self.cells

    def column(self, index: int) -> list[str]:
        return [cells[index] for cells in self.cells]

    def original_rows(self, names: Sequence[str]) -> list[list[str]]:
        if self._restore_spaces is None:
            return self.cells
        return list(map(self._restore_spaces, self.cells, self.records))

    def encode_column(self, names: Sequence[str], index: int) -> bytes:
        return join_utf8(cells[index].encode(errors="replace") for cells in self.cells)

    def original(self, row: int) -> bytes:
        record = self.records[row] if self.records else "\t".join(self.cells[row]) + "\n"
        return record.encode(errors="surrogateescape")

    def take(self, rows: Sequence[int]) -> Self:
        part = super().take(rows)
        part.cells = pick(self.cells, rows)
        if self.records:
            part.records, part.widths = pick(self.records, rows), pick(self.widths, rows)
        return part


@dataclass
class Records:
    """What a format makes of a source: its batches, and what it says about the columns."""

    format: str  # as notices name it
    batches: Iterator[Batch]
    names: list[str] | None = None  # None if only a header could name the columns
    delimiter: str | None = None
    better_delimiter: str | None = None  # one that fits better, but needs --delimiter
    row_count: int = 0  # if the file states it
    class_names: dict[str, list[str]] = field(default_factory=dict)  # of numbered classes
    # `inspect` adds to these, and to JSON's `names`.
    paths: set[str] = field(default_factory=set)  # the `names` that lead into other columns
    compound: set[str] = field(default_factory=set)  # the columns that hold lists or objects
    nested: set[str] = field(default_factory=set)  # the columns that hold JSON objects
    undecodable: dict[str, int] = field(default_factory=dict)  # column -> first row of mere bytes

    def inspect(self, batch: Batch) -> CellBatch:
        """A batch as cells, from which the header and the columns are to be chosen."""
        if isinstance(batch, CellBatch):
            return batch
        rows = CellBatch(batch.lines, batch.rows(self.names or ()))
        rows.faults = batch.faults
        return rows


# Streams of items and of batches


def pick(items: Sequence[Item], positions: Sequence[int]) -> list[Item]:
    if isinstance(positions, range):
        return list(items[positions.start : positions.stop : positions.step])
    return [items[position] for position in positions]


def until_fault(batches: Iterable[Batch]) -> Iterator[Batch]:
    """The records before the first fault, and then its error."""
    for batch in batches:
        if batch.faults:
            if first := min(batch.faults):
                yield batch.take(range(first))
            raise batch.faults[first]
        yield batch


def look_ahead(
    items: Iterator[Item], is_enough: Callable[[list[Item]], bool]
) -> tuple[list[Item], Iterator[Item]]:
    """The first items, and all the items. An error waits its turn, so that none before is lost."""
    first: list[Item] = []
    error = None
    try:
        for item in items:
            first.append(item)
            if is_enough(first):
                break
    except SentCNNError as caught:
        if not first:
            raise
        error = caught

    def replay(waiting: deque[Item]) -> Iterator[Item]:
        while waiting:
            yield waiting.popleft()  # which frees its memory
        if error:
            raise error

    return first, chain(replay(deque(first)), items)


def in_groups(items: Iterator[Item], size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Lists of `items` that each make a batch. The items before an error come before it."""
    group: list[Item] = []
    size = 0
    try:
        for item in items:
            group.append(item)
            size += size_of(item)
            if len(group) == BATCH_ROWS or size >= BLOCK_BYTES:
                yield group
                group, size = [], 0
    except SentCNNError:
        if group:
            yield group
        raise
    if group:
        yield group


# Cells and texts


def to_json_lines(
    lines: Sequence[int], names: Sequence[str], rows: Iterable[Sequence[Any]]
) -> LineBatch:
    keys: dict[str, None] = {}  # a spreadsheet allows two columns of one name
    for number, name in enumerate(names, 1):
        keys[f"{name} ({number})" if name in keys else name] = None
    encode = json.JSONEncoder(ensure_ascii=False).encode
    text = "".join(encode(dict(zip(keys, row, strict=True))) + "\n" for row in rows)
    return LineBatch(lines, text.encode(errors="replace"), "", None)


def find_starts(data: bytes, end: bytes) -> np.ndarray:
    """0, and the position after each byte `end`. A block at a time, the work stays in the cache."""
    array, blocks = np.frombuffer(data, np.uint8), range(0, len(data), BLOCK_BYTES)
    found = (np.flatnonzero(array[at : at + BLOCK_BYTES] == ord(end)) + (at + 1) for at in blocks)
    return np.concatenate([[0], *found])


def is_utf8(data: bytes) -> bool:
    return data.isascii() or _decodes(data)


def decode(data: bytes, name: str, first_line: int, encoding: str | None) -> str:
    """Bytes from a `Source` as text. `encoding` is the one that the file was said to have."""
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = first_line + data.count(b"\n", 0, error.start)
        raise not_text(name, line, encoding, data) from error


def not_text(name: str, line: int, encoding: str | None, record: bytes = b"") -> SentCNNError:
    if LEFT_OUT in record:
        return SentCNNError(f"{name}, line {line}: far over the limit on a text. Split it.")
    return SentCNNError(
        f"{name}, line {line}: not {encoding or 'UTF-8'} text. Save the file as UTF-8, "
        "or name its encoding with --encoding (such as cp1252, cp949 or utf-16)."
    )


def check_length(text: str, name: str, line: int) -> str:
    """Return `text`, or refuse it if it is over the limit."""
    # A character is at most 4 bytes, so few texts need to be encoded.
    if 4 * len(text) > MAX_TEXT_BYTES and len(text.encode()) > MAX_TEXT_BYTES:
        raise too_long(name, line)
    return text


def too_long(name: str, line: int, limit: int = MAX_TEXT_BYTES) -> SentCNNError:
    return SentCNNError(
        f"{name}, line {line}: over the limit of {limit >> 20} MiB a text. Shorten or split it."
    )


def to_cell(value: object) -> str:
    """A typed value as the text that a CSV would hold. Lists and objects become JSON."""
    if isinstance(value, str):
        # JSON can spell half an emoji, which could never be written out again.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if value is None or value != value:  # NaN is how pandas writes an empty cell
        return ""
    if isinstance(value, list | dict | bool):
        return to_cell(json.dumps(value, ensure_ascii=False, default=_as_string))
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _as_string(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def join_texts(columns: Sequence[list[str]]) -> list[str]:
    """Each row's text: the cell of the one text column, or those of several with spaces between."""
    if len(columns) == 1:
        return columns[0]
    return [" ".join(filter(None, map(str.strip, cells))) for cells in zip(*columns, strict=True)]


def count_filled(cells: Iterable[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def format_rows(lines: list[int]) -> str:
    """For notices: `1 row (line 7)` or `5 rows (lines 2, 3, 9, ...)`."""
    if len(lines) == 1:
        return f"1 row (line {lines[0]})"
    shown = ", ".join(map(str, lines[:3])) + (", ..." if len(lines) > 3 else "")
    return f"{len(lines):,} rows (lines {shown})"
