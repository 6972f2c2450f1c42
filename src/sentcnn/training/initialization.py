"""The weights that training starts from: an initial model's, pretrained vectors, or random."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sentcnn.model.model import Model
from sentcnn.model.weights import Embedding, Layers, quantize
from sentcnn.text.packed import FIRST_WORD_ID
from sentcnn.text.tokenizers import Tokenizer
from sentcnn.text.vocabulary import Vocabulary
from sentcnn.training.checks import note_coverage
from sentcnn.training.job import Job, Vectors
from sentcnn.training.training_set import TrainingSet

_ROWS_AT_ONCE = 8192


def initial_embedding(job: Job, training_set: TrainingSet) -> tuple[Vocabulary, Embedding]:
    """The training words followed by the extra words, and a vector for each.

    A word's vector is the initial model's, else the pretrained one, else random.
    """
    settings, words = job.settings, training_set.vocabulary.words
    shape = FIRST_WORD_ID + len(words), settings.vector_size
    vectors = _uniform(job.rng("words"), settings.word_range, shape)
    vectors[:FIRST_WORD_ID] = 0
    if job.vectors is not None:
        rows = job.vectors.find(words)
        vectors[FIRST_WORD_ID:][rows >= 0] = job.vectors.take(rows[rows >= 0])
        note_coverage(words, training_set.tokens, rows >= 0, job.listener)
    frozen = vectors.copy() if settings.variant == "multichannel" else None

    if job.initial_model is None:
        extra_words, extra, scales = _commonest_other_words(job, training_set.vocabulary)
    else:
        _copy_vectors(job.initial_model, words, vectors, frozen)
        extra_words, extra, scales = _inherited_extra_words(
            job.initial_model, words, settings.extra_words
        )
    vocabulary = Vocabulary(settings.tokenizer, words, extra_words)
    return vocabulary, Embedding(vectors, frozen, extra, scales)


def initial_layers(job: Job, classes: int) -> Layers:
    """An initial model gives all but the output weights of new classes."""
    settings, rng = job.settings, job.rng("layers")
    taps, filters = sum(settings.widths) * settings.maps, len(settings.widths) * settings.maps
    layers = Layers(
        settings.widths,
        settings.activation,
        filters=_uniform(rng, settings.filter_range, (taps, settings.vector_size)),
        bias=np.zeros(filters, np.float32),
        output=_uniform(rng, settings.output_range, (classes, filters)),
        output_bias=np.zeros(classes, np.float32),
    )
    if job.initial_model is None:
        return layers
    initial = job.initial_model.layers
    layers.output[: len(initial.output)] = initial.output
    layers.output_bias[: len(initial.output)] = initial.output_bias
    return replace(layers, filters=initial.filters, bias=initial.bias)


def _uniform(rng: np.random.Generator, bound: float, shape: tuple[int, int]) -> np.ndarray:
    values = rng.random(shape, np.float32)
    values *= 2 * bound
    values -= bound
    return values


def _copy_vectors(
    model: Model, words: list[str], vectors: np.ndarray, frozen: np.ndarray | None
) -> None:
    """Overwrite the rows of those `words` that `model` knows."""
    source = model.embedding
    ids = np.array([0] * FIRST_WORD_ID + [model.vocabulary.ids.get(word, 0) for word in words])
    known = ids > 0
    vectors[known] = source.channel(source.vectors, ids[known])
    if frozen is not None and source.frozen is not None:
        frozen[known] = source.channel(source.frozen, ids[known])


def _inherited_extra_words(
    model: Model, training_words: list[str], most: int
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The extra words of `model` that have not become training words, with their rows."""
    taken, words = set(training_words), model.vocabulary.extra_words
    rows = [row for row, word in enumerate(words) if word not in taken][:most]
    embedding = model.embedding
    return [words[row] for row in rows], embedding.extra[rows], embedding.extra_scales[rows]


def _commonest_other_words(
    job: Job, vocabulary: Vocabulary
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The vectors' commonest tokens outside `vocabulary`, with their int8 rows and scales."""
    vectors, settings = job.vectors, job.settings
    if vectors is None:
        return [], np.zeros((0, settings.vector_size), np.int8), np.zeros(0, np.float32)
    tokens = (token for token, _ in single_tokens(vectors, vocabulary.tokenize))
    others = (token for token in tokens if token not in vocabulary.ids)
    found = list(itertools.islice(others, settings.extra_words))
    rows = vectors.find(found)  # the way that a training word is found
    words, rows = list(itertools.compress(found, rows >= 0)), rows[rows >= 0]
    extra, scales = np.empty((len(rows), vectors.size), np.int8), np.empty(len(rows), np.float32)
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        part = slice(first, first + _ROWS_AT_ONCE)
        extra[part], scales[part] = quantize(vectors.take(rows[part]))
    return words, extra, scales


def single_tokens(vectors: Vectors, tokenize: Tokenizer) -> Iterator[tuple[str, str]]:
    """Each token that one of the vectors' words becomes, commonest first, with that word."""
    seen = set()
    for word in vectors.words():
        if len(tokens := tokenize(word)) == 1 and tokens[0] not in seen:
            seen.add(tokens[0])
            yield tokens[0], word
