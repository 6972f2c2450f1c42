"""Parquet files, through pyarrow."""

import base64
import json
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from itertools import pairwise
from typing import IO, Any, Self

import numpy as np

from sentcnn.errors import SentCNNError, import_extra
from sentcnn.examples import join_utf8
from sentcnn.files.batches import (
    BATCH_ROWS,
    BLOCK_BYTES,
    Batch,
    LineBatch,
    Records,
    not_text,
    to_cell,
    to_json_lines,
)
from sentcnn.files.formats.json_rows import follow_path, text_in_utf8, wanted_paths
from sentcnn.files.layout import Layout
from sentcnn.files.source import Source
from sentcnn.system.remote import is_url, remote_errors

FIRST_PARQUET_ROWS = 16
COLUMN_BUFFER_BYTES = 1 << 16


class ArrowBatch(Batch):
    """Rows of a Parquet file, as a `pyarrow.RecordBatch` with the file's own types."""

    def __init__(
        self, lines: Sequence[int], arrow_batch: Any, source: Source, undecodable: dict[str, int]
    ) -> None:
        super().__init__(lines)
        self.arrow_batch, self._name = arrow_batch, source.name
        self._encoding = source.encoding or "utf-8"  # of binary columns
        self._undecodable = undecodable  # that of the file's `Records`

    def take(self, rows: Sequence[int]) -> Self:
        part = super().take(rows)
        part.arrow_batch = _take(self.arrow_batch, rows)
        return part

    def rows(self, names: Sequence[str]) -> list[list[str]]:
        columns = (self._cells(names, index) for index in range(len(names)))
        return list(map(list, zip(*columns, strict=True)))

    def _array(self, names: Sequence[str], index: int) -> Any:
        """A column as Arrow has it. The names after the file's own are paths into structs."""
        if index < self.arrow_batch.num_columns:
            return self.arrow_batch.column(index)
        return follow_path(self.arrow_batch.to_struct_array(), names[index], _child_array)

    def _cells(self, names: Sequence[str], index: int) -> list[str]:
        values = _python_values(self._array(names, index))
        for row, value in enumerate(values):
            if isinstance(value, bytes):
                try:
                    values[row] = value.decode(self._encoding)
                except UnicodeError:  # harmless in a column that is not used, such as of images
                    self._undecodable.setdefault(names[index], self.lines[row])
                    values[row] = value.decode(errors="replace")
        return list(map(to_cell, values))

    def encode_column(self, names: Sequence[str], index: int) -> bytes:
        arrow, array = _pyarrow(), self._array(names, index)
        if array.type in (arrow.string(), arrow.large_string()):  # its buffers are UTF-8 already
            with suppress(arrow.ArrowInvalid):
                array.validate(full=True)
                _, offsets, data = array.buffers()
                offset_type = np.int32 if array.type == arrow.string() else np.int64
                bounds = np.frombuffer(offsets, offset_type)[array.offset :][: len(array) + 1]
                view = memoryview(data or b"")
                return join_utf8([view[start:stop] for start, stop in pairwise(bounds.tolist())])
        texts = [b""] * len(self)
        for row, value in enumerate(_python_values(array)):
            try:
                value = value.decode(self._encoding) if isinstance(value, bytes) else value
                texts[row] = text_in_utf8(value, self._name, self.lines[row])
            except UnicodeError:
                self.faults[row] = not_text(self._name, self.lines[row], self._encoding)
            except SentCNNError as error:
                self.faults[row] = error
        return join_utf8(texts)

    def original(self, row: int) -> bytes:
        return self.take(range(row, row + 1)).json_lines(self.arrow_batch.schema.names).data

    def json_lines(self, names: Sequence[str]) -> LineBatch:
        columns = (map(_json_value, _python_values(each)) for each in self.arrow_batch.columns)
        return to_json_lines(self.lines, names, zip(*columns, strict=True))


class ParquetRecords(Records):
    """The rows of a Parquet file, with the class names that Hugging Face stores in it."""

    def __init__(self, source: Source, layout: Layout) -> None:
        arrow = _pyarrow()
        with _parquet_errors(source.name):
            parquet = _open_parquet(source.seekable_file())
            self.metadata = parquet.metadata
            self.schema = schema = parquet.schema_arrow
        paths = [path for path in wanted_paths(layout) if path not in schema.names]
        inner = {path: follow_path(arrow.struct(schema), path, _child_type) for path in paths}
        inner = {path: kind for path, kind in inner.items() if kind is not None}
        types = [*zip(schema.names, schema.types, strict=True), *inner.items()]
        undecodable: dict[str, int] = {}
        super().__init__(
            "Parquet",
            _arrow_batches(parquet, source, undecodable),
            names=[name for name, _ in types],
            row_count=self.metadata.num_rows,
            class_names=_class_names(schema.metadata),
            paths=set(inner),
            compound={name for name, kind in types if arrow.types.is_nested(kind)},
            undecodable=undecodable,
        )


