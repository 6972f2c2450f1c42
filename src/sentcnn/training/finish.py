"""From a checkpoint to the numbers that a model file stores."""

import dataclasses

import numpy as np

from sentcnn.cores import Team
from sentcnn.errors import SentCNNError
from sentcnn.model.weights import Embedding, Layers
from sentcnn.native import product
from sentcnn.training.loop import DIVERGED

_WORDS_AT_ONCE = 1024


def halved(embedding: Embedding) -> Embedding:
    """The trained rows in float16, so that every reported score is that of the saved model."""
    with np.errstate(over="ignore"):
        frozen = None if embedding.frozen is None else embedding.frozen.astype(np.float16)
        return dataclasses.replace(
            embedding, vectors=embedding.vectors.astype(np.float16), frozen=frozen
        )


def measure_reach(embedding: Embedding, layers: Layers, threads: int) -> np.ndarray:
    """[F]: for each filter, the sum over its taps of the largest projection of any word."""
    largest = []

    def measure(words: slice) -> None:
        most = np.zeros(len(layers.filters), np.float32)
        for first in range(words.start, words.stop, _WORDS_AT_ONCE):
            rows = embedding.rows(np.arange(first, min(first + _WORDS_AT_ONCE, words.stop)))
            projected = product(rows, layers.filters.T)
            most = np.maximum(most, np.abs(projected, out=projected).max(axis=0))
        largest.append(most)

    Team(threads).share(measure, len(embedding))
    reach = np.bincount(layers.filter_of_tap, np.max(largest, axis=0)).astype(np.float32)
    if not all(
        np.isfinite(each).all() for each in (reach, layers.bias, layers.output, layers.output_bias)
    ):
        raise SentCNNError(DIVERGED)
    return reach
