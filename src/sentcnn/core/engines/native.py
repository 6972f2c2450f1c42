"""The network on NumPy and the C kernels: a training step, then scoring with fixed weights.

It computes what `model/network.py` defines. docs/internals.md explains why it is quick.
"""

import copy
from typing import NamedTuple

import numpy as np

from sentcnn.core.engines import Minibatch, loss_and_gradient
from sentcnn.core.engines.table import (
    ByteRounding,
    Int16Rounding,
    ProjectionTable,
    Rounding,
    distinct,
)
from sentcnn.core.model.task import Task
from sentcnn.core.model.weights import Embedding, Layers
from sentcnn.core.native import kernels, product
from sentcnn.core.settings import Settings
from sentcnn.core.text.packed import FIRST_WORD_ID, Packed

# The size of a scorer's table of projections. It holds every word of a usual model, since real
# text soon has them all, and a full table has to begin again.
TABLE_BYTES = 144 << 20


class Gradients(NamedTuple):
    """The gradient of a batch's loss in each of the weights."""

    ids: np.ndarray  # [U]: the batch's distinct words, sorted
    words: np.ndarray  # [U, D]
    filters: np.ndarray  # [T, D]
    bias: np.ndarray  # [F]
    output: np.ndarray  # [C, F]
    output_bias: np.ndarray  # [C]


class LazyAdadelta:
    """Adadelta for one matrix, a few rows at a time, with the result of the dense method.

    A row without a gradient does not move, and its two running averages only decay. So it can wait,
    and take all that decay at its next use.
    """

    def __init__(self, weights: np.ndarray, settings: Settings, team: "kernels.Team") -> None:
        self._weights = np.atleast_2d(weights)
        self._squared_gradients = np.zeros(self._weights.shape, np.float32)
        self._squared_updates = np.zeros(self._weights.shape, np.float32)
        self._last_steps = np.zeros(len(self._weights), np.int64)
        self._all_rows = np.arange(len(self._weights), dtype=np.int32)
        self._steps = 0
        self._settings = settings
        self._team = team

    def step(
        self,
        gradient: np.ndarray,
        rate: float,
        rows: np.ndarray | None = None,
        weight_decay: float = 0,
    ) -> None:
        """Update the distinct `rows`, or all, and then multiply them by 1 - `weight_decay`."""
        self._steps += 1
        kernels.adadelta(
            self._weights,
            gradient,
            self._squared_gradients,
            self._squared_updates,
            self._all_rows if rows is None else rows,
            self._last_steps,
            self._steps,
            self._settings.rho,
            self._settings.epsilon,
            rate,
            1 - weight_decay,
            self._team,
        )


