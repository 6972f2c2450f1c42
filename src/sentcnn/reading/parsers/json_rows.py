"""JSON Lines, a JSON array of objects, and what pandas' `to_json` writes by default."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

from sentcnn.errors import SentCNNError
from sentcnn.reading.hints import LABEL_NAMES, TEXT_NAMES, is_named
from sentcnn.reading.layout import Layout
from sentcnn.reading.table import JSON, JSON_LINES, JsonCells, Row, Table, to_cell
from sentcnn.system.listener import Listener

MAX_DEPTH = 200  # far enough under Python's recursion limit to write a row out again
MAX_COLUMNS = 2000
SPARE_COLUMNS = 200  # how many more keys the rows may have together than the widest has alone
SPACE = re.compile(r"\s*")
DOCUMENT_START = re.compile(r'\s*(\[\s*)?\{\s*"')

Entry = tuple[int, Any, str]  # a row's line number, its parsed value, and its JSON on one line


def _parse_float(digits: str) -> float | str:
    """`1e400` is valid JSON, but as a float it would be written back as `Infinity`."""
    number = float(digits)
    return number if math.isfinite(number) else digits


DECODER = json.JSONDecoder(strict=False, parse_float=_parse_float)


def is_json_document(start: str, suffix: str) -> bool:
    """Whether a source that begins with `start` must be parsed whole, not a line at a time."""
    if suffix != ".json" and not DOCUMENT_START.match(start):
        return False
    first_line, _, rest = start.lstrip().partition("\n")
    if not rest.strip():
        return bool(first_line)
    if first_line.startswith("["):
        return True
    return first_line.startswith("{") and first_line.rstrip().endswith((",", "[", "{"))


def read_json_lines(lines: Iterable[str], layout: Layout, name: str, listener: Listener) -> Table:
    return _table(JSON_LINES, _line_entries(lines, name), layout, name, listener)


def read_json_document(document: str, layout: Layout, name: str, listener: Listener) -> Table:
    start = _skip_space(document, 0)
    if document.startswith("[", start):
        return _table(JSON, _array_entries(document, start + 1, name), layout, name, listener)
    value, end = _decode(document, start, name)
    if document[end:].strip():  # a first row so long that it hid the second
        return read_json_lines(re.split(r"\r?\n|\r", document), layout, name, listener)
    if not isinstance(value, dict) or _is_one_row(value):
        entries = [(document.count("\n", 0, start) + 1, value, _one_line(document))]
        return _table(JSON_LINES, entries, layout, name, listener)
    _check_depth(value, document, name, line=1)
    rows = enumerate(_pandas_rows(value, name), 1)
    return _table(JSON, ((n, row, json.dumps(row)) for n, row in rows), layout, name, listener)


def nested_error(name: str, keys: Iterable[str]) -> SentCNNError:
    shown = ", ".join(repr(key[:40]) for key in list(keys)[:5])
    return SentCNNError(
        f"{name} is nested JSON (under {shown}), not a table. Write one flat object on each line, "
        'such as {"text": "warm soup", "label": "good"}; jq or pandas.json_normalize can do it. '
        "From pandas, use orient='records'; from Label Studio, export JSON-MIN or CSV."
    )


def _table(
    format_name: str, entries: Iterable[Entry], layout: Layout, name: str, listener: Listener
) -> Table:
    """The columns are the objects' keys, in the order in which they first appear."""
    names: list[str] = []
    nested: set[str] = set()
    wanted = {*layout.column_names, *layout.saved.header_names, *TEXT_NAMES, *LABEL_NAMES}

    def rows() -> Iterator[Row]:
        positions: dict[str, int] = {}
        # Without a limit, new keys on every row would make the table's size quadratic.
        limit = SPARE_COLUMNS
        reported = False
        for number, original, source in entries:
            if not isinstance(original, dict):
                raise _not_an_object(name, number)
            _check_depth(original, source, name, number)
            limit = max(limit, min(SPARE_COLUMNS + len(original), MAX_COLUMNS))
            cells = JsonCells([""] * len(names))
            cells.original, cells.line = original, source
            for key, value in original.items():
                if key not in positions and (len(names) < limit or key in wanted):
                    positions[key] = len(names)
                    names.append(to_cell(key))
                    cells.append("")
                if key in positions:
                    cells[positions[key]] = to_cell(value)
                    if not isinstance(value, str) and _holds_objects(value):
                        nested.add(key)
                elif not reported:
                    reported = True
                    listener.notice(
                        f"{name}, line {number}: the rows have over {limit:,} different keys, "
                        "so further ones do not become columns"
                    )
            yield number, cells

    return Table(format_name, rows(), names=names, nested=nested)


