"""How well a model does on labelled rows, and where it goes wrong."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sentcnn.inference.decision import Decision
from sentcnn.inference.explanation import Explanation, explain
from sentcnn.inference.metrics import Scores, is_true, pack_labels, truth_for, wilson_interval
from sentcnn.inference.predictor import Predictor
from sentcnn.reading.examples import Examples
from sentcnn.text.packed import Packed

MOST_MISTAKES = 50
CALIBRATION_BINS = 15
THRESHOLDS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


@dataclass(frozen=True)
class Mistake:
    text: str
    true: list[str]
    predicted: list[str]
    probability: float  # of the likeliest wrong label, which `explanation` is about
    explanation: Explanation


class AtThreshold(NamedTuple):
    """What `predict --threshold` would give."""

    threshold: float
    coverage: float  # the share of the rows that get a label
    precision: float | None  # the share of the labels given that are right; None if none is given


class Evaluation:
    """A model's answers to some rows, beside the truth."""

    def __init__(self, predictor: Predictor, examples: Examples, threads: int = 1) -> None:
        self.predictor = predictor
        self.examples = examples
        self.model = predictor.model
        # At 0, a multi-label model would give every label to every row.
        self.lowest_threshold = THRESHOLDS[1] if self.model.multi_label else 0.0
        self._truth, self.labels = pack_labels(examples.labels, self.model.labels)
        self._decision, self._lenient = self._decide(threads)
        self._answers = self._decision.answers
        self._lenient_is_true = is_true(self._lenient.candidates, self._truth)
        self.scores = Scores.of(self._answers, truth_for(self.model, examples))

    def _decide(self, threads: int) -> tuple[Decision, Decision]:
        """The model's own decision, and that at the lowest threshold, from one pass."""
        predictor = self.predictor
        rules = predictor.rule(), predictor.rule(threshold=self.lowest_threshold)

        def decide(part: Packed) -> list[Decision]:
            probabilities = predictor.probabilities(part)
            return [rule.apply(probabilities) for rule in rules]

        parts = predictor.parts(predictor.encode(self.examples.texts))
        with ThreadPoolExecutor(threads) as pool:
            own, lenient = zip(*pool.map(decide, parts), strict=True)
        return Decision.concatenate(list(own)), Decision.concatenate(list(lenient))

    def summary(self) -> dict[str, Any]:
        """The figures as plain data."""
        scores = self.scores
        return {
            "examples": len(self.examples),
            "accuracy": scores.accuracy,
            "accuracy_interval": list(
                map(float, wilson_interval(scores.accuracy, len(self.examples)))
            ),
            "macro_f1": scores.macro_f1,
            "micro_f1": scores.micro_f1,
            "calibration_error": None if self.model.multi_label else self._calibration_error(),
            "threshold": self.threshold,
            "thresholds": [self.at_threshold(each)._asdict() for each in self.listed_thresholds],
            "per_label": self.per_label(),
            "confusion": self._confusion(),
            "mistakes": [
                {
                    "text": mistake.text,
                    "true": mistake.true,
                    "predicted": mistake.predicted,
                    "probability": mistake.probability,
                }
                for mistake in self.mistakes
            ],
        }

    def per_label(self) -> dict[str, dict[str, Any]]:
        """The scores of each label that is true or given at least once."""
        scores = self.scores
        return {
            self.labels[label]: {
                "precision": float(scores.hits[label] / max(1, scores.given[label])),
                "recall": float(scores.hits[label] / max(1, scores.support[label])),
                "f1": float(f1),
                "support": int(scores.support[label]),
            }
            for label, f1 in enumerate(scores.f1)
            if scores.support[label] or scores.given[label]
        }

    @property
    def threshold(self) -> float | None:
        """The one threshold by which `predict` answers, if the model has one."""
        return self.model.threshold if self.model.label_thresholds is None else None

    @property
    def listed_thresholds(self) -> list[float]:
        """Round thresholds and the model's own, from the lowest up."""
        listed = {*THRESHOLDS, self.threshold or 0.0}
        return sorted(each for each in listed if each >= self.lowest_threshold)

    def at_threshold(self, threshold: float) -> AtThreshold:
        """For any threshold from `lowest_threshold` up, whatever the model's own is."""
        candidates, probabilities, _ = self._lenient
        given = probabilities >= threshold
        coverage = float(given[candidates.bounds[:-1]].mean())  # a row's likeliest label is first
        precision = float(self._lenient_is_true[given].mean()) if given.any() else None
        return AtThreshold(threshold, coverage, precision)

    def _calibration_error(self) -> float:
        """The mean gap between probability and accuracy, over equal bins of probability."""
        probabilities = self._lenient.probabilities
        bins = np.minimum(probabilities * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
        gaps = np.bincount(bins, probabilities - self._lenient_is_true)
        return float(np.abs(gaps).sum() / len(bins))

    def _confusion(self) -> dict[str, dict[str, int]]:
        """Counts by true label, then given label. A missed label pairs with each wrong one."""
        counts: Counter[tuple[int, int]] = Counter()
        for row in range(len(self.examples)):
            true, given = set(self._truth.row(row)), set(self._answers.row(row))
            counts.update((label, label) for label in true & given)
            counts.update((missed, wrong) for missed in true - given for wrong in given - true)
        table: dict[str, dict[str, int]] = {}
        for (actual, answer), count in sorted(counts.items()):
            table.setdefault(self.labels[actual], {})[self.labels[answer]] = count
        return table

    @cached_property
    def mistakes(self) -> list[Mistake]:
        """The rows with the most confident wrong labels."""
        answers = self._answers
        probabilities = self._decision.probabilities[self._decision.given]
        row_of_answer = answers.row_of_id
        wrong = np.flatnonzero(~is_true(answers, self._truth))
        wrong = wrong[np.argsort(-probabilities[wrong], kind="stable")]
        _, first_of_each_row = np.unique(row_of_answer[wrong], return_index=True)
        worst = wrong[np.sort(first_of_each_row)[:MOST_MISTAKES]]

        rows = row_of_answer[worst].tolist()
        texts = [self.examples.texts[row] for row in rows]
        explanations = explain(self.predictor, texts, answers.ids[worst].tolist())
        return [
            Mistake(
                text=self.examples.texts[row],
                true=list(self.examples.labels[row]),
                predicted=[self.labels[label] for label in sorted(answers.row(row))],
                probability=float(probabilities[answer]),
                explanation=explanation,
            )
            for answer, row, explanation in zip(worst, rows, explanations, strict=True)
        ]
