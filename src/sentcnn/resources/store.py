"""The form in which word vectors are kept in the cache: a folder of five files.

    vectors.f32    [count, size] little-endian float32, with the source's values and order
    words.txt      the word of each row, one a line, UTF-8
    index.u64      [2, count] little-endian uint64: the words' hashes, sorted, then each one's row
    store.json     the version, the shape, the scale, a fingerprint, and those files' lengths
    checksums.u32  little-endian uint32: a checksum for each row, then one for each of WHOLE_FILES

A checksum is a plain sum of 32-bit words, which NumPy takes at the speed of memory, so every run
tests all that it reads. The stores of sentcnn 0.1 have none, and only their lengths are tested.

Caches outlive releases: a change here needs a new STORE_VERSION, and a reader for the old one.
"""

import hashlib
import itertools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sentcnn.errors import SentCNNError
from sentcnn.resources.cache import DAMAGED, STORE_VERSION
from sentcnn.resources.catalogue import VECTORS
from sentcnn.system.files import replacing

WORD2VEC_STD = 0.15  # all vectors are scaled to this standard deviation, which the recipes suit
SCALE_ROWS = 100_000  # the scale is taken from the first rows, as rare words' vectors differ
BLOCK_VALUES = 1 << 20  # the fingerprint is taken block by block, so it depends on this
MAX_ROWS_PER_READ = 256
MAX_READ_GAP = 16  # rows that are no further apart share a read
CHECKSUMS = "checksums.u32"
WHOLE_FILES = ("store.json", "words.txt", "index.u64")  # each has one checksum
CHUNK_BYTES = 1 << 18

WordsWithVectors = Iterator[tuple[str, np.ndarray]]


class DamagedStore(SentCNNError):
    """A store's files are not as they were written."""


