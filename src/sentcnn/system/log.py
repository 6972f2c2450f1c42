"""What the library does with its notices and its progress."""

import logging
from typing import Any, Self

from sentcnn.system.listener import Listener, epoch_line
from sentcnn.system.progress import ProgressBar

LOGGER = logging.getLogger("sentcnn")


class LoggingListener(Listener):
    """Sends notices to the `sentcnn` logger, and with `progress` also shows a bar.

    Use it in a `with` block, which takes the bar away after an error too.
    """

    def __init__(self, progress: bool = False) -> None:
        self._bar = ProgressBar()
        self._shows_progress = progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._bar.close()

    def notice(self, message: str) -> None:
        self._log(logging.INFO, message)

    def warning(self, message: str) -> None:
        self._log(logging.WARNING, message)

    def epoch(self, record: dict[str, Any], measure: str | None) -> None:
        self._log(logging.DEBUG, epoch_line(record, measure))

    def progress(self, task: str, done: int, total: int, *, in_bytes: bool = False) -> None:
        if self._shows_progress:
            self._bar.update(task, done, total, in_bytes)

    def _log(self, level: int, message: str) -> None:
        if LOGGER.isEnabledFor(level):
            with self._bar.hidden():
                LOGGER.log(level, message)
