"""Plain lines, each of which is a text."""

from collections.abc import Iterable, Iterator

from sentcnn.files.batches import LineBatch
from sentcnn.system.listener import QUIET, Listener


def plain_lines(batches: Iterable[LineBatch]) -> Iterator[LineBatch]:
    """A source's `line_batches`, with each line ending in LF alone."""
    for batch in batches:
        if b"\r" in batch.data:
            batch.data = batch.data.replace(b"\r\n", b"\n")
        yield batch


def replace_bad_bytes(batches: Iterable[LineBatch], listener: Listener) -> Iterator[LineBatch]:
    """The lines in valid UTF-8, and so without faults. The first with bad bytes gets a notice."""
    for batch in batches:
        batch.encode_column((), 0)
        if batch.faults:
            where = f"{batch.name}, line {batch.lines[min(batch.faults)]}"
            listener.notice(f"{where}: undecodable bytes. Does it need --encoding?")
            listener = QUIET
            data = batch.data.decode(errors="replace").encode()
            batch = LineBatch(batch.lines, data, batch.name, batch.encoding)
        batch.utf8 = batch.data
        yield batch
