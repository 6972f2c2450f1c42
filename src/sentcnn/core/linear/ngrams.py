"""Hashing token n-grams and adding up their weights, in C, or in NumPy if that is not built."""

import numpy as np

from sentcnn.core import native
from sentcnn.core.text.packed import FIRST_WORD_ID

HASH_MULTIPLIER, HASH_MODULUS = 1_000_003, 2**31 - 1  # products stay within int64


def ngram_hashes(
    tokens: np.ndarray, bounds: np.ndarray, first_extra_id: int, longest: int
) -> np.ndarray:
    """int64 [longest, tokens]: the hash of the n-gram of each length from each token on.

    A single token's hash is its id. It is -1 for an n-gram that passes the end of its text, or
    has a token that training never saw.
    """
    count = len(tokens)
    known = np.zeros(count + longest, np.int64)
    known[:count] = np.where((tokens >= FIRST_WORD_ID) & (tokens < first_extra_id), tokens, 0)
    tokens_left = np.repeat(bounds[1:], np.diff(bounds)) - np.arange(count)
    codes = np.empty((longest, count), np.int64)
    code, whole = np.zeros(count, np.int64), np.ones(count, bool)
    for last in range(longest):
        following = known[last : last + count]
        whole &= (following > 0) & (tokens_left > last)
        code = (code * HASH_MULTIPLIER + following) % HASH_MODULUS
        codes[last] = np.where(whole, code, -1)
    return codes


def ngram_rows(
    tokens: np.ndarray,
    bounds: np.ndarray,
    first_extra_id: int,
    longest: int,
    row_of_bucket: np.ndarray,
    keeps_repeats: bool,
) -> np.ndarray:
    """[longest, tokens]: the table row of each of the n-grams of `ngram_hashes`, or 0 for none.

    Unless it `keeps_repeats`, a row that its text has had already becomes 0.
    """
    codes = ngram_hashes(tokens, bounds, first_extra_id, longest)
    rows = row_of_bucket[codes % len(row_of_bucket)]
    rows[0] = codes[0]
    rows[codes < 0] = 0
    if keeps_repeats:
        return rows
    texts = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    _, firsts = np.unique((texts << 32) + rows, return_index=True)
    distinct = np.zeros_like(rows)
    distinct.flat[firsts] = rows.flat[firsts]
    return distinct


def add_ngram_rows(
    tokens: np.ndarray,
    bounds: np.ndarray,
    first_extra_id: int,
    longest: int,
    row_of_bucket: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray | None,
    sums: np.ndarray,
    distinct_words: np.ndarray | None,
) -> None:
    """Add to `sums` [B, C] the weights of each text's `ngram_rows`.

    Given `distinct_words`, int32 [B], it leaves out repeats, and adds the number of each text's
    distinct training words there.

    `weights` is float32 [first_extra_id + n-grams, K], and its row 0 is zero. `labels`, int16 of
    the same shape, gives each weight's class, or is None if the K columns are the C classes.
    `row_of_bucket` is int32 and not empty, and `longest` is at most 8.
    """
    ngrams = tokens, bounds, first_extra_id, longest, row_of_bucket
    if native.BUILT:
        native.kernels.add_ngram_rows(*ngrams, weights, labels, sums, distinct_words)
        return
    texts = np.repeat(np.arange(len(sums)), np.diff(bounds))
    rows_by_length = ngram_rows(*ngrams, keeps_repeats=distinct_words is None)
    for rows in rows_by_length:
        classes = np.arange(weights.shape[1]) if labels is None else labels[rows]
        np.add.at(sums, (texts[:, None], classes), weights[rows])
    if distinct_words is not None:
        np.add.at(distinct_words, texts, rows_by_length[0] > 0)
