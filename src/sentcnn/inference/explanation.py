"""Which phrases decided an answer.

This is exact. Each feature comes from one window of the text, and a logit is a weighted sum of the
features plus a bias, so a window's contribution is the sum of its features' terms.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from sentcnn.inference.predictor import Predictor
from sentcnn.text.packed import Packed
from sentcnn.text.spans import word_spans


@dataclass(frozen=True)
class Phrase:
    text: str
    start: int
    end: int
    contribution: float


@dataclass(frozen=True)
class Explanation:
    """`logit` is `bias` plus every contribution. The phrases most in favour come first."""

    label: str
    logit: float
    bias: float
    phrases: list[Phrase]

    def deciding(self, most: int = 3) -> list[Phrase]:
        """The strongest phrases in favour that do not overlap."""
        chosen: list[Phrase] = []
        for phrase in self.phrases:
            apart = all(phrase.end <= other.start or other.end <= phrase.start for other in chosen)
            if apart and phrase.contribution > 0 and len(chosen) < most:
                chosen.append(phrase)
        return chosen

    def mark(self, text: str) -> Iterator[tuple[str, Phrase | None]]:
        """All of `text` in order, each part with the deciding phrase that it is, if any."""
        owners: list[Phrase | None] = [None] * len(text)
        for phrase in self.deciding():
            owners[phrase.start : phrase.end] = [phrase] * (phrase.end - phrase.start)
        for owner, run in groupby(zip(text, owners, strict=True), key=lambda pair: pair[1]):
            yield "".join(character for character, _ in run), owner


def explain(
    predictor: Predictor, texts: list[str], labels: list[int] | None = None
) -> list[Explanation]:
    """Explain each text's calibrated logit for a label, by default its first candidate."""
    tokens = predictor.encode(texts)
    if labels is None:
        candidates = predictor.decide(tokens).candidates
        labels = candidates.ids[candidates.bounds[:-1]].tolist()
    explanations: list[Explanation] = []
    for part in predictor.parts(tokens):
        features, starts = predictor.scorer.windows(part)
        for row in range(part.row_count):
            text, label = texts[len(explanations)], labels[len(explanations)]
            terms = _terms(predictor, part.span(row, row + 1), features[row], starts[row], label)
            explanations.append(_gather(predictor, text, label, terms))
    return explanations


class _Term(NamedTuple):
    """One addend of a logit, and the run of tokens that it comes from."""

    value: float
    first_token: int  # below 0 for a window that hangs over the start of the text
    width: int  # 0 for a term that comes from no token


def _terms(
    predictor: Predictor, tokens: Packed, features: np.ndarray, starts: np.ndarray, label: int
) -> Iterator[_Term]:
    layers = predictor.layers
    values = features * layers.output[label]
    widths = np.repeat(layers.widths, layers.maps)
    yield from map(_Term, values.tolist(), starts.tolist(), widths.tolist())
    if predictor.linear:
        yield _Term(float(predictor.linear.intercepts(tokens)[0, label]), 0, 0)
        for width, ngrams in enumerate(predictor.linear.contributions(tokens, label).tolist(), 1):
            yield from (_Term(value, start, width) for start, value in enumerate(ngrams))


def _gather(predictor: Predictor, text: str, label: int, terms: Iterator[_Term]) -> Explanation:
    """Add up the terms that come from the same characters of the text."""
    spans = word_spans(text, predictor.model.vocabulary.tokenize)
    bias = float(predictor.layers.output_bias[label])
    by_span: defaultdict[tuple[int, int], float] = defaultdict(float)
    for term in terms:
        if not (spans and term.width):  # an empty text's features are constants too
            bias += term.value
        elif term.value:
            start, _ = spans[max(term.first_token, 0)]
            _, end = spans[min(term.first_token + term.width, len(spans)) - 1]
            by_span[start, end] += term.value
    phrases = [
        Phrase(text[start:end], start, end, value) for (start, end), value in by_span.items()
    ]
    phrases.sort(key=lambda phrase: -phrase.contribution)
    return Explanation(predictor.model.labels[label], bias + sum(by_span.values()), bias, phrases)
