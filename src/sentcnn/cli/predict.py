"""sentcnn predict"""

import math
import os
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from sentcnn.cli import options
from sentcnn.cli.display import Display, print_json, print_text
from sentcnn.errors import SentCNNError
from sentcnn.system.escaping import printable, printable_json
from sentcnn.system.files import check_stdout
from sentcnn.system.process import END_OF_INPUT_KEYS

SCORING = "Scoring and filtering"


def _finite(context: click.Context, flag: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):  # nan passes every test of a range
        raise click.BadParameter(f"{value} is not a finite number.")
    return value


def _name(context: click.Context, flag: click.Parameter, value: str | None) -> str | None:
    if value is not None and not (value.strip() and value.isprintable()):
        raise click.BadParameter(f"{value!r} is not a usable name.")
    return value


_number = partial(click.option, type=float, metavar="X", callback=_finite)
_filter = partial(options.flag, group=SCORING, type=float, metavar="X", callback=_finite)


@click.command("predict")
@options.model
@click.argument("files", nargs=-1, metavar="[FILE|FOLDER]...", type=click.Path(allow_dash=True))
@click.option(
    "-o",
    "--output",
    metavar="FOLDER",
    callback=_name,
    help="Write each file again here, in its own format, with the answers added. A second run "
    "does only what is missing.",
)
@click.option(
    "--top-k", type=click.IntRange(min=1), metavar="K", help="Give the K likeliest labels."
)
@_number(
    "--threshold",
    type=click.FloatRange(0, 1),
    metavar="P",
    help="Leave the label empty where its probability is under P (default: the model's own).",
)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["tsv", "jsonl", "csv"]),
    help="The format of standard output (default: tsv). jsonl and csv give a table's rows back.",
)
@click.option(
    "--field", metavar="NAME", callback=_name, help="The name of the added label or score."
)
@click.option("--explain", is_flag=True, help="Add the phrases that decided each answer.")
@options.flag(
    "--score",
    group=SCORING,
    metavar="LABEL",
    help="Answer with one number: this label's probability.",
)
@_filter("--keep-above", help="Keep only the rows that score X or more.")
@_filter("--keep-below", help="Keep only the rows that score under X.")
@_filter(
    "--keep-top",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="FRACTION",
    help="Keep about this fraction of the rows: those that score highest in all the files.",
)
@options.text_layout
@options.engine
@options.threads_option(
    help="Cores to use (default: all that are usable, but at most 8 for one file or stream).",
)
@options.flag(
    "--scheduler",
    group=options.HARDWARE,
    metavar="ADDRESS",
    help="With -o, send the files to a Dask cluster.",
)
@click.option("--json", "as_json", is_flag=True, help="With -o, print the summary as JSON.")
def command(
    model: Path,
    files: tuple[str, ...],
    output: str | None,
    output_format: str | None,
    engine: str,
    threads: int | None,
    scheduler: str | None,
    as_json: bool,
    **others: Any,
) -> None:
    """Label or score the texts of files, folders, URLs or a pipe.

    Prints label<TAB>probability, or a score, for each line or each row of a table.
    """
    from sentcnn.core.inference.predictor import Predictor
    from sentcnn.files.formats.delimited_writer import CsvWriter
    from sentcnn.files.formats.json_writer import JsonWriter
    from sentcnn.files.formats.lines import LineWriter
    from sentcnn.files.shards import list_shards
    from sentcnn.jobs.predict.answers import Flags, ask
    from sentcnn.jobs.predict.stream import Meter, Worker, predict_to_stream
    from sentcnn.system.threads import thread_count, usable_cores

    layout = options.take_layout(others)
    flags = Flags(**others)
    _check_combination(flags, output, output_format, scheduler, as_json)
    sources = files or ("-",)
    check_stdout([model, *sources])
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # or torch starts a team in each of our threads

    with Display() as display:
        predictor = Predictor.load(model, engine, display)
        question = ask(predictor, flags, layout)
        if output or flags.keep_top:
            from sentcnn.jobs.predict import corpus
            from sentcnn.jobs.predict.pool import ModelFile, Pool

            cores = threads or usable_cores()
            pool = Pool(predictor, ModelFile.of(model, engine), cores, scheduler, display)
        if output:
            summary = corpus.predict_to_folder(pool, question, sources, output)
            _show(summary, output, as_json)
            return
        shards = [shard for source in sources for shard in list_shards(source, display)]
        if flags.keep_top:
            question = corpus.with_cut(pool, question, shards)
        if not files and sys.stdin.isatty():
            display.notice(f"Type a text on each line. {END_OF_INPUT_KEYS} ends.")
        display.visible &= not sys.stdout.isatty()  # the answers would run into the bar
        if sys.stdout.isatty() and output_format in (None, "tsv"):
            question = replace(question, highlight=_highlight)
        writer = {"jsonl": JsonWriter, "csv": CsvWriter}.get(output_format or "", LineWriter)
        worker = Worker(predictor, question, thread_count(threads), Meter(shards, display))
        predict_to_stream(worker, shards, writer, partial(_print, output_format), display)


def _check_combination(
    flags: Any, output: str | None, output_format: str | None, scheduler: str | None, as_json: bool
) -> None:
    if output and output_format:
        raise click.UsageError("-o writes each file in its own format. Drop --format.")
    if as_json and not output:
        raise click.UsageError("--json is the summary of -o. For the answers, use --format jsonl.")
    if scheduler and not output:
        raise click.UsageError("--scheduler needs -o, with a folder that the workers can reach.")
    if flags.keep_top and (flags.keep_above, flags.keep_below) != (None, None):
        raise click.UsageError("--keep-top finds its own cut. Drop --keep-above and --keep-below.")
    if None not in (flags.keep_above, flags.keep_below) and flags.keep_above >= flags.keep_below:
        raise click.UsageError("--keep-above must be under --keep-below, or no row would be kept.")


def _highlight(phrase: str, is_in_favour: bool) -> str:
    return click.style(phrase, fg="green" if is_in_favour else "red", bold=True, underline=True)


def _print(output_format: str | None, output: bytes) -> None:
    """CSV and JSON pass control characters on, so a terminal gets them as escapes."""
    if output_format == "csv" and sys.stdout.isatty():
        output = "\n".join(map(printable, output.decode().split("\r\n"))).encode()
    elif output_format == "jsonl" and sys.stdout.isatty():
        output = printable_json(output.decode()).encode()
    sys.stdout.buffer.write(output)
    sys.stdout.buffer.flush()


def _show(summary: Any, output: str, as_json: bool) -> None:
    if as_json:
        print_json(summary.to_json())
    else:
        for line in summary.describe(output):
            print_text(line)
    if failures := summary.failures:
        several = f"{len(failures):,} files failed. The first: " if len(failures) > 1 else ""
        raise SentCNNError(several + failures[0])
