"""The one reader of tables. It samples the rows, finds the header, and fits each row to that.

`predict` streams a table, and samples its first rows. Training's sample is the whole file.
"""

import codecs
import random
import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from sentcnn.errors import SentCNNError
from sentcnn.files.batches import (
    SAMPLE_BYTES,
    Batch,
    CellBatch,
    Records,
    count_filled,
    format_rows,
    look_ahead,
    pick,
    to_cell,
    until_fault,
)
from sentcnn.files.columns import Column, find_header_row
from sentcnn.files.first_words import LABEL_SPACE_TEXT, split_first_word
from sentcnn.files.formats import read_records
from sentcnn.files.formats.delimited import PLAIN
from sentcnn.files.labels import normalise
from sentcnn.files.layout import LABEL_NAMES, TEXT_NAMES, Layout, has_name, is_review
from sentcnn.files.source import Source, check_size, display_name, open_source
from sentcnn.system.listener import Listener

SAMPLE_ROWS = 2000


@dataclass(frozen=True)
class Header:
    names: list[str]  # "column 2" where the file gives none
    named: bool  # whether the file gives any
    first_data_row: int  # an index into the rows, blank ones included
    used_columns: int  # the columns after these are empty padding
    description: str  # the format, for the notice


class Table:
    """The records of one file. Those that have been read ahead are its `sample`."""

    def __init__(self, source: Source, layout: Layout, listener: Listener) -> None:
        # It does not keep the source, whose file closes once it has been read.
        self.name, self.layout = source.name, layout
        self.records = read_records(source, layout, listener)
        self.sample = CellBatch()
        self._listener = listener

    def sample_first(self, max_rows: int = SAMPLE_ROWS) -> None:
        """Sample the first rows. Their batches keep the file's own form, to be written back."""
        self.sample = CellBatch()

        def is_enough(batches: list[Batch]) -> bool:
            self.sample.extend(self.records.inspect(next(batches[-1].split(max_rows))))
            return len(self.sample) >= max_rows or _size(self.sample) > SAMPLE_BYTES

        _, self.records.batches = look_ahead(self.records.batches, is_enough)

    def sample_all(self) -> None:
        """Sample every row, and keep nothing but the cells. A fault is an error."""
        records = self.records
        # These store a repeated value once, so only the rows show how large the table is.
        is_compact = records.format in ("Excel", "Parquet")
        rows = records.row_count
        check_size(self.name, rows=rows, cells=rows * len(records.names or ()))
        characters = cells = 0
        for batch in map(records.inspect, records.batches):
            if batch.faults:
                raise batch.faults[min(batch.faults)]
            self.sample.extend(CellBatch(batch.lines, map(list.copy, batch.cells)))  # less room
            if is_compact:
                characters += _size(batch)
                cells += sum(map(len, batch.cells))
                check_size(self.name, characters, len(self.sample), cells)
        records.batches = iter([self.sample])

    def find_header(self, layout: Layout, known_labels: Collection[str] = ()) -> Header:
        """The names and the width that the sample shows. `known_labels` are normalised."""
        records, rows, lines = self.records, self.sample.cells, self.sample.lines
        sample = sample_rows(rows)
        if records.names is not None or not sample:
            names = list(records.names or ())
            return Header(names, True, 0 if names else len(rows), len(names), records.format)
        index = find_header_row(rows, sample, layout, known_labels)
        given = [] if index is None else [cell.strip() for cell in rows[index]]
        width = max(map(len, [given, *sample]))
        if records.delimiter:  # here a longer row means a stray delimiter
            width = len(given) or Counter(sorted(map(len, sample))).most_common(1)[0][0]
        given += [""] * (width - len(given))
        regular = [given, *(cells for cells in sample if len(cells) <= width)]
        used = max((n for cells in regular for n, c in enumerate(cells, 1) if c.strip()), default=0)
        names = [cell or f"column {number}" for number, cell in enumerate(given, 1)]
        if index is None:
            return Header(names, False, 0, used, f"{records.format} with no header")
        description = f"{records.format} with a header on line {lines[index]}"
        return Header(names, True, index + 1, used, description)

    def batches(self, header: Header) -> Iterator[Batch]:
        """The records below the header, each with a cell for every column."""
        if header.first_data_row:
            row, sample = header.first_data_row - 1, self.sample
            if titles := [sample.lines[n] for n in range(row) if count_filled(sample.cells[n])]:
                where = format_rows(titles)
                self._listener.notice(f"{self.name}: skipped {where} above the header")
            if row in sample.faults:
                raise sample.faults[row]
        return self._fit(header)

    def _fit(self, header: Header) -> Iterator[Batch]:
        """Drop blank lines, and pad short rows. Extra cells are a fault: others may have moved."""
        width, used = len(header.names), header.used_columns
        skips_blank_lines = self.records.names is None and width > 1  # of one column, they are rows
        above_data = header.first_data_row
        short_rows = []
        for batch in self.records.batches:
            if not isinstance(batch, CellBatch):  # its format gives every record the same columns
                yield batch
                continue
            kept: list[int] = []
            for row, cells in enumerate(batch.cells):
                is_blank = skips_blank_lines and len(cells) == 1 and not cells[0]
                if (is_blank or row < above_data) and row not in batch.faults:
                    continue
                if len(cells) > width and count_filled(cells[used:]):
                    error = SentCNNError(
                        f"{self.name}, line {batch.lines[row]}: {len(cells)} cells where the table "
                        f"has {width}. Remove the extra ones, or put double quotes around a text "
                        "that holds the delimiter."
                    )
                    batch.faults.setdefault(row, error)
                    if batch.original(row).count(b"\n") > 1:  # stray quotes may have joined rows
                        yield batch.take(kept)
                        raise batch.faults[row]
                elif len(cells) != width:
                    if len(cells) < used and self.records.delimiter and count_filled(cells):
                        short_rows.append(batch.lines[row])
                    cells[width:] = [""] * (width - len(cells))
                kept.append(row)
            above_data -= len(batch)
            if kept:
                yield batch if len(kept) == len(batch) else batch.take(kept)
        if short_rows:
            where = format_rows(short_rows)
            self._listener.notice(f"{self.name}: fewer than {used} cells in {where}")


