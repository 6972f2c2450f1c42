"""Chooses the text and label columns from their names and contents."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from statistics import fmean

from sentcnn.errors import SentCNNError
from sentcnn.reading.header import Header, values_at
from sentcnn.reading.words import LABEL_NAMES, TEXT_NAMES, USUAL_LABELS, fold, is_named

FIGURES = re.compile(r"[-+\d.,:/ ]+")  # numbers, dates and times
CODE = re.compile(r"(?=\S*[\d@/])[!-~]+")  # identifiers and addresses


@dataclass(frozen=True)
class Column:
    index: int
    name: str
    values: list[str]  # a sample of its filled cells, folded

    def __str__(self) -> str:
        plain = f"column {self.index + 1}"
        return plain if self.name == plain else f"{plain} ({self.name!r})"

    @property
    def distinct(self) -> int:
        return len(set(self.values))

    def mean(self, measure: Callable[[str], float]) -> float:
        return fmean(map(measure, self.values or [""]))

    def matches(self, pattern: re.Pattern[str]) -> bool:
        return self.mean(lambda value: bool(pattern.fullmatch(value))) > 0.5

    def holds(self, labels: Collection[str]) -> bool:
        """Whether most cells are one of `labels`, or a list that starts with one."""
        return (
            self.mean(lambda v: v in labels or re.split("[,;|]", v)[0].strip('[]" ') in labels)
            > 0.5
        )


def make_columns(header: Header, sample: list[list[str]]) -> list[Column]:
    return [Column(i, name, values_at(i, sample)) for i, name in enumerate(header.names)]


def asked_column(columns: list[Column], value: str | None, flag: str, name: str) -> Column | None:
    """The column that a flag gives by number or by name."""
    if value is None:
        return None
    numbered = [c for c in columns if str(c.index + 1) == value]
    exact = [c for c in columns if c.name == value]
    found = numbered or exact or [c for c in columns if fold(c.name) == fold(value)]
    if len(found) != 1:
        raise SentCNNError(
            f"{name} has {'more than one' if found else 'no'} column {value!r}. Give {flag} the "
            f"name or number of one of: {', '.join(map(str, columns[:30]))}."
        )
    return found[0]


def choose_text(columns: list[Column], known_labels: Collection[str], name: str) -> Column:
    found = [c for c in columns if c.values or fold(c.name) == "text"] or columns
    pair = len(found) == 2  # then one is the label, and a small difference settles which
    found = _narrow(
        found,
        lambda c: fold(c.name) == "text",
        lambda c: not is_named(c.name, LABEL_NAMES),
        lambda c: not c.holds(known_labels),
        lambda c: not c.matches(FIGURES),
        lambda c: is_named(c.name, TEXT_NAMES),
        lambda c: not c.holds(USUAL_LABELS),
        lambda c: not (c.matches(CODE) and 2 * c.distinct > len(c.values)),
    )
    if found[0].matches(FIGURES) and fold(found[0].name) != "text":
        raise SentCNNError(
            f"{name}: found no column of texts among {', '.join(map(str, columns[:30]))}. "
            "Add one, or choose one with --text-column."
        )
    variety = max(c.distinct for c in found)
    if not (pair and all(c.distinct > 0.9 * len(c.values) for c in found)):
        found = _narrow(found, lambda c: c.distinct >= variety * (1 if pair else 0.5))
    longest = max(c.mean(len) for c in found)
    found = _narrow(
        found,
        lambda c: 1.5 * c.mean(len) > longest or (not pair and c.mean(lambda v: " " in v) > 0.5),
    )
    return _only(found, "text", name)


def choose_label(columns: list[Column], known_labels: Collection[str], name: str) -> Column:
    found = _narrow(
        columns,
        lambda c: bool(c.values) or is_named(c.name, LABEL_NAMES),
        lambda c: c.holds(known_labels),
        lambda c: fold(c.name) in ("label", "labels"),
        lambda c: is_named(c.name, LABEL_NAMES),
        lambda c: c.distinct < len(c.values),
        lambda c: c.distinct > 1,
        lambda c: 2 * c.distinct <= len(c.values),
    )
    return _only(found, "label", name)


def _narrow(columns: list[Column], *tests: Callable[[Column], bool]) -> list[Column]:
    """Apply each test in turn, strongest first, but pass over one that no column meets."""
    for test in tests:
        if len(columns) > 1:
            columns = list(filter(test, columns)) or columns
    return columns


def _only(candidates: list[Column], role: str, name: str) -> Column:
    if len(candidates) > 1:
        raise SentCNNError(
            f"{name}: the {role} could be {' or '.join(map(str, candidates[:30]))}. "
            f"Choose one with --{role}-column, by name or number."
        )
    return candidates[0]
