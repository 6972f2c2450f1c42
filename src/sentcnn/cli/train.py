"""sentcnn train"""

from pathlib import Path
from typing import Any

import click

from sentcnn.cli import options, reading_options
from sentcnn.cli.display import Display, percent, print_json
from sentcnn.settings import FIELDS
from sentcnn.text.safe import printable


@click.command("train")
@click.argument("data")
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
@reading_options.layout
@options.engine
@click.option("--device", default="cpu", metavar="D", help="cpu (the default), cuda or mps.")
@options.threads
@options.as_json
@options.settings()
def command(
    data: str,
    output: Path,
    dev: str | None,
    test: str | None,
    init: Path | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Train a model on labelled DATA.

    DATA is a file, a folder with one file a class, - for standard input, or a fetched data set.
    """
    from sentcnn.jobs.data import read_splits
    from sentcnn.jobs.prepare import prepare_job
    from sentcnn.jobs.train import train_and_save, training_summary
    from sentcnn.model.file import read_model
    from sentcnn.system.files import check_writable

    vector_file = flags["vectors"] if Path(flags["vectors"] or "").is_file() else None
    check_writable(output, inputs=[data, dev, test, vector_file])
    layout = reading_options.take_layout(flags)
    given = {name: flags.pop(name) for name in FIELDS}
    with Display() as display:
        initial_model = read_model(init) if init else None
        known_labels = initial_model.labels if initial_model else ()
        rows = read_splits(data, dev, test, layout, known_labels, display)
        job = prepare_job(
            given, initial_model=initial_model, texts=rows.train.texts, listener=display, **flags
        )
        model = train_and_save(job, rows, output)
    summary = {"model": str(output), **training_summary(job, model, rows)}
    if as_json:
        print_json(summary)
        return
    for part in ("dev", "test"):
        if summary[f"{part}_examples"]:
            click.echo(_score_line(summary, part))
    click.echo(printable(f"Saved {output} ({output.stat().st_size / 1e6:.1f} MB)"))


def _score_line(summary: dict[str, Any], part: str) -> str:
    accuracy, majority, macro, micro = (
        percent(summary[f"{part}_{name}"])
        for name in ("accuracy", "majority", "macro_f1", "micro_f1")
    )
    when = ", before refitting" if part == "dev" and summary["refitted"] else ""
    start = f"micro F1 {micro}, all labels right" if summary["multi_label"] else "accuracy"
    return (
        f"{part} {start} {accuracy} (majority baseline {majority}), macro F1 {macro}, "
        f"on {summary[f'{part}_examples']:,} rows{when}"
    )
