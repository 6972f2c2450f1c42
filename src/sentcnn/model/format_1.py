"""Turning a model of format 1, from a file or a pickle, into today's Model."""

from typing import Any

import numpy as np

from sentcnn.model.linear import LinearTerm
from sentcnn.model.model import Model
from sentcnn.model.weights import Embedding
from sentcnn.text.packed import FIRST_WORD_ID
from sentcnn.text.vocabulary import Vocabulary


def upgrade(
    *,
    tokenizer: str,
    words: list[str],
    embedding: Embedding,
    reach: np.ndarray,
    ngrams: np.ndarray | None,
    ngram_share: float,
    **unchanged: Any,
) -> Model:
    """A Model with the same answers. The arguments are format 1's fields."""
    first_extra_id = len(embedding.vectors)
    split = first_extra_id - FIRST_WORD_ID
    return Model(
        vocabulary=Vocabulary(tokenizer, words[:split], words[split:]),
        embedding=embedding,
        window_bounds=reach,
        linear=None if ngrams is None else _linear_term(ngrams, first_extra_id),
        linear_share=ngram_share,
        **unchanged,
    )


def _linear_term(table: np.ndarray, first_extra_id: int) -> LinearTerm:
    """Format 1 keeps words and n-grams in one table: bucket b is its row 1 + b."""
    by_bucket = table[1:]
    word_rows = by_bucket[np.arange(first_extra_id) % len(by_bucket)]
    word_rows[:FIRST_WORD_ID] = 0
    buckets = np.flatnonzero(by_bucket.any(axis=1)).astype(np.int32)
    weights = np.concatenate([word_rows, by_bucket[buckets]])
    intercept = np.zeros(table.shape[1], np.float32)
    return LinearTerm(weights, None, buckets, len(by_bucket), longest=3, intercept=intercept)
