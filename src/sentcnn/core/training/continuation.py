"""Going on from a saved model without losing what it knew.

A run is an update if it lacks many of the rows that the model learnt from. The many epochs and the
full rates of a fresh start would then overwrite all that only those rows taught.
"""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from sentcnn.core.model.model import Model
from sentcnn.core.model.task import Task
from sentcnn.errors import SentCNNError
from sentcnn.examples import Examples
from sentcnn.system.listener import format_names

MAX_MISSING_FRACTION = 0.25  # old rows that are absent, over the rows given, in a full retraining
UPDATE_EPOCHS = 3
MIN_RATE_FRACTION = 1 / 6
MIN_ROWS_BESIDE_NEW_LABEL = 5  # of each old label


def is_update(model: Model, rows: Examples) -> bool:
    """Whether the `rows` are too few, or lack too many labels, to teach the model anew."""
    present = {label for row in set(rows.labels) for label in row}
    lacks_labels = not present.issuperset(model.task.known_labels)
    return lacks_labels or _missing_rows(model, rows) > MAX_MISSING_FRACTION * len(rows)


def settings_for(
    model: Model, task: Task, rows: Examples, fresh: dict[str, Any], is_update: bool
) -> dict[str, Any]:
    """The settings that differ from the `fresh` ones of a run that starts from nothing."""
    kept = {
        "precision": model.settings.get("precision", 0.0),
        "extra_words": len(model.embedding.extra),
        "choose_by": "last",  # only new rows can be dev, and they say nothing of what is forgotten
    }
    if not is_update:
        return kept | {"ngrams": fresh["ngrams"] or bool(model.linear)}
    kept |= {"ngrams": bool(model.linear), "weight_decay": 0.0}
    rate = max(MIN_RATE_FRACTION, len(rows) / (len(rows) + _missing_rows(model, rows)))
    if (task.name, task.labels) == (model.task.name, model.labels):
        kept["epochs"] = UPDATE_EPOCHS
    else:  # a new label's weights start from nothing, and need the usual epochs
        _check_old_labels(model, task, rows)
    return kept | {name: rate * fresh[name] for name in ("learning_rate", "vector_rate")}


def with_stand_in_weights(model: Model, rows: Examples) -> Examples:
    """The rows of an update, in which those of old labels also count for the rows that are absent.

    Otherwise a new label would seem far commoner than it is, and take the others' texts.
    """
    old_labels = set(model.labels)
    is_old = np.array([old_labels.issuperset(row) for row in rows.labels])
    if is_old.all() or not is_old.any():
        return rows
    weights = np.where(is_old, 1 + _missing_rows(model, rows) / max(1, is_old.sum()), 1)
    return replace(rows, weights=(weights * (rows.weights or 1)).tolist())


def _missing_rows(model: Model, rows: Examples) -> int:
    """How many of the rows that the model was trained on are not among these."""
    learnt = model.record.examples if model.text_hashes is None else len(model.text_hashes)
    return max(0, learnt - int(model.was_trained_on(rows.texts).sum()))


def _check_old_labels(model: Model, task: Task, rows: Examples) -> None:
    """A new label would take over the texts of each old label that has no rows to defend it."""
    counts = Counter(label for row in rows.labels for label in row)
    if scarce := [label for label in model.labels if counts[label] < MIN_ROWS_BESIDE_NEW_LABEL]:
        added = task.labels[len(model.labels) :]
        news = f"the new {format_names(added)}" if added else "several labels a row"
        raise SentCNNError(
            f"the --init model cannot learn {news} from these rows without forgetting "
            f"{format_names(scarce)}. Give the old rows too, as further DATA."
        )
