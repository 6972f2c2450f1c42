"""What the commands show: progress and notices on stderr, results on stdout."""

import json
import os
import sys
import textwrap
import time
from collections.abc import Sequence
from typing import Any

import click

from sentcnn.system.escaping import printable
from sentcnn.system.listener import ProgressBar, describe_amount, describe_epoch

SECONDS_BETWEEN_LOG_LINES = 15
WIDTH_OUTSIDE_A_TERMINAL = 200
MIN_COLUMN_WIDTH = 7  # with its padding; rich would squeeze a narrower column to nothing


class Display(ProgressBar):
    """The commands' listener. It shows a bar in a terminal, and elsewhere a line now and then."""

    def __init__(self) -> None:
        super().__init__(visible=sys.stderr.isatty())
        self._logged_at = time.monotonic()
        self._has_logged_an_epoch = False
        self._latest_progress = self._latest_epoch = ""

    def notice(self, message: str) -> None:
        with self.hidden():
            print_text(message, err=True)

    def progress(self, task: str, done: int, total: int, *, in_bytes: bool = False) -> None:
        if self.visible:
            super().progress(printable(task), done, total, in_bytes=in_bytes)
        elif done >= total:
            self._latest_progress = self._latest_epoch = ""
        else:
            self._latest_progress = f"{task}: {describe_amount(done, total, in_bytes)}"
            if time.monotonic() - self._logged_at >= SECONDS_BETWEEN_LOG_LINES:
                self._log_progress()

    def epoch(self, record: dict[str, Any], measure: str | None) -> None:
        super().epoch(record, measure)
        self._latest_epoch = describe_epoch(record, measure)
        if not self.visible and not self._has_logged_an_epoch:
            self._has_logged_an_epoch = True
            self._log_progress()

    def _log_progress(self) -> None:
        self._logged_at = time.monotonic()
        self.notice(", ".join(filter(None, (self._latest_progress, self._latest_epoch))))


def print_text(text: str, err: bool = False) -> None:
    """Print a line to stdout, or with `err` to stderr. In a terminal it wraps at spaces."""
    text, stream = printable(text), sys.stderr if err else sys.stdout
    if stream.isatty():
        # rich would break a long path or URL over lines, and it could then not be copied.
        width = os.get_terminal_size(stream.fileno()).columns or 80
        text = textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False)
    click.echo(text, err=err)


def print_json(result: dict[str, Any]) -> None:
    click.echo(json.dumps(result, indent=2))


def print_table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a table to stdout, with numbers on the right. No cell is cut or read as markup."""
    # `predict` prints no table, and must not wait for these imports.
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for at, header in enumerate(headers):
        is_numeric = at > 0 and not any(row[at].strip("0123456789+-±.,% s") for row in rows)
        table.add_column(
            Text(printable(header)), justify="right" if is_numeric else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))

    console = Console(force_terminal=False, force_jupyter=False, color_system=None)
    width = console.width if sys.stdout.isatty() else WIDTH_OUTSIDE_A_TERMINAL
    console.width = max(width, MIN_COLUMN_WIDTH * len(headers))
    with console.capture() as lines:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in lines.get().splitlines()))
