"""Linear SVMs on a sparse matrix. Each function runs in C, or in NumPy if that is not built."""

from typing import NamedTuple

import numpy as np

from sentcnn.core import native
from sentcnn.core.text.packed import Packed


class DesignMatrix(NamedTuple):
    """A sparse matrix [rows, features] in two factors, which take far less memory than it would.

    A unit is a sparse vector, such as a word with its character n-grams. Row i is `scales[i]` times
    the sum of the units that `rows` lists for it, which may repeat.
    """

    rows: Packed  # each row's units
    scales: np.ndarray  # float32 [rows]
    units: Packed  # each unit's features
    values: np.ndarray  # float32: one for each of `units.ids`

    @property
    def feature_count(self) -> int:
        return int(self.units.ids.max(initial=0)) + 1

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """As the kernels take them."""
        return *self.rows, self.scales, *self.units, self.values

    def row(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """The distinct features of a row, and their values."""
        entries = self.units.positions(self.rows.span(row, row + 1).ids).ids
        features, places = np.unique(self.units.ids[entries], return_inverse=True)
        return features, self.scales[row] * np.bincount(places, self.values[entries])


def squared_row_norms(design: DesignMatrix) -> np.ndarray:
    """float32 [rows]: the squared length of each row."""
    norms = np.empty(len(design.scales), np.float32)
    if native.BUILT:
        native.kernels.sum_squares(*design.arrays, design.feature_count, norms)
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
            *design.arrays, order, signs, costs, squared_norms, duals, weights, result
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
    starts, lengths = design.units.bounds[:-1], design.units.lengths
    folded = np.zeros((len(starts), weights.shape[1]), np.float32)
    units = np.arange(len(starts))
    for place in range(lengths.max(initial=0)):  # every unit's first feature, then its second, ...
        units = units[lengths[units] > place]
        entries = starts[units] + place
        folded[units] += design.values[entries, None] * weights[design.units.ids[entries]]
    return folded
