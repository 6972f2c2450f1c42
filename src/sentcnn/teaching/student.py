"""The student's settings, and its training set of soft targets."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from sentcnn.model.loss import to_probabilities
from sentcnn.reading.examples import Examples
from sentcnn.teaching.labeller import Labeller
from sentcnn.teaching.texts import TeacherTexts
from sentcnn.text.packed import Packed
from sentcnn.training.defaults import EPOCH_SCALE
from sentcnn.training.job import Job, Task
from sentcnn.training.training_set import Targets, TrainingSet, Truth, row_weights

TEMPERATURE = 1.5  # divides the teacher's logits, so that the unlikely labels count too
TRUTH_SHARE = 0.5  # of a labelled row's target
SOURCE_SHARE = 0.25  # of a crop's target: that of the text it was cut from
LABELLED_SHARE = 0.25  # labelled rows are repeated to about this share of an epoch
MOST_REPEATS = 4
MOST_TARGETS = 30_000_000  # texts times classes
_TEXTS_AT_ONCE = 4096

# Soft targets on many texts leave little to overfit.
_TRAINING = {"dropout": 0.1, "word_dropout": 0.05, "label_smoothing": 0.0, "batch_size": 100}
_NETWORK = {"widths": (1, 3, 5), "maps": 128}


def student_job(job: Job, rows: int) -> Job:
    """`job` with the settings for `rows` soft targets, wherever the user chose none."""
    if job.settings.recipe == "paper":
        return job
    job = job.with_defaults(epochs=max(3, round(EPOCH_SCALE / math.sqrt(rows))), **_TRAINING)
    if job.settings.anneal and not job.settings.patience:  # a few dev rows would choose by chance
        job = job.with_defaults(choose_by="last")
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
    given = Targets.from_labels(train.labels, task.labels)
    labelled = _labelled_targets(task, train, given, texts, labeller)
    unlabelled = _soft_targets(task, texts.unlabelled, labeller)
    whole_texts, whole = train.texts + texts.unlabelled, labelled + unlabelled
    crops = _crop_targets(task, texts.crops, whole_texts, Targets.concatenate(whole), labeller)

    others = len(texts.unlabelled) + len(texts.crops)
    weights, extra_copies = np.ones(0, np.float32), 0
    if train:
        weights = row_weights(train, given.labels, job.settings.class_weight)
        wanted = LABELLED_SHARE / (1 - LABELLED_SHARE) * others / len(train)
        extra_copies = min(MOST_REPEATS, max(1, round(wanted))) - 1
    guesses = [_guesses(task, part) for part in unlabelled]
    truth = Truth(
        Packed.concatenate([given.labels, *(part.labels for part in guesses)]),
        np.concatenate([weights, *(part.weights for part in guesses)]),
    )
    return TrainingSet.from_texts(
        job,
        task,
        whole_texts + list(texts.crops) + train.texts * extra_copies,
        Targets.concatenate(whole + crops + labelled * extra_copies),
        np.concatenate([weights, np.ones(others, np.float32), np.tile(weights, extra_copies)]),
        truth,
        train.texts,
    )


def _soft_targets(task: Task, texts: list[str], labeller: Labeller) -> list[Targets]:
    return [Targets.from_matrix(_softened(task, part, labeller)) for _, part in _parts(texts)]


def _labelled_targets(
    task: Task, train: Examples, given: Targets, texts: TeacherTexts, labeller: Labeller
) -> list[Targets]:
    """The true labels, mixed with the teacher's answers for the rows that it has read."""
    was_read = set(texts.labelled)
    parts = []
    for rows, part in _parts(train.texts):
        targets = given.matrix(rows)
        if read := [row for row, text in enumerate(part) if text in was_read]:
            soft = _softened(task, [part[row] for row in read], labeller)
            targets[read] = TRUTH_SHARE * targets[read] + (1 - TRUTH_SHARE) * soft
        parts.append(Targets.from_matrix(targets))
    return parts


def _crop_targets(
    task: Task, crops: dict[str, str], whole_texts: list[str], whole: Targets, labeller: Labeller
) -> list[Targets]:
    """The teacher's head learnt on whole texts and errs on fragments, so the source has a say."""
    row_of_text = {text: row for row, text in enumerate(whole_texts)}
    parts = []
    for _, part in _parts(list(crops)):
        sources = whole.matrix(np.array([row_of_text[crops[crop]] for crop in part]))
        soft = _softened(task, part, labeller)
        parts.append(Targets.from_matrix(SOURCE_SHARE * sources + (1 - SOURCE_SHARE) * soft))
    return parts


def _guesses(task: Task, targets: Targets) -> Truth:
    """Each row's likeliest labels, weighted by how far they are from being other ones."""
    probabilities = targets.matrix(np.arange(targets.labels.row_count))
    if task.multi_label:
        margins = np.abs(2 * probabilities - 1).min(axis=1)
        return Truth(Targets.from_matrix(probabilities >= 0.5).labels, margins)
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    labels = probabilities.argmax(axis=1).astype(np.int32)
    return Truth(Packed.from_lengths(labels, np.ones(len(labels), np.int64)), first - second)


def _softened(task: Task, texts: Sequence[str], labeller: Labeller) -> np.ndarray:
    return to_probabilities(labeller(texts) / TEMPERATURE, task.multi_label)


def _parts(texts: list[str]) -> Iterator[tuple[np.ndarray, list[str]]]:
    """Row numbers and their texts, few enough for a dense matrix of their targets."""
    for first in range(0, len(texts), _TEXTS_AT_ONCE):
        part = texts[first : first + _TEXTS_AT_ONCE]
        yield np.arange(first, first + len(part)), part
