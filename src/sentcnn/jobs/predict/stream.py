"""Answers the records of files, in order and on several threads, into one stream."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from operator import add
from typing import Any, NamedTuple

from sentcnn.core.inference.drift import Census
from sentcnn.errors import SentCNNError
from sentcnn.files.batches import BLOCK_BYTES, Batch
from sentcnn.files.layout import Layout
from sentcnn.files.shards import Shard
from sentcnn.files.texts import TextColumns, read_texts
from sentcnn.jobs.predict.answers import Request, answer
from sentcnn.jobs.predict.writers import Writer
from sentcnn.system.listener import Listener

# The limits of the batch that a thread works on
MAX_ROWS = 16384
MAX_EXPLAINED_ROWS = 64
MAX_OUTPUT_BYTES = 4 << 20
MAX_BYTES_UNDER_WAY = 24 << 20  # of the texts of all the threads, unless one batch has more
SECONDS_BEFORE_PROGRESS = 0.5
SECONDS_BETWEEN_PROGRESS = 0.25


class Tally(NamedTuple):
    kept: int = 0
    unanswered: int = 0
    census: Census = Census()


class Done(NamedTuple):
    """The result of one batch."""

    tally: Tally
    output: Any  # of the rows that are kept, if any are
    set_aside: bytes


class Work(NamedTuple):
    run: Callable[[], Done]
    text_bytes: int


class Progress:
    """Adds up how far each shard has come, for the one bar. Threads may share it."""

    def __init__(self, shards: Sequence[Shard], listener: Listener, verb: str = "") -> None:
        self._shards, self._listener, self._verb = shards, listener, verb
        self._total = sum(shard.size for shard in shards)
        self._done = [(0, 0)] * len(shards)
        self._bytes = self._rows = 0
        self._began = time.monotonic()
        self._next_time = self._began + SECONDS_BEFORE_PROGRESS
        self._lock = threading.Lock()

    def update(self, number: int, stored_bytes: int, rows: int) -> None:
        """Shard `number` has been read this far. A report that arrives late changes nothing."""
        with self._lock:
            before = self._done[number]
            self._done[number] = now = max(
                before, (min(stored_bytes, self._shards[number].size), rows)
            )
            self._bytes += now[0] - before[0]
            self._rows += now[1] - before[1]
            if (moment := time.monotonic()) >= self._next_time and self._bytes < self._total:
                self._next_time = moment + SECONDS_BETWEEN_PROGRESS
                rate = f"{self._verb}{self._rows / (moment - self._began):,.0f} rows/s"
                self._listener.progress(rate, self._bytes, self._total, in_bytes=True)

    def notice(self, message: str) -> None:
        with self._lock:
            self._listener.notice(message)

    def finish(self) -> None:
        with self._lock:
            self._next_time = float("inf")
            self._listener.progress("", self._total, self._total, in_bytes=True)


def predict_to_stream(
    request: Request,
    shards: Sequence[Shard],
    make_writer: Callable[[Request, TextColumns], Writer],
    write: Callable[[bytes], None],
    *,
    layout: Layout,
    threads: int,
    listener: Listener,
) -> None:
    """Pass the output for all the `shards` to `write`."""
    progress = Progress(shards, listener)

    def all_work() -> Iterator[Work]:
        header, choice, limit = b"", None, request.max_text_bytes
        for number, shard in enumerate(shards):
            columns, batches = read_texts(
                shard.path, layout, listener, choice, max_text_bytes=limit
            )
            choice = choice or columns.choice
            writer = make_writer(request, columns)
            if not header:
                write(header := writer.header())
            elif writer.header() not in (header, b""):
                raise SentCNNError(
                    f"{columns.source.name} has other columns than the files before it. "
                    "Predict it apart."
                )
            read = reporting(batches, columns, partial(progress.update, number))
            yield from work_for(read, writer, listener)

    tally = write_in_order(all_work(), write, threads)
    progress.finish()
    if tally.unanswered:
        listener.notice(
            f"The model cannot read {tally.unanswered:,} of the texts, which got no answer"
        )
    if message := tally.census.warning(request.predictor.model):
        listener.warning(message)


def reporting(
    batches: Iterable[Batch], columns: TextColumns, report: Callable[[int, int], None]
) -> Iterator[Batch]:
    """The batches. `report` is told the file's stored bytes and rows that have been read."""
    rows = 0
    for batch in batches:
        rows += len(batch)
        report(columns.source.stored_bytes_read, rows)
        yield batch


def work_for(
    batches: Iterable[Batch],
    writer: Writer,
    listener: Listener,
    finish: Callable[[Any], Any] = lambda output: output,
    format_aside: Callable[[int, bytes], bytes] | None = None,
) -> Iterator[Work]:
    """The work on one file, in pieces whose memory is bounded. It ends with `finish`.

    With `format_aside(line, original)`, the rows that get no answer are set aside.
    """

    def run(batch: Batch, writer: Writer, is_first: bool) -> Done:
        kept, answers, unanswered, census = answer(
            writer.request, writer.columns, batch, is_first, format_aside is not None
        )
        output = finish(writer.format(kept, answers)) if kept else None
        aside = [
            format_aside(batch.lines[n], batch.original(n)) for n in unanswered if format_aside
        ]
        return Done(Tally(len(kept), len(unanswered), census), output, b"".join(aside))

    request = writer.request
    record_bytes = request.max_candidates * (64 + max(map(len, request.labels)))
    max_rows = MAX_EXPLAINED_ROWS if request.flags.explain else MAX_ROWS
    max_rows = max(1, min(max_rows, MAX_OUTPUT_BYTES // record_bytes))
    for number, batch in enumerate(batches):
        writer = writer.for_batch(batch, listener)
        for part in batch.split(max_rows):
            yield Work(partial(run, part, writer, number == 0), len(writer.columns.utf8(part)))


@cache
def _keep_freed_memory() -> None:
    """Stop glibc from giving each batch's arrays back to Linux, which would clear them again.

    Once a large block has been freed, it keeps smaller ones for reuse (see mallopt(3)).
    """
    bytes(8 * BLOCK_BYTES)


def write_in_order(
    all_work: Iterable[Work],
    write: Callable[[Any], None],
    threads: int,
    set_aside: Callable[[bytes], object] = lambda rows: None,
) -> Tally:
    """Do the work on `threads` threads. A result never waits for the next batch to be read."""
    _keep_freed_memory()
    total = Tally()

    def write_result(done: Done) -> None:
        nonlocal total
        if done.tally.kept:
            write(done.output)
        if done.set_aside:
            set_aside(done.set_aside)
        total = Tally(*map(add, total, done.tally))

    def write_next(result: Future[Done], previous_write: Future[None] | None) -> None:
        if previous_write:
            previous_write.result()  # nothing is written after a failure
        write_result(result.result())

    if threads == 1:
        for work in all_work:
            write_result(work.run())
        return total

    writes: deque[Future[None]] = deque()
    sizes: deque[int] = deque()
    with ThreadPoolExecutor(threads) as workers, ThreadPoolExecutor(1) as writer:
        try:
            for work in all_work:
                previous_write = writes[-1] if writes else None
                writes.append(writer.submit(write_next, workers.submit(work.run), previous_write))
                sizes.append(work.text_bytes)
                while writes and (
                    len(writes) > 2 * threads
                    or sum(sizes) > MAX_BYTES_UNDER_WAY
                    or writes[0].done()
                ):
                    sizes.popleft()
                    writes.popleft().result()
        except SentCNNError:
            if writes:
                writes[-1].result()  # a fault in an earlier batch is the one to report
            raise
        for pending in writes:
            pending.result()
    return total
