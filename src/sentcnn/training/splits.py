"""Shuffled, stratified splits of rows: a dev set, and folds."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from sentcnn.reading.examples import Examples
from sentcnn.training.job import Job

FOLDS = 5
MOST_DEV_ROWS = 10_000  # more would slow each epoch's check and hardly sharpen it


class Split(NamedTuple):
    train: Examples
    dev: Examples

    @classmethod
    def of(cls, examples: Examples, is_dev: np.ndarray) -> "Split":
        return cls(examples.take(np.flatnonzero(~is_dev)), examples.take(np.flatnonzero(is_dev)))


def split_rows(job: Job, examples: Examples) -> Split:
    """Hold out `dev_fraction` of the rows. Every class with two rows or more is in both parts."""
    candidates = dev_candidates(job, examples)
    fraction = min(job.settings.dev_fraction, MOST_DEV_ROWS / len(examples))
    is_dev = np.zeros(len(examples), bool)
    if fraction:
        for rows in _shuffled_classes(examples, job.rng("split")):
            count = min(len(rows) - 1, max(1, round(fraction * np.count_nonzero(candidates[rows]))))
            is_dev[rows[candidates[rows]][:count]] = True
    return Split.of(examples, is_dev)


def split_folds(job: Job, examples: Examples, folds: int = FOLDS) -> list[Split]:
    """Splits whose dev rows are, in turn, all the rows that can be scored fairly."""
    candidates = dev_candidates(job, examples)
    classes = [rows for rows in _shuffled_classes(examples, job.rng("split")) if len(rows) > 1]
    rows = np.concatenate([np.zeros(0, np.int64), *classes])
    rows = rows[candidates[rows]]
    fold_of_row = np.full(len(examples), -1)
    fold_of_row[rows] = np.arange(len(rows)) % folds
    return [Split.of(examples, fold_of_row == fold) for fold in range(min(folds, len(rows)))]


def dev_candidates(job: Job, examples: Examples) -> np.ndarray:
    """bool [rows]: those that the initial model has not learnt, which would flatter the score."""
    if job.initial_model is None:
        return np.ones(len(examples), bool)
    return ~job.initial_model.was_trained_on(examples.texts)


def assign_folds(examples: Examples, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold. Folds differ by at most one row, in all and in each class."""
    fold_of_row = np.empty(len(examples), np.int64)
    fold_of_row[np.concatenate(_shuffled_classes(examples, rng))] = np.arange(len(examples)) % folds
    return fold_of_row


def _shuffled_classes(examples: Examples, rng: np.random.Generator) -> list[np.ndarray]:
    """The rows of each class. A multi-label row goes with its first label."""
    rows = defaultdict(list)
    for row, labels in enumerate(examples.labels):
        rows[labels[:1]].append(row)
    return [rng.permutation(rows[label]) for label in sorted(rows)]
