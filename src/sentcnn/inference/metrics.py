"""Comparing answers with the truth. A row's labels are packed as a sentence's tokens are."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sentcnn.inference.predictor import Predictor
from sentcnn.model.model import Model
from sentcnn.reading.examples import Examples
from sentcnn.text.packed import Packed

MEASURES = ("accuracy", "macro_f1", "micro_f1")
RECORDED_SCORES = (*MEASURES, "coverage", "precision")


def pack_labels(rows: Sequence[Sequence[str]], labels: list[str]) -> tuple[Packed, list[str]]:
    """Rows as label ids, and the names of those ids: `labels`, then any others that rows have."""
    ids = {label: number for number, label in enumerate(labels)}
    flat = np.array([ids.setdefault(label, len(ids)) for row in rows for label in row], np.int32)
    return Packed.from_lengths(flat, [len(row) for row in rows]), list(ids)


def truth_for(model: Model, examples: Examples) -> Packed:
    """The right answers. Where a model may leave a row unanswered, as after `--precision`, a row
    whose label it lacks is out of scope, and the right answer to that is none."""
    rows = examples.labels
    if model.threshold and not model.multi_label:
        known = set(model.labels)
        rows = [tuple(label for label in row if label in known) for row in rows]
    return pack_labels(rows, model.labels)[0]


def wilson_interval(share: Any, count: Any, deviations: float = 1.959964) -> tuple[Any, Any]:
    """The interval, by default of 95%, around a share of `count` trials: numbers or arrays."""
    spread = deviations**2 / count
    half = np.sqrt(spread * share * (1 - share) + spread**2 / 4)
    low, high = ((share + spread / 2 + side) / (1 + spread) for side in (-half, half))
    return np.maximum(low, 0), np.minimum(high, 1)


def is_true(answers: Packed, truth: Packed) -> np.ndarray:
    """bool, for each label of `answers`: whether its row has that label in `truth`."""
    answer_cells, true_cells = ((rows.row_of_id << 32) + rows.ids for rows in (answers, truth))
    return np.isin(answer_cells, true_cells, assume_unique=True)


def majority_baseline(train: Examples, scored: Examples) -> float:
    """The accuracy of always giving the training rows' commonest answer."""
    return scored.labels.count(Counter(train.labels).most_common(1)[0][0]) / len(scored)


@dataclass(frozen=True)
class Scores:
    right: np.ndarray  # bool [rows]: whether all of a row's labels, and no others, were given
    answered: np.ndarray  # bool [rows]: whether any label was given
    hits: np.ndarray  # [labels]: how often each was given rightly
    given: np.ndarray  # [labels]: how often each was given
    support: np.ndarray  # [labels]: how often each is true

    @classmethod
    def of(cls, answers: Packed, truth: Packed) -> "Scores":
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
    def accuracy(self) -> float:
        return float(self.right.mean())

    @property
    def f1(self) -> np.ndarray:
        return 2 * self.hits / np.maximum(self.given + self.support, 1)

    @property
    def macro_f1(self) -> float:
        """Over the labels that were given or true at least once."""
        return float(self.f1.sum() / max(1, np.count_nonzero(self.given + self.support)))

    @property
    def micro_f1(self) -> float:
        return float(2 * self.hits.sum() / max(1, self.given.sum() + self.support.sum()))

    @property
    def precision(self) -> float | None:
        """The share of the given labels that are true."""
        return float(self.hits.sum() / self.given.sum()) if self.given.any() else None

    @property
    def coverage(self) -> float:
        return float(self.answered.mean())

    def measures(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in MEASURES}


def score(predictor: Predictor, examples: Examples) -> Scores:
    """How well the answers that `predict` would give match these rows' labels."""
    answers = predictor.decide(predictor.encode(examples.texts)).answers
    return Scores.of(answers, truth_for(predictor.model, examples))
