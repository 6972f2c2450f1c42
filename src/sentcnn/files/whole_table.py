"""Reads a whole table into memory, from a file, a pipe or a folder of its parts."""

import codecs
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from sentcnn.errors import SentCNNError
from sentcnn.files.batches import CellBatch, Records, count_filled, format_rows
from sentcnn.files.columns import Column
from sentcnn.files.first_words import LABEL_SPACE_TEXT, split_first_word
from sentcnn.files.formats import read_records
from sentcnn.files.formats.delimited import PLAIN
from sentcnn.files.formats.json_rows import JsonRecords
from sentcnn.files.header import Header, find_header, fit_batches, make_columns, sample_rows
from sentcnn.files.labels import normalise
from sentcnn.files.layout import LABEL_NAMES, TEXT_NAMES, Layout, has_name, is_review
from sentcnn.files.shards import Shard, list_shards
from sentcnn.files.source import display_name, open_source
from sentcnn.system.listener import QUIET, Listener

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class WholeTable:
    name: str  # the file's, or the folder's
    parts: dict[str, Records]  # for each file that has rows
    header: Header
    columns: list[Column]
    rows: CellBatch  # those below the header, each with a cell for every column
    files: list[str]  # each row's

    @property
    def records(self) -> Records:
        """The first part's. All parts have one format."""
        return next(iter(self.parts.values()))

    def place(self, row: int) -> str:
        return f"{self.files[row]}, line {self.rows.lines[row]}"

    def format_rows(self, rows: list[int]) -> str:
        """For notices: how many `rows` there are, and where the first of them are."""
        if self.name in self.parts:
            return format_rows([self.rows.lines[row] for row in rows])
        more = len(rows) > 1
        return f"{len(rows):,} row{'s' * more} ({self.place(rows[0])}{', ...' * more})"


@dataclass(frozen=True)
class Part:
    name: str
    layout: Layout  # as it was parsed
    records: Records
    rows: CellBatch
    partitions: dict[str, str]  # from the `key=value` folders above it


def read_whole_table(
    path: str | Path, layout: Layout, known_labels: Collection[str], listener: Listener
) -> WholeTable:
    """The rows of all parts, under one header. `known_labels` are normalised."""
    name = display_name(path)
    parts = _read_parts(path, layout, listener)
    headers = _find_headers(parts, known_labels, listener)
    names = list(headers[0].names)
    for part, own in zip(parts, headers, strict=True):
        _refuse_other_table(part, own, parts[0], headers[0])
        names += [each for each in own.names if each not in names]
    keys = dict.fromkeys(key for part in parts for key in part.partitions)
    names += [key for key in keys if key not in names]
    if len(names) < 2 and not parts[0].records.nested:
        raise SentCNNError(
            f"{name} has one column, so no labels. Put them in a second column"
            + (", or check --delimiter." if layout.delimiter else ".")
        )

    rows, files = CellBatch(), []
    for part, own in zip(parts, headers, strict=True):
        for batch in fit_batches(part.records, own, [part.rows], part.name, listener):
            rows.extend(CellBatch(batch.lines, _arrange(batch.rows(names), own, part, names)))
            files += [part.name] * len(batch)
    header = replace(headers[0], names=names)
    if len(parts) > 1:
        header = replace(header, description=f"{len(parts):,} parts, {header.description}")
    sample = sample_rows(rows.cells)
    if not sample or (
        len(sample) == 1 and not header.named and _are_names(sample[0], known_labels)
    ):
        raise SentCNNError(f"{name} has a header but no rows. Check that it is the right file.")
    records = {part.name: part.records for part in parts}
    columns = make_columns(records.values(), header, sample)
    return WholeTable(name, records, header, columns, rows, files)


def _read_parts(path: str | Path, layout: Layout, listener: Listener) -> list[Part]:
    """The files that have rows. The first one's delimiter is that of the others."""
    parts = []
    for shard in list_shards(path, listener):
        part = _read_part(shard, layout, listener)
        if any(map(count_filled, part.rows.cells)):
            parts.append(part)
            layout = replace(layout, delimiter=part.records.delimiter or layout.delimiter)
    if not parts:
        raise SentCNNError(f"{display_name(path)} has no rows. Check that it is the right file.")
    return parts


