"""Labelled texts in memory, and the limits on them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sentcnn.errors import SentCNNError

MAX_TEXT_BYTES = 1 << 20
MAX_CLASSES = 10_000


@dataclass(frozen=True)
class Examples:
    """Texts and their labels. Each text has exactly one label unless the task is multi-label."""

    texts: list[str]
    labels: list[tuple[str, ...]]

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def multi_label(self) -> bool:
        return any(len(labels) != 1 for labels in self.labels)

    def take(self, rows: Iterable[int]) -> "Examples":
        rows = list(rows)
        return Examples([self.texts[row] for row in rows], [self.labels[row] for row in rows])


def as_texts(texts: Iterable[str]) -> list[str]:
    """A list from a caller's list, array or column of strings."""
    if isinstance(texts, str | bytes) or getattr(texts, "ndim", 1) != 1:
        raise SentCNNError("texts must be a flat sequence of strings, such as [text] or one column")
    texts = list(texts)
    for position, text in enumerate(texts):
        if not isinstance(text, str):
            raise SentCNNError(f"texts[{position}] is {text!r:.40}, not a string. Drop or fill it.")
    return texts


def as_examples(texts: Iterable[str], labels: Iterable[Any]) -> Examples:
    """From a caller's sequences. A label is taken as a string, and a list of them as several."""
    rows = []
    for position, given in enumerate(labels):
        several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        # Only a missing value (None, NaN, pandas' NA) fails to give True when compared with itself.
        if any(label is None or str(label == label) != "True" or label == "" for label in several):
            raise SentCNNError(f"labels[{position}] is missing. Drop the row or give it a label.")
        rows.append(tuple(sorted(set(map(str, several)))))
    examples = Examples(as_texts(texts), rows)
    if len(examples.texts) != len(rows):
        raise SentCNNError(f"there are {len(examples.texts)} texts but {len(rows)} labels")
    return examples
