"""Streams the texts of files that need no labels: for `predict`, and from `--unlabelled`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from sentcnn.examples import END_OF_TEXT, MAX_DOCUMENT_BYTES, SourcedText
from sentcnn.files.batches import Batch, join_texts, too_long, until_fault
from sentcnn.files.formats import check_is_text
from sentcnn.files.formats.lines import plain_lines, replace_bad_bytes
from sentcnn.files.layout import NO_FLAGS, Layout, SavedLayout
from sentcnn.files.shards import list_shards
from sentcnn.files.source import JSON_SUFFIXES, TABLE_SUFFIXES, Source, display_name, open_source
from sentcnn.system.listener import QUIET, Listener

if TYPE_CHECKING:  # plain lines need not wait for the parsers
    from sentcnn.files.text_table import TextTable

OPENING_BYTES = 2000
# What a file begins with if it may have JSON, a header or fastText's labels
MAY_BE_RECORDS = re.compile(rb"[\xef\xbb\xbf\s\[]*\{|.*[\t,;]")


class Texts:
    """The records of one file, and their texts. Without a `table`, each line is a text."""

    def __init__(
        self, source: Source, batches: Iterator[Batch], table: "TextTable | None" = None
    ) -> None:
        self.source, self.table, self.is_table = source, table, table is not None
        self.batches: Iterator[Batch] = map(self._check, batches)
        self.names = ["text"]  # the records' own columns, without any paths into them
        self.saved = table.saved if table else None  # what to read the other shards by
        if table:
            self.names = [name for name in table.names if name not in table.records.paths]

    def utf8(self, batch: Batch) -> bytes:
        """Each record's text, followed by `batch.text_end`. It is empty if the record has none."""
        if batch.utf8 is None:
            names, indices = (self.table.names, self.table.indices) if self.table else ([], [0])
            columns = [batch.encode_column(names, index) for index in indices]
            batch.utf8 = columns[0] if len(columns) == 1 else _join_columns(columns)
        return batch.utf8

    def texts(self, batch: Batch) -> list[str]:
        return [text.decode() for text in self.utf8(batch).split(batch.text_end)[:-1]]

    def openings(self, batch: Batch, rows: list[int]) -> list[str]:
        """At most OPENING_BYTES of each of the texts at these positions."""
        texts = self.utf8(batch).split(batch.text_end, max(rows) + 1)
        return [texts[row][:OPENING_BYTES].decode(errors="ignore") for row in rows]

    def _check(self, batch: Batch) -> Batch:
        """Find the texts, and with them the last of the faults."""
        utf8, limit = self.utf8(batch), self.source.max_text_bytes
        if len(utf8) > limit:
            for row, text in enumerate(utf8.split(batch.text_end)):
                if len(text) > limit:
                    batch.faults[row] = too_long(self.source.name, batch.lines[row], limit)
        return batch


def read_texts(
    path: str | Path,
    layout: Layout,
    listener: Listener = QUIET,
    first: SavedLayout | None = None,
    max_text_bytes: int = MAX_DOCUMENT_BYTES,
    keeps_faults: bool = False,
) -> Texts:
    """What `predict` reads: a table's records, or else every line as soon as it has arrived.

    `first` has the columns of an earlier shard. Unless the batches are to keep their faults, the
    first is an error, but in plain lines bytes that do not decode become U+FFFD.
    """
    flagged, is_pipe = bool(layout.text_columns or layout.delimiter), str(path) == "-"
    source = open_source(path, layout.encoding, wait_until_full=flagged or not is_pipe)
    source.max_text_bytes, source.cuts_long_lines = max_text_bytes, keeps_faults
    if flagged or _is_table(source, layout, is_pipe):
        from sentcnn.files.text_table import TextTable

        table = TextTable(source, layout, listener, first)
        texts = Texts(source, table.batches, table)
        if keeps_faults:  # a cut would pass rows that lack the text's key off as low scores
            texts.batches = map(table.require_keys, texts.batches)
    else:
        check_is_text(source, only_binary=is_pipe)
        lines = plain_lines(source.line_batches(cr_may_end_lines=False))
        texts = Texts(source, lines if keeps_faults else replace_bad_bytes(lines, listener))
    if not keeps_faults:
        texts.batches = until_fault(texts.batches)
    return texts


def read_unlabelled(
    sources: Iterable[str | Path],
    layout: Layout = NO_FLAGS,
    listener: Listener = QUIET,
    flags_are_theirs: bool = False,
) -> Iterator[SourcedText]:
    """The texts of files or folders that have a text a line or are tables, without the blank ones.

    Unless the `flags_are_theirs`, `layout` was given for the labelled files, so its columns apply
    only to tables that have them.
    """
    from sentcnn.files.columns import choose_texts
    from sentcnn.files.text_table import TextTable, choose_unlabelled, table_evidence

    saved = replace(layout.saved, delimiter=layout.delimiter or layout.saved.delimiter)
    is_flagged = flags_are_theirs and bool(layout.text_columns or layout.delimiter)
    choose, delimiter = (
        (choose_texts, layout.delimiter) if is_flagged else (choose_unlabelled, None)
    )
    layout = replace(layout, label_columns=(), delimiter=delimiter, saved=saved)
    for path in sources:
        first = None
        for number, shard in enumerate(list_shards(path, listener)):
            source = open_source(shard.path, layout.encoding)
            is_named = source.suffix in (TABLE_SUFFIXES if first else JSON_SUFFIXES)
            if is_flagged or is_named or source.is_packed_table or table_evidence(source, layout):
                if first:
                    table = TextTable(source, replace(layout, text_columns=()), listener, first)
                else:
                    table = TextTable(source, layout, listener, None, choose)
                texts, first = Texts(source, table.batches, table), first or table.saved
            else:
                check_is_text(source)
                if number == 0:
                    listener.notice(f"{display_name(path)}: a text on each line")
                texts = Texts(source, plain_lines(source.line_batches()))
            for batch in until_fault(texts.batches):
                for line, cell in zip(batch.lines, texts.texts(batch), strict=True):
                    if text := cell.strip():
                        yield SourcedText(text, source.name, line)


def _is_table(source: Source, layout: Layout, is_pipe: bool) -> bool:
    """A pipe's lines are texts, whatever they look like, unless they have training's columns."""
    if source.is_packed_table or source.suffix in TABLE_SUFFIXES:
        return True
    has_marks = bool(MAY_BE_RECORDS.match(source.head[:1000])) or b"__label__" in source.head
    may_be_records = has_marks and not is_pipe
    if not may_be_records and not layout.saved.text_columns:  # knowing for sure takes longer
        return False
    from sentcnn.files.text_table import Evidence, table_evidence

    needed = Evidence.RECORDS if may_be_records else Evidence.TRAINED
    return table_evidence(source, layout) >= needed


def _join_columns(columns: list[bytes]) -> bytes:
    cells = [[cell.decode() for cell in utf8.split(END_OF_TEXT)] for utf8 in columns]
    return END_OF_TEXT.join(map(str.encode, join_texts(cells)))
