"""sentcnn evaluate"""

from pathlib import Path
from typing import Any

import click

from sentcnn.cli import options, reading_options
from sentcnn.cli.display import Display, percent, print_json, print_table

MOST_MATRIX_LABELS = 8
SHOWN = 10


@click.command("evaluate")
@options.model
@click.argument("data")
@click.option(
    "--report",
    type=click.Path(path_type=Path),
    metavar="FILE.html",
    help="Also write a self-contained page with plots and marked mistakes.",
)
@reading_options.layout
@options.as_json
def command(model: Path, data: str, report: Path | None, as_json: bool, **layout: Any) -> None:
    """Score a model on labelled DATA, and show its mistakes.

    DATA is a file, a folder, - or a fetched data set, whose test rows are used if it has any.
    """
    from sentcnn.inference.predictor import Predictor
    from sentcnn.jobs.data import read_held_out
    from sentcnn.jobs.evaluate.evaluation import Evaluation
    from sentcnn.jobs.evaluate.report import write_report
    from sentcnn.system.files import check_writable

    if report:
        check_writable(report, inputs=[model, data])
    with Display() as display:
        predictor = Predictor.load(model, listener=display)
        examples = read_held_out(
            data, "test", reading_options.take_layout(layout), predictor.model.labels, display
        )
        evaluation = Evaluation(predictor, examples)
        if report:
            write_report(evaluation, f"{model.name} on {Path(data).name}", report)
            display.notice(f"Wrote {report}")
    if as_json:
        print_json(evaluation.summary())
    else:
        _print_summary(evaluation.summary(), evaluation.multi_label)


def _print_summary(summary: dict[str, Any], multi_label: bool) -> None:
    from sentcnn.jobs.evaluate.evaluation import top_confusions

    low, high = map(percent, summary["accuracy_interval"])
    name = "all labels right" if multi_label else "accuracy"
    click.echo(
        f"{summary['examples']:,} rows: {name} {percent(summary['accuracy'])} "
        f"(95% interval {low} to {high})"
    )
    micro = f", micro F1 {percent(summary['micro_f1'])}" if multi_label else ""
    click.echo(f"macro F1 {percent(summary['macro_f1'])}{micro}\n")
    print_table(
        ["label", "precision", "recall", "F1", "rows"],
        [
            [
                label,
                *(percent(row[key]) for key in ("precision", "recall", "f1")),
                f"{row['support']:,}",
            ]
            for label, row in summary["per_label"].items()
        ],
    )
    labels, confusion = list(summary["per_label"]), summary["confusion"]
    click.echo()
    if len(labels) <= MOST_MATRIX_LABELS:
        rows = [
            [true, *(str(row.get(label, 0)) for label in labels)] for true, row in confusion.items()
        ]
        print_table(["true \\ predicted", *labels], rows)
    else:
        rows = [
            [true, given, str(count)] for true, given, count in top_confusions(confusion, SHOWN)
        ]
        print_table(["true", "taken for", "rows"], rows)
    if mistakes := summary["mistakes"][:SHOWN]:
        click.echo("\nThe most confident mistakes:")
        rows = [
            [
                ", ".join(each["true"]),
                ", ".join(each["predicted"]),
                f"{each['probability']:.3f}",
                each["text"][:200],
            ]
            for each in mistakes
        ]
        print_table(["true", "predicted", "probability", "text"], rows)
