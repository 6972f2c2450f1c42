"""What is asked of a model, and its answers for one block of texts."""

from dataclasses import dataclass

import numpy as np

from sentcnn.inference.explanation import Explanation, explain
from sentcnn.inference.predictor import Predictor
from sentcnn.jobs.predict.blocks import Block
from sentcnn.text.packed import UNKNOWN_ID
from sentcnn.text.safe import printable


@dataclass(frozen=True)
class Request:
    predictor: Predictor
    top_k: int | None = None
    threshold: float | None = None
    explain: bool = False

    @property
    def labels(self) -> list[str]:
        """The model's labels, and last the empty one of an answer that is under its threshold."""
        return [*self.predictor.model.labels, ""]

    @property
    def multi_label(self) -> bool:
        return self.predictor.model.multi_label

    @property
    def most_candidates(self) -> int:
        """The most labels that one answer has."""
        classes = len(self.predictor.model.labels)
        return min(self.top_k or (classes if self.multi_label else 1), classes)


class Answers:
    """Each row has one or more candidates, likeliest first: `bounds[row]` to `bounds[row + 1]`."""

    def __init__(self, request: Request, block: Block) -> None:
        predictor = request.predictor
        self._tokens, self._repaired = block.encode(predictor.model.vocabulary)
        rule = predictor.rule(request.top_k, request.threshold)
        candidates, probabilities, given = predictor.decide(self._tokens, rule)

        # For each candidate:
        self.rows = candidates.row_of_id
        self.labels = np.where(given, candidates.ids, len(predictor.model.labels))  # in `Request`
        self.probabilities = probabilities
        self.given = given
        self.bounds = candidates.bounds
        self.is_first = np.zeros(len(given), bool)  # of its row
        self.is_first[self.bounds[:-1]] = True
        self.is_last = np.append(self.is_first[1:], True)

        # For each row:
        self.is_blank = self._tokens.lengths == 0
        if self.is_blank.any():  # a text can have no token and yet be more than white space
            texts = block.texts()
            for row in np.flatnonzero(self.is_blank).tolist():
                self.is_blank[row] = not texts[row].strip()
        self.explanations: list[Explanation] = []
        if request.explain:
            likeliest = candidates.ids[self.is_first].tolist()
            self.explanations = explain(predictor, block.texts(), likeliest)

    def token_counts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each row: its tokens, those that the model knows as typed, and those repaired."""
        tokens = self._tokens.lengths
        unknown = self._count_by_row(self._tokens.ids == UNKNOWN_ID)
        repaired = self._count_by_row(self._repaired)
        return tokens, tokens - unknown - repaired, repaired

    def phrases(self, row: int) -> str:
        """The phrases that decided a row's answer, on one line."""
        deciding = self.explanations[row].deciding()
        return printable("; ".join(f"{each.text} ({each.contribution:+.2f})" for each in deciding))

    def _count_by_row(self, is_counted: np.ndarray) -> np.ndarray:
        return np.diff(np.searchsorted(np.flatnonzero(is_counted), self._tokens.bounds))
