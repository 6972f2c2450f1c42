"""Two engines run and train the same network: `native` on the CPU, and `torch` on any device.

This module has what they share, and chooses between them. Only the chosen one is imported.
`native/kernels.h` defines the size letters: B texts, F filters, C classes and so on.
"""

from typing import NamedTuple, Protocol

import numpy as np

import sentcnn.core.native
from sentcnn.core.model.task import Task
from sentcnn.core.model.weights import Embedding, Layers
from sentcnn.core.settings import ENGINES, Settings
from sentcnn.core.text.packed import Packed
from sentcnn.errors import SentCNNError, import_dependency
from sentcnn.system.listener import Listener
from sentcnn.system.threads import thread_count


class Scorer(Protocol):
    """Computes the network's pooled features, with fixed weights."""

    tokens_at_once: int  # the most tokens that callers should pass in one call, to bound memory

    def features(self, tokens: Packed) -> np.ndarray:
        """Token ids -> the features [B, F], which may be rounded for speed."""

    def logits(self, features: np.ndarray, layers: Layers) -> np.ndarray:
        """Features [B, F] -> logits [B, C] by the output weights of `layers`, rounded likewise."""

    def windows(self, tokens: Packed) -> tuple[np.ndarray, np.ndarray]:
        """Token ids -> the float32 features [B, F], and where each one's window starts [B, F]."""


class Minibatch(NamedTuple):
    """The whole input of a training step, so that both engines take the same step."""

    tokens: Packed
    targets: np.ndarray  # float32 [B, C]: the probabilities to aim for
    weights: np.ndarray  # float32 [B]: how much each row counts
    dropout_mask: np.ndarray  # float32 [B, F]: 0 for a dropped feature, else 1
    rate_scale: float  # multiplies the learning rates and the weight decay


class Trainer(Protocol):
    """Owns a copy of the weights and the optimiser's state."""

    def step(self, batch: Minibatch) -> float:
        """Update the weights from one batch, and return the batch's loss."""

    def weights(self) -> tuple[np.ndarray, Layers]:
        """The trained word vectors and the layers. Later steps may change these arrays."""


def loss_and_gradient(logits: np.ndarray, batch: Minibatch, task: Task) -> tuple[float, np.ndarray]:
    """The batch's mean weighted loss, and its gradient in the logits [B, C]."""
    row_weights = batch.weights / np.float32(len(logits))
    loss = float((task.losses(logits, batch.targets) * row_weights).sum())
    return loss, (task.link(logits) - batch.targets) * row_weights[:, None]


class Hardware(NamedTuple):
    """Where training runs."""

    engine: str  # native or torch
    device: str
    threads: int


def choose_engine(engine: str, device: str, listener: Listener) -> str:
    """Turn `auto` into `native` or `torch`, and refuse what cannot run."""
    remedy = "Install a C compiler and reinstall sentcnn"
    if engine not in ENGINES:
        raise SentCNNError(f"engine must be auto, native or torch, not {engine!r}")
    if engine == "native" and device != "cpu":
        raise SentCNNError(
            f"the native engine runs on the CPU only. Use --engine torch on {device}."
        )
    if engine == "native" and not sentcnn.core.native.BUILT:
        raise SentCNNError(f"the native engine is not built. {remedy}, or use --engine torch.")
    if engine != "torch" and device == "cpu" and sentcnn.core.native.BUILT:
        return "native"
    if engine == "auto" and device == "cpu":
        listener.notice(f"The C extension is not built, so the slower torch engine runs. {remedy}.")
    import_dependency("torch", "the torch engine")
    return "torch"


def choose_hardware(engine: str, device: str, threads: int | None, listener: Listener) -> Hardware:
    """Check the user's choices, and fill in the engine for `auto` and the threads for None."""
    if threads is not None and threads < 1:
        raise SentCNNError(f"threads must be 1 or more, not {threads}")
    engine = choose_engine(engine, device, listener)
    if device != "cpu":
        from sentcnn.core.engines.torch import check_device

        check_device(device)
    return Hardware(engine, device, thread_count(threads))


def make_scorer(
    engine: str,
    embedding: Embedding,
    layers: Layers,
    window_bounds: np.ndarray | None = None,
    tap_bounds: np.ndarray | None = None,
    device: str = "cpu",
) -> Scorer:
    """A scorer for these weights. Only `features` and `logits` need any bounds."""
    if engine == "native":
        from sentcnn.core.engines.native import NativeScorer

        return NativeScorer(embedding, layers, window_bounds, tap_bounds)
    from sentcnn.core.engines.torch import TorchScorer

    return TorchScorer(embedding, layers, device)


def make_trainer(
    embedding: Embedding, layers: Layers, task: Task, settings: Settings, hardware: Hardware
) -> Trainer:
    """A trainer that starts from a copy of these weights."""
    if hardware.engine == "native":
        from sentcnn.core.engines.native import NativeTrainer

        return NativeTrainer(embedding, layers, task, settings, hardware.threads)
    from sentcnn.core.engines.torch import TorchTrainer

    return TorchTrainer(embedding, layers, task, settings, hardware.device, hardware.threads)
