"""Answering every line, or every table row, of some files."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from sentcnn.errors import SentCNNError
from sentcnn.jobs.predict.answers import Answers, Request
from sentcnn.jobs.predict.blocks import Block, line_blocks, table_blocks
from sentcnn.jobs.predict.csv_output import CsvOutput
from sentcnn.jobs.predict.jsonl_output import FIELDS, JsonLinesOutput
from sentcnn.jobs.predict.names import with_taken_names
from sentcnn.jobs.predict.threads import write_in_order
from sentcnn.jobs.predict.tsv_output import TsvOutput
from sentcnn.reading.layout import Layout
from sentcnn.reading.lines import display_name, read_line_blocks
from sentcnn.system.listener import Listener

if TYPE_CHECKING:
    from sentcnn.reading.texts import TextTable

# The limits of one block
MOST_ROWS = 8192
MOST_EXPLAINED_ROWS = 64
MOST_OUTPUT_BYTES = 4 << 20

TEXT_TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl")
BINARY_TABLE_SUFFIXES = (".xlsx", ".parquet", ".zip")


def predict_files(
    request: Request,
    sources: Sequence[str],
    write: Callable[[bytes], None],
    *,
    output_format: str,
    layout: Layout,
    highlight: Callable[[str], str] | None,
    threads: int,
    listener: Listener,
) -> None:
    """Each source is a table or has a text on each line. `-` is standard input."""
    layout = layout.with_saved(request.predictor.model.training.get("layout"))
    output: TsvOutput | JsonLinesOutput | CsvOutput
    if output_format == "tsv":
        output = TsvOutput(request, highlight)
    elif output_format == "jsonl":
        output = JsonLinesOutput(request)
    else:
        output = CsvOutput(request)
    most_rows = _rows_in_a_block(request)

    def open_source(source: str) -> tuple[list[str], Iterator[Block]]:
        """The names of its columns, and its blocks."""
        table = _read(source, layout, listener)
        if isinstance(table, Iterator):
            return ["text"], line_blocks(table, most_rows)
        blocks = table_blocks(table, most_rows)
        if output_format == "jsonl":
            blocks = with_taken_names(blocks, FIELDS, display_name(source), listener)
        return table.names, blocks

    def all_blocks() -> Iterator[Block]:
        header = None
        for source in sources:
            names, blocks = open_source(source)
            if isinstance(output, CsvOutput):
                if header is None:
                    header = names
                    write(output.header(names))
                elif names != header:
                    raise SentCNNError(
                        f"{source} has other columns than {sources[0]}. Predict it apart."
                    )
            yield from blocks

    def answer(block: Block) -> bytes:
        return output.format(block, Answers(request, block))

    write_in_order(all_blocks(), answer, write, threads)


def _read(source: str, layout: Layout, listener: Listener) -> "TextTable | Iterator[bytes]":
    """A table, or blocks of lines."""
    name = source.lower().removesuffix(".gz")
    has_columns = layout.text_columns or layout.delimiter or layout.saved.text_columns
    if has_columns or name.endswith(BINARY_TABLE_SUFFIXES):
        from sentcnn.reading.texts import read_texts  # plain lines need not wait for its import

        texts = read_texts(source, layout, listener)
    else:
        texts = read_line_blocks(source, layout.encoding, listener)
    if isinstance(texts, Iterator) and name.endswith(TEXT_TABLE_SUFFIXES):
        listener.notice(
            f"Each line of {source} is taken as a text. For a table, pass --text-column."
        )
    return texts


def _rows_in_a_block(request: Request) -> int:
    candidate_bytes = 64 + max(map(len, request.labels))
    fitting = MOST_OUTPUT_BYTES // (request.most_candidates * candidate_bytes)
    return max(1, min(fitting, MOST_EXPLAINED_ROWS if request.explain else MOST_ROWS))
