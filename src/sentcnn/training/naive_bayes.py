"""N-gram weights by counting: the log-count ratios of Wang and Manning (2012)."""

import numpy as np

from sentcnn.model.linear import ngram_codes
from sentcnn.text.packed import Packed

LONGEST = 3
SMOOTHING = 0.25
MOST_BUCKETS = 1 << 20
MOST_WEIGHTS = 1 << 23
MOST_CLASSES = 256  # with more, too few buckets are left to tell runs apart
_ROWS_AT_ONCE = 1 << 15


def count_ngrams(text: Packed, truth: Packed, classes: int, trained: int) -> np.ndarray:
    """How much likelier each run is in a class's rows than in the others', as a logarithm."""
    buckets = min(MOST_BUCKETS, MOST_WEIGHTS // classes, 8 * LONGEST * len(text.ids))
    counts = np.zeros((buckets, classes), np.float32)
    owners = truth.row_of_id
    for first in range(0, len(owners), _ROWS_AT_ONCE):  # a row counts once for each of its labels
        part = slice(first, first + _ROWS_AT_ONCE)
        rows = text.take(owners[part])
        codes = ngram_codes(rows, trained, LONGEST)
        cells = (
            np.where(codes < 0, 0, 1 + codes % (buckets - 1)) * classes
            + truth.ids[part][rows.row_of_id]
        )
        counts += np.bincount(cells.ravel(), minlength=counts.size).reshape(counts.shape)
    counts[0] = 0
    seen = counts.any(axis=1)
    inside = counts[seen] + SMOOTHING
    outside = counts[seen].sum(axis=1, keepdims=True) - counts[seen] + SMOOTHING
    counts[seen] = np.log(inside / inside.sum(axis=0)) - np.log(outside / outside.sum(axis=0))
    return counts.astype(np.float16)
