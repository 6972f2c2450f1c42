"""Records, in batches. A batch keeps them in the file's own form, and makes cells on demand."""

import codecs
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from sentcnn.errors import SentCNNError
from sentcnn.examples import END_OF_TEXT, MAX_TEXT_BYTES, join_utf8
from sentcnn.files.layout import Layout

try:
    from sentcnn.core.native._text import is_utf8 as _decodes
except ImportError:  # installed without a compiler

    def _decodes(data: bytes, /) -> bool:
        """It is decoded a block at a time, since a string may take four times the room."""
        blocks = (data[start : start + BLOCK_BYTES] for start in range(0, len(data), BLOCK_BYTES))
        try:
            list(map(len, codecs.iterdecode(blocks, "utf-8")))
        except UnicodeError:
            return False
        return True


BLOCK_BYTES = 1 << 20  # read at a time, and about the size of a batch
BATCH_ROWS = 2000  # at most, in a batch of a table
SAMPLE_BYTES = 2 << 20  # at most, of the first rows, which tell a table's shape
LEFT_OUT = b"\xff[...]"  # stands for most of a line that is too long to hold, and marks its row

Row = tuple[int, list[str]]  # the number of the line that a record starts on, and its cells
Faults = dict[int, SentCNNError]  # for the position of each record that cannot be read
Item = TypeVar("Item")
AnyBatch = TypeVar("AnyBatch", bound="Batch")


class BadRow(NamedTuple):
    line: int
    original: bytes
    error: SentCNNError


SetAside = Callable[[BadRow], None]  # takes a row that cannot be read, so that reading can go on


class Batch(ABC):
    """Consecutive records of one file. It needs nothing else, so any thread may work on it."""

    lines: Sequence[int]  # for each record, the line that it starts on (or its row), from 1
    utf8: bytes | None = None  # the records' texts, once `TextColumns` has found them
    text_end = END_OF_TEXT  # what follows each of those

    def __len__(self) -> int:
        return len(self.lines)

    @abstractmethod
    def take(self, rows: Sequence[int]) -> Self:
        """A batch of the records at these positions."""

    @abstractmethod
    def rows(self, names: Sequence[str]) -> list[list[str]]:
        """Each record's cells. `names` are the table's columns."""

    def column(self, names: Sequence[str], index: int) -> list[str]:
        """Each record's cell in the column `names[index]`."""
        return [cells[index] for cells in self.rows(names)]

    @abstractmethod
    def encode_column(self, names: Sequence[str], index: int, file: str) -> tuple[bytes, Faults]:
        """`column` in UTF-8, each cell followed by `text_end`, and the records that are faulty."""

    @abstractmethod
    def original(self, row: int) -> bytes:
        """One record as it came, with its line end."""

    def original_rows(self, names: Sequence[str]) -> list[list[str]]:
        """`rows`, with any spaces that parsing drops, for writing the records back."""
        return self.rows(names)

    def json_lines(self, names: Sequence[str]) -> "LineBatch":
        """Each record as a JSON object on one line."""
        return to_json_lines(self.lines, names, self.original_rows(names))

    def lacking(self, names: Sequence[str]) -> list[int]:
        """The records that have none of these columns. Call it once `utf8` is set."""
        return []

    def own_keys(self) -> set[str]:
        """The names that the records themselves give, which may go beyond the table's columns."""
        return set()

    def split(self, max_rows: int) -> Iterator["Batch"]:
        """The same records in batches of at most `max_rows`."""
        for start in range(0, len(self), max_rows):
            rows = range(start, min(start + max_rows, len(self)))
            yield self if len(rows) == len(self) else self.take(rows)