def _line_entries(lines: Iterable[str], name: str) -> Iterator[Entry]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            value = DECODER.decode(line)
        except RecursionError as error:
            raise _too_deep(name, number) from error
        except ValueError as error:
            raise _not_an_object(name, number) from error
        yield number, value, line.strip()


def _array_entries(document: str, position: int, name: str) -> Iterator[Entry]:
    """The items of the array that opens just before `position`, each with its own line number."""
    line, counted = 1, 0
    position = _skip_space(document, position)
    while not document.startswith("]", position):
        value, end = _decode(document, position, name)
        line += document.count("\n", counted, position)
        counted = position
        yield line, value, _one_line(document[position:end])
        position = _skip_space(document, end)
        if document.startswith(",", position):
            position = _skip_space(document, position + 1)
    if document[position + 1 :].strip():
        raise _not_an_object(name, line)


def _decode(document: str, position: int, name: str) -> tuple[Any, int]:
    """The JSON value at `position`, and where it ends."""
    try:
        return DECODER.raw_decode(document, position)
    except RecursionError as error:
        raise _too_deep(name, document.count("\n", 0, position) + 1) from error
    except ValueError as error:
        line = document.count("\n", 0, getattr(error, "pos", position)) + 1
        raise SentCNNError(
            f"{name}, line {line}: not valid JSON ({getattr(error, 'msg', 'a number is too long')})"
            ". Mend it there, or export the file again."
        ) from error


def _is_one_row(value: dict[str, Any]) -> bool:
    """Whether a file's only object is a row, rather than a container of the rows."""
    strings = [key for key, item in value.items() if isinstance(item, str)]
    if any(map(_holds_objects, value.values())):
        return any(is_named(key, TEXT_NAMES) for key in strings)
    return bool(strings)


def _pandas_rows(table: dict[str, Any], name: str) -> list[dict[str, Any]]:
    """The rows of `{column: {index: value}}`, or of `{index: {column: value}}`."""
    parts = list(table.values())
    if not parts or not all(isinstance(p, dict) and p.keys() == parts[0].keys() for p in parts):
        raise nested_error(name, [key for key in table if isinstance(table[key], list | dict)])
    outer_numbered, inner_numbered = (all(map(str.isdecimal, keys)) for keys in (table, parts[0]))
    outer_is_shorter = len(table) <= len(parts[0])
    by_column = inner_numbered if outer_numbered != inner_numbered else outer_is_shorter
    if not by_column:
        return parts
    return [{column: cells[index] for column, cells in table.items()} for index in parts[0]]


def _holds_objects(value: object) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, dict | list) for item in value)
    return isinstance(value, dict)


def _check_depth(value: object, source: str, name: str, line: int) -> None:
    if len(source) <= 2 * MAX_DEPTH or source.count("[") + source.count("{") <= MAX_DEPTH:
        return
    level: list[Any] = [value]
    for _ in range(MAX_DEPTH):
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in inside for item in items if isinstance(item, dict | list)]
    if level:
        raise _too_deep(name, line)


def _skip_space(document: str, position: int) -> int:
    match = SPACE.match(document, position)
    return match.end() if match else position


def _one_line(source: str) -> str:
    return " ".join(line.strip() for line in source.strip().split("\n"))


def _not_an_object(name: str, line: int) -> SentCNNError:
    return SentCNNError(
        f"{name}, line {line}: not a JSON object. Write one whole object on each line, "
        'such as {"text": "warm soup", "label": "good"}, or one array of such objects.'
    )


def _too_deep(name: str, line: int) -> SentCNNError:
    return SentCNNError(
        f"{name}, line {line}: JSON is nested more than {MAX_DEPTH} deep. Flatten or remove it."
    )
