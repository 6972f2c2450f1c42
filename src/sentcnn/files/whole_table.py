"""A labelled table, held in memory: one file, or a folder of parts such as Spark writes."""

import codecs
import copy
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from sentcnn.errors import SentCNNError
from sentcnn.files.batches import CellBatch, Records, count_filled, format_rows, pick, until_fault
from sentcnn.files.columns import Column
from sentcnn.files.first_words import LABEL_SPACE_TEXT, split_first_word
from sentcnn.files.formats.delimited import PLAIN
from sentcnn.files.formats.json_rows import JsonRecords
from sentcnn.files.labels import normalise
from sentcnn.files.layout import LABEL_NAMES, TEXT_NAMES, Layout, has_name, is_review
from sentcnn.files.shards import Shard, list_shards
from sentcnn.files.source import display_name, open_source
from sentcnn.files.table import Header, Table, make_columns, sample_rows
from sentcnn.system.listener import Listener

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class WholeTable:
    """All the rows of a file, or of a folder of parts, under one header."""

    name: str
    header: Header
    records: Records  # of the first part. All have one format.
    parts: dict[str, Records]  # for each file that has rows
    rows: CellBatch  # each has a cell for every column
    files: list[str]  # each row's
    columns: list[Column]

    def place(self, row: int) -> str:
        return f"{self.files[row]}, line {self.rows.lines[row]}"

    def format_rows(self, rows: list[int]) -> str:
        """For notices: how many `rows` there are, and where the first of them are."""
        if self.name in self.parts:
            return format_rows(pick(self.rows.lines, rows))
        if len(rows) == 1:
            return f"1 row ({self.place(rows[0])})"
        return f"{len(rows):,} rows ({self.place(rows[0])}, ...)"


def read_whole_table(
    path: str | Path, layout: Layout, known_labels: Collection[str], listener: Listener
) -> WholeTable:
    """A file is a table of one part. `known_labels` are normalised."""
    name = display_name(path)
    parts: dict[Table, dict[str, str]] = {}  # with the columns that their folders give
    for shard in list_shards(path, listener):
        part = _read_part(shard, layout, listener)
        if any(map(count_filled, part.sample.cells)):
            parts[part] = _partitions(shard)
            # The first part's delimiter is that of the others.
            layout = replace(layout, delimiter=part.records.delimiter or layout.delimiter)
    if not parts:
        raise SentCNNError(f"{name} has no rows. Check that it is the right file.")
    first, headers = next(iter(parts)), _find_headers(list(parts), known_labels)
    header = _join_headers(parts, headers)
    if len(header.names) < 2 and not first.records.nested:
        raise SentCNNError(
            f"{name} has one column, so no labels. Put them in a second column"
            + (", or check --delimiter." if first.layout.delimiter else ".")
        )
    rows, files = CellBatch(), []
    for (part, partitions), own in zip(parts.items(), headers, strict=True):
        for batch in until_fault(part.batches(own)):
            cells = _arrange(batch.rows(own.names), own.names, header.names, partitions)
            rows.extend(CellBatch(batch.lines, cells))
            files += [part.name] * len(batch)
    sample = sample_rows(rows.cells)
    is_lone = len(sample) == 1 and not header.named
    if not sample or (is_lone and _are_names(sample[0], known_labels)):
        raise SentCNNError(f"{name} has a header but no rows. Check that it is the right file.")
    records = {part.name: part.records for part in parts}
    columns = make_columns(records.values(), header, sample)
    return WholeTable(name, header, first.records, records, rows, files, columns)


def _read_part(shard: Shard, layout: Layout, listener: Listener) -> Table:
    """A labelled file with every row in its sample."""
    source, partitions = open_source(shard.path, layout.encoding), _partitions(shard)
    layout = _parsing_layout(source.head, layout)
    source.encoding = layout.encoding
    source.check_limits()
    table = Table(source, layout, listener)
    if mark := table.records.better_delimiter:
        typed = shlex.quote(mark) if mark.isprintable() else f"${mark!r}"
        raise SentCNNError(
            f"{source.name} seems to have {mark!r} between its cells. Pass --delimiter {typed}"
        )
    table.sample_all()
    has_labels = has_name(partitions, LABEL_NAMES) or partitions.keys() & layout.label_columns
    if table.records.format == PLAIN and not has_labels:
        table.records.format = LABEL_SPACE_TEXT
        table.sample.cells = [split_first_word(line) for (line,) in table.sample.cells]
    return table


def _parsing_layout(first_block: bytes, layout: Layout) -> Layout:
    """`layout`, less the flags that were meant for other files if this one is a review."""
    first_line = first_block[:1000].partition(b"\n")[0].decode("ascii", "ignore")
    if not is_review(re.split(r'[,;\t"\r]', first_line)):
        return layout
    encoding = None if first_block.startswith(codecs.BOM_UTF8) else layout.encoding
    return replace(layout.for_review(), encoding=encoding)


def _are_names(cells: list[str], known_labels: Collection[str]) -> bool:
    """Whether a file's only row is a header. There are no other rows to compare it with."""
    if any(normalise(cell) in known_labels for cell in cells):
        return False
    return has_name(cells, TEXT_NAMES) or all(cell.strip().isidentifier() for cell in cells)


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


def _join_headers(parts: dict[Table, dict[str, str]], headers: list[Header]) -> Header:
    """The first part's columns, then those that others add, and last those of the folders."""
    names = list(headers[0].names)
    for part, own in zip(parts, headers, strict=True):
        _refuse_other_table(part, own, next(iter(parts)), headers[0])
        names += [each for each in own.names if each not in names]
    names += dict.fromkeys(key for keys in parts.values() for key in keys if key not in names)
    count = f"{len(parts):,} parts, " if len(parts) > 1 else ""
    return replace(headers[0], names=names, description=count + headers[0].description)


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


def _arrange(
    rows: list[list[str]], own_names: list[str], names: list[str], partitions: dict[str, str]
) -> list[list[str]]:
    """A part's rows under the table's `names`. The columns that it lacks come from `partitions`."""
    if own_names == names:
        return rows
    added = [partitions.get(name, "") for name in names]
    order = list(map([*own_names, *names].index, names))
    return [pick(cells + added, order) for cells in rows]
