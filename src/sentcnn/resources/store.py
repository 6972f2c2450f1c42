"""The form in which word vectors are kept in the cache: a folder of four files.

    vectors.f32   [count, size] little-endian float32, with the source's values and order
    words.txt     the word of each row, one a line, UTF-8
    index.u64     [2, count] little-endian uint64: the words' hashes, sorted, then each one's row
    store.json    the version, the shape, the scale, a fingerprint, and the other files' lengths

Caches outlive releases: a change to any of this needs a new VERSION, and a reader for the old one.
"""

import hashlib
import itertools
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sentcnn.errors import SentCNNError

VERSION = 1
WORD2VEC_STD = 0.15
SCALE_ROWS = 100_000  # rare words' vectors are unlike those that a model uses
BLOCK_VALUES = 1 << 20
READ_ROWS = 64


class WordVectors:
    """An open store. It holds no words or vectors itself, so it is cheap to keep or to pickle."""

    def __init__(self, folder: Path) -> None:
        description = describe(folder)
        self.folder = folder
        self.size: int = description["size"]
        self.fingerprint: str = description["fingerprint"]
        self._count: int = description["count"]
        self._scale: float = description["scale"]

    def __len__(self) -> int:
        return self._count

    def words(self) -> Iterator[str]:
        """The words in the source's order, which by custom is commonest first."""
        with (self.folder / "words.txt").open(encoding="utf-8", newline="\n") as lines:
            for line in lines:
                yield line[:-1]

    def find(self, tokens: list[str]) -> NDArray[np.int64]:
        """Each token's row, or -1: as it is, else in lower case, Capitalised or UPPER."""
        index = np.memmap(self.folder / "index.u64", "<u8", "r", shape=(2, len(self)))
        hashes, row_of_hash = index
        rows = np.full(len(tokens), -1, np.int64)
        for spell in (str, str.lower, str.capitalize, str.upper):
            missing = np.flatnonzero(rows < 0)
            wanted = _as_numbers(_hash(_encode(spell(tokens[i]))) for i in missing.tolist())
            order = np.argsort(wanted)  # searching in order is kinder to the processor's cache
            places = np.searchsorted(hashes, wanted[order]).clip(max=len(self) - 1)
            found = hashes[places] == wanted[order]
            rows[missing[order[found]]] = row_of_hash[places[found]]
        return rows

    def take(self, rows: ArrayLike) -> NDArray[np.float32]:
        """The vectors of `rows`, at word2vec's scale."""
        rows = np.asarray(rows, np.int64)
        if len(rows) and not 0 <= rows.min() <= rows.max() < len(self):
            raise IndexError(f"rows must be from 0 to {len(self) - 1}")
        vectors = np.empty((len(rows), self.size), np.float32)
        order = np.argsort(rows)
        rows = rows[order]
        edges = np.flatnonzero(np.diff(rows // READ_ROWS, prepend=-1)).tolist()
        # Rows that lie close together share a read. A memory map would bring in far more of each
        # row's neighbours: for scattered rows, gigabytes.
        with (self.folder / "vectors.f32").open("rb") as file:
            for start, stop in itertools.pairwise([*edges, len(rows)]):
                first, last = rows.item(start), rows.item(stop - 1)
                file.seek(first * self.size * 4)
                span = np.frombuffer(file.read((last + 1 - first) * self.size * 4), "<f4")
                vectors[order[start:stop]] = span.reshape(-1, self.size)[rows[start:stop] - first]
        vectors *= self._scale
        return vectors


class StoreWriter:
    """Writes a store as the rows arrive. Faults in the rows raise ValueError with the cause."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder = folder
        self._vectors_file = (folder / "vectors.f32").open("wb")
        self._words_file = (folder / "words.txt").open("wb")
        self._hashes: dict[bytes, None] = {}  # a set that keeps its order
        self._words: list[bytes] = []
        self._vectors: list[Any] = []
        self._size = 0
        self._digest = hashlib.sha256()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._words_file:
            self._vectors_file.close()

    def add(self, word: str, vector: Any) -> None:
        encoded = _encode(word)
        key = _hash(encoded)
        # The first of a repeated word wins. No token has a line break in it.
        if key in self._hashes or "\n" in word:
            return
        self._hashes[key] = None
        self._words.append(encoded)
        self._vectors.append(vector)
        self._size = len(vector)
        if len(self._words) * self._size >= BLOCK_VALUES:
            self._write_block()

    def finish(self, source: str) -> None:
        """Write the index and, last, the description that makes the folder a store."""
        if not self._hashes:
            raise ValueError("it holds no words")
        self._write_block()
        hashes = _as_numbers(self._hashes)
        order = np.argsort(hashes)
        with (self._folder / "index.u64").open("wb") as index_file:
            index_file.write(hashes[order].tobytes() + order.astype("<u8").tobytes())
            for file in (self._vectors_file, self._words_file, index_file):
                file.flush()
                os.fsync(file.fileno())
        description = {
            "version": VERSION,
            "count": len(hashes),
            "size": self._size,
            "scale": WORD2VEC_STD / self._deviation(),
            "fingerprint": self._digest.hexdigest(),
            "source": source,
            "lengths": {file.name: file.stat().st_size for file in self._folder.iterdir()},
        }
        (self._folder / "store.json").write_text(json.dumps(description, indent=1))

    def _write_block(self) -> None:
        block = np.array(self._vectors, "<f4").reshape(-1, self._size)
        finite = np.isfinite(block).all(axis=1)
        if not finite.all():
            word = self._words[finite.argmin()].decode()
            raise ValueError(f"the vector of {word[:40]!r} holds NaN or infinity")
        lines = b"".join(word + b"\n" for word in self._words)
        for file, contents in ((self._vectors_file, block.tobytes()), (self._words_file, lines)):
            file.write(contents)
            self._digest.update(contents)
        self._words, self._vectors = [], []

    def _deviation(self) -> float:
        count = min(len(self._hashes), SCALE_ROWS) * self._size
        values = np.fromfile(self._folder / "vectors.f32", "<f4", count)
        deviation = float(values.std(dtype=np.float64))
        if deviation == 0:
            raise ValueError("all its numbers are the same")
        return deviation


def describe(folder: Path) -> dict[str, Any]:
    description = json.loads((folder / "store.json").read_bytes())
    if description["version"] > VERSION:
        raise SentCNNError(
            f"the vectors in {folder} were stored by a newer sentcnn. "
            "Upgrade sentcnn, or delete that folder."
        )
    return description


def is_whole(folder: Path) -> bool:
    """Whether `folder` is a finished store that has lost nothing since."""
    try:
        lengths = json.loads((folder / "store.json").read_bytes())["lengths"]
        return all((folder / name).stat().st_size == length for name, length in lengths.items())
    except (OSError, ValueError, KeyError):
        return False


def _encode(word: str) -> bytes:
    return word.encode("utf-8", "backslashreplace")  # a lone surrogate is no reason to fail


def _hash(word: bytes) -> bytes:
    # With 64 bits and 3 million words, one look-up in 6 million million finds a wrong row.
    return hashlib.blake2b(word, digest_size=8).digest()


def _as_numbers(hashes: Iterable[bytes]) -> NDArray[np.uint64]:
    return np.fromiter(hashes, "S8").view("<u8")
