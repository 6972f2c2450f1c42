"""What the commands show: progress and notices on stderr, results on stdout."""

import json
import sys
from collections.abc import Sequence
from typing import Any, Self

import click

from sentcnn.system.listener import MEASURE_NAMES as MEASURE_NAMES
from sentcnn.system.listener import Listener, epoch_line
from sentcnn.system.progress import ProgressBar, terminal_width
from sentcnn.text.safe import printable

WIDTH_OUTSIDE_A_TERMINAL = 200
LARGE_BYTES = 50e6


class Display(Listener):
    """A live bar in a terminal. Elsewhere, a line for each tenth of a large file."""

    def __init__(self) -> None:
        self._in_terminal = sys.stderr.isatty()
        self._bar = ProgressBar()
        self._tenths_reported: dict[str, int] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._bar.close()

    def notice(self, message: str) -> None:
        with self._bar.hidden():
            print_text(message, err=True)

    def epoch(self, record: dict[str, Any], measure: str | None) -> None:
        if self._in_terminal and record["epoch"] > 25 and record["epoch"] % 10:
            return  # a hundred short epochs would push the data checks off the screen
        self.notice(epoch_line(record, measure))

    def progress(self, task: str, done: int, total: int, *, in_bytes: bool = False) -> None:
        if self._in_terminal:
            self._bar.update(printable(task), done, total, in_bytes)
        elif in_bytes and total >= LARGE_BYTES:
            tenths = 10 * done // total
            if tenths > self._tenths_reported.get(task, 0):
                self._tenths_reported[task] = tenths
                self.notice(f"{task}: {done / 1e6:,.0f} of {total / 1e6:,.0f} MB")


def percent(share: float) -> str:
    return f"{100 * share:.1f}%"


def print_text(text: str, err: bool = False) -> None:
    """Print one line of text. In a terminal it wraps at spaces, so that no word is broken."""
    text, stream = printable(text), sys.stderr if err else sys.stdout
    if stream.isatty():
        from sentcnn.cli.tables import wrap

        text = "\n".join(wrap(text, terminal_width(stream)))
    click.echo(text, err=err)


def print_json(result: dict[str, Any]) -> None:
    click.echo(json.dumps(result, indent=2))


def print_table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Columns of numbers are set to the right. No cell is cut or read as markup."""
    from sentcnn.cli.tables import table_lines  # `predict` need not wait for its imports

    terminal = sys.stdout.isatty()
    width = terminal_width(sys.stdout) if terminal else WIDTH_OUTSIDE_A_TERMINAL
    headers, *rows = ([printable(cell) for cell in row] for row in (headers, *rows))
    click.echo("\n".join(table_lines(headers, rows, width, must_fit=terminal)))
