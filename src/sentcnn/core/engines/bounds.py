"""Bounds on the words' projections, which let prediction keep them as int16 or as bytes."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from sentcnn.core import native
from sentcnn.core.model.weights import Embedding, Layers
from sentcnn.core.text.packed import Packed

MAX_BYTE_ERROR = 0.02  # of the logits, as a fraction of their spread; 0.005 is usual
_SAMPLE_ROWS, _SAMPLE_TOKENS = 100, 100  # the texts, and the tokens of each, that measure it
_WORDS_AT_ONCE = 1024

_LargestProducts = Callable[[np.ndarray], np.ndarray]  # words [U, D] -> one for each tap [T]


def measure_tap_bounds(
    embedding: Embedding, layers: Layers, threads: int, int8: bool
) -> np.ndarray:
    """float32 [T]: for each tap, the largest magnitude of its product with any word.

    With `int8` they are measured on rounded weights, which is quicker and gives wider bounds.
    """
    measure = _in_int8 if int8 and native.BUILT else _in_float32
    largest_products = measure(layers.filters)

    def measure_block(first_id: int) -> np.ndarray:
        ids = np.arange(first_id, min(first_id + _WORDS_AT_ONCE, len(embedding)))
        return largest_products(embedding.rows(ids))

    with ThreadPoolExecutor(threads) as pool:
        blocks = list(pool.map(measure_block, range(0, len(embedding), _WORDS_AT_ONCE)))
    return np.max(blocks, axis=0).astype(np.float32)


def window_bounds_of(layers: Layers, tap_bounds: np.ndarray) -> np.ndarray:
    """float32 [F]: the largest magnitude that each filter's sum over a window can have."""
    return np.bincount(layers.filter_of_tap, tap_bounds).astype(np.float32)


def bytes_suffice(
    embedding: Embedding, layers: Layers, tap_bounds: np.ndarray, tokens: Packed
) -> bool:
    """Whether a table of bytes gives nearly the exact logits for the training `tokens`.

    It does not when a few words have far longer vectors than the rest, and so coarsen the units.
    """
    from sentcnn.core.engines.native import NativeScorer

    sample = tokens.take(np.random.default_rng(0).permutation(tokens.row_count)[:_SAMPLE_ROWS])
    is_early = np.arange(len(sample.ids)) - sample.bounds[sample.row_of_id] < _SAMPLE_TOKENS
    sample = Packed.from_lengths(sample.ids[is_early], sample.lengths.clip(max=_SAMPLE_TOKENS))
    scorer = NativeScorer(embedding, layers, tap_bounds=tap_bounds)
    exact = layers.logits(scorer.windows(sample)[0])
    errors = scorer.logits(scorer.features(sample), layers) - exact
    return bool(np.mean(errors**2) <= MAX_BYTE_ERROR**2 * exact.var(axis=0).mean())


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
