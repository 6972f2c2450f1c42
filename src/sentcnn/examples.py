"""Texts and labels in memory, and the limits on them: what the core and the files both need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

MAX_TEXT_BYTES = 1 << 20
MAX_DOCUMENT_BYTES = 32 << 20  # the longest text that a model answers
MAX_CLASSES = 10_000
END_OF_TEXT = b"\xff"  # a byte that UTF-8 never uses
MIN_CHECKED_ROWS = 50  # of a person, to score on where a model labelled most rows
HOW_TO_CHECK = (
    f"Check {MIN_CHECKED_ROWS} rows or more, taken at random: correct each wrong label, and empty "
    "labelled_by where it is right."
)

Labels = tuple[str, ...]  # one row's; empty if the row says that no label applies


def join_utf8(texts: Iterable[bytes | memoryview]) -> bytes:
    return END_OF_TEXT.join([*texts, b""])


class SourcedText(NamedTuple):
    """A text without a label, and where it was read."""

    text: str
    file: str
    line: int  # from 1


class Provenance(NamedTuple):
    """How a row got its label. By default, it is an ordinary row that a person labelled."""

    model: str = ""  # the one that gave the label
    is_picked: bool = False  # for being hard, or a model's mistake, so that it would bias a score


@dataclass(frozen=True)
class Examples:
    """Texts and their labels. Each text has exactly one label unless the task is multi-label."""

    texts: list[str]
    labels: list[Labels]
    # Each row's file and line from 1. Both are empty for rows that were not read from files.
    files: list[str] = field(default_factory=list, compare=False)
    lines: list[int] = field(default_factory=list, compare=False)
    always_multi_label: bool = False  # even if each row happens to have one label
    weights: list[float] = field(default_factory=list)  # empty if all rows count the same
    # Rows of one group, such as a customer's, stay on one side of a split. "" is no group.
    groups: list[str] = field(default_factory=list)  # empty if no row has one
    provenance: list[Provenance] = field(default_factory=list, compare=False)  # may be empty

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def multi_label(self) -> bool:
        return self.always_multi_label or any(len(labels) != 1 for labels in self.labels)

    @property
    def has_true_labels(self) -> bool:
        """Whether no model gave any. A score on other rows is only agreement."""
        return not any(each.model for each in self.provenance)

    @property
    def is_biased(self) -> bool:
        """Whether a person's labels would give an unfair accuracy, since rows were picked."""
        return self.has_true_labels and any(each.is_picked for each in self.provenance)

    def rows_to_score(self) -> Sequence[int]:
        """Beside a model's rows, a fair sample of a person's if there is one. Otherwise all."""
        checked = [row for row, each in enumerate(self.provenance) if each == Provenance()]
        is_enough = len(checked) >= min(MIN_CHECKED_ROWS, len(self) / 2)
        is_fair = is_enough and len({self.labels[row] for row in checked}) > 1
        return checked if is_fair and not self.has_true_labels else range(len(self))

    def origin(self, row: int) -> tuple[str, int]:
        """The file and the line that a row came from. Without a file: "" and its position."""
        return (self.files[row], self.lines[row]) if self.files else ("", row + 1)

    def take(self, rows: Iterable[int]) -> "Examples":
        rows = list(rows)
        columns = {name: column for name, column in vars(self).items() if isinstance(column, list)}
        taken: dict[str, Any] = {
            name: [column[row] for row in rows] if column else []
            for name, column in columns.items()
        }
        return replace(self, **taken)

    def append(self, text: str, labels: Labels, file: str, line: int) -> None:
        self.texts.append(text)
        self.labels.append(labels)
        self.files.append(file)
        self.lines.append(line)

    def extend(self, other: "Examples") -> None:
        if self.groups or other.groups:
            self.groups.extend([""] * (len(self) - len(self.groups)))
            self.groups.extend(other.groups or [""] * len(other))
        if self.provenance or other.provenance:
            self.provenance.extend([Provenance()] * (len(self) - len(self.provenance)))
            self.provenance.extend(other.provenance or [Provenance()] * len(other))
        self.texts.extend(other.texts)
        self.labels.extend(other.labels)
        self.files.extend(other.files)
        self.lines.extend(other.lines)


@dataclass(frozen=True)
class DataSet:
    """All that was read from DATA. A set without a standard split has all its rows in `train`."""

    train: Examples
    dev: Examples | None = None
    test: Examples | None = None
    unlabelled: list[SourcedText] = field(default_factory=list)  # rows with a text but no label
    layout: dict[str, Any] | None = None  # for the model to keep; see `Layout.with_saved`
