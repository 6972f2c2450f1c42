"""Streams texts that need no labels: for `predict`, and from `--unlabelled` files."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from sentcnn.errors import SentCNNError
from sentcnn.reading.columns import (
    Column,
    flagged_columns,
    guess_text,
    join_texts,
    list_columns,
    make_columns,
    named_columns,
    optional_group_column,
    saved_columns,
)
from sentcnn.reading.examples import SourcedText
from sentcnn.reading.header import (
    SAMPLE_ROWS,
    Header,
    find_header,
    fit_rows,
    has_name,
    sample_rows,
)
from sentcnn.reading.hints import TEXT_NAMES
from sentcnn.reading.layout import NO_FLAGS, Layout
from sentcnn.reading.lines import (
    check_length,
    decode_lines,
    display_name,
    peek,
    preview,
    read_blocks,
    to_line_blocks,
)
from sentcnn.reading.open_table import (
    JSON_SUFFIXES,
    PARQUET_START,
    TABLE_SUFFIXES,
    ZIP_START,
    open_table,
    suffix_of,
)
from sentcnn.reading.parsers.json_rows import DOCUMENT_START
from sentcnn.reading.parsers.unsupported import refuse_unsupported
from sentcnn.reading.table import Row, Table
from sentcnn.system.listener import QUIET, Listener

TRIAL_ROWS = 200


@dataclass(frozen=True)
class TextTable:
    """A table that is being read. Each row has one cell a name; a JSON row is a `JsonCells`.

    The names of JSON rows are the keys of the first ones. A row's `original` has later keys too.
    """

    names: list[str]
    text_columns: list[Column]
    numbered_rows: Iterator[Row]

    @property
    def rows(self) -> Iterator[list[str]]:
        return (cells for _, cells in self.numbered_rows)

    def text(self, cells: Sequence[str]) -> str:
        return join_texts(cells, self.text_columns)


@dataclass(frozen=True)
class _Opening:
    """A table whose first rows have been read, to find its header and columns."""

    table: Table
    header: Header
    columns: list[Column]
    first_rows: list[Row]  # below the header

    def saved_texts(self, layout: Layout) -> list[Column]:
        return saved_columns(self.columns, layout.saved.text_columns, layout.saved, self.header)


def read_texts(
    source: str | Path, layout: Layout, listener: Listener = QUIET
) -> TextTable | Iterator[bytes]:
    """What `predict` reads: a table, or else blocks of lines as from `read_line_blocks`.

    A source is a table if a flag says so, if it is a binary one, or if it has the text columns
    that training was given.
    """
    name = display_name(source)
    flagged = bool(layout.text_columns or layout.delimiter)
    first, blocks = peek(read_blocks(source, wait_until_full=flagged))
    if not flagged and not _is_binary_table(first):
        if not _has_saved_texts(first, name, layout):
            return to_line_blocks(blocks, name, layout.encoding, listener)
        layout = replace(layout, text_columns=_saved_names(layout))
    opening = _open(blocks, name, layout, listener)
    texts = flagged_columns(opening.columns, layout.text_columns, "--text-column", name)
    texts = texts or opening.saved_texts(layout) or [guess_text(opening.columns, (), name)]
    return _stream(opening, texts, name, listener)


def read_unlabelled(
    sources: Iterable[str | Path], layout: Layout = NO_FLAGS, listener: Listener = QUIET
) -> Iterator[SourcedText]:
    """The texts of files that have a text a line or are tables, without the blank ones.

    `layout` was given for the labelled files, so its columns apply only to tables that have them.
    """
    saved = replace(layout.saved, delimiter=layout.delimiter or layout.saved.delimiter)
    layout = replace(layout, label_columns=(), delimiter=None, saved=saved)
    for source in sources:
        name = display_name(source)
        for number, cell in _unlabelled_cells(read_blocks(source), name, layout, listener):
            if text := cell.strip():
                yield SourcedText(check_length(text, name, number), name, number)


def _unlabelled_cells(
    blocks: Iterator[bytes], name: str, layout: Layout, listener: Listener
) -> Iterator[tuple[int, str]]:
    first, blocks = peek(blocks)
    if not _is_binary_table(first) and not _is_clearly_a_table(first, name, layout):
        refuse_unsupported(first, suffix_of(name), name)
        listener.notice(f"{name}: a text on each line")
        return enumerate(decode_lines(blocks, name, layout.encoding), 1)
    opening = _open(blocks, name, layout, listener)
    texts = named_columns(opening.columns, layout.text_columns) or opening.saved_texts(layout)
    groups = optional_group_column(opening.columns, layout, opening.header)
    candidates = [column for column in opening.columns if column not in groups] or opening.columns
    try:
        texts = texts or [guess_text(candidates, (), name)]
    except SentCNNError:
        if not layout.text_columns:
            raise
        texts = flagged_columns(opening.columns, layout.text_columns, "--text-column", name)
    table = _stream(opening, texts, name, listener)
    return ((number, table.text(cells)) for number, cells in table.numbered_rows)


def _open(blocks: Iterator[bytes], name: str, layout: Layout, listener: Listener) -> _Opening:
    table = open_table(blocks, name, layout, listener)
    return _opening(table, list(islice(table.rows, SAMPLE_ROWS)), name, layout, listener)


def _opening(
    table: Table, rows: list[Row], name: str, layout: Layout, listener: Listener
) -> _Opening:
    header = find_header(table, rows, layout, (), name, listener)
    del rows[: header.first_data_row]
    return _Opening(table, header, make_columns(table, header, sample_rows(rows)), rows)


def _stream(opening: _Opening, texts: list[Column], name: str, listener: Listener) -> TextTable:
    table, header = opening.table, opening.header
    listener.notice(f"{name}: {header.description}; text in {list_columns(texts, ' and ')}")

    def rows() -> Iterator[Row]:
        data: Iterator[Row] = chain(opening.first_rows, table.rows)
        if table.names is None and len(header.names) > 1:  # with one column, a blank line is a row
            data = (row for row in data if row[1] != [""])
        for number, cells in fit_rows(table, header, data, name, listener):
            check_length(join_texts(cells, texts), name, number)
            yield number, cells

    return TextTable(header.names, texts, rows())


def _is_binary_table(first_block: bytes) -> bool:
    return first_block.startswith((ZIP_START, PARQUET_START))


def _try_as_table(first_block: bytes, name: str, layout: Layout) -> _Opening | None:
    """How a source's first block reads as a table, if it does. The source is not touched."""
    text = preview(first_block, name, layout.encoding).encode()
    rows: list[Row] = []
    try:
        table = open_table(iter([text]), name, replace(layout, encoding=None), QUIET)
    except SentCNNError:
        return None
    with suppress(SentCNNError):  # the block may end in the middle of a row
        rows.extend(islice(table.rows, TRIAL_ROWS))
    return _opening(table, rows, name, layout, QUIET) if sample_rows(rows) else None


