"""The one line reader: from a path or a pipe to lines of text, reading it once from the start.

`read_line_blocks` serves `predict`, which must answer every line as soon as it arrives.
`decode_lines` serves data files, where a byte that does not decode is an error.
Unlike in `str.splitlines`, U+0085 and U+2028 never end a line.
"""

import codecs
import gzip
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from io import BufferedReader
from itertools import chain
from pathlib import Path
from typing import Any, cast

import numpy as np

from sentcnn.errors import SentCNNError
from sentcnn.reading.examples import MAX_TEXT_BYTES
from sentcnn.system.listener import QUIET, Listener

BLOCK_BYTES = 1 << 18
MAX_LINE_BYTES = 8 * MAX_TEXT_BYTES  # the longest text in JSON's escapes, and other columns
GZIP_STARTS = (b"\x1f\x8b", b"\x1f")  # a pipe may deliver a single byte first


def display_name(source: str | Path) -> str:
    return "standard input" if str(source) == "-" else str(source)


def read_line_blocks(
    source: str | Path, encoding: str | None, listener: Listener
) -> Iterator[bytes]:
    """Blocks of whole lines, as soon as they arrive. Each line is one text.

    A block is valid UTF-8, and each of its lines ends in LF (never CRLF), even the source's last.
    Bytes that do not decode become U+FFFD, with one notice.
    """
    blocks = read_blocks(source, wait_until_full=False)
    return to_line_blocks(blocks, display_name(source), encoding, listener)


def to_line_blocks(
    blocks: Iterable[bytes], name: str, encoding: str | None, listener: Listener
) -> Iterator[bytes]:
    """`read_line_blocks` for a source that is already open."""
    return _whole_lines(blocks, _Decoder(name, encoding, listener), MAX_TEXT_BYTES)


def split_lines(block: bytes) -> list[str]:
    """The lines of a block from `read_line_blocks`, without their ends."""
    return block.decode().split("\n")[:-1]


def decode_lines(blocks: Iterable[bytes], name: str, encoding: str | None) -> Iterator[str]:
    """The lines of a data file, without their ends. `blocks` come from `read_blocks`."""
    decoder = _Decoder(name, encoding, listener=None)
    for block in _whole_lines(blocks, decoder, MAX_LINE_BYTES):
        lines = split_lines(block)
        yield from [line.rstrip("\r") for line in lines] if b"\r" in block else lines


def decode_document(blocks: Iterable[bytes], name: str, encoding: str | None) -> str:
    """The whole of a data file whose lines may be of any length."""
    decoder = _Decoder(name, encoding, listener=None)
    document = bytearray()
    line = 1
    for block in chain(blocks, [b""]):
        data = decoder.to_utf8(block, line)
        document += data
        line += _count_lines(data)
    return document.decode("utf-8-sig")


def preview(block: bytes, name: str, encoding: str | None) -> str:
    """A source's first block as text, for telling its format. Bad bytes are reported later."""
    return _Decoder(name, encoding, QUIET).to_utf8(block, line=1).decode("utf-8-sig")


def read_blocks(source: str | Path, wait_until_full: bool = True) -> Iterator[bytes]:
    """The bytes of a file, a pipe or `-` (standard input), unpacked if they are gzipped."""
    name = display_name(source)
    try:
        with _open(source) as stream:
            read: Callable[[int], bytes]
            if stream.peek(2)[:2] in GZIP_STARTS:
                read = gzip.GzipFile(fileobj=stream).read
            else:
                read = stream.read if wait_until_full else stream.read1
            while block := read(BLOCK_BYTES):
                yield block
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise SentCNNError(f"{name}: damaged gzip data ({error}). Get a new copy.") from error
    except OSError as error:
        raise SentCNNError(f"cannot read {name}: {error.strerror}. Check the path.") from error


