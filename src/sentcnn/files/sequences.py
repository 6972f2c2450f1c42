"""Texts and labels from a caller's lists, arrays and columns."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

from sentcnn.errors import SentCNNError
from sentcnn.examples import Examples, Labels
from sentcnn.files.labels import (
    check_labels_differ,
    is_missing,
    label_values,
    match_labels,
    without_point_zero,
)


def as_texts(texts: Iterable[str]) -> list[str]:
    """A list from a caller's list, array or column of strings."""
    return list(each_text(texts, "texts"))


def each_text(texts: Iterable[str], name: str) -> Iterator[str]:
    """The strings of a caller's argument `name`, one by one, each checked."""
    if isinstance(texts, str | bytes | os.PathLike) or getattr(texts, "ndim", 1) != 1:
        raise SentCNNError(
            f"{name} must be a flat sequence of strings, such as [text] or one column"
        )
    for position, text in enumerate(texts):
        if not isinstance(text, str):
            raise SentCNNError(
                f"{name}[{position}] is {text!r:.40}, not a string. Drop or fill it."
            )
        yield text


def as_examples(
    texts: Iterable[str], labels: Iterable[Any], known_labels: Sequence[str] = ()
) -> Examples:
    """From a caller's sequences. Giving each row a Python list or set makes the task multi-label.

    `known_labels` are a model's, which may spell the class 1 as `1.0`.
    """
    values = _one_value_a_row(labels)
    rows = as_labels(values, known_labels)
    are_lists = bool(values) and all(isinstance(v, list | set) and len(v) == 1 for v in values)
    examples = Examples(as_texts(texts), rows, always_multi_label=are_lists)
    if len(examples.texts) != len(rows):
        raise SentCNNError(f"there are {len(examples.texts)} texts but {len(rows)} labels")
    if not known_labels:  # a few rows that test a model may well be alike
        check_labels_differ(rows, "labels")
    return examples


def with_weights(examples: Examples, weights: Iterable[float]) -> Examples:
    """The rows with a caller's weight for each. A row of weight 0 is left out."""
    values = list(weights) if isinstance(weights, Iterable) else []
    are_valid = all(isinstance(value, Real) and 0 <= float(value) < math.inf for value in values)
    if len(values) != len(examples) or not are_valid or not any(values):
        raise SentCNNError(
            f"sample_weight must be {len(examples)} numbers of 0 or more, and not all zero"
        )
    largest = max(values)
    weighted = replace(examples, weights=[float(value / largest) for value in values])
    return weighted.take(row for row, value in enumerate(values) if value)


def with_groups(examples: Examples, groups: Iterable[Any]) -> Examples:
    """The rows with a caller's group for each. None and NaN are no group."""
    values = list(groups) if isinstance(groups, Iterable) and not isinstance(groups, str) else []
    if len(values) != len(examples):
        raise SentCNNError(f"groups must have one entry for each of the {len(examples)} texts")
    return replace(examples, groups=["" if is_missing(value) else str(value) for value in values])


def as_labels(labels: Iterable[Any], known_labels: Sequence[str] = ()) -> list[Labels]:
    """Each row's labels, sorted, from a caller's list, array, tensor, column or 0/1 matrix."""
    values = _one_value_a_row(labels)
    first_rows: dict[Any, int] = {}
    try:  # equal values are worked out once
        alike = [first_rows.setdefault(value, row) for row, value in enumerate(values)]
    except TypeError:  # lists and dicts cannot be looked up
        alike = list(range(len(values)))
    rows = list(dict.fromkeys(alike))
    meanings = label_values([values[row] for row in rows], lambda index: f"labels[{rows[index]}]")

    # `1` and `1.0` are one class, under the model's spelling or else the shorter. Letter case
    # counts here, as it does in scikit-learn's `classes_`.
    names = {label for found in meanings for label in found or ()}
    shortest = {without_point_zero(label): label for label in sorted(names, key=len, reverse=True)}
    spellings = match_labels(names, list(shortest.values()), without_point_zero)
    spellings |= match_labels(names, known_labels, without_point_zero)
    by_row = {}
    for row, found in zip(rows, meanings, strict=True):
        listed = values[row] if isinstance(values[row], list | tuple | set) else ()
        if found is None or any(map(is_missing, listed)):
            raise SentCNNError(f"labels[{row}] is missing. Drop the row or give it a label.")
        by_row[row] = tuple(sorted({spellings[label] for label in found}))
    return [by_row[row] for row in alike]


def _one_value_a_row(labels: Any) -> list[Any]:
    if isinstance(labels, str | bytes | Mapping) or not isinstance(labels, Iterable):
        raise SentCNNError("labels must be a sequence with one entry for each text")
    if hasattr(labels, "toarray"):  # a SciPy sparse matrix
        labels = labels.toarray()
    if hasattr(labels, "columns") and hasattr(labels, "to_numpy"):  # a data frame
        names, rows = list(labels.columns), labels.to_numpy().tolist()
        return [row[0] if len(row) == 1 else dict(zip(names, row, strict=True)) for row in rows]
    if getattr(labels, "shape", ())[1:] == (1,):
        labels = labels[:, 0]
    return labels.tolist() if hasattr(labels, "tolist") else list(labels)
