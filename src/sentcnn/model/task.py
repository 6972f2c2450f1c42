"""What a model answers. A task owns all that differs between the kinds of answer.

B is the number of rows, and C that of the labels. Every task pairs its link with its loss so that
the loss's gradient in the logits is `link(logits) - targets`, which the native engine relies on.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from sentcnn.text.packed import Packed

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Task(ABC):
    labels: list[str]

    name: ClassVar[str]
    measure: ClassVar[str]  # the score that dev rows judge by
    multi_label: ClassVar[bool]  # whether an answer is a list of labels
    default_threshold: ClassVar[float | None]  # until dev rows choose one

    @abstractmethod
    def link(self, logits: np.ndarray) -> np.ndarray:
        """Logits [B, C] to probabilities [B, C]."""

    @abstractmethod
    def losses(self, logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Each row's loss [B], for target probabilities [B, C]."""

    @abstractmethod
    def torch_losses(self, logits: "Tensor", targets: "Tensor") -> "Tensor":
        """`losses` for autograd."""

    @abstractmethod
    def candidates(
        self, probabilities: np.ndarray, threshold: float | np.ndarray, top_k: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The row and the label of each candidate answer: by row, and the likeliest first.

        Every row has one at least. `threshold` is one for all the labels, or one for each [C].
        """

    @abstractmethod
    def hard_labels(self, probabilities: np.ndarray) -> Packed:
        """Each row's most probable answer, as label ids."""

    @abstractmethod
    def margins(self, probabilities: np.ndarray) -> np.ndarray:
        """[B], from 0 to 1: how far each of the `hard_labels` is from being another."""

    @abstractmethod
    def likelihoods(self, probabilities: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """[B], from 0 to 1: how plausible each row's hard `targets` are."""

    def scores(self, logits: np.ndarray, label: int = 0) -> np.ndarray:
        """[B]: one number for each row, to sort by. Here it is the probability of `label`."""
        return self.link(logits)[:, label].copy()

    def label_ids(self, rows: Sequence[Sequence[str]]) -> tuple[Packed, list[str]]:
        """Rows of labels as ids, and the names of the ids: `labels`, then any others."""
        ids = {label: number for number, label in enumerate(self.labels)}
        flat = [ids.setdefault(label, len(ids)) for row in rows for label in row]
        return Packed.from_lengths(np.array(flat, np.int32), [len(row) for row in rows]), list(ids)

    def best_temperature(self, logits: np.ndarray, targets: np.ndarray) -> float:
        """The divisor of the logits that gives the least loss, from 1/50 to 50."""
        low, high = 1 / 50, 50.0
        for _ in range(16):  # the loss is convex in 1 / temperature, so bisect on its slope
            middle = (low * high) ** 0.5
            errors = self.link(logits / middle) - targets
            low, high = (middle, high) if (errors * logits).sum() > 0 else (low, middle)
        return middle


class SingleLabel(Task):
    """One label for each text, by a softmax."""

    name = "classes"
    measure = "accuracy"
    multi_label = False
    default_threshold = None

    def link(self, logits: np.ndarray) -> np.ndarray:
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
        return odds

    def losses(self, logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
        shifted = logits - logits.max(axis=1, keepdims=True)
        return np.log(np.exp(shifted).sum(axis=1)) - (targets * shifted).sum(axis=1)

    def torch_losses(self, logits: "Tensor", targets: "Tensor") -> "Tensor":
        from torch.nn.functional import cross_entropy

        return cross_entropy(logits, targets, reduction="none")

    def candidates(
        self, probabilities: np.ndarray, threshold: float | np.ndarray, top_k: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest label, or the `top_k` likeliest."""
        rows = np.arange(len(probabilities))
        if top_k in (None, 1):
            return rows, probabilities.argmax(axis=1)
        ranked = np.argsort(-probabilities, axis=1, kind="stable")[:, :top_k]
        return rows.repeat(ranked.shape[1]), ranked.ravel()

    def hard_labels(self, probabilities: np.ndarray) -> Packed:
        labels = probabilities.argmax(axis=1).astype(np.int32)
        return Packed(labels, np.arange(len(labels) + 1))

    def margins(self, probabilities: np.ndarray) -> np.ndarray:
        second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
        return first - second

    def likelihoods(self, probabilities: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return (targets * probabilities).sum(axis=1)


class MultiLabel(Task):
    """Any number of labels for each text, by a sigmoid for each label."""

    name = "multi-label"
    measure = "micro_f1"
    multi_label = True
    default_threshold = 0.5

    def link(self, logits: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -logits))

    def losses(self, logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return (np.logaddexp(0, logits) - targets * logits).sum(axis=1)

    def torch_losses(self, logits: "Tensor", targets: "Tensor") -> "Tensor":
        from torch.nn.functional import binary_cross_entropy_with_logits

        return binary_cross_entropy_with_logits(logits, targets, reduction="none").sum(1)

    def candidates(
        self, probabilities: np.ndarray, threshold: float | np.ndarray, top_k: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Up to `top_k` of the labels that reach their threshold, or else the likeliest one."""
        is_candidate = probabilities >= threshold
        unanswered = np.flatnonzero(~is_candidate.any(axis=1))
        is_candidate[unanswered, probabilities[unanswered].argmax(axis=1)] = True
        rows, labels = np.nonzero(is_candidate)
        labels = labels[np.lexsort((-probabilities[rows, labels], rows))]
        if top_k is None:
            return rows, labels
        rank = np.arange(len(rows)) - np.searchsorted(rows, rows)
        return rows[rank < top_k], labels[rank < top_k]

    def hard_labels(self, probabilities: np.ndarray) -> Packed:
        applies = probabilities >= 0.5
        return Packed.from_lengths(np.nonzero(applies)[1].astype(np.int32), applies.sum(axis=1))

    def margins(self, probabilities: np.ndarray) -> np.ndarray:
        return np.abs(2 * probabilities - 1).min(axis=1)

    def likelihoods(self, probabilities: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """That of the least plausible of a row's yeses and noes."""
        return (1 - np.abs(targets - probabilities)).min(axis=1)


TASKS: dict[str, type[Task]] = {kind.name: kind for kind in (SingleLabel, MultiLabel)}


def classification(labels: list[str], multi_label: bool) -> Task:
    return MultiLabel(labels) if multi_label else SingleLabel(labels)
