"""A progress bar on stderr. It is one line and a carriage return, which notebooks show too."""

import datetime
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

SECONDS_BETWEEN_DRAWINGS = 0.2
BAR_WIDTH = 24


def can_draw_lines(stream: TextIO) -> bool:
    """Whether the stream's encoding has the characters for bars and rules."""
    return (getattr(stream, "encoding", None) or "utf-8").lower().startswith("utf")


def terminal_width(stream: TextIO) -> int:
    """COLUMNS, else the width of the stream's own terminal, else 80."""
    columns = os.environ.get("COLUMNS", "")
    try:
        width = int(columns) if columns.isdecimal() else os.get_terminal_size(stream.fileno())[0]
    except (OSError, ValueError, AttributeError):  # as in a notebook
        width = 0
    return width or 80


class ProgressBar:
    """Shows one task at a time, and leaves nothing behind when the task ends."""

    def __init__(self) -> None:
        self._task: str | None = None
        self._began = self._drawn_at = 0.0
        self._done_at_start = 0
        self._line = ""

    def update(self, task: str, done: int, total: int, in_bytes: bool = False) -> None:
        now = time.monotonic()
        if done >= total:
            self.close()
            return
        if task != self._task:
            self._task, self._began, self._done_at_start = task, now, done
        elif now - self._drawn_at < SECONDS_BETWEEN_DRAWINGS:
            return
        self._drawn_at = now
        full, empty = "━─" if can_draw_lines(sys.stderr) else "#-"
        bar = (full * (BAR_WIDTH * done // total)).ljust(BAR_WIDTH, empty)
        amount = f"{done / 1e6:,.0f}/{total / 1e6:,.0f} MB" if in_bytes else f"{done / total:4.0%}"
        status = f" {bar} {amount}  {_clock(now - self._began)}"
        if (gained := done - self._done_at_start) > 0:
            status += f", {_clock((now - self._began) * (total - done) / gained)} left"
        room = max(1, terminal_width(sys.stderr) - 1)  # a line that wraps cannot be redrawn
        self._draw((task[: max(12, room - len(status))] + status)[:room])

    def close(self) -> None:
        self._task = None
        self._draw("")

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Take the bar away while the block writes whole lines."""
        line = self._line
        self._draw("")
        yield
        self._draw(line)

    def _draw(self, line: str) -> None:
        if line != self._line and sys.stderr is not None:
            end = "" if line else "\r"
            sys.stderr.write(f"\r{line.ljust(len(self._line))}{end}")
            sys.stderr.flush()
        self._line = line


def _clock(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(seconds)))
