"""The words of a new model, and the weights that its training starts from."""

import dataclasses
import itertools
from collections.abc import Collection, Iterator
from typing import Protocol

import numpy as np

from sentcnn.model.trained import Model
from sentcnn.model.weights import Embedding, Layers, quantize
from sentcnn.settings import Settings
from sentcnn.system.listener import Listener
from sentcnn.text.packed import FIRST_WORD_ID, Packed
from sentcnn.text.tokenizers import TOKENIZERS, Tokenizer
from sentcnn.training.checks import some

_ROWS_AT_ONCE = 8192
POOR_COVERAGE = 0.5


class Vectors(Protocol):
    """Pretrained word vectors, as `resources.store.WordVectors` offers them."""

    size: int
    fingerprint: str

    def words(self) -> Iterator[str]: ...
    def find(self, tokens: list[str]) -> np.ndarray: ...
    def take(self, rows: np.ndarray) -> np.ndarray: ...


def single_tokens(vectors: Vectors, tokenize: Tokenizer) -> Iterator[tuple[str, str]]:
    """Each token that one of the vectors' words becomes, commonest first, with that word."""
    seen = set()
    for word in vectors.words():
        if len(tokens := tokenize(word)) == 1 and tokens[0] not in seen:
            seen.add(tokens[0])
            yield tokens[0], word


def _uniform(rng: np.random.Generator, bound: float, *shape: int) -> np.ndarray:
    values = rng.random(shape, np.float32)
    values *= 2 * bound
    values -= bound
    return values


def start_embedding(
    words: list[str],
    text: Packed,
    vectors: Vectors | None,
    earlier: Model | None,
    settings: Settings,
    rng: np.random.Generator,
    listener: Listener,
) -> tuple[list[str], Embedding]:
    """Rows for the training `words`, and extra words after them. Returns all the words.

    A word takes its row from the `earlier` model, else from the `vectors`, else at random.
    """
    trained = _uniform(rng, settings.word_range, FIRST_WORD_ID + len(words), settings.vector_size)
    trained[:FIRST_WORD_ID] = 0
    if vectors is not None:
        rows = vectors.find(words)
        trained[FIRST_WORD_ID:][rows >= 0] = vectors.take(rows[rows >= 0])
        _report_coverage(words, text, rows >= 0, listener)
    frozen = trained.copy() if settings.variant == "multichannel" else None

    if earlier is None:
        extra_words, extra, scales = _common_words(vectors, set(words), settings)
        return words + extra_words, Embedding(trained, frozen, extra, scales)

    old = earlier.embedding
    old_ids = {word: number for number, word in enumerate(earlier.words, FIRST_WORD_ID)}
    ids = np.array([0] * FIRST_WORD_ID + [old_ids.pop(word, 0) for word in words])
    for new_channel, old_channel in ((trained, old.vectors), (frozen, old.frozen)):
        if new_channel is not None and old_channel is not None:
            new_channel[ids > 0] = old.channel(old_channel, ids[ids > 0])
    # The earlier model's trained words are all in `words`, so only extra words are left.
    left = np.array(list(old_ids.values()), np.int64) - len(old.vectors)
    return words + list(old_ids), Embedding(
        trained, frozen, old.extra[left], old.extra_scales[left]
    )


def _common_words(
    vectors: Vectors | None, taken: Collection[str], settings: Settings
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The commonest other words that the tokenizer can produce, and their vectors as int8."""
    if vectors is None:
        return [], np.zeros((0, settings.vector_size), np.int8), np.zeros(0, np.float32)
    spellings = single_tokens(vectors, TOKENIZERS[settings.tokenizer])
    found = list(
        itertools.islice(
            (token for token, _ in spellings if token not in taken), settings.extra_words
        )
    )
    rows = vectors.find(found)  # the way that a training word is found
    words, rows = list(itertools.compress(found, rows >= 0)), rows[rows >= 0]
    extra, scales = np.empty((len(rows), vectors.size), np.int8), np.empty(len(rows), np.float32)
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        part = slice(first, first + _ROWS_AT_ONCE)
        extra[part], scales[part] = quantize(vectors.take(rows[part]))
    return words, extra, scales


def _report_coverage(words: list[str], text: Packed, found: np.ndarray, listener: Listener) -> None:
    counts = np.bincount(text.ids, minlength=FIRST_WORD_ID + len(words))[FIRST_WORD_ID:]
    share = counts[found].sum() / max(1, counts.sum())
    listener.notice(
        f"Vector coverage: {found.sum():,} of {len(words):,} words ({found.mean():.1%}), "
        f"{share:.1%} of the tokens"
    )
    missing = np.flatnonzero(~found)
    if commonest := [
        words[word] for word in missing[np.argsort(-counts[missing], kind="stable")[:8]]
    ]:
        listener.notice(f"The commonest words without a vector: {some(commonest, 8)}")
    if share < POOR_COVERAGE:
        listener.notice(
            "The vectors cover little of this text. Try some for its language, or --variant rand."
        )


def start_layers(
    classes: int, earlier: Model | None, settings: Settings, rng: np.random.Generator
) -> Layers:
    """An `earlier` model gives all but the output weights of new classes."""
    taps, filters = sum(settings.widths) * settings.maps, len(settings.widths) * settings.maps
    layers = Layers(
        settings.widths,
        settings.activation,
        filters=_uniform(rng, settings.filter_range, taps, settings.vector_size),
        bias=np.zeros(filters, np.float32),
        output=_uniform(rng, settings.output_range, classes, filters),
        output_bias=np.zeros(classes, np.float32),
    )
    if earlier is None:
        return layers
    old = earlier.layers
    layers.output[: len(old.output)] = old.output
    layers.output_bias[: len(old.output)] = old.output_bias
    return dataclasses.replace(layers, filters=old.filters, bias=old.bias)
