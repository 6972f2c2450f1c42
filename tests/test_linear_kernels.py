"""The linear term's kernels against their NumPy definitions. CI also runs these sanitized."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sentcnn.core import native
from sentcnn.core.linear.svm import DesignMatrix, squared_row_norms, svm_epoch, unit_weights
from sentcnn.core.linear.term import LinearTerm, ngram_hashes
from sentcnn.core.text.packed import Packed

ROWS, UNITS, FEATURES = 30, 12, 20
FIRST_EXTRA_ID = 30_000


def without_the_extension():
    return mock.patch.object(native, "BUILT", False)


def random_design():
    """The factored matrix, with empty and repeated parts, and the same matrix as a dense one."""
    rng = np.random.default_rng(0)
    row_lengths, unit_lengths = rng.integers(0, 6, ROWS), rng.integers(0, 5, UNITS)
    design = DesignMatrix(
        Packed.from_lengths(rng.integers(0, UNITS, row_lengths.sum(), np.int32), row_lengths),
        rng.uniform(0.2, 1, ROWS).astype(np.float32),
        Packed.from_lengths(rng.integers(0, FEATURES, unit_lengths.sum(), np.int32), unit_lengths),
        rng.normal(size=unit_lengths.sum()).astype(np.float32),
    )
    counts, units = np.zeros((ROWS, UNITS)), np.zeros((UNITS, FEATURES))
    np.add.at(counts, (np.arange(ROWS).repeat(row_lengths), design.rows.ids), 1)
    np.add.at(units, (np.arange(UNITS).repeat(unit_lengths), design.units.ids), design.values)
    return design, design.scales[:, None] * counts @ units, units


def fit(design, machines, passes):
    rng = np.random.default_rng(1)
    signs = np.where(rng.random((ROWS, machines)) < 0.2, 1, -1)
    costs = rng.choice(np.float32([0, 0.3, 1]), ROWS)
    duals, weights = np.zeros((ROWS, machines), "f"), np.zeros((FEATURES, machines), "f")
    norms = squared_row_norms(design)
    gradients = [
        svm_epoch(design, rng.permutation(ROWS), signs, costs, norms, duals, weights)
        for _ in range(passes)
    ]
    return {"signs": signs, "costs": costs, "duals": duals, "weights": weights, "left": gradients}


def test_row_norms_and_unit_weights_are_those_of_the_dense_matrix():
    design, dense, units = random_design()
    np.testing.assert_allclose(squared_row_norms(design), (dense**2).sum(1), rtol=1e-5)
    with without_the_extension():
        np.testing.assert_allclose(squared_row_norms(design), (dense**2).sum(1), rtol=1e-5)
    weights = np.random.default_rng(0).random((FEATURES, 3), np.float32)
    np.testing.assert_allclose(unit_weights(design, weights), units @ weights, atol=1e-5)


@pytest.mark.parametrize("machines", [1, 3, 4, 7, 32, 77])
def test_an_svm_pass_is_the_same_in_c_and_numpy(machines):
    design, _, _ = random_design()
    in_c = fit(design, machines, passes=4)
    with without_the_extension():
        in_numpy = fit(design, machines, passes=4)
    for name in ("duals", "weights", "left"):
        np.testing.assert_allclose(in_c[name], in_numpy[name], atol=1e-4)


@pytest.mark.parametrize("machines", [1, 33])
def test_the_svm_reaches_the_least_squared_hinge_loss(machines):
    design, dense, _ = random_design()
    fitted = fit(design, machines, passes=300)
    signs, weights = fitted["signs"], fitted["weights"]
    slack = np.maximum(0, 1 - signs * (dense @ weights))
    gradient = weights - 2 * dense.T @ (fitted["costs"][:, None] * signs * slack)
    assert np.abs(gradient).max() < 1e-3
    assert fitted["left"][-1] < 1e-4 < 1 <= fitted["left"][0]


@pytest.mark.parametrize(
    ("part", "field", "value"),
    [
        ("rows", "ids", UNITS),
        ("rows", "ids", -1),
        ("units", "ids", FEATURES),
        ("units", "bounds", 999),
    ],
)
def test_a_design_that_points_outside_itself_is_refused(part, field, value):
    design, _, _ = random_design()
    getattr(getattr(design, part), field)[1] = value
    with pytest.raises(ValueError, match="kernel needs"):
        fit(design, machines=2, passes=1)


def ngram_case(lengths, longest=3, buckets=101, classes=2, kept=None, repeats=False):
    rng = np.random.default_rng(0)
    some = [0, 1, FIRST_EXTRA_ID, 2, FIRST_EXTRA_ID - 1, *rng.integers(2, FIRST_EXTRA_ID, 20)]
    seen = np.flatnonzero(rng.random(buckets) < 0.7).astype(np.int32)
    weights = rng.standard_normal((FIRST_EXTRA_ID + len(seen), kept or classes), np.float32)
    weights[0] = 0
    labels = rng.integers(0, classes, weights.shape, np.int16) if kept else None
    intercept = np.ones(classes, np.float32)
    term = LinearTerm(weights, labels, seen, buckets, longest, intercept, repeats)
    return term, Packed.from_lengths(rng.choice(np.int32(some), sum(lengths)), lengths)


def test_the_hash_of_a_run():
    codes = ngram_hashes(Packed.from_lengths(np.int32([5000, 7, 1, 9, 4]), [4, 1]), 6000, 2)
    assert codes.tolist() == [[5000, 7, -1, 9, 4], [705_047_713, -1, -1, -1, -1]]


@settings(max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    lengths=st.lists(st.sampled_from([0, 1, 2, 9, 127, 255, 256, 600]), max_size=6),
    longest=st.sampled_from([1, 2, 3, 8]),
    buckets=st.sampled_from([1, 2, 101, 1024, 65_537]),
    classes=st.sampled_from([1, 2, 9]),
    kept=st.sampled_from([None, 2]),
    repeats=st.booleans(),
)
def test_ngram_logits_are_the_same_in_c_and_numpy(simd, **sizes):
    term, tokens = ngram_case(**sizes)
    in_c = term.logits(tokens)
    with without_the_extension():
        np.testing.assert_allclose(in_c, term.logits(tokens), atol=1e-3)


@pytest.mark.parametrize("classes", [2, 5])
def test_ngram_logits_do_not_depend_on_the_neighbours(classes):
    term, tokens = ngram_case([250, 20, 300, 3], longest=2, classes=classes)
    alone = [term.logits(tokens.span(b, b + 1))[0] for b in range(4)]
    np.testing.assert_array_equal(alone, term.logits(tokens))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("index", -99),
        ("index", 2**31 - 1),
        ("labels", -1),
        ("labels", 9),
    ],
)
def test_an_ngram_table_that_points_outside_itself_is_refused(name, value):
    term, tokens = ngram_case([50], classes=9, kept=2)
    getattr(term, name)[:] = value
    with pytest.raises(ValueError, match="indices in range"):
        term.logits(tokens)


@pytest.mark.parametrize(
    "change",
    [
        {"longest": 9},
        {"buckets": np.zeros(2 * FIRST_EXTRA_ID)},
        {"index": np.int32([])},
        {"intercept": np.zeros(3, np.float32)},
    ],
)
def test_ngram_arguments_that_disagree_are_refused(change):
    term, tokens = ngram_case([50])
    term.logits(tokens)  # which makes the index
    vars(term).update(change)
    with pytest.raises(ValueError, match="kernel needs"):
        term.logits(tokens)
