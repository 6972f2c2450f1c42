"""A training set as shuffled batches. Dropout is drawn here too, so that the engines agree."""

import math
from collections.abc import Iterator

import numpy as np

from sentcnn.core.engines import Minibatch
from sentcnn.core.settings import Settings
from sentcnn.core.text.packed import UNKNOWN_ID, Packed
from sentcnn.core.training.training_set import TrainingSet

_BATCHES_AT_ONCE = 16  # gathering several batches' rows in one go is much quicker


def minibatches(
    training_set: TrainingSet, settings: Settings, rng: np.random.Generator, epochs_done: int
) -> Iterator[Minibatch]:
    """The batches of one epoch. The last one may be short."""
    order = rng.permutation(len(training_set))
    steps = math.ceil(len(order) / settings.batch_size)
    filters = len(settings.widths) * settings.maps
    for step, (rows, tokens, targets) in enumerate(_gather(training_set, settings, order)):
        progress = (epochs_done + step / steps) / settings.epochs
        rate_scale = 1 - progress if settings.anneal else 1.0
        dropout_mask = rng.random((len(rows), filters), np.float32)
        np.greater_equal(dropout_mask, settings.dropout, out=dropout_mask)
        if settings.word_dropout:
            dropped = rng.random(len(tokens.ids)) < rate_scale * settings.word_dropout
            tokens.ids[dropped] = UNKNOWN_ID
        yield Minibatch(tokens, targets, training_set.weights[rows], dropout_mask, rate_scale)


def _gather(
    training_set: TrainingSet, settings: Settings, order: np.ndarray
) -> Iterator[tuple[np.ndarray, Packed, np.ndarray]]:
    """Each batch's row numbers, and copies of their tokens and smoothed targets."""
    size = settings.batch_size
    for first in range(0, len(order), _BATCHES_AT_ONCE * size):
        rows = order[first : first + _BATCHES_AT_ONCE * size]
        tokens, targets = training_set.tokens.take(rows), training_set.targets.matrix(rows)
        if smoothing := settings.label_smoothing:
            targets += smoothing * (targets.mean(axis=1, keepdims=True) - targets)
        for start in range(0, len(rows), size):
            stop = start + size
            yield rows[start:stop], tokens.span(start, stop), targets[start:stop]