def _read_part(shard: Shard, layout: Layout, listener: Listener) -> Part:
    source = open_source(shard.path, layout.encoding)
    layout = _parsing_layout(source.head, layout)
    source.encoding = layout.encoding
    source.check_limits()
    records = read_records(source, layout, listener)
    if mark := records.better_delimiter:
        typed = shlex.quote(mark) if mark.isprintable() else f"${mark!r}"
        raise SentCNNError(
            f"{source.name} seems to have {mark!r} between its cells. Pass --delimiter {typed}"
        )
    rows = CellBatch()
    for batch in records.inspect_all():
        rows.extend(CellBatch(batch.lines, map(list.copy, batch.cells)))  # copies take less room
    records.batches = iter(())  # this closes the file, of which a folder may have thousands

    partitions = _partitions(shard)
    has_labels = has_name(partitions, LABEL_NAMES) or partitions.keys() & layout.label_columns
    if records.format == PLAIN and not has_labels:
        records.format = LABEL_SPACE_TEXT
        rows.cells = [split_first_word(line) for (line,) in rows.cells]
    return Part(source.name, layout, records, rows, partitions)


def _parsing_layout(first_block: bytes, layout: Layout) -> Layout:
    """`layout`, less the flags that were meant for other files if this one is a review."""
    first_line = first_block[:1000].partition(b"\n")[0].decode("ascii", "ignore")
    if not is_review(re.split(r'[,;\t"\r]', first_line)):
        return layout
    encoding = None if first_block.startswith(codecs.BOM_UTF8) else layout.encoding
    return replace(layout.for_review(), encoding=encoding)


def _partitions(shard: Shard) -> dict[str, str]:
    """Hive and Spark leave a column out of the files if they name the folders for its values."""
    pairs = (folder.split("=", 1) for folder in shard.name.split("/")[:-1] if "=" in folder)
    return {unquote(key): "" if value == NULL_PARTITION else unquote(value) for key, value in pairs}


def _find_headers(
    parts: list[Part], known_labels: Collection[str], listener: Listener
) -> list[Header]:
    """Each part's header. All the rows tell whether there is one, as a part may have few."""

    def find(part: Part, rows: CellBatch, layout: Layout, listener: Listener) -> Header:
        return find_header(part.records, rows, layout, known_labels, part.name, listener)

    first = parts[0]
    if len(parts) == 1 or first.records.names is not None:
        return [find(part, part.rows, part.layout, listener) for part in parts]
    pooled = CellBatch()
    for part in parts:
        pooled.extend(part.rows)
    common = find(first, pooled, first.layout, QUIET)
    if not common.named:
        return [common] * len(parts)
    # A part may have its columns in another order. If a file was cut up, only one has a header.
    expected = Layout(text_columns=tuple(common.names))
    headers = (find(part, part.rows, expected, listener) for part in parts)
    return [own if own.named else replace(common, first_data_row=0) for own in headers]


def _refuse_other_table(part: Part, header: Header, first: Part, first_header: Header) -> None:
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


def _arrange(
    rows: list[list[str]], header: Header, part: Part, names: list[str]
) -> list[list[str]]:
    """A part's rows with a cell for each of the whole table's columns, `names`."""
    if header.names == names:
        return rows
    lacking = [name for name in names if name not in header.names]
    added = [part.partitions.get(name, "") for name in lacking]
    order = list(map([*header.names, *lacking].index, names))
    return [list(map((cells + added).__getitem__, order)) for cells in rows]


def _are_names(cells: list[str], known_labels: Collection[str]) -> bool:
    """Whether a file's only row is a header. There are no other rows to compare it with."""
    if any(normalise(cell) in known_labels for cell in cells):
        return False
    return has_name(cells, TEXT_NAMES) or all(cell.strip().isidentifier() for cell in cells)
