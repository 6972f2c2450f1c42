"""Labelled texts in memory, and the limits on them."""

from collections.abc import Iterable
from dataclasses import dataclass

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
