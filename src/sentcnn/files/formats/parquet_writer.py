"""Writes a Parquet file's rows back in Arrow's own types, with columns added."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sentcnn.errors import SentCNNError
from sentcnn.files.formats.parquet import ParquetRecords
from sentcnn.files.output.writer import TYPED_PLACES, Answers, Fields, InputFile, Writer

SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
ROW_GROUP_BYTES = 16 << 20
MAX_INDEXED_BYTES = 200  # on average. Longer values gain nothing from a dictionary or statistics.
CODEC_NAMES = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4", "UNKNOWN": "LZ4"}  # as read, and written

_CANDIDATE = pa.struct([("label", pa.string()), ("probability", pa.float64())])
_PHRASE = pa.struct(
    {"text": pa.string(), "start": pa.int64(), "end": pa.int64(), "contribution": pa.float64()}
)
_EXPLANATION = {"label": pa.string(), "logit": pa.float64(), "bias": pa.float64()}
TYPES = {
    "label": pa.string(),
    "probability": pa.float64(),
    "score": pa.float64(),
    "labels": pa.list_(_CANDIDATE),
    "explanation": pa.struct(_EXPLANATION | {"phrases": pa.list_(_PHRASE)}),
}


class ParquetWriter(Writer):
    """Its output is a `pyarrow.RecordBatch`, which `writing` takes."""

    def __init__(self, fields: Fields, file: InputFile) -> None:
        super().__init__(fields, file, fields.typed())
        assert isinstance(file.records, ParquetRecords)
        self._records = records = file.records
        added = [pa.field(name, TYPES[field]) for field, name in self.names.items()]
        metadata = dict(records.schema.metadata or {})
        with suppress(KeyError, TypeError, ValueError):  # Spark reads only the columns named here
            named = json.loads(metadata[SPARK_SCHEMA])
            named["fields"] += _spark_type(pa.struct(added))["fields"]
            metadata[SPARK_SCHEMA] = json.dumps(named).encode()
        self._schema = pa.schema([*records.schema, *added], metadata)
        self._labels = [label.encode(errors="replace") for label in fields.labels]

    def format(self, batch: Any, answers: Answers) -> Any:
        added = [self._column(field, answers) for field in self.names]
        return pa.RecordBatch.from_arrays([*batch.arrow_batch.columns, *added], schema=self._schema)

    def pack(self, file: Any, output: Any) -> Any:
        return output  # only whole row groups are encoded

    @contextmanager
    def writing(self, file: Any) -> Iterator[Callable[[Any], None]]:
        group: list[Any] = []
        size = 0

        def write(batch: Any) -> None:
            nonlocal group, size
            group.append(batch)
            size += batch.get_total_buffer_size()
            if size >= ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0

        try:
            with pq.ParquetWriter(file, self._schema, **self._options()) as writer:
                yield write
                if group:
                    writer.write_table(pa.Table.from_batches(group))
        except pa.ArrowException as error:
            name = self.file.source.name
            raise SentCNNError(f"pyarrow cannot write the rows of {name} again: {error}") from error

    def _options(self) -> dict[str, Any]:
        """The input's compression and its kind of timestamps, which Spark depends on."""
        metadata = self._records.metadata
        if not metadata.num_row_groups:
            return {}
        group = metadata.row_group(0)
        chunks = [group.column(number) for number in range(group.num_columns)]
        codec = max(chunks, key=lambda chunk: chunk.total_uncompressed_size).compression
        limit = MAX_INDEXED_BYTES * (group.num_rows + 1)
        indexed = [each.path_in_schema for each in chunks if each.total_uncompressed_size <= limit]
        return {
            "compression": CODEC_NAMES.get(codec, codec),
            "use_dictionary": [*indexed, self.names.get("label", "")],
            "write_statistics": [*indexed, *self.names.values()],
            "use_deprecated_int96_timestamps": any(c.physical_type == "INT96" for c in chunks),
        }

    def _column(self, field: str, answers: Answers) -> Any:
        first, has_text = answers.bounds[:-1], ~answers.is_blank
        if field == "score":
            return _numbers(answers.values, has_text)
        if field == "explanation":
            explanations = zip(answers.explanations, has_text, strict=True)
            return pa.array([each if kept else None for each, kept in explanations], TYPES[field])
        probabilities = answers.values.astype(np.float64).round(TYPED_PLACES)
        if field == "probability":
            return _numbers(probabilities[first], has_text)
        if field == "label":
            return self._strings(np.where(has_text, answers.labels[first], -1))
        given = answers.given & has_text[answers.rows]
        pairs = [self._strings(answers.labels[given]), _numbers(probabilities[given], given[given])]
        bounds = pa.py_buffer(np.append(0, np.cumsum(given))[answers.bounds].astype(np.int32))
        candidates = pa.StructArray.from_arrays(pairs, fields=list(_CANDIDATE))
        return pa.Array.from_buffers(
            TYPES[field], len(first), [None, bounds], children=[candidates]
        )

    def _strings(self, labels: np.ndarray) -> Any:
        texts = [self._labels[label] for label in labels.tolist()]
        bounds = np.cumsum([0, *map(len, texts)], dtype=np.int32)
        buffers = [None, pa.py_buffer(bounds), pa.py_buffer(b"".join(texts))]
        return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def _spark_type(kind: Any) -> Any:
    """One of `TYPES`, or a struct of them, in the JSON of Spark's schemas."""
    if pa.types.is_list(kind):
        return {"type": "array", "elementType": _spark_type(kind.value_type), "containsNull": True}
    if pa.types.is_struct(kind):
        fields = [
            {"name": each.name, "type": _spark_type(each.type), "nullable": True, "metadata": {}}
            for each in kind
        ]
        return {"type": "struct", "fields": fields}
    return "long" if kind == pa.int64() else str(kind)


def _numbers(values: np.ndarray, is_present: np.ndarray) -> Any:
    """Arrays are made from their buffers, since `pyarrow.array` takes long to import pandas."""
    buffers = map(pa.py_buffer, (np.packbits(is_present, bitorder="little"), values))
    return pa.Array.from_buffers(pa.float64(), len(values), list(buffers))
