"""Running a model: from token ids to features, logits, probabilities and labels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sentcnn.core.engines import choose_engine, make_scorer
from sentcnn.core.inference.decision import Decision, DecisionRule
from sentcnn.core.linear.term import LinearTerm
from sentcnn.core.model.file import read_model
from sentcnn.core.model.model import Model
from sentcnn.core.model.weights import Layers
from sentcnn.core.text.familiarity import WordCounts
from sentcnn.core.text.packed import Packed
from sentcnn.core.text.passages import Compute, over_passages
from sentcnn.core.text.vocabulary import Encoded
from sentcnn.system.listener import QUIET, Listener

_LOGITS_AT_ONCE = 1 << 20
_OUTPUTS_AT_ONCE = 1 << 19  # features and logits


class Reading(NamedTuple):
    """Some texts as a model sees them."""

    tokens: Packed
    counts: WordCounts
    is_readable: np.ndarray  # bool [B]


class Rating(NamedTuple):
    """One number for each text, or NaN for a text that the model cannot read."""

    scores: np.ndarray  # float32 [B]: a model of scores' answer, or a label's probability
    # float32 [B]: the same before it is clipped, or as log odds, so the highest do not tie
    unbounded: np.ndarray
    confidences: np.ndarray | None  # float32 [B]: the likeliest label's probability


class Predictor:
    """A model on an engine. Threads may share one.

    Its methods take the ids that `encode` gives. `layers` and `linear` are the model's, with the
    temperature and the linear term's weight multiplied in.
    """

    def __init__(self, model: Model, engine: str = "auto", listener: Listener = QUIET) -> None:
        self.model = model
        self.encode = model.vocabulary.encode
        engine = choose_engine(engine, "cpu", listener)
        self.scorer = make_scorer(
            engine, model.embedding, model.layers, model.window_bounds, model.tap_bounds
        )
        output_bias = model.layers.output_bias + model.linear_weight * model.linear_bias
        self.layers = replace(
            model.layers,
            output=model.layers.output / model.temperature,
            output_bias=output_bias / model.temperature,
        )
        outputs = len(model.labels) + len(model.layers.bias)
        self._row_cost = 8 + self.scorer.tokens_at_once * outputs // _OUTPUTS_AT_ONCE
        self._rule = DecisionRule.of(model)
        self.linear = None
        if model.linear and model.linear_weight:
            self.linear = model.linear.scaled(model.linear_weight / model.temperature)

    @classmethod
    def load(cls, path: Path, engine: str = "auto", listener: Listener = QUIET) -> "Predictor":
        return cls(read_model(path), engine, listener)

    def read(self, texts: Sequence[str] | Encoded) -> Reading:
        """The texts' tokens, and which of the texts are enough like the dev rows to be answered."""
        model = self.model
        encoded = (
            texts if isinstance(texts, Encoded) else model.vocabulary.encode_with_repairs(texts)
        )
        tokens, counts = encoded.packed, model.word_counter.count(encoded)
        if model.familiarity:
            return Reading(tokens, counts, model.familiarity.is_readable(counts))
        return Reading(tokens, counts, counts.unknown < counts.tokens)

    def rate(self, reading: Reading, label: int = 0) -> Rating:
        """A model of scores' answers, or else those for `label`. Formats 1 to 3 rate any text."""
        task, parts = self.model.task, []
        for logits in map(self.logits, self._runs(reading.tokens)):
            confidences = task.link(logits).max(axis=1)
            parts.append([task.scores(logits, label), task.unbounded(logits, label), confidences])
        scores, unbounded, confidences = np.concatenate(parts, axis=1)
        if self.model.familiarity:
            scores[~reading.is_readable] = unbounded[~reading.is_readable] = np.nan
        return Rating(scores, unbounded, confidences if task.has_labels else None)

    def features(self, tokens: Packed) -> np.ndarray:
        """float32 [B, F]"""

        def compute(passages: Packed) -> tuple[np.ndarray, np.ndarray]:
            features = self.scorer.features(passages)
            return features, self.scorer.logits(features, self.model.layers)

        return self._over_passages(compute, tokens)

    def linear_logits(self, tokens: Packed) -> np.ndarray:
        """float32 [B, C]: the linear term's part of the logits, before its weight."""
        model = self.model
        assert model.linear
        term = model.linear.scaled(1)

        def compute(passages: Packed) -> tuple[np.ndarray, np.ndarray]:
            network = self.scorer.logits(self.scorer.features(passages), model.layers)
            return term.logits(passages), network

        return self._over_passages(compute, tokens) + model.linear_bias

    def logits(self, tokens: Packed) -> np.ndarray:
        """float32 [B, C], calibrated."""

        def compute(passages: Packed) -> tuple[np.ndarray, np.ndarray]:
            network = self.scorer.logits(self.scorer.features(passages), self.layers)
            logits = network + self.linear.logits(passages) if self.linear else network
            return logits, network * self.model.temperature

        return self._over_passages(compute, tokens)

    def logits_of(self, texts: Sequence[str]) -> np.ndarray:
        return self.logits(self.encode(texts))

    def probabilities(self, texts: Sequence[str]) -> np.ndarray:
        """float32 [B, C]"""
        return self.model.task.link(self.logits_of(texts))

    def rule(self, top_k: int | None = None, threshold: float | None = None) -> DecisionRule:
        """The model's way to choose labels, with what the caller asks for in place of its own.

        From a multi-label model, `top_k` alone asks for that many labels, however unlikely.
        """
        model = self.model
        if threshold is not None or (model.task.multi_label and top_k):
            needs_known_token = model.needs_known_token and bool(threshold)
            return DecisionRule(model.task, threshold or 0.0, top_k, needs_known_token)
        return replace(self._rule, top_k=top_k)

    def decide(self, reading: Reading, rule: DecisionRule | None = None) -> Decision:
        """Each row's labels. It never holds the probabilities of all rows and classes at once."""
        rule = rule or self._rule
        decisions, first = [], 0
        for run in self._runs(reading.tokens):
            is_readable = reading.is_readable[first : first + run.row_count]
            decisions.append(rule.apply(rule.task.link(self.logits(run)), is_readable))
            first += run.row_count
        return decisions[0] if len(decisions) == 1 else Decision.concatenate(decisions)

    def on_answer_scale(self) -> tuple[Layers, LinearTerm | None]:
        """`layers` and `linear`, rescaled so that a model of scores gives them unstandardised."""
        origin, unit = self.model.task.origin_and_unit
        output, bias = unit * self.layers.output, origin + unit * self.layers.output_bias
        layers = replace(self.layers, output=output, output_bias=bias)
        return layers, self.linear and self.linear.scaled(unit)

    def parts(self, tokens: Packed) -> Iterator[Packed]:
        """Runs of rows that are small enough to score at once."""
        return tokens.parts(self.scorer.tokens_at_once, self._row_cost)

    def _runs(self, tokens: Packed) -> Iterator[Packed]:
        """Runs of rows whose logits may be held at once. Each is scored in several `parts`."""
        return tokens.parts(_LOGITS_AT_ONCE, row_cost=8 + len(self.model.labels))

    def _over_passages(self, compute: Compute, tokens: Packed) -> np.ndarray:
        size = self.scorer.tokens_at_once
        return over_passages(self.model.passages, tokens, compute, size, self._row_cost)
