"""Looking inside a model."""

from typing import Any

import numpy as np

from sentcnn.errors import SentCNNError
from sentcnn.model.trained import Model
from sentcnn.text.packed import FIRST_WORD_ID
from sentcnn.text.tokenizers import TOKENIZERS

NEIGHBOURS = 8


def describe_model(model: Model) -> dict[str, Any]:
    embedding, layers = model.embedding, model.layers
    arrays = (embedding.vectors, layers.filters, layers.bias, layers.output, layers.output_bias)
    return {
        "labels": model.labels,
        "multi_label": model.multi_label,
        "trained_words": len(embedding.vectors) - FIRST_WORD_ID,
        "extra_words": len(embedding.extra),
        "parameters": sum(array.size for array in arrays),
        "ngram_share": model.ngram_share,
        "temperature": model.temperature,
        "threshold": model.threshold,
        "settings": model.settings,
        "training": model.training,
    }


def neighbours(model: Model, word: str) -> dict[str, list[dict[str, Any]]]:
    """The training words nearest to `word` by cosine: `after` training, and `before` it where a
    frozen channel remembers that."""
    tokens = TOKENIZERS[model.tokenizer](word)
    token = word if word in model.words or len(tokens) != 1 else tokens[0]
    if token not in model.words:
        raise SentCNNError(f"{word!r} is not a word that this model knows. Try a commoner one.")
    number = model.words.index(token) + FIRST_WORD_ID
    found = {}
    for name, channel in (("before", model.embedding.frozen), ("after", model.embedding.vectors)):
        if channel is None:
            continue
        vectors = model.embedding.channel(channel, np.r_[FIRST_WORD_ID : len(channel), number])
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        cosines = vectors[:-1] @ vectors[-1]
        nearest = [
            row for row in np.argsort(-cosines)[: NEIGHBOURS + 1] if model.words[row] != token
        ]
        found[name] = [
            {"word": model.words[row], "similarity": float(cosines[row])}
            for row in nearest[:NEIGHBOURS]
        ]
    return found
