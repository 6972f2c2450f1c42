"""How well a model does on labelled rows, and where it goes wrong."""

import math
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sentcnn.core.inference.decision import Decision, DecisionRule
from sentcnn.core.inference.explanation import Explanation, explain
from sentcnn.core.inference.metrics import Tally, drift_warning, is_true, summarise, wilson_interval
from sentcnn.core.inference.predictor import Predictor, Reading
from sentcnn.errors import SentCNNError
from sentcnn.examples import Examples
from sentcnn.files.labels import match_labels
from sentcnn.system.listener import format_names

_Answers = TypeVar("_Answers")

MAX_MISTAKES = 50
CALIBRATION_BINS = 15
THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
TINY_THRESHOLD = 1e-9  # every likeliest label reaches it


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
    coverage: float  # the fraction of the rows that get a label
    precision: float | None  # the fraction of the labels given that are right, if any is given


def in_threads(
    answer: Callable[[Reading], _Answers], predictor: Predictor, texts: list[str], threads: int
) -> list[_Answers]:
    """The answers for each thread's run of the texts."""
    size = math.ceil(len(texts) / threads)
    runs = (texts[first : first + size] for first in range(0, len(texts), size))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda run: answer(predictor.read(run)), runs))


class Evaluation:
    """A model's answers to labelled rows, beside the true labels.

    `scores` are the accuracy and the F1s. A single-label model's are those of each row's likeliest
    label, so that no threshold changes them. `answered` scores what `predict` gives.
    `held_out` has the figures that `train --test` gives too.
    """

    def __init__(self, predictor: Predictor, examples: Examples, threads: int = 1) -> None:
        self.predictor = predictor
        self.examples = examples
        self.model = predictor.model
        self.trained_on = int(self.model.was_trained_on(examples.texts).sum())
        # Labels that the model lacks get the ids after its own.
        self._truth, self.labels = self.model.task.label_ids(examples.labels)
        self.reading = predictor.read(examples.texts)
        self._decision = self._decide(predictor.rule(), threads)
        self.answered = Tally.of(self._decision.answers, self._truth)
        self.drift = drift_warning(self.model, examples, self.reading, self._decision.confidences)
        self.held_out = summarise(
            self.model.task, self._decision, examples, is_readable=self.reading.is_readable
        )

        multi_label = self.model.task.multi_label
        self._predicted = self._decision.answers if multi_label else self._decision.candidates
        self.scores = Tally.of(self._predicted, self._truth)

        # The answers at one low threshold include those at every higher one.
        # At 0, a multi-label model would give every label to every row.
        self.min_threshold = THRESHOLDS[0] if multi_label else 0.0
        lenient_rule = predictor.rule(threshold=self.min_threshold or TINY_THRESHOLD)
        self._lenient = self._decide(lenient_rule, threads)
        self._lenient_is_true = is_true(self._lenient.candidates, self._truth)
        self._lenient_counts = ~self.model.task.is_catch_all[self._lenient.candidates.ids]

    def _decide(self, rule: DecisionRule, threads: int) -> Decision:
        decide = partial(self.predictor.decide, rule=rule)
        return Decision.concatenate(
            in_threads(decide, self.predictor, self.examples.texts, threads)
        )

    def summary(self) -> dict[str, Any]:
        """Those figures of `evaluate --json` that apply to labels."""
        scores, target = self.held_out, self.model.settings["precision"]
        return {
            "examples": len(self.examples),
            "trained_on": self.trained_on,
            "unreadable": scores.unreadable,
            "accuracy": scores.accuracy,
            "agreement": scores.agreement,
            "accuracy_interval": list(
                map(float, wilson_interval(scores.share_right, len(self.examples)))
            ),
            "majority": scores.majority,
            "accuracy_in_classes": scores.accuracy_in_classes,
            "macro_f1": scores.macro_f1,
            "micro_f1": scores.micro_f1,
            "calibration_error": None if self.model.task.multi_label else self._calibration_error(),
            "threshold": self.threshold,
            "coverage": scores.coverage,
            "precision": scores.precision,
            "precision_target": target or None,
            "meets_target": scores.meets(target),
            "no_class": self._no_class(),
            "thresholds": [self.at_threshold(each)._asdict() for each in self.listed_thresholds],
            "per_label": self.per_label(),
            "answered_per_label": self._answered_per_label(),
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

    def cuts(self, label: str) -> list[dict[str, Any]]:
        """What keeping the rows whose probability of `label` reaches each cut would give."""
        matches = match_labels([label], self.model.labels)
        if not matches:
            raise SentCNNError(
                f"--score {label} is not a label of the model, whose labels are "
                f"{format_names(self.model.labels, 20)}"
            )
        number = self.model.labels.index(matches[label])
        # As `predict` cuts: rounded, and keeping no text that the model cannot read.
        probabilities = self.predictor.rate(self.reading, number).scores.round(6)
        has_label = np.zeros(len(probabilities), bool)
        has_label[self._truth.row_of_id[self._truth.ids == number]] = True
        return [
            {
                "cut": cut,
                "kept": float(is_kept.mean()),
                "precision": float(has_label[is_kept].mean()) if is_kept.any() else None,
                "recall": float(is_kept[has_label].mean()) if has_label.any() else None,
            }
            for cut in (0.01, 0.05, *THRESHOLDS)
            for is_kept in [probabilities >= cut]
        ]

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

    def _answered_per_label(self) -> dict[str, dict[str, Any]]:
        """What `predict` does for each of the model's labels that is true or given at least once.

        An unanswered row lowers its label's recall, and no label's precision.
        """
        scores, model = self.answered, self.model
        thresholds = model.label_thresholds
        return {
            label: {
                "threshold": model.threshold if thresholds is None else float(thresholds[number]),
                "precision": float(hits / given) if given else None,
                "recall": float(hits / max(1, support)),
                "answers": int(given),
                "support": int(support),
            }
            for number, (label, hits, given, support) in enumerate(
                zip(model.labels, scores.hits, scores.given, scores.support, strict=False)
            )
            if given or support
        }

    def _no_class(self) -> dict[str, int]:
        """How many rows have none of the model's labels, and how many of those get no answer."""
        truth = self._truth
        no_class = np.ones(truth.row_count, bool)
        no_class[truth.row_of_id[truth.ids < len(self.model.labels)]] = False
        unanswered = no_class & ~self.answered.answered
        return {"examples": int(no_class.sum()), "unanswered": int(unanswered.sum())}

    @property
    def threshold(self) -> float | None:
        """The threshold that the model's labels share. None if a multi-label model's differ."""
        model = self.model
        return (
            None
            if model.task.multi_label and model.label_thresholds is not None
            else model.threshold
        )

    @property
    def listed_thresholds(self) -> list[float]:
        """Round thresholds and the model's own, from the lowest up."""
        listed = {0.0, *THRESHOLDS, self.threshold or 0.0}
        return sorted(each for each in listed if each >= self.min_threshold)

    def at_threshold(self, threshold: float) -> AtThreshold:
        """The coverage and precision at any threshold from `min_threshold` up."""
        lenient = self._lenient
        given = (lenient.given & (lenient.probabilities >= threshold)) | (threshold == 0)
        counted = given & self._lenient_counts
        likeliest = lenient.candidates.bounds[:-1]  # a row's likeliest label is its first
        precision = float(self._lenient_is_true[counted].mean()) if counted.any() else None
        return AtThreshold(threshold, float(given[likeliest].mean()), precision)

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
            true, given = set(self._truth.row(row)), set(self._predicted.row(row))
            counts.update((label, label) for label in true & given)
            counts.update((missed, wrong) for missed in true - given for wrong in given - true)
        table: dict[str, dict[str, int]] = {}
        for (actual, answer), count in sorted(counts.items()):
            table.setdefault(self.labels[actual], {})[self.labels[answer]] = count
        return table

    @cached_property
    def mistakes(self) -> list[Mistake]:
        """The rows to which `predict` gives a wrong label, the most confident first."""
        answers = self._decision.answers
        probabilities = self._decision.probabilities[self._decision.given]
        row_of_answer = answers.row_of_id
        wrong = np.flatnonzero(~is_true(answers, self._truth))
        wrong = wrong[np.argsort(-probabilities[wrong], kind="stable")]
        _, first_of_each_row = np.unique(row_of_answer[wrong], return_index=True)
        worst = wrong[np.sort(first_of_each_row)[:MAX_MISTAKES]]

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
