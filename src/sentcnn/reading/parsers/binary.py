"""Excel workbooks, through openpyxl, and Parquet files, through pyarrow."""

import json
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

from sentcnn.errors import SentCNNError, import_extra
from sentcnn.reading.batches import (
    BATCH_ROWS,
    Batch,
    CellBatch,
    Records,
    Row,
    cell_batches,
    follow_path,
    to_cell,
    wanted_paths,
)
from sentcnn.reading.layout import Layout
from sentcnn.reading.source import Source, check_size
from sentcnn.system.listener import Listener

CONTROL_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f])_")  # how Excel spells a control character


class ExcelRecords(Records):
    """The rows of the fullest visible sheet."""

    def __init__(self, source: Source, listener: Listener) -> None:
        super().__init__("Excel", cell_batches(_sheet_rows(source, listener)))
        self._name = source.name

    def inspect_all(self) -> Iterator[CellBatch]:
        return _within_limits(super().inspect_all(), self._name)


def _sheet_rows(source: Source, listener: Listener) -> Iterator[Row]:
    openpyxl = import_extra("openpyxl", "tables")
    file = source.seekable_file()
    try:
        check_size(source.name, sum(part.file_size for part in zipfile.ZipFile(file).infolist()))
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        for sheet in book:
            sheet.reset_dimensions()  # some writers understate them, which would lose rows
        sheets = [s for s in book if s.sheet_state == "visible" and _fullness(s)]
        sheets.sort(key=_fullness, reverse=True)  # not a cover sheet, or a list of the labels
        if len(sheets) > 1:
            listener.notice(f"{source.name}: read only sheet {sheets[0].title!r} of {len(sheets)}")
        for number, values in enumerate(sheets[0].values if sheets else [], 1):
            yield number, [_unescape(to_cell(value)) for value in values] or [""]
    except SentCNNError:
        raise
    except Exception as error:  # a damaged workbook raises many kinds
        raise SentCNNError(
            f"{source.name} is not a readable .xlsx workbook. Save it again, as .xlsx or CSV."
        ) from error


def _fullness(sheet: Any) -> int:
    return sum(value is not None for row in islice(sheet.values, 200) for value in row)


def _unescape(cell: str) -> str:
    if "_x00" not in cell:
        return cell
    cell = CONTROL_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), cell)
    return cell.replace("\r\n", "\n").replace("\r", "\n")


def _within_limits(batches: Iterator[CellBatch], name: str) -> Iterator[CellBatch]:
    """Both formats store a repeated value once, so only the rows show how large the table is."""
    characters = rows = cells = 0
    for batch in batches:
        characters += sum(len(cell) for row in batch.cells for cell in row)
        rows += len(batch)
        cells += sum(map(len, batch.cells))
        check_size(name, characters, rows, cells)
        yield batch


class ArrowBatch(Batch):
    """Rows of a Parquet file, as a `pyarrow.RecordBatch` with the file's own types."""

    def __init__(self, lines: Sequence[int], arrow_batch: Any, encoding: str | None) -> None:
        self.lines, self.arrow_batch = lines, arrow_batch
        self.encoding = encoding or "utf-8"  # of binary columns
        self.undecodable: dict[str, int] = {}  # as in `Records`, for the columns read so far

    def take(self, rows: Sequence[int]) -> "ArrowBatch":
        lines = [self.lines[row] for row in rows]
        if isinstance(rows, range) and rows.step == 1:  # `take` lacks some of Arrow's types
            return ArrowBatch(lines, self.arrow_batch.slice(rows.start, len(rows)), self.encoding)
        return ArrowBatch(lines, self.arrow_batch.take(rows), self.encoding)

    def rows(self, names: Sequence[str]) -> list[list[str]]:
        columns = (self.column(names, index) for index in range(len(names)))
        return list(map(list, zip(*columns, strict=True)))

    def array(self, names: Sequence[str], index: int) -> Any:
        """A column as Arrow has it. The names after the file's own are paths into structs."""
        if index < self.arrow_batch.num_columns:
            return self.arrow_batch.column(index)
        return follow_path(self.arrow_batch.to_struct_array(), names[index], _child_array)

    def column(self, names: Sequence[str], index: int) -> list[str]:
        values = _python_values(self.array(names, index))
        for row, value in enumerate(values):
            if isinstance(value, bytes):
                try:
                    values[row] = value.decode(self.encoding)
                except UnicodeError:  # harmless in a column that is not used, such as of images
                    self.undecodable.setdefault(names[index], self.lines[row])
                    values[row] = value.decode(errors="replace")
        return list(map(to_cell, values))


