"""Comparing answers with the truth. A row's labels are packed as a sentence's tokens are."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sentcnn.core.inference.decision import Decision
from sentcnn.core.inference.drift import Census
from sentcnn.core.inference.predictor import Predictor, Reading
from sentcnn.core.model.model import Model
from sentcnn.core.model.record import HeldOutScores
from sentcnn.core.model.task import Task, parse_scores
from sentcnn.core.text.packed import Packed
from sentcnn.examples import Examples
from sentcnn.system.listener import QUIET, Listener

CLASS_MEASURES = ("accuracy", "macro_f1", "micro_f1")
SCORE_MEASURES = ("spearman", "mae")
MEASURES = (*CLASS_MEASURES, *SCORE_MEASURES)
Z_95 = 1.959964  # 95% of a normal distribution lies within this many standard deviations
WEAKEST_LABELS = 3
RARE_FRACTION = 2 / 3  # of the rows of the commonest label, which a rare one has at most
MIN_ROWS_TO_MISS = 5  # with fewer rows, a label's recall is chance


def wilson_interval(share: Any, count: Any, deviations: float = Z_95) -> tuple[Any, Any]:
    """The interval, by default of 95%, around a share of `count` trials: numbers or arrays."""
    spread = deviations**2 / count
    half = np.sqrt(spread * share * (1 - share) + spread**2 / 4)
    low, high = ((share + spread / 2 + side) / (1 + spread) for side in (-half, half))
    return np.maximum(low, 0), np.minimum(high, 1)


def pick(figures: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: figures[name] for name in names}


def is_true(answers: Packed, truth: Packed) -> np.ndarray:
    """bool, for each label of `answers`: whether its row has that label in `truth`."""
    answer_cells, true_cells = ((rows.row_of_id << 32) + rows.ids for rows in (answers, truth))
    return np.isin(answer_cells, true_cells, assume_unique=True)


@dataclass(frozen=True)
class Tally:
    right: np.ndarray  # bool [rows]: whether all of a row's labels, and no others, were given
    answered: np.ndarray  # bool [rows]: whether any label was given
    hits: np.ndarray  # [labels]: how often each was given rightly
    given: np.ndarray  # [labels]: how often each was given
    support: np.ndarray  # [labels]: how often each is true

    @classmethod
    def of(cls, answers: Packed, truth: Packed) -> "Tally":
        hit = is_true(answers, truth)
        row_hits = np.bincount(answers.row_of_id[hit], minlength=truth.row_count)
        label_count = 1 + int(max(answers.ids.max(initial=0), truth.ids.max(initial=0)))
        return cls(
            right=(row_hits == truth.lengths) & (row_hits == answers.lengths),
            answered=answers.lengths > 0,
            hits=np.bincount(answers.ids[hit], minlength=label_count),
            given=np.bincount(answers.ids, minlength=label_count),
            support=np.bincount(truth.ids, minlength=label_count),
        )

    @property
    def f1(self) -> np.ndarray:
        return 2 * self.hits / np.maximum(self.given + self.support, 1)

    def measures(self) -> dict[str, Any]:
        """The CLASS_MEASURES. Macro F1 is over the labels that were given or true at least once."""
        uses = self.given + self.support
        return {
            "accuracy": float(self.right.mean()),
            "macro_f1": float(self.f1.sum() / max(1, np.count_nonzero(uses))),
            "micro_f1": float(2 * self.hits.sum() / max(1, uses.sum())),
        }

    def by_label(self, labels: list[str]) -> dict[str, dict[str, Any]]:
        """The scores of each of the `labels` that was given or true at least once."""
        columns = (each.tolist() for each in (self.hits, self.given, self.support, self.f1))
        return {
            label: {
                "precision": hits / given if given else None,
                "recall": hits / max(1, support),
                "f1": f1,
                "answers": given,
                "support": support,
            }
            for label, hits, given, support, f1 in zip(labels, *columns, strict=False)
            if given or support
        }

    def precision_without(self, is_catch_all: np.ndarray) -> tuple[float | None, int]:
        """The precision of the answers that are no catch-all, and their number."""
        counted = np.flatnonzero(~is_catch_all[: len(self.given)])
        answers = int(self.given[counted].sum())
        return float(self.hits[counted].sum() / answers) if answers else None, answers

    @property
    def coverage(self) -> float:
        return float(self.answered.mean())


def ranks(values: np.ndarray) -> np.ndarray:
    """Each value's place in their order. Equal values share the mean of their places."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts + 1) / 2)[inverse]


