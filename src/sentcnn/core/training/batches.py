"""A training set as shuffled batches. Dropout is drawn here too, so that the engines agree."""

import math
from collections.abc import Iterator

import numpy as np

from sentcnn.core.engines import Minibatch
from sentcnn.core.settings import Settings
from sentcnn.core.text.packed import UNKNOWN_ID, Packed
from sentcnn.core.training.training_set import TrainingSet

_BATCHES_AT_ONCE = 16  # gathering several batches' rows in one go is much quicker


class Minibatches:
    def __init__(
        self, training_set: TrainingSet, settings: Settings, rng: np.random.Generator
    ) -> None:
        self._training_set = training_set
        self._settings = settings
        self._rng = rng
        self.steps_per_epoch = math.ceil(len(training_set) / settings.batch_size)

    def epoch(self, number: int) -> Iterator[Minibatch]:
        """The batches of epoch `number`, from 0. The last one may be short."""
        settings, rng = self._settings, self._rng
        order = rng.permutation(len(self._training_set))
        filters = len(settings.widths) * settings.maps
        for step, (rows, tokens, targets) in enumerate(self._gather(order)):
            progress = (number + step / self.steps_per_epoch) / settings.epochs
            rate_scale = 1 - progress if settings.anneal else 1.0
            dropout_mask = rng.random((len(rows), filters), np.float32)
            np.greater_equal(dropout_mask, settings.dropout, out=dropout_mask)
            if settings.word_dropout:
                dropped = rng.random(len(tokens.ids)) < rate_scale * settings.word_dropout
                tokens.ids[dropped] = UNKNOWN_ID
            yield Minibatch(
                tokens, targets, self._training_set.weights[rows], dropout_mask, rate_scale
            )

    def _gather(self, order: np.ndarray) -> Iterator[tuple[np.ndarray, Packed, np.ndarray]]:
        """Each batch's row numbers, and copies of their tokens and smoothed targets."""
        size = self._settings.batch_size
        for first in range(0, len(order), _BATCHES_AT_ONCE * size):
            rows = order[first : first + _BATCHES_AT_ONCE * size]
            tokens = self._training_set.tokens.take(rows)
            targets = self._training_set.targets.matrix(rows)
            if smoothing := self._settings.label_smoothing:
                targets += smoothing * (targets.mean(axis=1, keepdims=True) - targets)
            for start in range(0, len(rows), size):
                stop = start + size
                yield rows[start:stop], tokens.span(start, stop), targets[start:stop]
