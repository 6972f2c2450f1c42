"""Opens a file or a pipe, unpacks it, and gives its bytes in UTF-8. It is read once, in order."""

import codecs
import re
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any

import numpy as np

from sentcnn.errors import SentCNNError
from sentcnn.examples import MAX_TEXT_BYTES
from sentcnn.files.batches import BLOCK_BYTES, LEFT_OUT, LineBatch, decode, look_ahead, too_long
from sentcnn.files.compression import COMPRESSIONS, START_BYTES, Compression
from sentcnn.system.listener import format_names
from sentcnn.system.remote import (
    file_system,
    is_url,
    is_web_address,
    open_url,
    remote_errors,
    without_secrets,
)

BINARY = re.compile("[\0-\x08\x0e-\x1a\x1c-\x1f]")  # controls that text seldom has
# A small compressed file can hold any amount, so these limit one that must be kept in memory.
MAX_UNPACKED_BYTES = 2 << 30
MAX_ROWS = 10_000_000
MAX_CELLS = 100_000_000

ZIP_START = b"PK\x03\x04"
PARQUET_START = b"PAR1\x15"
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", *JSON_SUFFIXES)


class Source:
    """The unpacked bytes of one input. Only one of the methods that read it may be called."""

    def __init__(
        self,
        name: str,
        suffix: str,
        blocks: Iterator[bytes],
        encoding: str | None,
        open_file: Callable[[], IO[bytes]] | None = None,
    ) -> None:
        self.name = name  # as messages give it
        self.suffix = suffix  # in lower case, and of the file that was packed
        self.encoding = encoding
        self.head = next(blocks, b"")  # the first block, which tells the format
        self.compression: Compression | None = None
        self.was_zipped = False
        self.reopen: Callable[[], Source] | None = None  # for a packed file, but not for a pipe
        self.stored: Source | None = None  # the source that this one was unpacked from
        self.bytes_read = 0
        self.max_text_bytes = MAX_TEXT_BYTES
        self.cuts_long_lines = False  # otherwise a line too long to hold ends the reading at once
        self._blocks: Iterator[bytes] = chain([self.head], blocks)
        self._open_file = open_file  # only if an ordinary file has these very bytes
        self._file: IO[bytes] | None = None

    @property
    def is_packed_table(self) -> bool:
        """Whether it is Excel, Parquet or the file in a zip. None of these is plain lines."""
        return self.was_zipped or self.head.startswith((ZIP_START, PARQUET_START))

    @property
    def max_line_bytes(self) -> int:
        """Room for the longest text in JSON's escapes, and for other columns."""
        return 3 * self.max_text_bytes + (5 << 20)

    @property
    def stored_bytes_read(self) -> int:
        return (self.stored or self).bytes_read

    def head_text(self, size: int | None = None) -> str:
        """The first block as text. Bad bytes are replaced, and reported when they are read."""
        return b"".join(self._in_utf8([self.head[:size]])).decode(errors="replace")

    def is_binary(self) -> bool:
        """Whether it begins as UTF-16 or packed data do when they are read as UTF-8."""
        start = self.head_text(4000)[:1000]
        if self.encoding is None and self.head.startswith(
            (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        ):
            return True
        is_noise = 10 * start.count("\ufffd") > len(start) and len(BINARY.findall(start)) > 3
        return is_noise or start.count("\0") > 1 + start.count("\n")

    def has_second_line(self) -> bool:
        """Whether anything follows the first line, which may be far longer than a block."""
        line_end, self._blocks = self._first_line_end(self._blocks)
        return bool(line_end)

    def blocks(self) -> Iterator[bytes]:
        for block in self._blocks:
            self.bytes_read += len(block)
            yield block

    def check_limits(self) -> None:
        """Call this before keeping the whole source in memory. An ordinary file has no limit."""
        if self.reopen:  # unpacking twice is quicker than keeping a copy
            for _ in self.reopen()._blocks_within_limits():
                pass
        elif self._open_file is None:
            self.seekable_file()

    def seekable_file(self) -> IO[bytes]:
        """The bytes in a file, or in a temporary copy. It is closed when the source is dropped."""
        if self._file is None:
            file = self._open_file() if self._open_file else None
            if file:
                weakref.finalize(self, file.close)
            self._file = file if file and file.seekable() else self._copy()
        return self._file

    def document(self) -> str:
        """The whole text, whose lines may be of any length."""
        self.check_limits()
        return decode(b"".join(self._in_utf8(self.blocks())), self.name, 1, self.encoding)

    def lines(self) -> Iterator[str]:
        """The lines without their ends. A byte that does not decode is an error."""
        return (line.rstrip("\r") for batch in self.line_batches() for line in batch.decode())

    def line_batches(self, cr_may_end_lines: bool = True) -> Iterator[LineBatch]:
        """Batches of whole lines, as soon as they arrive. Each ends in LF or CR LF.

        Old Mac files end lines with CR alone, but only more input shows that no LF follows.
        """
        blocks = self._in_utf8(self.blocks())
        if cr_may_end_lines:
            line_end, blocks = self._first_line_end(blocks)
            if line_end == b"\r":
                blocks = (block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") for block in blocks)
        line = 1  # the number of the unfinished line
        pieces: list[bytes] = []  # of that line, which are joined only once it ends
        size = 0
        for block in blocks:
            if end := block.rfind(b"\n") + 1:
                data = b"".join([*pieces, memoryview(block)[:end]])
                numbers = range(line, line + _count(block, b"\n"))
                line, pieces, size = numbers.stop, [], 0
                yield LineBatch(numbers, data, self.name, self.encoding)
            pieces.append(block[end:])
            size += len(block) - end
            if size > self.max_line_bytes:
                if not self.cuts_long_lines:
                    raise too_long(self.name, line, self.max_text_bytes)
                has_open_quote = sum(_count(piece, b'"') for piece in pieces) % 2
                pieces = [b'"' + LEFT_OUT if has_open_quote else LEFT_OUT]  # as a CSV's cell needs
        if size:
            yield LineBatch([line], b"".join([*pieces, b"\n"]), self.name, self.encoding)

    def _first_line_end(self, blocks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
        """LF, or CR alone, or nothing if there is no second line; and `blocks` again."""

        def line_end(first: list[bytes]) -> bytes:
            text = b"".join(first[-2:]).strip()  # the end may lie between two blocks
            return next((end for end in (b"\n", b"\r") if end in text), b"")

        def is_enough(first: list[bytes]) -> bool:
            return bool(line_end(first)) or sum(map(len, first)) > self.max_line_bytes

        first, blocks = look_ahead(blocks, is_enough)
        return line_end(first), blocks

    def _in_utf8(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """`blocks` in UTF-8 with no byte-order mark. Bad bytes stay bad, to be found by line."""
        if self.encoding is not None and codecs.lookup(self.encoding).name != "utf-8":
            texts = codecs.iterdecode(blocks, self.encoding, KEEP_INVALID)
            blocks = (text.encode(errors=KEEP_INVALID) for text in texts)
        try:
            for number, block in enumerate(blocks):
                yield block if number else block.removeprefix(codecs.BOM_UTF8)
        except UnicodeError as error:
            raise SentCNNError(
                f"{self.name}, line 1: not {self.encoding} text with a byte-order mark. "
                "Name the byte order, as in --encoding utf-16-le or utf-16-be."
            ) from error

    def _blocks_within_limits(self) -> Iterator[bytes]:
        # A JSON array may have all its objects on one line.
        row_mark = b"{" if re.match(r"\s*\[\s*\{", self.head_text()) else b"\n"
        size = rows = cells = 0
        for block in self.blocks():
            size += len(block)
            rows += _count(block, row_mark)
            cells += _count(block, b",;\t")
            check_size(self.name, size, rows, cells)
            yield block

    def _copy(self) -> IO[bytes]:
        from tempfile import SpooledTemporaryFile  # `predict` starts sooner without it

        file = SpooledTemporaryFile(16 * BLOCK_BYTES)  # noqa: SIM115
        weakref.finalize(self, file.close)
        try:
            for block in self._blocks_within_limits():
                file.write(block)
        except OSError as error:
            raise SentCNNError(
                f"cannot copy {self.name} into a temporary file: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from error
        file.seek(0)
        self._blocks = iter(partial(file.read, BLOCK_BYTES), b"")
        return file


def open_source(
    path: str | Path, encoding: str | None = None, wait_until_full: bool = True
) -> Source:
    """Open a file, a URL, a pipe or `-` (standard input). It may be compressed or alone in a zip.

    Without `wait_until_full`, a block of a pipe is whatever has arrived.
    """
    name = display_name(path)
    blocks = _read_blocks(path, wait_until_full)
    first = next(blocks, b"")  # this reports a path that cannot be read
    while len(first) < START_BYTES and b"\n" not in first and (more := next(blocks, b"")):
        first += more
    is_file = is_url(path) or (str(path) != "-" and Path(path).is_file())
    open_file = partial(_open, path) if is_file else None
    source = as_stored = Source(name, suffix_of(name), chain([first], blocks), encoding, open_file)
    # Names can lie, so the first bytes tell the compression.
    compression = next((each for each in COMPRESSIONS if re.match(each.start, first)), None)
    if compression:
        unpacked = compression.decompress(source.blocks(), name)
        source = Source(name, source.suffix, unpacked, encoding)
    if source.head.startswith(ZIP_START):
        source = _unzip(source)
    if is_file and source is not as_stored:
        source.reopen = partial(open_source, path, encoding)
    source.compression = compression
    source.stored = None if source is as_stored else as_stored
    return source


def is_folder(path: str | Path) -> bool:
    if not is_url(path):
        return str(path) not in ("-", "") and Path(path).is_dir()
    system, inner = file_system(str(path))
    with remote_errors("read", str(path)):
        # The web has no folders: fsspec would take a page's links for its files.
        return not is_web_address(path) and system.isdir(inner)


def display_name(path: str | Path) -> str:
    return "standard input" if str(path) == "-" else without_secrets(path)


def suffix_of(name: str) -> str:
    """`.csv` for `Rows.CSV.gz`."""
    return PurePath(split_compression_suffix(name)[0].lower()).suffix


def split_compression_suffix(name: str) -> tuple[str, str]:
    """`("rows.csv", ".gz")` for `rows.csv.gz`, and `("rows.csv", "")` for `rows.csv`."""
    stem, dot, suffix = name.rpartition(".")
    is_compressed = any(dot + suffix.lower() in each.suffixes for each in COMPRESSIONS)
    return (stem, dot + suffix) if is_compressed else (name, "")


def check_size(name: str, unpacked_bytes: int = 0, rows: int = 0, cells: int = 0) -> None:
    """Refuse a compressed or piped table that is too large to keep in memory."""
    if unpacked_bytes > MAX_UNPACKED_BYTES or rows > MAX_ROWS or cells > MAX_CELLS:
        raise SentCNNError(
            f"{name} is over the limit for a compressed or piped table that is read whole: "
            f"{MAX_UNPACKED_BYTES / 2**30:g} GiB, {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. "
            "Use a part of it or, if memory allows, an unpacked CSV or JSON Lines file."
        )


def _keep_invalid(error: Any) -> tuple[str | bytes, int]:
    """A codecs error handler. Half a surrogate pair stands for bad bytes, and 0xFF for that."""
    return "\udcff" if isinstance(error, UnicodeDecodeError) else b"\xff", error.end


KEEP_INVALID = "sentcnn.keep_invalid"
codecs.register_error(KEEP_INVALID, _keep_invalid)


def _count(data: bytes, marks: bytes) -> int:
    """How many bytes of `data` are among `marks`. Several times quicker than `bytes.count`."""
    array = np.frombuffer(data, np.uint8)
    return sum(int(np.count_nonzero(array == mark)) for mark in marks)


def _open(path: str | Path) -> IO[bytes]:
    return open_url(str(path)) if is_url(path) else Path(path).open("rb")


def _read_blocks(path: str | Path, wait_until_full: bool) -> Iterator[bytes]:
    if str(path) == "-" and (sys.stdin is None or sys.stdin.closed):
        raise SentCNNError("standard input is closed. Name a file, or pipe the text in.")
    if is_url(path):
        with remote_errors("read", str(path)), _open(path) as file:
            yield from iter(partial(file.read, BLOCK_BYTES), b"")
        return
    try:
        stream: Any
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else _open(path) as stream:
            read = stream.read if wait_until_full else stream.read1
            yield from iter(partial(read, BLOCK_BYTES), b"")
    except OSError as error:
        name = display_name(path)
        raise SentCNNError(f"cannot read {name}: {error.strerror}. Check the path.") from error


def _unzip(source: Source) -> Source:
    """The one file in a zip, or `source` itself if the zip is an Excel workbook."""
    import zipfile  # `predict` starts sooner without it

    file = source.seekable_file()
    with _zip_errors(source):
        archive = zipfile.ZipFile(file)
    paths = archive.namelist()
    if any(path.startswith("xl/") for path in paths):
        return source
    if "mimetype" in paths:
        raise SentCNNError(f"{source.name} is an OpenDocument file. Save it as .xlsx or CSV.")
    files = [path for path in paths if not path.endswith("/") and not _is_hidden(path)]
    if len(files) != 1:
        shown = format_names(PurePosixPath(path).name for path in files)
        raise SentCNNError(
            f"{source.name} is a zip of {len(files):,} files ({shown}), not of one. "
            "Unpack it, and name the files or the folder to read."
        )

    def blocks() -> Iterator[bytes]:
        with _zip_errors(source), archive.open(files[0]) as stream:
            yield from iter(partial(stream.read, BLOCK_BYTES), b"")

    member = Source(source.name, suffix_of(files[0]), blocks(), source.encoding)
    member.was_zipped = True
    return member


def _is_hidden(path: str) -> bool:
    return path.startswith("__MACOSX/") or PurePosixPath(path).name.startswith(".")


@contextmanager
def _zip_errors(source: Source) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # of many kinds: damage, a password, or an unknown method
        raise SentCNNError(
            f"{source.name} is a damaged or encrypted zip file, and not a readable .xlsx workbook. "
            "Unpack or save it again."
        ) from error
