"""sentcnn evaluate"""

from pathlib import Path
from typing import Any

import click

from sentcnn.cli import options
from sentcnn.cli.display import Display, print_json, print_table, print_text

# The terminal shows the top of each table; the report and the JSON have the rest.
MAX_ROWS = 100
MAX_ROWS_OF_MISTAKES = 10
MAX_TEXT_CHARACTERS = 500


@click.command("evaluate")
@options.model
@click.argument("data")
@click.option(
    "--against",
    type=click.Path(path_type=Path),
    metavar="MODEL",
    help="Also score this model, and test whether the two really differ.",
)
@click.option(
    "--score",
    metavar="LABEL",
    help="Also give this label's precision and recall at each cut of its probability.",
)
@click.option(
    "--report",
    type=click.Path(path_type=Path),
    metavar="FILE.html",
    help="Also write a self-contained page with plots and marked mistakes.",
)
@options.layout
@options.threads
@options.as_json
def command(model: Path, data: str, as_json: bool, **flags: Any) -> None:
    """Score a model on labelled DATA, and show its mistakes.

    DATA is a file, a folder, - or a fetched data set, whose test rows are used if it has any.
    """
    from sentcnn.jobs.evaluate.run import evaluate_files

    layout = options.take_layout(flags)
    with Display() as display:
        summary, found = evaluate_files(model, data, layout, listener=display, **flags)
    for sentence in found.shortfalls:
        print_text(sentence, err=as_json)
    if as_json:
        print_json(summary)
        return
    for sentence in found.headline:
        print_text(sentence)
    if found.verdict:
        click.echo()
    for sentence in found.verdict:
        print_text(sentence)
    for name, (title, headers, rows, *_) in found.sections.items():
        most = MAX_ROWS_OF_MISTAKES if name in ("confusion", "mistakes") else MAX_ROWS
        if len(rows) > most:
            title += f" (the first {most}; --report has more)"
        if rows:
            click.echo()
            print_text(f"{title}:")
            print_table(headers, [[*cells, _excerpt(last)] for *cells, last in rows[:most]])


def _excerpt(text: str) -> str:
    """The start of a document, marked as such, so that one mistake does not fill the screen."""
    if len(text) <= MAX_TEXT_CHARACTERS:
        return text
    return f"{text[:MAX_TEXT_CHARACTERS]}... (--report has all {len(text):,} characters)"
