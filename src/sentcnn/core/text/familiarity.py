"""What a model's dev rows looked like, and which texts are too far from them to be answered.

A text's words are its tokens other than punctuation. A word is known if, as it was typed, it is a
training word. A small vocabulary is topped up with the commonest words of the vectors. Their rarer
words do not count, and nor do repairs, since both cover much of any other language.
"""

import math
import string
from typing import NamedTuple, Self

import numpy as np

from sentcnn.core import native
from sentcnn.core.text.packed import FIRST_WORD_ID, PADDING_ID, UNKNOWN_ID
from sentcnn.core.text.vocabulary import Encoded, Vocabulary

# Saved models depend on these.
MIN_KNOWN_IDS = 5000
MARKS = frozenset(
    [*string.punctuation, *map(chr, [*range(0x2010, 0x2028), *range(0x3001, 0x3012)])]
)
CHANCE_DEVIATIONS = 1.645  # a short text may lack known words by chance

SHARE_FRACTION = 0.5  # of the dev rows' share. Other subjects lie above it, other languages below.
LENGTH_FRACTION = 0.05  # of the length of the shortest dev rows
USUAL_COVERAGE = 0.8  # stands in for that of a precision target
MAX_SURE_FROM = 0.9  # above it, probabilities differ by little more than rounding


class WordCounts(NamedTuple):
    """Each is [B]."""

    tokens: np.ndarray
    words: np.ndarray
    known: np.ndarray
    unknown: np.ndarray  # words that are not in the vocabulary at all, even by a repair
    repaired: np.ndarray

    @classmethod
    def concatenate(cls, parts: list["WordCounts"]) -> "WordCounts":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class WordCounter:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.first_rare_id = max(vocabulary.first_extra_id, MIN_KNOWN_IDS)
        is_word = [
            word not in MARKS for word in vocabulary.words[: self.first_rare_id - FIRST_WORD_ID]
        ]
        # What each id adds to the words, the known, the unknown and the repaired
        self._adds = adds = np.zeros((len(vocabulary), 4), "<u2")
        adds[:, 0] = 1
        adds[FIRST_WORD_ID : self.first_rare_id, :2] = np.array(is_word)[:, None]
        adds[UNKNOWN_ID, 2] = adds[PADDING_ID, 3] = (
            1  # no text has padding, so it stands for a repair
        )

    def count(self, encoded: Encoded) -> WordCounts:
        tokens, is_repaired = encoded
        counts = np.zeros((4, tokens.row_count), np.int64)
        if native.BUILT:
            codes = self._adds.view(np.int64).ravel()
            native.kernels.count_words(codes, tokens.ids, tokens.bounds, is_repaired, counts)
        else:
            np.add.at(counts.T, tokens.row_of_id, self._adds[tokens.ids * ~is_repaired])
        return WordCounts(tokens.lengths, *counts)


class Familiarity(NamedTuple):
    """Stored in a model. `means` and `deviations` are of the dev rows' `traits`."""

    min_share: float  # of known words, in a text that the model can read
    min_words: int
    sure_from: float  # the probability that as many dev rows reach as the model answers
    rows: int  # 0 if there were no dev rows, and training rows stood in for them
    means: list[float]
    deviations: list[float]

    @classmethod
    def of(
        cls, counts: WordCounts, confidences: np.ndarray | None, coverage: float | None = None
    ) -> Self:
        """`confidences` [B] are the likeliest labels' probabilities, or None for scores.

        `coverage` is the share of the rows that a precision target leaves answered.
        """
        sure_from = 0.0
        if confidences is not None:
            quantile = np.quantile(confidences, 1 - (coverage or USUAL_COVERAGE), method="lower")
            sure_from = min(float(quantile), MAX_SURE_FROM)
        values = traits(counts, confidences, sure_from)
        share = float(counts.known.sum() / max(1, counts.words.sum()))
        min_words = math.ceil(LENGTH_FRACTION * np.quantile(counts.words, 0.01))
        means, deviations = values.mean(axis=1).tolist(), values.std(axis=1).tolist()
        return cls(SHARE_FRACTION * share, min_words, sure_from, len(values.T), means, deviations)

    def is_readable(self, counts: WordCounts) -> np.ndarray:
        """bool [B]: whether each text is long enough, and has enough known words."""
        _, words, known, unknown, _ = counts
        expected = self.min_share * words
        chance = CHANCE_DEVIATIONS * np.sqrt(expected * (1 - self.min_share))
        return (unknown < words) & (words >= self.min_words) & (known >= expected - chance)


def traits(counts: WordCounts, confidences: np.ndarray | None, sure_from: float) -> np.ndarray:
    """[4, B]: each text's share of known words, the log of its length, whether the model is sure
    of it, and its share of punctuation."""
    words = np.maximum(counts.words, 1)
    is_sure = np.ones(len(words)) if confidences is None else confidences >= sure_from
    punctuation = 1 - counts.words / np.maximum(counts.tokens, 1)
    return np.stack([counts.known / words, np.log(words), is_sure, punctuation])
