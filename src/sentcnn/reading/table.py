"""From records to a table, whose header and columns are found in its first rows."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice

from sentcnn.errors import SentCNNError
from sentcnn.reading.batches import Batch, CellBatch, Records
from sentcnn.reading.columns import (
    Column,
    check_texts,
    flagged_columns,
    guess_text,
    list_columns,
    make_columns,
    named_columns,
    optional_group_column,
    saved_columns,
)
from sentcnn.reading.header import (
    SAMPLE_ROWS,
    Header,
    find_header,
    fit_batches,
    has_name,
    sample_rows,
)
from sentcnn.reading.hints import SAMPLE_LINES, TEXT_NAMES
from sentcnn.reading.layout import Layout
from sentcnn.reading.parsers import check_is_text, read_records
from sentcnn.reading.parsers.json_rows import DOCUMENT_START
from sentcnn.reading.source import JSON_SUFFIXES, TABLE_SUFFIXES, Source
from sentcnn.system.listener import QUIET, Listener


@dataclass(frozen=True)
class Table:
    name: str  # the file's
    records: Records
    header: Header
    columns: list[Column]
    batches: Iterator[Batch]  # the records below the header, each with a cell for every column

    @property
    def names(self) -> list[str]:
        return self.header.names


def open_table(
    records: Records,
    name: str,
    layout: Layout,
    listener: Listener,
    known_labels: Collection[str] = (),
    rows: CellBatch | None = None,
) -> Table:
    """Find the header and the columns of `records`. `known_labels` are normalised.

    They are judged on the first batches, unless the caller has read the `rows` already.
    """
    batches: Iterator[Batch]
    if rows is None:
        rows, first_batches = CellBatch(), []
        while len(rows) < SAMPLE_ROWS and (batch := next(records.batches, None)) is not None:
            first_batches.append(batch)
            rows.extend(records.inspect(batch))
        batches = chain(first_batches, records.batches)
    else:
        batches = iter([rows])
    header = find_header(records, rows, layout, known_labels, name, listener)
    columns = make_columns([records], header, sample_rows(rows.cells[header.first_data_row :]))
    batches = fit_batches(records, header, batches, name, listener)
    return Table(name, records, header, columns, batches)


def open_text_table(
    source: Source, layout: Layout, listener: Listener, guess: bool
) -> tuple[Table, list[Column]] | None:
    """A source without labels as a table with its text columns, or None if it is plain lines.

    Without `guess`, the flags are about this source and make it a table. With `guess`, they were
    given for other files, and a source that looks like a table is one.
    """
    name = source.name
    if guess or not (layout.text_columns or layout.delimiter):
        if not guess and layout.saved.header_names and not source.is_packed_table:
            # As flags, the names from training mark their row as the header.
            layout = replace(layout, text_columns=layout.saved.text_columns)
        if not _is_table(source, layout, guess):
            if guess:
                check_is_text(source)
            return None
    table = open_table(read_records(source, layout, listener), name, layout, listener)
    texts = check_texts(_text_columns(table, layout, guess), name)
    listener.notice(f"{name}: {table.header.description}; text in {list_columns(texts, ' and ')}")
    return table, texts


def _text_columns(table: Table, layout: Layout, flags_may_miss: bool) -> list[Column]:
    """The columns that the flags give, else those of training, else the one that fits best."""
    columns, flagged = table.columns, layout.text_columns
    if flagged and not flags_may_miss:
        return flagged_columns(columns, flagged, "--text-column", table.name)
    if given := named_columns(columns, flagged) or _saved_texts(table, layout):
        return given
    groups = optional_group_column(columns, layout, table.header)
    try:
        return [
            guess_text(
                [c for c in columns if c not in groups] or columns, (), table.name, layout.saved
            )
        ]
    except SentCNNError:
        if not flagged:
            raise
        return flagged_columns(columns, flagged, "--text-column", table.name)


def _saved_texts(table: Table, layout: Layout) -> list[Column]:
    return saved_columns(table.columns, layout.saved.text_columns, layout.saved, table.header)


def _is_table(source: Source, layout: Layout, guess: bool) -> bool:
    """Whether a source is a table rather than a text on each line. Only its first block is read.

    Prose has commas too, so a table must have the text columns of training or, for a `guess`,
    a familiar header, tabs, or a table's suffix and shape.
    """
    if source.is_packed_table or (guess and source.suffix in JSON_SUFFIXES):
        return True
    head = source.head_text()
    preview = _preview(Source(source.name, source.suffix, iter([head.encode()]), None), layout)
    if preview is None:  # a JSON document that is longer than the block cannot be parsed
        return bool(DOCUMENT_START.match(head)) if guess else source.suffix == ".json"
    table, widths = preview
    header, delimiter = table.header, table.records.delimiter
    has_suffix = source.suffix in TABLE_SUFFIXES
    has_columns = len(header.names) > 1
    if not guess:
        has_header_on_top = header.named and header.first_data_row <= 1 and has_columns
        return bool(_saved_texts(table, layout)) and (has_suffix or has_header_on_top)
    if table.records.names is not None:
        return True
    expected = named_columns(table.columns, layout.text_columns) or _saved_texts(table, layout)
    if header.named and (expected or has_name(header.names, TEXT_NAMES)):
        return has_suffix or has_columns
    is_regular = delimiter is not None and widths <= {len(header.names)}
    return is_regular and (has_suffix or delimiter not in (",", ";"))


def _preview(head: Source, layout: Layout) -> tuple[Table, set[int]] | None:
    """A first block as a table, with the widths that its rows have, or None if it is not one."""
    rows = CellBatch()
    with suppress(SentCNNError):  # the block may end in the middle of a row
        records = read_records(head, layout, QUIET)
        single_rows = (row for batch in records.batches for row in batch.split(1))
        for row in islice(single_rows, SAMPLE_LINES):
            rows.extend(records.inspect(row))
    if not sample_rows(rows.cells):
        return None
    table = open_table(records, head.name, layout, QUIET, rows=rows)
    whole_rows = rows.cells[table.header.first_data_row : -1]
    return table, {len(cells) for cells in whole_rows if cells != [""]}
