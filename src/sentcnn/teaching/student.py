"""The student's settings, and its training set of soft targets."""

import math
from collections.abc import Sequence

import numpy as np

from sentcnn.model.loss import to_probabilities
from sentcnn.reading.examples import Examples
from sentcnn.teaching.labeller import Labeller
from sentcnn.teaching.texts import TeacherTexts
from sentcnn.training.defaults import EPOCH_SCALE
from sentcnn.training.job import Job, Task
from sentcnn.training.training_set import Targets, TrainingSet, row_weights

TEMPERATURE = 1.5  # divides the teacher's logits, so that the unlikely labels count too
TRUTH_SHARE = 0.5  # of a labelled row's target
LABELLED_SHARE = 0.25  # labelled rows are repeated to about this share of an epoch
MOST_REPEATS = 4
MOST_TARGETS = 30_000_000  # texts times classes
_TEXTS_AT_ONCE = 4096

# Soft targets on many texts leave little to overfit.
_TRAINING = {"dropout": 0.1, "word_dropout": 0.05, "label_smoothing": 0.0, "batch_size": 100}
_NETWORK = {"widths": (1, 2, 3), "maps": 128}


def student_job(job: Job, rows: int) -> Job:
    """`job` with the settings for `rows` soft targets, wherever the user chose none."""
    if job.settings.recipe == "paper":
        return job
    job = job.with_defaults(epochs=max(3, round(EPOCH_SCALE / math.sqrt(rows))), **_TRAINING)
    return job if job.settings.recipe == "fast" else job.with_defaults(**_NETWORK)


def affordable_limit(job: Job, task: Task, limit: int) -> int:
    """`limit`, or fewer texts if their soft targets would take too much memory."""
    most = MOST_TARGETS // len(task.labels)
    if limit > most:
        job.listener.notice(
            f"With {len(task.labels):,} classes, the teacher labels at most {most:,} texts."
        )
    return min(limit, most)


def student_set(
    job: Job, task: Task, train: Examples, texts: TeacherTexts, labeller: Labeller
) -> TrainingSet:
    """The `train` rows, and the teacher's other `texts` with the `labeller`'s answers."""
    others = texts.unlabelled + texts.crops
    rows, targets = list(others), _soft_targets(task, others, labeller)
    weights = [np.ones(len(others), np.float32)]
    if train:
        wanted = LABELLED_SHARE / (1 - LABELLED_SHARE) * len(others) / len(train)
        repeats = min(MOST_REPEATS, max(1, round(wanted)))
        truth = Targets.from_labels(train.labels, task.labels)
        rows = train.texts * repeats + rows
        targets = _labelled_targets(task, train, truth, texts, labeller) * repeats + targets
        weights = [row_weights(train, truth.labels, job.settings.class_weight)] * repeats + weights
    return TrainingSet.from_texts(
        job, task, rows, Targets.concatenate(targets), np.concatenate(weights), train.texts
    )


def _soft_targets(task: Task, texts: list[str], labeller: Labeller) -> list[Targets]:
    return [
        Targets.from_matrix(_softened(task, texts[first : first + _TEXTS_AT_ONCE], labeller))
        for first in range(0, len(texts), _TEXTS_AT_ONCE)
    ]


def _labelled_targets(
    task: Task, train: Examples, truth: Targets, texts: TeacherTexts, labeller: Labeller
) -> list[Targets]:
    """The true labels, mixed with the teacher's answers for the rows that it has read."""
    was_read = set(texts.labelled)
    parts = []
    for first in range(0, len(train), _TEXTS_AT_ONCE):
        part = train.texts[first : first + _TEXTS_AT_ONCE]
        targets = truth.matrix(np.arange(first, first + len(part)))
        if read := [row for row, text in enumerate(part) if text in was_read]:
            soft = _softened(task, [part[row] for row in read], labeller)
            targets[read] = TRUTH_SHARE * targets[read] + (1 - TRUTH_SHARE) * soft
        parts.append(Targets.from_matrix(targets))
    return parts


def _softened(task: Task, texts: Sequence[str], labeller: Labeller) -> np.ndarray:
    return to_probabilities(labeller(texts) / TEMPERATURE, task.multi_label)
