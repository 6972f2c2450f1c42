"""Everything that a model file holds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sentcnn.model.weights import Embedding, Layers


@dataclass(frozen=True)
class Model:
    labels: list[str]
    multi_label: bool
    tokenizer: str
    words: list[str]  # by token id, from FIRST_WORD_ID on
    embedding: Embedding
    layers: Layers
    reach: np.ndarray  # [F]: no window of known words sums to more than this, or less than minus it
    ngrams: np.ndarray | None  # float16 [buckets, C]
    ngram_share: float  # multiplies their score before it joins the network's logits
    temperature: float  # logits are divided by it
    threshold: float | None  # multi-label: a label applies from this probability on
    settings: dict[str, Any]  # a record of the training; prediction reads none of it
    training: dict[str, Any]  # likewise: row counts, the epochs and the dev scores


def to_probabilities(logits: np.ndarray, multi_label: bool) -> np.ndarray:
    """A sigmoid for each label, or a softmax over them."""
    if multi_label:
        return np.exp(-np.logaddexp(0, -logits))
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
