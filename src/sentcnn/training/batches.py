"""Training rows as shuffled batches. Dropout is drawn here too, so the engines agree."""

from collections.abc import Iterator

import numpy as np

from sentcnn.engines.choice import Batch
from sentcnn.inference.metrics import as_matrix
from sentcnn.settings import Settings
from sentcnn.text.packed import UNKNOWN_ID, Packed


class Batches:
    def __init__(
        self,
        text: Packed,
        truth: Packed,
        classes: int,
        multi_label: bool,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        self._text, self._truth, self._classes = text, truth, classes
        self.multi_label, self.settings, self._rng = multi_label, settings, rng
        self.rows = text.row_count
        self.steps = -(-self.rows // settings.batch_size)  # in an epoch
        self._weights = np.ones(self.rows, np.float32)
        if settings.class_weight == "balanced":  # a row with several labels gets their mean
            inverse = 1 / np.bincount(truth.ids)[truth.ids]
            means = np.bincount(truth.row_of_id, inverse, self.rows) / np.maximum(truth.lengths, 1)
            means[truth.lengths == 0] = 1 / max(1, int((truth.lengths == 0).sum()))
            self._weights[:] = means / means.mean()

    def epoch(self, number: int) -> Iterator[Batch]:
        """The batches of epoch `number`, from 0. The last one may be short."""
        settings, rng = self.settings, self._rng
        order = rng.permutation(self.rows)
        features = len(settings.widths) * settings.maps
        for step, (rows, text, targets) in enumerate(self._slices(order)):
            pace = 1 - (number + step / self.steps) / settings.epochs if settings.anneal else 1.0
            mask = rng.random((len(rows), features), np.float32)
            np.greater_equal(mask, settings.dropout, out=mask)
            if settings.word_dropout:
                text.ids[rng.random(len(text.ids)) < pace * settings.word_dropout] = UNKNOWN_ID
            if settings.label_smoothing:  # towards the same total, spread evenly
                targets += settings.label_smoothing * (
                    targets.mean(axis=1, keepdims=True) - targets
                )
            yield Batch(text, targets, self._weights[rows], mask, pace)

    def _slices(self, order: np.ndarray) -> Iterator[tuple[np.ndarray, Packed, np.ndarray]]:
        """Each batch's rows, text and targets. Gathering a few batches at once is much quicker."""
        size = self.settings.batch_size
        for first in range(0, len(order), 16 * size):
            rows = order[first : first + 16 * size]
            text, targets = self._text.take(rows), as_matrix(self._truth.take(rows), self._classes)
            for at in range(0, len(rows), size):
                yield rows[at : at + size], text.span(at, at + size), targets[at : at + size]
