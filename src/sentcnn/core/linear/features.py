"""What the linear term sees of a text: its words, their character n-grams, and token n-grams.

As in TF-IDF, a feature is weighted by its inverse document frequency, and each row has a length of
1. As in NBSVM (Wang and Manning 2012), a feature that tells the classes apart counts for more.
"""

from typing import NamedTuple

import numpy as np

from sentcnn.core.linear.svm import DesignMatrix, squared_row_norms
from sentcnn.core.linear.term import LinearTerm, ngram_hashes
from sentcnn.core.text.copies import document_frequencies
from sentcnn.core.text.packed import FIRST_WORD_ID, PADDING_ID, Packed
from sentcnn.core.text.passages import DOCUMENT_TOKENS
from sentcnn.core.text.vocabulary import Vocabulary

MAX_NGRAM_TOKENS = 2
MAX_NGRAM_CHARACTERS = 4
MAX_CHARACTERS = 32  # of a word; the rest of a longer one makes no n-grams
# Documents share most character n-grams, so those count for less than the tokens do.
DOCUMENT_CHARACTER_WEIGHT, SCORED_DOCUMENT_CHARACTER_WEIGHT = 0.3, 0.15
MAX_BUCKETS = 1 << 22
INTERCEPT_UNIT, INTERCEPT_VALUE = PADDING_ID, 0.7  # every row has it once
_TOKENS_AT_ONCE = 1 << 20


class NgramFeatures(NamedTuple):
    """The design matrix is counts [texts, units] @ expansion [units, features].

    A unit is a word or a token n-gram, and has one row in the table of `term`. A word expands to
    itself and its character n-grams.
    """

    design: DesignMatrix
    term: LinearTerm  # still without weights
    document_counts: np.ndarray  # [classes, units]: how many rows of each class have each unit


def make_features(
    vocabulary: Vocabulary,
    tokens: Packed,
    class_of_row: np.ndarray,
    max_ngrams: int,
    like: LinearTerm | None = None,
    for_scores: bool = False,
) -> NgramFeatures:
    """The features of training texts. Only the `max_ngrams` commonest token n-grams are kept.

    The n-grams are hashed as in the term `like`, if there is one.
    """
    term = _empty_term(tokens, vocabulary.first_extra_id, max_ngrams, like)
    rows = Packed.concatenate([_units(term, part) for part in tokens.parts(_TOKENS_AT_ONCE)])
    class_sizes, unit_count = np.bincount(class_of_row), len(term.weights)
    by_class = (rows.take(np.flatnonzero(class_of_row == each)) for each in range(len(class_sizes)))
    unit_counts = np.stack([document_frequencies(part, unit_count) for part in by_class])
    frequencies = unit_counts.sum(axis=0)

    # Each unit is a feature itself. The character n-grams are numbered after them.
    owners, ngrams = _character_ngrams(vocabulary.training_words)
    ngram_counts = np.stack([np.bincount(ngrams, counts[owners]) for counts in unit_counts])
    ngram_counts = np.minimum(ngram_counts, class_sizes[:, None])
    token_values = _weights(unit_counts, class_sizes)
    character_values = _weights(ngram_counts, class_sizes)[ngrams]
    if are_documents(tokens):
        occurrences = np.bincount(rows.ids, minlength=unit_count)
        ngram_occurrences = np.bincount(ngrams, occurrences[owners])
        damping = _damping(ngram_occurrences, ngram_counts.sum(axis=0), for_scores)
        character_values *= damping[ngrams]
    # Each of the two kinds gives an average token a length of about 1.
    token_values *= _unit_scale(token_values, frequencies, tokens)
    character_values *= _unit_scale(character_values, frequencies[owners], tokens)
    if are_documents(tokens):
        character_values *= (
            SCORED_DOCUMENT_CHARACTER_WEIGHT if for_scores else DOCUMENT_CHARACTER_WEIGHT
        )
    token_values[INTERCEPT_UNIT] = INTERCEPT_VALUE

    units = np.concatenate([np.arange(unit_count), owners])
    order = np.argsort(units, kind="stable")
    features = np.concatenate([np.arange(unit_count), unit_count + ngrams])[order].astype(np.int32)
    values = np.concatenate([token_values, character_values])[order].astype(np.float32)
    by_unit = Packed.from_lengths(features, np.bincount(units))
    design = DesignMatrix(rows, np.ones(rows.row_count, np.float32), by_unit, values)
    design = design._replace(scales=1 / np.sqrt(squared_row_norms(design)))
    return NgramFeatures(design, term, unit_counts)


