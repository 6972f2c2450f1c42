"""The `best` recipe's second opinion: a linear score over hashed runs of one to three tokens."""

from dataclasses import dataclass

import numpy as np

from sentcnn.text.packed import FIRST_WORD_ID, Packed

LONGEST = 3
MULTIPLIER, MODULUS = 1_000_003, 2**31 - 1  # products stay within int64


def buckets_of(text: Packed, trained: int, buckets: int) -> np.ndarray:
    """[LONGEST, tokens]: the bucket of the run of each length that starts at each token.

    Bucket 0 is for a run that passes the sentence's end, or has a word that training never saw.
    """
    count = len(text.ids)
    ids = np.zeros(count + LONGEST, np.int64)
    ids[:count] = np.where((text.ids >= FIRST_WORD_ID) & (text.ids < trained), text.ids, 0)
    left = np.repeat(text.bounds[1:], text.lengths) - np.arange(count)
    found = np.empty((LONGEST, count), np.int32)
    code, whole = np.zeros(count, np.int64), np.ones(count, bool)
    for last in range(LONGEST):
        following = ids[last : last + count]
        whole &= (following > 0) & (left > last)
        code = (code * MULTIPLIER + following) % MODULUS
        found[last] = (1 + code % (buckets - 1)) * whole
    return found


@dataclass(frozen=True)
class NGrams:
    weights: np.ndarray  # float [buckets, C]; row 0 is zero
    trained: int  # ids from here on are extra words

    def terms(self, text: Packed, column: int) -> np.ndarray:
        """[LONGEST, tokens]: what each run adds to the logit in `column`."""
        found = buckets_of(text, self.trained, len(self.weights))
        return self.weights[found, column] / np.sqrt(text.lengths[text.row_of_id])

    def logits(self, text: Packed) -> np.ndarray:
        """[B, C]: the sum of a sentence's runs, over the root of its length."""
        totals = np.zeros((text.row_count, self.weights.shape[1]), np.float32)
        filled = np.flatnonzero(text.lengths)
        for found in buckets_of(text, self.trained, len(self.weights)):
            runs = self.weights.take(found, axis=0)
            totals[filled] += np.add.reduceat(runs, text.bounds[filled], dtype=np.float32)
        return totals / np.sqrt(np.maximum(text.lengths, 1), dtype=np.float32)[:, None]
