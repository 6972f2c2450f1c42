"""Looking inside a model."""

from typing import Any

import numpy as np

from sentcnn.core.model.model import Model
from sentcnn.core.text.packed import FIRST_WORD_ID
from sentcnn.errors import SentCNNError
from sentcnn.files.labels import match_labels
from sentcnn.system.listener import format_names

NEIGHBOURS = 8


def model_summary(model: Model) -> dict[str, Any]:
    embedding, layers = model.embedding, model.layers
    arrays = (embedding.vectors, layers.filters, layers.bias, layers.output, layers.output_bias)
    return {
        **model.task.to_json(),
        "passages": model.passages and model.passages._asdict(),
        "familiarity": model.familiarity and model.familiarity._asdict(),
        "trained_words": len(model.vocabulary.training_words),
        "extra_words": len(model.vocabulary.extra_words),
        "parameters": sum(array.size for array in arrays),
        "ngram_share": model.linear_weight,
        "temperature": model.temperature,
        "threshold": model.threshold,
        "label_thresholds": thresholds_by_label(model),
        "settings": model.settings,
        "training": model.training,
    }


def thresholds_by_label(model: Model) -> dict[str, float] | None:
    own = model.label_thresholds
    return None if own is None else dict(zip(model.labels, own.tolist(), strict=True))


def scored_label(model: Model, name: str) -> int:
    """The number of the label that `--score` names."""
    if not model.task.has_labels:
        raise SentCNNError("this model has no labels, and gives its score anyway. Drop --score.")
    if not (matched := match_labels([name], model.labels)):
        labels = format_names(model.labels, 20)
        raise SentCNNError(f"the model has no label {name!r}. Give --score one of: {labels}")
    return model.labels.index(matched[name])


def neighbours(model: Model, word: str) -> dict[str, list[dict[str, Any]]]:
    """The training words nearest to `word` by cosine: `after` training, and `before` it where a
    frozen channel remembers that."""
    vocabulary = model.vocabulary
    tokens = vocabulary.tokenize(word)
    token = word if word in vocabulary.ids or len(tokens) != 1 else tokens[0]
    if token not in vocabulary.ids:
        raise SentCNNError(f"{word!r} is not a word that this model knows. Try a commoner one.")
    number = vocabulary.ids[token]
    found = {}
    for name, channel in (("before", model.embedding.frozen), ("after", model.embedding.vectors)):
        if channel is None:
            continue
        vectors = model.embedding.channel(channel, np.r_[FIRST_WORD_ID : len(channel), number])
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        cosines = vectors[:-1] @ vectors[-1]
        nearest = [
            row for row in np.argsort(-cosines)[: NEIGHBOURS + 1] if vocabulary.words[row] != token
        ]
        found[name] = [
            {"word": vocabulary.words[row], "similarity": float(cosines[row])}
            for row in nearest[:NEIGHBOURS]
        ]
    return found
