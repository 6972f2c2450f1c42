"""One row of a review: as JSON, and in the CSV that trains once a person has corrected it."""

import codecs
import json
from collections.abc import Sequence
from typing import Any

from sentcnn.inference.decision import Decision
from sentcnn.model.task import Task
from sentcnn.reading.layout import REVIEW_COLUMNS
from sentcnn.system.escaping import safe_csv


def entry(
    task: Task,
    text: str,
    origin: Sequence[Any],
    decision: Decision,
    row: int,
    labels: Sequence[str] | None = None,
) -> dict[str, Any]:
    """`origin` is a file and a line. The probability is that of the likeliest label of `row`."""

    def spelt(names: Sequence[str]) -> str | list[str]:
        return list(names) if task.multi_label else names[0]

    span = slice(*decision.candidates.bounds[row : row + 2])
    suggested = decision.candidates.ids[span][decision.given[span]]
    file, line = origin
    return {
        "file": file,
        "line": line,
        "text": text,
        **({} if labels is None else {"label": spelt(labels)}),
        "suggested": spelt([task.labels[label] for label in suggested]),
        "probability": float(decision.probabilities[span][0]),
    }


def as_csv(entries: list[dict[str, Any]]) -> bytes:
    """The entries as a CSV, with the byte-order mark that makes Excel read it as UTF-8."""
    rows = (each | {"old_label": each.get("label", "")} for each in entries)
    cells = ([cell(row.get(name, "")) for name in REVIEW_COLUMNS] for row in rows)
    return codecs.BOM_UTF8 + safe_csv([REVIEW_COLUMNS, *cells])


def cell(value: Any) -> str:
    """Several labels are a JSON list, which reads back whatever marks their names have."""
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    return f"{value:.3f}" if isinstance(value, float) else str(value)
