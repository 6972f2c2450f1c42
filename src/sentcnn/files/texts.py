"""Streams the records of files that need no labels: for `predict`, and from `--unlabelled`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sentcnn.errors import SentCNNError
from sentcnn.examples import END_OF_TEXT, MAX_DOCUMENT_BYTES, SourcedText
from sentcnn.files.batches import (
    Batch,
    Faults,
    LineBatch,
    SetAside,
    is_utf8,
    join_texts,
    too_long,
    without_faults,
)
from sentcnn.files.formats import check_is_text
from sentcnn.files.layout import NO_FLAGS, Layout
from sentcnn.files.shards import list_shards
from sentcnn.files.source import TABLE_SUFFIXES, Source, display_name, open_source
from sentcnn.system.listener import QUIET, Listener

if TYPE_CHECKING:  # plain lines need not wait for the parsers
    from sentcnn.files.table import Choice, Table


class TextColumns(NamedTuple):
    """The columns of one file, and those that make a record's text."""

    source: Source
    table: "Table | None" = None  # without one, each line is a text, and each batch a `LineBatch`

    @property
    def is_table(self) -> bool:
        return self.table is not None

    @property
    def names(self) -> list[str]:
        """The columns that the records themselves have, without any paths into them."""
        return self.table.own_names if self.table else ["text"]

    @property
    def choice(self) -> "Choice | None":
        """What to read the other shards by, unless this one is plain lines or has no rows."""
        return self.table.choice if self.table else None

    def utf8(self, batch: Batch) -> bytes:
        """Each record's text, followed by `batch.text_end`. It is empty if the record has none."""
        if batch.utf8 is None:
            batch.utf8, _ = self._encode(batch)
        return batch.utf8

    def texts(self, batch: Batch) -> list[str]:
        return [text.decode() for text in self.utf8(batch).split(batch.text_end)[:-1]]

    def checked(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """The records that can be read. The others are set aside, or the first ends the reading."""
        name, limit = self.source.name, self.source.max_text_bytes
        for batch in batches:
            faults: Faults = {}
            if batch.utf8 is None:
                batch.utf8, faults = self._encode(batch)
            if self.table and self.source.set_aside:  # a cut would pass them off as low scores
                keys = [self.table.names[index] for index in self.table.indices]
                for row in batch.lacking(keys):
                    finding = f"{name}, line {batch.lines[row]}: no key {keys[0]!r}."
                    faults[row] = SentCNNError(f"{finding} Add it, or check --text-column.")
            if len(batch.utf8) > limit:
                sizes = enumerate(map(len, batch.utf8.split(batch.text_end)))
                faults |= {
                    row: too_long(name, batch.lines[row], limit) for row, n in sizes if n > limit
                }
            yield from without_faults(batch, faults, self.source.set_aside)

    def _encode(self, batch: Batch) -> tuple[bytes, Faults]:
        names, indices = (self.table.names, self.table.indices) if self.table else ([], [0])
        columns = [batch.encode_column(names, index, self.source.name) for index in indices]
        if len(columns) == 1:
            return columns[0]
        cells = [[cell.decode() for cell in utf8.split(END_OF_TEXT)] for utf8, _ in columns]
        faults = {row: error for _, found in columns for row, error in found.items()}
        return END_OF_TEXT.join(map(str.encode, join_texts(cells))), faults


def read_texts(
    path: str | Path,
    layout: Layout,
    listener: Listener = QUIET,
    choice: "Choice | None" = None,
    set_aside: SetAside | None = None,
    max_text_bytes: int = MAX_DOCUMENT_BYTES,
) -> tuple[TextColumns, Iterator[Batch]]:
    """What `predict` reads: a table's records, or else every line as soon as it has arrived.

    `choice` is that of an earlier shard. `set_aside` gets the rows that cannot be read. Without it
    the first is an error, but in plain lines bytes that do not decode become U+FFFD.
    """
    flagged = bool(layout.text_columns or layout.delimiter)
    source = open_source(path, layout.encoding, wait_until_full=flagged or str(path) != "-")
    source.set_aside, source.max_text_bytes = set_aside, max_text_bytes
    is_table = flagged or source.is_packed_table or source.suffix in TABLE_SUFFIXES
    may_be_records = str(path) != "-" and _may_be_records(source.head)
    if is_table or may_be_records or layout.saved.text_columns:
        from sentcnn.files import table

        if is_table or table.has_known_columns(source, layout, may_be_records):
            opened = table.open_table(source, layout, listener, choice)
            return (columns := TextColumns(source, opened)), columns.checked(opened.batches)
    check_is_text(source, only_binary=str(path) == "-")
    lines = source.line_batches(cr_may_end_lines=False)
    columns = TextColumns(source)
    return columns, columns.checked(lines if set_aside else _bad_bytes_replaced(lines, listener))


def read_unlabelled(
    sources: Iterable[str | Path], layout: Layout = NO_FLAGS, listener: Listener = QUIET
) -> Iterator[SourcedText]:
    """The texts of files or folders that have a text a line or are tables, without the blank ones.

    `layout` was given for the labelled files, so its columns apply only to tables that have them.
    """
    from sentcnn.files import table

    saved = replace(layout.saved, delimiter=layout.delimiter or layout.saved.delimiter)
    layout = replace(layout, label_columns=(), delimiter=None, saved=saved)
    for path in sources:
        choice = None
        for number, shard in enumerate(list_shards(path, listener)):
            source = open_source(shard.path, layout.encoding)
            batches: Iterator[Batch]
            if (choice and source.suffix in TABLE_SUFFIXES) or table.is_table(source, layout):
                opened = table.open_table(source, layout, listener, choice, flags_may_miss=True)
                columns, batches = TextColumns(source, opened), opened.batches
                choice = choice or opened.choice
            else:
                check_is_text(source)
                if number == 0:
                    listener.notice(f"{display_name(path)}: a text on each line")
                columns, batches = TextColumns(source), source.line_batches()
            for batch in columns.checked(batches):
                for line, cell in zip(batch.lines, columns.texts(batch), strict=True):
                    if text := cell.strip():
                        yield SourcedText(text, source.name, line)


def _may_be_records(head: bytes) -> bool:
    """Whether a file may have JSON, a header or fastText's labels. Knowing it takes longer."""
    return bool(re.match(rb"[\xef\xbb\xbf\s\[]*\{|.*[\t,;]", head[:1000])) or b"__label__" in head


def _bad_bytes_replaced(batches: Iterable[LineBatch], listener: Listener) -> Iterator[LineBatch]:
    """The lines in valid UTF-8. The first line with bad bytes gets a notice."""
    for batch in batches:
        if not is_utf8(batch.data):
            line = batch.lines[min(batch.encode_column((), 0, batch.name)[1])]
            listener.notice(
                f"{batch.name}, line {line}: undecodable bytes. Does it need --encoding?"
            )
            listener = QUIET
            data = batch.data.decode(errors="replace").encode()
            batch = LineBatch(batch.lines, data, batch.name, batch.encoding)  # its lines have moved
        batch.utf8 = batch.data
        yield batch
