"""The C kernels against NumPy, and their refusal of bad buffers. CI also runs these sanitized."""

import math

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sentcnn.core.native import kernels, product
from sentcnn.core.text.packed import Packed

SENTENCE_KERNELS = ["convolve", "convolve_int8", "pool_table", "backward"]
many = settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
shapes = {
    "widths": st.lists(st.integers(1, 7), min_size=1, max_size=3),
    "maps": st.sampled_from([1, 3, 16, 17, 33, 113, 129]),
    "size": st.sampled_from([1, 7, 32, 45, 64, 81]),
    "lengths": st.lists(st.integers(0, 9), max_size=5),
}


class Case:
    """Small whole numbers, so that sums are exact and ties are common."""

    def __init__(self, widths=(3, 2), maps=5, size=6, lengths=(3, 1, 4), words=6):
        rng = np.random.default_rng(0)
        self.widths, self.maps = np.array(widths, np.int32), maps
        self.words = rng.integers(-2, 3, (words, size)).astype(np.float32)
        self.filters = rng.integers(-2, 3, (sum(widths) * maps, size)).astype(np.float32)
        self.tokens = rng.integers(0, words, sum(lengths)).astype(np.int32)
        self.bounds = np.cumsum([0, *lengths], dtype=np.int64)
        self.shape = len(lengths), len(widths) * maps
        self.d_peaks = rng.integers(-1, 2, self.shape).astype(np.float32)

    def reference(self):
        """Peaks, starts and both gradients, one filter and one window at a time."""
        peaks, starts = np.zeros(self.shape, np.float32), np.zeros(self.shape, np.int32)
        d_words, d_filters = np.zeros_like(self.words), np.zeros_like(self.filters)
        projected = self.words @ self.filters.T
        for b, f in np.ndindex(self.shape):
            tokens = self.tokens[self.bounds[b] : self.bounds[b + 1]]
            group, m = divmod(f, self.maps)
            width, first = self.widths[group], self.widths[:group].sum() * self.maps + m
            windows = {
                s: [
                    (tokens[s + k], first + k * self.maps)
                    for k in range(width)
                    if 0 <= s + k < len(tokens)
                ]
                for s in range(1 - width, len(tokens))
            }
            sums = {s: sum(projected[pair] for pair in pairs) for s, pairs in windows.items()}
            if len(tokens):
                starts[b, f] = best = max(sums, key=sums.get)
                peaks[b, f] = sums[best]
                for word, tap in windows[best]:
                    d_words[word] += self.d_peaks[b, f] * self.filters[tap]
                    d_filters[tap] += self.d_peaks[b, f] * self.words[word]
        return peaks, starts, d_words, d_filters

    def arguments(self, kernel):
        batch = self.tokens, self.bounds, self.widths
        floats, integers = np.zeros(self.shape, np.float32), np.zeros(self.shape, np.int32)
        table = np.pad(self.words @ self.filters.T, [(1, 0), (0, kernels.SLACK)]).astype(np.int16)
        row_of_id = np.arange(1, len(table), dtype=np.int32)
        affine = np.tile(np.float32([[0.5], [1], [-3]]), self.shape[1])
        gradients = np.ones_like(self.words), np.ones_like(self.filters)
        rows, state = np.int32([0, 2]), np.zeros((2, *self.words.shape), np.float32)
        return {
            "multiply": [
                self.words,
                self.filters.T,
                np.zeros((len(self.words), len(self.filters)), "f"),
            ],
            "multiply_int16": [
                self.words,
                self.filters,
                np.zeros((len(self.words), len(self.filters)), "f"),
            ],
            "convolve": [self.words, self.filters, *batch, floats, integers],
            "convolve_int8": [self.words, self.filters, *batch, floats, integers],
            "largest_products_int8": [self.words, self.filters, np.zeros(len(self.filters), "f")],
            "pool_table": [table, row_of_id, *batch, affine, floats, self.tokens.copy()],
            "backward": [
                self.words,
                self.filters,
                *batch,
                floats,
                integers,
                self.d_peaks,
                *gradients,
            ],
            "adadelta": [
                self.words,
                self.words[:2].copy(),
                *state,
                rows,
                np.zeros(len(self.words), np.int64),
                *(1, 0.9, 1e-6, 1, 1),  # step, rho, epsilon, rate, shrink
            ],
        }[kernel]


