"""sentcnn train"""

from collections.abc import Iterator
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
@options.label_names
@options.teaching
@reading_options.layout
@reading_options.group_column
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
def command(sources: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Train a model on labelled DATA.

    DATA is a file, a folder, - for standard input, or a fetched data set. A folder holds the parts
    of one table, or a file or a folder for each class. Several DATA are joined. DATA may be left
    out with --labels and a teacher, or if the teacher is a text classifier. With only --init and
    --dev, nothing is trained: the model is calibrated, and its thresholds are set, on those rows.
    """
    recalibrates = flags["init"] and flags["dev"]
    if not (sources or recalibrates or flags["teacher"] or flags["label_names"]):
        raise click.UsageError("Missing argument 'DATA'.")
    from sentcnn.jobs.train import train_files

    layout = reading_options.take_layout(flags)
    settings = {name: flags.pop(name) for name in FIELDS}
    with Display() as display:
        summary = train_files(sources, layout, settings, listener=display, **flags)
    if as_json:
        print_json(summary)
        return
    for line in _summary_lines(summary):
        print_text(line)
    print_text(f"Saved {flags['output']} ({flags['output'].stat().st_size / 1e6:.1f} MB)")


def _summary_lines(summary: dict[str, Any]) -> Iterator[str]:
    if summary["teacher"]:
        yield _teacher_line(summary["teacher"])
    parts = [part for part in ("dev", "test") if summary[f"{part}_examples"]]
    for part in parts:
        yield _score_line(summary, part)
        if summary["precision_target"]:
            yield _precision_line(summary, part)
        if part == "dev" and summary["dev_is_biased"]:
            yield (
                "These dev figures, and any threshold, are biased: review chose the rows, mostly "
                "for being hard. To check by a random sample, run `sentcnn review --random`, "
                "label it, and give it as --dev or --test."
            )
    if parts and (weak := _weak_labels(summary[f"{parts[-1]}_weakest_labels"] or [], summary)):
        yield f"weakest labels on the {parts[-1]} rows: {weak}"


def _weak_labels(labels: list[dict[str, Any]], summary: dict[str, Any]) -> str:
    """All of them under a precision target, and otherwise those that are missed half the time."""
    entries = []
    for each in labels:
        if summary["precision_target"] or each["recall"] < 0.5:
            precision = "none" if each["precision"] is None else percent(each["precision"])
            entries.append(
                f"{each['label']} (precision {precision}, recall {percent(each['recall'])})"
            )
    return "; ".join(entries)


def _teacher_line(teacher: dict[str, Any]) -> str:
    phrases = {
        "dev_accuracy": "dev accuracy {:.1%}",
        "dev_accuracy_without": "the CNN alone {:.1%}",
        "dev_spearman": "dev Spearman {:.3f}",
        "dev_spearman_without": "the CNN alone {:.3f}",
        "agreement": "agrees with the student on {:.1%}",
        "share": "share {:.1%} of the targets",
    }
    facts = [
        phrase.format(teacher[name])
        for name, phrase in phrases.items()
        if teacher[name] is not None
    ]
    return f"teacher: {', '.join(facts)}, {teacher['texts']:,} texts"


def _score_line(summary: dict[str, Any], part: str) -> str:
    rows = f"on {summary[f'{part}_examples']:,} rows"
    if part == "dev" and summary["folds"]:
        rows += f", by {summary['folds']}-fold cross-validation"
    elif part == "dev" and summary["refitted"]:
        rows += ", before refitting"
    if summary["task"] == "scores":
        spearman, error = summary[f"{part}_spearman"], summary[f"{part}_mae"]
        return f"{part} Spearman {spearman:.3f}, mean absolute error {error:.3g}, {rows}"
    accuracy, majority, macro, micro = (
        percent(summary[f"{part}_{name}"])
        for name in ("accuracy", "majority", "macro_f1", "micro_f1")
    )
    start = f"micro F1 {micro}, all labels right" if summary["multi_label"] else "accuracy"
    return f"{part} {start} {accuracy} (majority baseline {majority}), macro F1 {macro}, {rows}"


def _precision_line(summary: dict[str, Any], part: str) -> str:
    coverage, precision = summary[f"{part}_coverage"], summary[f"{part}_precision"]
    right = "" if precision is None else f", and {percent(precision)} of the answers are right"
    return (
        f"for a precision of {100 * summary['precision_target']:g}%, "
        f"{percent(coverage)} of the {part} rows are answered{right}"
    )
