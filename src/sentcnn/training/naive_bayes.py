"""Weights by counting: naive Bayes for each class against the rest (Wang and Manning 2012)."""

import numpy as np

from sentcnn.training.features import INTERCEPT_UNIT

SMOOTHING = 0.25


def naive_bayes_weights(document_counts: np.ndarray, class_sizes: np.ndarray) -> np.ndarray:
    """[units, classes]: the log of how much likelier each unit is in a class than outside it.

    `document_counts` is [classes, units]. The intercept's unit gets each class's log odds.
    """
    seen = document_counts.sum(axis=0) > 0
    seen[INTERCEPT_UNIT] = False
    inside, outside = _inside_and_outside(document_counts.T[seen])
    weights = np.zeros(document_counts.T.shape)
    weights[seen] = np.log(inside / inside.sum(axis=0)) - np.log(outside / outside.sum(axis=0))
    inside, outside = _inside_and_outside(class_sizes)
    weights[INTERCEPT_UNIT] = np.log(inside / outside)
    return weights


def _inside_and_outside(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Smoothed counts [..., classes]: each class's own, and those of all the others together."""
    return counts + SMOOTHING, counts.sum(axis=-1, keepdims=True) - counts + SMOOTHING
