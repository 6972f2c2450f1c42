"""Choosing, on dev rows, the probability from which a label is given."""

from typing import NamedTuple

import numpy as np

from sentcnn.core.inference.decision import DecisionRule
from sentcnn.core.inference.metrics import is_true, wilson_interval
from sentcnn.core.model.task import Task
from sentcnn.core.text.packed import Packed
from sentcnn.system.listener import format_names

CANDIDATES = np.arange(1, 50) / 50
MIN_LABEL_ROWS = 10  # dev rows that a label needs for a threshold of its own
SMOOTHING = 0.04  # a standard deviation, in probability
MARGIN_DEVIATIONS = 1.2816  # a precision is then reached on nine dev sets in ten
FLOOR_QUANTILE = 0.05  # of the right answers' confidences
NEVER = 2.0  # a threshold that no probability reaches


def _count(probabilities: np.ndarray, truth: Packed) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How often each label would be given rightly, and at all, at each of CANDIDATES.

    Both are [C, candidates]. The third array [C, 1] has how often each label is true.
    """
    classes, levels = probabilities.shape[1], len(CANDIDATES) + 1
    reached = np.searchsorted(CANDIDATES.astype(np.float32), probabilities, "right")
    cells = reached + levels * np.arange(classes)

    def at_or_above(cells: np.ndarray) -> np.ndarray:
        histogram = np.bincount(cells.ravel(), minlength=classes * levels).reshape(classes, levels)
        return histogram[:, ::-1].cumsum(axis=1)[:, ::-1]

    known = truth.ids < classes
    true = at_or_above(cells[truth.row_of_id[known], truth.ids[known]])
    return true[:, 1:], at_or_above(cells)[:, 1:], true[:, :1]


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
    has_own = (support[:, 0] >= MIN_LABEL_ROWS) & (f1.max(axis=1) > 0)
    return np.where(has_own, own, shared).astype(np.float32)


class PrecisionThresholds(NamedTuple):
    shared: float  # for the labels that need no other
    by_label: np.ndarray | None  # float32 [C], or None if all have `shared`
    is_reached: bool  # if not, no threshold gives the precision with a margin
    warning: str  # empty unless the target is out of reach, for some labels or for all


def thresholds_for_precision(
    task: Task, probabilities: np.ndarray, truth: Packed, precision: float
) -> PrecisionThresholds:
    """Thresholds at which the answers have this `precision`, from dev rows' probabilities [B, C].

    One threshold gives all the answers together that precision, with a margin. It rises for a
    label whose own answers fall short, or a large and easy class would cover for the others. A
    label's own margin shrinks with its share of the answers: among many labels, a whole margin for
    each would withhold many good answers. Only with a whole one may its threshold fall.

    No threshold is under that of the least confident right answers: dev rows that are all right
    say nothing about doubtful texts, and those that fit no class are among these.
    """
    lowest = float(CANDIDATES[0]) if task.multi_label else 0.0
    candidates, confidences, _ = DecisionRule(task, lowest).apply(probabilities)
    is_catch_all = task.is_catch_all
    counts = ~is_catch_all[candidates.ids]  # the answer `other` is as good as none
    labels, confidences = candidates.ids[counts], confidences[counts]
    is_right = is_true(candidates, truth)[counts]
    floor = np.quantile(confidences[is_right], FLOOR_QUANTILE) if is_right.any() else 0
    labels, is_right, confidences = (
        each[confidences >= floor] for each in (labels, is_right, confidences)
    )
    shared, is_reached, _ = lowest_threshold(confidences, is_right, precision)
    missed = f"A precision of {100 * precision:g}% cannot be reached"
    if not is_reached:
        warning = (
            f"{missed} with a margin for {truth.row_count:,} dev rows. The safest threshold is "
            "stored. Label more varied rows, or ask for less."
        )
        return PrecisionThresholds(shared, None, False, warning)

    # With fewer rows than this, even answers that are all right leave the precision in doubt.
    min_rows = max(MIN_LABEL_ROWS, MARGIN_DEVIATIONS**2 * precision / (1 - precision))
    ids, passes = np.arange(len(task.labels)), confidences >= shared
    has_own = np.bincount(truth.ids, minlength=len(ids))[ids] >= min_rows
    groups = [ids == label for label in ids[has_own & ~is_catch_all]]
    if np.count_nonzero(passes & ~has_own[labels]) >= min_rows:
        groups.append(~has_own & ~is_catch_all)  # the rare labels are judged together
    by_label = np.full(len(ids), shared, np.float32)
    for group in groups:
        answers = group[labels]
        alone = lowest_threshold(confidences[answers], is_right[answers], precision)
        answers &= passes
        margin = MARGIN_DEVIATIONS * min(1, 2 * answers.sum() / passes.sum())
        own = lowest_threshold(confidences[answers], is_right[answers], precision, margin)
        if alone.is_reached and alone.value < shared:
            by_label[group] = alone.value
        elif own.precision < precision:
            by_label[group] = NEVER
        elif own.value > confidences[answers].min():
            by_label[group] = own.value
    warning = ""
    if silenced := [task.labels[label] for label in ids[by_label == NEVER]]:
        warning = (
            f"{missed} for {format_names(silenced)}, so no text gets such a label. "
            "Label more of those rows, or ask for less."
        )
    return PrecisionThresholds(shared, by_label if groups else None, True, warning)


class Threshold(NamedTuple):
    value: float
    is_reached: bool  # if not, this is the safest one
    precision: float  # of the answers that pass it


def lowest_threshold(
    confidences: np.ndarray,
    is_right: np.ndarray,
    precision: float,
    deviations: float = MARGIN_DEVIATIONS,
) -> Threshold:
    """The lowest threshold at which these answers have the `precision` with a margin.

    The margin makes the low end of the precision's Wilson interval reach the target, so it is wider
    when there are fewer answers. Dev rows can be easy by luck, which moves the calibrated
    confidences far less than the count, so where it can their mean must reach the target too.
    """
    if not is_right.any():
        return Threshold(NEVER, False, 0.0)
    order = np.argsort(-confidences, kind="stable")
    falling = confidences[order]
    answers = np.arange(1, len(order) + 1)
    observed = is_right[order].cumsum() / answers
    lower_bounds, _ = wilson_interval(observed, answers, deviations)
    lower_bounds[:-1][falling[:-1] == falling[1:]] = -1  # no threshold parts equal confidences
    reaching = np.flatnonzero(lower_bounds >= precision)
    expected = falling.cumsum(dtype=np.float64) / answers
    if (agreeing := reaching[expected[reaching] >= precision]).size:
        reaching = agreeing
    safest = (lower_bounds + (observed >= precision)).argmax()
    last = reaching[-1] if len(reaching) else safest
    return Threshold(float(falling[last]), bool(len(reaching)), float(observed[last]))
