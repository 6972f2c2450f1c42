"""One row of a review: as JSON, and in the CSV that trains once a person has corrected it."""

import codecs
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sentcnn.core.model.task import Task
from sentcnn.examples import SourcedText
from sentcnn.files.layout import REVIEW_COLUMNS
from sentcnn.files.provenance import LABELLED_BY
from sentcnn.system.escaping import safe_csv
from sentcnn.teaching.labeller import hard_answers


class Suggestion(NamedTuple):
    """A model's answer for one text. A score has no probability. With no model, both are None."""

    suggested: str | list[str] | float | None = None
    probability: float | None = None  # of the likeliest label


def suggestions(task: Task, logits: np.ndarray) -> list[Suggestion]:
    """One for each row of `logits`."""
    if not task.has_labels:
        return [Suggestion(float(f"{score:.4g}")) for score in task.scores(logits)]
    probabilities = task.link(logits)
    return [
        Suggestion(spelt(task, labels), float(probability))
        for labels, probability in zip(
            hard_answers(task, logits), probabilities.max(axis=1), strict=True
        )
    ]


def spelt(task: Task, labels: Sequence[str]) -> str | list[str]:
    return list(labels) if task.multi_label else labels[0]


def entry(
    row: SourcedText, suggestion: Suggestion, label: str | list[str] | None = None
) -> dict[str, Any]:
    """A suspect has its `label`, and a text to label has none."""
    given = {} if label is None else {"label": label}
    return {"file": row.file, "line": row.line, "text": row.text, **given, **suggestion._asdict()}


def as_csv(entries: list[dict[str, Any]]) -> bytes:
    """The entries as a CSV, with the byte-order mark that makes Excel read it as UTF-8."""
    rows = (each | {"old_label": each.get("label", "")} for each in entries)
    names = [*REVIEW_COLUMNS, *{LABELLED_BY for each in entries if LABELLED_BY in each}]
    cells = ([cell(name, row.get(name)) for name in names] for row in rows)
    return codecs.BOM_UTF8 + safe_csv([names, *cells])


def cell(name: str, value: Any) -> str:
    """Several labels are a JSON list, which reads back whatever marks their names have."""
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    if value is None:
        return ""
    return f"{value:.3f}" if name == "probability" else str(value)
