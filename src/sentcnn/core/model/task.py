"""What a model answers. A task owns all that differs between the kinds of answer.

B is the number of rows, and C that of the outputs: one for each label, or one for a score. Every
task pairs its link with its loss so that the loss's gradient in the logits is
`link(logits) - targets`, which the engines rely on.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from sentcnn.core.text.packed import Packed
from sentcnn.errors import SentCNNError

if TYPE_CHECKING:
    from torch import Tensor

MAX_SCORE = 1e18  # answers are float32, and errors are squared
# Names of the class for texts that fit no other.
CATCH_ALLS = {
    *("other", "others", "misc", "miscellaneous", "none", "none of the above", "unknown"),
    *("something else", "anything else", "everything else", "uncategorized", "uncategorised"),
    *("out of scope", "oos", "off topic", "unrelated", "irrelevant", "no intent", "fallback"),
    *("sonstiges", "andere", "autre", "autres", "otro", "otros", "altro", "outros", "overig"),
    *("другое", "прочее", "其他", "その他", "기타"),
}
_BETWEEN_WORDS = r"[_./-]+|(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})|(?<=\p{L})(?=\d)"


@dataclass(frozen=True)
class Task(ABC):
    labels: list[str]

    name: ClassVar[str]
    measure: ClassVar[str]  # the score that dev rows judge by
    multi_label: ClassVar[bool] = False  # whether an answer is a list of labels
    default_threshold: ClassVar[float | None] = None  # until dev rows choose one
    has_labels: ClassVar[bool] = True  # if not, an answer is a number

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

    def unbounded(self, logits: np.ndarray, label: int) -> np.ndarray:
        """[B]: in the order of `scores`, without their ties at either end. Here, the log odds."""
        return logits[:, label]

    @property
    def origin_and_unit(self) -> tuple[float, float]:
        """What a logit of 0, and a step of 1, are on the scale that users see."""
        return 0, 1

    def label_ids(self, rows: Sequence[Sequence[str]]) -> tuple[Packed, list[str]]:
        """Rows of labels as ids, and the names of the ids: `labels`, then any others."""
        ids = {label: number for number, label in enumerate(self.labels)}
        flat = [ids.setdefault(label, len(ids)) for row in rows for label in row]
        return Packed.from_lengths(np.array(flat, np.int32), [len(row) for row in rows]), list(ids)

    def sparse_targets(self, rows: Sequence[Sequence[str]]) -> tuple[Packed, np.ndarray]:
        """For rows of labels: the outputs that have a target, and each one's target in float32."""
        outputs, _ = self.label_ids(rows)
        return outputs, np.ones(len(outputs.ids), np.float32)

    def strata(self, rows: Sequence[tuple[str, ...]]) -> Sequence[tuple[str, ...]]:
        """For each row of labels, a class by which to stratify a split."""
        return rows

    @property
    def known_labels(self) -> list[str]:
        """The labels that a file's labels are matched with."""
        return self.labels if self.has_labels else []

    @property
    def is_catch_all(self) -> np.ndarray:
        """bool [C]: the labels, such as `other`, whose names say that a text fits no other one."""
        is_named = np.array([in_words(label) in CATCH_ALLS for label in self.labels])
        return is_named & ~is_named.all()

    def to_json(self) -> dict[str, Any]:
        """The fields of the model file that describe the task."""
        return {"task": self.name, "labels": self.labels, "multi_label": self.multi_label}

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

    def link(self, logits: np.ndarray) -> np.ndarray:
        if logits.shape[1] < 8:  # NumPy is slow on short rows, and adds these in the same order
            logits = np.asfortranarray(logits)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
        return np.ascontiguousarray(odds)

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

    def unbounded(self, logits: np.ndarray, label: int) -> np.ndarray:
        return logits[:, label] - np.logaddexp.reduce(np.delete(logits, label, axis=1), axis=1)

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


