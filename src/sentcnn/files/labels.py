"""From the cells of a file's label columns to classes, each with one spelling."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TypeVar

from sentcnn.errors import SentCNNError
from sentcnn.examples import Labels
from sentcnn.files.hints import SCORE
from sentcnn.files.label_values import (
    WHOLE_NUMBER,
    is_missing,
    label_values,
    match_labels,
    normalise,
    parse_printed,
    spelling_key,
    tidy,
    without_point_zero,
)
from sentcnn.system.escaping import unescape_formula
from sentcnn.system.listener import Listener

Cell = TypeVar("Cell")

INDICATORS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
SEPARATORS = ",;|#"  # those that a notice suggests
NO_NUMBER = frozenset({"nan", "null", "na", "n/a", "<na>", "\\n"})  # from NumPy, SQL, R and Hive


def labels_in_cells(
    cells: Sequence[str],
    separator: str | None,
    where: Callable[[int], str],
    multi_label: bool = False,
) -> dict[str, Labels | None]:
    """The labels in each distinct cell of a label column, or None if the cell has none.

    `[]` says that no label applies if the task is `multi_label` or some cell lists several labels.
    Elsewhere it is how labelling tools write a row that has not been labelled yet.
    """
    plain = [cell if cell.endswith("'") else unescape_formula(cell) for cell in cells]  # not '-1'
    values = [_split(cell, separator) for cell in plain]
    labels = dict(zip(cells, label_values(values, where), strict=True))
    multi_label = multi_label or any(len(found or ()) > 1 for found in labels.values())
    for cell, found in labels.items():
        if found:
            labels[cell] = tuple(label for label in found if normalise(label)) or None
        elif cell.strip() in ("[]", "{}") and not multi_label:
            labels[cell] = None
    return labels


def missing_numbers(cells: Sequence[str], known_labels: Collection[str]) -> set[str]:
    """The cells such as `NaN` among the distinct `cells` of a column of numbers.

    Among words, `NA` is as good a class as any.
    """
    others = {cell for cell in cells if not SCORE.fullmatch(cell.strip())}
    missing = {cell for cell in others if normalise(cell) in NO_NUMBER and cell not in known_labels}
    are_numbers = all(is_missing(cell.strip()) for cell in others - missing)
    return missing if are_numbers and len(cells) - len(others) > 1 else set()


def _split(cell: str, separator: str | None) -> str | list[str]:
    """A cell cut at `separator`, unless it is a printed list, which needs no separator."""
    if not separator or not isinstance(parse_printed(cell), str):
        return cell
    if re.fullmatch(r"\[[^][]*\]", cell):  # `[a, b]`, as Spark prints a list
        cell = cell[1:-1]
    parts = [part.strip() for part in cell.split(separator) if part.strip()]
    return parts if len(parts) > 1 else "".join(parts)


def labels_in_indicators(
    rows: Sequence[tuple[str, ...]], names: Sequence[str], where: Callable[[int], str]
) -> dict[tuple[str, ...], Labels | None]:
    """The labels of each distinct row of 0 and 1 cells. `names` are the cells' columns."""
    has_zeros = False
    labels: dict[tuple[str, ...], Labels | None] = {}
    for index, cells in enumerate(rows):
        marked = []
        for name, cell in zip(names, cells, strict=True):
            value = without_point_zero(normalise(cell))
            if value and value not in INDICATORS:
                raise SentCNNError(
                    f"{where(index)}: column {name!r} holds {cell[:40]!r}. --label-column may be "
                    "repeated only for columns of 0 and 1. Mend the cell, or give one column."
                )
            if INDICATORS.get(value):
                marked.append(name)
            elif value:
                has_zeros = True
        labels[cells] = tuple(marked)
    if has_zeros:  # then a row of empty cells has not been labelled yet
        labels.update({cells: None for cells in rows if not "".join(cells).strip()})
    return labels


def name_classes(
    labels: Mapping[Cell, Labels | None], class_names: Sequence[str], known_labels: Sequence[str]
) -> dict[Cell, Labels | None]:
    """Replace class numbers with the names that the file gives them. -1 is no label."""
    names = {str(number): name for number, name in enumerate(class_names)}
    used = {label for found in labels.values() for label in found or ()}.intersection(names)
    known = set(map(spelling_key, known_labels))
    if len(used & known) > sum(spelling_key(names[number]) in known for number in used):
        names = {}  # the model has the numbers as its labels
    return {
        cell: found and (tuple(names.get(n, n) for n in found if n != "-1") or None)
        for cell, found in labels.items()
    }


def merge_spellings(
    labels: Mapping[Cell, Labels | None],
    row_counts: Mapping[Cell, int],
    known_labels: Sequence[str],
    name: str,
    listener: Listener,
) -> dict[Cell, Labels | None]:
    """Give each class one spelling: the model's if it has one, or else the commonest."""
    counts: Counter[str] = Counter()
    for cell, found in labels.items():
        for label in found or ():
            counts[label] += row_counts[cell]
    spellings: defaultdict[str, list[str]] = defaultdict(list)
    for label in sorted(counts):  # ties go by the alphabet, not by the order of the rows
        spellings[spelling_key(label)].append(label)

    known = match_labels(counts, known_labels) if known_labels else {}
    # `2.0` is `2` among whole numbers, but keeps its spelling among versions such as `2.1`.
    are_whole = all(map(WHOLE_NUMBER.fullmatch, spellings))
    classes = {}
    merged = []
    for key, alike in spellings.items():
        usual = key if are_whole else _commonest(alike, counts)
        for label in alike:
            classes[label] = chosen = known.get(label, usual)
            if chosen != label and (len(alike) > 1 or chosen != tidy(label)):
                merged.append(f"{label!r} as {chosen!r}")
    if merged:
        more = f" and {len(merged) - 5:,} more" if len(merged) > 5 else ""
        listener.notice(f"{name}: merged label spellings: read {', '.join(merged[:5])}{more}")
    return {
        cell: found and tuple(dict.fromkeys(classes[label] for label in found))
        for cell, found in labels.items()
    }


def _commonest(spellings: list[str], counts: Mapping[str, int]) -> str:
    totals = dict.fromkeys(map(tidy, spellings), 0)
    for label in spellings:
        totals[tidy(label)] += counts[label]
    return max(totals, key=totals.__getitem__)


def suggest_separator(classes: set[str], name: str, listener: Listener) -> None:
    """Point out a class such as `a;b` where `a` is a class too."""
    if all(map(SCORE.fullmatch, classes)):  # `3,5` is three and a half
        return
    labels = {normalise(label).strip("[]") for label in classes}
    for mark in SEPARATORS:
        for label in sorted(label for label in labels if mark in label):
            parts = [part.strip() for part in label.split(mark)]
            if all(parts) and labels.intersection(parts):
                listener.notice(
                    f"{name}: {label!r} is read as one label. "
                    f"If it lists several, pass --label-separator {shlex.quote(mark)}"
                )
                return
