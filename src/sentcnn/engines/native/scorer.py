"""Running a trained network with NumPy and the C kernels.

With fixed weights, what a word adds to a window is a constant. So each word is projected onto all
T taps at first sight and kept in a table, and scoring is only gathering, adding and comparing.
"""

import itertools

import numpy as np

from sentcnn.model.weights import Embedding, Layers
from sentcnn.native import kernels
from sentcnn.text.packed import Packed

TABLE_BYTES = 96 << 20
_WORDS_AT_ONCE = 1024
_INT16_RANGE = 32_000  # leaves room for each tap's rounding
_CACHE_LINE = 32  # int16 values
_NO_ROW = 0


class NativeScorer:
    """Threads may share one, and none ever waits for another."""

    tokens_at_once = 1 << 17  # a whole block of `predict`: between calls, threads queue for the GIL

    def __init__(
        self, embedding: Embedding, layers: Layers, window_bounds: np.ndarray | None = None
    ) -> None:
        """`features` needs `window_bounds` [F], each filter's largest sum, to fit sums in int16."""
        self._embedding, self._layers = embedding, layers
        self._widths = np.array(layers.widths, np.int32)
        if window_bounds is not None:
            unit = np.maximum(window_bounds, 1e-12) / np.float32(_INT16_RANGE)
            floor = np.full_like(unit, 0 if layers.activation == "relu" else -np.inf)
            self._affine = np.stack([unit, layers.bias, floor])
            self._scaled_filters = layers.filters / unit[layers.filter_of_tap, None]
            self._table = _ProjectionTable(embedding, self._scaled_filters)

    def features(self, tokens: Packed) -> np.ndarray:
        """[B, F], through the table."""
        table = self._table
        rows = table.rows_of(tokens.ids)
        if rows is None:  # the table is full; other threads may go on reading it until they finish
            table = _ProjectionTable(self._embedding, self._scaled_filters, tokens.ids)
            rows = table.rows_of(tokens.ids)
            self._table = table
        assert rows is not None
        features = np.empty((tokens.row_count, self._affine.shape[1]), np.float32)
        kernels.pool_table(table.values, rows, tokens.bounds, self._widths, self._affine, features)
        return np.tanh(features) if self._layers.activation == "tanh" else features

    def windows(self, tokens: Packed) -> tuple[np.ndarray, np.ndarray]:
        """The features [B, F] in float32, and the token at which each one's window starts."""
        ids, local = tokens.distinct()
        words, layers = self._embedding.rows(ids), self._layers
        peaks = np.empty((tokens.row_count, len(layers.bias)), np.float32)
        starts = np.empty(peaks.shape, np.int32)
        kernels.convolve(words, layers.filters, *local, self._widths, peaks, starts)
        return layers.activate(peaks), starts


class _ProjectionTable:
    """int16 [rows, T + SLACK]: the projections of the words seen so far.

    It needs no lock. A thread draws row numbers that no other has, fills those rows, and only then
    points the words at them. If two threads add one word, it has two equal rows.
    """

    def __init__(
        self, embedding: Embedding, filters: np.ndarray, needed_ids: np.ndarray | None = None
    ) -> None:
        """It has TABLE_BYTES, or more if the words of `needed_ids` take more."""
        self._embedding, self._filters = embedding, filters
        columns = -(-(len(filters) + kernels.SLACK) // _CACHE_LINE) * _CACHE_LINE
        needed_rows = 0 if needed_ids is None else len(_distinct(needed_ids))
        rows = 1 + max(needed_rows, min(2 * len(embedding), TABLE_BYTES // (2 * columns)))
        memory = np.zeros(rows * columns + _CACHE_LINE, np.int16)  # pages cost nothing until used
        aligned = memory[-memory.ctypes.data // 2 % _CACHE_LINE :]
        self.values = aligned[: rows * columns].reshape(rows, columns)
        self._row_of_id = np.full(len(embedding), _NO_ROW, np.int32)
        self._unused_rows = itertools.count(1)  # drawing from it is atomic

    def rows_of(self, ids: np.ndarray) -> np.ndarray | None:
        """The row of each id, after adding the new words. None if there is no room for them."""
        rows = self._row_of_id.take(ids)
        if np.count_nonzero(rows) == len(rows):
            return rows
        new = np.flatnonzero(rows == _NO_ROW)
        new_ids = _distinct(ids[new])
        for first in range(0, len(new_ids), _WORDS_AT_ONCE):
            if not self._add(new_ids[first : first + _WORDS_AT_ONCE]):
                return None
        rows[new] = self._row_of_id[ids[new]]
        return rows

    def _add(self, ids: np.ndarray) -> bool:
        rows = np.fromiter(self._unused_rows, np.int64, len(ids))
        if rows[-1] >= len(self.values):
            return False
        projections = np.empty((len(ids), len(self._filters)), np.float32)
        kernels.multiply(self._embedding.rows(ids), self._filters.T, projections)
        self.values[rows, : len(self._filters)] = np.rint(projections, out=projections)
        self._row_of_id[ids] = rows
        return True


def _distinct(ids: np.ndarray) -> np.ndarray:
    # Asked for no counts, np.unique imports numpy.ma: a twentieth of `predict`'s start.
    return np.unique(ids, return_counts=True)[0]
