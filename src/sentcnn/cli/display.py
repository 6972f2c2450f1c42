"""What the commands show: progress and notices on stderr, results on stdout."""

import json
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import click

from sentcnn.system.listener import Listener
from sentcnn.text.safe import printable

if TYPE_CHECKING:
    from rich.progress import Progress

MEASURE_NAMES = {"accuracy": "accuracy", "macro_f1": "macro F1", "micro_f1": "micro F1"}


class Display(Listener):
    """A live bar in a terminal, plain lines elsewhere. rich is imported only to draw."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
        self._task = ""
        self._tenths = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._end_task()

    def notice(self, message: str) -> None:
        if self._bar:
            self._bar.console.print(
                printable(message), markup=False, emoji=False, highlight=False, soft_wrap=True
            )
        else:
            click.echo(printable(message), err=True)

    def epoch(self, record: dict[str, Any], measure: str | None) -> None:
        if sys.stderr.isatty() and record["epoch"] > 25 and record["epoch"] % 10:
            return  # a hundred short epochs would push the data checks off the screen
        score = (
            f"  dev {MEASURE_NAMES[measure]} {percent(record[f'dev_{measure}'])}" if measure else ""
        )
        loss, seconds = record["loss"], record["seconds"]
        self.notice(f"epoch {record['epoch']:2}  loss {loss:.4f}{score}  {seconds:.1f} s")

    def progress(self, task: str, done: int, total: int, *, in_bytes: bool = False) -> None:
        if task != self._task:
            self._end_task()
            self._task = task
            if sys.stderr.isatty():
                self._bar = _start_bar(task, done, in_bytes)
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=done, total=total)
        elif in_bytes and total >= 50e6 and 10 * done // total > self._tenths:
            self._tenths = 10 * done // total
            self.notice(f"{task}: {done / 1e6:,.0f} of {total / 1e6:,.0f} MB")
        if done == total:
            self._end_task()

    def _end_task(self) -> None:
        if self._bar:
            self._bar.stop()
        self._bar, self._task, self._tenths = None, "", 0


def _start_bar(task: str, done: int, in_bytes: bool) -> "Progress":
    from rich import progress
    from rich.console import Console

    amounts = [progress.DownloadColumn(), progress.TransferSpeedColumn()]
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        *(amounts if in_bytes else [progress.TaskProgressColumn()]),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
    bar.add_task(printable(task), completed=done)
    bar.start()
    return bar


def percent(share: float) -> str:
    return f"{100 * share:.1f}%"


def print_json(result: dict[str, Any]) -> None:
    click.echo(json.dumps(result, indent=2))


def print_table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Columns of numbers are set to the right. No cell is cut or read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for at, header in enumerate(headers):
        numbers = at > 0 and all(not row[at].strip("0123456789+-±.,% s") for row in rows)
        table.add_column(
            Text(printable(header)), justify="right" if numbers else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 200)
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))
