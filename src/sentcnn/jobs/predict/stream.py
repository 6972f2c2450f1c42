"""Answering every line, or every table row, of some files."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path
from typing import Any, cast

from sentcnn.errors import SentCNNError
from sentcnn.jobs.predict.answers import Answers, Request
from sentcnn.jobs.predict.blocks import in_order, line_blocks, row_blocks
from sentcnn.jobs.predict.outputs import Csv, JsonLines, Tsv
from sentcnn.system.listener import Listener

MOST_ROWS = 4096
MOST_PROBABILITIES = 1 << 20  # in one block
TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".xlsx", ".parquet", ".gz")


@dataclass(frozen=True)
class Block:
    texts: list[str]
    names: list[str] | None = None  # of a table's columns
    rows: list[list[str]] | None = None


def predict_files(
    request: Request,
    sources: Sequence[str],
    write: Callable[[str], None],
    *,
    output_format: str,
    text_column: str | None,
    encoding: str | None,
    highlight: Callable[[str], str] | None,
    threads: int,
    listener: Listener,
) -> None:
    """`-` is standard input. With `text_column` the sources are tables, else a text a line."""
    most = min(MOST_ROWS, MOST_PROBABILITIES // len(request.predictor.model.labels))
    most = min(most, 64) if request.explain else most  # explanations are large
    tsv, jsonl, csv = Tsv(request, highlight), JsonLines(request), Csv(request)

    def blocks() -> Iterator[Block]:
        first_names = None
        for source in sources:
            if text_column is None:
                names, found = ["text"], _lines(source, encoding, most, listener)
            else:
                names, found = _table(source, text_column, encoding, most, listener)
            if output_format == "csv" and first_names is None:
                write(csv.header(first_names := names))
            elif output_format == "csv" and names != first_names:
                raise SentCNNError(
                    f"{source} has other columns than {sources[0]}. Predict it apart."
                )
            yield from found

    def work(block: Block) -> str:
        answers = Answers(request, block.texts)
        if output_format == "csv":
            return csv(answers, block.rows or [[text] for text in block.texts])
        return tsv(answers) if output_format == "tsv" else jsonl(answers, _records(block))

    in_order(blocks(), work, write, threads)


def _lines(source: str, encoding: str | None, most: int, listener: Listener) -> Iterator[Block]:
    if source.lower().endswith(TABLE_SUFFIXES):
        listener.notice(
            f"Each line of {source} is taken as a text. For a table, pass --text-column."
        )
    name = "standard input" if source == "-" else source
    with nullcontext(sys.stdin.buffer) if source == "-" else Path(source).open("rb") as file:
        stream = cast(BufferedIOBase, file)
        yield from map(Block, line_blocks(stream, name, encoding or "utf-8-sig", most, listener))


def _table(
    source: str, text_column: str, encoding: str | None, most: int, listener: Listener
) -> tuple[list[str], Iterator[Block]]:
    from sentcnn.reading.tables import read_text_table  # plain lines need not wait for it

    table = read_text_table(source, text_column, encoding, listener)
    return table.names, (
        Block([row[table.text_index] for row in rows], table.names, rows)
        for rows in row_blocks(table.rows, most)
    )


def _records(block: Block) -> list[dict[str, Any]] | None:
    """A table's rows as JSON objects. Those read from JSON Lines keep their own types."""
    if block.names is None or block.rows is None:
        return None
    # Spreadsheets allow two columns of one name; an object does not.
    names = [
        f"{name} ({at + 1})" if name in block.names[:at] else name
        for at, name in enumerate(block.names)
    ]
    return [
        getattr(row, "original", None) or dict(zip(names, row, strict=True)) for row in block.rows
    ]
