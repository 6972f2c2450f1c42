"""sentcnn predict"""

import math
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from sentcnn.cli import options, reading_options
from sentcnn.cli.display import Display
from sentcnn.system.escaping import printable
from sentcnn.system.files import check_stdout
from sentcnn.system.streams import END_OF_INPUT_KEYS


def _not_nan(context: click.Context, flag: click.Parameter, value: float | None) -> float | None:
    if value is not None and math.isnan(value):  # it passes every test of a range
        raise click.BadParameter("nan is not in the range 0<=x<=1.")
    return value


@click.command("predict")
@options.model
@click.argument("files", nargs=-1, metavar="[FILE]...", type=click.Path(allow_dash=True))
@click.option(
    "--top-k", type=click.IntRange(min=1), metavar="K", help="Give the K likeliest labels."
)
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    metavar="P",
    callback=_not_nan,
    help="Leave the label empty where its probability is under P (default: the model's own).",
)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["tsv", "jsonl", "csv"]),
    default="tsv",
    help="The output's format (default: tsv). jsonl and csv give a table's rows back.",
)
@click.option("--explain", is_flag=True, help="Add the phrases that decided each answer.")
@reading_options.text_layout
@options.engine
@options.threads
def command(
    model: Path,
    files: tuple[str, ...],
    top_k: int | None,
    threshold: float | None,
    output_format: str,
    explain: bool,
    engine: str,
    threads: int | None,
    **layout_flags: Any,
) -> None:
    """Label each line of the FILEs, or of standard input.

    Prints label<TAB>probability, one line for each line read. With --text-column, the FILEs
    are tables and each row gets a line.
    """
    from sentcnn.inference.predictor import Predictor
    from sentcnn.jobs.predict.answers import Request
    from sentcnn.jobs.predict.stream import predict_files
    from sentcnn.jobs.predict.writers import CsvWriter, JsonLinesWriter, TsvWriter, Writer
    from sentcnn.system.threads import thread_count

    sources = files or ("-",)
    check_stdout([model, *sources])
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # or torch starts a team in each of our threads
    terminal = sys.stdout.isatty()
    highlight = partial(click.style, fg="green", bold=True, underline=True)
    writers: dict[str, Callable[..., Writer]] = {
        "tsv": partial(TsvWriter, highlight=highlight if terminal else None),
        "jsonl": JsonLinesWriter,
        "csv": CsvWriter,
    }

    def write(output: bytes) -> None:
        if terminal and output_format == "csv":  # the one format that passes control characters on
            output = "\n".join(map(printable, output.decode().split("\r\n"))).encode()
        sys.stdout.buffer.write(output)
        sys.stdout.buffer.flush()

    with Display() as display:
        predictor = Predictor.load(model, engine, display)
        if not files and sys.stdin.isatty():
            display.notice(f"Type a text on each line. {END_OF_INPUT_KEYS} ends.")
        predict_files(
            Request(predictor, top_k, threshold, explain),
            sources,
            writers[output_format],
            write,
            layout=reading_options.take_layout(layout_flags),
            threads=thread_count(threads),
            listener=display,
        )
