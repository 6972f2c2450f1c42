"""Shuffled, stratified splits of rows: a dev set, and folds."""

from collections import defaultdict

import numpy as np

from sentcnn.reading.examples import Examples

MOST_DEV_ROWS = 10_000  # more would slow each epoch's check and hardly sharpen it


def _shuffled_classes(examples: Examples, rng: np.random.Generator) -> list[np.ndarray]:
    """The rows of each class. A multi-label row goes with its first label."""
    rows = defaultdict(list)
    for row, labels in enumerate(examples.labels):
        rows[labels[:1]].append(row)
    return [rng.permutation(rows[label]) for label in sorted(rows)]


def split_dev(
    examples: Examples, fraction: float, rng: np.random.Generator
) -> tuple[Examples, Examples]:
    """Training and dev rows. Every class with two rows or more is in both."""
    fraction = min(fraction, MOST_DEV_ROWS / len(examples))
    held_out = np.zeros(len(examples), bool)
    for rows in _shuffled_classes(examples, rng) if fraction else ():
        held_out[rows[: min(len(rows) - 1, max(1, round(fraction * len(rows))))]] = True
    return examples.take(np.flatnonzero(~held_out)), examples.take(np.flatnonzero(held_out))


def assign_folds(examples: Examples, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold. Folds differ by at most one row, in all and in each class."""
    fold_of_row = np.empty(len(examples), np.int64)
    fold_of_row[np.concatenate(_shuffled_classes(examples, rng))] = np.arange(len(examples)) % folds
    return fold_of_row
