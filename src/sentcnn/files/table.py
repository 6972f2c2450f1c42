"""The one reader of tables. It samples the rows, finds the header, and fits each row to that.

`predict` streams a table, and samples its first rows. Training's sample is the whole file.
"""

import random
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from sentcnn.errors import SentCNNError
from sentcnn.files.batches import (
    SAMPLE_BYTES,
    Batch,
    CellBatch,
    Records,
    count_filled,
    format_rows,
    look_ahead,
    to_cell,
)
from sentcnn.files.columns import Column, find_header_row
from sentcnn.files.formats import read_records
from sentcnn.files.layout import Layout
from sentcnn.files.source import Source, check_size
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