class LineBatch(Batch):
    """Lines, as one block of UTF-8 in which each ends in LF. A line is a record of one cell."""

    text_end = b"\n"

    def __init__(self, lines: Sequence[int], data: bytes, name: str, encoding: str | None) -> None:
        self.lines, self.data = lines, data
        self.name, self.encoding = name, encoding  # the file's, for messages

    def decode(self) -> list[str]:
        """The lines without their ends. Unlike in `str.splitlines`, only LF ends one."""
        return decode(self.data, self.name, self.lines[0], self.encoding).split("\n")[:-1]

    def take(self, rows: Sequence[int]) -> "LineBatch":
        starts = self.starts
        if isinstance(rows, range) and rows.step == 1:
            lines = self.lines[rows.start : rows.stop]
            data = self.data[starts[rows.start] : starts[rows.stop]]
        else:
            lines, bounds, view = (
                [self.lines[row] for row in rows],
                starts.tolist(),
                memoryview(self.data),
            )
            data = b"".join([view[bounds[row] : bounds[row + 1]] for row in rows])
        return LineBatch(lines, data, self.name, self.encoding)

    def rows(self, names: Sequence[str]) -> list[list[str]]:
        return [[line] for line in self.decode()]

    def column(self, names: Sequence[str], index: int) -> list[str]:
        return self.decode()

    def encode_column(self, names: Sequence[str], index: int, file: str) -> tuple[bytes, Faults]:
        if is_utf8(self.data):
            return self.data, {}
        bad = (row for row in range(len(self)) if not is_utf8(self.original(row)))
        return self.data, {
            row: not_text(file, self.lines[row], self.encoding, self.original(row)) for row in bad
        }

    def original(self, row: int) -> bytes:
        return self.data[self.starts[row] : self.starts[row + 1]]

    @cached_property
    def starts(self) -> np.ndarray:
        """[lines + 1]: where each line begins in `data`, and where the last one ends."""
        return np.append(0, np.flatnonzero(np.frombuffer(self.data, np.uint8) == ord("\n")) + 1)


class CellBatch(Batch):
    """Records that are lists of cells."""

    lines: list[int]

    def __init__(self, lines: Iterable[int] = (), cells: Iterable[list[str]] = ()) -> None:
        self.lines, self.cells = list(lines), list(cells)

    def extend(self, other: "CellBatch") -> None:
        self.lines += other.lines
        self.cells += other.cells

    def take(self, rows: Sequence[int]) -> "CellBatch":
        return CellBatch([self.lines[row] for row in rows], [self.cells[row] for row in rows])

    def rows(self, names: Sequence[str]) -> list[list[str]]:
        return self.cells

    def encode_column(self, names: Sequence[str], index: int, file: str) -> tuple[bytes, Faults]:
        faults = {}
        if not can_encode("".join(chain.from_iterable(self.cells))):  # see `Source.lines`
            bad = (row for row, cells in enumerate(self.cells) if not can_encode("".join(cells)))
            faults = {row: not_text(file, self.lines[row], None, self.original(row)) for row in bad}
        return join_utf8(cells[index].encode(errors="replace") for cells in self.cells), faults

    def original(self, row: int) -> bytes:
        return ("\t".join(self.cells[row]) + "\n").encode(errors="surrogateescape")


class Records:
    """What a parser makes of a source: its batches, and what the format says about the columns."""

    def __init__(
        self,
        format: str,
        batches: Iterator[Batch],
        names: list[str] | None = None,
        delimiter: str | None = None,
        better_delimiter: str | None = None,
    ) -> None:
        self.format = format  # as notices name it
        self.batches = batches
        self.names = names  # None if only a header could name the columns
        self.delimiter = delimiter
        self.better_delimiter = better_delimiter  # one that fits better, but needs --delimiter
        self.class_names: dict[str, list[str]] = {}  # for columns of numbered classes
        # `inspect` adds to these, and to JSON's `names`.
        self.paths: set[str] = set()  # the `names` that are dotted paths into other columns
        self.compound: set[str] = set()  # the columns that hold lists or objects, so no texts
        self.nested: set[str] = set()  # the columns that hold JSON objects
        self.undecodable: dict[str, int] = {}  # binary column -> its first row that is not text

    def inspect(self, batch: Batch) -> CellBatch:
        """A batch as cells, from which the header and the columns are to be chosen."""
        return CellBatch(batch.lines, batch.rows(self.names or ()))

    def inspect_all(self) -> Iterator[CellBatch]:
        """Every batch as cells, for a caller that keeps them all."""
        return map(self.inspect, self.batches)


