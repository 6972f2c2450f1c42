"""The dev rows' true labels, and how well some logits for those rows match them."""

import numpy as np

from sentcnn.inference.decision import DecisionRule
from sentcnn.inference.metrics import Scores
from sentcnn.model.loss import best_temperature, cross_entropy, to_probabilities
from sentcnn.reading.examples import Examples
from sentcnn.settings import Settings
from sentcnn.training.job import Task
from sentcnn.training.thresholds import best_shared_threshold
from sentcnn.training.training_set import Targets

MOST_LOGITS = 1 << 21  # rows times classes; with more, a sample of the rows makes the choices


def dev_measure(task: Task, settings: Settings) -> str:
    """The name of the score that the dev rows judge by."""
    if settings.class_weight == "balanced":
        return "macro_f1"
    return "micro_f1" if task.multi_label else "accuracy"


class DevSet:
    """Each method takes logits [rows, C] for `examples`."""

    def __init__(
        self, examples: Examples, task: Task, settings: Settings, *, whole: bool = False
    ) -> None:
        """Unless it is to be `whole`, the set is cut down to MOST_LOGITS."""
        stride = 1 if whole else -(-len(examples) * len(task.labels) // MOST_LOGITS)
        self.examples = examples.take(range(0, len(examples), stride))
        self.multi_label = task.multi_label
        self.measure = dev_measure(task, settings)
        targets = Targets.from_labels(self.examples.labels, task.labels)
        self.truth = targets.labels
        self.targets = targets.matrix(np.arange(len(self.examples)))
        self._in_scope = self.targets.any(axis=1) | task.multi_label  # the model has their label

    def scores(self, logits: np.ndarray) -> dict[str, float]:
        """Each measure at the best threshold, and the loss."""
        rule = DecisionRule(self.multi_label, self.best_threshold(logits) or 0.0)
        answers = rule.apply(to_probabilities(logits, self.multi_label)).answers
        loss = float(cross_entropy(logits, self.targets, self.multi_label).mean())
        return Scores.of(answers, self.truth).measures() | {"loss": loss}

    def calibrated_loss(self, logits: np.ndarray) -> float:
        """The summed loss at the best temperature, which does not punish mere overconfidence."""
        return float(self.calibrated_losses(logits).sum())

    def calibrated_losses(self, logits: np.ndarray) -> np.ndarray:
        """The terms of `calibrated_loss`: one for each row whose label the model has."""
        calibrated = logits / self.best_temperature(logits)
        return cross_entropy(calibrated, self.targets, self.multi_label)[self._in_scope]

    def best_temperature(self, logits: np.ndarray) -> float:
        """As in Platt's method the targets keep a doubt of one row's worth, so that a few dev rows,
        all right, do not make the model certain."""
        logits, targets = logits[self._in_scope], self.targets[self._in_scope]
        if not len(logits):
            return 1.0
        targets = targets + (targets.mean(axis=1, keepdims=True) - targets) * 2 / (len(targets) + 2)
        return best_temperature(logits, targets, self.multi_label)

    def best_threshold(self, logits: np.ndarray) -> float | None:
        """One threshold for all the labels of a multi-label task; None for any other task."""
        if not self.multi_label:
            return None
        return best_shared_threshold(to_probabilities(logits, True), self.truth, self.measure)
