"""Finds a table's header, and holds every row to its shape."""

import random
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from sentcnn.errors import SentCNNError
from sentcnn.files.batches import (
    Batch,
    CellBatch,
    Records,
    SetAside,
    count_filled,
    format_rows,
    to_cell,
    without_faults,
)
from sentcnn.files.columns import Column, find_header_row
from sentcnn.files.layout import (
    Layout,
)
from sentcnn.system.listener import Listener

SAMPLE_ROWS = 2000


@dataclass(frozen=True)
class Header:
    names: list[str]  # "column 2" where the file gives none
    named: bool  # whether the file gives any
    first_data_row: int  # an index into the rows, blank ones included
    used_columns: int  # the columns after these are empty padding
    description: str  # the format, for the notice


def sample_rows(rows: list[list[str]]) -> list[list[str]]:
    """Rows from all over the file: its first rows, or every nth, may hold a single class."""
    chosen = random.Random(0).sample(rows, SAMPLE_ROWS) if len(rows) > SAMPLE_ROWS else rows
    return [cells for cells in chosen if count_filled(cells)]


def find_header(
    records: Records,
    first: CellBatch,
    layout: Layout,
    known_labels: Collection[str],
    name: str,
    listener: Listener,
) -> Header:
    """The names and the width of the table that begins with the rows `first`.

    `known_labels` are normalised.
    """
    rows = first.cells
    sample = sample_rows(rows)
    if not sample:
        raise SentCNNError(f"{name} has no rows. Check that it is the right file.")
    if records.names is not None:
        return Header(list(records.names), True, 0, len(records.names), records.format)
    index = find_header_row(rows, sample, layout, known_labels)
    given = [] if index is None else [cell.strip() for cell in rows[index]]
    if titles := [first.lines[row] for row in range(index or 0) if count_filled(rows[row])]:
        listener.notice(f"{name}: skipped {format_rows(titles)} above the header")
    width = max(map(len, [given, *sample]))
    if records.delimiter:  # here a longer row means a stray delimiter
        width = len(given) or Counter(sorted(map(len, sample))).most_common(1)[0][0]
    given += [""] * (width - len(given))
    regular = [given, *(cells for cells in sample if len(cells) <= width)]
    used = max((n for cells in regular for n, c in enumerate(cells, 1) if c.strip()), default=0)
    names = [cell or f"column {number}" for number, cell in enumerate(given, 1)]
    if index is None:
        return Header(names, False, 0, used, f"{records.format} with no header")
    description = f"{records.format} with a header on line {first.lines[index]}"
    return Header(names, True, index + 1, used, description)


def fit_batches(
    records: Records,
    header: Header,
    batches: Iterable[Batch],
    name: str,
    listener: Listener,
    set_aside: SetAside | None = None,
) -> Iterator[Batch]:
    """The batches without the header and blank lines, and with each row as wide as the header.

    Extra cells are a fault, since the others may have shifted.
    """
    width, used = len(header.names), header.used_columns
    skips_blank_lines = records.names is None and width > 1  # with one column, they are rows
    above_data = header.first_data_row
    short_rows = []
    for batch in batches:
        if not isinstance(batch, CellBatch):  # its format gives every record the same columns
            yield batch
            continue
        kept: list[int] = []
        faults = {}
        for row in range(above_data, len(batch)):
            cells = batch.cells[row]
            if len(cells) != width:
                if skips_blank_lines and cells == [""]:
                    continue
                if len(cells) > width and count_filled(cells[used:]):
                    faults[len(kept)] = SentCNNError(
                        f"{name}, line {batch.lines[row]}: {len(cells)} cells where the table has "
                        f"{width}. Remove the extra ones, or put double quotes around a text that "
                        "holds the delimiter."
                    )
                    if set_aside and batch.original(row).count(b"\n") > 1:
                        raise faults[len(kept)]  # two stray quotes may have joined many rows
                else:
                    if len(cells) < used and records.delimiter and count_filled(cells):
                        short_rows.append(batch.lines[row])
                    cells[width:] = [""] * (width - len(cells))
            kept.append(row)
        above_data = max(0, above_data - len(batch))
        if kept:
            fitted = batch if len(kept) == len(batch) else batch.take(kept)
            yield from without_faults(fitted, faults, set_aside)
    if short_rows:
        listener.notice(f"{name}: fewer than {used} cells in {format_rows(short_rows)}")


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
