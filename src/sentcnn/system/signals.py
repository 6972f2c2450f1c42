"""Cleaning up when a signal ends the process, and keeping Ctrl-C from child processes."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

SECONDS_TO_CLEAN_UP = 5.0
# They come from `kill`, a closed terminal, Ctrl-\ and a limit on CPU time. Windows has only one.
FATAL_SIGNALS = [
    each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGXCPU")
]


class Terminated(BaseException):
    """A fatal signal has arrived. Like KeyboardInterrupt, it passes through `except Exception`."""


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
            raise Terminated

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
def holding_back_ctrl_c() -> Iterator[None]:
    """Block SIGINT in this thread and in the processes that it starts. Windows cannot."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
