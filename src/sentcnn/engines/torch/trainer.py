"""A training step with autograd, on any device that torch has."""

import dataclasses

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sentcnn.engines.interface import Batch
from sentcnn.engines.torch.convolution import packed_features
from sentcnn.errors import SentCNNError
from sentcnn.model.network import Features, Network
from sentcnn.model.weights import Embedding, Layers
from sentcnn.settings import Settings
from sentcnn.text.packed import FIRST_WORD_ID


def check_device(device: str) -> None:
    """Refuse a device that torch lacks, or on which it cannot take a training step."""
    try:
        torch.zeros(1, device=device).item()
    except Exception as error:  # each back end fails in its own way
        raise SentCNNError(
            f"torch cannot use the device {device!r} here. Use cpu, or a torch built for it."
        ) from error
    try:
        _try_convolution(device)
    except RuntimeError as error:  # NotImplementedError is one
        raise SentCNNError(
            f"torch {torch.__version__} cannot run the network on {device!r}: it needs "
            "embedding_bag, which mps has from torch 2.10 on. Upgrade torch, or use cpu."
        ) from error


def _try_convolution(device: str) -> None:
    """Run the smallest convolution forward and backward."""
    ones = np.ones((1, 1), np.float32)
    module = Features(Layers((1,), "relu", ones, ones[0], ones, ones[0])).to(device)
    words = torch.ones(1, 1, device=device, requires_grad=True)
    tokens, lengths = torch.tensor([0], device=device), torch.tensor([1], device=device)
    features, _ = packed_features(module, words, tokens, lengths)
    features.sum().backward()


class TorchTrainer:
    def __init__(
        self,
        embedding: Embedding,
        layers: Layers,
        multi_label: bool,
        settings: Settings,
        device: str,
        threads: int,
    ) -> None:
        torch.set_num_threads(threads)
        self._layers, self._multi_label, self._settings = layers, multi_label, settings
        self._device = device
        self.network = network = Network(embedding.vectors, embedding.frozen, layers).to(device)
        vectors = network.vectors.weight.requires_grad_(False)  # `_update_words` trains these
        dense = [weights for weights in network.parameters() if weights.requires_grad]
        self._optimizer = torch.optim.Adadelta(dense, rho=settings.rho, eps=settings.epsilon)
        self._squared_gradients = torch.zeros_like(vectors)
        self._squared_updates = torch.zeros_like(vectors)
        self._last_step = vectors.new_zeros(len(vectors), dtype=torch.int64)
        self._steps = 0

    def step(self, batch: Batch) -> float:
        settings, network = self._settings, self.network
        loss, ids, d_words = self.gradients(batch)
        self._steps += 1
        self._optimizer.param_groups[0]["lr"] = batch.rate_scale * settings.learning_rate
        self._optimizer.step()
        with torch.no_grad():
            if d_words is not None:
                real = ids >= FIRST_WORD_ID  # the unknown word stays zero
                self._update_words(
                    ids[real], d_words[real], batch.rate_scale * settings.vector_rate
                )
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

    def gradients(self, batch: Batch) -> tuple[float, Tensor, Tensor | None]:
        """The loss, the distinct words and their gradient. The layers get theirs in `.grad`."""
        distinct, text = batch.tokens.distinct()
        arrays = distinct, text.ids, text.lengths, batch.targets, batch.weights, batch.dropout_mask
        ids, tokens, lengths, targets, weights, mask = (
            torch.tensor(a, device=self._device) for a in arrays
        )
        words = self.network.embed(ids).requires_grad_(self._settings.trains_vectors)
        features, _ = packed_features(self.network.features, words, tokens, lengths)
        logits = functional.linear(features * mask, self.network.output, self.network.output_bias)
        if self._multi_label:
            losses = functional.binary_cross_entropy_with_logits(
                logits, targets, reduction="none"
            ).sum(1)
        else:
            losses = functional.cross_entropy(logits, targets, reduction="none")
        loss = (losses * weights).mean()
        self._optimizer.zero_grad()
        loss.backward()
        return loss.item(), ids, words.grad

    def _update_words(self, rows: Tensor, gradient: Tensor, rate: float) -> None:
        """Adadelta on these rows alone, after the decay of the steps that each has sat out."""
        rho, epsilon = self._settings.rho, self._settings.epsilon
        decay = rho ** (self._steps - 1 - self._last_step[rows, None])
        squared_gradients = rho * decay * self._squared_gradients[rows] + (1 - rho) * gradient**2
        squared_updates = decay * self._squared_updates[rows]
        change = ((squared_updates + epsilon) / (squared_gradients + epsilon)).sqrt() * gradient
        self._squared_gradients[rows] = squared_gradients
        self._squared_updates[rows] = rho * squared_updates + (1 - rho) * change**2
        self._last_step[rows] = self._steps
        self.network.vectors.weight[rows] -= rate * change
