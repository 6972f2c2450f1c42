"""Arrays that are worked out from some vectors once, and kept in those vectors' folder.

They go when the vectors do. Losing them costs only time, so no failure here is an error.
"""

from contextlib import suppress

import numpy as np

from sentcnn.resources.interface import Vectors
from sentcnn.system.files import replacing

Arrays = dict[str, np.ndarray]


def load(vectors: Vectors, name: str, method: str) -> Arrays | None:
    """What `save` kept under `name`, if it is undamaged and was made by the same `method`."""
    if vectors.folder is None:
        return None
    try:
        with (vectors.folder / f"{name}.npz").open("rb") as file:
            arrays = dict(np.load(file))  # a zip, so each array's CRC is tested
    except Exception:  # a damaged file can raise nearly anything
        return None
    return arrays if str(arrays.pop("method", "")) == method else None


def save(vectors: Vectors, name: str, method: str, arrays: Arrays) -> None:
    if vectors.folder is not None:
        with suppress(OSError), replacing(vectors.folder / f"{name}.npz") as file:
            np.savez(file, method=method, **arrays)  # type: ignore[arg-type]
