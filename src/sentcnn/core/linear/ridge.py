"""Training the linear term of a model of scores: ridge regression, by conjugate gradients."""

from dataclasses import replace

import numpy as np

from sentcnn.core.linear.features import INTERCEPT_UNIT, make_features
from sentcnn.core.linear.fit import MAX_TABLE_WEIGHTS, OnProgress
from sentcnn.core.linear.svm import DesignMatrix
from sentcnn.core.linear.term import LinearTerm
from sentcnn.core.text.packed import Packed
from sentcnn.core.text.vocabulary import Vocabulary

PENALTY = 0.6  # on the squared weights, where the rows have a mean squared length of 1
MAX_ITERATIONS = 40
TOLERANCE = 0.02  # of the residual's length, over that of the scores


def fit_ridge_term(
    vocabulary: Vocabulary,
    tokens: Packed,
    scores: np.ndarray,
    row_weights: np.ndarray,
    progress: OnProgress,
) -> tuple[LinearTerm, float]:
    """The term for texts with these `tokens` and standardised `scores`, and the constant to add."""
    one_class = np.zeros(tokens.row_count, np.int64)
    features = make_features(vocabulary, tokens, one_class, MAX_TABLE_WEIGHTS, for_scores=True)
    # A score needs the very scale that prediction gives a row: one over the root of its words.
    units = features.design.rows
    is_word = (units.ids != INTERCEPT_UNIT) & (units.ids < vocabulary.first_extra_id)
    scales = 1 / np.sqrt(np.maximum(np.add.reduceat(is_word, units.bounds[:-1], dtype=int), 1))
    factor = 1 / np.sqrt(np.mean(np.square(scales / features.design.scales)))
    roots = np.sqrt(row_weights)
    design = features.design._replace(scales=factor * scales * roots)
    unit_weights, constant = _solve(design, roots, scores * roots, progress)
    weights = factor * unit_weights[:, None]
    intercept = weights[INTERCEPT_UNIT].astype(np.float32)
    weights[INTERCEPT_UNIT] = 0
    return replace(features.term, weights=weights.astype(np.float16), intercept=intercept), constant


def _solve(
    design: DesignMatrix, ones: np.ndarray, targets: np.ndarray, progress: OnProgress
) -> tuple[np.ndarray, float]:
    """Minimise |X @ w - targets|² + PENALTY |w|², where X is `design` with the column `ones`.

    It returns each unit times the weights [units], and the weight of `ones`. It solves the dual,
    (X @ X.T + PENALTY) @ duals = targets, and w is X.T @ duals.
    """
    rows, scales, units, values = design
    row_units, unit_features = rows.ids.astype(np.intp), units.ids.astype(np.intp)

    def weights_of(duals: np.ndarray) -> np.ndarray:
        by_unit = np.bincount(row_units, (duals * scales).repeat(rows.lengths), units.row_count)
        by_feature = np.bincount(unit_features, by_unit.repeat(units.lengths) * values)
        return np.add.reduceat(by_feature[unit_features] * values, units.bounds[:-1])

    duals, residual = np.zeros(len(targets)), targets.astype(np.float64)
    direction, error = residual.copy(), residual @ residual
    for done in range(MAX_ITERATIONS):
        progress(done, MAX_ITERATIONS)
        if error <= TOLERANCE**2 * (targets @ targets):
            break
        sums = np.add.reduceat(weights_of(direction)[row_units], rows.bounds[:-1])
        product = scales * sums + ones * (ones @ direction) + PENALTY * direction
        step = error / (direction @ product)
        duals += step * direction
        residual -= step * product
        previous, error = error, residual @ residual
        direction = residual + error / previous * direction
    return weights_of(duals), float(ones @ duals)
