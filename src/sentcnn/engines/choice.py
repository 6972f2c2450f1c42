"""Choosing an engine, and making its scorer or trainer. Only the chosen one is imported."""

from typing import NamedTuple

import numpy as np

from sentcnn import native
from sentcnn.engines.interface import Scorer, Trainer
from sentcnn.errors import SentCNNError, import_dependency
from sentcnn.model.weights import Embedding, Layers
from sentcnn.settings import ENGINES, Settings
from sentcnn.system.listener import Listener
from sentcnn.system.threads import thread_count


class Hardware(NamedTuple):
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
    if engine == "native" and not native.BUILT:
        raise SentCNNError(f"the native engine is not built. {remedy}, or use --engine torch.")
    if engine != "torch" and device == "cpu" and native.BUILT:
        return "native"
    if engine == "auto" and device == "cpu":
        listener.notice(f"The C extension is not built, so the slower torch engine runs. {remedy}.")
    import_dependency("torch", "the torch engine")
    return "torch"


def choose_hardware(engine: str, device: str, threads: int | None, listener: Listener) -> Hardware:
    if threads is not None and threads < 1:
        raise SentCNNError(f"threads must be 1 or more, not {threads}")
    engine = choose_engine(engine, device, listener)
    if device != "cpu":
        from sentcnn.engines.torch.trainer import check_device

        check_device(device)
    return Hardware(engine, device, thread_count(threads))


def make_scorer(
    engine: str,
    embedding: Embedding,
    layers: Layers,
    window_bounds: np.ndarray | None = None,
    device: str = "cpu",
) -> Scorer:
    """Without `window_bounds`, as for weights that are still changing, only `windows` works."""
    if engine == "native":
        from sentcnn.engines.native.scorer import NativeScorer

        return NativeScorer(embedding, layers, window_bounds)
    from sentcnn.engines.torch.scorer import TorchScorer

    return TorchScorer(embedding, layers, device)


def make_trainer(
    embedding: Embedding, layers: Layers, multi_label: bool, settings: Settings, hardware: Hardware
) -> Trainer:
    """A trainer that starts from a copy of these weights."""
    if hardware.engine == "native":
        from sentcnn.engines.native.trainer import NativeTrainer

        return NativeTrainer(embedding, layers, multi_label, settings, hardware.threads)
    from sentcnn.engines.torch.trainer import TorchTrainer

    return TorchTrainer(embedding, layers, multi_label, settings, hardware.device, hardware.threads)
