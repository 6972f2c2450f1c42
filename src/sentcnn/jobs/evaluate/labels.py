"""How well a model does on labelled rows, and where it goes wrong."""

from collections import Counter
from functools import cached_property, partial
from typing import Self

import numpy as np

from sentcnn.core.inference.decision import Decision, DecisionRule
from sentcnn.core.inference.explanation import Explanation, explain
from sentcnn.core.inference.metrics import Marking, drift_warning, is_true, pick, wilson_interval
from sentcnn.core.inference.predictor import Predictor
from sentcnn.examples import Examples
from sentcnn.files.labels import spelling_key
from sentcnn.jobs.evaluate.comparison import paired_test
from sentcnn.jobs.evaluate.evaluation import MAX_MISTAKES, Evaluation, Figures
from sentcnn.jobs.inspect import thresholds_by_label

CALIBRATION_BINS = 15
MAX_MOVED_LABELS = 10
THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
TINY_THRESHOLD = 1e-9  # every likeliest label reaches it


def _share(flags: np.ndarray) -> float | None:
    return float(flags.mean()) if len(flags) else None


class LabelEvaluation(Evaluation):
    def __init__(self, predictor: Predictor, examples: Examples, threads: int) -> None:
        super().__init__(predictor, examples, threads)
        task = self.model.task
        self._decision = self._decide(predictor.rule())
        self._marking = Marking(task, self._decision, examples)
        self._truth, self._labels = self._marking.truth, self._marking.labels
        self.scores = self._marking.scores(self._reading.is_readable)
        self.drift = drift_warning(self.model, examples, self._reading, self._decision.confidences)

        # The answers at one low threshold include those at every higher one.
        # At 0, a multi-label model would give every label to every row.
        self._min_threshold = THRESHOLDS[0] if task.multi_label else 0.0
        lenient_rule = predictor.rule(threshold=self._min_threshold or TINY_THRESHOLD)
        self._lenient = self._decide(lenient_rule)
        self._lenient_is_true = is_true(self._lenient.candidates, self._truth)

    def _decide(self, rule: DecisionRule) -> Decision:
        return Decision.concatenate(self._in_threads(partial(self.predictor.decide, rule=rule)))

    def _more_figures(self) -> Figures:
        model, target = self.model, self.model.settings["precision"]
        accuracy = self.scores.accuracy
        interval = None if accuracy is None else wilson_interval(accuracy, len(self.examples))
        has_calibration = interval and not model.task.multi_label
        has_no_shared_threshold = model.task.multi_label and model.label_thresholds is not None
        threshold = None if has_no_shared_threshold else model.threshold
        return {
            "accuracy_interval": interval and list(map(float, interval)),
            "calibration_error": self._calibration_error() if has_calibration else None,
            "threshold": threshold,
            "precision_target": target or None,
            "meets_target": self.scores.meets(target),
            "no_class": self._no_class(),
            "thresholds": self.at_thresholds({0.0, *THRESHOLDS, threshold or 0.0}),
            "per_label": self._per_label(),
            "answered_per_label": self._answered_per_label(),
            "confusion": self._confusion(),
            "mistakes": [self._mistake(row, chance) for row, _, chance in self._worst_answers],
        }

    def at_thresholds(self, thresholds: set[float]) -> list[Figures]:
        """What `predict --threshold` would give at each of them, from the lowest up."""
        lenient, entries = self._lenient, []
        is_counted = ~self.model.task.is_catch_all[lenient.candidates.ids]
        likeliest = lenient.candidates.bounds[:-1]  # a row's likeliest label is its first
        for threshold in sorted(each for each in thresholds if each >= self._min_threshold):
            given = (lenient.given & (lenient.probabilities >= threshold)) | (threshold == 0)
            coverage = _share(given[likeliest])
            precision = _share(self._lenient_is_true[given & is_counted])
            entries.append({"threshold": threshold, "coverage": coverage, "precision": precision})
        return entries

    def cuts(self, label: int) -> list[Figures]:
        """What keeping the rows whose probability of `label` reaches each cut would give."""
        # As `predict` cuts: rounded, and keeping no text that the model cannot read.
        probabilities = self.predictor.rate(self._reading, label).scores.round(6)
        has_label = self._rows_with(self._truth.ids == label)
        kept_by_cut = {cut: probabilities >= cut for cut in (0.01, 0.05, *THRESHOLDS)}
        return [
            {
                "cut": cut,
                "kept": _share(is_kept),
                "precision": _share(has_label[is_kept]),
                "recall": _share(is_kept[has_label]),
            }
            for cut, is_kept in kept_by_cut.items()
        ]

    def compare(self, other: Self) -> Figures:
        other_f1 = {spelling_key(label): each["f1"] for label, each in other._per_label().items()}
        moved = [
            {"label": label, "f1": each["f1"], "difference": difference, "support": each["support"]}
            for label, each in self._per_label().items()
            if (difference := each["f1"] - other_f1.get(spelling_key(label), 0.0))
        ]
        return {
            "accuracy": other.scores.accuracy,
            "agreement": other.scores.agreement,
            "trained_on": other.trained_on,
            **paired_test(self._marking.likeliest.right, other._marking.likeliest.right),
            "labels": sorted(moved, key=lambda each: -abs(each["difference"]))[:MAX_MOVED_LABELS],
        }

    def _per_label(self) -> dict[str, Figures]:
        return {
            label: {"precision": each["precision"] or 0.0, **pick(each, "recall", "f1", "support")}
            for label, each in self._marking.likeliest.by_label(self._labels).items()
        }

    def _answered_per_label(self) -> dict[str, Figures]:
        """What `predict` does. An unanswered row lowers its label's recall, and no precision."""
        own = thresholds_by_label(self.model)
        return {
            label: {"threshold": own[label] if own else self.model.threshold}
            | pick(scores, "precision", "recall", "answers", "support")
            for label, scores in self._marking.answered.by_label(self.model.labels).items()
        }

    def _rows_with(self, is_chosen: np.ndarray) -> np.ndarray:
        """bool [rows]: whether a row has one of the chosen among the true labels."""
        return np.bincount(self._truth.row_of_id[is_chosen], minlength=len(self.examples)) > 0

    def _no_class(self) -> Figures:
        """How many rows have none of the model's labels, and how many of those get no answer."""
        no_class = ~self._rows_with(self._truth.ids < len(self.model.labels))
        unanswered = no_class & ~self._marking.answered.answered
        return {"examples": int(no_class.sum()), "unanswered": int(unanswered.sum())}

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
            true, given = set(self._truth.row(row)), set(self._marking.predicted.row(row))
            counts.update((label, label) for label in true & given)
            counts.update((missed, wrong) for missed in true - given for wrong in given - true)
        table: dict[str, dict[str, int]] = {}
        for (actual, answer), count in sorted(counts.items()):
            table.setdefault(self._labels[actual], {})[self._labels[answer]] = count
        return table

    @cached_property
    def _worst_answers(self) -> list[tuple[int, int, float]]:
        """The row, label and probability of the most confident wrong answers, one for a row."""
        answers = self._marking.answers
        probabilities = self._decision.probabilities[self._decision.given]
        wrong = np.flatnonzero(~is_true(answers, self._truth))
        wrong = wrong[np.argsort(-probabilities[wrong], kind="stable")]
        _, first_of_each_row = np.unique(answers.row_of_id[wrong], return_index=True)
        worst = wrong[np.sort(first_of_each_row)[:MAX_MISTAKES]]
        columns = answers.row_of_id, answers.ids, probabilities
        return list(zip(*(column[worst].tolist() for column in columns), strict=True))

    def _mistake(self, row: int, probability: float) -> Figures:
        return {
            "text": self.examples.texts[row],
            "true": list(self.examples.labels[row]),
            "predicted": [self._labels[each] for each in sorted(self._marking.answers.row(row))],
            "probability": probability,
        }

    def explanations(self) -> list[Explanation]:
        texts = [self.examples.texts[row] for row, _, _ in self._worst_answers]
        return explain(self.predictor, texts, [label for _, label, _ in self._worst_answers])
