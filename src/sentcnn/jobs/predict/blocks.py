"""Input in blocks of bounded size, and work on them that overlaps but keeps their order."""

import codecs
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from io import BufferedIOBase
from typing import TypeVar

from sentcnn.errors import SentCNNError
from sentcnn.reading.examples import MAX_TEXT_BYTES
from sentcnn.system.listener import Listener

BLOCK_BYTES = 1 << 18
Block = TypeVar("Block")


def line_blocks(
    stream: BufferedIOBase, name: str, encoding: str, most_lines: int, listener: Listener
) -> Iterator[list[str]]:
    """Whole lines, as soon as they arrive. Only \\n ends one; bad bytes become U+FFFD."""
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    unfinished, count, warned = "", 0, False
    while True:
        data = stream.read1(BLOCK_BYTES)
        text = unfinished + decoder.decode(data, final=not data)
        if not warned and (bad := text.find("\ufffd")) >= 0:
            line, warned = count + text.count("\n", 0, bad) + 1, True
            listener.notice(f"{name}, line {line}: undecodable bytes. Does it need --encoding?")
        lines = text.split("\n")
        # Only the first line can be longer than one read.
        if len(lines[0].removesuffix("\r").encode(errors="replace")) > MAX_TEXT_BYTES:
            raise SentCNNError(
                f"{name}, line {count + 1}: over the limit of 1 MiB a text. Split it."
            )
        unfinished = lines.pop() if data or not lines[-1] else ""
        if "\r" in text:
            lines = [line.removesuffix("\r") for line in lines]
        for first in range(0, len(lines), most_lines):
            yield lines[first : first + most_lines]
        count += len(lines)
        if not data:
            return


def row_blocks(rows: Iterable[list[str]], most_rows: int) -> Iterator[list[list[str]]]:
    block, size = [], 0
    for row in rows:
        block.append(row)
        size += sum(map(len, row))
        if len(block) == most_rows or size > BLOCK_BYTES:
            yield block
            block, size = [], 0
    if block:
        yield block


def in_order(
    blocks: Iterable[Block],
    work: Callable[[Block], str],
    write: Callable[[str], None],
    threads: int,
) -> None:
    """Write `work(block)` for each block. A result never waits for the next block to be read."""
    if threads == 1:
        for block in blocks:
            write(work(block))
        return

    def write_result(result: Future[str], previous: Future[None] | None) -> None:
        if previous:
            previous.result()  # nothing is written after a failure
        write(result.result())

    writes: deque[Future[None]] = deque()
    with ThreadPoolExecutor(threads) as workers, ThreadPoolExecutor(1) as writer:
        for block in blocks:
            previous = writes[-1] if writes else None
            writes.append(writer.submit(write_result, workers.submit(work, block), previous))
            while writes and (len(writes) > 2 * threads or writes[0].done()):
                writes.popleft().result()
        for pending in writes:
            pending.result()
