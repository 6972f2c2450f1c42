"""Work on blocks that overlaps in time but keeps their order."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Block = TypeVar("Block")


def write_in_order(
    blocks: Iterable[Block],
    work: Callable[[Block], bytes],
    write: Callable[[bytes], None],
    threads: int,
) -> None:
    """Write `work(block)` for each block. A result never waits for the next block to be read."""
    if threads == 1:
        for block in blocks:
            write(work(block))
        return

    def write_result(result: Future[bytes], previous_write: Future[None] | None) -> None:
        if previous_write:
            previous_write.result()  # nothing is written after a failure
        write(result.result())

    writes: deque[Future[None]] = deque()
    with ThreadPoolExecutor(threads) as workers, ThreadPoolExecutor(1) as writer:
        for block in blocks:
            previous_write = writes[-1] if writes else None
            writes.append(writer.submit(write_result, workers.submit(work, block), previous_write))
            while writes and (len(writes) > 2 * threads or writes[0].done()):
                writes.popleft().result()
        for pending in writes:
            pending.result()
