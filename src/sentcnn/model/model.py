"""A trained model: everything that prediction needs, and that a model file holds."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sentcnn.model.linear import LinearTerm
from sentcnn.model.weights import Embedding, Layers
from sentcnn.text.vocabulary import Vocabulary


@dataclass(frozen=True, kw_only=True)
class Model:
    """logits = (the network's logits + linear_share * the linear term's) / temperature"""

    labels: list[str]
    multi_label: bool
    vocabulary: Vocabulary
    embedding: Embedding
    layers: Layers
    window_bounds: np.ndarray  # float32 [F]: the largest absolute sum of any window, by filter
    linear: LinearTerm | None = None
    linear_share: float = 0.0
    temperature: float = 1.0
    threshold: float | None = None  # the least probability at which a label is given
    label_thresholds: np.ndarray | None = None  # float32 [C]: each label's own, in its place
    text_hashes: np.ndarray | None = None  # int32, sorted: of the texts that it was trained on
    settings: dict[str, Any]  # a record for `inspect`; no answer depends on it
    training: dict[str, Any]  # likewise: the row counts, the epochs and the dev scores

    def was_trained_on(self, texts: Sequence[str]) -> np.ndarray:
        """bool [texts]. All false for a model of format 1, which does not record its texts."""
        return np.isin(hash_texts(texts), () if self.text_hashes is None else self.text_hashes)


def hash_texts(texts: Sequence[str]) -> np.ndarray:
    """int32 [texts]: the CRC-32 of each text, without the white space around it."""
    hashes = [zlib.crc32(text.strip().encode(errors="replace")) for text in texts]
    return np.array(hashes, np.uint32).view(np.int32)
