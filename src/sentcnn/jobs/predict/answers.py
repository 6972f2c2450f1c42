"""Which labels to report for a block of texts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sentcnn.classifier import Classifier
from sentcnn.inference.explanation import Explanation, explain
from sentcnn.text.packed import UNKNOWN_ID

NO_LABEL = -1


@dataclass(frozen=True)
class Request:
    classifier: Classifier
    top_k: int | None = None
    threshold: float | None = None
    explain: bool = False

    @property
    def multi_label(self) -> bool:
        return self.classifier._model.multi_label

    @property
    def ranks(self) -> int:
        """The most labels that one answer has."""
        classes = len(self.classifier._model.labels)
        return min(self.top_k or (classes if self.multi_label else 1), classes)

    @property
    def floor(self) -> float:
        """The least probability that earns a label."""
        if self.threshold is None and self.top_k is None:
            return self.classifier._model.threshold or 0.0
        return self.threshold or 0.0


class Answers:
    """`columns` [texts, ranks], likeliest first or NO_LABEL, and their `probabilities`."""

    def __init__(self, request: Request, texts: list[str]) -> None:
        self._request, self.texts = request, texts
        self._packed = request.classifier._pack(texts)
        every = request.classifier._probabilities(self._packed)
        if request.ranks == 1:
            self._ranked = every.argmax(axis=1)[:, None]
        else:
            self._ranked = np.argsort(-every, axis=1, kind="stable")[:, : request.ranks]
        self.probabilities = np.take_along_axis(every, self._ranked, axis=1)
        self.columns = np.where(self.probabilities >= request.floor, self._ranked, NO_LABEL)
        self.blank = {
            row
            for row in np.flatnonzero(self._packed.lengths == 0).tolist()
            if not texts[row].strip()
        }

    def choices(self, row: int) -> list[tuple[int, float]]:
        """(column, probability) for each rank; a multi-label answer stops after its last label."""
        count = self._request.ranks
        if self._request.multi_label:
            count = max(1, int(np.count_nonzero(self.columns[row] != NO_LABEL)))
        columns, probabilities = self.columns[row, :count], self.probabilities[row, :count]
        return list(zip(columns.tolist(), probabilities.tolist(), strict=True))

    def token_counts(self, row: int) -> tuple[int, int]:
        """How many tokens a text has, and how many of them the model knows."""
        tokens = self._packed.row(row)
        return len(tokens), len(tokens) - tokens.count(UNKNOWN_ID)

    @cached_property
    def explanations(self) -> list[Explanation]:
        return explain(self._request.classifier, self.texts, self._ranked[:, 0].tolist())
