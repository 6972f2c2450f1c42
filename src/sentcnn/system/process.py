"""Ending the process cleanly, whatever ends it: a signal, a closed pipe or a full disk."""

import errno
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from sentcnn.errors import FileError, SentCNNError

WINDOWS = os.name == "nt"
END_OF_INPUT_KEYS = "Ctrl-Z and Enter" if WINDOWS else "Ctrl-D"
SECONDS_TO_CLEAN_UP = 5.0
# They come from `kill`, a closed terminal, Ctrl-\ and a limit on CPU time. Windows has only one.
FATAL_SIGNALS = [
    each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGXCPU")
]


@contextmanager
def cleaning_up_on_signals() -> Iterator[None]:
    """Let the block's `finally` clauses run on a fatal signal, and only then end by that signal.

    A signal that the program handles itself, or ignores as under `nohup`, is left alone. Outside
    the main thread this does nothing, because Python lets no other thread set a handler.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handled = [each for each in FATAL_SIGNALS if signal.getsignal(each) == signal.SIG_DFL]
    arrived = 0

    def unwind(number: int, frame: object) -> None:
        nonlocal arrived
        if not arrived:  # `timeout` sends two, and the second must not cut the cleaning short
            arrived = number
            # A `finally` may wait for a thread that is stuck, as on a pipe that nobody reads.
            deadline = threading.Timer(SECONDS_TO_CLEAN_UP, os._exit, [128 + number])
            deadline.daemon = True
            deadline.start()
            raise SystemExit(128 + number)  # which passes through `except Exception`

    try:
        for each in handled:
            signal.signal(each, unwind)
        yield
    finally:
        for each in handled:
            signal.signal(each, signal.SIG_DFL)
        if arrived:
            signal.raise_signal(arrived)
            raise SystemExit(128 + arrived)  # a container's first process survives the signal


@contextmanager
def holding_back_signals() -> Iterator[None]:
    """Block Ctrl-C and the fatal signals in this thread and in what it starts. Windows cannot."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, *FATAL_SIGNALS])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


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
