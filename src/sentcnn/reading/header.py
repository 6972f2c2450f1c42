"""Finds a table's header, and holds every row to its shape."""

import random
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from statistics import fmean

from sentcnn.errors import SentCNNError
from sentcnn.reading.formats import DELIMITED, Row, Table, some_lines
from sentcnn.reading.words import LABEL_NAMES, NUMBER, TEXT_NAMES, USUAL_LABELS, fold, is_named
from sentcnn.system.listener import Listener

SAMPLE_ROWS = 2000
MAX_TITLE_ROWS = 30


@dataclass(frozen=True)
class Header:
    names: list[str]  # "column 2" where the file gives none
    named: bool  # whether the file gives any
    start: int  # the index of the first row of data
    used: int  # the columns after this many are empty padding
    description: str  # the format, for the notice


def filled(cells: Iterable[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def sample_rows(rows: list[Row]) -> list[list[str]]:
    """Rows from all over the file: its first rows, or every nth, may hold a single class."""
    chosen = random.Random(0).sample(rows, SAMPLE_ROWS) if len(rows) > SAMPLE_ROWS else rows
    return [cells for _, cells in chosen if filled(cells)]


def values_at(index: int, sample: list[list[str]]) -> list[str]:
    """The filled cells of one column, folded. Their beginnings say enough."""
    return [v for cells in sample if index < len(cells) and (v := fold(cells[index][:500]))]


def find_header(
    table: Table,
    rows: list[Row],
    flags: Iterable[str | None],
    known_labels: Collection[str],
    name: str,
    listener: Listener,
) -> Header:
    """`flags` are the columns that the user asked for; `known_labels` are folded."""
    sample = sample_rows(rows)
    if not sample:
        raise SentCNNError(f"{name} has no rows. Check that it is the right file.")
    if table.names is not None:
        return Header(list(table.names), True, 0, len(table.names), table.format)
    asked = {fold(flag) for flag in flags if flag and not flag.isdecimal()}
    index = _header_index(rows, sample, asked, known_labels)
    given = [] if index is None else [cell.strip() for cell in rows[index][1]]
    if titles := [number for number, cells in rows[: index or 0] if filled(cells)]:
        listener.notice(f"{name}: skipped {some_lines(titles)} above the header")
    width = max(map(len, [given, *sample]))
    if table.format in DELIMITED.values():  # here a longer row means a stray delimiter
        width = len(given) or Counter(sorted(map(len, sample))).most_common(1)[0][0]
    given += [""] * (width - len(given))
    regular = [given, *(cells for cells in sample if len(cells) <= width)]
    used = max(i for cells in regular for i, cell in enumerate(["x", *cells]) if cell.strip())
    names = [cell or f"column {number}" for number, cell in enumerate(given, 1)]
    if index is None:
        return Header(names, False, 0, used, f"{table.format} with no header")
    description = f"{table.format} with a header on line {rows[index][0]}"
    return Header(names, True, index + 1, used, description)


def fit_rows(
    table: Table, header: Header, rows: Iterable[Row], name: str, listener: Listener
) -> Iterator[Row]:
    """Give each row the header's width. Extra cells may have shifted the others, so they stop."""
    width, short = len(header.names), []
    for row in rows:
        number, cells = row
        if len(cells) != width:
            if len(cells) > width and table.names is None and filled(cells[header.used :]):
                raise SentCNNError(
                    f"{name}, line {number}: {len(cells)} cells where the table has {width}. "
                    "Remove the extra ones, or put quotes around a text that holds the separator."
                )
            if len(cells) < header.used and table.format in DELIMITED.values() and filled(cells):
                short.append(number)
            cells[width:] = [""] * (width - len(cells))
        yield row
    if short:
        listener.notice(f"{name}: fewer than {header.used} cells in {some_lines(short)}")


def _header_index(
    rows: list[Row], sample: list[list[str]], asked: set[str], known_labels: Collection[str]
) -> int | None:
    """The first row with the names that we expect, or else the first full row if it stands out."""
    usual = Counter(map(filled, sample)).most_common(1)[0][0]
    top = ((index, cells) for index, (_, cells) in enumerate(rows) if filled(cells))
    full: list[tuple[int, list[tuple[str, list[str]]]]] = []
    for index, cells in islice(top, MAX_TITLE_ROWS):
        words = [cell for cell in cells if fold(cell) not in known_labels]
        familiar = _has_name(words, TEXT_NAMES) and _has_name(words, LABEL_NAMES)
        if (familiar or asked.intersection(map(fold, cells))) and filled(cells) >= min(usual, 2):
            return index
        if filled(cells) + (not cells[0].strip()) >= usual:  # pandas leaves its index unnamed
            others = [
                other for other in sample if other != cells and filled(other) >= min(usual, 2)
            ]
            pairs = [(c.strip(), values_at(i, others)) for i, c in enumerate(cells) if c.strip()]
            full.append((index, pairs))
            if any(fold(cell) in column for cell, column in pairs):
                break  # a value that comes again is data, and no header follows data
    return full[0][0] if full and _stands_out(full[0][1], known_labels) else None


def _has_name(cells: list[str], names: frozenset[str]) -> bool:
    """Only single words count here: "a fair review" is a text, and `user_review` a name."""
    return any(len(cell.split()) == 1 and is_named(cell, names) for cell in cells)


def _stands_out(pairs: list[tuple[str, list[str]]], known_labels: Collection[str]) -> bool:
    """Whether a row is a header, given each of its cells with the other values in that column."""
    if len(pairs) > 1 and all(cell == str(i) for i, (cell, _) in enumerate(pairs)):
        return True  # pandas numbers the columns that have no name
    if len(pairs) == 1 and _has_name([pairs[0][0]], TEXT_NAMES):
        return True
    labels = USUAL_LABELS.union(known_labels)
    if any(NUMBER.fullmatch(c) or fold(c) in labels or fold(c) in col for c, col in pairs):
        return False
    pairs = [(cell, column) for cell, column in pairs if column]
    if len(pairs) < 2:
        return False
    pairs.sort(key=lambda pair: fmean(map(len, pair[1])))
    *others, (over_texts, texts) = pairs
    if _has_name([over_texts], TEXT_NAMES) or _has_name([c for c, _ in others], LABEL_NAMES):
        return True
    if any(len(column) > 2 and all(map(NUMBER.fullmatch, column)) for _, column in pairs):
        return True
    # A new value above a few repeated ones may be a rare class, so its text must be odd too.
    return (
        any(2 * len(set(column) - labels) <= len(column) for _, column in others)
        and len(over_texts.split()) <= 2
        and fmean(len(text.split()) > 2 or len(text) > 2 * len(over_texts) for text in texts) > 0.9
    )
