"""The linear term: a score for each word and token n-gram, added to the network's logits."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sentcnn.core import native
from sentcnn.core.text.packed import FIRST_WORD_ID, Packed

HASH_MULTIPLIER, HASH_MODULUS = 1_000_003, 2**31 - 1  # products stay within int64


def ngram_hashes(tokens: Packed, first_extra_id: int, longest: int) -> np.ndarray:
    """int64 [longest, tokens]: the hash of the n-gram of each length from each token on.

    A single token's hash is its id. It is -1 for an n-gram that passes the end of its text, or
    has a token that training never saw.
    """
    ids, count = tokens.ids, len(tokens.ids)
    known = np.zeros(count + longest, np.int64)
    known[:count] = np.where((ids >= FIRST_WORD_ID) & (ids < first_extra_id), ids, 0)
    tokens_left = np.repeat(tokens.bounds[1:], tokens.lengths) - np.arange(count)
    codes = np.empty((longest, count), np.int64)
    code, whole = np.zeros(count, np.int64), np.ones(count, bool)
    for last in range(longest):
        following = known[last : last + count]
        whole &= (following > 0) & (tokens_left > last)
        code = (code * HASH_MULTIPLIER + following) % HASH_MODULUS
        codes[last] = np.where(whole, code, -1)
    return codes


@dataclass(frozen=True)
class LinearTerm:
    """A table with a row for each id below the extra words, then one for each of `buckets`.

    A text's score is `intercept` plus the rows of its distinct words and n-grams, over the root of
    the number of those words. So it gains nothing by repeating them.
    With many classes, a row keeps only its K largest weights, and `labels` says whose they are.
    """

    weights: np.ndarray  # float [rows, K]; the rows of padding and the unknown word are zero
    labels: np.ndarray | None  # int16 [rows, K], or None if each row has all the classes in order
    buckets: np.ndarray  # int32, sorted: the hash buckets of the n-grams that training saw
    bucket_count: int
    longest: int  # tokens in an n-gram
    intercept: np.ndarray  # float32 [C]
    counts_repeats: bool = False  # as formats 1 to 3 do: each token counts, in the sum and the root

    @property
    def first_extra_id(self) -> int:
        return len(self.weights) - len(self.buckets)

    @cached_property
    def index(self) -> np.ndarray:
        """`row_of_bucket` for the kernel, in a sixteenth of the memory: see `native/kernels.h`."""
        groups = -(-self.bucket_count // 32)
        bits = np.bincount(self.buckets >> 5, np.int64(1) << self.buckets % 32, groups)
        counts = np.bitwise_count(bits := bits.astype(np.uint32))
        first_rows = self.first_extra_id + counts.cumsum(dtype=np.uint32) - counts
        return np.column_stack([bits, first_rows]).ravel().view("i4")

    @cached_property
    def row_of_bucket(self) -> np.ndarray:
        """int32 [bucket_count]; 0 for an empty bucket."""
        row_of_bucket = np.zeros(self.bucket_count, np.int32)
        row_of_bucket[self.buckets] = np.arange(self.first_extra_id, len(self.weights))
        return row_of_bucket

    def rows(self, tokens: Packed) -> np.ndarray:
        """[longest, tokens]: the row that the n-gram of each length from each token on adds.

        It is 0 for none, and, unless repeats count, for a row that its text has had already.
        """
        codes = ngram_hashes(tokens, self.first_extra_id, self.longest)
        rows = self.row_of_bucket[codes % self.bucket_count]
        rows[0] = codes[0]
        rows[codes < 0] = 0
        if self.counts_repeats:
            return rows
        _, firsts = np.unique((tokens.row_of_id << 32) + rows, return_index=True)
        distinct = np.zeros_like(rows)
        distinct.flat[firsts] = rows.flat[firsts]
        return distinct

    def terms(self, text: Packed, label: int) -> tuple[float, np.ndarray]:
        """What the intercept, and each n-gram [longest, tokens], adds to one text's `label`."""
        rows = self.rows(text)
        if self.labels is None:
            weights = self.weights[rows, label]
        else:
            weights = (self.weights[rows] * (self.labels[rows] == label)).sum(axis=-1)
        root = max(1, len(text.ids) if self.counts_repeats else np.count_nonzero(rows[0])) ** 0.5
        return float(self.intercept[label] / root), weights / root

    def scaled(self, factor: float) -> "LinearTerm":
        """This term times `factor`, in the float32 that `logits` needs."""
        scale = np.float32(factor)
        return replace(self, weights=self.weights * scale, intercept=self.intercept * scale)

    def with_more_words(self, first_extra_id: int) -> "LinearTerm":
        """This term for a vocabulary with more training words after its own. They add nothing."""
        places = np.full(first_extra_id - self.first_extra_id, self.first_extra_id)
        labels = None if self.labels is None else np.insert(self.labels, places, 0, axis=0)
        return replace(self, weights=np.insert(self.weights, places, 0, axis=0), labels=labels)

    def with_more_classes(self, other: "LinearTerm") -> "LinearTerm":
        """This term's classes, then the further ones of `other`, which has its words and hash."""
        classes, words = len(self.intercept), np.arange(self.first_extra_id)
        buckets = np.union1d(self.buckets, other.buckets).astype(np.int32)
        weights, labels = [], []
        for term in (self, other):
            rows = np.concatenate([words, term.row_of_bucket[buckets]])
            weights.append(term.weights[rows])
            all_classes = np.indices(weights[-1].shape, np.int16)[1]
            labels.append(all_classes if term.labels is None else term.labels[rows])
        weights[1][labels[1] < classes] = 0
        in_use = np.hstack([np.ones(weights[0].shape[1], bool), (labels[1] >= classes).any(axis=0)])
        is_dense = self.labels is None and other.labels is None
        return replace(
            self,
            weights=np.hstack(weights).compress(in_use, axis=1),
            labels=None if is_dense else np.hstack(labels).compress(in_use, axis=1),
            buckets=buckets,
            intercept=np.concatenate([self.intercept, other.intercept[classes:]]),
        )

    def logits(self, tokens: Packed) -> np.ndarray:
        """float32 [B, C]"""
        sums = np.zeros((tokens.row_count, len(self.intercept)), np.float32)
        words = np.zeros(tokens.row_count, np.int32)
        if native.BUILT:
            hashing = self.first_extra_id, self.longest, self.bucket_count, self.index
            table = self.weights, self.labels, self.counts_repeats
            native.kernels.add_ngram_rows(tokens.ids, tokens.bounds, *hashing, *table, sums, words)
        else:
            texts, rows_by_length = tokens.row_of_id, self.rows(tokens)
            for rows in rows_by_length:
                classes = np.arange(sums.shape[1]) if self.labels is None else self.labels[rows]
                np.add.at(sums, (texts[:, None], classes), self.weights[rows])
            np.add.at(words, texts, rows_by_length[0] > 0)
        sizes = tokens.lengths if self.counts_repeats else words
        return (sums + self.intercept) / np.sqrt(np.maximum(sizes, 1), dtype=np.float32)[:, None]
