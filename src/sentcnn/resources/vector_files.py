"""Reading the usual word-vector files, through gensim. Faults raise ValueError with the cause."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from gensim.models.keyedvectors import KeyedVectors, _word2vec_read_binary, _word2vec_read_text
from gensim.utils import SaveLoad

from sentcnn.resources.cache import check_space
from sentcnn.system.listener import Listener

Add = Callable[[str, Any], None]

CHUNK = 1 << 20
BYTE_ORDER_MARK = b"\xef\xbb\xbf"
FASTTEXT_MODEL = b"\xba\x16\x4f\x2f"
GENSIM_SAVE = re.compile(rb"\x80[\x02-\x05].{1,16}gensim\.", re.DOTALL)
HEADER = re.compile(rb" *(\d{1,30}) +(\d{1,9}) *\r?\n")
BEST_DEFLATE_RATIO = 1032


def read_vectors(path: Path, add: Add, listener: Listener) -> None:
    """Call `add(word, vector)` for each row of a file, whose format is told from its contents."""
    try:
        with _unpacked(path) as (stream, _):
            head = stream.read(CHUNK)
        if GENSIM_SAVE.match(head):
            _read_gensim_save(path, add, listener)
        elif head.startswith(FASTTEXT_MODEL):
            raise ValueError("it is a whole fastText model, not the .vec file that goes with one")
        else:
            _read_word2vec(path, head, add, listener)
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


def _read_gensim_save(path: Path, add: Add, listener: Listener) -> None:
    try:
        # An absolute path, because gensim takes anything that looks like a URL for one.
        saved = SaveLoad.load(str(path.absolute()), mmap=None if path.suffix == ".gz" else "r")
        keyed = getattr(saved, "wv", saved)
        words, vectors = keyed.index_to_key, keyed.vectors
    except Exception as error:  # a damaged pickle can raise anything
        raise ValueError(f"gensim finds no word vectors in this save ({error})") from error
    check_space(vectors.size * 4, f"importing {path.name}")
    for row, (word, vector) in enumerate(zip(words, vectors, strict=True)):
        if row % 10_000 == 0:
            listener.progress(f"Importing {path.name}", row, len(words))
        if word is not None:  # gensim leaves an empty slot for each repeated word
            add(str(word), vector)
    listener.progress(f"Importing {path.name}", len(words), len(words))


def _read_word2vec(path: Path, head: bytes, add: Add, listener: Listener) -> None:
    start, count, size, binary = _layout(path, head)
    task, length = f"Importing {path.name}", path.stat().st_size

    class Relay(KeyedVectors):  # type: ignore[misc]
        """Hands on each row that gensim parses, so that they are never all in memory."""

        def add_vector(self, word: str, vector: Any) -> int:
            self.next_index += 1
            if len(vector) != size:
                raise ValueError(
                    f"it is damaged or cut short: row {self.next_index:,} ({word[:40]!r}) "
                    f"has {len(vector)} numbers, not {size}"
                )
            if self.next_index % 1000 == 1:
                listener.progress(task, min(file.tell(), length - 1), length, in_bytes=True)
            add(word, vector)
            return self.next_index - 1

        def set_vecattr(self, *attribute: object) -> None:
            """Drops the word counts that gensim makes up."""

    with _unpacked(path) as (stream, file), np.errstate(over="ignore"):
        # A number takes 4 bytes, or as text at least a digit and a space.
        room = length if stream is file else length * BEST_DEFLATE_RATIO
        if count * size * (4 if binary else 2) > room:
            raise ValueError(
                f"it is cut short or its header is wrong: {count:,} rows of {size:,} numbers "
                f"cannot fit in {length:,} bytes"
            )
        check_space(count * size * 4, f"importing {path.name}")
        stream.read(start)
        # These are load_word2vec_format's two parsers. It takes only a name, which it may treat
        # as a URL, tells compression by the suffix, and cannot look into a zip.
        arguments = (stream, Relay(size), None, count, size, np.float32, "replace")
        if binary:
            _word2vec_read_binary(*arguments, binary_chunk_size=CHUNK)
        else:
            _word2vec_read_text(*arguments, encoding="utf-8")
        while stream.read(CHUNK):  # an archive's checksum is tested only at its end
            pass
    listener.progress(task, length, length, in_bytes=True)


def _layout(path: Path, head: bytes) -> tuple[int, int, int, bool]:
    """The offset of the first row, the count of rows, their size, and whether they are binary."""
    start = len(BYTE_ORDER_MARK) if head.startswith(BYTE_ORDER_MARK) else 0
    if header := HEADER.match(head, start):
        count, size = int(header[1]), int(header[2])
        if count == 0 or size == 0:
            raise ValueError("its header says that it holds no vectors")
        text_row = re.compile(rb"[^ \t\n]*([ \t]+[!-~]+){%d,}[ \t\r]*(\n|\Z)" % min(size, 2))
        return header.end(), count, size, not text_row.match(head, header.end())
    numbers = head[start:].partition(b"\n")[0].rstrip().split(b" ")[1:]
    if not numbers or not all(re.fullmatch(rb"(?i)[-+.\de]+|-?nan|-?inf", n) for n in numbers):
        raise ValueError("it starts with neither a 'rows size' header nor a word and its numbers")
    with _unpacked(path) as (lines, _):
        return start, sum(not line.isspace() for line in lines), len(numbers), False
