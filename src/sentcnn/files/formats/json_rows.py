"""JSON Lines, a JSON array of objects, and what pandas' `to_json` writes by default."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, repeat
from typing import Any, Self

import numpy as np

from sentcnn.errors import SentCNNError
from sentcnn.examples import END_OF_TEXT
from sentcnn.files.batches import (
    BATCH_ROWS,
    Batch,
    CellBatch,
    LineBatch,
    Records,
    decode,
    find_starts,
    in_groups,
    is_utf8,
    to_cell,
)
from sentcnn.files.layout import LABEL_NAMES, SAMPLE_LINES, TEXT_NAMES, Layout, is_named, majority
from sentcnn.files.source import Source
from sentcnn.system.listener import Listener

try:
    from sentcnn.files._scan import scan_json
except ImportError:  # installed without a compiler
    scan_json = None  # type: ignore[assignment]

LEFT_TO_PYTHON = b"\xfe"  # the scanner's text for a row that is not ordinary
JSON_LINES = "JSON Lines"
JSON = "JSON"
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


class JsonBatch(LineBatch):
    """JSON objects, one on each line. They are parsed when asked for."""

    text_end = END_OF_TEXT
    _objects: list[dict[str, Any]] | None = None
    _keys: set[str] | None = None  # as `encode_column` found them

    def objects(self) -> list[dict[str, Any]]:
        """A row with a fault is an empty object."""
        if self._objects is None:
            try:
                self._objects = list(map(_parse_line, self.decode(), repeat(self.name), self.lines))
            except SentCNNError:  # a row at a time is slower, but finds every fault
                self._objects = list(map(self._parse, range(len(self))))
        return self._objects

    def _parse(self, row: int) -> dict[str, Any]:
        line, record = self.lines[row], self.original(row)
        try:
            return _parse_line(decode(record, self.name, line, self.encoding), self.name, line)
        except SentCNNError as error:
            self.faults[row] = error
            return {}

    def take(self, rows: Sequence[int]) -> Self:
        part = super().take(rows)
        part._objects = part._keys = None
        return part

    def rows(self, names: Sequence[str]) -> list[list[str]]:
        return [[to_cell(_value(each, name)) for name in names] for each in self.objects()]

    def encode_column(self, names: Sequence[str], index: int) -> bytes:
        """The scanner does ordinary rows without making objects, and Python does the others."""
        key, self._objects = names[index], None  # those of a sample are no longer needed
        if scan_json is not None and is_utf8(self.data):
            utf8, keys = scan_json(self.data, key.encode(errors="surrogatepass"))
        else:
            utf8, keys = (LEFT_TO_PYTHON + END_OF_TEXT) * len(self), b""
        self._keys = {each.decode() for each in set(keys.split(END_OF_TEXT)[:-1])}
        if LEFT_TO_PYTHON not in utf8:
            return utf8
        texts = utf8.split(END_OF_TEXT)
        for row in [row for row, text in enumerate(texts) if text == LEFT_TO_PYTHON]:
            parsed, texts[row] = self._parse(row), b""
            try:
                texts[row] = text_in_utf8(_value(parsed, key), self.name, self.lines[row])
                self._keys.update(parsed)
            except SentCNNError as error:
                self.faults[row] = error
        return END_OF_TEXT.join(texts)

    def require_keys(self, keys: Sequence[str]) -> None:
        """Make a fault of each row that has none of `keys`. Call it once `utf8` is set."""
        sizes = np.diff(find_starts(self.utf8 or b"", END_OF_TEXT))
        for row in np.flatnonzero(sizes == 1).tolist():  # the empty texts
            parsed = self._parse(row)
            if all(follow_path(parsed, key, _member_or_blank) is None for key in keys):
                finding = f"{self.name}, line {self.lines[row]}: no key {keys[0]!r}."
                error = SentCNNError(f"{finding} Add it, or check --text-column.")
                self.faults.setdefault(row, error)

    def json_lines(self, names: Sequence[str]) -> LineBatch:
        return self  # as written: parsing would change 1e400, or 0.10

    def own_keys(self) -> set[str]:
        return set().union(*self.objects()) if self._keys is None else self._keys


class JsonRecords(Records):
    """The columns are the keys of the objects that are inspected, in order of first appearance."""

    names: list[str]

    def __init__(
        self, format: str, batches: Iterator[Batch], name: str, layout: Layout, listener: Listener
    ) -> None:
        super().__init__(format, batches, names=[])
        self._name, self._listener = name, listener
        self._wanted = {*layout.column_names, *layout.saved.header_names, *TEXT_NAMES, *LABEL_NAMES}
        self._keys: set[str] = set()
        self._wanted_paths = wanted_paths(layout)
        # Without a limit, new keys on every row would make the table's size quadratic.
        self._max_columns = SPARE_COLUMNS
        self._is_full = False

    def inspect(self, batch: Batch) -> CellBatch:
        assert isinstance(batch, JsonBatch)
        for line, each in zip(batch.lines, batch.objects(), strict=True):
            if not self._keys.issuperset(each):
                self._add_columns(each, line)
            inner = {path: _value(each, path) for path in self._wanted_paths if path not in each}
            for path, value in inner.items():
                if value is not None and path not in self._keys:
                    self._keys.add(path)
                    self.names.append(path)
                    self.paths.add(path)
            for key, value in chain(each.items(), inner.items()):
                if isinstance(value, list | dict) and key in self._keys:
                    self.compound.add(key)
                    if _holds_objects(value):
                        self.nested.add(key)
        return super().inspect(batch)

    def _add_columns(self, row: dict[str, Any], line: int) -> None:
        self._max_columns = max(self._max_columns, min(SPARE_COLUMNS + len(row), MAX_COLUMNS))
        for key in row:
            if key in self._keys:
                continue
            if len(self.names) < self._max_columns or key in self._wanted:
                self._keys.add(key)
                self.names.append(key)
            elif not self._is_full:
                self._is_full = True
                self._listener.notice(
                    f"{self._name}, line {line}: the rows have over {self._max_columns:,} "
                    "different keys, so further ones do not become columns"
                )


def is_json_lines(start: str) -> bool:
    """Whether a source that begins with `start` has a JSON object on each line."""
    lines = re.split(r"\r?\n" if "\n" in start else r"\r", start, maxsplit=SAMPLE_LINES)
    sample = [line for line in lines[:SAMPLE_LINES] if line.strip()]
    return majority(re.match(r'\s*\{\s*"', line) for line in sample)


def is_json_document(source: Source) -> bool:
    """Whether a source must be parsed whole, and not a line at a time."""
    start, suffix = source.head_text(), source.suffix
    if suffix != ".json" and not DOCUMENT_START.match(start):
        return False
    first_line, _, rest = start.lstrip().partition("\n" if "\n" in start.strip() else "\r")
    is_named_lines = suffix in (".jsonl", ".ndjson")
    if not rest.strip():  # a long first row may hide the second
        is_row = first_line.startswith("{") and (is_named_lines or source.has_second_line())
        return bool(first_line) and not is_row
    if is_named_lines and first_line.startswith("{") and rest.startswith("{"):
        return False
    if first_line.startswith("["):
        return True
    return first_line.startswith("{") and first_line.rstrip().endswith((",", "[", "{"))


def read_json_lines(source: Source, layout: Layout, listener: Listener) -> JsonRecords:
    blocks = (JsonBatch(b.lines, b.data, b.name, b.encoding) for b in source.line_batches())
    batches = (part for block in blocks for part in _without_blank_lines(block).split(BATCH_ROWS))
    return JsonRecords(JSON_LINES, batches, source.name, layout, listener)


def read_json_document(source: Source, layout: Layout, listener: Listener) -> JsonRecords:
    """The objects of an array, a single object, or the rows of a pandas table."""
    name, document = source.name, source.document()

    def records(format_name: str, entries: Iterator[Entry]) -> JsonRecords:
        groups = in_groups(entries, lambda entry: len(entry[2]))
        batches = (_parsed_batch(group, name) for group in groups)
        return JsonRecords(format_name, batches, name, layout, listener)

    start = _skip_space(document, 0)
    if document.startswith("[", start):
        return records(JSON, _array_entries(document, start + 1, name))
    value, end = _decode(document, start, name)
    line = document.count("\n", 0, start) + 1
    if document[end:].strip():
        raise _not_an_object(name, line)
    if _is_one_row(_check_object(value, document, name, line), layout):
        return records(JSON_LINES, iter([(line, value, _one_line(document))]))
    rows = enumerate(_pandas_rows(value, name), 1)
    return records(JSON, ((number, row, json.dumps(row)) for number, row in rows))


def nested_error(name: str, keys: Iterable[str]) -> SentCNNError:
    shown = ", ".join(repr(key[:40]) for key in list(keys)[:5])
    return SentCNNError(
        f"{name} is nested JSON (under {shown}), not a table. If each row is an object, give the "
        "text column as a path, such as data.text. Or write a flat object on "
        'each line, such as {"text": "warm soup", "label": "good"}; jq can do it. '
        "From pandas, use orient='records'; from Label Studio, export JSON-MIN or CSV."
    )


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


def text_in_utf8(value: object, name: str, line: int) -> bytes:
    """A typed value as a text. The brackets and quotes of a list would be read as words."""
    if isinstance(value, list | dict):
        raise SentCNNError(
            f"{name}, line {line}: the text in this row is a list or an object, not a string. "
            "Join it into one, or give --text-column a path, such as data.text."
        )
    return to_cell(value).encode()


def _value(row: dict[str, Any], name: str) -> Any:
    """A row's value in a column, which may be a dotted path, or None."""
    return row.get(name) if name in row or "." not in name else follow_path(row, name, _member)


