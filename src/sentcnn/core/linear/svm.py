"""Linear SVMs on a sparse matrix. Each function runs in C, or in NumPy if that is not built."""

from typing import NamedTuple

import numpy as np

from sentcnn.core import native


class DesignMatrix(NamedTuple):
    """A sparse matrix [rows, features] in two factors, which take far less memory than it would.

    A unit is a sparse vector, such as a word with its character n-grams. Row i is `scales[i]` times
    the sum of the units `row_units[row_bounds[i] : row_bounds[i + 1]]`, which may repeat.
    """

    row_units: np.ndarray  # int32
    row_bounds: np.ndarray  # int64 [rows + 1]
    scales: np.ndarray  # float32 [rows]
    unit_features: np.ndarray  # int32: the features of all the units, end to end
    unit_bounds: np.ndarray  # int64 [units + 1]
    values: np.ndarray  # float32: one for each of `unit_features`

    def row(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """The distinct features of a row, and their values."""
        units = self.row_units[self.row_bounds[row] : self.row_bounds[row + 1]]
        starts = self.unit_bounds[units]
        lengths = self.unit_bounds[units + 1] - starts
        entries = np.repeat(starts + lengths - lengths.cumsum(), lengths) + np.arange(lengths.sum())
        features, places = np.unique(self.unit_features[entries], return_inverse=True)
        return features, self.scales[row] * np.bincount(places, self.values[entries])


def squared_row_norms(design: DesignMatrix) -> np.ndarray:
    """float32 [rows]: the squared length of each row."""
    norms = np.empty(len(design.scales), np.float32)
    if native.BUILT:
        features = int(design.unit_features.max(initial=0)) + 1
        native.kernels.sum_squares(*design, features, norms)
        return norms
    for row in range(len(norms)):
        _, values = design.row(row)
        norms[row] = values @ values
    return norms


def svm_epoch(
    design: DesignMatrix,
    order: np.ndarray,
    signs: np.ndarray,
    costs: np.ndarray,
    squared_norms: np.ndarray,
    duals: np.ndarray,
    weights: np.ndarray,
) -> float:
    """One pass of dual coordinate descent (Hsieh et al. 2008) for K machines at once.

    Machine k minimises `|w|² / 2 + sum(costs * max(0, 1 - signs[:, k] * (design @ w))²)`.
    The pass visits the rows in `order`. `signs` [rows, K] are +1 or -1, and `costs` and
    `squared_norms` are float32 [rows]. It updates `duals` [rows, K] and `weights` [features, K],
    which are float32 and start at zero. It returns the largest projected gradient that it met,
    which falls to zero as the machines converge.
    """
    if native.BUILT:
        order = np.ascontiguousarray(order, np.int32)
        signs = np.ascontiguousarray(signs, np.int8)
        result = np.zeros(1, np.float32)
        native.kernels.svm_epoch(
            *design, order, signs, costs, squared_norms, duals, weights, result
        )
        return float(result[0])
    largest_gradient = 0.0
    for row in order[costs[order] > 0]:
        features, values = design.row(row)
        diagonal = 0.5 / costs[row]
        gradient = signs[row] * (values @ weights[features]) - 1 + diagonal * duals[row]
        projected = np.where(duals[row] > 0, gradient, np.minimum(gradient, 0))
        largest_gradient = max(largest_gradient, float(np.abs(projected).max()))
        new_duals = np.maximum(duals[row] - gradient / (squared_norms[row] + diagonal), 0)
        weights[features] += np.outer(values, (new_duals - duals[row]) * signs[row])
        duals[row] = new_duals
    return largest_gradient


def unit_weights(design: DesignMatrix, weights: np.ndarray) -> np.ndarray:
    """float32 [units, K]: each unit times the weights [features, K]."""
    starts, lengths = design.unit_bounds[:-1], np.diff(design.unit_bounds)
    folded = np.zeros((len(starts), weights.shape[1]), np.float32)
    units = np.arange(len(starts))
    for place in range(lengths.max(initial=0)):  # every unit's first feature, then its second, ...
        units = units[lengths[units] > place]
        entries = starts[units] + place
        folded[units] += design.values[entries, None] * weights[design.unit_features[entries]]
    return folded
