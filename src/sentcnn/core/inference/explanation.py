"""Which phrases decided an answer.

This is exact. Each feature comes from one window of the text, and a logit is a weighted sum of the
features plus a bias, so a window's contribution is the sum of its features' terms.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from sentcnn.core.inference.predictor import Predictor
from sentcnn.core.text.packed import Packed
from sentcnn.core.text.passages import Passages, Spans
from sentcnn.core.text.spans import word_spans
from sentcnn.examples import MAX_TEXT_BYTES

_WHOLE = Passages(1 << 40, 1 << 40)  # no text is this long


@dataclass(frozen=True)
class Phrase:
    text: str
    start: int
    end: int
    contribution: float


@dataclass(frozen=True)
class Explanation:
    """`logit` is `bias` plus every contribution. The phrases most in favour come first.

    For a model of scores, all are on the training scale, and `logit` is the score before it is
    held within the training range.
    """

    label: str
    logit: float
    bias: float
    phrases: list[Phrase]

    def deciding(self, count: int = 3) -> list[Phrase]:
        """The strongest phrases in favour that do not overlap. Those of a score raise it."""
        return _apart((phrase for phrase in self.phrases if phrase.contribution > 0), count)

    def lowering(self, count: int = 3) -> list[Phrase]:
        """The strongest phrases against that do not overlap."""
        return _apart((phrase for phrase in self.phrases[::-1] if phrase.contribution < 0), count)

    def mark(self, text: str, both_ways: bool = False) -> Iterator[tuple[str, Phrase | None]]:
        """All of `text` in order, each part with the deciding or lowering phrase that it is."""
        owners: list[Phrase | None] = [None] * len(text)
        for phrase in (self.lowering() if both_ways else []) + self.deciding():
            owners[phrase.start : phrase.end] = [phrase] * (phrase.end - phrase.start)
        for owner, run in groupby(zip(text, owners, strict=True), key=lambda pair: pair[1]):
            yield "".join(character for character, _ in run), owner


def _apart(phrases: Iterator[Phrase], count: int) -> list[Phrase]:
    """The first `count` of the phrases that overlap no earlier one of them."""
    chosen: list[Phrase] = []
    for phrase in phrases:
        if len(chosen) == count:
            break
        if all(phrase.end <= other.start or other.end <= phrase.start for other in chosen):
            chosen.append(phrase)
    return chosen


def explain(
    predictor: Predictor, texts: list[str], labels: list[int] | None = None
) -> list[Explanation]:
    """Explain each text's calibrated logit for a label, by default its first candidate."""
    tokens = predictor.encode(texts, MAX_TEXT_BYTES)  # its phrases take far more memory than a text
    if labels is None:
        candidates = predictor.decide(predictor.read(texts)).candidates
        labels = candidates.ids[candidates.bounds[:-1]].tolist()
    passages = predictor.model.passages or _WHOLE
    cut = passages.cut(tokens.lengths)
    found = _passages(predictor, passages, cut, tokens)
    return [
        _gather(predictor, text, label, list(islice(found, count)))
        for text, label, count in zip(texts, labels, np.bincount(cut.texts).tolist(), strict=True)
    ]


class _Passage(NamedTuple):
    tokens: Packed  # one row
    offset: int  # in its text
    weight: float
    features: np.ndarray  # [F]
    starts: np.ndarray  # [F]: the token at which each feature's window starts


def _passages(
    predictor: Predictor, passages: Passages, cut: Spans, tokens: Packed
) -> Iterator[_Passage]:
    first = 0
    for rows in predictor.parts(cut.of(tokens)):
        part = cut.span(first, first + rows.row_count)
        features, starts = predictor.scorer.windows(rows)
        weights = passages.weights(part, predictor.model.layers.logits(features))
        for row, (offset, weight) in enumerate(
            zip(part.offsets.tolist(), weights.tolist(), strict=True)
        ):
            yield _Passage(rows.span(row, row + 1), offset, weight, features[row], starts[row])
        first += rows.row_count


def _terms(predictor: Predictor, passage: _Passage, label: int) -> Iterator[tuple[float, int, int]]:
    """Each addend of a logit, and where its tokens start and stop, which may be past either end."""
    layers, (tokens, _, _, features, starts) = predictor.layers, passage
    values = features * layers.output[label]
    stops = starts + np.repeat(layers.widths, layers.maps)
    yield from zip(values.tolist(), starts.tolist(), stops.tolist(), strict=True)
    if predictor.linear:
        intercept, contributions = predictor.linear.terms(tokens, label)
        yield intercept, 0, 0
        for width, ngrams in enumerate(contributions.tolist(), 1):
            yield from ((value, start, start + width) for start, value in enumerate(ngrams))


def _gather(predictor: Predictor, text: str, label: int, passages: list[_Passage]) -> Explanation:
    """Add up the terms that come from the same characters of the text."""
    spans = word_spans(text, predictor.model.vocabulary.tokenize)
    origin, unit = predictor.model.task.origin_and_unit
    bias = origin + unit * float(predictor.layers.output_bias[label])
    total_weight = sum(passage.weight for passage in passages)
    by_span: defaultdict[tuple[int, int], float] = defaultdict(float)
    for passage in passages:
        own_spans = spans[passage.offset : passage.offset + len(passage.tokens.ids)]
        for term, start, stop in _terms(predictor, passage, label):
            value = passage.weight / total_weight * term * unit
            window = own_spans[max(start, 0) : stop]
            if not window:  # the intercept and an empty text's features are constants too
                bias += value
            elif value:
                by_span[window[0][0], window[-1][1]] += value
    phrases = [
        Phrase(text[start:end], start, end, value) for (start, end), value in by_span.items()
    ]
    phrases.sort(key=lambda phrase: -phrase.contribution)
    return Explanation(predictor.model.labels[label], bias + sum(by_span.values()), bias, phrases)
