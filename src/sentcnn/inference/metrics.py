"""Comparing answers with the truth. A row's labels are packed as a sentence's tokens are."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sentcnn.reading.examples import Examples
from sentcnn.text.packed import Packed

MEASURES = ("accuracy", "macro_f1", "micro_f1")


def pack_labels(rows: Sequence[Sequence[str]], labels: list[str]) -> tuple[Packed, list[str]]:
    """Rows as label numbers, and `labels` followed by any others that the rows have."""
    numbers = {label: number for number, label in enumerate(labels)}
    flat = [numbers.setdefault(label, len(numbers)) for row in rows for label in row]
    bounds = np.cumsum([0, *map(len, rows)], dtype=np.int64)
    return Packed(np.array(flat, np.int32), bounds), list(numbers)


def as_matrix(truth: Packed, classes: int) -> np.ndarray:
    """float32 [rows, classes] of 0 and 1, without the labels that the model lacks."""
    matrix = np.zeros((truth.row_count, classes), np.float32)
    known = truth.ids < classes
    matrix[truth.row_of_id[known], truth.ids[known]] = 1
    return matrix


def decide(probabilities: np.ndarray, threshold: float | None) -> Packed:
    """Each row's likeliest label, or with a multi-label threshold all that reach it."""
    if threshold is None:
        best = probabilities.argmax(axis=1).astype(np.int32)
        return Packed(best, np.arange(len(best) + 1))
    rows, columns = np.nonzero(probabilities >= threshold)
    return Packed(
        columns.astype(np.int32), np.searchsorted(rows, np.arange(len(probabilities) + 1))
    )


def majority_baseline(train: Examples, scored: Examples) -> float:
    """The accuracy of always giving the training rows' commonest answer."""
    return scored.labels.count(Counter(train.labels).most_common(1)[0][0]) / len(scored)


@dataclass(frozen=True)
class Scores:
    right: np.ndarray  # bool [rows]: whether all of a row's labels, and no others, were given
    hits: np.ndarray  # [labels], as are the next two
    given: np.ndarray
    support: np.ndarray

    @classmethod
    def of(cls, answers: Packed, truth: Packed) -> "Scores":
        count = 1 + int(max(answers.ids.max(initial=0), truth.ids.max(initial=0)))
        pairs = [rows.row_of_id * count + rows.ids for rows in (answers, truth)]
        hit_rows, hit_labels = np.divmod(np.intersect1d(*pairs), count)
        row_hits = np.bincount(hit_rows, minlength=truth.row_count)
        right = (row_hits == truth.lengths) & (row_hits == answers.lengths)
        labels = (hit_labels, answers.ids, truth.ids)
        return cls(right, *(np.bincount(each, minlength=count) for each in labels))

    @property
    def accuracy(self) -> float:
        return float(self.right.mean())

    @property
    def f1(self) -> np.ndarray:
        return 2 * self.hits / np.maximum(self.given + self.support, 1)

    @property
    def macro_f1(self) -> float:
        """Over the labels that were given or true at least once."""
        return float(self.f1.sum() / max(1, np.count_nonzero(self.given + self.support)))

    @property
    def micro_f1(self) -> float:
        return float(2 * self.hits.sum() / max(1, self.given.sum() + self.support.sum()))
