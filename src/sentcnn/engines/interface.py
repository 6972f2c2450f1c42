"""What each engine offers: a scorer for prediction, and a trainer that takes steps."""

from typing import NamedTuple, Protocol

import numpy as np

from sentcnn.model.weights import Layers
from sentcnn.text.packed import Packed


class Scorer(Protocol):
    tokens_at_once: int  # what callers give it at a time, to bound its memory

    def features(self, tokens: Packed) -> np.ndarray:
        """The pooled features [B, F], by the quickest way."""

    def windows(self, tokens: Packed) -> tuple[np.ndarray, np.ndarray]:
        """The features in full precision, and the token at which each one's window starts."""


class Batch(NamedTuple):
    """All that a step depends on, so both engines take the same step from it."""

    tokens: Packed
    targets: np.ndarray  # float32 [B, C]: the probabilities to aim for
    weights: np.ndarray  # float32 [B]: how much each row counts
    dropout_mask: np.ndarray  # float32 [B, F]: 0 for a dropped feature, else 1
    rate_scale: float  # multiplies the learning rates and the weight decay


class Trainer(Protocol):
    def step(self, batch: Batch) -> float:
        """Learn from a batch, and return its loss."""

    def weights(self) -> tuple[np.ndarray, Layers]:
        """The trained word vectors and the layers. Later steps may change these arrays."""
