"""Cutting long texts into passages.

A max over time can only grow with a text's length. So a text that is longer than the training
texts is read in passages of their usual length, and its logits are the mean of theirs.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from sentcnn.text.packed import Packed

DOCUMENT_TOKENS = 100  # texts that are this long on average are documents, not sentences
MIN_LENGTH, MIN_LONGEST = 16, 64  # in tokens, so that a sentence is never cut


class Passages(NamedTuple):
    """A text of over `longest` tokens is cut into equal passages of about `length` tokens."""

    length: int
    longest: int

    @classmethod
    def suiting(cls, lengths: np.ndarray) -> "Passages":
        """The passages for a model whose training texts have these lengths."""
        # Each text counts by its tokens, or many fragments would outweigh the whole texts.
        lengths = np.sort(np.minimum(lengths, np.quantile(lengths, 0.99, method="higher")))
        tokens = lengths.cumsum()
        usual, longest = lengths[tokens.searchsorted(tokens[-1] * np.array([0.5, 0.99]))].tolist()
        return cls(max(usual, MIN_LENGTH), max(longest, MIN_LONGEST))

    def cut(self, tokens: Packed) -> tuple[Packed, np.ndarray]:
        """The passages, as rows of the same ids, and the text that each one is from."""
        lengths = tokens.lengths
        counts = np.where(lengths > self.longest, (lengths + self.length // 2) // self.length, 1)
        texts = np.repeat(np.arange(len(counts)), counts)
        places = np.arange(len(texts)) - (counts.cumsum() - counts)[texts]
        starts = tokens.bounds[texts] + places * lengths[texts] // counts[texts]
        return Packed(tokens.ids, np.append(starts, tokens.bounds[-1])), texts


def mean_over_passages(
    passages: Passages | None,
    tokens: Packed,
    compute: Callable[[Packed], np.ndarray],
    parts: Callable[[Packed], Iterable[Packed]] = lambda rows: [rows],
) -> np.ndarray:
    """float32 [B, K]: for each text, the mean of what `compute` gives for its passages.

    `parts` splits the passages into runs that are small enough to compute at once.
    """
    if passages is None or tokens.lengths.max(initial=0) <= passages.longest:
        results = [compute(part) for part in parts(tokens)]
        return results[0] if len(results) == 1 else np.concatenate(results)
    rows, texts = passages.cut(tokens)
    sums, first = np.zeros(0), 0
    for part in parts(rows):
        values, owners = compute(part), texts[first : first + part.row_count]
        if not first:
            sums = np.zeros((tokens.row_count, values.shape[1]))
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        sums[owners[0] : owners[-1] + 1] += np.add.reduceat(values, starts, dtype=np.float64)
        first += part.row_count
    return (sums / np.bincount(texts)[:, None]).astype(np.float32)
