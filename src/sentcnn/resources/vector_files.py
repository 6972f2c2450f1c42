"""Reading the usual word-vector files. Faults raise ValueError with the cause."""

import gzip
import io
import itertools
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sentcnn.errors import MissingExtraError, import_dependency
from sentcnn.resources.cache import check_space
from sentcnn.resources.store import WordsWithVectors
from sentcnn.system.listener import Listener

CHUNK = 1 << 20
BYTE_ORDER_MARK = b"\xef\xbb\xbf"
FASTTEXT_MODEL = b"\xba\x16\x4f\x2f"
GENSIM_SAVE = re.compile(rb"\x80[\x02-\x05].{1,16}gensim\.", re.DOTALL)
HEADER = re.compile(rb" *(\d{1,30}) +(\d{1,9}) *\r?\n")
MAX_DEFLATE_RATIO = 1032
# Published text files can have a few rows fewer than they are said to, as crawl-300d-2M.vec has.
MAX_MISSING_ROWS = 10
MAX_MISSING_FRACTION = 0.001


class _Shape(NamedTuple):
    start: int  # the offset of the first row
    rows: int
    size: int
    binary: bool


def read_vectors(path: Path, listener: Listener) -> WordsWithVectors:
    """Each word and vector of a file, whose format is told from its contents."""
    try:
        with _unpacked(path) as (stream, _):
            head = stream.read(CHUNK)
        if GENSIM_SAVE.match(head):
            yield from _read_gensim_save(path, listener)
        elif head.startswith(FASTTEXT_MODEL):
            raise ValueError("it is a whole fastText model, not the .vec file that goes with one")
        else:
            yield from _read_word2vec(path, _shape(path, head), listener)
    except EOFError as error:
        raise ValueError("it is cut short: it ends before its last vector") from error
    except NotImplementedError as error:
        raise ValueError("the zip uses an unusual compression, so unpack it first") from error
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"the archive is damaged or cut short ({error})") from error


@contextmanager
def _unpacked(path: Path) -> Iterator[tuple[Any, io.BufferedReader]]:
    """The file's contents without their compression, and the file itself."""
    with path.open("rb") as file:
        magic = file.peek(4)
        if magic.startswith(b"\x1f\x8b"):
            with gzip.open(file) as stream:
                yield stream, file
        elif magic.startswith(b"PK\x03\x04"):
            with zipfile.ZipFile(file) as archive, archive.open(_only_member(archive)) as stream:
                yield stream, file
        else:
            yield file, file


def _only_member(archive: zipfile.ZipFile) -> str:
    files = [name for name in archive.namelist() if not re.search("/$|^__MACOSX/", name)]
    members = [name for name in files if name.endswith(".vec")] or files
    if len(members) != 1:
        raise ValueError(f"it is a zip of {len(members)} files, so unpack the one that you want")
    if archive.getinfo(members[0]).flag_bits & 1:
        raise ValueError("the zip has a password, so unpack it first")
    return members[0]


def _read_gensim_save(path: Path, listener: Listener) -> WordsWithVectors:
    try:
        gensim_utils = import_dependency("gensim.utils", f"reading {path}, a gensim save,")
    except MissingExtraError as error:
        raise MissingExtraError(
            f"{error}. It has no wheel for Python 3.14 or later: there, give a file that gensim's "
            "save_word2vec_format() has written under an earlier Python."
        ) from error
    mmap = None if path.suffix == ".gz" else "r"
    try:
        # An absolute path, because gensim takes anything that looks like a URL for one.
        saved = gensim_utils.SaveLoad.load(str(path.absolute()), mmap=mmap)
        keyed = getattr(saved, "wv", saved)
        words, vectors = keyed.index_to_key, keyed.vectors
    except Exception as error:  # a damaged pickle can raise anything
        raise ValueError(f"gensim finds no word vectors in this save ({error})") from error
    check_space(vectors.size * 4, f"importing {path.name}")
    for row, (word, vector) in enumerate(zip(words, vectors, strict=True)):
        if row % 10_000 == 0:
            listener.progress(f"Importing {path.name}", row, len(words))
        if word is not None:  # gensim leaves an empty slot for each repeated word
            yield str(word), vector
    listener.progress(f"Importing {path.name}", len(words), len(words))


