"""Choosing labels from probabilities. Prediction, evaluation and the dev scores all do it here."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sentcnn.model.model import Model
from sentcnn.text.packed import Packed


class Decision(NamedTuple):
    """Each row's candidate labels, likeliest first. Every row has at least one."""

    candidates: Packed
    probabilities: np.ndarray  # float32, one for each candidate
    given: np.ndarray  # bool, one for each candidate: whether it reaches its threshold

    @classmethod
    def concatenate(cls, parts: list["Decision"]) -> "Decision":
        candidates, probabilities, given = zip(*parts, strict=True)
        return cls(
            Packed.concatenate(candidates), np.concatenate(probabilities), np.concatenate(given)
        )

    @property
    def answers(self) -> Packed:
        """The labels that each row is given, which may be none."""
        given_before = np.concatenate([[0], np.cumsum(self.given)])
        return Packed(self.candidates.ids[self.given], given_before[self.candidates.bounds])


@dataclass(frozen=True)
class DecisionRule:
    multi_label: bool
    threshold: float | np.ndarray = 0.0  # the least probability, for all labels or for each [C]
    top_k: int | None = None

    @classmethod
    def of(cls, model: Model) -> "DecisionRule":
        if model.label_thresholds is not None:
            return cls(model.multi_label, model.label_thresholds)
        return cls(model.multi_label, model.threshold or 0.0)

    def apply(self, probabilities: np.ndarray) -> Decision:
        """The candidates of probabilities [B, C] are the `top_k` likeliest labels, or else the
        likeliest one. In a multi-label task they are those that reach their threshold, if any."""
        if self.multi_label:
            rows, labels = self._reaching_threshold(probabilities)
        else:
            rows, labels = self._likeliest(probabilities)
        chosen = probabilities[rows, labels]
        threshold = self.threshold
        given = chosen >= (threshold[labels] if isinstance(threshold, np.ndarray) else threshold)
        lengths = np.bincount(rows, minlength=len(probabilities))
        return Decision(Packed.from_lengths(labels.astype(np.int32), lengths), chosen, given)

    def _likeliest(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = np.arange(len(probabilities))
        if self.top_k in (None, 1):
            return rows, probabilities.argmax(axis=1)
        ranked = np.argsort(-probabilities, axis=1, kind="stable")[:, : self.top_k]
        return rows.repeat(ranked.shape[1]), ranked.ravel()

    def _reaching_threshold(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        is_candidate = probabilities >= self.threshold
        unanswered = np.flatnonzero(~is_candidate.any(axis=1))
        is_candidate[unanswered, probabilities[unanswered].argmax(axis=1)] = True
        rows, labels = np.nonzero(is_candidate)
        labels = labels[np.lexsort((-probabilities[rows, labels], rows))]
        if self.top_k is None:
            return rows, labels
        rank = np.arange(len(rows)) - np.searchsorted(rows, rows)
        return rows[rank < self.top_k], labels[rank < self.top_k]
