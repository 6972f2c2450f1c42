"""Dev rows with their true labels, and how well some logits for those rows match them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sentcnn.core.inference.decision import DecisionRule
from sentcnn.core.inference.metrics import Tally, score_measures
from sentcnn.core.inference.predictor import Predictor
from sentcnn.core.model.model import Model
from sentcnn.core.model.task import SingleLabel, parse_scores
from sentcnn.core.text.familiarity import WordCounts
from sentcnn.core.training.plan import Plan
from sentcnn.core.training.splits import Split
from sentcnn.core.training.thresholds import best_shared_threshold
from sentcnn.core.training.training_set import Targets
from sentcnn.examples import Examples

MAX_DEV_LOGITS = 1 << 21  # rows times classes; with more, a sample of the rows makes the choices


class DevSet:
    """Each method takes logits [rows, C] for `examples`."""

    def __init__(self, examples: Examples, is_independent: np.ndarray, plan: Plan) -> None:
        self.examples, self.is_independent, self.task = examples, is_independent, plan.task
        self.measure = "macro_f1" if plan.settings.class_weight == "balanced" else plan.task.measure
        targets = Targets.from_labels(plan.task, examples.labels)
        self.truth = targets.labels
        self.targets = targets.matrix(np.arange(len(examples)))
        # A row whose one label the model lacks has no loss.
        self._has_loss = self.targets.any(axis=1) | (not isinstance(plan.task, SingleLabel))

    @classmethod
    def of(cls, split: Split, plan: Plan) -> "DevSet":
        """The dev rows of a split, or every nth of them if they have over MAX_DEV_LOGITS."""
        stride = 1 + (len(split.dev) * len(plan.task.labels) - 1) // MAX_DEV_LOGITS
        sample = split.dev.take(range(0, len(split.dev), stride))
        return cls(sample, split.is_independent[::stride], plan)

    @classmethod
    def concatenate(cls, parts: Sequence["DevSet"], plan: Plan) -> "DevSet":
        examples = Examples([], [])
        for part in parts:
            examples.extend(part.examples)
        return cls(examples, np.concatenate([part.is_independent for part in parts]), plan)

    def scores(self, logits: np.ndarray) -> dict[str, float]:
        """Each measure that applies, and the mean loss. Labels get their best threshold."""
        loss = float(self.task.losses(logits, self.targets).mean())
        if not self.task.has_labels:
            true_scores = parse_scores(self.examples.labels)
            return score_measures(self.task.scores(logits), true_scores) | {"loss": loss}
        probabilities, threshold = self.task.link(logits), 0.0
        if self.task.multi_label:
            threshold = best_shared_threshold(probabilities, self.truth, self.measure)
        answers = DecisionRule(self.task, threshold).apply(probabilities).answers
        return Tally.of(answers, self.truth).measures() | {"loss": loss}

    def calibrated_loss(self, logits: np.ndarray) -> float:
        """The summed loss at the best temperature, which does not punish mere overconfidence."""
        return float(self.calibrated_losses(logits).sum())

    def calibrated_losses(self, logits: np.ndarray) -> np.ndarray:
        """The terms of `calibrated_loss`: one for each row whose label the model has."""
        calibrated = logits / self.best_temperature(logits)
        return self.task.losses(calibrated, self.targets)[self._has_loss]

    def best_temperature(self, logits: np.ndarray) -> float:
        """The divisor of the logits with the least loss.

        The targets are smoothed by 2 / (rows + 2), as in Platt's method, so that a few dev rows
        that are all right do not make the model certain.
        """
        logits, targets = logits[self._has_loss], self.targets[self._has_loss]
        if not len(logits):
            return 1.0
        targets = targets + (targets.mean(axis=1, keepdims=True) - targets) * 2 / (len(targets) + 2)
        return self.task.best_temperature(logits, targets)


class Fold(NamedTuple):
    """What an uncalibrated model that was trained on a split predicts for its dev rows."""

    split: Split
    dev: DevSet
    counts: WordCounts  # of the dev rows
    network_logits: np.ndarray  # [dev rows, C]
    linear_logits: np.ndarray  # the same, before its weight; zero without a linear term
    epochs: list[dict[str, Any]]
    model: Model | None

    @classmethod
    def scored(cls, split: Split, dev: DevSet, model: Model, engine: str) -> "Fold":
        predictor = Predictor(model, engine)
        tokens, counts, _ = predictor.read(dev.examples.texts)
        network = predictor.logits(tokens)
        linear = predictor.linear_logits(tokens) if model.linear else np.zeros_like(network)
        return cls(split, dev, counts, network, linear, model.record.epochs, model)


class Validation(NamedTuple):
    """A calibrated model, and the out-of-fold predictions that it was calibrated on."""

    model: Model
    folds: list[Fold]  # one for a single dev set, and none without dev rows
    dev: DevSet | None  # the dev rows of all the folds, in their order
    logits: np.ndarray  # [dev rows, C], calibrated
    warning: str = ""  # of a precision target that it misses; for the user, if it is the one kept
