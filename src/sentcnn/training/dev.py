"""The dev rows: they choose the epoch, the temperature and a multi-label threshold."""

import numpy as np

from sentcnn.engines.choice import Hardware
from sentcnn.engines.interface import TOKENS_AT_ONCE, make_scorer
from sentcnn.inference.metrics import MEASURES, Scores, as_matrix, decide
from sentcnn.model.loss import best_temperature, cross_entropy
from sentcnn.model.trained import to_probabilities
from sentcnn.model.weights import Embedding, Layers
from sentcnn.settings import Settings
from sentcnn.text.packed import Packed


class Dev:
    def __init__(
        self, text: Packed, truth: Packed, classes: int, multi_label: bool, settings: Settings
    ) -> None:
        self.text, self._truth, self._multi_label = text, truth, multi_label
        self._targets = as_matrix(truth, classes)
        self._scorable = self._targets.any(axis=1) | multi_label  # not rows of unknown classes
        self._by_loss = settings.choose_by == "loss"
        balanced = settings.class_weight == "balanced"
        self.measure = "macro_f1" if balanced else "micro_f1" if multi_label else "accuracy"

    def judge(self, logits: np.ndarray) -> tuple[tuple[float, float], dict[str, float]]:
        """An epoch's merit, where more is better, and its scores."""
        scores = self.scores(logits)
        first = -self.calibrated_loss(logits) if self._by_loss else scores[self.measure]
        return (first, -scores["loss"]), scores

    def calibrated_loss(self, logits: np.ndarray) -> float:
        """The loss at the best temperature, which does not punish mere overconfidence."""
        losses = cross_entropy(logits / self.temperature(logits), self._targets, self._multi_label)
        return float(losses[self._scorable].sum())

    def scores(self, logits: np.ndarray, threshold: float | None = None) -> dict[str, float]:
        """The measures and the loss. A multi-label model without a threshold gets its best one."""
        probabilities = to_probabilities(logits, self._multi_label)
        scores = Scores.of(decide(probabilities, threshold or self.threshold(logits)), self._truth)
        loss = float(cross_entropy(logits, self._targets, self._multi_label).mean())
        return {name: getattr(scores, name) for name in MEASURES} | {"loss": loss}

    def threshold(self, logits: np.ndarray) -> float | None:
        if not self._multi_label:
            return None
        probabilities = to_probabilities(logits, True)

        def merit(threshold: float) -> tuple[float, float]:
            scores = Scores.of(decide(probabilities, threshold), self._truth)
            return getattr(scores, self.measure), -abs(threshold - 0.5)

        return max((step / 50 for step in range(1, 50)), key=merit)

    def temperature(self, logits: np.ndarray) -> float:
        """The temperature that suits these rows.

        As in Platt's method the targets keep a doubt of one row's worth, so that a few dev rows,
        all right, do not make the model certain.
        """
        logits, targets = logits[self._scorable], self._targets[self._scorable]
        if not len(logits):
            return 1.0
        targets = targets + (targets.mean(axis=1, keepdims=True) - targets) * 2 / (len(targets) + 2)
        return best_temperature(logits, targets, self._multi_label)


def logits_of(text: Packed, embedding: Embedding, layers: Layers, hardware: Hardware) -> np.ndarray:
    """Score with weights that are still changing, so without building a table for them."""
    scorer = make_scorer(hardware.engine, embedding, layers, device=hardware.device)
    return np.concatenate(
        [layers.logits(scorer.windows(part)[0]) for part in text.parts(TOKENS_AT_ONCE)]
    )
