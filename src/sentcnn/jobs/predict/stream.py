"""Runs shards through the model: it reads, answers on several threads, and writes in order."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from sentcnn.core.inference.drift import Census
from sentcnn.core.inference.predictor import Predictor
from sentcnn.errors import SentCNNError
from sentcnn.files.batches import BLOCK_BYTES, Batch
from sentcnn.files.output.writer import Fields, InputFile, Writer
from sentcnn.files.shards import Shard
from sentcnn.files.source import Source
from sentcnn.files.texts import Texts
from sentcnn.jobs.predict.answers import Question, answer
from sentcnn.system.listener import QUIET, Listener
from sentcnn.system.memory import reuse_freed_blocks

# The limits of the batch that a thread works on
MAX_ROWS = 16384
MAX_EXPLAINED_ROWS = 64
MAX_OUTPUT_BYTES = 4 << 20
MAX_BYTES_UNDER_WAY = 24 << 20  # of the texts of all the threads, unless one batch has more
SECONDS_BEFORE_PROGRESS = 0.5
SECONDS_BETWEEN_PROGRESS = 0.25

reuse_freed_blocks(up_to=8 * BLOCK_BYTES)  # which covers the arrays of an ordinary batch

# A step's work may run on any thread. It returns a function that writes its result.
Step = tuple[Callable[[], Callable[[], None]], int]  # the work, and the bytes of its texts


class Destination(NamedTuple):
    """Where the answers for one shard go."""

    writer: Writer
    write: Callable[[Any], None]  # takes what `pack` gives, in order
    pack: Callable[[Any], Any] = lambda output: output  # takes what `writer` gives, on any thread
    # It takes a batch, and the position of a record that has a fault or else gets no answer.
    set_aside: Callable[[Batch, int], None] = lambda batch, row: None


@dataclass
class Totals:
    """What became of the rows of some shards."""

    rows: int = 0  # that could be read
    kept: int = 0
    errors: int = 0  # the rows that could not
    unanswered: int = 0
    census: Census = field(default_factory=Census)


class Meter:
    """Adds up the bytes and rows of all the shards, for the one bar."""

    def __init__(self, shards: Sequence[Shard] = (), listener: Listener = QUIET, verb: str = ""):
        self._listener, self._verb = listener, verb
        self._total = sum(shard.size for shard in shards)
        self._bytes = self.rows = 0
        self._began = time.monotonic()
        self._next_time = self._began + SECONDS_BEFORE_PROGRESS

    def add(self, stored_bytes: int, rows: int) -> None:
        self._bytes += stored_bytes
        self.rows += rows
        if (now := time.monotonic()) >= self._next_time and self._bytes < self._total:
            self._next_time = now + SECONDS_BETWEEN_PROGRESS
            rate = f"{self._verb}{self.rows / (now - self._began):,.0f} rows/s"
            self._listener.progress(rate, self._bytes, self._total, in_bytes=True)

    def counting(self, batches: Iterable[Batch], shard: Shard, source: Source) -> Iterator[Batch]:
        """A shard's batches, each of which is added as it is read."""
        counted = 0
        for batch in batches:
            before, counted = counted, min(source.stored_bytes_read, shard.size)
            self.add(counted - before, len(batch))
            yield batch

    def finish(self) -> None:
        self._listener.progress("", self._total, self._total, in_bytes=True)


class Worker(NamedTuple):
    """What answers a shard, in whichever process it is."""

    predictor: Predictor
    question: Question
    threads: int
    meter: Meter


def predict_to_stream(
    worker: Worker,
    shards: Sequence[Shard],
    make_writer: Callable[[Fields, InputFile], Writer],
    write: Callable[[bytes], None],
    listener: Listener,
) -> None:
    """Pass the output for all the `shards` to `write`, under one header."""
    header = b""

    def destination(texts: Texts) -> Destination:
        nonlocal header
        writer = make_writer(worker.question.fields, input_file(texts, texts.names))
        if not header:
            write(header := writer.header)
        elif writer.header not in (header, b""):
            raise SentCNNError(
                f"{texts.source.name} has other columns than the files before it. Predict it apart."
            )
        return Destination(writer, write)

    totals = run_shards(worker, shards, destination, listener)
    worker.meter.finish()
    if totals.unanswered:
        listener.notice(
            f"The model cannot read {totals.unanswered:,} of the texts, which got no answer"
        )
    if message := totals.census.warning(worker.predictor.model):
        listener.warning(message)


def run_shards(
    worker: Worker,
    shards: Sequence[Shard],
    destination_of: Callable[[Texts], Destination],
    listener: Listener,
) -> Totals:
    """Answer each shard's records, in batches whose memory is bounded, and write them in order."""
    predictor, question, threads, meter = worker
    totals, fields = Totals(), question.fields
    record_bytes = fields.max_candidates * (64 + max(map(len, fields.labels)))
    max_rows = MAX_EXPLAINED_ROWS if fields.explain else MAX_ROWS
    max_rows = max(1, min(max_rows, MAX_OUTPUT_BYTES // record_bytes))

    def work(texts: Texts, to: Destination, batch: Batch, is_first: bool) -> Callable[[], None]:
        kept, answers, unanswered, census = answer(
            predictor, question, to.writer, texts, batch, is_first
        )
        output = to.pack(to.writer.format(kept, answers)) if kept else None

        def write() -> None:
            if kept:
                to.write(output)
            for row in unanswered:
                to.set_aside(batch, row)
            totals.rows += len(batch)
            totals.kept += len(kept)
            totals.unanswered += len(unanswered)
            totals.census += census

        return write

    def steps() -> Iterator[Step]:
        first = question.first
        for shard in shards:
            texts = replace(question, first=first).read(shard, listener)
            first = first or texts.saved
            to = destination_of(texts)
            for number, batch in enumerate(meter.counting(texts.batches, shard, texts.source)):
                for row in sorted(batch.faults):
                    to.set_aside(batch, row)
                totals.errors += len(batch.faults)
                batch = batch.sound()
                to.writer.check(batch)
                for part in batch.split(max_rows):
                    yield partial(work, texts, to, part, number == 0), len(texts.utf8(part))

    _run_in_order(steps(), threads)
    return totals


def input_file(texts: Texts, avoided: Sequence[str]) -> InputFile:
    if table := texts.table:
        return InputFile(texts.source, texts.names, avoided, table.records, table.header_record)
    return InputFile(texts.source, texts.names, avoided)


def _run_in_order(steps: Iterable[Step], threads: int) -> None:
    """Do the work on `threads` threads. A result never waits for the next batch to be read."""
    if threads == 1:
        for work, _ in steps:
            work()()
        return

    def write_next(result: Future[Callable[[], None]], previous: Future[None] | None) -> None:
        if previous:
            previous.result()  # nothing is written after a failure
        result.result()()

    writes: deque[Future[None]] = deque()
    sizes: deque[int] = deque()
    with ThreadPoolExecutor(threads) as workers, ThreadPoolExecutor(1) as writer:
        try:
            for work, size in steps:
                previous = writes[-1] if writes else None
                writes.append(writer.submit(write_next, workers.submit(work), previous))
                sizes.append(size)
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
