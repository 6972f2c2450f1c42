"""The table of projections that the native engine predicts from.

With fixed weights, what a word adds to a window is a constant. So each word is projected onto all
T taps at first sight and kept in a table, and scoring only gathers, adds and compares.
"""

import itertools
import math

import numpy as np

from sentcnn.core.model.weights import Embedding, Layers
from sentcnn.core.native import kernels, product

_INT16_RANGE = 32_000  # of a window's sum, which leaves room for each tap's rounding
_WORDS_AT_ONCE = 256
_CACHE_LINE = 64  # bytes
_NO_ROW = 0  # marks a word that is not yet in the table; the row itself pads texts


class Int16Rounding:
    """Fine enough to pass for float32. `window_bounds` [F] is each filter's largest sum."""

    def __init__(self, layers: Layers, window_bounds: np.ndarray) -> None:
        units = np.maximum(window_bounds, 1e-12) / np.float32(_INT16_RANGE)
        self._taps = layers.filters / units[layers.filter_of_tap, None]
        self.padding = np.zeros(len(layers.filters), np.int16)
        self.affine = np.stack([units, layers.bias, _floors(layers)])

    def project(self, words: np.ndarray) -> np.ndarray:
        return np.rint(product(words, self._taps.T))

    def logits(self, features: np.ndarray, layers: Layers) -> np.ndarray:
        return layers.logits(features)


class ByteRounding:
    """Half the memory to read, and sums of integers only, so every SIMD level gives the same bits.

    A byte counts the units by which a projection falls short of its entry of `tap_bounds` [T]. A
    filter's 255 units reach from its largest possible sum down to where the ReLU gives zero, or
    to its least possible sum. So a sum may stop at 255, on any text, and lose nothing.
    """

    def __init__(self, layers: Layers, tap_bounds: np.ndarray) -> None:
        self._taps = layers.filters
        filter_of_tap, floors = layers.filter_of_tap, _floors(layers)
        highest = np.bincount(filter_of_tap, tap_bounds)
        lowest = np.clip(floors - layers.bias, -highest, highest / 2)
        steps = 255 - np.repeat(layers.widths, layers.maps)  # leaves room for each tap's rounding
        units = np.maximum((highest - lowest) / steps, 1e-12).astype(np.float32)
        self._tap_units = units[filter_of_tap]
        self._tops = np.rint(tap_bounds / self._tap_units)
        self.padding = self._tops.clip(max=255).astype(np.uint8)
        # A feature is (the sum of the tops - the sum of the bytes) * unit + bias.
        offsets = np.bincount(filter_of_tap, self._tops) + layers.bias / units
        self.affine = np.stack([-units, -offsets, floors], dtype=np.float32)

    def project(self, words: np.ndarray) -> np.ndarray:
        steps = _int16_product(words, self._taps)
        steps /= self._tap_units
        np.subtract(self._tops, np.rint(steps, out=steps), out=steps)
        return steps.clip(0, 255, out=steps)

    def logits(self, features: np.ndarray, layers: Layers) -> np.ndarray:
        return _int16_product(features, layers.output) + layers.output_bias


# How projections are stored as whole numbers, and the arithmetic that goes with it. Each has:
#   padding  [T]: the row of a word whose vector is zero, in the table's dtype
#   affine   [3, F]: each filter's scale, bias and floor, as `native/pool.inc` uses them
#   project  word vectors [U, D] -> their rows of the table [U, T], as whole floats
#   logits   features [B, F] -> logits [B, C]
Rounding = Int16Rounding | ByteRounding


def _floors(layers: Layers) -> np.ndarray:
    """[F]: the least value of each feature, which makes a ReLU."""
    return np.full_like(layers.bias, 0 if layers.activation == "relu" else -np.inf)


def _int16_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right.T`, to about four digits."""
    result = np.empty((len(left), len(right)), np.float32)
    kernels.multiply_int16(left, right, result)
    return result


class ProjectionTable:
    """The projections of the words seen so far, one row each.

    It needs no lock. A thread draws row numbers that no other has, fills those rows, and only then
    points the words at them. If two threads add one word, it has two equal rows.
    """

    def __init__(
        self, embedding: Embedding, rounding: Rounding, size: int, needed_rows: int = 0
    ) -> None:
        """An empty table of `size` bytes, or a larger one if `needed_rows` would not fit."""
        self._embedding, self._rounding = embedding, rounding
        self._taps = taps = len(rounding.padding)
        lines = math.ceil((taps + kernels.SLACK) * rounding.padding.itemsize / _CACHE_LINE)
        row_bytes = (lines | 1) * _CACHE_LINE  # an odd number spreads the rows over all of a cache
        rows = 1 + max(needed_rows, min(2 * len(embedding), size // row_bytes))
        memory = np.zeros(rows * row_bytes + _CACHE_LINE, np.uint8)  # pages cost nothing until used
        aligned = memory[-memory.ctypes.data % _CACHE_LINE :][: rows * row_bytes]
        self.values = aligned.view(rounding.padding.dtype).reshape(rows, -1)
        self.values[_NO_ROW, :taps] = rounding.padding
        self.row_of_id = np.full(len(embedding), _NO_ROW, np.int32)
        self._unused_rows = itertools.count(1)  # drawing from it is atomic

    def add(self, ids: np.ndarray) -> bool:
        """Give the words `ids` rows. False if there is no room for them."""
        ids = distinct(ids)
        return all(
            self._add(ids[at : at + _WORDS_AT_ONCE]) for at in range(0, len(ids), _WORDS_AT_ONCE)
        )

    def _add(self, ids: np.ndarray) -> bool:
        """Project the distinct words `ids` into unused rows. False if the table is full."""
        rows = np.fromiter(self._unused_rows, np.int64, len(ids))
        if rows[-1] >= len(self.values):
            return False
        self.values[rows, : self._taps] = self._rounding.project(self._embedding.rows(ids))
        self.row_of_id[ids] = rows
        return True


def distinct(ids: np.ndarray) -> np.ndarray:
    # Without `return_counts`, np.unique imports numpy.ma, which slows `predict`'s start by 5%.
    return np.unique(ids, return_counts=True)[0]
