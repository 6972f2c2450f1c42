"""Which phrases decided an answer.

This is exact. Each feature comes from one window of the text, and a logit is a weighted sum of the
features plus a bias, so a window's contribution is the sum of its features' terms.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from sentcnn.classifier import Classifier
from sentcnn.engines.interface import TOKENS_AT_ONCE
from sentcnn.text.spans import token_spans
from sentcnn.text.tokenizers import TOKENIZERS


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


def explain(classifier: Classifier, texts: list[str], columns: list[int]) -> list[Explanation]:
    """Explain each text's calibrated logit for the label in its column."""
    model, layers, packed = classifier._model, classifier._calibrated, classifier._pack(texts)
    widths = np.repeat(layers.widths, layers.maps).tolist()
    parts = map(classifier._scorer.windows, packed.parts(TOKENS_AT_ONCE))
    windows = (row for part in parts for row in zip(*part, strict=True))
    explanations = []
    for row, (features, starts) in enumerate(windows):
        text, column = texts[row], columns[row]
        # Each term of the logit, with the first token and the width of the run that it comes from
        terms = list(
            zip((features * layers.output[column]).tolist(), starts.tolist(), widths, strict=True)
        )
        if classifier._ngrams:
            counted = classifier._ngrams.terms(packed.take(np.array([row])), column).tolist()
            for width, runs in enumerate(counted, 1):
                terms += [(term, start, width) for start, term in enumerate(runs)]
        spans = token_spans(text, TOKENIZERS[model.tokenizer])
        bias, by_span = (
            float(layers.output_bias[column]),
            defaultdict[tuple[int, int], float](float),
        )
        for term, start, width in terms:
            if not spans:  # with no token there is no window, and the features are constants
                bias += term
            elif term:
                last = min(start + width, len(spans)) - 1
                by_span[spans[max(start, 0)][0], spans[last][1]] += term
        phrases = [Phrase(text[slice(*span)], *span, term) for span, term in by_span.items()]
        phrases.sort(key=lambda phrase: -phrase.contribution)
        logit = bias + sum(by_span.values())
        explanations.append(Explanation(model.labels[column], logit, bias, phrases))
    return explanations
