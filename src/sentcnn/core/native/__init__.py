"""The C kernels, if built. `kernels.h` defines the size letters, and `_kernels.pyi` the calls."""

import numpy as np

try:
    from sentcnn.core.native import _kernels as kernels

    BUILT = True
except ImportError:  # installed without a compiler
    BUILT = False

__all__ = ["BUILT", "kernels", "product"]


def product(left: np.ndarray, right: np.ndarray, team: "kernels.Team | None" = None) -> np.ndarray:
    """`left @ right` in float32. Unlike BLAS, the kernel starts no threads of its own, and a row of
    the result is the same to the bit whatever other rows `left` has."""
    if not BUILT:
        return left @ right
    result = np.empty((len(left), right.shape[1]), np.float32)
    kernels.multiply(np.ascontiguousarray(left), right, result, team)
    return result
