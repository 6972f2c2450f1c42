"""A table that is streamed. Its header and its text columns are found in its first rows."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import NamedTuple

from sentcnn.errors import SentCNNError
from sentcnn.files.batches import SAMPLE_BYTES, Batch, CellBatch, Records, decode, raising, using_up
from sentcnn.files.columns import (
    Column,
    choose_texts,
    list_columns,
    named_columns,
    saved_columns,
)
from sentcnn.files.formats import read_records
from sentcnn.files.formats.json_rows import DOCUMENT_START, JsonRecords
from sentcnn.files.header import (
    SAMPLE_ROWS,
    Header,
    find_header,
    fit_batches,
    make_columns,
    sample_rows,
)
from sentcnn.files.layout import SAMPLE_LINES, TEXT_NAMES, Layout, has_name
from sentcnn.files.source import JSON_SUFFIXES, TABLE_SUFFIXES, Source
from sentcnn.system.listener import QUIET, Listener

FEW_ROWS = 32  # enough to confirm an earlier choice


class Choice(NamedTuple):
    """The text columns of one table, by which the other shards are read."""

    texts: tuple[str, ...]
    names: list[str]  # of all its columns
    named: bool  # whether it has a header
    delimiter: str | None


@dataclass(frozen=True)
class Table:
    records: Records
    header: Header
    header_record: bytes  # the header as it came, if the file has one
    indices: list[int]  # into `names`: the columns that make a text; none if there are no rows
    batches: Iterator[Batch]  # the records below the header, each with a cell for every column

    @property
    def names(self) -> list[str]:
        return self.header.names

    @property
    def own_names(self) -> list[str]:
        return [name for name in self.names if name not in self.records.paths]

    @property
    def choice(self) -> Choice | None:
        texts = tuple(self.names[index] for index in self.indices)
        named, delimiter = self.header.named, self.records.delimiter
        return Choice(texts, self.names, named, delimiter) if texts else None


def open_table(
    source: Source,
    layout: Layout,
    listener: Listener,
    choice: Choice | None = None,
    flags_may_miss: bool = False,
) -> Table:
    """A source as a table. `flags_may_miss` if they were given for other files."""
    name, flagged = source.name, layout.text_columns
    if choice:
        saved = replace(layout.saved, delimiter=choice.delimiter or layout.saved.delimiter)
        own_flags = flagged if flagged and not flags_may_miss else choice.texts
        layout, flags_may_miss = replace(layout, text_columns=own_flags, saved=saved), False
    records = read_records(source, layout, listener)
    rows, first_batches, later_batches = _first_rows(records, choice)
    header = _header(records, rows, layout, choice, name, listener)
    header_record = b""
    if header.first_data_row:
        single_rows = (row for batch in first_batches for row in batch.split(1))
        header_record = next(islice(single_rows, header.first_data_row - 1, None)).original(0)
        decode(header_record, name, rows.lines[header.first_data_row - 1], source.encoding)
    all_batches = chain(using_up(first_batches), later_batches)
    batches = fit_batches(records, header, all_batches, name, listener, source.set_aside)
    data = rows.cells[header.first_data_row :]
    if not header.names or not data:
        return Table(records, header, header_record, [], _no_rows(batches, name))
    columns = make_columns([records], header, sample_rows(data))
    # A few lists among strings are faults of their rows, and not of the column.
    columns = [replace(c, compound=c.compound and _holds_brackets(c)) for c in columns]
    texts = _text_columns(columns, layout, flags_may_miss, name)
    if not choice:
        listener.notice(f"{name}: {header.description}; text in {list_columns(texts, ' and ')}")
    indices = [column.index for column in texts]
    if choice and isinstance(records, JsonRecords):  # its first rows may lack some of the keys
        names = list(dict.fromkeys([*choice.names, *header.names]))
        indices = [names.index(header.names[index]) for index in indices]
        header = replace(header, names=names)
    return Table(records, header, header_record, indices, batches)


def _first_rows(
    records: Records, choice: Choice | None
) -> tuple[CellBatch, list[Batch], Iterator[Batch]]:
    """The first rows that can be read as cells, the batches that hold them, and the other batches.

    A fault is left for when it is reached, so that the rows before it are not lost.
    """
    rows, size = CellBatch(), 0
    batches: list[Batch] = []
    faults: list[SentCNNError] = []
    later = records.batches
    try:
        for batch in later:
            batches.append(batch)
            if choice and records.names is not None:
                few = _inspect(records, batch.take(range(min(FEW_ROWS, len(batch)))), [])
                if set(choice.texts) <= set(records.names):
                    return few, batches, later
            more = _inspect(records, batch, faults)
            rows.extend(more)
            size += sum(len(cell) for cells in more.cells for cell in cells)
            if len(rows) + len(faults) >= SAMPLE_ROWS or size > SAMPLE_BYTES:
                break
    except SentCNNError as error:
        faults.append(error)
        later = raising(error)
    if faults and not rows:
        raise faults[0]
    return rows, batches, later


def _inspect(records: Records, batch: Batch, faults: list[SentCNNError]) -> CellBatch:
    """The rows of `batch` that can be read. Each of the others adds to `faults`."""
    try:
        return records.inspect(batch)
    except SentCNNError as error:
        rows = CellBatch()
        if len(batch) == 1:
            faults.append(error)
        else:
            for row in batch.split(1):
                rows.extend(_inspect(records, row, faults))
        return rows


def _header(
    records: Records,
    rows: CellBatch,
    layout: Layout,
    choice: Choice | None,
    name: str,
    listener: Listener,
) -> Header:
    sample = sample_rows(rows.cells)
    if records.names is not None or not sample:
        names = list(records.names or ())
        return Header(names, True, 0 if names else len(rows), len(names), records.format)
    # As flags, the names that we expect mark their row as the header.
    if len(sample) == 1 and has_name(sample[0], TEXT_NAMES):
        layout = replace(layout, text_columns=tuple(sample[0]))
    elif not layout.text_columns and layout.saved.header_names:
        layout = replace(layout, text_columns=layout.saved.text_columns)
    header = find_header(records, rows, layout, (), name, listener)
    if choice is None or len(choice.names) != len(header.names):
        return header
    # A file that was cut up has one header, and a first row that stands out may still be data.
    if not header.named or not (choice.named or has_name(header.names, TEXT_NAMES)):
        return Header(choice.names, choice.named, 0, len(choice.names), records.format)
    return header


def _no_rows(batches: Iterator[Batch], name: str) -> Iterator[Batch]:
    """Nothing, unless the file goes on after all."""
    for _ in batches:
        raise SentCNNError(f"{name} has no columns in its first rows. Check that it is a table.")
    yield from ()


def _holds_brackets(column: Column) -> bool:
    return column.mean(lambda value: value[:1] in "[{") > 0.5


def _text_columns(
    columns: list[Column], layout: Layout, flags_may_miss: bool, name: str
) -> list[Column]:
    if flags_may_miss and layout.text_columns and not named_columns(columns, layout.text_columns):
        with suppress(SentCNNError):
            return choose_texts(columns, replace(layout, text_columns=()), name)
    return choose_texts(columns, layout, name)


def _saved_texts(columns: list[Column], layout: Layout) -> list[Column]:
    return saved_columns(columns, layout.saved.text_columns, layout.saved)


# Whether a source is a table rather than a text on each line. Only its first block is read.


class _Preview(NamedTuple):
    records: Records
    header: Header
    columns: list[Column]
    widths: set[int]  # those that its rows have


def has_known_columns(source: Source, layout: Layout, may_be_records: bool) -> bool:
    """Whether it has the text columns of training under a header on top.

    With `may_be_records`, JSON, fastText's format and a header that names a text count too.
    """
    if (preview := _preview(source, layout)) is None:
        return may_be_records and bool(DOCUMENT_START.match(source.head_text()))
    records, header, columns, widths = preview
    if may_be_records and records.names is not None:
        return True
    has_header_on_top = header.named and header.first_data_row <= 1 and len(header.names) > 1
    names_a_text = may_be_records and has_name(header.names, TEXT_NAMES) and len(widths) <= 1
    return has_header_on_top and (names_a_text or bool(_saved_texts(columns, layout)))


def is_table(source: Source, layout: Layout) -> bool:
    """Prose has commas too, so a table needs known names, tabs, or a table's suffix and shape."""
    if source.is_packed_table or source.suffix in JSON_SUFFIXES:
        return True
    if (preview := _preview(source, layout)) is None:  # as a JSON document longer than the block
        return bool(DOCUMENT_START.match(source.head_text()))
    records, header, columns, widths = preview
    if records.names is not None:
        return True
    has_suffix = source.suffix in TABLE_SUFFIXES
    expected = named_columns(columns, layout.text_columns) or _saved_texts(columns, layout)
    if header.named and (expected or has_name(header.names, TEXT_NAMES)):
        return has_suffix or len(header.names) > 1
    is_regular = records.delimiter is not None and widths <= {len(header.names)}
    return is_regular and (has_suffix or records.delimiter not in (",", ";"))


def _preview(source: Source, layout: Layout) -> _Preview | None:
    head = Source(source.name, source.suffix, iter([source.head_text().encode()]), None)
    rows = CellBatch()
    with suppress(SentCNNError):  # the block may end in the middle of a row
        records = read_records(head, layout, QUIET)
        single_rows = (row for batch in records.batches for row in batch.split(1))
        for row in islice(single_rows, SAMPLE_LINES):
            rows.extend(records.inspect(row))
    if not sample_rows(rows.cells):
        return None
    header = _header(records, rows, layout, None, source.name, QUIET)
    data = rows.cells[header.first_data_row :]
    columns = make_columns([records], header, sample_rows(data))
    return _Preview(records, header, columns, {len(cells) for cells in data[:-1] if cells != [""]})
