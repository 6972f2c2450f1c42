"""sentcnn evaluate"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sentcnn.cli import options
from sentcnn.cli.display import Display, print_json, print_table, print_text

if TYPE_CHECKING:
    from sentcnn.jobs.evaluate.tables import Table, Tables

# The terminal shows the top of each table; the report and the JSON have the rest.
MAX_ROWS = 100
MAX_MISTAKES = 10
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
        summary, tables = evaluate_files(model, data, layout, listener=display, **flags)
    if as_json:
        print_json(summary)
        for sentence in tables.shortfalls:
            print_text(sentence, err=True)
    else:
        _print_tables(tables)


def _print_tables(tables: "Tables") -> None:
    for sentence in tables.shortfalls + tables.headline:
        print_text(sentence)
    if tables.verdict:
        click.echo()
    for sentence in tables.verdict:
        print_text(sentence)
    _print_top(tables.moved_labels, MAX_ROWS)
    _print_top(tables.cuts, MAX_ROWS)
    _print_top(tables.thresholds, MAX_ROWS)
    _print_top(tables.labels, MAX_ROWS)
    _print_top(tables.confusion, MAX_MISTAKES)
    mistakes = [[*cells, _excerpt(text)] for *cells, text in tables.mistakes.rows]
    _print_top(tables.mistakes._replace(rows=mistakes), MAX_MISTAKES)


def _print_top(table: "Table | None", max_rows: int) -> None:
    """Print a table's title and its first rows, if it has any."""
    if table and table.rows:
        more = f" (the first {max_rows}; --report has more)" if len(table.rows) > max_rows else ""
        click.echo()
        print_text(f"{table.title}{more}:")
        print_table(table.headers, table.rows[:max_rows])


def _excerpt(text: str) -> str:
    """The start of a document, marked as such, so that one mistake does not fill the screen."""
    if len(text) <= MAX_TEXT_CHARACTERS:
        return text
    return f"{text[:MAX_TEXT_CHARACTERS]}... (--report has all {len(text):,} characters)"
