"""Noticing that the texts of a run, taken together, are unlike the model's dev rows."""

import math
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from sentcnn.core.model.model import Model
from sentcnn.core.text.familiarity import MARKS, WordCounts, traits
from sentcnn.core.text.packed import FIRST_WORD_ID

MIN_ROWS = 20
# A trait's mean must move by this much, and then by more than chance would move it.
MIN_CHANGES = np.array([0.02, math.log(1.5), 0.05, 0.03])
CHANCE_DEVIATIONS = 3
NAMED_WORDS = 8
_SAMPLE_TEXTS, _SAMPLE_TEXTS_OF_BATCH, _SAMPLE_CHARACTERS = 64, 2, 400


@dataclass(frozen=True)
class Census:
    """A summary of some texts, of bounded size. Those of several batches or shards are added."""

    rows: int = 0
    sums: np.ndarray = field(default_factory=lambda: np.zeros(4))  # of the texts' `traits`
    samples: tuple[str, ...] = ()  # the starts of some texts that have unknown words

    @classmethod
    def of(
        cls,
        model: Model,
        counts: WordCounts,
        confidences: np.ndarray | None,
        texts_at: Callable[[list[int]], list[str]],
        is_first: bool = True,
    ) -> "Census":
        """Of one batch. `confidences` [B] are its likeliest labels' probabilities, if known.

        `texts_at` gives the texts of some rows. Few are asked for, but in a file's first batch.
        """
        if model.familiarity is None:
            return cls()
        values = traits(counts, confidences, model.familiarity.sure_from)
        has_tokens = counts.tokens > 0
        rows = np.flatnonzero(counts.known < counts.words)
        rows = (
            rows[:: 1 + len(rows) // _SAMPLE_TEXTS] if is_first else rows[:_SAMPLE_TEXTS_OF_BATCH]
        )
        texts = texts_at(rows.tolist()) if len(rows) else []
        samples = tuple(text[:_SAMPLE_CHARACTERS] for text in texts)
        return cls(int(has_tokens.sum()), values.sum(axis=1, where=has_tokens), samples)

    def __add__(self, other: "Census") -> "Census":
        samples = sorted(self.samples + other.samples, key=_random_place)[:_SAMPLE_TEXTS]
        return Census(self.rows + other.rows, self.sums + other.sums, tuple(samples))

    def warning(self, model: Model) -> str | None:
        """How the texts differ from the dev rows, if they do."""
        dev = model.familiarity
        if dev is None or not dev.rows or self.rows < MIN_ROWS:
            return None
        means = self.sums / self.rows
        chance = np.array(dev.deviations) * math.sqrt(1 / dev.rows + 1 / self.rows)
        falls = dev.means - means
        falls[1::2] = abs(falls[1::2])  # the length and the punctuation are unusual either way
        has_moved = falls > MIN_CHANGES + CHANCE_DEVIATIONS * chance
        if not has_moved.any():
            return None
        phrases = (
            f"the model knows {means[0]:.0%} of their words, against {dev.means[0]:.0%}",
            f"their usual length is {math.exp(means[1]):,.0f} words, "
            f"against {math.exp(dev.means[1]):,.0f}",
            f"the model is sure of {means[2]:.0%} of them, against {dev.means[2]:.0%}",
            f"{means[3]:.0%} of their tokens are punctuation, against {dev.means[3]:.0%}",
        )
        how = "; ".join(phrase for phrase, moved in zip(phrases, has_moved, strict=True) if moved)
        unknown = ", ".join(repr(word[:30]) for word in self._commonest_unknown_words(model))
        return (
            f"These texts are unlike the model's dev rows, so its figures may not hold: {how}. "
            + f"The commonest unknown words: {unknown}. " * bool(unknown)
            + "Check the column, the language and any markup, or train on texts like these."
        )

    def _commonest_unknown_words(self, model: Model) -> list[str]:
        vocabulary = model.vocabulary
        known = MARKS.union(vocabulary.words[: model.word_counter.first_rare_id - FIRST_WORD_ID])
        texts = (dict.fromkeys(vocabulary.tokenize(text)) for text in self.samples)
        counts = Counter(token for tokens in texts for token in tokens if token not in known)
        # A number may be a customer's, and says nothing of what has changed.
        return [word for word, _ in counts.most_common() if not word.isdigit()][:NAMED_WORDS]


def _random_place(text: str) -> int:
    """A repeatable order, so that the sample does not depend on the order of the shards."""
    return zlib.crc32(text.encode(errors="replace"))
