"""Tells a file's format, and turns each format into rows of string cells."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, product
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from sentcnn.errors import SentCNNError, import_extra
from sentcnn.reading.lines import MAX_LINE_BYTES, decode_lines, display_name, read_blocks
from sentcnn.reading.words import TEXT_NAMES, fold, looks_like_label
from sentcnn.system.listener import Listener

Row = tuple[int, list[str]]  # the number of the line it starts on, and its cells

PLAIN = "plain lines"
DELIMITED = {"\t": "TSV", ";": "CSV with semicolons", ",": "CSV"}  # the rarest in prose first
TSV_CELL = re.compile(r'\t(?: *"((?:[^"]|"")*+)" *(?=\t|$)|([^\t]*))')
QUOTED_CELL = re.compile(r'(?<![^,;\t\n]) *"(?:[^"]|"")*+"(?![^,;\t\n])')
BARE_WORD = re.compile(r"[^\s,;]+")
FASTTEXT_LINE = re.compile(r"^\s*__label__[^\s,;]+(?:\s|$)|(?:(?<![,;])\s|\t)__label__\S+\s*$")
FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S*)\s*")


@dataclass(frozen=True)
class Table:
    format: str
    rows: Iterator[Row]
    names: list[str] | None = None  # where the format names its columns; may grow as rows are read


class Record(list[str]):
    """The cells of a JSON Lines row, with the object and the line that they came from."""

    __slots__ = ("line", "original")
    line: str
    original: dict[str, Any]


def open_table(source: str | Path, encoding: str | None, listener: Listener) -> Table:
    """Start reading a source. Its contents tell the format; its name only settles doubts."""
    name = display_name(source)
    blocks = read_blocks(source)
    first = next(blocks, b"")
    blocks = chain([first], blocks)
    names: list[str] = []
    if first.startswith(b"PK\x03\x04"):
        return Table("Excel", _excel_rows(blocks, name, listener))
    if first.startswith(b"PAR1\x15"):
        return Table("Parquet", _parquet_rows(blocks, name, names), names)
    if first.startswith(b"\xd0\xcf\x11\xe0"):
        raise SentCNNError(f"{name} is an old or encrypted Office file. Save it as .xlsx or CSV.")

    lines = decode_lines(blocks, name, encoding)
    head = list(islice(lines, 200))
    lines = chain(head, lines)
    sample = [line for line in head if line.strip()]
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    if suffix in (".jsonl", ".ndjson", ".json") or _most(re.match(r'\s*\{\s*"', s) for s in sample):
        return Table("JSON Lines", _json_rows(lines, name, names), names)
    if _most(map(FASTTEXT_LINE.search, sample)):
        return Table("fastText", _fasttext_rows(lines), ["label", "text"])
    delimiter = _find_delimiter(sample, suffix)
    if delimiter is None:
        return Table(PLAIN, ((number, ["\t".join(cells)]) for number, cells in _tsv_rows(lines)))
    if delimiter == "\t":
        return Table("TSV", _tsv_rows(lines))
    return Table(DELIMITED[delimiter], _csv_rows(lines, delimiter, name, listener))


def some_lines(numbers: list[int]) -> str:
    """For notices: `1 row (line 7)` or `5 rows (lines 2, 3, 9, ...)`."""
    s = "s" * (len(numbers) > 1)
    shown = ", ".join(map(str, numbers[:3])) + ", ..." * (len(numbers) > 3)
    return f"{len(numbers):,} row{s} (line{s} {shown})"


def _most(findings: Iterable[object]) -> bool:
    found = [bool(finding) for finding in findings]
    return 2 * sum(found) > len(found)


def _find_delimiter(sample: list[str], suffix: str) -> str | None:
    """The mark that cuts most lines into equally many cells, unless it is only punctuation."""
    lines = [line.strip(" ") for line in QUOTED_CELL.sub("x", "\n".join(sample)).split("\n")]

    def regularity(mark: str) -> float:
        counts = Counter(line.count(mark) for line in lines if mark in line)
        return max(counts.values(), default=0) / len(lines)

    def merit(mark: str) -> tuple[float, int]:
        """Of two equally regular marks, the right one cuts a label off cleanly."""
        cuts = (line.split(mark) for line in lines)
        return regularity(mark), sum(any(map(BARE_WORD.fullmatch, cells)) for cells in cuts)

    if suffix == ".tsv" and any("\t" in line for line in lines):
        return "\t"
    marks = [mark for mark in DELIMITED if _most(mark in line for line in lines)]
    if suffix == ".csv":
        return max(marks or ",;", key=merit)
    for line, mark in product(sample[:5], DELIMITED):  # a header such as `id,text` settles it
        names = [fold(cell).strip('"') for cell in line.split(mark)]
        if len(names) > 1 and TEXT_NAMES.intersection(names) and " " not in "".join(names):
            return mark
    if not marks:
        return None
    mark = max(marks, key=merit)
    if mark == "\t" or _most(re.search(mark + r"\S", line) for line in lines):
        return mark
    # Prose has a space after each comma, and so have some tables.
    first_words = (fold(line.partition(" ")[0]) for line in lines)
    labelled = _most(looks_like_label(word) and mark not in word for word in first_words)
    return mark if regularity(mark) > 0.9 and not labelled else None


def _tsv_rows(lines: Iterable[str]) -> Iterator[Row]:
    """Most TSV is written without escapes, so only a wholly quoted cell counts as quoted."""
    for number, line in enumerate(lines, 1):
        if '"' in line:
            cells = TSV_CELL.findall("\t" + line)
            yield number, [quoted.replace('""', '"') or bare for quoted, bare in cells]
        else:
            yield number, line.split("\t")


def _csv_rows(lines: Iterable[str], mark: str, name: str, listener: Listener) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    ended = (line.rstrip(" ") + "\n" if line.endswith('" ') else line + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=mark, skipinitialspace=True, strict=True)
    number, joined = 1, []
    try:
        for cells in reader:
            yield number, cells or [""]
            if reader.line_num > number:
                joined.append(number)
            number = reader.line_num + 1
    except csv.Error as error:
        raise SentCNNError(
            f"{name}, line {number}: not valid CSV ({str(error).partition(' - ')[0]}). Close each "
            "quote, double the quotes inside a cell, and quote cells that hold line breaks."
        ) from error
    if joined:  # two stray quotes look just like one cell of several lines
        listener.notice(f"{name}: a quoted cell spans several lines in {some_lines(joined)}")


def _fasttext_rows(lines: Iterable[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        parts = FASTTEXT_LABEL.split(line)  # text, label, text, ...
        labels = parts[1::2]
        yield number, [_cell(labels) if len(labels) > 1 else "".join(labels), "".join(parts[::2])]


def _json_rows(lines: Iterable[str], name: str, names: list[str]) -> Iterator[Row]:
    seen: set[str] = set()
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            original = json.loads(line, strict=False)
        except (ValueError, RecursionError):
            original = None
        if not isinstance(original, dict):
            raise SentCNNError(
                f"{name}, line {number}: not a JSON object. Write one whole object on each line, "
                'such as {"text": "warm soup", "label": "good"}.'
            )
        if not seen.issuperset(original):
            names += [key for key in original if key not in seen]
            seen.update(original)
        record = Record([_cell(original.get(key)) for key in names])
        record.original, record.line = original, line
        yield number, record


def _excel_rows(blocks: Iterable[bytes], name: str, listener: Listener) -> Iterator[Row]:
    openpyxl = import_extra("openpyxl", "tables")
    with TemporaryFile() as file:  # a zip is read from its end, which a pipe does not allow
        file.writelines(blocks)
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            for sheet in book:
                sheet.reset_dimensions()  # some writers understate them, which would lose rows
            sheets = [s for s in book if s.sheet_state == "visible" and _fullness(s)]
            sheets.sort(key=_fullness, reverse=True)  # not a cover sheet, or a list of the labels
            if len(sheets) > 1:
                listener.notice(f"{name}: read only sheet {sheets[0].title!r} of {len(sheets)}")
            for number, values in enumerate(sheets[0].values if sheets else [], 1):
                yield number, [_cell(value) for value in values] or [""]
        except Exception as error:  # a damaged workbook raises all sorts
            raise SentCNNError(
                f"{name} is a zip file but not a readable .xlsx workbook. Unpack or save it again."
            ) from error


def _fullness(sheet: Any) -> int:
    return sum(value is not None for row in islice(sheet.values, 200) for value in row)


def _parquet_rows(blocks: Iterable[bytes], name: str, names: list[str]) -> Iterator[Row]:
    arrow, parquet = import_extra("pyarrow", "tables"), import_extra("pyarrow.parquet", "tables")
    with TemporaryFile() as file:
        file.writelines(blocks)
        try:
            table = parquet.ParquetFile(file)
            names += table.schema_arrow.names
            rows = (row for batch in table.iter_batches(4096) for row in batch.to_pylist())
            for number, row in enumerate(rows, 1):
                yield number, [_cell(row[column]) for column in names]
        except (arrow.ArrowException, OSError) as error:
            raise SentCNNError(f"{name} is a damaged Parquet file. Get a new copy.") from error


def _cell(value: object) -> str:
    """A typed value as the text that a CSV would hold. Lists and objects become JSON."""
    if isinstance(value, str):
        # JSON can spell half an emoji, which could never be written out again.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if value is None or value != value:  # NaN is how pandas writes an empty cell
        return ""
    if isinstance(value, list | dict | bool):
        return _cell(json.dumps(value, ensure_ascii=False, default=str))
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
