"""What the linear term sees of a text: its words, their character n-grams, and token n-grams.

Each feature is weighted by its inverse document frequency (IDF), as in TF-IDF.
"""

from typing import NamedTuple

import numpy as np

from sentcnn.model.linear import LinearTerm
from sentcnn.native.ngrams import run_codes
from sentcnn.native.svm import DesignMatrix
from sentcnn.text.packed import FIRST_WORD_ID, Packed
from sentcnn.text.vocabulary import Vocabulary

LONGEST = 3  # tokens in an n-gram
CHARACTER_LENGTHS = (2, 3, 4)
MOST_CHARACTERS = 32  # of a word; the rest of a longer one makes no n-grams
MOST_BUCKETS = 1 << 22
_TOKENS_AT_ONCE = 1 << 20
CHAR_WEIGHT = 1.0
IDF_POWER = 1.0
NGRAM_DECAY = 1.0


class Features(NamedTuple):
    """A unit of `design` is a row of `term`: a word with its character n-grams, or an n-gram."""

    design: DesignMatrix
    term: LinearTerm  # still without weights
    document_frequencies: np.ndarray  # [units]


def make_features(vocabulary: Vocabulary, tokens: Packed, most_ngrams: int) -> Features:
    """The features of training texts. Only the `most_ngrams` commonest token n-grams are kept."""
    term = _empty_term(tokens, vocabulary.first_extra_id, most_ngrams)
    unit_count = len(term.weights)
    parts, frequencies = [], np.zeros(unit_count)
    for part in tokens.parts(_TOKENS_AT_ONCE):
        parts.append(_units(term, part))
        pairs = np.unique(parts[-1].row_of_id * unit_count + parts[-1].ids)
        frequencies += np.bincount(pairs % unit_count, minlength=unit_count)
    rows = Packed.concatenate(parts)

    # Each unit is a feature itself. The character n-grams are numbered after them.
    owners, ngrams = _character_ngrams(vocabulary.training_words)
    ngram_frequencies = np.minimum(np.bincount(ngrams, frequencies[owners]), tokens.row_count)
    token_values = _idf(frequencies, tokens.row_count)
    character_values = _idf(ngram_frequencies, tokens.row_count)[ngrams]
    # The two kinds count the same: each gives an average row a length of about 1.
    token_values *= _unit_scale(token_values, frequencies, tokens)
    character_values *= CHAR_WEIGHT * _unit_scale(character_values, frequencies[owners], tokens)

    units = np.concatenate([np.arange(unit_count), owners])
    order = np.argsort(units, kind="stable")
    features = np.concatenate([np.arange(unit_count), unit_count + ngrams])[order].astype(np.int32)
    values = np.concatenate([token_values, character_values])[order].astype(np.float32)
    scales = 1 / np.sqrt(np.maximum(tokens.lengths, 1), dtype=np.float32)
    by_unit = Packed.from_lengths(features, np.bincount(units))
    return Features(DesignMatrix(*rows, scales, *by_unit, values), term, frequencies)


def _empty_term(tokens: Packed, first_extra_id: int, most_ngrams: int) -> LinearTerm:
    # Most buckets stay empty, so an n-gram that training never saw seldom meets one that it did.
    bucket_count = min(MOST_BUCKETS, 8 * len(tokens.ids)) | 1
    counts = np.zeros(bucket_count, np.int64)
    for part in tokens.parts(_TOKENS_AT_ONCE):
        codes = run_codes(*part, first_extra_id, LONGEST)[1:]
        counts += np.bincount(codes[codes >= 0] % bucket_count, minlength=bucket_count)
    buckets = np.flatnonzero(counts)
    if len(buckets) > most_ngrams:
        buckets = np.sort(buckets[np.argsort(-counts[buckets], kind="stable")[:most_ngrams]])
    weights = np.zeros((first_extra_id + len(buckets), 0), np.float16)
    return LinearTerm(weights, None, buckets.astype(np.int32), bucket_count, LONGEST, classes=0)


def _units(term: LinearTerm, tokens: Packed) -> Packed:
    """Each text as the rows of `term` that it adds up."""
    rows = term.rows(tokens).T  # [tokens, longest]
    lengths = np.bincount(tokens.row_of_id, np.count_nonzero(rows, axis=1), tokens.row_count)
    return Packed.from_lengths(rows[rows > 0].astype(np.int32), lengths.astype(np.int64))


def _character_ngrams(words: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """For each character n-gram of each word: the word's id, and the n-gram's number.

    A space marks each end of a word. A word of one character is its own only n-gram, so has none.
    """
    padded = [f" {word[:MOST_CHARACTERS]} " if len(word) > 1 else "" for word in words]
    characters = np.frombuffer("".join(padded).encode("utf-32-le"), "<u4").astype(np.uint64)
    word_ids = np.repeat(np.arange(len(words)) + FIRST_WORD_ID, [len(word) for word in padded])
    owners, hashes, running = [], [], characters
    for length in range(2, max(CHARACTER_LENGTHS) + 1):
        running = running[:-1] * np.uint64(0x9E3779B97F4A7C15) + characters[length - 1 :]
        in_one_word = word_ids[: len(running)] == word_ids[length - 1 :]
        if length in CHARACTER_LENGTHS:
            owners.append(word_ids[length - 1 :][in_one_word])
            hashes.append(running[in_one_word])
    return np.concatenate(owners), np.unique(np.concatenate(hashes), return_inverse=True)[1]


def _idf(document_frequencies: np.ndarray, rows: int) -> np.ndarray:
    return (1 + np.log((1 + rows) / (1 + document_frequencies))) ** IDF_POWER


def _unit_scale(values: np.ndarray, frequencies: np.ndarray, tokens: Packed) -> float:
    """The factor that gives `values` a mean square of 1 for each token of the texts."""
    return float(np.sqrt(len(tokens.ids) / max(1e-9, (frequencies * values**2).sum())))
