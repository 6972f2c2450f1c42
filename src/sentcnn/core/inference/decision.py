"""Choosing labels from probabilities. Prediction, evaluation and the dev scores all do it here."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sentcnn.core.model.model import Model
from sentcnn.core.model.task import Task
from sentcnn.core.text.packed import Packed


class Decision(NamedTuple):
    """Each row's candidate labels, likeliest first. Every row has at least one."""

    candidates: Packed
    probabilities: np.ndarray  # float32, one for each candidate
    given: np.ndarray  # bool, one for each candidate: whether it is part of the answer

    @classmethod
    def concatenate(cls, parts: list["Decision"]) -> "Decision":
        candidates, probabilities, given = zip(*parts, strict=True)
        return cls(
            Packed.concatenate(candidates), np.concatenate(probabilities), np.concatenate(given)
        )

    @property
    def confidences(self) -> np.ndarray:
        """[B]: the probability of each row's first candidate."""
        return self.probabilities[self.candidates.bounds[:-1]]

    @property
    def answers(self) -> Packed:
        """The labels that each row is given, which may be none."""
        given_before = np.concatenate([[0], np.cumsum(self.given)])
        return Packed(self.candidates.ids[self.given], given_before[self.candidates.bounds])


@dataclass(frozen=True)
class DecisionRule:
    """The task proposes candidates, and those that reach their threshold are given."""

    task: Task
    threshold: float | np.ndarray = 0.0  # the least probability, for all labels or for each [C]
    top_k: int | None = None
    needs_readable_text: bool = False
    always_answers: bool = False  # a readable text gets its likeliest label at least

    @classmethod
    def of(cls, model: Model) -> "DecisionRule":
        """The rule that is stored in a model."""
        own = model.label_thresholds
        threshold = (model.threshold or 0.0) if own is None else own
        is_wary = model.settings["precision"] if model.familiarity else model.threshold
        needs_readable_text = model.needs_known_token and bool(is_wary)
        return cls(model.task, threshold, None, needs_readable_text, model.always_answers)

    def apply(self, probabilities: np.ndarray, is_readable: np.ndarray | None = None) -> Decision:
        """The decision for probabilities [B, C]. `is_readable` is bool [B]; by default all are."""
        threshold = self.threshold
        rows, labels = self.task.candidates(probabilities, threshold, self.top_k)
        chosen = probabilities[rows, labels]
        given = chosen >= (threshold[labels] if isinstance(threshold, np.ndarray) else threshold)
        if self.needs_readable_text and is_readable is not None:
            given &= is_readable[rows]
        lengths = np.bincount(rows, minlength=len(probabilities))
        candidates = Packed.from_lengths(labels.astype(np.int32), lengths)
        if self.always_answers:
            given[candidates.bounds[:-1]] |= True if is_readable is None else is_readable
        return Decision(candidates, chosen, given)