@dataclass(frozen=True)
class Scale:
    """The mean, standard deviation and range of the training scores."""

    mean: float
    deviation: float
    low: float
    high: float


@dataclass(frozen=True)
class Scores(Task):
    """A number for each text, by least squares. The one logit is the standardised score."""

    scale: Scale

    name = "scores"
    measure = "spearman"
    has_labels = False

    def link(self, logits: np.ndarray) -> np.ndarray:
        return logits

    def losses(self, logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return 0.5 * np.square(logits - targets)[:, 0]

    def torch_losses(self, logits: "Tensor", targets: "Tensor") -> "Tensor":
        return 0.5 * (logits - targets).square()[:, 0]

    def scores(self, logits: np.ndarray, label: int = 0) -> np.ndarray:
        """[B]: the scores on the training scale, and within its range."""
        return self.unbounded(logits, label).clip(self.scale.low, self.scale.high)

    def unbounded(self, logits: np.ndarray, label: int) -> np.ndarray:
        return self.scale.mean + self.scale.deviation * logits[:, 0]

    @property
    def origin_and_unit(self) -> tuple[float, float]:
        return self.scale.mean, self.scale.deviation

    def candidates(
        self, probabilities: np.ndarray, threshold: float | np.ndarray, top_k: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        return np.arange(len(probabilities)), np.zeros(len(probabilities), np.int32)

    def hard_labels(self, probabilities: np.ndarray) -> Packed:
        return _first_output(len(probabilities))

    def margins(self, probabilities: np.ndarray) -> np.ndarray:
        return np.ones(len(probabilities), np.float32)

    def likelihoods(self, probabilities: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return np.exp(-self.losses(probabilities, targets))

    def sparse_targets(self, rows: Sequence[Sequence[str]]) -> tuple[Packed, np.ndarray]:
        standardised = (parse_scores(rows) - self.scale.mean) / self.scale.deviation
        return _first_output(len(rows)), standardised.astype(np.float32)

    def strata(self, rows: Sequence[tuple[str, ...]]) -> Sequence[tuple[str, ...]]:
        """Up to five bands of the scores, of about equal size."""
        ranks = parse_scores(rows).argsort(kind="stable").argsort()
        bands = min(5, 1 + len(rows) // 20)
        return [(str(band),) for band in (ranks * bands // len(rows)).tolist()]

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"scale": asdict(self.scale)}


def in_words(name: str) -> str:
    """`lost card` for `LostCard`, `lost_card` and `LOST-CARD`."""
    import regex  # a program that only predicts need not wait for it

    return " ".join(regex.sub(_BETWEEN_WORDS, " ", name.removeprefix("__label__")).lower().split())


def _first_output(rows: int) -> Packed:
    return Packed(np.zeros(rows, np.int32), np.arange(rows + 1))


def parse_score(label: str) -> float | None:
    """The number that a label is, with a decimal point or comma. None if it is not one."""
    number = label.strip().replace(",", ".").replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", number):
        return float(number) if abs(float(number)) < MAX_SCORE else None
    return None


def parse_scores(rows: Sequence[Sequence[str]]) -> np.ndarray:
    """float64 [rows]: each row's one label as a number."""
    values = [parse_score(row[0]) if len(row) == 1 else None for row in rows]
    if None in values:
        cell = ", ".join(rows[values.index(None)])
        raise SentCNNError(f"a score must be one number, and {cell[:40]!r} is not")
    return np.array(values, np.float64)


def task_from_json(fields: dict[str, Any]) -> Task:
    """The reverse of `Task.to_json`."""
    if fields["task"] == Scores.name:
        return Scores(fields["labels"], Scale(**fields["scale"]))
    return {kind.name: kind for kind in (SingleLabel, MultiLabel)}[fields["task"]](fields["labels"])


def classification(labels: list[str], multi_label: bool) -> Task:
    return MultiLabel(labels) if multi_label else SingleLabel(labels)
