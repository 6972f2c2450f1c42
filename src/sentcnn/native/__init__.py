"""The C extension's Python face. `kernels.h` defines the size letters, `_kernels.pyi` the calls."""

import numpy as np

from sentcnn.errors import SentCNNError
from sentcnn.system.listener import Listener

try:
    from sentcnn.native import _kernels as kernels

    BUILT = True
except ImportError:  # installed without a compiler
    BUILT = False

__all__ = ["BUILT", "choose_engine", "kernels", "new_queue", "product"]


def choose_engine(engine: str, device: str, listener: Listener) -> str:
    """Turn `auto` into `native` or `torch`, and refuse what cannot run."""
    remedy = "Install a C compiler and reinstall sentcnn"
    if engine not in ("auto", "native", "torch"):
        raise SentCNNError(f"engine must be auto, native or torch, not {engine!r}")
    if engine == "native" and device != "cpu":
        raise SentCNNError(
            f"the native engine runs on the CPU only. Use --engine torch on {device}."
        )
    if engine == "native" and not BUILT:
        raise SentCNNError(f"the native engine is not built. {remedy}, or use --engine torch.")
    if engine != "auto":
        return engine
    if device == "cpu" and not BUILT:
        listener.notice(f"The C extension is not built, so the slower torch engine runs. {remedy}.")
    return "native" if device == "cpu" and BUILT else "torch"


def new_queue() -> np.ndarray:
    """The counter through which threads share the jobs of one kernel call."""
    return np.zeros(1, np.int32)


def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`a @ b` in float32. Unlike BLAS, the kernel starts no threads, and a row of the result is
    the same to the bit whatever other rows `a` has."""
    if not BUILT:
        return a @ b
    out = np.empty((len(a), b.shape[1]), np.float32)
    kernels.multiply(np.ascontiguousarray(a), b, out)
    return out
