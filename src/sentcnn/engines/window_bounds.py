"""Bounds on the filters' window sums, which let prediction keep those sums in int16."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from sentcnn import native
from sentcnn.model.weights import Embedding, Layers

_WORDS_AT_ONCE = 1024

_LargestProducts = Callable[[np.ndarray], np.ndarray]  # words [U, D] -> one for each tap [T]


def measure_window_bounds(
    embedding: Embedding, layers: Layers, threads: int, int8: bool
) -> np.ndarray:
    """[F]: for each filter, the sum over its taps of the largest product with any word.

    With `int8` they are measured on rounded weights, which is quicker and gives wider bounds.
    """
    measure = _in_int8 if int8 and native.BUILT else _in_float32
    largest_products = measure(layers.filters)

    def measure_block(first_id: int) -> np.ndarray:
        ids = np.arange(first_id, min(first_id + _WORDS_AT_ONCE, len(embedding)))
        return largest_products(embedding.rows(ids))

    with ThreadPoolExecutor(threads) as pool:
        blocks = list(pool.map(measure_block, range(0, len(embedding), _WORDS_AT_ONCE)))
    return np.bincount(layers.filter_of_tap, np.max(blocks, axis=0)).astype(np.float32)


def _in_float32(taps: np.ndarray) -> _LargestProducts:
    """The exact products."""

    def largest_products(words: np.ndarray) -> np.ndarray:
        products = native.product(words, taps.T)
        return np.abs(products, out=products).max(axis=0)

    return largest_products


def _in_int8(taps: np.ndarray) -> _LargestProducts:
    """The products of rounded rows, plus the most that rounding can have hidden.

    Rounding moves an item by at most half a step. If w and t round to w' and t', then
    w·t - w'·t' = (w - w')·t' + w·(t - t'), and each term is bounded here in turn.
    """
    size = taps.shape[1]
    tap_errors = np.abs(taps).max(axis=1) / (2 * native.kernels.TAP_LIMIT)
    rounded_tap_sums = np.abs(taps).sum(axis=1) + size * tap_errors

    def largest_products(words: np.ndarray) -> np.ndarray:
        largest = np.empty(len(taps), np.float32)
        native.kernels.largest_products_int8(words, taps, largest)
        word_error = max(words.max(), -words.min()) / (2 * native.kernels.WORD_LIMIT)
        # By Cauchy-Schwarz, no word's absolute values add up to more than this.
        word_sum = np.sqrt(size * np.einsum("ud,ud->u", words, words).max())
        return largest + word_error * rounded_tap_sums + word_sum * tap_errors

    return largest_products
