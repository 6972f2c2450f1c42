"""sentcnn train"""

from pathlib import Path
from typing import Any

import click

from sentcnn.cli import options
from sentcnn.cli.display import Display, print_json, print_text


@click.command("train")
@click.argument("sources", nargs=-1, metavar="[DATA]...")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    default="model.pt",
    help="The model file to write (default: model.pt).",
)
@click.option(
    "--dev", metavar="DATA", help="Rows that choose the epoch and calibrate; never trained on."
)
@click.option("--test", metavar="DATA", help="Rows to score the finished model on.")
@options.vectors
@click.option(
    "--init",
    type=click.Path(path_type=Path),
    metavar="MODEL",
    help="Go on from this model, with new rows, words and labels.",
)
@options.label_names
@options.teaching
@options.layout
@options.group_column
@options.engine
@options.flag(
    "--device",
    group=options.HARDWARE,
    default="cpu",
    metavar="D",
    help="cpu (the default), cuda or mps. With a teacher, only the teacher goes there.",
)
@options.threads
@options.as_json
@options.settings()
def command(output: Path, as_json: bool, **flags: Any) -> None:
    """Train a model on labelled DATA.

    DATA is a file, a folder, - for standard input, or a fetched data set. A folder holds the parts
    of one table, or a file or a folder for each class. Several DATA are joined. DATA may be left
    out with --labels and a teacher, or if the teacher is a text classifier. With only --init and
    --dev, nothing is trained: the model is calibrated, and its thresholds are set, on those rows.
    """
    recalibrates = flags["init"] and flags["dev"]
    if not (flags["sources"] or recalibrates or flags["teacher"] or flags["label_names"]):
        raise click.UsageError("Missing argument 'DATA'.")
    from sentcnn.jobs.request import Request
    from sentcnn.jobs.train import train_files

    layout = options.take_layout(flags)
    with Display() as display:
        summary, shortfalls, lines = train_files(Request.of_flags(flags, layout, display), output)
    for sentence in shortfalls:
        print_text(sentence, err=as_json)
    if as_json:
        print_json(summary)
        return
    for line in lines:
        print_text(line)
    print_text(f"Saved {output} ({output.stat().st_size / 1e6:.1f} MB)")