def wanted_paths(layout: Layout) -> list[str]:
    """The names from the flags and from training that could be paths, as `metadata.score` is."""
    names = {*layout.column_names, *layout.saved.header_names, layout.saved.group_column or ""}
    return sorted(name for name in names if "." in name)


def follow_path(value: Any, path: str, child: Callable[[Any, str], Any]) -> Any:
    """What `path` leads to inside `value`, or None. A name that itself has a dot wins.

    `child(value, name)` gives the part of a value that has a name, or None.
    """
    found, end = child(value, path), len(path)
    while found is None and (end := path.rfind(".", 0, end)) >= 0:
        if (inner := child(value, path[:end])) is not None:
            found = follow_path(inner, path[end + 1 :], child)
    return found


def in_groups(items: Iterator[Item], size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Lists of `items` that each make a batch. The items before a fault come before its error."""
    group: list[Item] = []
    size = 0
    try:
        for item in items:
            group.append(item)
            size += size_of(item)
            if len(group) == BATCH_ROWS or size > BLOCK_BYTES:
                yield group
                group, size = [], 0
    except SentCNNError:
        if group:
            yield group
        raise
    if group:
        yield group


def first_lines(lines: Iterator[str], count: int) -> tuple[list[str], Iterator[str]]:
    """Up to `count` lines, and then all the lines. A fault is left for when it is reached."""
    head: list[str] = []
    size = 0
    try:
        for line in lines:
            head.append(line)
            size += len(line)
            if len(head) == count or (size > SAMPLE_BYTES and len(head) > 1):
                break
    except SentCNNError as error:
        if not head:
            raise
        lines = raising(error)
    return head, chain(using_up(head.copy()), lines)


def using_up(items: list[Item]) -> Iterator[Item]:
    """The items, each of which is dropped from the list as it is given, to free its memory."""
    while items:
        yield items.pop(0)


def raising(error: SentCNNError) -> Iterator[Any]:
    """An iterator that has only an error."""
    yield from ()
    raise error


def without_faults(
    batch: AnyBatch, faults: Faults, set_aside: SetAside | None
) -> Iterator[AnyBatch]:
    """The good records. Without `set_aside`, only those before the first fault, then its error."""
    if not faults:
        yield batch
    elif set_aside is None:
        if first := min(faults):
            yield batch.take(range(first))
        raise faults[first]
    else:
        for row in sorted(faults):
            set_aside(BadRow(batch.lines[row], batch.original(row), faults[row]))
        if good := [row for row in range(len(batch)) if row not in faults]:
            yield batch.take(good)


def to_json_lines(
    lines: Sequence[int], names: Sequence[str], rows: Iterable[Sequence[Any]]
) -> LineBatch:
    keys: dict[str, None] = {}  # a spreadsheet allows two columns of one name
    for number, name in enumerate(names, 1):
        keys[f"{name} ({number})" if name in keys else name] = None
    encode = json.JSONEncoder(ensure_ascii=False).encode
    text = "".join(encode(dict(zip(keys, row, strict=True))) + "\n" for row in rows)
    return LineBatch(lines, text.encode(errors="replace"), "", None)


def is_utf8(data: bytes) -> bool:
    return data.isascii() or _decodes(data)


def can_encode(text: str) -> bool:
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeError:
        return False


def cell_batches(rows: Iterator[Row]) -> Iterator[CellBatch]:
    for group in in_groups(rows, lambda row: len(row[1]) + sum(map(len, row[1]))):
        yield CellBatch(*zip(*group, strict=True))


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


def text_in_utf8(value: object, name: str, line: int) -> bytes:
    """A typed value as a text. The brackets and quotes of a list would be read as words."""
    if isinstance(value, list | dict):
        raise SentCNNError(
            f"{name}, line {line}: the text in this row is a list or an object, not a string. "
            "Join it into one, or give --text-column a path, such as data.text."
        )
    return to_cell(value).encode()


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
    s = "s" * (len(lines) > 1)
    shown = ", ".join(map(str, lines[:3])) + ", ..." * (len(lines) > 3)
    return f"{len(lines):,} row{s} (line{s} {shown})"
