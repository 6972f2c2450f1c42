"""The network of `model/network.py`, trained with autograd on any device that torch has.

Texts go through it in small padded groups, so memory does not grow with the longest text.
"""

import dataclasses
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from sentcnn.core.engines import Minibatch, loss_and_gradient
from sentcnn.core.model.network import Features, Network
from sentcnn.core.model.task import Task
from sentcnn.core.model.weights import Embedding, Layers
from sentcnn.core.settings import Settings
from sentcnn.core.text.packed import FIRST_WORD_ID, Packed
from sentcnn.errors import SentCNNError

MAX_POSITIONS = 2048  # tokens and padding in one convolution
MAX_STORED_TOKENS = 8192  # a larger batch recomputes its activations in the backward pass


def check_device(device: str) -> None:
    """Refuse a device that this installation of torch cannot use."""
    try:
        torch.zeros(1, device=device).item()
    except Exception as error:  # each back end fails in its own way
        raise SentCNNError(
            f"torch cannot use the device {device!r} here. Use cpu, or a torch built for it."
        ) from error


class TorchTrainer:
    """A `Trainer` for `Network`, with torch's Adadelta."""

    def __init__(
        self,
        embedding: Embedding,
        layers: Layers,
        task: Task,
        settings: Settings,
        device: str,
        threads: int,
    ) -> None:
        torch.set_num_threads(threads)
        self._layers, self._task, self._settings = layers, task, settings
        self._device = device
        self.network = network = Network(embedding.vectors, embedding.frozen, layers).to(device)
        self._word_optimizer = LazyAdadelta(network.vectors.weight.requires_grad_(False), settings)
        dense = [weights for weights in network.parameters() if weights.requires_grad]
        self._optimizer = torch.optim.Adadelta(dense, rho=settings.rho, eps=settings.epsilon)

    def step(self, batch: Minibatch) -> float:
        settings, network = self._settings, self.network
        loss, ids, d_words = self.gradients(batch)
        self._optimizer.param_groups[0]["lr"] = batch.rate_scale * settings.learning_rate
        self._optimizer.step()
        with torch.no_grad():
            if d_words is not None:
                is_word = ids >= FIRST_WORD_ID  # the unknown word stays zero
                vector_rate = batch.rate_scale * settings.vector_rate
                self._word_optimizer.step(d_words[is_word], vector_rate, ids[is_word])
            for weights in network.features.filters:
                weights.mul_(1 - batch.rate_scale * settings.weight_decay)
            if settings.max_norm:
                network.output.renorm_(2, 0, settings.max_norm)
        return loss

    def weights(self) -> tuple[np.ndarray, Layers]:
        network = self.network
        taps = [filters.permute(2, 0, 1).flatten(0, 1) for filters in network.features.filters]
        tensors = {
            "filters": torch.cat(taps),
            "bias": network.features.bias,
            "output": network.output,
            "output_bias": network.output_bias,
        }
        arrays: dict = {name: tensor.numpy(force=True) for name, tensor in tensors.items()}
        return network.vectors.weight.numpy(force=True), dataclasses.replace(self._layers, **arrays)

    def gradients(self, batch: Minibatch) -> tuple[float, Tensor, Tensor | None]:
        """The loss, the ids of the batch's distinct words [U] and their vectors' gradient [U, D].

        That gradient is None for static vectors. The layers get theirs in `.grad`.
        """
        network, to_device = self.network, partial(torch.tensor, device=self._device)
        distinct_ids, tokens = batch.tokens.distinct()
        ids = to_device(distinct_ids)
        words = network.embed(ids).requires_grad_(self._settings.trains_vectors)
        self._optimizer.zero_grad()
        with _exact_convolutions(words.device):
            features, _ = _best_windows(network.features, words, tokens)
            logits = network.classify(features, to_device(batch.dropout_mask))
            loss, d_logits = loss_and_gradient(logits.numpy(force=True), batch, self._task)
            logits.backward(to_device(d_logits))
        return loss, ids, words.grad


