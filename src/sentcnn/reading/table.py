"""What every file format is turned into: rows of string cells."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

Row = tuple[int, list[str]]  # the number of the line it starts on, and its cells

PLAIN = "plain lines"
JSON_LINES = "JSON Lines"
JSON = "JSON"


@dataclass(frozen=True)
class Table:
    """A source that is being read. A parser fills the last four fields as `rows` is consumed."""

    format: str  # as notices name it
    rows: Iterator[Row]
    suffix: str = ""  # of the file's name, in lower case and without `.gz`
    delimiter: str | None = None
    unusual_delimiter: str | None = None  # one that fits better, but needs --delimiter
    names: list[str] | None = None  # of the columns, where the format itself names them
    nested: set[str] = field(default_factory=set)  # columns that hold JSON objects
    class_names: dict[str, list[str]] = field(default_factory=dict)  # for numbered classes
    undecodable: dict[str, int] = field(default_factory=dict)  # binary column -> first bad row


class JsonCells(list[str]):
    """The cells of a JSON row, with the object that they came from and its text on one line."""

    __slots__ = ("line", "original")
    original: dict[str, Any]
    line: str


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


def count_filled(cells: Iterable[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def some_lines(numbers: list[int]) -> str:
    """For notices: `1 row (line 7)` or `5 rows (lines 2, 3, 9, ...)`."""
    s = "s" * (len(numbers) > 1)
    shown = ", ".join(map(str, numbers[:3])) + ", ..." * (len(numbers) > 3)
    return f"{len(numbers):,} row{s} (line{s} {shown})"
