"""How the library tells its caller what is happening, since it never prints."""

from typing import Any


class Listener:
    """Hears nothing. The command line's display overrides each method."""

    def notice(self, message: str) -> None:
        """Something the user should know, as one line of plain text."""

    def progress(self, task: str, done: int, total: int, *, in_bytes: bool = False) -> None:
        """`done` of `total` units of `task` are finished. Equal numbers end the task."""

    def epoch(self, record: dict[str, Any], measure: str | None) -> None:
        """A training epoch has ended; `record` is its entry in the history, judged by `measure`."""


QUIET = Listener()