@many
@given(**shapes)
def test_convolution_forward_and_backward(simd, widths, maps, size, lengths):
    case = Case(widths, maps, size, lengths)
    peaks, starts, d_words, d_filters = case.reference()
    kernels.convolve(*(forward := case.arguments("convolve")))
    np.testing.assert_array_equal(forward[5], peaks)
    filled = np.diff(case.bounds) > 0
    np.testing.assert_array_equal(forward[6][filled], starts[filled])

    kernels.pool_table(*(table := case.arguments("pool_table")))
    np.testing.assert_array_equal(table[-2], np.maximum(0.5 * peaks + 1, -3))

    backward = case.arguments("backward")
    backward[6] = forward[6]
    kernels.backward(*backward)
    np.testing.assert_array_equal(backward[8], d_words)
    np.testing.assert_array_equal(backward[9], d_filters)


@many
@given(st.integers(0, 14), st.integers(0, 40), st.integers(0, 300), st.booleans())
def test_product(simd, rows, depth, columns, transposed):
    rng = np.random.default_rng(0)
    a, b = rng.random((rows, depth), np.float32), rng.random((depth, columns), np.float32)
    b = np.asfortranarray(b) if transposed else b
    np.testing.assert_allclose(product(a, b), a @ b, rtol=1e-5)
    np.testing.assert_array_equal(product(a[-1:], b), product(a, b)[-1:])


