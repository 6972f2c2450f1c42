"""sentcnn label"""

from pathlib import Path
from typing import Any

import click

from sentcnn.cli import options
from sentcnn.cli.display import Display, print_json, print_table, print_text
from sentcnn.errors import SentCNNError
from sentcnn.labelling import DEFAULT_COUNT, DEFAULT_JOBS, DEFAULT_MODEL

MAX_SHOWN_ROWS, MAX_CELL_CHARACTERS = 20, 200


@click.command("label")
@click.argument("sources", nargs=-1, required=True, metavar="TEXTS...")
@click.option(
    "--labels",
    "names",
    required=True,
    metavar="FILE",
    help="The classes, or the scores of a rubric: one on each line, which a tab and a "
    "description may follow.",
)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    metavar="LABELS.csv",
    help="The file to write, or to go on with.",
)
@click.option(
    "--model",
    metavar="NAME",
    help="The chat model at --url, or else an NLI model's name or folder "
    f"(default: {DEFAULT_MODEL}).",
)
@click.option(
    "--url",
    metavar="URL",
    help="An OpenAI-compatible server, such as http://localhost:11434/v1. Its key is "
    "SENTCNN_API_KEY.",
)
@click.option("--instructions", metavar="FILE", help="More of the policy, for a chat model.")
@click.option(
    "--count",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"Texts to label (default: {DEFAULT_COUNT:,}, or every blank of a review).",
)
@click.option("--multi-label", is_flag=True, help="Give each text every label that applies.")
@click.option(
    "--jobs",
    type=click.IntRange(1, 256),
    default=DEFAULT_JOBS,
    metavar="N",
    help=f"Requests to --url at once (default: {DEFAULT_JOBS}).",
)
@options.layout
@options.as_json
def command(sources: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Have a slow model label a sample of TEXTS, for `sentcnn train`.

    A second run asks only about the texts that LABELS.csv lacks. If TEXTS have true labels, it
    shows how often the model agrees. Given the CSV of `sentcnn review`, it fills in the blanks.
    """
    from sentcnn.jobs.label import Order, label_files, read_policy

    layout, files = options.take_layout(flags), (flags.pop("names"), flags.pop("instructions"))
    count = flags.pop("count")
    with Display() as display:
        policy = read_policy(*files, flags.pop("multi_label"), layout, display)
        report = label_files(
            Order(policy, listener=display, **flags), sources, layout, count, files
        )
    if as_json:
        print_json(report)
    else:
        _print_report(report)
    if report["failed"]:
        raise SentCNNError("some texts have no row yet. Run the same command again.")
    if policy.is_rubric:
        print_text(
            "To learn these labels as numbers, give `sentcnn train` --task scores.", err=True
        )


def _print_report(report: dict[str, Any]) -> None:
    from sentcnn.jobs.review.entries import cell

    print_text(
        f"{report['output']}: {report['labelled']:,} of {report['texts']:,} texts have a label "
        f"({report['asked']:,} asked now)"
    )
    if len(classes := report["classes"].items()) <= MAX_SHOWN_ROWS:
        print_table(["label", "texts"], [[name, f"{count:,}"] for name, count in classes])
    if report["checked"]:
        line = f"It agrees with {report['agreement']:.1%} of {report['checked']:,} true labels"
        if "spearman" in report:
            line += f"; Spearman {report['spearman']:.3f}, mean error {report['mae']:.3g}"
        print_text(line)
    if shown := report["disagreements"][:MAX_SHOWN_ROWS]:
        rows = [[cell(*item)[:MAX_CELL_CHARACTERS] for item in each.items()] for each in shown]
        print_table(["text", "true label", "answer"], rows)
    if more := len(report["disagreements"]) - len(shown):
        print_text(f"--json lists {more:,} more.")
