"""What both engines offer for running a trained network."""

from typing import Protocol

import numpy as np

from sentcnn.model.weights import Embedding, Layers
from sentcnn.text.packed import Packed

TOKENS_AT_ONCE = 1 << 15  # what callers give a scorer at a time, to bound its memory


class Scorer(Protocol):
    def features(self, batch: Packed) -> np.ndarray:
        """[B, F], by the quickest way."""

    def windows(self, batch: Packed) -> tuple[np.ndarray, np.ndarray]:
        """The features in full precision, and the token at which each one's window starts."""


def make_scorer(
    engine: str,
    embedding: Embedding,
    layers: Layers,
    reach: np.ndarray | None = None,
    device: str = "cpu",
) -> Scorer:
    # Each import can fail or be slow where the other engine is the one in use.
    if engine == "native":
        from sentcnn.engines.native.scorer import NativeScorer

        return NativeScorer(embedding, layers, reach)
    from sentcnn.engines.torch.scorer import TorchScorer

    return TorchScorer(embedding, layers, device)
