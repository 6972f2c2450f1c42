"""Sentences of token ids, end to end with no padding."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

# Both have a zero vector. An unknown token counts towards a sentence's length; padding does not.
PADDING, UNKNOWN = 0, 1
FIRST_WORD = 2


class Packed(NamedTuple):
    """Sentence b is `tokens[bounds[b] : bounds[b + 1]]`."""

    tokens: np.ndarray  # int32 [all tokens]
    bounds: np.ndarray  # int64 [B + 1]

    @property
    def sentences(self) -> int:
        return len(self.bounds) - 1

    @property
    def lengths(self) -> np.ndarray:
        return self.bounds[1:] - self.bounds[:-1]

    @property
    def owners(self) -> np.ndarray:
        """The sentence that each token is in."""
        return np.repeat(np.arange(self.sentences), self.lengths)

    def row(self, sentence: int) -> list[int]:
        return self.tokens[self.bounds[sentence] : self.bounds[sentence + 1]].tolist()

    def take(self, rows: np.ndarray) -> "Packed":
        starts = self.bounds[rows]
        lengths = self.bounds[rows + 1] - starts
        bounds = np.zeros(len(rows) + 1, np.int64)
        np.cumsum(lengths, out=bounds[1:])
        places = np.repeat(starts - bounds[:-1], lengths) + np.arange(bounds[-1])
        return Packed(self.tokens[places], bounds)

    def span(self, first: int, last: int) -> "Packed":
        """Sentences `first` to `last` - 1, sharing these tokens."""
        bounds = self.bounds[first : last + 1]
        return Packed(self.tokens[bounds[0] : bounds[-1]], bounds - bounds[0])

    def parts(self, size: int) -> Iterator["Packed"]:
        """Runs of whole sentences with about `size` tokens at most, or one longer sentence."""
        if len(self.tokens) + self.sentences <= size:
            yield self
            return
        costs = self.bounds + 8 * np.arange(len(self.bounds))  # a short sentence takes room too
        first = 0
        while first < self.sentences:
            last = max(first + 1, int(np.searchsorted(costs, costs[first] + size, "right")) - 1)
            yield self.span(first, last)
            first = last

    def distinct(self) -> tuple[np.ndarray, "Packed"]:
        """The distinct ids [U], sorted, and these sentences as positions in that list."""
        ids, places = np.unique(self.tokens, return_inverse=True)
        return ids, Packed(places.astype(np.int32), self.bounds)

    def padded(self) -> np.ndarray:
        """int64 [B, longest], filled up with PADDING on the right."""
        present = np.arange(self.lengths.max(initial=1)) < self.lengths[:, None]
        ids = np.full(present.shape, PADDING, np.int64)
        ids[present] = self.tokens
        return ids
