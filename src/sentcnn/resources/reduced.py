"""Vectors of fewer dimensions, by principal component analysis."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sentcnn.resources import derived
from sentcnn.resources.interface import WORD2VEC_STD, Vectors
from sentcnn.system.listener import QUIET, Listener

FITTED_ROWS = 50_000  # the commonest words, which are the ones that a model uses


def reduced(vectors: Vectors, size: int, listener: Listener = QUIET) -> Vectors:
    """The vectors on their first `size` principal components. Smaller vectors stay as they are."""
    if vectors.size <= size:
        return vectors
    name, method = f"pca-{size}", f"{vectors.fingerprint}, PCA of {FITTED_ROWS} rows to {size}"
    arrays = derived.load(vectors, name, method)
    if arrays is None:
        listener.notice(f"Reducing the vectors from {vectors.size} to {size} dimensions.")
        arrays = _fit(vectors, size)
        derived.save(vectors, name, method, arrays)
    return _Projected(vectors, arrays["projection"], arrays["offset"], method)


def _fit(vectors: Vectors, size: int) -> derived.Arrays:
    rows = vectors.take(np.arange(min(len(vectors), FITTED_ROWS)))
    mean = rows.mean(axis=0)
    rows -= mean
    variances, axes = np.linalg.eigh((rows.T @ rows).astype(np.float64) / len(rows))
    variances, axes = variances[::-1][:size], axes[:, ::-1][:, :size]  # the largest first
    # An axis could point either way, and libraries differ in which they give.
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(size)])
    deviation = np.sqrt(variances.mean()) or WORD2VEC_STD
    projection = (axes * (WORD2VEC_STD / deviation)).astype(np.float32)  # [source's size, size]
    return {"projection": projection, "offset": mean @ projection}


class _Projected:
    """Projects rows as they are taken: a run's rows take milliseconds, and all rows minutes."""

    def __init__(
        self, source: Vectors, projection: np.ndarray, offset: np.ndarray, fingerprint: str
    ) -> None:
        self.size: int = projection.shape[1]
        self.fingerprint = fingerprint
        self.folder = source.folder
        self._source = source
        self._projection = projection
        self._offset = offset

    def __len__(self) -> int:
        return len(self._source)

    def words(self) -> Iterator[str]:
        return self._source.words()

    def find(self, tokens: list[str]) -> NDArray[np.int64]:
        return self._source.find(tokens)

    def take(self, rows: ArrayLike) -> NDArray[np.float32]:
        vectors = self._source.take(rows) @ self._projection
        vectors -= self._offset
        return vectors
