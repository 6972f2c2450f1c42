"""Reading a text that is longer than the training texts in passages of their usual length.

A max over time can only grow with a text's length, and takes in whatever the text holds. So a long
text's logits are a weighted mean of its passages'. The `rule` says how they are cut and weighed:

    mean    They cover the text evenly and count the same, so that length moves no score.
    surest  They overlap by half. The first, and those that say most about the class, count most,
            so that a signature or a footer does not outvote a request.
    equal   That of format 3: equal parts, which are far shorter than a text that is read whole.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sentcnn.core.text.packed import Packed

DOCUMENT_TOKENS = 100  # texts that are this long on average are documents, not sentences
MIN_LENGTH = 8  # in tokens
RULES = ("mean", "surest", "equal")

# Saved models depend on these.
SHRINK = 2  # tokens that a passage loses for each token by which its text is too long
SURENESS, LEAD = 3.0, 5.0  # what a nat of information, and the first place, add to a log weight

# Passages -> what is to be averaged [P, K], and the network's uncalibrated logits [P, C]
Compute = Callable[[Packed], tuple[np.ndarray, np.ndarray]]


class Spans(NamedTuple):
    """Each is int64 [P], for P passages in the order of their texts."""

    texts: np.ndarray
    offsets: np.ndarray  # in the text
    sizes: np.ndarray

    def span(self, start: int, stop: int) -> "Spans":
        return Spans(*(each[start:stop] for each in self))

    def of(self, tokens: Packed) -> Packed:
        """The passages of these texts' `tokens`."""
        return tokens.gather(tokens.bounds[self.texts] + self.offsets, self.sizes)


class Passages(NamedTuple):
    """A text of over `longest` tokens is cut. Its passages shrink from that size to `length` as it
    grows, so that no answer steps between one length of text and the next."""

    length: int
    longest: int
    rule: str = "equal"
    prior: list[float] | None = None  # for `surest`: each class's share of the training rows

    @classmethod
    def suiting(cls, lengths: np.ndarray, prior: np.ndarray | None = None) -> "Passages":
        """For training texts of these lengths. With a `prior` [C], the rule is `surest`."""
        # Each text counts by its tokens, or many fragments would outweigh the whole texts.
        lengths = np.sort(np.clip(lengths, 0, np.quantile(lengths, 0.99, method="higher")))
        tokens = lengths.cumsum()
        sizes = lengths[tokens.searchsorted(tokens[-1] * np.array([1 / 3, 0.95]))]
        length, longest = sizes.clip(min=MIN_LENGTH).tolist()
        if prior is None:
            return cls(length, longest, "mean")
        return cls(length, longest, "surest", prior.clip(min=1e-6).tolist())

    def cut(self, lengths: np.ndarray) -> Spans:
        """The passages of texts of these `lengths` [B]. A text that is short enough is one."""
        is_long = lengths > self.longest
        if self.rule == "equal":
            counts = np.where(is_long, (lengths + self.length // 2) // self.length, 1)
            texts, places = _enumerate(counts)
            starts, stops = (at * lengths[texts] // counts[texts] for at in (places, places + 1))
            return Spans(texts, starts, stops - starts)
        shrunk = np.maximum(self.length, self.longest - SHRINK * (lengths - self.longest))
        sizes = np.where(is_long, shrunk, lengths)
        strides = np.maximum(1, sizes // 2 if self.rule == "surest" else sizes)
        last_offsets = lengths - sizes
        steps = (last_offsets + strides - 1) // strides
        texts, places = _enumerate(steps + 1)
        return Spans(texts, places * last_offsets[texts] // steps.clip(min=1)[texts], sizes[texts])

    def weights(self, cut: Spans, logits: np.ndarray) -> np.ndarray:
        """float64 [P]: how much each passage counts, from the network's `logits` [P, C]."""
        if self.prior is None:
            return np.ones(len(cut.texts))
        shifted = logits - logits.max(axis=1, keepdims=True)
        odds = np.exp(shifted)
        totals = odds.sum(axis=1, dtype=np.float64)
        # This is the Kullback-Leibler divergence of a passage's probabilities from the prior.
        information = (odds * (shifted - np.log(self.prior))).sum(axis=1) / totals - np.log(totals)
        leading = np.maximum(0, 1 - 2 * cut.offsets / cut.sizes.clip(min=1))
        return np.exp(SURENESS * information + LEAD * leading)


def _enumerate(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For texts with these `counts` of passages: each passage's text, and its place in it."""
    texts = np.repeat(np.arange(len(counts)), counts)
    return texts, np.arange(len(texts)) - (counts.cumsum() - counts)[texts]


def over_passages(
    passages: Passages | None, tokens: Packed, compute: Compute, size: int, row_cost: int = 8
) -> np.ndarray:
    """float32 [B, K]: for each text, the weighted mean of what `compute` gives for its passages.

    `compute` gets at most `size` tokens at once, as `Packed.parts` counts them.
    """
    lengths = tokens.lengths
    if passages is None or lengths.max(initial=0) <= passages.longest:
        results = [compute(part)[0] for part in tokens.parts(size, row_cost)]
        return results[0] if len(results) == 1 else np.concatenate(results)

    # Most texts are usually short, and are quicker to read whole. The long ones are emptied.
    is_long = lengths > passages.longest
    short = tokens.gather(tokens.bounds[:-1], lengths * ~is_long)
    means = over_passages(None, short, compute, size, row_cost)
    long = np.flatnonzero(is_long)
    cut = passages.cut(lengths[long])
    sums, totals = np.zeros((len(long), means.shape[1])), np.zeros(len(long))
    at_once = max(1, size // (int(cut.sizes.max()) + row_cost))
    for first in range(0, len(cut.texts), at_once):
        part = cut.span(first, first + at_once)
        values, logits = compute(part._replace(texts=long[part.texts]).of(tokens))
        weights = passages.weights(part, logits)
        starts = np.flatnonzero(np.diff(part.texts, prepend=-1))
        sums[part.texts[starts]] += np.add.reduceat(values * weights[:, None], starts)
        totals[part.texts[starts]] += np.add.reduceat(weights, starts)
    means[long] = sums / totals[:, None]
    return means