def spearman(predicted: np.ndarray, true: np.ndarray) -> float:
    """The correlation of the ranks. It is 0 if either side has only one value."""
    left, right = (ranks(each) - (len(each) - 1) / 2 for each in (predicted, true))
    return float(left @ right / max(1e-12, np.sqrt((left @ left) * (right @ right))))


def score_measures(predicted: np.ndarray, true: np.ndarray) -> dict[str, Any]:
    return {"spearman": spearman(predicted, true), "mae": float(np.abs(predicted - true).mean())}


class Marking:
    """A model's `decision` for labelled `rows`, beside the `truth`.

    `answered` tallies the `answers` that `predict` gives. `likeliest` tallies what is `predicted`,
    which for a single-label model is each row's likeliest label, so that no threshold changes it.
    """

    def __init__(self, task: Task, decision: Decision, rows: Examples) -> None:
        self._task, self._rows = task, rows
        # Labels that the model lacks get the ids after its own.
        self.truth, self.labels = task.label_ids(rows.labels)
        self.answers = decision.answers
        self.predicted = self.answers if task.multi_label else decision.candidates
        self.answered = Tally.of(self.answers, self.truth)
        self.likeliest = Tally.of(self.predicted, self.truth)

    def scores(self, is_readable: np.ndarray | bool = True) -> HeldOutScores:
        rows, known = self._rows, set(self._task.labels)
        counts = Counter(map(frozenset, rows.labels))
        in_classes = np.array([not row or not known.isdisjoint(row) for row in rows.labels])
        right_in_classes = self.likeliest.right[in_classes]
        precision, answers = self.answered.precision_without(self._task.is_catch_all)
        scores = HeldOutScores(
            examples=len(rows),
            majority=max((n for row, n in counts.items() if row <= known), default=0) / len(rows),
            **self.likeliest.measures(),
            coverage=self.answered.coverage,
            precision=precision,
            answers=answers,
            weakest_labels=self._weakest_labels(),
            missed_labels=self._missed_labels(),
            no_class=int((~in_classes).sum()),
            accuracy_in_classes=float(right_in_classes.mean()) if in_classes.any() else None,
            unreadable=int((~(self.answered.answered | is_readable)).sum()),
        )
        return scores if rows.has_true_labels else scores.as_agreement()

    def _weakest_labels(self) -> list[dict[str, Any]]:
        """The precision and recall of the labels with the lowest F1, among those that have rows."""
        scores = self.answered.by_label(self._task.labels)
        present = [label for label in scores if scores[label]["support"]]
        return [
            {"label": each, **pick(scores[each], "precision", "recall")}
            for each in sorted(present, key=lambda label: scores[label]["f1"])[:WEAKEST_LABELS]
        ]

    def _missed_labels(self) -> list[str]:
        """The rare labels that most of their rows do not get, those with the most rows first."""
        known = len(self._task.labels)
        hits, support = self.likeliest.hits[:known], self.likeliest.support[:known]
        is_rare = (support >= MIN_ROWS_TO_MISS) & (support <= RARE_FRACTION * support.max())
        missed = np.flatnonzero(is_rare & (2 * hits < support))
        return [self.labels[label] for label in missed[np.argsort(-support[missed], kind="stable")]]


def summarise_scores(predicted: np.ndarray, rows: Examples) -> HeldOutScores:
    """A row that is `predicted` as NaN is counted, and is no part of the measures."""
    true, is_scored = parse_scores(rows.labels), ~np.isnan(predicted)
    scores = HeldOutScores(len(true), unreadable=int((~is_scored).sum()))
    if not is_scored.any():
        return scores
    predicted, true = predicted[is_scored], true[is_scored]
    baseline = float(np.abs(true - np.median(true)).mean())
    scores = replace(scores, **score_measures(predicted, true), baseline_mae=baseline)
    return scores if rows.has_true_labels else scores.as_agreement()


def score(predictor: Predictor, rows: Examples, listener: Listener = QUIET) -> HeldOutScores:
    """The scores of the answers that `predict` would give, with its warning of unusual texts."""
    reading = predictor.read(rows.texts)
    task, confidences = predictor.model.task, None
    if not task.has_labels:
        scores = summarise_scores(predictor.rate(reading).scores, rows)
    else:
        decision = predictor.decide(reading)
        scores = Marking(task, decision, rows).scores(reading.is_readable)
        confidences = decision.confidences
    if warning := drift_warning(predictor.model, rows, reading, confidences):
        listener.warning(warning)
    return scores


def drift_warning(
    model: Model, rows: Examples, reading: Reading, confidences: np.ndarray | None
) -> str | None:
    census = Census.of(model, reading.counts, confidences, lambda at: rows.take(at).texts)
    return census.warning(model)
