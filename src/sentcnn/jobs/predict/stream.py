"""Answers every record of some files, in order, into one stream."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from sentcnn.errors import SentCNNError
from sentcnn.jobs.predict.answers import Request, answer
from sentcnn.jobs.predict.writers import Writer
from sentcnn.reading.batches import Batch
from sentcnn.reading.layout import Layout
from sentcnn.reading.texts import TextColumns, read_texts
from sentcnn.system.listener import Listener

# The limits of the batch that a thread works on
MAX_ROWS = 8192
MAX_EXPLAINED_ROWS = 64
MAX_OUTPUT_BYTES = 4 << 20

Work = Callable[[], bytes]  # answers one batch, and returns its output


def predict_files(
    request: Request,
    sources: Sequence[str],
    make_writer: Callable[[Request, TextColumns], Writer],
    write: Callable[[bytes], None],
    *,
    layout: Layout,
    threads: int,
    listener: Listener,
) -> None:
    """Pass the output for all the `sources` to `write`. The source `-` is standard input."""
    layout = layout.with_saved(request.predictor.model.layout)

    def all_work() -> Iterator[Work]:
        header = None
        for source in sources:
            columns, batches = read_texts(source, layout, listener)
            writer = make_writer(request, columns)
            if header is None:
                write(header := writer.header())
            elif writer.header() != header:
                raise SentCNNError(
                    f"{source} has other columns than {sources[0]}. Predict it apart."
                )
            yield from _work_for(batches, writer, listener)

    _write_in_order(all_work(), write, threads)


def _work_for(batches: Iterable[Batch], writer: Writer, listener: Listener) -> Iterator[Work]:
    """The work on one file, in pieces whose memory is bounded."""
    request = writer.request
    record_bytes = request.max_candidates * (64 + max(map(len, request.labels)))
    max_rows = MAX_EXPLAINED_ROWS if request.explain else MAX_ROWS
    max_rows = max(1, min(max_rows, MAX_OUTPUT_BYTES // record_bytes))
    for batch in batches:
        writer = writer.for_batch(batch, listener)
        for part in batch.split(max_rows):
            yield partial(_answer_and_format, part, writer)


def _answer_and_format(batch: Batch, writer: Writer) -> bytes:
    return writer.format(batch, answer(writer.request, writer.columns, batch))


def _write_in_order(all_work: Iterable[Work], write: Callable[[bytes], None], threads: int) -> None:
    """Do the work on `threads` threads. A result never waits for the next batch to be read."""
    if threads == 1:
        for work in all_work:
            write(work())
        return

    def write_result(result: Future[bytes], previous_write: Future[None] | None) -> None:
        if previous_write:
            previous_write.result()  # nothing is written after a failure
        write(result.result())

    writes: deque[Future[None]] = deque()
    with ThreadPoolExecutor(threads) as workers, ThreadPoolExecutor(1) as writer:
        try:
            for work in all_work:
                previous_write = writes[-1] if writes else None
                writes.append(writer.submit(write_result, workers.submit(work), previous_write))
                while writes and (len(writes) > 2 * threads or writes[0].done()):
                    writes.popleft().result()
        except SentCNNError:
            if writes:
                writes[-1].result()  # a fault in an earlier batch is the one to report
            raise
        for pending in writes:
            pending.result()
