"""Running a trained network with NumPy and the C kernels.

With fixed weights, what a word adds to a window is a constant. So each word is projected onto all
T taps at first sight and kept in a table, and scoring is only gathering, adding and comparing.
"""

import threading

import numpy as np

from sentcnn.model.weights import Embedding, Layers
from sentcnn.native import kernels, new_queue
from sentcnn.text.packed import Packed

TABLE_BYTES = 192 << 20
_WORDS_AT_ONCE = 2048
_INT16_RANGE = 32_000  # leaves room for each tap's rounding


class NativeScorer:
    def __init__(
        self, embedding: Embedding, layers: Layers, window_bounds: np.ndarray | None = None
    ) -> None:
        """`window_bounds` [F] lets `features` fit each filter's window sums in int16."""
        self._embedding, self._layers = embedding, layers
        self._widths = np.array(layers.widths, np.int32)
        self._taps = len(layers.filters)
        self._columns = -(-(self._taps + kernels.SLACK) // 32) * 32  # whole cache lines
        if window_bounds is not None:
            unit = np.maximum(window_bounds, 1e-12) / np.float32(_INT16_RANGE)
            floor = np.full_like(unit, 0 if layers.activation == "relu" else -np.inf)
            self._affine = np.stack([unit, layers.bias, floor])
            self._scaled_filters = layers.filters / unit[layers.filter_of_tap, None]
            self._lock = threading.Lock()
            self._new_table(0)

    def features(self, tokens: Packed) -> np.ndarray:
        """[B, F], through the table."""
        with self._lock:
            slots = self._slots.take(tokens.ids)
            if not slots.all():
                self._admit(tokens.ids, _distinct(tokens.ids[slots == 0]))
                slots = self._slots.take(tokens.ids)
            table = self._table
        features = np.empty((tokens.row_count, self._affine.shape[1]), np.float32)
        kernels.pool_table(table, slots, tokens.bounds, self._widths, self._affine, features)
        return np.tanh(features) if self._layers.activation == "tanh" else features

    def windows(self, tokens: Packed) -> tuple[np.ndarray, np.ndarray]:
        """The features [B, F] in float32, and the token at which each one's window starts."""
        ids, local = tokens.distinct()
        words, layers = self._embedding.rows(ids), self._layers
        peaks = np.empty((tokens.row_count, len(layers.bias)), np.float32)
        starts = np.empty(peaks.shape, np.int32)
        kernels.convolve(words, layers.filters, *local, self._widths, peaks, starts, new_queue())
        return layers.activate(peaks), starts

    def _new_table(self, least_words: int) -> None:
        """Threads that are still reading the old table keep it alive until they finish."""
        words = min(len(self._embedding), max(least_words, TABLE_BYTES // (2 * self._columns)))
        memory = np.zeros((words + 2) * self._columns, np.int16)  # pages cost nothing until used
        skip = -memory.ctypes.data % 64 // 2
        self._table = memory[skip : skip + (words + 1) * self._columns].reshape(-1, self._columns)
        self._slots = np.zeros(len(self._embedding), np.int32)  # by word; 0 is "not in the table"
        self._used = 1

    def _admit(self, tokens: np.ndarray, missing: np.ndarray) -> None:
        if self._used + len(missing) > len(self._table):
            missing = _distinct(tokens)
            self._new_table(len(missing))
        for first in range(0, len(missing), _WORDS_AT_ONCE):
            ids = missing[first : first + _WORDS_AT_ONCE]
            projected = np.empty((len(ids), self._taps), np.float32)
            kernels.multiply(self._embedding.rows(ids), self._scaled_filters.T, projected)
            slots = np.arange(self._used, self._used + len(ids))
            self._table[slots, : self._taps] = np.rint(projected, out=projected)
            self._slots[ids] = slots
            self._used += len(ids)


def _distinct(tokens: np.ndarray) -> np.ndarray:
    # Asked for no counts, np.unique imports numpy.ma: a twentieth of `predict`'s start.
    return np.unique(tokens, return_counts=True)[0]
