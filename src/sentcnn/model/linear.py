"""The linear term: a score for each word and token n-gram, added to the network's logits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sentcnn.text.packed import FIRST_WORD_ID, Packed

MULTIPLIER, MODULUS = 1_000_003, 2**31 - 1  # of the hash; its products stay within int64


def ngram_codes(tokens: Packed, first_extra_id: int, longest: int) -> np.ndarray:
    """int64 [longest, tokens]: the hash of the n-gram of each length that starts at each token.

    A single word's code is its id. The code is -1 where the n-gram passes the end of its sentence,
    or has a word that training never saw.
    """
    count = len(tokens.ids)
    is_training_word = (tokens.ids >= FIRST_WORD_ID) & (tokens.ids < first_extra_id)
    ids = np.zeros(count + longest, np.int64)
    ids[:count] = np.where(is_training_word, tokens.ids, 0)
    tokens_left = np.repeat(tokens.bounds[1:], tokens.lengths) - np.arange(count)

    codes = np.empty((longest, count), np.int64)
    code = np.zeros(count, np.int64)
    valid = np.ones(count, bool)
    for offset in range(longest):
        following = ids[offset : offset + count]
        valid &= (following > 0) & (tokens_left > offset)
        code = (code * MULTIPLIER + following) % MODULUS
        codes[offset] = np.where(valid, code, -1)
    return codes


@dataclass(frozen=True)
class LinearTerm:
    """A table with a row for each id below the extra words, then one for each of `buckets`.

    A text's score is the sum of its words' and n-grams' rows, over the root of its token count.
    With many classes, a row keeps only its K largest weights, and `labels` says whose they are.
    """

    weights: np.ndarray  # float [rows, K]; the rows of padding and the unknown word are zero
    labels: np.ndarray | None  # int16 [rows, K], or None if each row has all the classes in order
    buckets: np.ndarray  # int32, sorted: the hash buckets of the n-grams that training saw
    bucket_count: int
    longest: int  # tokens in an n-gram
    classes: int

    @property
    def first_extra_id(self) -> int:
        return len(self.weights) - len(self.buckets)

    @cached_property
    def row_of_bucket(self) -> np.ndarray:
        """int32 [bucket_count]. An empty bucket has row 0."""
        rows = np.zeros(self.bucket_count, np.int32)
        rows[self.buckets] = np.arange(self.first_extra_id, len(self.weights))
        return rows

    def rows(self, tokens: Packed) -> np.ndarray:
        """[longest, tokens]: the row of the n-gram of each length that starts at each token."""
        codes = ngram_codes(tokens, self.first_extra_id, self.longest)
        rows = np.concatenate([codes[:1], self.row_of_bucket[codes[1:] % self.bucket_count]])
        return np.where(codes >= 0, rows, 0)

    def contributions(self, tokens: Packed, label: int) -> np.ndarray:
        """[longest, tokens]: what each n-gram adds to the logit of `label`."""
        rows = self.rows(tokens)
        if self.labels is None:
            weights = self.weights[rows, label]
        else:
            weights = (self.weights[rows] * (self.labels[rows] == label)).sum(axis=-1)
        return weights / np.sqrt(tokens.lengths[tokens.row_of_id])

    def logits(self, tokens: Packed) -> np.ndarray:
        """float32 [B, C]"""
        totals = np.zeros((tokens.row_count, self.classes), np.float32)
        for rows in self.rows(tokens):
            labels = np.arange(self.classes) if self.labels is None else self.labels[rows]
            np.add.at(totals, (tokens.row_of_id[:, None], labels), self.weights[rows])
        return totals / np.sqrt(np.maximum(tokens.lengths, 1), dtype=np.float32)[:, None]
