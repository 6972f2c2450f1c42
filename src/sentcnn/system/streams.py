"""The command's standard streams, made safe against closed pipes, closed files and full disks."""

import errno
import io
import os
import sys
from typing import Any, TextIO

from sentcnn.errors import FileError, SentCNNError

WINDOWS = os.name == "nt"
END_OF_INPUT_KEYS = "Ctrl-Z and Enter" if WINDOWS else "Ctrl-D"


class ReaderGone(BrokenPipeError):
    """Whatever read standard output, such as `head`, wants no more."""


class _Output(io.FileIO):
    """Drops all that follows a failed write. Lost notices are no reason to stop the work."""

    _failed = False

    def isatty(self) -> bool:
        """Windows takes NUL for a terminal. A real console's stream is never replaced."""
        return not WINDOWS and super().isatty()

    def write(self, data: Any) -> int:
        if not self._failed:
            try:
                return super().write(data)
            except OSError as error:
                self._failed = True
                self._report(error)
        return len(data)

    def _report(self, error: OSError) -> None:
        """Called at the first failure only, so that Python's last flush does not fail again."""


class _Results(_Output):
    """Standard output, where a failed write ends the command."""

    def _report(self, error: OSError) -> None:
        if error.errno == errno.EPIPE or (WINDOWS and error.errno == errno.EINVAL):
            raise ReaderGone(errno.EPIPE, "the reader has closed the pipe") from error
        message = f"cannot write to standard output: {error.strerror}. The results are incomplete."
        raise FileError(message, "standard output", error.errno) from error


class _ClosedInput(io.RawIOBase):
    """Stands in for a closed standard input, so that reading it gives a clear error."""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        raise SentCNNError("standard input is closed. Name a file, or pipe the text in.")


def guard_streams() -> None:
    """Replace the process's own streams. Those that a caller has redirected in Python stay."""
    # Fill the numbers of closed streams, lest the next file to be opened get one and its output.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    if sys.stdin is None:
        sys.stdin = io.TextIOWrapper(io.BufferedReader(_ClosedInput()), "utf-8")
    if sys.stdout is sys.__stdout__:
        sys.stdout = _reopened(sys.stdout, _Results, 1)
    if sys.stderr is sys.__stderr__:
        sys.stderr = _reopened(sys.stderr, _Output, 2)


def _reopened(stream: TextIO | None, kind: type[_Output], descriptor: int) -> TextIO:
    if stream and WINDOWS and _is_console(descriptor):  # which is no ordinary file
        return stream
    return io.TextIOWrapper(
        io.BufferedWriter(kind(descriptor, "w", closefd=False)),
        # For a file or a pipe, Windows would choose a code page that lacks most of Unicode.
        stream.encoding if stream and not WINDOWS else "utf-8",
        errors="backslashreplace",  # a user's text may not fit the locale
        newline="\n",
        line_buffering=True,
    )


def _is_console(descriptor: int) -> bool:
    try:
        os.get_terminal_size(descriptor)
    except OSError:
        return False
    return True
