"""How the work tells its caller what is happening, since it never prints."""

from typing import Any

MEASURE_NAMES = {"accuracy": "accuracy", "macro_f1": "macro F1", "micro_f1": "micro F1"}


class Listener:
    """Hears nothing. The command's display and the library's logger override its methods."""

    def notice(self, message: str) -> None:
        """Something the user should know, as one line of plain text."""

    def warning(self, message: str) -> None:
        """A notice that even a program with no logging set up should show."""
        self.notice(message)

    def progress(self, task: str, done: int, total: int, *, in_bytes: bool = False) -> None:
        """`done` of `total` units of `task` are finished. Equal numbers end the task."""

    def epoch(self, record: dict[str, Any], measure: str | None) -> None:
        """A training epoch has ended; `record` is its entry in the history, judged by `measure`."""


QUIET = Listener()


def epoch_line(record: dict[str, Any], measure: str | None) -> str:
    """What `Listener.epoch` hears, as a line of text."""
    score = f"  dev {MEASURE_NAMES[measure]} {record[f'dev_{measure}']:.1%}" if measure else ""
    return f"epoch {record['epoch']:2}  loss {record['loss']:.4f}{score}  {record['seconds']:.1f} s"
