"""The rows whose labels are likely wrong, by what models that never saw them say."""

from typing import Any

import numpy as np

from sentcnn.errors import SentCNNError
from sentcnn.inference.decision import DecisionRule
from sentcnn.jobs.review.entries import entry
from sentcnn.model.loss import to_probabilities
from sentcnn.reading.examples import Examples
from sentcnn.training.calibration import blend_parts
from sentcnn.training.folds import score_folds
from sentcnn.training.job import Job, Task
from sentcnn.training.splits import split_folds

MOST_LOGITS = 1 << 25  # rows times classes


def find_suspects(job: Job, task: Task, examples: Examples, top: int) -> list[dict[str, Any]]:
    """Of the rows that would get other labels, the `top` whose own labels are least likely."""
    if len(examples) * len(task.labels) > MOST_LOGITS:
        raise SentCNNError(
            f"with {len(task.labels):,} classes, review takes at most "
            f"{MOST_LOGITS // len(task.labels):,} rows. Review a part of them at a time."
        )
    folds = split_folds(job, examples)
    if len(folds) < 2:
        return []
    dev, parts, _ = score_folds(job, task, folds)
    probabilities = to_probabilities(blend_parts(dev, parts).logits, task.multi_label)

    if task.multi_label:  # a row is as doubtful as the least likely of its yeses and noes
        likelihoods = (1 - np.abs(dev.targets - probabilities)).min(axis=1)
    else:
        likelihoods = (dev.targets * probabilities).sum(axis=1)
    decision = DecisionRule(task.multi_label, 0.5 * task.multi_label).apply(probabilities)
    answers = decision.answers
    suspects = []
    for row in np.argsort(likelihoods, kind="stable").tolist():
        if set(answers.row(row)) != set(dev.truth.row(row)):
            text, origin = dev.examples.texts[row], dev.examples.origin(row)
            suspects.append(entry(task, text, origin, decision, row, dev.examples.labels[row]))
        if len(suspects) == top:
            break
    return suspects