def are_documents(tokens: Packed) -> bool:
    return len(tokens.ids) >= DOCUMENT_TOKENS * tokens.row_count


def _empty_term(
    tokens: Packed, first_extra_id: int, max_ngrams: int, like: LinearTerm | None
) -> LinearTerm:
    # Most buckets stay empty, so an n-gram that training never saw seldom meets one that it did.
    bucket_count = like.bucket_count if like else min(MAX_BUCKETS, 8 * len(tokens.ids)) | 1
    counts = np.zeros(bucket_count, np.int64)
    for part in tokens.parts(_TOKENS_AT_ONCE):
        codes = ngram_hashes(part, first_extra_id, MAX_NGRAM_TOKENS)[1:]
        counts += np.bincount(codes[codes >= 0] % bucket_count, minlength=bucket_count)
    buckets = np.flatnonzero(counts)
    if len(buckets) > max_ngrams:
        buckets = np.sort(buckets[np.argsort(-counts[buckets], kind="stable")[:max_ngrams]])
    weights = np.zeros((first_extra_id + len(buckets), 0), np.float16)
    table = weights, None, buckets.astype(np.int32), bucket_count, MAX_NGRAM_TOKENS
    return LinearTerm(*table, np.zeros(0), counts_repeats=bool(like and like.counts_repeats))


def _units(term: LinearTerm, tokens: Packed) -> Packed:
    """Each text as the intercept's unit, and the rows of `term` that it adds up."""
    rows = term.rows(tokens).T  # [tokens, longest]
    lengths = np.bincount(tokens.row_of_id, np.count_nonzero(rows, axis=1), tokens.row_count)
    units = Packed.from_lengths(rows[rows > 0].astype(np.int32), lengths.astype(np.int64))
    with_intercept = np.insert(units.ids, units.bounds[:-1], INTERCEPT_UNIT)
    return Packed.from_lengths(with_intercept, units.lengths + 1)


def _character_ngrams(words: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """For each character n-gram of each word: the word's id, and the n-gram's number.

    A space marks each end of a word. A word of one character is its own only n-gram, so has none.
    """
    padded = [f" {word[:MAX_CHARACTERS]} " if len(word) > 1 else "" for word in words]
    characters = np.frombuffer("".join(padded).encode("utf-32-le"), "<u4").astype(np.uint64)
    word_ids = np.repeat(np.arange(len(words)) + FIRST_WORD_ID, [len(word) for word in padded])
    owners, hashes, running = [], [], characters
    for length in range(2, MAX_NGRAM_CHARACTERS + 1):
        running = running[:-1] * np.uint64(0x9E3779B97F4A7C15) + characters[length - 1 :]
        in_one_word = word_ids[: len(running)] == word_ids[length - 1 :]
        owners.append(word_ids[length - 1 :][in_one_word])
        hashes.append(running[in_one_word])
    return np.concatenate(owners), np.unique(np.concatenate(hashes), return_inverse=True)[1]


def _weights(counts: np.ndarray, class_sizes: np.ndarray) -> np.ndarray:
    """[features], from the `counts` [classes, features] of the rows that have each."""
    rows, frequencies = class_sizes.sum(), counts.sum(axis=0)
    idf = 1 + np.log((1 + rows) / (1 + frequencies))
    # How far the classes of those rows, with two average rows added, are from all the rows'.
    prior = np.maximum(class_sizes, 1)[:, None] / rows
    posterior = (counts + 2 * prior) / (frequencies + 2)
    divergence = (posterior * np.log(posterior / prior)).sum(axis=0)
    return idf * (0.02 + np.abs(divergence)) ** 0.4


def _damping(occurrences: np.ndarray, frequencies: np.ndarray, for_scores: bool) -> np.ndarray:
    """[character n-grams]: a factor that is smaller for those that many words of a document have.

    TF-IDF takes 1 + the log of a count, which a linear term cannot. This gives that value at each
    feature's usual count. Such repeats tell the topic, which matters far less to a score.
    """
    usual_counts = np.maximum(1, (occurrences + 1) / (frequencies + 1))
    return usual_counts**-2 if for_scores else (1 + np.log(usual_counts)) / usual_counts


def _unit_scale(values: np.ndarray, frequencies: np.ndarray, tokens: Packed) -> float:
    """The factor that gives `values` a mean square of 1 for each token of the texts."""
    return float(np.sqrt(len(tokens.ids) / max(1e-9, (frequencies * values**2).sum())))