@many
@given(st.integers(0, 70), st.sampled_from([0, 1, 7, 16, 33, 300, 5000]), st.integers(0, 5))
def test_a_product_in_int16_has_the_bits_of_its_definition(simd, rows, depth, columns):
    rng = np.random.default_rng(0)
    left = rng.standard_normal((rows, depth), np.float32)
    right = rng.standard_normal((columns, depth), np.float32)
    left[:1], right[:1], left[1:2] = 3, -5, 0  # the largest sum that there can be, and none

    def rounded(matrix):
        limit = np.float32(math.isqrt((2**31 - 1) // max(depth, 2)) - 1)
        scales = np.abs(matrix).max(axis=1, initial=0, keepdims=True) / limit
        return np.rint(matrix * (1 / np.maximum(scales, 1e-30))).astype(np.int64), scales

    (a, a_scales), (b, b_scales) = rounded(left), rounded(right)
    result = np.empty((rows, columns), np.float32)
    kernels.multiply_int16(left, right, result)
    np.testing.assert_array_equal(result, (a @ b.T).astype(np.float32) * (a_scales * b_scales.T))
    lengths = np.outer(np.linalg.norm(left, axis=1), np.linalg.norm(right, axis=1))
    assert (np.abs(result - left @ right.T) <= 2e-4 * lengths).all()


@many
@given(
    st.lists(st.sampled_from([1, 2, 3, 5, 64]), min_size=1, max_size=3),
    st.sampled_from([1, 3, 16, 33, 64, 96, 100, 129, 161, 300]),
    shapes["lengths"],
    st.sampled_from([4, 100, 256]),
)
def test_pooling_bytes_has_the_bits_of_its_definition(simd, widths, maps, lengths, byte_limit):
    rng = np.random.default_rng(0)
    table = rng.integers(0, byte_limit, (7, sum(widths) * maps + kernels.SLACK), np.uint8)
    tokens = rng.integers(1, 7, sum(lengths), np.int32)
    bounds = np.cumsum([0, *lengths], dtype=np.int64)
    affine = rng.standard_normal((3, len(widths) * maps), np.float32)
    features = np.empty((len(lengths), len(widths) * maps), np.float32)
    batch = tokens, bounds, np.int32(widths)
    kernels.pool_table(table, np.arange(7, dtype=np.int32), *batch, affine, features, tokens.copy())

    taps = table[:, : -kernels.SLACK].reshape(7, -1, maps).astype(np.float32)
    for row, text in zip(features, np.split(tokens, bounds[1:-1]), strict=False):
        least = []
        for width, first in zip(widths, np.cumsum([0, *widths]), strict=False):
            padded = np.pad(text, width - 1) if len(text) else np.zeros(width, int)
            windows = np.lib.stride_tricks.sliding_window_view(padded, width)
            least.append(
                taps[windows, first + np.arange(width)].sum(axis=1).min(axis=0, initial=255)
            )
        scales, biases, floors = affine
        np.testing.assert_array_equal(row, np.maximum((np.hstack(least) + biases) * scales, floors))


@pytest.mark.parametrize(
    "kernel", [*SENTENCE_KERNELS, "multiply", "multiply_int16", "largest_products_int8", "adadelta"]
)
def test_a_buffer_of_the_wrong_type_or_size_is_refused(simd, kernel):
    call = getattr(kernels, kernel)
    call(*Case().arguments(kernel))
    for position, array in enumerate(Case().arguments(kernel)):
        if isinstance(array, np.ndarray):
            for spoilt in (array.astype(np.float64), array[..., :-1], array[None, None], b"", None):
                arguments = Case().arguments(kernel)
                arguments[position] = spoilt
                with pytest.raises((ValueError, TypeError, BufferError)):
                    call(*arguments)


@pytest.mark.parametrize(
    ("field", "index", "value"),
    [
        ("tokens", 0, -1),
        ("tokens", 7, 6),
        ("bounds", 0, -1),
        ("bounds", 1, 7),
        ("bounds", 3, 9),
        ("widths", 0, 0),
        ("widths", 0, 2**31 - 1),
    ],
)
@pytest.mark.parametrize("kernel", SENTENCE_KERNELS)
def test_an_index_out_of_range_is_refused(kernel, field, index, value):
    case = Case()
    arguments = case.arguments(kernel)
    getattr(case, field)[index] = value
    with pytest.raises(ValueError, match="kernel needs"):
        getattr(kernels, kernel)(*arguments)


@pytest.mark.parametrize("row", [0, -1, 7])
def test_pooling_lists_the_tokens_that_have_no_row(row):
    case = Case()
    _, row_of_id, *_, features, lacking = arguments = case.arguments("pool_table")
    row_of_id[word := case.tokens[2]] = row
    count = kernels.pool_table(*arguments)
    assert lacking[:count].tolist() == case.tokens[case.tokens == word].tolist()
    assert not features.any()


def test_gathering_copies_runs_and_refuses_one_that_passes_an_end():
    tokens = Packed.from_lengths(np.arange(6, dtype=np.int32), [6])
    runs = tokens.gather(np.array([4, 6, 1]), np.array([2, 0, 3]))
    assert [runs.row(row) for row in range(3)] == [[4, 5], [], [1, 2, 3]]
    for start in (-1, 5):
        with pytest.raises(ValueError, match="kernel needs"):
            tokens.gather(np.array([start]), np.array([2]))


def test_other_bad_arguments_are_refused():
    for kernel, position, value in [
        ("adadelta", 4, np.int32([0, 6])),
        ("multiply", 0, np.asfortranarray(Case().words)),
        ("multiply", 2, np.broadcast_to(np.float32(0), (6, 25))),
    ]:
        arguments = Case().arguments(kernel)
        arguments[position] = value
        with pytest.raises(ValueError, match=r"kernel needs|read-only"):
            getattr(kernels, kernel)(*arguments)


@pytest.mark.parametrize("start", [-(2**31), 2**31 - 1])
def test_a_window_outside_its_sentence_touches_nothing(simd, start):
    arguments = Case().arguments("backward")
    arguments[6][:] = start
    kernels.backward(*arguments)
    assert not arguments[9].any()


@pytest.mark.parametrize("extra", [["a team"], [None, None]])
def test_a_stray_argument_is_refused(extra):
    with pytest.raises(ValueError, match=r"kernel needs|PyCapsule"):
        kernels.convolve(*Case().arguments("convolve"), *extra)