def _read_word2vec(path: Path, shape: _Shape, listener: Listener) -> WordsWithVectors:
    start, rows, size, binary = shape
    task, length = f"Importing {path.name}", path.stat().st_size
    with _unpacked(path) as (stream, file):
        # A number takes 4 bytes, or as text at least a digit and a space.
        room = length if stream is file else length * MAX_DEFLATE_RATIO
        if rows * size * (4 if binary else 2) > room:
            raise ValueError(
                f"it is cut short or its header is wrong: {rows:,} rows of {size:,} numbers "
                f"cannot fit in {length:,} bytes"
            )
        check_space(rows * size * 4, f"importing {path.name}")
        stream.read(start)
        done = 0
        for word_with_vector in (_binary_rows if binary else _text_rows)(stream, rows, size):
            if done % 1000 == 0:
                listener.progress(task, min(file.tell(), length - 1), length, in_bytes=True)
            done += 1
            yield word_with_vector
        if rows - done > min(MAX_MISSING_ROWS, MAX_MISSING_FRACTION * rows):
            raise EOFError
        while stream.read(CHUNK):  # an archive's checksum is tested only at its end
            pass
    listener.progress(task, length, length, in_bytes=True)
    if done < rows:
        listener.notice(f"{path.name} has {done:,} rows, although its header says {rows:,}.")


def _binary_rows(stream: Any, rows: int, size: int) -> WordsWithVectors:
    """A row is a word, a space, `size` float32 numbers, and in some files a newline."""
    chunk, start = b"", 0
    for _ in range(rows):
        while (space := chunk.find(b" ", start)) < 0 or space + 1 + 4 * size > len(chunk):
            if not (more := stream.read(max(CHUNK, len(chunk) - start))):
                raise EOFError
            chunk, start = chunk[start:] + more, 0
        word = chunk[start:space].lstrip(b"\n").decode(errors="replace")
        yield word, np.frombuffer(chunk, "<f4", size, space + 1)
        start = space + 1 + 4 * size


def _text_rows(stream: Any, rows: int, size: int) -> WordsWithVectors:
    """A row is a line of a word and `size` numbers, with one space before each."""
    lines = itertools.islice(filter(None, map(bytes.rstrip, stream)), rows)
    for row, line in enumerate(lines, 1):
        word, *numbers = line.decode(errors="replace").split(" ")
        name = f"row {row:,} ({word[:40]!r})"
        if len(numbers) != size:
            raise ValueError(
                f"it is damaged or cut short: {name} has {len(numbers)} numbers, not {size}"
            )
        try:
            yield word, np.fromiter(map(float, numbers), np.float64, size)
        except ValueError as error:
            raise ValueError(f"{error!s:.80} in {name}") from error


def _shape(path: Path, head: bytes) -> _Shape:
    """The shape of a word2vec, GloVe or .vec file, from `head`, its first unpacked bytes."""
    start = len(BYTE_ORDER_MARK) if head.startswith(BYTE_ORDER_MARK) else 0
    if header := HEADER.match(head, start):
        count, size = int(header[1]), int(header[2])
        if count == 0 or size == 0:
            raise ValueError("its header says that it holds no vectors")
        text_row = re.compile(rb"[^ \t\n]*([ \t]+[!-~]+){%d,}[ \t\r]*(\n|\Z)" % min(size, 2))
        return _Shape(header.end(), count, size, binary=not text_row.match(head, header.end()))
    numbers = head[start:].partition(b"\n")[0].rstrip().split(b" ")[1:]
    if not numbers or not all(re.fullmatch(rb"(?i)[-+.\de]+|-?nan|-?inf", n) for n in numbers):
        raise ValueError("it starts with neither a 'rows size' header nor a word and its numbers")
    with _unpacked(path) as (lines, _):
        return _Shape(start, sum(not line.isspace() for line in lines), len(numbers), binary=False)
