"""What the epoch loop asks of an engine. Both engines take the same step from the same batch."""

from typing import NamedTuple, Protocol

import numpy as np

from sentcnn.errors import SentCNNError
from sentcnn.model.weights import Embedding, Layers
from sentcnn.native import choose_engine
from sentcnn.settings import Settings
from sentcnn.system.listener import Listener
from sentcnn.system.threads import thread_count
from sentcnn.text.packed import Packed


class Batch(NamedTuple):
    text: Packed
    targets: np.ndarray  # float32 [B, C]: the probabilities to aim for
    weights: np.ndarray  # float32 [B]: how much each row counts
    mask: np.ndarray  # float32 [B, F]: 0 for a dropped feature, else 1
    pace: float  # multiplies the rates and the weight decay


class Engine(Protocol):
    def step(self, batch: Batch) -> float:
        """Learn from a batch, and return its loss."""

    def weights(self) -> tuple[np.ndarray, Layers]:
        """The trained word vectors and the layers. Later steps may change these arrays."""


class Hardware(NamedTuple):
    engine: str  # native or torch
    device: str
    threads: int


def choose_hardware(engine: str, device: str, threads: int | None, listener: Listener) -> Hardware:
    if threads is not None and threads < 1:
        raise SentCNNError(f"threads must be 1 or more, not {threads}")
    engine = choose_engine(engine, device, listener)
    if device != "cpu":
        from sentcnn.engines.torch.trainer import check_device

        check_device(device)
    return Hardware(engine, device, thread_count(threads))


def make_engine(
    embedding: Embedding, layers: Layers, multi_label: bool, settings: Settings, hardware: Hardware
) -> Engine:
    """An engine that starts from a copy of these weights."""
    if hardware.engine == "native":
        from sentcnn.engines.native.trainer import NativeEngine

        return NativeEngine(embedding, layers, multi_label, settings, hardware.threads)
    from sentcnn.engines.torch.trainer import TorchEngine

    return TorchEngine(embedding, layers, multi_label, settings, hardware.device, hardware.threads)
