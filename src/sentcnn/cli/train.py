"""sentcnn train"""

import signal
from pathlib import Path
from typing import Any

import click

import sentcnn
from sentcnn.cli import options, reading_options
from sentcnn.cli.display import Display, percent, print_json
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
    data: str, output: Path, dev: str | None, test: str | None, as_json: bool, **flags: Any
) -> None:
    """Train a model on labelled DATA.

    DATA is a file, a folder with one file a class, - for standard input, or a fetched data set.
    """
    from sentcnn.jobs.data import read_splits
    from sentcnn.jobs.evaluate.evaluation import training_summary
    from sentcnn.system.files import check_writable
    from sentcnn.training.fit import Interrupted

    check_writable(output, inputs=[data, dev, test, flags["vectors"]])
    layout = reading_options.take_layout(flags)
    with Display() as display:
        init = flags["init"] = flags["init"] and sentcnn.load(flags["init"])
        rows = read_splits(data, dev, test, layout, init.labels if init else (), display)
        pair = (rows.dev.texts, rows.dev.labels) if rows.dev else None
        try:
            classifier = sentcnn.train(
                rows.train.texts, rows.train.labels, dev=pair, _listener=display, **flags
            )
        except Interrupted as interrupted:
            _save(interrupted.classifier, output)
            display.notice(f"Interrupted. Saved the best model so far to {output}")
            raise
        _save(classifier, output)
    summary = {"model": str(output), **training_summary(classifier, rows.train, rows.test)}
    if as_json:
        print_json(summary)
        return
    for part in ("dev", "test"):
        if summary[f"{part}_examples"]:
            click.echo(_score_line(summary, part))
    click.echo(printable(f"Saved {output} ({output.stat().st_size / 1e6:.1f} MB)"))


def _save(classifier: "sentcnn.Classifier", path: Path) -> None:
    """A Ctrl-C in these last seconds would throw the whole run away, so it is ignored."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        classifier.save(path)
    finally:
        signal.signal(signal.SIGINT, handler)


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
