"""A training step on the C kernels. docs/speed.md explains why it is quick."""

import copy
from functools import partial
from typing import NamedTuple

import numpy as np

from sentcnn.engines.interface import Batch
from sentcnn.model.loss import cross_entropy, to_probabilities
from sentcnn.model.weights import Embedding, Layers
from sentcnn.native import kernels, new_queue, product
from sentcnn.settings import Settings
from sentcnn.system.threads import Team
from sentcnn.text.packed import FIRST_WORD_ID


class Gradients(NamedTuple):
    ids: np.ndarray  # [U]: the batch's distinct words
    words: np.ndarray  # [U, D]
    filters: np.ndarray
    bias: np.ndarray
    output: np.ndarray
    output_bias: np.ndarray


class LazyAdadelta:
    """Adadelta for one matrix, a few rows at a time, with the result of the dense method.

    A row without a gradient does not move, and its two running averages only decay. So it can wait,
    and take all that decay at its next use.
    """

    def __init__(self, weights: np.ndarray, settings: Settings) -> None:
        self._weights = np.atleast_2d(weights)
        self._squares, self._moves = np.zeros((2, *self._weights.shape), np.float32)
        self._last_step = np.zeros(len(self._weights), np.int64)
        self._rho, self._epsilon = settings.rho, settings.epsilon
        self.all_rows = np.arange(len(self._weights), dtype=np.int32)

    def update(self, step: int, rows: np.ndarray, gradient: np.ndarray, rate: float) -> None:
        decays = (self._rho ** (step - 1 - self._last_step[rows])).astype(np.float32)
        self._last_step[rows] = step
        state = self._squares, self._moves
        kernels.adadelta(
            self._weights, gradient, *state, rows, decays, self._rho, self._epsilon, rate
        )


class NativeTrainer:
    def __init__(
        self,
        embedding: Embedding,
        layers: Layers,
        multi_label: bool,
        settings: Settings,
        threads: int,
    ) -> None:
        self._vectors, self._frozen = embedding.vectors.copy(), embedding.frozen
        self._layers = layers = copy.deepcopy(layers)
        self._multi_label, self._settings = multi_label, settings
        self._widths = np.array(layers.widths, np.int32)
        self._team = Team(threads)
        size = layers.filters.shape[1]
        share = 32 * -(-size // (32 * threads))  # whole vectors for the backward kernel
        self._columns = [slice(first, first + share) for first in range(0, size, share)]
        self._steps = 0
        self._d_filters = np.empty_like(layers.filters)
        self._word_optimizer = LazyAdadelta(self._vectors, settings)
        dense = layers.filters, layers.bias, layers.output, layers.output_bias
        self._layer_optimizers = [LazyAdadelta(weights, settings) for weights in dense]

    def step(self, batch: Batch) -> float:
        loss, gradients = self.gradients(batch)
        self._update(gradients, batch.rate_scale)
        return loss

    def weights(self) -> tuple[np.ndarray, Layers]:
        return self._vectors, self._layers

    def gradients(self, batch: Batch) -> tuple[float, Gradients]:
        layers, widths = self._layers, self._widths
        ids, text = batch.tokens.distinct()
        words = self._vectors.take(ids, axis=0)
        if self._frozen is not None:
            words += self._frozen.take(ids, axis=0)
        peaks, starts = (
            np.empty_like(batch.dropout_mask),
            np.empty(batch.dropout_mask.shape, np.int32),
        )
        forward = partial(
            kernels.convolve, words, layers.filters, *text, widths, peaks, starts, new_queue()
        )
        self._team.run([forward] * self._team.size)
        features = layers.activate(peaks)
        kept = features * batch.dropout_mask
        logits = layers.logits(kept)
        shares = batch.weights / np.float32(len(logits))
        loss = float((cross_entropy(logits, batch.targets, self._multi_label) * shares).sum())

        d_logits = (to_probabilities(logits, self._multi_label) - batch.targets) * shares[:, None]
        slope = 1 - features**2 if layers.activation == "tanh" else features > 0
        d_peaks = product(d_logits, layers.output) * batch.dropout_mask * slope
        d_words, d_filters = np.empty_like(words), self._d_filters

        def backward(columns: slice) -> None:  # by vector column, so no two threads add to one sum
            inputs = words[:, columns], layers.filters[:, columns], *text, widths, starts
            kernels.backward(*inputs, d_peaks, d_words[:, columns], d_filters[:, columns])

        self._team.run([partial(backward, columns) for columns in self._columns])
        head = d_peaks.sum(axis=0), product(d_logits.T, kept), d_logits.sum(axis=0)
        return loss, Gradients(ids, d_words, d_filters, *head)

    def _update(self, gradients: Gradients, rate_scale: float) -> None:
        settings, layers = self._settings, self._layers
        self._steps += 1
        rate, shrink = (
            rate_scale * settings.learning_rate,
            np.float32(1 - rate_scale * settings.weight_decay),
        )

        def update_words() -> None:
            real = np.searchsorted(gradients.ids, FIRST_WORD_ID)  # the unknown word stays zero
            rows, gradient = gradients.ids[real:], gradients.words[real:]
            self._word_optimizer.update(
                self._steps, rows, gradient, rate_scale * settings.vector_rate
            )

        def update_layers() -> None:
            for optimizer, gradient in zip(self._layer_optimizers, gradients[2:], strict=True):
                optimizer.update(self._steps, optimizer.all_rows, gradient, rate)
            if settings.weight_decay:
                layers.filters[:] *= shrink
            if settings.max_norm:
                lengths = np.sqrt((layers.output**2).sum(axis=1, keepdims=True))
                layers.output[:] *= settings.max_norm / np.maximum(lengths, settings.max_norm)

        self._team.run(
            [update_layers, update_words] if settings.trains_vectors else [update_layers]
        )
