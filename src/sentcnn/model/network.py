"""Kim's network in plain PyTorch: the definition that the native engine is tested against.

The B sentences have N tokens, end to end, of U distinct words. Equation numbers are the paper's.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sentcnn.model.ngrams import NGrams
from sentcnn.model.weights import Layers
from sentcnn.text.packed import PADDING_ID, Packed

_MAX = 2  # torch.embedding_bag's number for that mode


class Features(nn.Module):
    """Convolution, activation and max over time: equations 1 to 3."""

    def __init__(self, layers: Layers) -> None:
        super().__init__()
        self.widths = layers.widths
        self.filters = nn.ParameterList(map(torch.from_numpy, layers.convolutions()))
        self.bias = nn.Parameter(torch.tensor(layers.bias))
        self.activation = nn.Tanh() if layers.activation == "tanh" else nn.ReLU()

    def forward(self, words: Tensor, tokens: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """words [U, D], and tokens [N] that index them -> features [B, F], and the token at which
        each one's window starts."""
        count = partial(torch.arange, device=words.device)
        sentence = count(len(lengths)).repeat_interleave(lengths)
        words = functional.pad(words, (0, 0, 1, 0))  # word 0 is now a vector of zeros
        peaks, starts = [], []
        for width, filters in zip(self.widths, self.filters, strict=True):
            # (1) Join the sentences with gaps of zeros, so that each window touches just one.
            gap = width - 1
            strip = tokens.new_zeros(len(tokens) + gap * (len(lengths) + 1) + 1)
            strip[count(len(tokens)) + gap * (sentence + 1)] = tokens + 1
            # (2), (3) A window's product with a filter is the sum of its words' products with the
            # filter's taps. Those are computed once for each distinct word.
            products = torch.einsum("ud,mdk->ukm", words, filters).flatten(0, 1)
            windows = strip.unfold(0, width, 1) * width + count(width)
            sums = functional.embedding_bag(windows, products, mode="sum")  # [windows, M]
            # Max over time. Each sentence's windows are a bag; the last window is a spare one.
            first = functional.pad((lengths + gap).cumsum(0), (1, 0))
            peak, _, _, best = torch.embedding_bag(sums, count(len(sums)), first, mode=_MAX)
            peaks.append(peak[:-1])
            starts.append((best - first[:, None] - gap)[:-1])
        # Both activations rise, so the bias and activation of (2) can wait until after the max.
        return self.activation(torch.cat(peaks, 1) + self.bias), torch.cat(starts, 1)


class Network(nn.Module):
    """Word vectors, features and the output layer."""

    def __init__(
        self,
        vectors: np.ndarray,
        frozen: np.ndarray | None,
        layers: Layers,
        ngrams: NGrams | None = None,
    ) -> None:
        super().__init__()
        self.ngrams = ngrams  # a fixed term, which gradients do not reach
        self.vectors = nn.Embedding.from_pretrained(torch.tensor(vectors), freeze=False)
        self.frozen = None if frozen is None else nn.Embedding.from_pretrained(torch.tensor(frozen))
        self.features = Features(layers)
        self.output = nn.Parameter(torch.tensor(layers.output))
        self.output_bias = nn.Parameter(torch.tensor(layers.output_bias))

    def embed(self, tokens: Tensor) -> Tensor:
        """Filtering two channels and adding the results equals filtering the channels' sum."""
        words = self.vectors(tokens)
        return words if self.frozen is None else words + self.frozen(tokens)

    def classify(
        self, words: Tensor, tokens: Tensor, lengths: Tensor, mask: Tensor | float = 1.0
    ) -> Tensor:
        """Logits [B, C]: equation 4, or with a dropout mask [B, F], equation 5."""
        features, _ = self.features(words, tokens, lengths)
        return functional.linear(features * mask, self.output, self.output_bias)

    def forward(self, ids: Tensor) -> Tensor:
        """Padded ids [B, longest], as `Classifier.encode` gives them -> logits [B, C]."""
        present = ids != PADDING_ID
        tokens, lengths = ids[present], present.sum(1)
        distinct, places = tokens.unique(return_inverse=True)
        logits = self.classify(self.embed(distinct), places, lengths)
        if self.ngrams:
            text = Packed(tokens.numpy(force=True), np.cumsum([0, *lengths.tolist()]))
            logits = logits + logits.new_tensor(self.ngrams.logits(text))
        return logits
