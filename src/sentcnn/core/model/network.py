"""Kim's (2014) network in plain PyTorch, with the paper's equation numbers.

This is the definition. The torch engine runs it, and the native engine is tested against it.
A batch has B sentences, padded to L tokens.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sentcnn.core.linear.term import LinearTerm
from sentcnn.core.model.weights import Layers
from sentcnn.core.text.packed import PADDING_ID, Packed
from sentcnn.core.text.passages import Passages


class Features(nn.Module):
    """Convolution and max-over-time pooling."""

    def __init__(self, layers: Layers) -> None:
        super().__init__()
        self.widths = layers.widths
        self.filters = nn.ParameterList(map(torch.from_numpy, layers.convolutions()))  # [M, D, h]
        self.bias = nn.Parameter(torch.tensor(layers.bias))  # [F]
        self.activation = nn.Tanh() if layers.activation == "tanh" else nn.ReLU()

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        """Word vectors [B, D, L] and the sentences' lengths [B] -> features [B, F]."""
        return self.best_windows(x, lengths)[0]

    def best_windows(self, x: Tensor, lengths: Tensor, first: int = 0) -> tuple[Tensor, Tensor]:
        """The features [B, F], and the position in `x` at which each one's window starts [B, F].

        The sentences begin at position `first`, so that `x` can be a slice of a longer text with
        its neighbouring words on both sides.
        """
        features, starts = [], []
        biases = self.bias.chunk(len(self.widths))
        for h, w, b in zip(self.widths, self.filters, biases, strict=True):
            # (2), (3)  c_i = f(w . x_{i:i+h-1} + b), with h - 1 zero vectors at each end
            c = self.activation(functional.conv1d(x, w, b, padding=h - 1))  # [B, M, L + h - 1]
            # c^ = max c, over the windows that touch the sentence. An empty one keeps one window.
            windows = (lengths + h - 1).clamp(min=1)
            i = torch.arange(c.shape[2], device=c.device) - first
            is_outside = (i < 0) | (i >= windows[:, None])
            c_max, argmax = c.masked_fill(is_outside[:, None], -torch.inf).max(dim=2)
            features.append(c_max)
            starts.append(argmax - (h - 1))
        return torch.cat(features, dim=1), torch.cat(starts, dim=1)


class Network(nn.Module):
    """Word vectors, features and the output layer."""

    def __init__(
        self,
        vectors: np.ndarray,
        frozen: np.ndarray | None,
        layers: Layers,
        linear: LinearTerm | None = None,
    ) -> None:
        super().__init__()
        self.vectors = nn.Embedding.from_pretrained(torch.tensor(vectors), freeze=False)
        self.frozen = None if frozen is None else nn.Embedding.from_pretrained(torch.tensor(frozen))
        self.features = Features(layers)
        self.output = nn.Parameter(torch.tensor(layers.output))  # [C, F]
        self.output_bias = nn.Parameter(torch.tensor(layers.output_bias))  # [C]
        self.linear = linear  # not in the paper: a fixed term, which gradients do not reach

    def embed(self, ids: Tensor) -> Tensor:
        """Token ids -> word vectors. Two channels are added, since a filter is linear in them."""
        words = self.vectors(ids)
        return words if self.frozen is None else words + self.frozen(ids)

    def classify(self, z: Tensor, dropout_mask: Tensor | float = 1.0) -> Tensor:
        """Features [B, F] -> logits [B, C]."""
        # (4), (5)  y = w . (z * r) + b, where r is the dropout mask
        return functional.linear(z * dropout_mask, self.output, self.output_bias)

    def forward(self, ids: Tensor, dropout_mask: Tensor | float = 1.0) -> Tensor:
        """Token ids [B, L], as `Classifier.encode` gives them -> logits [B, C]."""
        ids = ids.gather(1, (ids == PADDING_ID).argsort(dim=1, stable=True))  # padding goes last
        is_token = ids != PADDING_ID
        lengths = is_token.sum(dim=1)

        # (1)  x = x_1 + x_2 + ... + x_n, where + joins the word vectors
        x = (self.embed(ids) * is_token[..., None]).transpose(1, 2)
        z = self.features(x, lengths)
        logits = self.classify(z, dropout_mask)
        return logits if self.linear is None else logits + self._linear_logits(ids, logits)

    def _linear_logits(self, ids: Tensor, like: Tensor) -> Tensor:
        assert self.linear
        return like.new_tensor(self.linear.logits(_packed(ids)))


class PassageNetwork(Network):
    """Not in the paper: a long text's logits are a weighted mean of its passages'."""

    passages: Passages
    temperature = 1.0  # by which the output layer has been divided

    def forward(self, ids: Tensor, dropout_mask: Tensor | float = 1.0) -> Tensor:
        tokens = _packed(ids)
        cut = self.passages.cut(tokens.lengths)
        texts, rows = ids.new_tensor(cut.texts), ids.new_tensor(cut.of(tokens).padded())
        if isinstance(dropout_mask, Tensor):
            dropout_mask = dropout_mask[texts]
        logits = super().forward(rows, dropout_mask)  # [passages, C]
        network = logits if self.linear is None else logits - self._linear_logits(rows, logits)
        weights = self.passages.weights(cut, self.temperature * network.numpy(force=True))
        shares = logits.new_tensor(weights / np.bincount(cut.texts, weights)[cut.texts])
        sums = logits.new_zeros(len(ids), logits.shape[1])
        return sums.index_add(0, texts, shares[:, None] * logits)


def _packed(ids: Tensor) -> Packed:
    is_token = ids != PADDING_ID
    return Packed.from_lengths(ids[is_token].int().numpy(force=True), is_token.sum(dim=1).tolist())
