"""Ending well on SIGTERM and Ctrl-C."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

SECONDS_TO_CLEAN_UP = 5.0


class Terminated(BaseException):
    """SIGTERM has arrived. Like KeyboardInterrupt, it passes through `except Exception`."""


@contextmanager
def cleaning_up_on_sigterm() -> Iterator[None]:
    """Let the block's `finally` clauses run on SIGTERM, and only then end by that signal.

    A program that has its own handler keeps it. Only the main thread can handle signals.
    """
    if (
        threading.current_thread() is not threading.main_thread()
        or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL
    ):
        yield
        return
    arrived = False

    def unwind(*_: object) -> None:
        nonlocal arrived
        if not arrived:  # `timeout` sends it twice, and the second must not cut the cleaning short
            arrived = True
            # A `finally` may wait for a thread that is stuck, as on a pipe that nobody reads.
            deadline = threading.Timer(SECONDS_TO_CLEAN_UP, os._exit, [128 + signal.SIGTERM])
            deadline.daemon = True
            deadline.start()
            raise Terminated

    signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if arrived:
            signal.raise_signal(signal.SIGTERM)
            raise SystemExit(128 + signal.SIGTERM)  # a container's first process survives that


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
