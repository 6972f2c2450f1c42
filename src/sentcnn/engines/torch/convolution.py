"""What `model.network.Features` computes, without padding and once for each distinct word.

The B sentences have N tokens, end to end, of U distinct words.
"""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from sentcnn.model.network import Features

_MAX_MODE = 2  # of torch.embedding_bag, which unlike the functional form also gives the argmax


def packed_features(
    module: Features, words: Tensor, tokens: Tensor, lengths: Tensor
) -> tuple[Tensor, Tensor]:
    """words [U, D], tokens [N] that index them, and lengths [B] -> the features [B, F], and the
    token at which each one's window starts."""
    arange = partial(torch.arange, device=words.device)
    sentence = arange(len(lengths)).repeat_interleave(lengths)
    words = functional.pad(words, (0, 0, 1, 0))  # word 0 is now a vector of zeros
    peaks, starts = [], []
    for width, filters in zip(module.widths, module.filters, strict=True):
        # Join the sentences with gaps of zeros, so that each window touches just one.
        gap = width - 1
        joined = tokens.new_zeros(len(tokens) + gap * (len(lengths) + 1) + 1)
        joined[arange(len(tokens)) + gap * (sentence + 1)] = tokens + 1
        # A window's product with a filter is the sum of its words' products with the filter's taps.
        products = torch.einsum("ud,mdk->ukm", words, filters).flatten(0, 1)
        windows = joined.unfold(0, width, 1) * width + arange(width)
        sums = functional.embedding_bag(windows, products, mode="sum")  # [windows, M]
        # Max over time. Each sentence's windows are a bag; the last window is a spare one.
        first = functional.pad((lengths + gap).cumsum(0), (1, 0))
        peak, _, _, best = torch.embedding_bag(sums, arange(len(sums)), first, mode=_MAX_MODE)
        peaks.append(peak[:-1])
        starts.append((best - first[:, None] - gap)[:-1])
    # ReLU and tanh both rise, so the bias and the activation can wait until after the max.
    return module.activation(torch.cat(peaks, 1) + module.bias), torch.cat(starts, 1)
