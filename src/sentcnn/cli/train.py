"""sentcnn train"""

from pathlib import Path
from typing import Any

import click

from sentcnn.cli import options, reading_options
from sentcnn.cli.display import Display, percent, print_json, print_text
from sentcnn.settings import FIELDS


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
@options.teaching
@reading_options.layout
@options.engine
@click.option(
    "--device",
    default="cpu",
    metavar="D",
    help="cpu (the default), cuda or mps. With a teacher, only the teacher goes there.",
)
@options.threads
@options.as_json
@options.settings()
def command(
    sources: tuple[str, ...],
    output: Path,
    dev: str | None,
    test: str | None,
    init: Path | None,
    teacher: str | None,
    unlabelled: tuple[str, ...],
    teacher_texts: int | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Train a model on labelled DATA.

    DATA is a file, a folder with a file or a folder for each class, - for standard input, or a
    fetched data set. Several are joined. It may be left out if the teacher is a text classifier.
    """
    if not sources and teacher is None:
        raise click.UsageError("Missing argument 'DATA'.")
    from sentcnn.jobs.data import read_splits, read_teaching
    from sentcnn.jobs.prepare import prepare_job
    from sentcnn.jobs.train import train_and_save, training_summary
    from sentcnn.model.file import read_model
    from sentcnn.system.files import check_writable

    vector_file = flags["vectors"] if Path(flags["vectors"] or "").is_file() else None
    check_writable(output, inputs=[*sources, dev, test, vector_file, teacher, *unlabelled])
    layout = reading_options.take_layout(flags)
    given = {name: flags.pop(name) for name in FIELDS}
    with Display() as display:
        initial_model = read_model(init) if init else None
        if initial_model:
            layout = layout.with_saved(initial_model.training.get("layout"))
        known_labels = initial_model.labels if initial_model else ()
        rows = read_splits(sources, dev, test, layout, known_labels, display)
        layout = layout.with_saved(rows.layout)
        device = flags["device"]
        teaching = read_teaching(teacher, unlabelled, teacher_texts, device, layout, display)
        teaching = teaching and teaching.for_data(rows)
        job = prepare_job(
            given,
            teaching=teaching,
            initial_model=initial_model,
            texts=rows.train.texts,
            listener=display,
            **flags,
        )
        model = train_and_save(job, teaching, rows, output)
    summary = {"model": str(output), **training_summary(job, model, rows)}
    if as_json:
        print_json(summary)
        return
    if summary["teacher"]:
        print_text(_teacher_line(summary["teacher"]))
    for part in ("dev", "test"):
        if summary[f"{part}_examples"]:
            print_text(_score_line(summary, part))
            if job.settings.precision:
                print_text(_precision_line(summary, part))
    print_text(f"Saved {output} ({output.stat().st_size / 1e6:.1f} MB)")


def _teacher_line(teacher: dict[str, Any]) -> str:
    phrases = {
        "dev_accuracy": "dev accuracy {}",
        "dev_accuracy_without": "the CNN alone {}",
        "agreement": "agrees with the student on {}",
        "share": "share {}",
    }
    facts = [
        phrase.format(percent(teacher[name]))
        for name, phrase in phrases.items()
        if teacher[name] is not None
    ]
    return f"teacher: {', '.join(facts)}, {teacher['texts']:,} texts"


def _score_line(summary: dict[str, Any], part: str) -> str:
    accuracy, majority, macro, micro = (
        percent(summary[f"{part}_{name}"])
        for name in ("accuracy", "majority", "macro_f1", "micro_f1")
    )
    when = ""
    if part == "dev" and summary["folds"]:
        when = f", by {summary['folds']}-fold cross-validation"
    elif part == "dev" and summary["refitted"]:
        when = ", before refitting"
    start = f"micro F1 {micro}, all labels right" if summary["multi_label"] else "accuracy"
    return (
        f"{part} {start} {accuracy} (majority baseline {majority}), macro F1 {macro}, "
        f"on {summary[f'{part}_examples']:,} rows{when}"
    )


def _precision_line(summary: dict[str, Any], part: str) -> str:
    coverage, precision = summary[f"{part}_coverage"], summary[f"{part}_precision"]
    right = "" if precision is None else f", and {percent(precision)} of the answers are right"
    return (
        f"at the threshold {summary['threshold']:.3f}, "
        f"{percent(coverage)} of the {part} rows are answered{right}"
    )
