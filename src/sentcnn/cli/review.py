"""sentcnn review"""

import sys
from typing import Any

import click

from sentcnn.cli import options
from sentcnn.cli.display import Display, print_json, print_table, print_text

MAX_CELL_CHARACTERS = 200
TITLES = {"suspects": "Labels that may be wrong", "to_label": "Texts worth labelling"}


@click.command("review")
@click.argument("sources", nargs=-1, metavar="[DATA]...")
@options.unlabelled
@click.option(
    "--top",
    type=click.IntRange(1, 10_000),
    default=100,
    metavar="N",
    help="Most rows in each list (default: 100).",
)
@click.option(
    "--random",
    is_flag=True,
    help="List a random sample of the unlabelled texts instead, to label for --dev or --test.",
)
@click.option(
    "--task", type=click.Choice(["classes", "scores"]), help="What the labels are, as for train."
)
@options.teacher
@options.label_names
@options.vectors
@options.layout
@options.group_column
@options.threads
@options.as_json
def command(top: int, random: bool, as_json: bool, **flags: Any) -> None:
    """List doubtful labels in DATA, and the best texts to label next.

    Sent to a file, the lists are one CSV. Correct or fill in its column `label`, and give it to
    `sentcnn train` after DATA. With --teacher or --random, DATA may be left out.
    """
    if not (flags["sources"] or flags["teacher"] or flags["label_names"] or random):
        raise click.UsageError("Missing argument 'DATA'.")
    from sentcnn.jobs.request import Request
    from sentcnn.jobs.review.entries import as_csv
    from sentcnn.jobs.review.run import review

    layout = options.take_layout(flags)
    with Display() as display:
        lists = review(Request.of_flags(flags, layout, display), top, at_random=random)
        display.notice(". ".join(f"{TITLES[name]}: {len(lists[name]):,}" for name in lists))
    if as_json:
        print_json(lists)
    elif sys.stdout.isatty():
        _print_lists(lists)
    else:
        click.echo(as_csv(lists["suspects"] + lists["to_label"]), nl=False)


def _print_lists(lists: dict[str, list[dict[str, Any]]]) -> None:
    from sentcnn.jobs.review.entries import cell

    for name, entries in lists.items():
        if entries:
            print_text(f"{TITLES[name]}:")
            keys = list({key: None for each in entries for key in each})
            rows = [[cell(k, each.get(k))[:MAX_CELL_CHARACTERS] for k in keys] for each in entries]
            print_table(keys, rows)
            click.echo()
    print_text("To correct them in a spreadsheet, run this again with: > review.csv", err=True)
