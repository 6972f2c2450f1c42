"""From logits to probabilities, and the loss."""

import numpy as np


def to_probabilities(logits: np.ndarray, multi_label: bool) -> np.ndarray:
    """A sigmoid for each label, or a softmax over them."""
    if multi_label:
        return np.exp(-np.logaddexp(0, -logits))
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def cross_entropy(logits: np.ndarray, targets: np.ndarray, multi_label: bool) -> np.ndarray:
    """Each row's loss [B]. Its gradient in the logits is the probabilities minus the targets."""
    if multi_label:
        return (np.logaddexp(0, logits) - targets * logits).sum(axis=1)
    shifted = logits - logits.max(axis=1, keepdims=True)
    return np.log(np.exp(shifted).sum(axis=1)) - (targets * shifted).sum(axis=1)


def best_temperature(logits: np.ndarray, targets: np.ndarray, multi_label: bool) -> float:
    """The divisor of the logits that gives the least loss, from 1/50 to 50."""
    low, high = 1 / 50, 50.0
    for _ in range(16):  # the loss is convex in 1 / temperature: bisect on its slope
        middle = (low * high) ** 0.5
        errors = to_probabilities(logits / middle, multi_label) - targets
        low, high = (middle, high) if (errors * logits).sum() > 0 else (low, middle)
    return middle
