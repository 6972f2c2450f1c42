"""What training asks of pretrained word vectors, wherever they come from."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

WORD2VEC_STD = 0.15  # all vectors are scaled to this standard deviation, which the recipes suit


class Vectors(Protocol):
    """Words and their vectors. Rows 0 to len - 1 are those of `words()`, in that order."""

    size: int  # the number of dimensions
    fingerprint: str  # differs whenever the vectors do
    folder: Path | None  # their folder in the cache, which also keeps what is derived from them

    def __len__(self) -> int: ...

    def words(self) -> Iterator[str]:
        """The words, commonest first."""

    def find(self, tokens: list[str]) -> NDArray[np.int64]:
        """Each token's row, or -1. A row from len on means something to this object only."""

    def take(self, rows: ArrayLike) -> NDArray[np.float32]:
        """The vectors of `rows`: a new array of shape [rows, size]."""
