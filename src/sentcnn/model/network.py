"""Kim's network in plain PyTorch: the definition that the native engine is tested against.

N is the tokens of all B sentences, end to end. The equation numbers are the paper's.
"""

import numpy as np
import torch
from torch import Tensor, nn

from sentcnn.model.ngrams import NGrams
from sentcnn.model.weights import Layers
from sentcnn.text.packed import PADDING, Packed


class Features(nn.Module):
    """Convolution, activation and max over time: equations 1 to 3."""

    def __init__(self, layers: Layers) -> None:
        super().__init__()
        self.widths = layers.widths
        self.filters = nn.ParameterList(map(torch.from_numpy, layers.convolutions()))
        self.bias = nn.Parameter(torch.tensor(layers.bias))
        self.activation = nn.Tanh() if layers.activation == "tanh" else nn.ReLU()

    def forward(self, words: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """words [N, D] -> features [B, F], and the token at which each one's window starts."""
        # (1) Join the sentences in one strip, with gaps of zeros that no window reaches across.
        gap, count = max(self.widths), len(lengths)
        numbers = torch.arange(1, count + 1, device=words.device)
        sentence = numbers.repeat_interleave(lengths)
        place = torch.arange(len(words), device=words.device) + gap * sentence
        size = len(words) + gap * (count + 1)
        strip = words.new_zeros(size, words.shape[1]).index_copy(0, place, words)
        owner = numbers.new_zeros(size).index_copy(0, place, sentence)  # 0 in the gaps

        peaks, starts = [], []
        for width, filters in zip(self.widths, self.filters, strict=True):
            sums = torch.conv1d(strip.T, filters).T  # (2), (3): [windows, M]
            best = _first_best(sums.detach(), owner.unfold(0, width, 1).amax(1), count)
            peaks.append(sums.gather(0, best))
            starts.append(best)
        first_token = lengths.cumsum(0) - lengths + gap * numbers
        # Both activations rise, so the bias and activation of (2) can wait until after the max.
        features = self.activation(torch.cat(peaks, 1) + self.bias)
        return features, torch.cat(starts, 1) - first_token[:, None]


def _first_best(sums: Tensor, owner: Tensor, count: int) -> Tensor:
    """[B, M]: each sentence's first best window. An empty one gets window 0, which is all zeros."""
    groups = owner[:, None].expand_as(sums)
    empty = sums.new_zeros(count + 1, sums.shape[1])
    peaks = empty.scatter_reduce(0, groups, sums, "amax", include_self=False)
    windows = torch.arange(len(sums), device=sums.device)[:, None]
    ties = torch.where(sums < peaks[owner], len(sums), windows)
    return empty.long().scatter_reduce(0, groups, ties, "amin", include_self=False)[1:]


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

    def classify(self, words: Tensor, lengths: Tensor, mask: Tensor | float = 1.0) -> Tensor:
        """words [N, D] -> logits [B, C]: equation 4, or with a dropout mask [B, F], equation 5."""
        features, _ = self.features(words, lengths)
        return nn.functional.linear(features * mask, self.output, self.output_bias)

    def forward(self, ids: Tensor) -> Tensor:
        """Padded ids [B, longest], as `Classifier.encode` gives them -> logits [B, C]."""
        present = ids != PADDING
        tokens, lengths = ids[present], present.sum(1)
        logits = self.classify(self.embed(tokens), lengths)
        if self.ngrams:
            text = Packed(tokens.numpy(force=True), np.cumsum([0, *lengths.tolist()]))
            logits = logits + logits.new_tensor(self.ngrams.logits(text))
        return logits
