"""The weights that training starts from: an initial model's, pretrained vectors, or random."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from sentcnn.core.model.model import Model
from sentcnn.core.model.weights import Embedding, Layers, quantize
from sentcnn.core.text.familiarity import MIN_KNOWN_IDS
from sentcnn.core.text.packed import FIRST_WORD_ID
from sentcnn.core.text.vocabulary import Vocabulary
from sentcnn.core.training.checks import note_coverage, note_language
from sentcnn.core.training.plan import COMMON_WORDS, Plan
from sentcnn.core.training.training_set import TrainingSet

DICTIONARY_WORDS = 50_000  # so many extra words have nearly every short word of their language
_ROWS_AT_ONCE = 8192


def initial_embedding(
    plan: Plan, training_set: TrainingSet, eval_texts: Sequence[str] | None = None
) -> tuple[Vocabulary, Embedding]:
    """The training words followed by the extra words, and a vector for each.

    With `eval_texts`, the only rarer extra words are those that these texts have.
    """
    settings, words = plan.settings, training_set.vocabulary.words
    vectors, frozen = _training_vectors(plan, training_set)
    extra_words, extra_rows = _extra_words(plan, set(words))
    rule = _repair_rule(plan, len(extra_words))
    if eval_texts is not None:
        needed = Vocabulary.from_texts(settings.tokenizer, eval_texts)[0].ids
        first_rare = MIN_KNOWN_IDS - len(vectors)  # the same words must count as known
        kept = [at for at, word in enumerate(extra_words) if at < first_rare or word in needed]
        extra_words, extra_rows = [extra_words[at] for at in kept], extra_rows[kept]

    counts = _word_counts(plan.initial_model, training_set) if settings.repair_typos else None
    vocabulary = Vocabulary(settings.tokenizer, words, extra_words, counts, rule)
    return vocabulary, Embedding(vectors, frozen, *_extra_vectors(plan, extra_rows))


def initial_layers(plan: Plan) -> Layers:
    """Random layers, or the initial model's with random output weights for any new classes."""
    settings, rng, classes = plan.settings, plan.rng("layers"), len(plan.task.labels)
    taps, filters = sum(settings.widths) * settings.maps, len(settings.widths) * settings.maps
    layers = Layers(
        settings.widths,
        settings.activation,
        filters=_uniform(rng, settings.filter_range, (taps, settings.vector_size)),
        bias=np.zeros(filters, np.float32),
        output=_uniform(rng, settings.output_range, (classes, filters)),
        output_bias=np.zeros(classes, np.float32),
    )
    if plan.initial_model is None:
        return layers
    initial = plan.initial_model.layers
    layers.output[: len(initial.output)] = initial.output
    layers.output_bias[: len(initial.output)] = initial.output_bias
    return replace(layers, filters=initial.filters, bias=initial.bias)


def _uniform(rng: np.random.Generator, bound: float, shape: tuple[int, int]) -> np.ndarray:
    return rng.random(shape, np.float32) * (2 * bound) - bound


def _training_vectors(plan: Plan, rows: TrainingSet) -> tuple[np.ndarray, np.ndarray | None]:
    """A training word's vector is the initial model's, else the pretrained one, else random.

    The second array is a multichannel model's frozen copy.
    """
    settings, initial, words = plan.settings, plan.initial_model, rows.vocabulary.words
    shape = len(rows.vocabulary), settings.vector_size
    vectors = _uniform(plan.rng("words"), settings.word_range, shape)
    vectors[:FIRST_WORD_ID] = 0
    id_of_word = initial.vocabulary.ids if initial else {}
    initial_ids = np.array([id_of_word.get(word, 0) for word in words], np.int64)
    is_old = initial_ids > 0
    if plan.vectors is not None:
        found = np.full(len(words), -1)
        found[~is_old] = plan.vectors.find(list(compress(words, ~is_old)))
        vectors[FIRST_WORD_ID:][found >= 0] = plan.vectors.take(found[found >= 0])
        note_coverage(words, rows.tokens, is_old | (found >= 0), plan.audience)
        if initial is None:
            common = plan.vectors.commonest(COMMON_WORDS)[0]
            note_language(words, rows.tokens, common, plan.audience)
    frozen = vectors.copy() if settings.variant == "multichannel" else None
    if initial:
        old = initial.embedding
        vectors[FIRST_WORD_ID:][is_old] = old.channel(old.vectors, initial_ids[is_old])
        if frozen is not None and old.frozen is not None:
            frozen[FIRST_WORD_ID:][is_old] = old.channel(old.frozen, initial_ids[is_old])
    return vectors, frozen


def _extra_words(plan: Plan, training_words: set[str]) -> tuple[list[str], np.ndarray]:
    """The initial model's other extra words, or else the vectors' commonest, and their rows."""
    count = plan.settings.extra_words
    if plan.vectors is not None and plan.initial_model is None:
        return plan.vectors.commonest(count, without=training_words)
    words = plan.initial_model.vocabulary.extra_words if plan.initial_model else []
    rows = [row for row, word in enumerate(words) if word not in training_words][:count]
    return [words[row] for row in rows], np.array(rows, np.int64)


def _extra_vectors(plan: Plan, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """These rows of the initial model's extra words, or else of the vectors: int8, and scales."""
    if plan.initial_model:
        embedding = plan.initial_model.embedding
        return embedding.extra[rows], embedding.extra_scales[rows]
    extra = np.empty((len(rows), plan.settings.vector_size), np.int8)
    scales = np.empty(len(rows), np.float32)
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        assert plan.vectors is not None
        part = slice(first, first + _ROWS_AT_ONCE)
        extra[part], scales[part] = quantize(plan.vectors.take(rows[part]))
    return extra, scales


def _repair_rule(plan: Plan, extra_words: int) -> str:
    """An initial model's rule stays. A short word is repaired only if it is known to be no word."""
    if plan.initial_model and plan.initial_model.vocabulary.counts is not None:
        return plan.initial_model.vocabulary.repair_rule
    return "edits" if plan.has_good_vectors and extra_words >= DICTIONARY_WORDS else "long-edits"


def _word_counts(initial_model: Model | None, training_set: TrainingSet) -> np.ndarray:
    """int32: how often this training and any before it saw each training word."""
    vocabulary = training_set.vocabulary
    counts = np.bincount(training_set.tokens.ids, minlength=len(vocabulary)).astype(np.int32)
    if initial_model and (before := initial_model.vocabulary).counts is not None:
        counts[[vocabulary.ids[word] for word in before.training_words]] += before.counts
    return counts[FIRST_WORD_ID:]
