"""Checksums that are quick enough to test, in every run, all that the run reads from a store.

The file is little-endian uint32: a checksum for each row of the vectors, then one for each of
WHOLE_FILES. Each is a plain sum of 32-bit words, which NumPy takes at the speed of memory.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sentcnn.system.files import replacing

NAME = "checksums.u32"
WHOLE_FILES = ("store.json", "words.txt", "index.u64")
CHUNK = 1 << 18

Sums = NDArray[np.uint32]


def sum_rows(vectors: NDArray[np.float32], size: int) -> Sums:
    return vectors.view("<u4").reshape(-1, size).sum(axis=1, dtype=np.uint32)


def write(folder: Path, row_sums: list[Sums]) -> None:
    """`row_sums` has what `sum_rows` gave for each block of the vectors."""
    sums = np.concatenate(row_sums)
    with replacing(folder / NAME) as file:
        file.write(_with_position(sums, np.arange(len(sums))).astype("<u4").tobytes())
        file.write(_sum_files(folder).astype("<u4").tobytes())


def read(folder: Path, rows: int) -> Sums | None:
    """The checksums of a store that has this many rows, or None if it lacks them."""
    try:
        return np.memmap(folder / NAME, "<u4", "r", shape=rows + len(WHOLE_FILES))
    except (FileNotFoundError, ValueError):
        return None


def files_match(folder: Path, sums: Sums) -> bool:
    return np.array_equal(_sum_files(folder), sums[-len(WHOLE_FILES) :])


def rows_match(vectors: NDArray[np.float32], rows: NDArray[np.int64], sums: Sums) -> bool:
    return np.array_equal(_with_position(sum_rows(vectors, vectors.shape[1]), rows), sums[rows])


def _with_position(sums: Sums, rows: np.ndarray) -> Sums:
    """So that a zeroed row does not match a zeroed checksum."""
    return sums + (rows + 1).astype(np.uint32)


def _sum_files(folder: Path) -> Sums:
    totals = []
    for name in WHOLE_FILES:
        total = 0
        with (folder / name).open("rb") as file:
            while chunk := file.read(CHUNK):
                words = np.frombuffer(chunk + bytes(-len(chunk) % 4), "<u4")
                total += int(words.sum(dtype=np.uint32))
        totals.append(total % 2**32)
    return np.array(totals, np.uint32)
