"""From a checkpoint to the numbers that a model file stores."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from sentcnn.classifier import Classifier
from sentcnn.engines.interface import TOKENS_AT_ONCE
from sentcnn.errors import SentCNNError
from sentcnn.inference.metrics import MEASURES
from sentcnn.model.loss import best_temperature
from sentcnn.model.ngrams import NGrams
from sentcnn.model.trained import Model
from sentcnn.model.weights import Embedding, Layers
from sentcnn.native import product
from sentcnn.training.dev import Dev
from sentcnn.training.loop import DIVERGED

_WORDS_AT_ONCE = 1024
_SAMPLE_ROWS = 2000
_NGRAM_SHARES = (0, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1, 1.4)  # of the network's spread of logits


def halved(embedding: Embedding) -> Embedding:
    """The trained rows in float16, so that every reported score is that of the saved model."""
    with np.errstate(over="ignore"):
        frozen = None if embedding.frozen is None else embedding.frozen.astype(np.float16)
        return dataclasses.replace(
            embedding, vectors=embedding.vectors.astype(np.float16), frozen=frozen
        )


def measure_reach(embedding: Embedding, layers: Layers, threads: int) -> np.ndarray:
    """[F]: for each filter, the sum over its taps of the largest projection of any word."""

    def largest(first: int) -> np.ndarray:
        rows = embedding.rows(np.arange(first, min(first + _WORDS_AT_ONCE, len(embedding))))
        projected = product(rows, layers.filters.T)
        return np.abs(projected, out=projected).max(axis=0)

    with ThreadPoolExecutor(threads) as pool:
        by_tap = np.max(list(pool.map(largest, range(0, len(embedding), _WORDS_AT_ONCE))), axis=0)
    reach = np.bincount(layers.filter_of_tap, by_tap).astype(np.float32)
    if not all(
        np.isfinite(each).all() for each in (reach, layers.bias, layers.output, layers.output_bias)
    ):
        raise SentCNNError(DIVERGED)
    return reach


def calibrated(model: Model, dev: Dev, engine: str) -> Model:
    """The model with the n-gram share, temperature and threshold that suit the dev rows."""
    logits, share = Classifier(model, engine)._logits(dev.text), 0.0
    if model.ngrams is not None:
        ngrams = NGrams(model.ngrams, len(model.embedding.vectors))
        counted = np.concatenate([ngrams.logits(part) for part in dev.text.parts(TOKENS_AT_ONCE)])
        counted /= (scale := max(1e-6, float(counted.std() / logits.std().clip(1e-6))))
        share = min(_NGRAM_SHARES, key=lambda share: dev.calibrated_loss(logits + share * counted))
        logits, share = logits + share * counted, share / scale
    temperature = dev.temperature(logits)
    threshold = dev.threshold(logits / temperature)
    scores = dev.scores(logits / temperature, threshold)
    training = model.training | {f"dev_{name}": scores[name] for name in MEASURES}
    return dataclasses.replace(
        model, ngram_share=share, temperature=temperature, threshold=threshold, training=training
    )


def as_confident_as(model: Model, earlier: Model, texts: list[str], engine: str) -> Model:
    """A refitted model has no dev rows left. It gets the temperature at which it best repeats the
    calibrated `earlier` model's probabilities, on texts that both were trained on."""
    sample = texts[:: 1 + len(texts) // _SAMPLE_ROWS]
    targets = Classifier(earlier, engine).predict_proba(sample)
    plain = Classifier(dataclasses.replace(model, temperature=1.0), engine)
    temperature = best_temperature(plain._logits(plain._pack(sample)), targets, model.multi_label)
    return dataclasses.replace(model, temperature=temperature)
