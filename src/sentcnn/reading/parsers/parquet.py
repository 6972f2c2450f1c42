"""Parquet files, through pyarrow, with the class names that Hugging Face stores in them."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from sentcnn.errors import SentCNNError, import_extra
from sentcnn.reading.table import Row, Table, to_cell

BATCH_ROWS = 4096


def read_parquet(file: IO[bytes], name: str, encoding: str | None) -> Table:
    """`encoding` is that of binary columns. `file` is closed once the rows have been read."""
    names: list[str] = []
    class_names: dict[str, list[str]] = {}
    undecodable: dict[str, int] = {}

    def as_cell(value: object, column: str, number: int) -> str:
        if isinstance(value, bytes):
            try:
                return to_cell(value.decode(encoding or "utf-8"))
            except UnicodeError:  # harmless in a column that is not used, such as one of images
                undecodable.setdefault(column, number)
                return value.decode(errors="replace")
        return to_cell(value)

    def rows() -> Iterator[Row]:
        with file:
            arrow = import_extra("pyarrow", "tables")
            try:
                parquet = import_extra("pyarrow.parquet", "tables").ParquetFile(file)
                names.extend(parquet.schema_arrow.names)
                class_names.update(_class_names(parquet.schema_arrow.metadata))
                batches = parquet.iter_batches(BATCH_ROWS)
                values = (row for batch in batches for row in _batch_rows(batch, arrow))
                for number, row in enumerate(values, 1):
                    pairs = zip(row, names, strict=True)
                    yield number, [as_cell(value, column, number) for value, column in pairs]
            except (arrow.ArrowException, OSError) as error:
                raise SentCNNError(f"{name} is a damaged Parquet file. Get a new copy.") from error

    return Table("Parquet", rows(), names=names, class_names=class_names, undecodable=undecodable)


def _batch_rows(batch: Any, arrow: Any) -> Iterator[tuple[Any, ...]]:
    return zip(*(_column_values(column, arrow) for column in batch.columns), strict=True)


def _column_values(column: Any, arrow: Any) -> list[Any]:
    """Python has no type for some values, such as times in nanoseconds. Arrow spells those out."""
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