def _saved_names(layout: Layout) -> tuple[str, ...]:
    """The saved text columns if they are names. As flags, names mark their row as the header."""
    return layout.saved.text_columns if layout.saved.header_names else ()


def _has_saved_texts(first_block: bytes, name: str, layout: Layout) -> bool:
    """Whether a source has the text columns that training was given, and not by chance."""
    if not layout.saved.text_columns:
        return False
    trial = _try_as_table(first_block, name, replace(layout, text_columns=_saved_names(layout)))
    if trial is None:  # a JSON document that is longer than the block cannot be tried
        return suffix_of(name) == ".json"
    if not trial.saved_texts(layout):
        return False
    has_header_on_top = trial.header.named and trial.header.first_data_row <= 1
    return suffix_of(name) in TABLE_SUFFIXES or (has_header_on_top and len(trial.columns) > 1)


def _is_clearly_a_table(first_block: bytes, name: str, layout: Layout) -> bool:
    """Prose has commas too, so a table needs a header, tabs, or a table's name and shape."""
    suffix = suffix_of(name)
    if suffix in JSON_SUFFIXES:
        return True
    trial = _try_as_table(first_block, name, layout)
    if trial is None:
        return bool(DOCUMENT_START.match(first_block.decode(errors="replace")))
    table, names = trial.table, trial.header.names
    if table.names is not None:
        return True
    expected = named_columns(trial.columns, layout.text_columns) or has_name(names, TEXT_NAMES)
    if trial.header.named and (expected or trial.saved_texts(layout)):
        return len(names) > 1 or suffix in TABLE_SUFFIXES
    widths = {len(cells) for _, cells in trial.first_rows[:-1] if cells != [""]}
    is_regular = widths <= {len(names)} and table.delimiter is not None
    return is_regular and (suffix in TABLE_SUFFIXES or table.delimiter not in (",", ";"))
