"""Finds a table's header, and holds every row to its shape."""

import random
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from statistics import fmean

from sentcnn.errors import SentCNNError
from sentcnn.files.batches import (
    Batch,
    CellBatch,
    Records,
    SetAside,
    count_filled,
    format_rows,
    without_faults,
)
from sentcnn.files.labels import normalise
from sentcnn.files.layout import (
    LABEL_NAMES,
    NUMBER,
    TEXT_NAMES,
    USUAL_LABELS,
    Layout,
    is_named,
    majority,
)
from sentcnn.system.listener import Listener

SAMPLE_ROWS = 2000
MAX_TITLE_ROWS = 30

Heading = tuple[str, list[str]]  # a cell of a possible header, and the other values in its column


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


def column_values(index: int, sample: list[list[str]]) -> list[str]:
    """The filled cells of one column, normalised. Their beginnings say enough."""
    cells = (row[index] for row in sample if index < len(row) and row[index])
    return [value for cell in cells if (value := normalise(cell[:500]))]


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
    index = _header_index(rows, sample, layout, known_labels)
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


def has_name(cells: Iterable[str], names: frozenset[str]) -> bool:
    """Only single words count here: "a fair review" is a text, and `user_review` a name."""
    return any(len(cell.split()) == 1 and is_named(cell, names) for cell in cells)


def _header_index(
    rows: list[list[str]], sample: list[list[str]], layout: Layout, known_labels: Collection[str]
) -> int | None:
    """The first row with the names that we expect, or else the first full row if it stands out."""
    usual_width = Counter(map(count_filled, sample)).most_common(1)[0][0]
    min_width = min(usual_width, 2)  # a row with fewer cells is a title
    top = ((index, cells) for index, cells in enumerate(rows) if count_filled(cells))
    first_full: tuple[int, list[Heading]] | None = None
    for index, cells in islice(top, MAX_TITLE_ROWS):
        width = count_filled(cells)
        if width >= min_width and _has_expected_names(cells, sample, layout, known_labels):
            return index
        if width + (not cells[0].strip()) >= usual_width:  # pandas leaves its index unnamed
            others = [row for row in sample if row != cells and count_filled(row) >= min_width]
            headings = [
                (cell.strip(), column_values(column, others))
                for column, cell in enumerate(cells)
                if cell.strip()
            ]
            first_full = first_full or (index, headings)
            if any(normalise(cell) in values for cell, values in headings):
                break  # a value that comes again is data, and no header follows data
    return first_full[0] if first_full and _stands_out(first_full[1], known_labels) else None


def _has_expected_names(
    cells: list[str], sample: list[list[str]], layout: Layout, known_labels: Collection[str]
) -> bool:
    """Whether a row has a name from the flags, the names from training, or familiar ones."""
    present = set(map(normalise, cells))
    if present.intersection(map(normalise, layout.column_names)):
        return True
    if len(present.intersection(map(normalise, layout.saved.header_names))) > 1:
        return True
    names = [
        cell
        for column, cell in enumerate(cells)
        if normalise(cell) not in known_labels
        # A class may be called `text`, but it is a label only in the column of labels.
        or not majority(value in known_labels for value in column_values(column, sample))
    ]
    if not has_name(names, TEXT_NAMES):
        return False
    return has_name(names, LABEL_NAMES) or _heads_numbers(cells, sample)


def _heads_numbers(cells: list[str], sample: list[list[str]]) -> bool:
    """Whether a row has a word in a column of numbers, and no cell that another row has."""
    headings = [(normalise(cell), column_values(at, sample)) for at, cell in enumerate(cells)]
    return all(values.count(cell) <= 1 for cell, values in headings) and any(
        cell.isidentifier() and majority(map(NUMBER.fullmatch, values)) for cell, values in headings
    )


def _stands_out(headings: list[Heading], known_labels: Collection[str]) -> bool:
    """Whether a row is so unlike the rest of the table that it must be a header."""
    if len(headings) > 1 and all(cell == str(n) for n, (cell, _) in enumerate(headings)):
        return True  # pandas numbers the columns that have no name
    if len(headings) == 1:
        return has_name([headings[0][0]], TEXT_NAMES)
    labels = USUAL_LABELS.union(known_labels)

    def could_be_data(cell: str, values: list[str]) -> bool:
        word = normalise(cell)
        is_label = word in labels and not _are_numbers(values)  # `spam` above 0 and 1 is a name
        return bool(NUMBER.fullmatch(cell)) or is_label or word in values

    doubtful = [cell for cell, values in headings if could_be_data(cell, values)]
    headings = sorted((h for h in headings if h[1]), key=lambda h: fmean(map(len, h[1])))
    if len(headings) < 2:
        return False
    *others, (text_heading, texts) = headings  # the longest values are the texts
    is_odd_text = len(text_heading.split()) <= 2 and (
        fmean(len(text.split()) > 2 or len(text) > 2 * len(text_heading) for text in texts) > 0.9
    )
    named_labels = has_name([cell for cell, _ in others], LABEL_NAMES)
    if doubtful:  # a column may share its name with a class, so it takes two signs to outweigh that
        new_above_repeats = any(c not in doubtful and _repeats(values) for c, values in others)
        named_texts = is_odd_text and has_name([text_heading], TEXT_NAMES)
        return named_texts and (named_labels or new_above_repeats)
    if named_labels or has_name([text_heading], TEXT_NAMES):
        return True
    if any(_are_numbers(values) for _, values in headings):
        return True
    # A new value above a few repeated ones may be a rare class, so its text must be odd too.
    return is_odd_text and any(2 * len(set(values) - labels) <= len(values) for _, values in others)


def _are_numbers(values: list[str]) -> bool:
    return len(values) > 2 and all(map(NUMBER.fullmatch, values))


def _repeats(values: list[str]) -> bool:
    return 2 * len(set(values)) <= len(values)