class NativeTrainer:
    """A `Trainer` with a hand-written backward pass. No result depends on the thread count."""

    def __init__(
        self,
        embedding: Embedding,
        layers: Layers,
        task: Task,
        settings: Settings,
        threads: int,
    ) -> None:
        self._vectors = embedding.vectors.copy()
        self._frozen = embedding.frozen
        self._layers = layers = copy.deepcopy(layers)
        self._task = task
        self._settings = settings
        self._widths = np.array(layers.widths, np.int32)
        self._team = team = kernels.new_team(threads)
        self._convolve = kernels.convolve_int8 if settings.int8_search else kernels.convolve
        self._index_of_id = np.zeros(len(self._vectors), np.int32)
        self._d_filters = np.empty_like(layers.filters)
        self._word_optimizer = LazyAdadelta(self._vectors, settings, team)
        self._filter_optimizer = LazyAdadelta(layers.filters, settings, team)
        self._bias_optimizer = LazyAdadelta(layers.bias, settings, team)
        self._output_optimizer = LazyAdadelta(layers.output, settings, team)
        self._output_bias_optimizer = LazyAdadelta(layers.output_bias, settings, team)

    def step(self, batch: Minibatch) -> float:
        loss, gradients = self.gradients(batch)
        self._update(gradients, batch.rate_scale)
        return loss

    def weights(self) -> tuple[np.ndarray, Layers]:
        return self._vectors, self._layers

    def gradients(self, batch: Minibatch) -> tuple[float, Gradients]:
        """The batch's loss, and its gradient in each of the weights."""
        layers, team = self._layers, self._team
        ids, tokens = self._distinct(batch.tokens)
        words = self._vectors.take(ids, axis=0)
        if self._frozen is not None:
            words += self._frozen.take(ids, axis=0)

        convolution = words, layers.filters, *tokens, self._widths
        peaks = np.empty(batch.dropout_mask.shape, np.float32)
        starts = np.empty(batch.dropout_mask.shape, np.int32)
        self._convolve(*convolution, peaks, starts, team)
        features = layers.activate(peaks)
        kept = features * batch.dropout_mask
        logits = product(kept, layers.output.T, team) + layers.output_bias
        loss, d_logits = loss_and_gradient(logits, batch, self._task)

        d_peaks = product(d_logits, layers.output, team)
        d_peaks *= batch.dropout_mask
        d_peaks *= 1 - features**2 if layers.activation == "tanh" else features > 0
        d_words = np.empty_like(words)
        kernels.backward(*convolution, peaks, starts, d_peaks, d_words, self._d_filters, team)
        return loss, Gradients(
            ids=ids,
            words=d_words,
            filters=self._d_filters,
            bias=d_peaks.sum(axis=0),
            output=product(d_logits.T, kept, team),
            output_bias=d_logits.sum(axis=0),
        )

    def _distinct(self, tokens: Packed) -> tuple[np.ndarray, Packed]:
        """The result of `tokens.distinct()`, but sooner, through a vocabulary-sized table."""
        ordered = np.sort(tokens.ids)
        is_first = np.ones(len(ordered), bool)
        np.not_equal(ordered[1:], ordered[:-1], out=is_first[1:])
        ids = ordered.compress(is_first)
        self._index_of_id.put(ids, np.arange(len(ids), dtype=np.int32))
        return ids, Packed(self._index_of_id.take(tokens.ids), tokens.bounds)

    def _update(self, gradients: Gradients, rate_scale: float) -> None:
        """Take an Adadelta step, then limit the norm of each class's output weights."""
        settings, output = self._settings, self._layers.output
        if settings.trains_vectors:
            first = gradients.ids.searchsorted(FIRST_WORD_ID)  # the unknown word stays zero
            vector_rate = rate_scale * settings.vector_rate
            self._word_optimizer.step(gradients.words[first:], vector_rate, gradients.ids[first:])
        rate = rate_scale * settings.learning_rate
        weight_decay = rate_scale * settings.weight_decay
        self._filter_optimizer.step(gradients.filters, rate, weight_decay=weight_decay)
        self._bias_optimizer.step(gradients.bias, rate)
        self._output_optimizer.step(gradients.output, rate)
        self._output_bias_optimizer.step(gradients.output_bias, rate)
        if settings.max_norm:
            lengths = np.sqrt((output**2).sum(axis=1, keepdims=True))
            output *= settings.max_norm / np.maximum(lengths, settings.max_norm)


class NativeScorer:
    """A `Scorer` that threads may share without locks."""

    tokens_at_once = 1 << 16  # so few that their words fit in the table

    def __init__(
        self,
        embedding: Embedding,
        layers: Layers,
        window_bounds: np.ndarray | None = None,
        tap_bounds: np.ndarray | None = None,
    ) -> None:
        """`features` needs `tap_bounds` for a table of bytes, or `window_bounds` for int16."""
        self._embedding, self._layers = embedding, layers
        self._widths = np.array(layers.widths, np.int32)
        self._rounding: Rounding
        if tap_bounds is not None:
            self._rounding = ByteRounding(layers, tap_bounds)
        elif window_bounds is not None:
            self._rounding = Int16Rounding(layers, window_bounds)
        else:
            return
        self._table = ProjectionTable(embedding, self._rounding, TABLE_BYTES)
        if len(self._table.values) > len(embedding):  # each call finds its tables out of the cache
            self.tokens_at_once = 1 << 18

    def features(self, tokens: Packed) -> np.ndarray:
        features = np.empty((tokens.row_count, len(self._layers.bias)), np.float32)
        table, lacking = self._table, np.empty_like(tokens.ids)
        arguments = (
            tokens.ids,
            tokens.bounds,
            self._widths,
            self._rounding.affine,
            features,
            lacking,
        )
        while count := kernels.pool_table(table.values, table.row_of_id, *arguments):
            if not table.add(lacking[:count]):  # other threads may go on reading the full table
                words = len(distinct(tokens.ids))
                table = ProjectionTable(self._embedding, self._rounding, TABLE_BYTES, words)
                table.add(tokens.ids)
                self._table = table
        return np.tanh(features) if self._layers.activation == "tanh" else features

    def logits(self, features: np.ndarray, layers: Layers) -> np.ndarray:
        return self._rounding.logits(features, layers)

    def windows(self, tokens: Packed) -> tuple[np.ndarray, np.ndarray]:
        """The features [B, F] in float32, and the token at which each one's window starts."""
        ids, local = tokens.distinct()
        words, layers = self._embedding.rows(ids), self._layers
        peaks = np.empty((tokens.row_count, len(layers.bias)), np.float32)
        starts = np.empty(peaks.shape, np.int32)
        kernels.convolve(words, layers.filters, *local, self._widths, peaks, starts)
        return layers.activate(peaks), starts