def _member(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, dict) else None


def _member_or_blank(value: Any, key: str) -> Any:
    """A key whose value is null is still there."""
    return (value[key] or "") if isinstance(value, dict) and key in value else None


def _without_blank_lines(block: JsonBatch) -> JsonBatch:
    if (np.frombuffer(block.data, np.uint8)[block.starts[:-1]] == ord("{")).all():
        return block
    return block.take([row for row, line in enumerate(block.data.split(b"\n")) if line.strip()])


def _parsed_batch(entries: list[Entry], name: str) -> JsonBatch:
    lines, objects, texts = zip(*entries, strict=True)
    batch = JsonBatch(lines, "\n".join([*texts, ""]).encode(), name, encoding=None)
    batch._objects = list(objects)
    return batch


def _parse_line(text: str, name: str, line: int) -> dict[str, Any]:
    try:
        value = DECODER.decode(text)
    except RecursionError as error:
        raise _too_deep(name, line) from error
    except ValueError as error:
        raise _not_an_object(name, line) from error
    return _check_object(value, text, name, line)


def _array_entries(document: str, position: int, name: str) -> Iterator[Entry]:
    """The items of the array that opens just before `position`, each with its own line number."""
    line, counted = 1, 0
    position = _skip_space(document, position)
    while not document.startswith("]", position):
        value, end = _decode(document, position, name)
        line += document.count("\n", counted, position)
        counted = position
        text = _one_line(document[position:end])
        yield line, _check_object(value, text, name, line), text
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


def _is_one_row(value: dict[str, Any], layout: Layout) -> bool:
    """Whether a file's only object is a row, rather than a container of the rows."""
    if any(isinstance(_value(value, name), str) for name in layout.text_columns):
        return True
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


def _check_object(value: object, text: str, name: str, line: int) -> dict[str, Any]:
    """Return `value`, which was parsed from `text`, if it is an object and is not too deep."""
    if not isinstance(value, dict):
        raise _not_an_object(name, line)
    if len(text) <= 2 * MAX_DEPTH or text.count("[") + text.count("{") <= MAX_DEPTH:
        return value
    level: list[Any] = [value]
    for _ in range(MAX_DEPTH):
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in inside for item in items if isinstance(item, dict | list)]
    if level:
        raise _too_deep(name, line)
    return value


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