class LazyAdadelta:
    """torch's Adadelta on a few rows of a matrix at a time, with the result of the dense method.

    A row without a gradient does not move, and its two running averages only decay. So it takes all
    that decay at its next use, and a step's cost does not grow with the vocabulary.
    """

    def __init__(self, weights: Tensor, settings: Settings) -> None:
        self._weights, self._settings = weights, settings
        self._averages = {name: torch.zeros_like(weights) for name in ("square_avg", "acc_delta")}
        self._last_steps = weights.new_zeros(len(weights), dtype=torch.int64)
        self._steps = 0

    def step(self, gradient: Tensor, rate: float, rows: Tensor) -> None:
        """Update the distinct `rows` [U] from their `gradient` [U, D]."""
        rho, epsilon = self._settings.rho, self._settings.epsilon
        decay = rho ** (self._steps - self._last_steps[rows, None])
        averages = {name: decay * average[rows] for name, average in self._averages.items()}
        weights = self._weights[rows]
        weights.grad = gradient
        optimizer = torch.optim.Adadelta([weights], rate, rho, epsilon)
        optimizer.state[weights] = {"step": torch.zeros(()), **averages}
        optimizer.step()

        self._steps += 1
        self._last_steps[rows] = self._steps
        self._weights[rows] = weights
        for name, average in averages.items():
            self._averages[name][rows] = average


class TorchScorer:
    """A `Scorer` for where the C extension is not built or not wanted."""

    tokens_at_once = 1 << 15

    def __init__(self, embedding: Embedding, layers: Layers, device: str = "cpu") -> None:
        self._embedding, self._device = embedding, device
        self._features = Features(layers).to(device)

    def features(self, tokens: Packed) -> np.ndarray:
        return self.windows(tokens)[0]

    def logits(self, features: np.ndarray, layers: Layers) -> np.ndarray:
        return layers.logits(features)

    @torch.no_grad()
    def windows(self, tokens: Packed) -> tuple[np.ndarray, np.ndarray]:
        ids, tokens = tokens.distinct()
        words = torch.as_tensor(self._embedding.rows(ids), device=self._device)
        with _exact_convolutions(words.device):
            features, starts = _best_windows(self._features, words, tokens)
        return features.cpu().numpy(), starts.cpu().numpy()


def _best_windows(module: Features, words: Tensor, tokens: Packed) -> tuple[Tensor, Tensor]:
    """`module.best_windows` for texts of any lengths, whose `tokens` index `words` [U, D]."""
    to_device = partial(torch.as_tensor, device=words.device)
    words = functional.pad(words, (0, 0, 1, 0))  # row 0 is now the zero vector of padding
    tokens = Packed(tokens.ids + 1, tokens.bounds)
    margin = max(module.widths) - 1

    def convolve(ids: Tensor, lengths: Tensor, start: int) -> tuple[Tensor, Tensor]:
        """The best of the windows that touch MAX_POSITIONS tokens from `start` on."""
        left = max(start - margin, 0)
        x = functional.embedding(ids[:, left : start + MAX_POSITIONS + margin], words).mT
        lengths = (lengths - start).clamp(max=MAX_POSITIONS)
        features, starts = module.best_windows(x.contiguous(), lengths, start - left)
        return features, left + starts

    recompute = torch.is_grad_enabled() and len(tokens.ids) > MAX_STORED_TOKENS
    run = partial(checkpoint, convolve, use_reentrant=False) if recompute else convolve
    features = words.new_empty(tokens.row_count, len(module.bias))
    starts = torch.empty_like(features, dtype=torch.int64)
    for rows in _group_by_length(tokens.lengths, margin):
        group = tokens.take(rows)
        ids, lengths = to_device(group.padded()), to_device(group.lengths)
        # A text over MAX_POSITIONS is alone in its group, and is convolved in slices.
        slices = [run(ids, lengths, start) for start in range(0, ids.shape[1], MAX_POSITIONS)]
        slice_features, slice_starts = map(torch.stack, zip(*slices, strict=True))  # [slices, B, F]
        features[rows], best_slice = slice_features.max(dim=0)
        starts[rows] = slice_starts.gather(0, best_slice[None])[0]
    return features, starts


def _group_by_length(lengths: np.ndarray, margin: int) -> Iterator[np.ndarray]:
    """The row numbers in groups, each of which is one row or fits in MAX_POSITIONS when padded.

    A convolution adds `margin` positions to each row. Padding is at most a third of a group.
    """
    rows = np.argsort(-lengths, kind="stable")
    while len(rows):
        widest = max(1, lengths[rows[0]] + margin)
        group = rows[: max(1, MAX_POSITIONS // widest)]
        group = group[lengths[group] + margin >= widest * 2 // 3]
        yield group
        rows = rows[len(group) :]


def _exact_convolutions(device: torch.device) -> AbstractContextManager[None]:
    """By default cuDNN rounds float32 to TF32, and may give other sums on each run."""
    if device.type != "cuda":
        return nullcontext()
    return torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