def _pyarrow() -> Any:
    return import_extra("pyarrow", "tables")


def _open_parquet(file: IO[bytes]) -> Any:
    """Spark's INT96 times are read in nanoseconds, unless one such as 9999-12-31 would overflow."""
    arrow, library = _pyarrow(), import_extra("pyarrow.parquet", "tables")
    # These read a row group a page at a time, since a writer may make one of a whole file.
    reader = partial(library.ParquetFile, file, buffer_size=COLUMN_BUFFER_BYTES, pre_buffer=False)
    fine = reader()
    if times := [column.path for column in fine.schema if column.physical_type == "INT96"]:
        coarse = reader(metadata=fine.metadata, coerce_int96_timestamp_unit="us")
        batches = (each.iter_batches(columns=times, use_threads=False) for each in (coarse, fine))
        for true, perhaps_wrapped in zip(*batches, strict=True):
            try:
                true.cast(perhaps_wrapped.schema)
            except arrow.ArrowException:
                return coarse
    return fine


def _child_type(kind: Any, name: str) -> Any:
    is_struct = _pyarrow().types.is_struct(kind)
    return kind.field(name).type if is_struct and kind.get_field_index(name) >= 0 else None


def _child_array(array: Any, name: str) -> Any:
    if _child_type(array.type, name) is None:
        return None
    return array.flatten()[array.type.get_field_index(name)]  # null wherever the struct is


def _arrow_batches(
    parquet: Any, source: Source, undecodable: dict[str, int]
) -> Iterator[ArrowBatch]:
    """Only reading shows how large rows are, so each batch sets the length of the next."""
    number, metadata = 1, parquet.metadata
    with _parquet_errors(source.name):
        unpacked = sum(
            metadata.row_group(n).total_byte_size for n in range(metadata.num_row_groups)
        )
        rows = max(1, min(metadata.num_rows * BLOCK_BYTES // max(1, unpacked), FIRST_PARQUET_ROWS))
        size = source.seekable_file().seek(0, os.SEEK_END)
        for batch in parquet.iter_batches(rows, use_threads=False):
            source.bytes_read = size * (number - 1 + len(batch)) // metadata.num_rows
            yield ArrowBatch(range(number, number + len(batch)), batch, source, undecodable)
            number += len(batch)
            fitting = len(batch) * BLOCK_BYTES // max(1, batch.get_total_buffer_size())
            rows = max(1, min(fitting, 4 * rows, BATCH_ROWS))
            parquet.reader.set_batch_size(rows)


def _take(batch: Any, rows: Sequence[int]) -> Any:
    """`batch.take(rows)` for rows in any order, and for the types that it lacks."""
    if isinstance(rows, range) and rows.step == 1:
        return batch.slice(rows.start, len(rows))
    arrow = _pyarrow()
    # Given a list, pyarrow would import pandas.
    positions = arrow.py_buffer(np.array(rows, np.int64))
    try:
        return batch.take(arrow.Array.from_buffers(arrow.int64(), len(rows), [None, positions]))
    except arrow.ArrowNotImplementedError:
        columns = ([each.slice(row, 1) for row in rows] or [each[:0]] for each in batch.columns)
        return arrow.record_batch(list(map(arrow.concat_arrays, columns)), schema=batch.schema)


def _json_value(value: Any) -> Any:
    """A value of a Parquet file in JSON's types. Bytes that are not text are given in base64."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, dict):
        return {key: _json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_json_value, value))
    if isinstance(value, bytes):
        with suppress(UnicodeError):
            return value.decode()
        return base64.b64encode(value).decode()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


@contextmanager
def _parquet_errors(name: str) -> Iterator[None]:
    arrow = _pyarrow()
    try:
        with (
            remote_errors("read", name, passing=arrow.ArrowException)
            if is_url(name)
            else nullcontext()
        ):
            yield
    except (arrow.ArrowException, OSError, UnicodeError) as error:
        raise SentCNNError(f"{name} is a damaged Parquet file. Get a new copy.") from error


def _python_values(column: Any) -> list[Any]:
    """Python has no type for some values, such as times in nanoseconds. Arrow spells those out."""
    arrow = _pyarrow()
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