class WordVectors:
    """An open store. It holds no words or vectors itself, so it is cheap to keep or to pickle."""

    def __init__(self, folder: Path) -> None:
        header = read_header(folder)
        self.folder: Path | None = folder
        self.size: int = header["size"]
        self.fingerprint: str = header["fingerprint"]
        self._folder = folder
        self._count: int = header["count"]
        self._scale: float = header["scale"]
        checksums = self._checksums()
        if checksums is not None and (_file_checksums(folder) != checksums[self._count :]).any():
            self._refuse()

    def __len__(self) -> int:
        return self._count

    def words(self) -> Iterator[str]:
        """The words in the source's order, which by custom is commonest first."""
        path = self._folder / "words.txt"
        with path.open(encoding="utf-8", errors="replace", newline="\n") as lines:
            for line in lines:
                yield line[:-1]

    def find(self, tokens: list[str]) -> NDArray[np.int64]:
        """Each token's row, or -1: as it is, else in lower case, Capitalised or UPPER."""
        index = self._folder / "index.u64"
        hashes, row_of_hash = np.memmap(index, "<u8", "r", shape=(2, len(self)))
        rows = np.full(len(tokens), -1, np.int64)
        for spell in (str, str.lower, str.capitalize, str.upper):
            missing = np.flatnonzero(rows < 0)
            wanted = _as_numbers([_hash(_encode(spell(tokens[i]))) for i in missing.tolist()])
            order = np.argsort(wanted)  # searching in order is kinder to the processor's cache
            places = np.searchsorted(hashes, wanted[order]).clip(max=len(self) - 1)
            found = hashes[places] == wanted[order]
            rows[missing[order[found]]] = row_of_hash[places[found]]
        return rows

    def take(self, rows: ArrayLike) -> NDArray[np.float32]:
        """float32 [rows, size]: the vectors of `rows`, at word2vec's scale."""
        rows = np.asarray(rows, np.int64)
        if len(rows) and not 0 <= rows.min() <= rows.max() < len(self):
            raise IndexError(f"rows must be from 0 to {len(self) - 1}")
        vectors = self._read(rows)
        checksums = self._checksums()
        if checksums is not None and (_row_checksums(vectors, rows) != checksums[rows]).any():
            self._refuse()
        vectors *= self._scale
        return vectors

    def _checksums(self) -> NDArray[np.uint32] | None:
        """The contents of CHECKSUMS, or None for a store of sentcnn 0.1."""
        path, count = self._folder / CHECKSUMS, len(self) + len(WHOLE_FILES)
        if not path.exists():
            return None
        if path.stat().st_size < 4 * count:
            self._refuse()
        return np.memmap(path, "<u4", "r", shape=count)

    def _read(self, rows: NDArray[np.int64]) -> NDArray[np.float32]:
        """[rows, size], as stored. Rows that lie close together are read in one call.

        A memory map would be simpler, but for scattered rows it brings in gigabytes of neighbours.
        """
        vectors = np.empty((len(rows), self.size), "<f4")
        order = np.argsort(rows)
        rows = rows[order]
        far = np.diff(rows, prepend=-1) > MAX_READ_GAP
        starts = np.flatnonzero(far | (np.diff(rows // MAX_ROWS_PER_READ, prepend=-1) > 0)).tolist()
        span = np.empty((MAX_ROWS_PER_READ, self.size), "<f4")
        with (self._folder / "vectors.f32").open("rb", buffering=0) as file:
            for start, stop in itertools.pairwise([*starts, len(rows)]):
                first, last = rows.item(start), rows.item(stop - 1)
                file.seek(first * self.size * 4)
                if stop - start == 1:
                    file.readinto(vectors[order.item(start)].data)
                else:
                    file.readinto(span[: last + 1 - first].data)
                    vectors[order[start:stop]] = span[rows[start:stop] - first]
        return vectors

    def _refuse(self) -> NoReturn:
        """Mark the store as damaged, so that it is made anew, and raise DamagedStore."""
        name = self._folder.name
        remedy = f"Run: sentcnn fetch {name}" if name in VECTORS else "Run the command again."
        try:
            (self._folder / DAMAGED).touch()
        except OSError:
            remedy = "Delete that folder, or set SENTCNN_CACHE to another."
        raise DamagedStore(
            f"the cached vectors in {self._folder} are damaged and must be made anew. {remedy}"
        )


@np.errstate(over="ignore")  # a number too large for float32 is refused as infinite
def write_store(folder: Path, rows: WordsWithVectors, source: str) -> None:
    """Write a store as the rows arrive. Faults in the rows raise ValueError with the cause."""
    folder.mkdir()
    hashes: dict[bytes, None] = {}  # a set that keeps its order
    digest, checksums = hashlib.sha256(), []
    with replacing(folder / "vectors.f32") as vectors, replacing(folder / "words.txt") as words:
        for block_words, block in _blocks(rows, hashes):
            if not (is_finite := np.isfinite(block).all(axis=1)).all():
                word = block_words[is_finite.argmin()].decode()
                raise ValueError(f"the vector of {word[:40]!r} holds NaN or infinity")
            lines = b"".join(word + b"\n" for word in block_words)
            for file, contents in ((vectors, block.tobytes()), (words, lines)):
                file.write(contents)
                digest.update(contents)
            block_rows = np.arange(len(hashes) - len(block), len(hashes))
            checksums.append(_row_checksums(block, block_rows))
    if not hashes:
        raise ValueError("it holds no words")
    size = block.shape[1]
    first_values = np.fromfile(folder / "vectors.f32", "<f4", min(len(hashes), SCALE_ROWS) * size)
    if (deviation := float(first_values.std(dtype=np.float64))) == 0:
        raise ValueError("all its numbers are the same")

    numbers = _as_numbers(hashes)
    order = np.argsort(numbers)
    with replacing(folder / "index.u64") as file:
        file.write(np.stack([numbers[order], order.astype("<u8")]).tobytes())
    header = {
        "version": STORE_VERSION,
        "count": len(hashes),
        "size": size,
        "scale": WORD2VEC_STD / deviation,
        "fingerprint": digest.hexdigest(),
        "source": source,
        "lengths": {path.name: path.stat().st_size for path in folder.iterdir()},
    }
    (folder / "store.json").write_text(json.dumps(header, indent=1))
    with replacing(folder / CHECKSUMS) as file:
        file.write(np.concatenate([*checksums, _file_checksums(folder)]).astype("<u4").tobytes())


def _blocks(rows: WordsWithVectors, hashes: dict[bytes, None]) -> Iterator[tuple[list[bytes], Any]]:
    """The rows' words and vectors, BLOCK_VALUES numbers at a time. Each word joins `hashes`."""
    words, vectors = [], []
    for word, vector in rows:
        key = _hash(encoded := _encode(word))
        # The first of a repeated word wins. No token has a line break in it.
        if key not in hashes and "\n" not in word:
            hashes[key] = None
            words.append(encoded)
            vectors.append(vector)
        if len(words) * len(vector) >= BLOCK_VALUES:
            yield words, np.array(vectors, "<f4")
            words, vectors = [], []
    if words:
        yield words, np.array(vectors, "<f4")


def read_header(folder: Path) -> dict[str, Any]:
    """The contents of store.json. Refuses a store of a later STORE_VERSION."""
    header = json.loads((folder / "store.json").read_bytes())
    if header["version"] > STORE_VERSION:
        raise SentCNNError(
            f"the vectors in {folder} were stored by a newer sentcnn. "
            "Upgrade sentcnn, or delete that folder."
        )
    return header


def _row_checksums(vectors: NDArray[np.float32], rows: NDArray[np.int64]) -> NDArray[np.uint32]:
    """The checksums of `vectors` [rows, size], which are the store's `rows`."""
    # The row's number is added so that a zeroed row does not match a zeroed checksum.
    return vectors.view("<u4").sum(axis=1, dtype=np.uint32) + (rows + 1).astype(np.uint32)


def _file_checksums(folder: Path) -> NDArray[np.uint32]:
    """The checksum of each of WHOLE_FILES."""
    totals = []
    for name in WHOLE_FILES:
        total = 0
        with (folder / name).open("rb") as file:
            while chunk := file.read(CHUNK_BYTES):
                words = np.frombuffer(chunk + bytes(-len(chunk) % 4), "<u4")
                total += int(words.sum(dtype=np.uint32))
        totals.append(total % 2**32)
    return np.array(totals, np.uint32)


def _encode(word: str) -> bytes:
    return word.encode("utf-8", "backslashreplace")  # a lone surrogate is no reason to fail


def _hash(word: bytes) -> bytes:
    # With 64 bits and 3 million words, one look-up in 6 million million finds a wrong row.
    return hashlib.blake2b(word, digest_size=8).digest()


def _as_numbers(hashes: Iterable[bytes]) -> NDArray[np.uint64]:
    return np.fromiter(hashes, "S8").view("<u8")