class ParquetRecords(Records):
    """The rows of a Parquet file, with the class names that Hugging Face stores in it."""

    def __init__(self, source: Source, layout: Layout) -> None:
        self._name = source.name
        arrow = import_extra("pyarrow", "tables")
        with _parquet_errors(source.name):
            parquet = import_extra("pyarrow.parquet", "tables").ParquetFile(source.seekable_file())
            self._metadata, schema = parquet.metadata, parquet.schema_arrow
        row_type = arrow.struct(schema)
        paths = [path for path in wanted_paths(layout) if path not in schema.names]
        inner = {path: follow_path(row_type, path, _child_type) for path in paths}
        inner = {path: kind for path, kind in inner.items() if kind is not None}
        super().__init__("Parquet", _arrow_batches(parquet, source), [*schema.names, *inner])
        self.paths = set(inner)
        types = [*zip(schema.names, schema.types, strict=True), *inner.items()]
        self.compound = {name for name, kind in types if arrow.types.is_nested(kind)}
        self.class_names = _class_names(schema.metadata)

    def inspect(self, batch: Batch) -> CellBatch:
        rows = super().inspect(batch)
        if isinstance(batch, ArrowBatch):
            self.undecodable = batch.undecodable | self.undecodable
        return rows

    def inspect_all(self) -> Iterator[CellBatch]:
        rows = self._metadata.num_rows
        check_size(self._name, rows=rows, cells=rows * len(self.names or ()))
        return _within_limits(super().inspect_all(), self._name)


def _child_type(kind: Any, name: str) -> Any:
    is_struct = import_extra("pyarrow", "tables").types.is_struct(kind)
    return kind.field(name).type if is_struct and kind.get_field_index(name) >= 0 else None


def _child_array(array: Any, name: str) -> Any:
    if _child_type(array.type, name) is None:
        return None
    return array.flatten()[array.type.get_field_index(name)]  # null wherever the struct is


def _arrow_batches(parquet: Any, source: Source) -> Iterator[ArrowBatch]:
    number = 1
    with _parquet_errors(source.name):
        for batch in parquet.iter_batches(BATCH_ROWS):
            yield ArrowBatch(range(number, number + len(batch)), batch, source.encoding)
            number += len(batch)


@contextmanager
def _parquet_errors(name: str) -> Iterator[None]:
    arrow = import_extra("pyarrow", "tables")
    try:
        yield
    except (arrow.ArrowException, OSError) as error:
        raise SentCNNError(f"{name} is a damaged Parquet file. Get a new copy.") from error


def _python_values(column: Any) -> list[Any]:
    """Python has no type for some values, such as times in nanoseconds. Arrow spells those out."""
    arrow = import_extra("pyarrow", "tables")
    with suppress(ValueError, OverflowError, KeyError):
        return column.to_pylist()
    with suppress(arrow.ArrowException):
        is_string = column.type in (arrow.string(), arrow.large_string())  # but not valid UTF-8
        return column.cast(arrow.large_binary() if is_string else arrow.string()).to_pylist()
    return [None] * len(column)


def _class_names(metadata: dict[bytes, bytes] | None) -> dict[str, list[str]]:
    """For each `ClassLabel` column, or column of lists of them, the names of classes 0, 1, ..."""
    found = {}
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        features = json.loads((metadata or {})[b"huggingface"])["info"]["features"]
        for column, feature in features.items():
            item = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if isinstance(item, dict) and item.get("_type") == "ClassLabel" and item.get("names"):
                found[column] = [to_cell(name) for name in item["names"]]
    return found
