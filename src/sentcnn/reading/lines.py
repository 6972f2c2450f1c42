"""From a path or a pipe to lines of text. The source is read once, from start to end."""

import codecs
import gzip
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from io import BufferedReader
from itertools import chain
from pathlib import Path
from typing import cast

from sentcnn.errors import SentCNNError
from sentcnn.reading.examples import MAX_TEXT_BYTES

BLOCK_BYTES = 1 << 18
MAX_LINE = 8 * MAX_TEXT_BYTES  # room for the longest text in JSON's escapes, and other columns


def display_name(source: str | Path) -> str:
    return "standard input" if str(source) == "-" else str(source)


def read_blocks(source: str | Path) -> Iterator[bytes]:
    """The bytes of a file, a pipe or `-`, unpacked if they are gzipped."""
    name = display_name(source)
    try:
        with nullcontext(sys.stdin.buffer) if str(source) == "-" else Path(source).open("rb") as f:
            stream = BufferedReader(cast(BufferedReader, f))  # not every stdin can peek
            try:
                # One byte is all that a pipe promises, and no text begins with this one.
                reader = gzip.GzipFile(fileobj=stream) if stream.peek(1)[:1] == b"\x1f" else stream
                while block := reader.read(BLOCK_BYTES):
                    yield block
            finally:
                stream.detach()  # or it would close stdin
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise SentCNNError(f"{name}: damaged gzip data ({error}). Get a new copy.") from error
    except OSError as error:
        raise SentCNNError(f"cannot read {name}: {error.strerror}. Check the path.") from error


def decode_lines(blocks: Iterable[bytes], name: str, encoding: str | None) -> Iterator[str]:
    """Lines without their ends. Unlike in `str.splitlines`, U+0085 and U+2028 end nothing."""
    codec = encoding or "utf-8-sig"
    try:
        "a".encode(codec)  # also refuses codecs that are not for text, such as hex
    except (LookupError, UnicodeError) as error:
        raise SentCNNError(f"unknown --encoding {codec!r}. Try cp1252 or utf-16.") from error
    decoder = codecs.getincrementaldecoder(codec)()
    count, rest, end = 0, "", "\n"

    def undecodable(line: int) -> SentCNNError:
        return SentCNNError(
            f"{name}, line {line}: not {encoding or 'UTF-8'} text. Save the file as UTF-8, or "
            "name its encoding with --encoding (such as cp1252, cp949 or utf-16)."
        )

    for block in chain(blocks, [b""]):
        try:
            text = rest + decoder.decode(block, final=not block)
        except UnicodeDecodeError as error:
            good = error.object[: error.start].decode(error.encoding, "ignore")
            raise undecodable(count + 1 + good.count(end)) from error
        except UnicodeError as error:  # utf-16 without a byte-order mark
            raise undecodable(count + 1) from error
        if count == 0:
            text = text.removeprefix("\ufeff")
            end = "\r" if "\r" in text[:-2] and "\n" not in text[:-1] else "\n"
            if text[:1000].count("\0") > 1 + text[:1000].count(end):  # UTF-16 can pass for UTF-8
                raise undecodable(1)
        *lines, rest = text.split(end)
        count += len(lines)
        if len(rest) > MAX_LINE:
            raise _too_long(name, count + 1)
        yield from [line.rstrip("\r") for line in lines]
    if rest:
        yield rest.rstrip("\r\n")


def check_length(text: str, name: str, line: int) -> str:
    # A character is at most 4 bytes, so few texts need to be encoded.
    if 4 * len(text) > MAX_TEXT_BYTES and len(text.encode()) > MAX_TEXT_BYTES:
        raise _too_long(name, line)
    return text


def _too_long(name: str, line: int) -> SentCNNError:
    return SentCNNError(
        f"{name}, line {line}: a text is longer than {MAX_TEXT_BYTES:,} bytes. Shorten or split it."
    )
