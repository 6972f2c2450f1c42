"""Streams the records of files that need no labels: for `predict`, and from `--unlabelled`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sentcnn.reading.batches import Batch, LineBatch, check_length, join_texts
from sentcnn.reading.examples import MAX_TEXT_BYTES, SourcedText
from sentcnn.reading.layout import NO_FLAGS, Layout
from sentcnn.reading.source import Source, open_source
from sentcnn.system.listener import QUIET, Listener


class TextColumns(NamedTuple):
    """The columns of one file, and those that make a record's text."""

    file: str
    names: list[str]
    indices: list[int]  # into `names`
    is_table: bool  # if not, each line is a text, and each batch a `LineBatch`

    def texts(self, batch: Batch) -> list[str]:
        """The text of each record, which is empty if it has none."""
        texts = join_texts([batch.column(self.names, index) for index in self.indices])
        return [check_length(t, self.file, n) for t, n in zip(texts, batch.lines, strict=True)]


def read_texts(
    path: str | Path, layout: Layout, listener: Listener = QUIET
) -> tuple[TextColumns, Iterator[Batch]]:
    """What `predict` reads: a table's records, or else every line as soon as it has arrived.

    A source is a table if a flag says so, if it is a binary one, or if it has the text columns
    that training was given. In plain lines, bytes that do not decode become U+FFFD.
    """
    flagged = bool(layout.text_columns or layout.delimiter)
    source = open_source(path, layout.encoding, wait_until_full=flagged)
    may_be_table = flagged or layout.saved.text_columns or source.is_packed_table
    if may_be_table and (table := _as_table(source, layout, listener, guess=False)):
        return table
    if source.suffix in (".csv", ".tsv", ".jsonl"):
        listener.notice(
            f"Each line of {source.name} is taken as a text. For a table, pass --text-column."
        )
    return _plain_columns(source), _with_bad_bytes_replaced(source, listener)


def read_unlabelled(
    sources: Iterable[str | Path], layout: Layout = NO_FLAGS, listener: Listener = QUIET
) -> Iterator[SourcedText]:
    """The texts of files that have a text a line or are tables, without the blank ones.

    `layout` was given for the labelled files, so its columns apply only to tables that have them.
    """
    saved = replace(layout.saved, delimiter=layout.delimiter or layout.saved.delimiter)
    layout = replace(layout, label_columns=(), delimiter=None, saved=saved)
    for path in sources:
        source = open_source(path, layout.encoding)
        table = _as_table(source, layout, listener, guess=True)
        if table is None:
            listener.notice(f"{source.name}: a text on each line")
        columns, batches = table or (_plain_columns(source), source.line_batches())
        for batch in batches:
            for line, cell in zip(batch.lines, columns.texts(batch), strict=True):
                if text := cell.strip():
                    yield SourcedText(text, source.name, line)


def _as_table(
    source: Source, layout: Layout, listener: Listener, guess: bool
) -> tuple[TextColumns, Iterator[Batch]] | None:
    from sentcnn.reading.table import open_text_table  # plain lines need not wait for the parsers

    if (opened := open_text_table(source, layout, listener, guess)) is None:
        return None
    table, texts = opened
    indices = [column.index for column in texts]
    return TextColumns(source.name, table.names, indices, is_table=True), table.batches


def _plain_columns(source: Source) -> TextColumns:
    return TextColumns(source.name, ["text"], [0], is_table=False)


def _with_bad_bytes_replaced(source: Source, listener: Listener) -> Iterator[LineBatch]:
    """The source's lines in valid UTF-8. The first line with bad bytes gets a notice."""
    reported = False

    def report(line: int) -> None:
        nonlocal reported
        if not reported:
            reported = True
            listener.notice(
                f"{source.name}, line {line}: undecodable bytes. Does it need --encoding?"
            )

    if source.has_many_zeros():
        report(1)
    for batch in source.line_batches(MAX_TEXT_BYTES, cr_may_end_lines=False):
        try:
            if not batch.data.isascii():
                batch.data.decode()
        except UnicodeDecodeError as error:
            report(batch.lines[batch.data.count(b"\n", 0, error.start)])
            batch.data = batch.data.decode(errors="replace").encode()
        yield batch
