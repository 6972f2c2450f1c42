"""sentcnn evaluate"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sentcnn.cli import options, reading_options
from sentcnn.cli.display import Display, print_json, print_table, print_text

if TYPE_CHECKING:
    from sentcnn.jobs.evaluate.tables import Table, Tables

# The terminal shows the top of each table; the report and the JSON have the rest.
MAX_LABELS = 100
MAX_EXAMPLES = 10
LONGEST_CELL = 200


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
    "--report",
    type=click.Path(path_type=Path),
    metavar="FILE.html",
    help="Also write a self-contained page with plots and marked mistakes.",
)
@reading_options.layout
@options.threads
@options.as_json
def command(model: Path, data: str, as_json: bool, **flags: Any) -> None:
    """Score a model on labelled DATA, and show its mistakes.

    DATA is a file, a folder, - or a fetched data set, whose test rows are used if it has any.
    """
    from sentcnn.jobs.evaluate.run import evaluate_files

    layout = reading_options.take_layout(flags)
    with Display() as display:
        summary, tables = evaluate_files(model, data, layout, listener=display, **flags)
    if as_json:
        print_json(summary)
    else:
        _print_tables(tables)


def _print_tables(tables: "Tables") -> None:
    _print_sentences(tables.headline)
    if tables.moved_labels:
        click.echo()
        _print_sentences(tables.verdict)
        _print_top(tables.moved_labels, MAX_LABELS)
    _print_top(tables.thresholds, len(tables.thresholds.rows))
    _print_top(tables.labels, MAX_LABELS)
    if tables.answered_labels:
        _print_top(tables.answered_labels, MAX_LABELS)
    _print_top(tables.confusion, MAX_EXAMPLES)
    _print_top(tables.mistakes, MAX_EXAMPLES)


def _print_sentences(sentences: list[str]) -> None:
    for sentence in sentences:
        print_text(sentence)


def _print_top(table: "Table", most_rows: int) -> None:
    if not table.rows:
        return
    cut = f" (the first {most_rows}; --report has more)" if len(table.rows) > most_rows else ""
    click.echo()
    _print_sentences([f"{table.title}{cut}:"])
    rows = [[cell[:LONGEST_CELL] for cell in row] for row in table.rows[:most_rows]]
    print_table(table.headers, rows)
