"""Answering every line, or every table row, of some files."""

from collections.abc import Callable, Iterator, Sequence

from sentcnn.errors import SentCNNError
from sentcnn.jobs.predict.answers import Answers, Request
from sentcnn.jobs.predict.blocks import Block, line_blocks, table_blocks
from sentcnn.jobs.predict.csv_output import CsvOutput
from sentcnn.jobs.predict.jsonl_output import FIELDS, JsonLinesOutput
from sentcnn.jobs.predict.names import with_taken_names
from sentcnn.jobs.predict.threads import write_in_order
from sentcnn.jobs.predict.tsv_output import TsvOutput
from sentcnn.reading.lines import display_name, read_line_blocks
from sentcnn.system.listener import Listener

# The limits of one block
MOST_ROWS = 8192
MOST_EXPLAINED_ROWS = 64
MOST_OUTPUT_BYTES = 4 << 20

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".xlsx", ".parquet")


def predict_files(
    request: Request,
    sources: Sequence[str],
    write: Callable[[bytes], None],
    *,
    output_format: str,
    text_column: str | None,
    encoding: str | None,
    highlight: Callable[[str], str] | None,
    threads: int,
    listener: Listener,
) -> None:
    """`-` is standard input. With `text_column` the sources are tables, else a text a line."""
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
        if text_column is None:
            if source.lower().removesuffix(".gz").endswith(TABLE_SUFFIXES):
                listener.notice(
                    f"Each line of {source} is taken as a text. For a table, pass --text-column."
                )
            return ["text"], line_blocks(read_line_blocks(source, encoding, listener), most_rows)

        from sentcnn.reading.tables import read_text_table  # plain lines need not wait for it

        table = read_text_table(source, text_column, encoding, listener)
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


def _rows_in_a_block(request: Request) -> int:
    candidate_bytes = 64 + max(map(len, request.labels))
    fitting = MOST_OUTPUT_BYTES // (request.most_candidates * candidate_bytes)
    return max(1, min(fitting, MOST_EXPLAINED_ROWS if request.explain else MOST_ROWS))
