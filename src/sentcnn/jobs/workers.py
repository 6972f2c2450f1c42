"""Running calls in parallel: in processes of this machine, or on a Dask cluster."""

import importlib.metadata
import logging
import multiprocessing.connection
import os
import pickle
import signal
import threading
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import islice
from types import ModuleType
from typing import Any

from sentcnn.errors import SentCNNError, import_extra
from sentcnn.system.listener import Listener
from sentcnn.system.process import FATAL_SIGNALS, WINDOWS, holding_back_signals
from sentcnn.system.remote import without_secrets

Result = Any  # whatever a call returns; it must pickle
Calls = Mapping[Any, Callable[..., Result]]  # each under a key of the caller's choice
Results = Generator[tuple[Any, Result], None, None]  # each with its key, as it finishes

_calls_of_this_worker: dict[Any, Callable[[], Result]] = {}


def run_side_by_side(executor: Executor, calls: Calls, at_once: Callable[[], int]) -> Results:
    """Yield each call's key and result, with at most `at_once()` calls submitted at a time."""
    waiting = iter(calls)
    running: dict[Future[Result], Any] = {}
    while True:
        for key in islice(waiting, max(0, at_once() - len(running))):
            with holding_back_signals():  # a worker whose start is cut short prints a traceback
                running[executor.submit(calls[key])] = key
        if not running:
            return
        # On Windows, Ctrl-C cannot end a wait that has no timeout.
        for future in wait(running, timeout=0.5, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future.result()


def run_in_processes(calls: Calls, count: int, flag: str = "--jobs") -> Results:
    """Run the calls in `count` new processes, and yield each one's key and result.

    The processes end as soon as this generator does, or this process is killed. `flag` is the one
    that sets `count`.
    """
    if WINDOWS:
        count = min(count, 61)  # Python refuses a larger pool there
    context = multiprocessing.get_context("spawn")  # a fork would copy other threads' held locks
    their_end, our_end = context.Pipe(duplex=False)
    # A worker gets all the calls at its start, so what they share is sent once. Also, before
    # Python 3.11.5 a pool hangs if its workers end while a large call is on its way to them.
    pool = ProcessPoolExecutor(count, context, _start_worker, (pickle.dumps(calls), their_end))
    try:
        with pool, their_end, our_end:
            by_key = {key: partial(_call_in_worker, key) for key in calls}
            yield from run_side_by_side(pool, by_key, lambda: 2 * count)
    except BrokenProcessPool as error:
        raise SentCNNError(
            "a worker process died, perhaps for want of memory. "
            f"Lower {flag} and run the command again: the finished work is kept."
        ) from error


def _start_worker(pickled_calls: bytes, pipe: Any) -> None:
    def exit_when_the_pipe_closes() -> None:
        multiprocessing.connection.wait([pipe])
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    if not WINDOWS:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, FATAL_SIGNALS)
    threading.Thread(target=exit_when_the_pipe_closes, daemon=True).start()
    _calls_of_this_worker.update(pickle.loads(pickled_calls))


def _call_in_worker(key: Any) -> Result:
    return _calls_of_this_worker[key]()


def run_on_cluster(
    calls: Calls, scheduler: str, listener: Listener, at_once: int | None = None, shared: tuple = ()
) -> Results:
    """Run the calls on a Dask cluster, and yield each one's key and result.

    Its workers have sentcnn, but neither our files nor our cache. `shared` are the arguments of
    every call. Each worker gets them once, even if it joins later.
    """
    distributed = import_extra("distributed", "dask")

    class Shared(distributed.WorkerPlugin):  # type: ignore[name-defined, misc]
        def __init__(self, arguments: tuple) -> None:
            self.arguments = arguments

    name = f"sentcnn-{os.urandom(8).hex()}"
    # A call's own data travels inside its function: as an argument, its only copy would be on one
    # worker, and lost if that worker died.
    bound = {key: partial(_call_with_shared, call, name) for key, call in calls.items()}
    with _connected(distributed, scheduler) as client:
        _check_versions(client)
        if not client.nthreads():
            listener.notice(f"Waiting for {without_secrets(scheduler)} to get a worker.")
        try:
            client.register_plugin(Shared(shared), name=name)
            executor = client.get_executor(pure=False)  # or Dask would hash each call
            # Spare calls keep the workers busy, and make a cluster that can grow do so.
            yield from run_side_by_side(
                executor, bound, lambda: at_once or 2 * sum(client.nthreads().values()) + 1
            )
        finally:
            with suppress(Exception):  # a lost cluster has forgotten it anyway
                client.unregister_worker_plugin(name)


def _call_with_shared(call: Callable[..., Result], name: str) -> Result:
    return call(*import_extra("distributed", "dask").get_worker().plugins[name].arguments)


@contextmanager
def _connected(distributed: ModuleType, scheduler: str) -> Iterator[Any]:
    """A client of the Dask scheduler at an address. Each failure in the block becomes one line."""
    with ExitStack() as stack:
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()  # Dask logs a traceback for each failure
        try:
            client = stack.enter_context(distributed.Client(scheduler, timeout=10))
        except (OSError, ValueError) as error:
            raise SentCNNError(
                f"no Dask scheduler answers at {without_secrets(scheduler)}. Check --scheduler."
            ) from error
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "Sending large graph")  # the calls hold their data
        try:
            yield client
        except SentCNNError:
            raise
        except distributed.KilledWorker as error:
            raise SentCNNError(
                "one task killed several of the cluster's workers, perhaps for want of memory. "
                "Give them more, and run the command again: the finished work is kept."
            ) from error
        except Exception as error:  # a lost scheduler alone has several kinds
            cause = f"{type(error).__name__}: {error}".splitlines()[0][:200].rstrip(": ")
            raise SentCNNError(
                f"the Dask cluster failed ({cause}). Check that it runs, with this sentcnn on "
                "every machine, and run the command again: the finished work is kept."
            ) from error


def _check_versions(client: Any) -> None:
    """The scheduler needs sentcnn too, since it unpickles the calls."""

    def installed_version() -> str | None:  # a local function travels without our package
        with suppress(ImportError):
            return importlib.metadata.version("sentcnn")
        return None

    versions = {"scheduler": client.run_on_scheduler(installed_version)}
    versions |= client.run(installed_version, on_error="ignore")
    for address, version in versions.items():
        if version != (ours := installed_version()):
            where = "scheduler" if address == "scheduler" else f"worker at {address}"
            has = f"sentcnn {version}" if version else "no sentcnn"
            raise SentCNNError(f"the Dask {where} has {has}. Install sentcnn {ours} there.")
