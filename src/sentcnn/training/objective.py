"""The loss, in NumPy."""

import numpy as np


def cross_entropy(logits: np.ndarray, targets: np.ndarray, multi_label: bool) -> np.ndarray:
    """Each row's loss [B]. Its gradient in the logits is the probabilities minus the targets."""
    if multi_label:
        return (np.logaddexp(0, logits) - targets * logits).sum(axis=1)
    shifted = logits - logits.max(axis=1, keepdims=True)
    return np.log(np.exp(shifted).sum(axis=1)) - (targets * shifted).sum(axis=1)
