"""How well a model does on labelled rows, and where it goes wrong."""

import math
from collections import Counter
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sentcnn.inference.explanation import Explanation, explain
from sentcnn.inference.metrics import (
    Scores,
    is_true,
    pack_labels,
)
from sentcnn.inference.predictor import Predictor
from sentcnn.reading.examples import Examples

MOST_MISTAKES = 50
CALIBRATION_BINS = 15


@dataclass(frozen=True)
class Mistake:
    text: str
    true: list[str]
    predicted: list[str]
    probability: float  # of the likeliest wrong label, which `explanation` is about
    explanation: Explanation


class Evaluation:
    """A model's answers to some rows, beside the truth."""

    def __init__(self, predictor: Predictor, examples: Examples) -> None:
        self.predictor, self.examples = predictor, examples
        self.multi_label = predictor.model.multi_label
        self.truth, self.labels = pack_labels(examples.labels, predictor.model.labels)
        decision = predictor.decide(predictor.encode(examples.texts))
        self.answers = decision.answers
        self.scores = Scores.of(self.answers, self.truth)
        # One entry for each label given: its probability, and whether it is true.
        self.confidence = decision.probabilities[decision.given]
        self.correct = is_true(self.answers, self.truth)

    def summary(self) -> dict[str, Any]:
        """The figures as plain data."""
        scores = self.scores
        per_label = {
            self.labels[label]: {
                "precision": float(scores.hits[label] / max(1, scores.given[label])),
                "recall": float(scores.hits[label] / max(1, scores.support[label])),
                "f1": float(f1),
                "support": int(scores.support[label]),
            }
            for label, f1 in enumerate(scores.f1)
            if scores.support[label] or scores.given[label]
        }
        return {
            "examples": len(self.examples),
            "accuracy": scores.accuracy,
            "accuracy_interval": wilson_interval(scores.accuracy, len(self.examples)),
            "macro_f1": scores.macro_f1,
            "micro_f1": scores.micro_f1,
            "calibration_error": None if self.multi_label else self.calibration_error(),
            "per_label": per_label,
            "confusion": self.confusion(),
            "mistakes": [
                {key: value for key, value in asdict(mistake).items() if key != "explanation"}
                for mistake in self.mistakes
            ],
        }

    def confusion(self) -> dict[str, dict[str, int]]:
        """Counts by true label, then given label. A missed label pairs with each wrong one."""
        counts: Counter[tuple[int, int]] = Counter()
        for row in range(len(self.examples)):
            true, given = set(self.truth.row(row)), set(self.answers.row(row))
            counts.update((label, label) for label in true & given)
            counts.update((missed, wrong) for missed in true - given for wrong in given - true)
        table: dict[str, dict[str, int]] = {}
        for (actual, answer), count in sorted(counts.items()):
            table.setdefault(self.labels[actual], {})[self.labels[answer]] = count
        return table

    def calibration_error(self) -> float:
        """The mean gap between probability and accuracy, over equal bins of probability."""
        bins = np.minimum(self.confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
        gaps = np.bincount(bins, self.confidence - self.correct)
        return float(np.abs(gaps).sum() / len(bins))

    def coverage(self, threshold: float) -> tuple[float, float | None]:
        """At a threshold: the share of rows that get a label, and of labels that are right."""
        kept = self.confidence >= threshold
        answered = len(np.unique(self.answers.row_of_id[kept])) / len(self.examples)
        return answered, float(self.correct[kept].mean()) if kept.any() else None

    @cached_property
    def mistakes(self) -> list[Mistake]:
        """The rows with the most confident wrong labels."""
        wrong = np.flatnonzero(~self.correct)
        wrong = wrong[np.argsort(-self.confidence[wrong], kind="stable")]
        owners = self.answers.row_of_id
        worst = wrong[np.sort(np.unique(owners[wrong], return_index=True)[1])[:MOST_MISTAKES]]
        texts = [self.examples.texts[row] for row in owners[worst]]
        explanations = explain(self.predictor, texts, self.answers.ids[worst].tolist())
        return [
            Mistake(
                text,
                list(self.examples.labels[owners[entry]]),
                [self.labels[label] for label in sorted(self.answers.row(owners[entry]))],
                float(self.confidence[entry]),
                explanation,
            )
            for entry, text, explanation in zip(worst, texts, explanations, strict=True)
        ]


def top_confusions(confusion: dict[str, dict[str, int]], most: int) -> list[tuple[str, str, int]]:
    """(true label, given label, count), the commonest first."""
    pairs = [
        (true, *cell) for true, row in confusion.items() for cell in row.items() if cell[0] != true
    ]
    return sorted(pairs, key=lambda pair: -pair[2])[:most]


def wilson_interval(share: float, count: int) -> list[float]:
    """The 95% interval of a share of `count` trials. It stays sound near 0 and 1."""
    spread = 1.959964**2 / count
    half = math.sqrt(spread * share * (1 - share) + spread**2 / 4)
    return [min(1, max(0, (share + spread / 2 + side) / (1 + spread))) for side in (-half, half)]
