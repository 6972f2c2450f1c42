"""Choosing, on dev rows, the probability from which a label is given."""

from typing import NamedTuple

import numpy as np

from sentcnn.text.packed import Packed

CANDIDATES = np.arange(1, 50) / 50


class _Counts(NamedTuple):
    """What each of CANDIDATES would give for each label."""

    hits: np.ndarray  # [C, candidates]
    given: np.ndarray  # [C, candidates]
    support: np.ndarray  # [C, 1]


def _count(probabilities: np.ndarray, truth: Packed) -> _Counts:
    classes, levels = probabilities.shape[1], len(CANDIDATES) + 1
    reached = np.searchsorted(CANDIDATES.astype(np.float32), probabilities, "right")
    cells = reached + levels * np.arange(classes)

    def at_or_above(cells: np.ndarray) -> np.ndarray:
        histogram = np.bincount(cells.ravel(), minlength=classes * levels).reshape(classes, levels)
        return histogram[:, ::-1].cumsum(axis=1)[:, ::-1]

    known = truth.ids < classes
    true = at_or_above(cells[truth.row_of_id[known], truth.ids[known]])
    return _Counts(hits=true[:, 1:], given=at_or_above(cells)[:, 1:], support=true[:, :1])


def best_shared_threshold(probabilities: np.ndarray, truth: Packed, measure: str) -> float:
    """The one threshold with the best micro or macro F1. Of equals, the nearest to a half wins."""
    hits, given, support = _count(probabilities, truth)
    if measure == "macro_f1":
        labels_in_use = np.maximum(np.count_nonzero(given + support, axis=0), 1)
        f1 = (2 * hits / np.maximum(given + support, 1)).sum(axis=0) / labels_in_use
    else:
        f1 = 2 * hits.sum(axis=0) / np.maximum(given.sum(axis=0) + len(truth.ids), 1)
    best = max(range(len(CANDIDATES)), key=lambda at: (f1[at], -abs(CANDIDATES[at] - 0.5)))
    return float(CANDIDATES[best])
