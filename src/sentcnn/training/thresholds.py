"""Choosing, on dev rows, the probability from which a label is given."""

from typing import NamedTuple

import numpy as np

from sentcnn.inference.metrics import wilson_interval
from sentcnn.text.packed import Packed

CANDIDATES = np.arange(1, 50) / 50
LEAST_LABEL_ROWS = 10  # dev rows that a label needs for a threshold of its own
SMOOTHING = 0.04  # a standard deviation, in probability
MARGIN_DEVIATIONS = 1.2816  # a precision is then reached on nine dev sets in ten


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


def best_label_thresholds(probabilities: np.ndarray, truth: Packed, shared: float) -> np.ndarray:
    """float32 [C]: each label's own threshold, or `shared` for a label with few rows.

    It is the one that adds most to the sum of micro and macro F1 while the other labels keep
    `shared`. The gain is first averaged over neighbouring candidates, since one may win by luck.
    """
    hits, given, support = _count(probabilities, truth)
    f1 = 2 * hits / np.maximum(given + support, 1)
    at_shared = [np.abs(CANDIDATES - shared).argmin()]
    all_hits = hits - hits[:, at_shared] + hits[:, at_shared].sum()
    all_given = given - given[:, at_shared] + given[:, at_shared].sum()
    micro_f1 = 2 * all_hits / np.maximum(all_given + support.sum(), 1)
    gain = micro_f1 + f1 / len(f1)
    nearness = np.exp(-0.5 * ((CANDIDATES[:, None] - CANDIDATES) / SMOOTHING) ** 2)
    smooth_gain = gain @ (nearness / nearness.sum(axis=0))
    own = CANDIDATES[smooth_gain.argmax(axis=1)]
    has_own = (support[:, 0] >= LEAST_LABEL_ROWS) & (f1.max(axis=1) > 0)
    return np.where(has_own, own, shared).astype(np.float32)


class PrecisionThreshold(NamedTuple):
    threshold: float
    reached: bool  # if not, this is the threshold that comes closest


def threshold_for_precision(
    probabilities: np.ndarray, is_right: np.ndarray, precision: float
) -> PrecisionThreshold:
    """The lowest threshold that gives `precision` with a margin, from the dev rows' answers.

    The margin makes the low end of the precision's Wilson interval reach the target, so it is wider
    when there are fewer answers. Dev rows can be easy by luck, which moves the calibrated
    probabilities far less than the count, so where it can their mean must reach the target too.
    """
    order = np.argsort(-probabilities, kind="stable")
    falling = probabilities[order]
    answers = np.arange(1, len(order) + 1)
    lowest, _ = wilson_interval(is_right[order].cumsum() / answers, answers, MARGIN_DEVIATIONS)
    lowest[:-1][falling[:-1] == falling[1:]] = -1  # no threshold parts equal probabilities
    reaching = np.flatnonzero(lowest >= precision)
    expected = falling.cumsum(dtype=np.float64) / answers
    if (agreeing := reaching[expected[reaching] >= precision]).size:
        reaching = agreeing
    last = reaching[-1] if len(reaching) else lowest.argmax()
    return PrecisionThreshold(float(falling[last]), bool(len(reaching)))