def peek(blocks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """The first block, and all the blocks again."""
    first = next(blocks, b"")
    return first, chain([first], blocks) if first else blocks


def check_length(text: str, name: str, line: int) -> str:
    """Return `text`, or refuse it if it is over the limit."""
    # A character is at most 4 bytes, so few texts need to be encoded.
    if 4 * len(text) > MAX_TEXT_BYTES and len(text.encode()) > MAX_TEXT_BYTES:
        raise _too_long(name, line)
    return text


@contextmanager
def _open(source: str | Path) -> Iterator["BufferedReader[Any]"]:
    if str(source) != "-":
        with Path(source).open("rb") as file:
            yield file
    elif sys.stdin is None or sys.stdin.closed:
        raise SentCNNError("standard input is closed. Name a file, or pipe the text in.")
    elif isinstance(sys.stdin.buffer, BufferedReader):
        yield sys.stdin.buffer
    else:  # a stand-in for stdin, such as a BytesIO, cannot peek
        stream = BufferedReader(cast(BufferedReader, sys.stdin.buffer))
        try:
            yield stream
        finally:
            if not stream.closed:
                stream.detach()  # or it would close stdin


class _Decoder:
    """Turns blocks in the source's encoding into valid UTF-8.

    With a listener, bad bytes are replaced and reported once. Without one they are an error.
    """

    def __init__(self, name: str, encoding: str | None, listener: Listener | None) -> None:
        codec = encoding or "utf-8"
        try:
            "a".encode(codec)  # also refuses codecs that are not for text, such as hex
        except (LookupError, UnicodeError) as error:
            raise SentCNNError(f"unknown --encoding {codec!r}. Try cp1252 or utf-16.") from error
        self.name, self.lenient = name, listener is not None
        self._encoding, self._listener = encoding, listener
        self._decoder = codecs.getincrementaldecoder(codec)()
        self._is_utf8 = codecs.lookup(codec).name == "utf-8"
        self._reported = False

    def to_utf8(self, block: bytes, line: int) -> bytes:
        """`line` is the line on which the block begins. An empty block ends the input."""
        state = self._decoder.getstate()
        if self._is_utf8 and not state[0] and block.isascii():
            return block
        try:
            text = self._decoder.decode(block, final=not block)
        except UnicodeError as error:
            if not isinstance(error, UnicodeDecodeError) or "BOM" in error.reason:
                raise self._unknown_byte_order() from error
            line += error.object[: error.start].decode(error.encoding, "ignore").count("\n")
            self.report_bad_bytes(line)
            self._decoder.setstate(state)
            self._decoder.errors = "replace"
            return self.to_utf8(block, line)
        if self._is_utf8 and self._decoder.errors == "strict":  # the bytes are valid as they are
            return (state[0] + block).removesuffix(self._decoder.getstate()[0])
        return text.encode(errors="replace")  # some codecs can spell half of a surrogate pair

    def report_bad_bytes(self, line: int) -> None:
        if self._listener is None:
            raise SentCNNError(
                f"{self.name}, line {line}: not {self._encoding or 'UTF-8'} text. Save the file as "
                "UTF-8, or name its encoding with --encoding (such as cp1252, cp949 or utf-16)."
            )
        if not self._reported:
            self._reported = True
            self._listener.notice(
                f"{self.name}, line {line}: undecodable bytes. Does it need --encoding?"
            )

    def _unknown_byte_order(self) -> SentCNNError:
        return SentCNNError(
            f"{self.name}, line 1: not {self._encoding} text with a byte-order mark. "
            "Name the byte order, as in --encoding utf-16-le or utf-16-be."
        )


def _whole_lines(blocks: Iterable[bytes], decoder: _Decoder, max_line: int) -> Iterator[bytes]:
    """Regroup `blocks` as UTF-8 blocks of whole lines that end in LF."""
    line = 1  # the number of the first line that has not been yielded
    unfinished = b""
    cr_ends_lines = False
    for block in chain(blocks, [b""]):
        data = decoder.to_utf8(block, line)
        data = unfinished + data if unfinished else data
        if line == 1:
            data = data.removeprefix(codecs.BOM_UTF8)
            if _looks_like_utf16(data):
                decoder.report_bad_bytes(1)
            # Old Mac files end lines with CR. `predict` cannot wait to see whether an LF follows.
            cr_ends_lines = not decoder.lenient and b"\r" in data[:-2] and b"\n" not in data[:-1]
        if not block and data:
            data += b"\n"
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n")
            if cr_ends_lines:
                data = data.replace(b"\r", b"\n")
        # Only the first line can be longer than a block.
        if len(data) > max_line and len(data.partition(b"\n")[0].removesuffix(b"\r")) > max_line:
            raise _too_long(decoder.name, line)
        end = data.rfind(b"\n") + 1
        unfinished = data[end:]
        if end:
            line += _count_lines(data)
            yield data[:end]


def _count_lines(data: bytes) -> int:
    """Several times quicker than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def _looks_like_utf16(data: bytes) -> bool:
    """Latin text in UTF-16 is also valid UTF-8, with a zero in every other byte."""
    start = data[:1000]
    return start.count(b"\0") > 1 + start.count(b"\n")


def _too_long(name: str, line: int) -> SentCNNError:
    return SentCNNError(
        f"{name}, line {line}: over the limit of 1 MiB a text. Shorten or split it."
    )