def sample_rows(rows: list[list[str]]) -> list[list[str]]:
    """Rows from all over the file: its first rows, or every nth, may hold a single class."""
    chosen = random.Random(0).sample(rows, SAMPLE_ROWS) if len(rows) > SAMPLE_ROWS else rows
    return [cells for cells in chosen if count_filled(cells)]


def make_columns(
    parts: Collection[Records], header: Header, sample: list[list[str]]
) -> list[Column]:
    """The columns of a table that lies in one or more `parts`."""
    nested = {name for records in parts for name in records.nested}
    compound = {name for records in parts for name in records.compound}
    return [
        Column(index, to_cell(name), sample, name in nested, name in compound)
        for index, name in enumerate(header.names)
    ]


def _size(rows: CellBatch) -> int:
    return sum(len(cell) for cells in rows.cells for cell in cells)


# Labelled tables, which are held in memory


class WholeTable:
    """All the rows of a file, or of a folder of parts, under one header."""

    def __init__(self, name: str, header: Header, first: Table) -> None:
        if len(header.names) < 2 and not first.records.nested:
            raise SentCNNError(
                f"{name} has one column, so no labels. Put them in a second column"
                + (", or check --delimiter." if first.layout.delimiter else ".")
            )
        self.name, self.header = name, header
        self.records = first.records  # all parts have one format
        self.parts: dict[str, Records] = {}  # for each file that has rows
        self.rows = CellBatch()  # each has a cell for every column
        self.files: list[str] = []  # each row's
        self.columns: list[Column] = []

    def add(self, part: Table, header: Header, partitions: dict[str, str]) -> None:
        """Add a file's rows. The columns that its own `header` lacks come from `partitions`."""
        self.parts[part.name] = part.records
        names = self.header.names
        lacking = [name for name in names if name not in header.names]
        added = [partitions.get(name, "") for name in lacking]
        order = list(map([*header.names, *lacking].index, names))
        for batch in until_fault(part.batches(header)):
            rows = batch.rows(names)
            if header.names != names:
                rows = [pick(cells + added, order) for cells in rows]
            self.rows.extend(CellBatch(batch.lines, rows))
            self.files += [part.name] * len(batch)

    def find_columns(self, known_labels: Collection[str]) -> None:
        """Set `columns` once every part has been added, or refuse a table that has no examples."""
        sample = sample_rows(self.rows.cells)
        is_lone = len(sample) == 1 and not self.header.named
        if not sample or (is_lone and _are_names(sample[0], known_labels)):
            raise SentCNNError(
                f"{self.name} has a header but no rows. Check that it is the right file."
            )
        self.columns = make_columns(self.parts.values(), self.header, sample)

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
    """The labelled table in one file. `known_labels` are normalised."""
    table = read_part(path, layout, {}, listener)
    if table is None:
        raise no_rows(path)
    header = table.find_header(table.layout, known_labels)
    whole = WholeTable(table.name, header, table)
    whole.add(table, header, {})
    whole.find_columns(known_labels)
    return whole


def read_part(
    path: str | Path, layout: Layout, partitions: dict[str, str], listener: Listener
) -> Table | None:
    """A labelled file with every row in its sample, or None if it has no rows."""
    source = open_source(path, layout.encoding)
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
    return table if any(map(count_filled, table.sample.cells)) else None


def no_rows(path: str | Path) -> SentCNNError:
    return SentCNNError(f"{display_name(path)} has no rows. Check that it is the right file.")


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
