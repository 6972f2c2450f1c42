"""Joins the files of a folder, such as Spark writes, into one labelled table."""

import copy
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from sentcnn.errors import SentCNNError
from sentcnn.files.batches import CellBatch
from sentcnn.files.formats.json_rows import JsonRecords
from sentcnn.files.layout import Layout
from sentcnn.files.shards import Shard, list_shards
from sentcnn.files.source import display_name
from sentcnn.files.table import Header, Table, WholeTable, no_rows, read_part
from sentcnn.system.listener import Listener

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_parts(
    folder: str | Path, layout: Layout, known_labels: Collection[str], listener: Listener
) -> WholeTable:
    """The rows of all parts, under one header. `known_labels` are normalised."""
    parts, partitions = [], []
    shared = layout  # the first part's delimiter is that of the others
    for shard in list_shards(folder, listener):
        if part := read_part(shard.path, shared, _partitions(shard), listener):
            parts.append(part)
            partitions.append(_partitions(shard))
            shared = replace(shared, delimiter=part.records.delimiter or shared.delimiter)
    if not parts:
        raise no_rows(folder)
    headers = _find_headers(parts, known_labels)
    names = list(headers[0].names)
    for part, own in zip(parts, headers, strict=True):
        _refuse_other_table(part, own, parts[0], headers[0])
        names += [each for each in own.names if each not in names]
    keys = dict.fromkeys(key for each in partitions for key in each)
    header = replace(headers[0], names=names + [key for key in keys if key not in names])
    if len(parts) > 1:
        header = replace(header, description=f"{len(parts):,} parts, {header.description}")
    whole = WholeTable(display_name(folder), header, parts[0])
    for part, own, values in zip(parts, headers, partitions, strict=True):
        whole.add(part, own, values)
    whole.find_columns(known_labels)
    return whole


def _partitions(shard: Shard) -> dict[str, str]:
    """Hive and Spark leave a column out of the files if they name the folders for its values."""
    pairs = (folder.split("=", 1) for folder in shard.name.split("/")[:-1] if "=" in folder)
    return {unquote(key): "" if value == NULL_PARTITION else unquote(value) for key, value in pairs}


def _find_headers(parts: list[Table], known_labels: Collection[str]) -> list[Header]:
    """Each part's header. All the rows tell whether there is one, as a part may have few."""
    if len(parts) == 1 or parts[0].records.names is not None:
        return [part.find_header(part.layout, known_labels) for part in parts]
    pooled = copy.copy(parts[0])
    pooled.sample = CellBatch()
    for part in parts:
        pooled.sample.extend(part.sample)
    common = pooled.find_header(pooled.layout, known_labels)
    if not common.named:
        return [common] * len(parts)
    # A part may have its columns in another order. If a file was cut up, only one has a header.
    expected = Layout(text_columns=tuple(common.names))
    headers = (part.find_header(expected, known_labels) for part in parts)
    return [own if own.named else replace(common, first_data_row=0) for own in headers]


def _refuse_other_table(part: Table, header: Header, first: Table, first_header: Header) -> None:
    """A later part may add columns, and JSON leaves out the keys that have no value."""
    own, usual = set(header.names), set(first_header.names)
    if part.records.format != first.records.format:
        finding = f"is {part.records.format}, but {first.name} is {first.records.format}"
    elif not (own <= usual or usual <= own or isinstance(part.records, JsonRecords)):
        finding = f"has the column {min(own - usual)!r}, but {first.name} has {min(usual - own)!r}"
    else:
        return
    raise SentCNNError(
        f"{part.name} {finding}, so they are not parts of one table. "
        "Move one of them away, or name the files themselves."
    )
