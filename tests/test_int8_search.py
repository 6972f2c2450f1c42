"""The forward pass on bytes against its definition in NumPy. CI also runs these sanitized."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sentcnn.core.engines.bounds import measure_tap_bounds, window_bounds_of
from sentcnn.core.model.weights import Embedding, Layers
from sentcnn.core.native import kernels


def forward(kernel, words, filters, widths, lengths):
    """The peaks and starts of random sentences."""
    tokens = np.random.default_rng(0).integers(0, len(words), sum(lengths), np.int32)
    shape = len(lengths), len(filters) // sum(widths) * len(widths)
    peaks, starts = np.empty(shape, np.float32), np.empty(shape, np.int32)
    kernel(words, filters, tokens, np.cumsum([0, *lengths]), np.int32(widths), peaks, starts)
    return peaks, starts


def quantize(rows, limit):
    """Whole numbers within the limit, with halves rounded away from zero, and each row's scale."""
    largest = np.abs(rows).max(axis=1, keepdims=True)
    halves = np.trunc(rows * (np.float32(2 * limit) / np.maximum(largest, 1e-30))).astype(float)
    return halves - np.trunc(halves / 2), largest / np.float32(limit)


def by_definition(words, filters, widths, lengths):
    whole_words, word_scales = quantize(words, kernels.WORD_LIMIT)
    whole_taps, tap_scales = quantize(filters, kernels.TAP_LIMIT)
    projections = (whole_words @ whole_taps.T).astype(np.float32) * (word_scales * tap_scales.T)
    # With one-hot words, the float32 kernel takes the max over exactly these projections.
    one_hot = np.eye(len(words), dtype=np.float32)
    return forward(kernels.convolve, one_hot, projections.T.copy(), widths, lengths)


def random_rows(count, size, seed):
    """Rows of very different lengths, the first of them zero."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(count, size)) * 10.0 ** rng.integers(-4, 3, (count, 1))
    rows[0] = 0
    return rows.astype(np.float32)


@settings(
    max_examples=40,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    widths=st.lists(st.integers(1, 7), min_size=1, max_size=3),
    maps=st.sampled_from([1, 3, 16, 17, 33, 100]),
    size=st.sampled_from([1, 3, 4, 45, 64, 130, 300]),
    words=st.sampled_from([1, 5, 6, 7, 70]),
    lengths=st.lists(st.integers(0, 9), max_size=5),
)
def test_every_level_gives_the_bits_of_the_definition(simd, widths, maps, size, words, lengths):
    case = random_rows(words, size, 1), random_rows(sum(widths) * maps, size, 2), widths, lengths
    np.testing.assert_array_equal(forward(kernels.convolve_int8, *case), by_definition(*case))


@pytest.mark.parametrize("word", [1, -1])
@pytest.mark.parametrize("tap", [1, -1])
def test_the_largest_bytes_do_not_overflow(simd, word, tap):
    words, filters = np.full((1, 4096), word, np.float32), np.full((1, 4096), tap, np.float32)
    peaks, _ = forward(kernels.convolve_int8, words, filters, [1], [1])
    assert peaks[0, 0] == pytest.approx(4096 * word * tap)


def test_the_peaks_are_close_to_those_in_float32():
    rng = np.random.default_rng(0)
    words, filters = rng.standard_normal((2, 240, 300), np.float32)
    case = words, filters, (3, 4, 5), [20] * 10
    peaks, starts = forward(kernels.convolve_int8, *case)
    exact_peaks, exact_starts = forward(kernels.convolve, *case)
    assert 0 < np.abs(peaks - exact_peaks).mean() < 0.01 * exact_peaks.mean()
    assert (starts == exact_starts).mean() > 0.95


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_filter_that_has_diverged_gives_no_finite_peak(simd, value):
    words, filters = np.ones((3, 40), np.float32), np.ones((2, 40), np.float32)
    filters[0, 7] = value
    peaks, _ = forward(kernels.convolve_int8, words, filters, [1], [4])
    assert np.isfinite(peaks[0]).tolist() == [False, True]


def window_bounds(words, filters, widths, int8):
    no_rows = np.zeros((0, words.shape[1]), np.int8)
    bias = np.zeros(len(filters) // sum(widths) * len(widths), np.float32)
    embedding = Embedding(words, None, no_rows, np.zeros(0, np.float32))
    layers = Layers(widths, "relu", filters, bias, bias[None], bias[:1])
    return window_bounds_of(layers, measure_tap_bounds(embedding, layers, threads=2, int8=int8))


@pytest.mark.parametrize("size", [1, 7, 300])
def test_window_bounds_from_bytes_hold_and_are_not_much_wider(simd, size):
    rng = np.random.default_rng(0)
    words = rng.standard_normal((1500, size), np.float32)
    filters = rng.standard_normal((3 * 37, size), np.float32)
    by_tap = np.abs(words @ filters.T).max(axis=0).reshape(3, 37)
    exact = np.concatenate([by_tap[0], by_tap[1] + by_tap[2]])
    np.testing.assert_allclose(window_bounds(words, filters, (1, 2), False), exact, rtol=1e-5)
    ratios = window_bounds(words, filters, (1, 2), True) / exact
    assert ratios.min() >= 1
    assert ratios.max() < 1.4


def test_window_bounds_hold_where_rounding_hides_the_whole_product():
    nearly_hidden, ones = np.full((1, 100), 0.0039, np.float32), np.ones((1, 100), np.float32)
    nearly_hidden[0, 0], ones[0, 0] = 1, 0
    assert window_bounds(nearly_hidden, ones, (1,), True) >= 99 * 0.0039
    assert window_bounds(ones, nearly_hidden, (1,), True) >= 99 * 0.0039
