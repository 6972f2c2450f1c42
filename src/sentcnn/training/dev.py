"""The dev rows: they choose the epoch, the temperature and a multi-label threshold."""

import numpy as np

from sentcnn.model.scorer import TOKENS_AT_ONCE, make_scorer
from sentcnn.model.trained import to_probabilities
from sentcnn.model.weights import Embedding, Layers
from sentcnn.text.packed import Packed
from sentcnn.training.engine import Hardware
from sentcnn.training.objective import cross_entropy
from sentcnn.training.scores import MEASURES, Scores, as_matrix, decide


class Dev:
    def __init__(
        self, text: Packed, truth: Packed, classes: int, multi_label: bool, balanced: bool
    ) -> None:
        self.text, self._truth, self._multi_label = text, truth, multi_label
        self._targets = as_matrix(truth, classes)
        self.measure = "macro_f1" if balanced else "micro_f1" if multi_label else "accuracy"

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
        """The divisor of the logits that gives the least loss.

        As in Platt's method the targets keep a doubt of one row's worth, so that a few dev rows,
        all right, do not make the model certain.
        """
        known = self._targets.any(axis=1) | self._multi_label
        logits, targets = logits[known], self._targets[known]
        if not len(logits):
            return 1.0
        targets = targets + (targets.mean(axis=1, keepdims=True) - targets) * 2 / (len(targets) + 2)
        low, high = np.log([0.05, 20.0]).tolist()
        for _ in range(16):  # the loss is convex in 1 / temperature: bisect on its slope
            middle = (low + high) / 2
            errors = to_probabilities(logits / float(np.exp(middle)), self._multi_label) - targets
            low, high = (middle, high) if (errors * logits).sum() > 0 else (low, middle)
        return float(np.exp(middle))


def logits_of(text: Packed, embedding: Embedding, layers: Layers, hardware: Hardware) -> np.ndarray:
    """Score with weights that are still changing, so without building a table for them."""
    scorer = make_scorer(hardware.engine, embedding, layers, device=hardware.device)
    return np.concatenate(
        [layers.logits(scorer.windows(part)[0]) for part in text.parts(TOKENS_AT_ONCE)]
    )
