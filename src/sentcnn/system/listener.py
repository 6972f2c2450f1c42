"""How the work reports notices and progress. It never prints, but calls a `Listener`."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from rich.progress import Progress

LOGGER = logging.getLogger("sentcnn")
MEASURE_NAMES = {
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
    "micro_f1": "micro F1",
    "spearman": "Spearman",
}
SECONDS_BETWEEN_DRAWINGS = 0.2
MAX_BAR_COLUMNS = 100


class Listener:
    """Receives notices and progress. This base class ignores them."""

    def notice(self, message: str) -> None:
        """Something the user should know, as one line of plain text."""

    def warning(self, message: str) -> None:
        """A notice that even a program with no logging set up should show."""
        self.notice(message)

    def progress(self, task: str, done: int, total: int, *, in_bytes: bool = False) -> None:
        """`done` of the work's `total` units are finished, and `task` names its current stage.

        Equal numbers end the work. With `in_bytes`, the units are bytes.
        """

    def epoch(self, record: dict[str, Any], measure: str | None) -> None:
        """An epoch has ended. `record` has `epoch`, `loss` and, given a measure, its dev score."""


QUIET = Listener()


def format_names(names: Iterable[str], limit: int = 5) -> str:
    """Up to `limit` of the names, quoted, and the number of the others."""
    names = list(names)
    shown = ", ".join(repr(name[:40]) for name in names[:limit])
    return shown + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


def format_measure(measure: str, value: float) -> str:
    return f"{value:.3f}" if measure == "spearman" else f"{value:.1%}"


def describe_epoch(record: dict[str, Any], measure: str | None, *, brief: bool = False) -> str:
    """For example "epoch 3, loss 0.412, dev accuracy 81.0%". `brief` omits the measure's name."""
    text = f"epoch {record['epoch']}, loss {record['loss']:.3f}"
    if measure is None:
        return text
    name = "dev" if brief else f"dev {MEASURE_NAMES[measure]}"
    return f"{text}, {name} {format_measure(measure, record[f'dev_{measure}'])}"


def describe_amount(done: int, total: int, in_bytes: bool) -> str:
    """For example "40%", or "120 of 300 MB"."""
    return f"{done / 1e6:,.0f} of {total / 1e6:,.0f} MB" if in_bytes else f"{100 * done // total}%"


class ProgressBar(Listener):
    """One bar on stderr, with the stage, the time left and the latest epoch.

    Use it in a `with` block, which erases the bar after an error too. rich lays out the line and
    estimates the time. A carriage return redraws it, since in a notebook rich's own live display
    needs ipywidgets.
    """

    def __init__(self, *, visible: bool) -> None:
        self.visible = visible
        self._bar: Progress | None = None
        self._stage = self._epoch = self._line = ""
        self._drawn_at = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._close()

    def epoch(self, record: dict[str, Any], measure: str | None) -> None:
        self._epoch = describe_epoch(record, measure, brief=True)

    def progress(self, task: str, done: int, total: int, *, in_bytes: bool = False) -> None:
        if not self.visible or done >= total:
            self._close()
            return
        now = time.monotonic()
        if task == self._stage and now - self._drawn_at < SECONDS_BETWEEN_DRAWINGS:
            return
        self._stage, self._drawn_at = task, now
        bar = self._bar = self._bar or _rich_bar(done, total)
        bar.update(
            bar.task_ids[0],
            description=task,
            completed=done,
            total=total,
            amount=describe_amount(done, total, in_bytes),
            epoch=self._epoch,
        )
        with bar.console.capture() as rendered:
            bar.console.print(bar.get_renderable(), width=_line_width(bar))
        # In a narrow terminal the epoch wraps, and only its start is shown.
        self._draw(rendered.get().partition("\n")[0])

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Erase the bar while the block writes whole lines."""
        line = self._line
        self._draw("")
        yield
        self._draw(line)

    def _close(self) -> None:
        self._draw("")
        self._bar = None
        self._stage = self._epoch = ""

    def _draw(self, line: str) -> None:
        """Write over the last line. All have the same width, and an empty one erases the bar."""
        if self._bar and line != self._line:
            stderr, blank = self._bar.console.file, " " * _line_width(self._bar)
            stderr.write(f"\r{line}" if line else f"\r{blank}\r")
            stderr.flush()
        self._line = line


def _line_width(bar: "Progress") -> int:
    """The terminal's width less one, since a line that wrapped could not be redrawn."""
    return min(bar.console.width - 1, MAX_BAR_COLUMNS)


def _rich_bar(done: int, total: int) -> "Progress":
    """A rich progress display of one task. It is rendered on request and never started."""
    # `predict` shows no bar, and must not wait for these imports.
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn
    from rich.table import Column

    in_terminal = bool(sys.stderr and sys.stderr.isatty())
    stage = Column(no_wrap=True, overflow="crop", max_width=28)
    bar = Progress(
        TextColumn("{task.description}", markup=False, table_column=stage),
        BarColumn(bar_width=None, table_column=Column(ratio=1)),
        TextColumn("{task.fields[amount]}"),
        TimeRemainingColumn(compact=True, table_column=Column(no_wrap=True)),
        TextColumn("left"),
        TextColumn(" {task.fields[epoch]}", table_column=Column(overflow="crop")),
        console=Console(stderr=True, force_terminal=in_terminal, force_jupyter=False),
        expand=True,
    )
    bar.add_task("", completed=done, total=total, amount="", epoch="")
    return bar


class LoggingListener(ProgressBar):
    """The library's listener. It logs to the `sentcnn` logger, and with `progress` shows a bar."""

    def __init__(self, progress: bool = False) -> None:
        super().__init__(visible=progress)

    def notice(self, message: str) -> None:
        self._log(logging.INFO, message)

    def warning(self, message: str) -> None:
        self._log(logging.WARNING, message)

    def epoch(self, record: dict[str, Any], measure: str | None) -> None:
        super().epoch(record, measure)
        self._log(logging.DEBUG, describe_epoch(record, measure))

    def _log(self, level: int, message: str) -> None:
        if LOGGER.isEnabledFor(level):
            with self.hidden():
                LOGGER.log(level, message)
