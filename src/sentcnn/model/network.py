"""Kim's (2014) network in plain PyTorch, with the paper's equation numbers.

This is the definition. Both engines compute the same by quicker routes, and are tested against it.
A batch has B sentences, padded to L tokens.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sentcnn.model.linear import LinearTerm
from sentcnn.model.weights import Layers
from sentcnn.text.packed import PADDING_ID, Packed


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
        features = []
        biases = self.bias.chunk(len(self.widths))
        for h, w, b in zip(self.widths, self.filters, biases, strict=True):
            # (2), (3)  c_i = f(w . x_{i:i+h-1} + b), with h - 1 zero vectors at each end
            c = self.activation(functional.conv1d(x, w, b, padding=h - 1))  # [B, M, L + h - 1]
            # c^ = max c, over the windows that touch the sentence. An empty one keeps one window.
            windows = (lengths + h - 1).clamp(min=1)
            is_padding = torch.arange(c.shape[2], device=c.device) >= windows[:, None]
            features.append(c.masked_fill(is_padding[:, None], -torch.inf).max(dim=2).values)
        return torch.cat(features, dim=1)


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
        """Filtering two channels and adding the results equals filtering the channels' sum."""
        words = self.vectors(ids)
        return words if self.frozen is None else words + self.frozen(ids)

    def forward(self, ids: Tensor, dropout_mask: Tensor | float = 1.0) -> Tensor:
        """Token ids [B, L], as `Classifier.encode` gives them -> logits [B, C]."""
        ids = ids.gather(1, (ids == PADDING_ID).argsort(dim=1, stable=True))  # padding goes last
        is_token = ids != PADDING_ID
        lengths = is_token.sum(dim=1)

        # (1)  x = x_1 + x_2 + ... + x_n, where + joins the word vectors
        x = (self.embed(ids) * is_token[..., None]).transpose(1, 2)
        z = self.features(x, lengths)
        # (4), (5)  y = w . (z * r) + b, where r is the dropout mask
        logits = functional.linear(z * dropout_mask, self.output, self.output_bias)

        if self.linear is not None:
            tokens = Packed.from_lengths(ids[is_token].int().numpy(force=True), lengths.tolist())
            logits = logits + logits.new_tensor(self.linear.logits(tokens))
        return logits
