"""What is asked of a model, and its answers for one batch of records."""

from typing import NamedTuple

import numpy as np

from sentcnn.inference.explanation import Explanation, explain
from sentcnn.inference.predictor import Predictor
from sentcnn.reading.batches import Batch, LineBatch
from sentcnn.reading.texts import TextColumns
from sentcnn.system.escaping import printable
from sentcnn.text.packed import UNKNOWN_ID
from sentcnn.text.vocabulary import Encoded


class Request(NamedTuple):
    """A model, and the flags that shape its answers."""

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
        return self.predictor.model.task.multi_label

    @property
    def max_candidates(self) -> int:
        """The most labels that one answer has."""
        classes = len(self.labels) - 1
        return min(self.top_k or (classes if self.multi_label else 1), classes)


class Answers(NamedTuple):
    """The answers for B records. Each has one or more of N candidate labels, likeliest first."""

    bounds: np.ndarray  # [B + 1]: the candidates of record b are bounds[b] to bounds[b + 1] - 1
    rows: np.ndarray  # [N]: the record that each candidate belongs to
    labels: np.ndarray  # [N]: an index into `Request.labels`
    probabilities: np.ndarray  # float32 [N]
    given: np.ndarray  # bool [N]: whether the candidate reaches its threshold
    is_blank: np.ndarray  # bool [B]: whether the text is only white space
    encoded: Encoded
    explanations: list[Explanation]  # one for each record, or none unless they were asked for

    @property
    def is_first(self) -> np.ndarray:
        """bool [N]: whether a candidate is the first of its record."""
        return np.append(True, self.rows[1:] != self.rows[:-1])

    @property
    def is_last(self) -> np.ndarray:
        return np.append(self.rows[1:] != self.rows[:-1], True)

    def token_counts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each record: its tokens, those that the model knows as typed, and those repaired."""
        tokens, is_repaired = self.encoded
        unknown, repaired = (
            np.diff(np.searchsorted(np.flatnonzero(is_counted), tokens.bounds))
            for is_counted in (tokens.ids == UNKNOWN_ID, is_repaired)
        )
        return tokens.lengths, tokens.lengths - unknown - repaired, repaired

    def phrases(self, row: int) -> str:
        """The phrases that decided a record's answer, on one line."""
        deciding = self.explanations[row].deciding()
        return printable("; ".join(f"{each.text} ({each.contribution:+.2f})" for each in deciding))


def answer(request: Request, columns: TextColumns, batch: Batch) -> Answers:
    """Run the model on the texts that `columns` pick out of `batch`."""
    predictor = request.predictor
    vocabulary = predictor.model.vocabulary
    if isinstance(batch, LineBatch):  # plain lines go to the encoder as bytes
        encoded = vocabulary.encode_lines(batch.data)
    else:
        encoded = vocabulary.encode_with_repairs(columns.texts(batch))
    tokens, _ = encoded
    rule = predictor.rule(request.top_k, request.threshold)
    candidates, probabilities, given = predictor.decide(tokens, rule)

    is_blank = tokens.lengths == 0
    if rows := np.flatnonzero(is_blank).tolist():  # a text with no token may still have marks
        is_blank[rows] = [not text.strip() for text in columns.texts(batch.take(rows))]
    explanations = []
    if request.explain:
        likeliest = candidates.ids[candidates.bounds[:-1]].tolist()
        explanations = explain(predictor, columns.texts(batch), likeliest)
    return Answers(
        bounds=candidates.bounds,
        rows=candidates.row_of_id,
        labels=np.where(given, candidates.ids, len(predictor.model.labels)),
        probabilities=probabilities,
        given=given,
        is_blank=is_blank,
        encoded=encoded,
        explanations=explanations,
    )
