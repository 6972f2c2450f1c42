"""Asks a labeller about many texts side by side, and stops when more would be money wasted."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import islice, takewhile

from sentcnn.errors import SentCNNError
from sentcnn.labelling.chat import REFUSED
from sentcnn.labelling.policy import Answer, Unanswered
from sentcnn.system.listener import Listener

MAX_FAILURES_IN_A_ROW = 5
MAX_USELESS_ANSWERS = 25  # while there has been no label at all
SECONDS_TO_FINISH = 30.0  # for the answers that are on their way when a run stops


def ask(
    labeller: Callable[[str], Answer],
    texts: Sequence[str],
    keep: Callable[[int, Answer], None],
    jobs: int,
    stopping: threading.Event,
    listener: Listener,
) -> None:
    """Give `keep` each text's position and answer as they come, and warn of the texts without."""
    waiting, lock = iter(range(len(texts))), threading.Lock()
    failures: list[Unanswered] = []
    fatal: list[Exception] = []
    faults: Counter[str] = Counter()  # "" counts the labels
    in_a_row = 0

    def ask_about(position: int) -> None:
        nonlocal in_a_row
        try:
            answer = labeller(texts[position])
        except Unanswered as error:
            with lock:
                failures.append(error)
                in_a_row += 1
            if in_a_row >= MAX_FAILURES_IN_A_ROW:
                raise SentCNNError(f"{error}. Check the server, --url and --model.") from None
            return
        with lock:
            keep(position, answer)
            faults[answer.fault] += 1
            in_a_row = 0
            if not faults[""] and faults.total() - faults[REFUSED] >= MAX_USELESS_ANSWERS:
                raise SentCNNError(
                    f"none of the first {faults.total()} answers has a label: they were "
                    f"{faults.most_common(1)[0][0]}. Try another model, with a new file for -o."
                )

    def work(positions: Iterable[int], done: threading.Event) -> None:
        try:
            for position in takewhile(lambda _: not stopping.is_set(), positions):
                ask_about(position)
        except Exception as error:  # the main thread raises it
            fatal.append(error)
            stopping.set()
        finally:
            done.set()

    def run(count: int, positions: Iterable[int]) -> None:
        # One for each thread. A Ctrl-C during `join` can make a busy thread pass for ended.
        ends: list[threading.Event] = []
        try:
            for _ in range(count):
                ends.append(threading.Event())
                # As a daemon, it cannot keep the process from ending when a server hangs.
                threading.Thread(target=work, args=[positions, ends[-1]], daemon=True).start()
            while not stopping.is_set() and (busy := [end for end in ends if not end.is_set()]):
                listener.progress("Labelling", faults.total() + len(failures), len(texts))
                busy[0].wait(0.2)
        except BaseException:
            stopping.set()
            listener.notice("Stopping, once the answers that are on their way have been saved")
            raise
        finally:
            deadline = time.monotonic() + SECONDS_TO_FINISH
            for end in ends:
                end.wait(max(0, deadline - time.monotonic()))

    run(1, islice(waiting, 1))  # alone, so that a wrong key or setting costs one request
    run(jobs, waiting)
    listener.progress("Labelling", len(texts), len(texts))
    if fatal:
        raise fatal[0]
    if causes := [f"{count:,} {fault}" for fault, count in faults.most_common() if fault]:
        listener.warning(f"Left without a label, for a person to fill in: {', '.join(causes)}")
    if failures:
        listener.warning(f"Texts with no answer yet: {len(failures):,} ({failures[0]})")
