"""Which labels to report for a block of texts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sentcnn.inference.explanation import Explanation, explain
from sentcnn.inference.predictor import Predictor
from sentcnn.text.packed import UNKNOWN_ID

NO_LABEL = -1


@dataclass(frozen=True)
class Request:
    predictor: Predictor
    top_k: int | None = None
    threshold: float | None = None
    explain: bool = False

    @property
    def multi_label(self) -> bool:
        return self.predictor.model.multi_label

    @property
    def ranks(self) -> int:
        """The most labels that one answer has."""
        classes = len(self.predictor.model.labels)
        return min(self.top_k or (classes if self.multi_label else 1), classes)


class Answers:
    """The decision for a block of texts."""

    def __init__(self, request: Request, texts: list[str]) -> None:
        self._request, self.texts = request, texts
        predictor = request.predictor
        self._packed = predictor.encode(texts)
        decision = predictor.decide(self._packed, predictor.rule(request.top_k, request.threshold))
        self._bounds = decision.candidates.bounds
        self.columns = np.where(decision.given, decision.candidates.ids, NO_LABEL)
        self.probabilities = decision.probabilities
        self._likeliest = decision.candidates.ids[self._bounds[:-1]]
        self.blank = {
            row
            for row in np.flatnonzero(self._packed.lengths == 0).tolist()
            if not texts[row].strip()
        }

    def choices(self, row: int) -> list[tuple[int, float]]:
        """(column or NO_LABEL, probability) for each of a row's candidates, likeliest first."""
        span = slice(self._bounds[row], self._bounds[row + 1])
        return list(
            zip(self.columns[span].tolist(), self.probabilities[span].tolist(), strict=True)
        )

    def token_counts(self, row: int) -> tuple[int, int]:
        """How many tokens a text has, and how many of them the model knows."""
        tokens = self._packed.row(row)
        return len(tokens), len(tokens) - tokens.count(UNKNOWN_ID)

    @cached_property
    def explanations(self) -> list[Explanation]:
        return explain(self._request.predictor, self.texts, self._likeliest.tolist())
