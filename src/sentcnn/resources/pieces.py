"""Word vectors composed from a transformer's input embeddings. The transformer is never run."""

import itertools
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sentcnn.resources.interface import WORD2VEC_STD

# Gives each word's piece ids, or an empty list for a word that the pieces cannot spell.
Split = Callable[[list[str]], list[list[int]]]

_NEW_ROWS = threading.Lock()  # not an attribute, because a lock does not pickle


class PieceVectors:
    """A word's vector is the sum of its pieces' centred embeddings over the root of their number.

    `embeddings` is [pieces, size], and `words` are the whole words among the pieces, commonest
    first. Any other word gets a row when `find` first meets it. This pickles if `split` does.
    """

    def __init__(
        self,
        embeddings: NDArray[np.float32],
        split: Split,
        words: list[str],
        fingerprint: str,
        folder: Path | None = None,
    ) -> None:
        self.size: int = embeddings.shape[1]
        self.fingerprint = fingerprint
        self.folder = folder
        self._embeddings = embeddings
        self._split = split
        self._mean, deviation = _mean_and_deviation(embeddings)
        self._scale = WORD2VEC_STD / deviation
        self._row_of_word: dict[str, int] = {}  # -1 for a word that has no pieces
        self._pieces_of_row: list[list[int]] = []
        self.find(words)
        self._words = [word for word, row in self._row_of_word.items() if row >= 0]

    def __len__(self) -> int:
        return len(self._words)

    def words(self) -> Iterator[str]:
        return iter(self._words)

    def find(self, tokens: list[str]) -> NDArray[np.int64]:
        with _NEW_ROWS:
            new = [token for token in dict.fromkeys(tokens) if token not in self._row_of_word]
            for token, pieces in zip(new, self._split(new) if new else [], strict=True):
                self._row_of_word[token] = len(self._pieces_of_row) if pieces else -1
                if pieces:
                    self._pieces_of_row.append(pieces)
        return np.array([self._row_of_word[token] for token in tokens], np.int64)

    def take(self, rows: ArrayLike) -> NDArray[np.float32]:
        rows = np.asarray(rows, np.int64)
        if (rows < 0).any():
            raise IndexError("rows must not be negative")
        pieces = [self._pieces_of_row[row] for row in rows.tolist()]
        counts = np.fromiter(map(len, pieces), np.int64)
        ids = np.fromiter(itertools.chain.from_iterable(pieces), np.int64)
        starts = counts.cumsum() - counts
        sums = self._embeddings[ids[starts]]
        sums -= self._mean
        for position in range(1, counts.max(initial=0)):
            longer = np.flatnonzero(counts > position)
            sums[longer] += self._embeddings[ids[starts[longer] + position]] - self._mean
        sums *= (self._scale / np.sqrt(counts)).astype(np.float32)[:, None]
        return sums


def _mean_and_deviation(embeddings: NDArray[np.float32]) -> tuple[NDArray[np.float32], float]:
    """The mean row, and the standard deviation around it, without a copy of the table."""
    mean = embeddings.mean(axis=0)
    mean_square = np.einsum("ij,ij->i", embeddings, embeddings).mean(dtype=np.float64)
    variance = (mean_square - np.square(mean, dtype=np.float64).sum()) / embeddings.shape[1]
    return mean, float(np.sqrt(max(variance, 1e-20)))
