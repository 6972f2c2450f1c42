"""A table that needs no labels: whether a file is one, and which of its columns hold the texts."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from enum import IntEnum

from sentcnn.errors import SentCNNError
from sentcnn.files.batches import Batch
from sentcnn.files.columns import Column, choose_texts, list_columns, named_columns, saved_columns
from sentcnn.files.formats.json_rows import DOCUMENT_START, JsonBatch, JsonRecords
from sentcnn.files.layout import SAMPLE_LINES, TEXT_NAMES, Layout, SavedLayout, has_name
from sentcnn.files.source import TABLE_SUFFIXES, Source
from sentcnn.files.table import Header, Table, make_columns, sample_rows
from sentcnn.system.listener import QUIET, Listener

FEW_ROWS = 32  # enough to confirm the columns of the first shard


class Evidence(IntEnum):
    """That a file is a table rather than a text on each line, from the weakest to the strongest."""

    NONE = 0
    SHAPE = 1  # prose has commas too, so it takes known names, tabs, or a table's suffix
    RECORDS = 2  # JSON, fastText's format, or a header on top that names a text
    TRAINED = 3  # the text columns of training, under a header on top


def table_evidence(source: Source, layout: Layout) -> Evidence:
    """What the first block shows. It may end in the middle of a row."""
    start = source.head_text()
    try:
        table = Table(
            Source(source.name, source.suffix, iter([start.encode()]), None), layout, QUIET
        )
        table.sample_first(SAMPLE_LINES)
        table.sample = table.sample.take(range(min(table.sample.faults, default=len(table.sample))))
    except SentCNNError:
        table = None
    if table is None or not sample_rows(table.sample.cells):  # as a JSON array longer than that
        return Evidence.RECORDS if DOCUMENT_START.match(start) else Evidence.NONE
    records, header = table.records, _find_header(table, None)
    rows = table.sample.cells[header.first_data_row :]
    columns = make_columns([records], header, sample_rows(rows))
    widths = {len(cells) for cells in rows[:-1] if cells != [""]}
    trained = saved_columns(columns, layout.saved.text_columns, layout.saved)
    names_a_text = has_name(header.names, TEXT_NAMES)
    has_header_on_top = header.named and header.first_data_row <= 1 and len(header.names) > 1
    if has_header_on_top and trained:
        return Evidence.TRAINED
    if records.names is not None or (has_header_on_top and names_a_text and len(widths) <= 1):
        return Evidence.RECORDS
    has_suffix = source.suffix in TABLE_SUFFIXES
    if header.named and (trained or names_a_text or named_columns(columns, layout.text_columns)):
        has_shape = has_suffix or len(header.names) > 1
    else:
        is_regular = records.delimiter is not None and widths <= {len(header.names)}
        has_shape = is_regular and (has_suffix or records.delimiter not in (",", ";"))
    return Evidence.SHAPE if has_shape else Evidence.NONE


class TextTable:
    """A table that is streamed. `first` has the columns of an earlier shard, which it shares."""

    def __init__(
        self,
        source: Source,
        layout: Layout,
        listener: Listener,
        first: SavedLayout | None,
        choose: Callable[[list[Column], Layout, str], list[Column]] = choose_texts,
    ) -> None:
        if first:
            saved = replace(layout.saved, delimiter=first.delimiter or layout.saved.delimiter)
            layout = replace(
                layout, text_columns=layout.text_columns or first.text_columns, saved=saved
            )
        table = Table(source, layout, listener)
        self.records = records = table.records
        if first and records.names is not None:
            table.sample_first(FEW_ROWS)
        if not (first and set(first.text_columns) <= set(records.names or ())):
            table.sample_first()
        faults = table.sample.faults
        if faults and not sample_rows(table.sample.cells):
            raise faults[min(faults)]
        header = _find_header(table, first)
        self.batches = table.batches(header)
        self.header_record = b""  # the header as it came, if the file has one
        if header.first_data_row:
            self.header_record = table.sample.original(header.first_data_row - 1)
        self.names = header.names  # with any paths into the records' own columns
        self.indices: list[int] = []  # into `names`: the columns that make a text
        self.saved: SavedLayout | None = None  # what to read the other shards by
        rows = table.sample.cells[header.first_data_row :]
        if not header.names or not rows:
            self.batches = _no_rows(self.batches, source.name)
            return

        columns = make_columns([records], header, sample_rows(rows))
        # A few lists among strings are faults of their rows, and not of the column.
        columns = [replace(c, compound=c.compound and _holds_brackets(c)) for c in columns]
        try:
            texts = choose(columns, layout, source.name)
        except SentCNNError as error:
            raise faults.get(0, error) from None  # the row that cannot be read may be the header
        self.indices = [column.index for column in texts]
        keys = tuple(self.names[index] for index in self.indices)
        if first is None:
            shown = list_columns(texts, " and ")
            listener.notice(f"{source.name}: {header.description}; text in {shown}")
        elif isinstance(records, JsonRecords):  # its first rows may lack some of the keys
            self.names = list(dict.fromkeys([*first.header_names, *header.names]))
            self.indices = list(map(self.names.index, keys))
        self.saved = SavedLayout(
            text_columns=keys,
            delimiter=records.delimiter,
            header_names=tuple(self.names) if header.named else (),
            column_count=len(self.names),
        )

    def require_keys(self, batch: Batch) -> Batch:
        """The batch, in which a row of JSON that has none of the texts' keys is now a fault."""
        if isinstance(batch, JsonBatch):
            batch.require_keys([self.names[index] for index in self.indices])
        return batch


def choose_unlabelled(columns: list[Column], layout: Layout, name: str) -> list[Column]:
    """`choose_texts`, where the flags were given for the labelled files and so may not fit."""
    if not named_columns(columns, layout.text_columns):
        with suppress(SentCNNError):
            return choose_texts(columns, replace(layout, text_columns=()), name)
    return choose_texts(columns, layout, name)


def _find_header(table: Table, first: SavedLayout | None) -> Header:
    layout, sample = table.layout, sample_rows(table.sample.cells)
    # As flags, the names that we expect mark their row as the header.
    if len(sample) == 1 and has_name(sample[0], TEXT_NAMES):
        layout = replace(layout, text_columns=tuple(sample[0]))
    elif not layout.text_columns and layout.saved.header_names:
        layout = replace(layout, text_columns=layout.saved.text_columns)
    header = table.find_header(layout)
    if not first or table.records.names is not None or first.column_count != len(header.names):
        return header
    # A file that was cut up has one header, and a first row that stands out may still be data.
    if header.named and (first.header_names or has_name(header.names, TEXT_NAMES)):
        return header
    names = list(first.header_names) or [f"column {n + 1}" for n in range(first.column_count)]
    return Header(names, bool(first.header_names), 0, len(names), table.records.format)


def _no_rows(batches: Iterator[Batch], name: str) -> Iterator[Batch]:
    """Nothing, unless the file goes on after all."""
    for _ in batches:
        raise SentCNNError(f"{name} has no columns in its first rows. Check that it is a table.")
    yield from ()


def _holds_brackets(column: Column) -> bool:
    return column.mean(lambda value: value[:1] in "[{") > 0.5
