"""Reading what `torch.save` wrote, without torch and without running anything from the file.

The file is an uncompressed zip of a pickle and each tensor's raw bytes. The pickle may name only
the few things in `find_class`, and each of those is a harmless stand-in.
"""

import io
import math
import pickle
import struct
import zipfile
from typing import Any, BinaryIO

import numpy as np

_STORAGES = {"FloatStorage": "<f4", "HalfStorage": "<f2", "CharStorage": "i1"}


def read_archive(file: BinaryIO) -> Any:
    """The saved object, with arrays for its tensors. Bad contents may raise anything."""
    return _Unpickler(file).load()


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: BinaryIO) -> None:
        archive = zipfile.ZipFile(file)
        if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
            raise pickle.UnpicklingError("a compressed member")
        file.seek(0)
        self._contents = np.fromfile(file, np.uint8).data  # in huge pages: quicker than `read`
        self._members = {member.filename.partition("/")[2]: member for member in archive.infolist()}
        super().__init__(io.BytesIO(archive.read(self._members["data.pkl"])))

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda storage, offset, shape, *rest: _view(storage, offset, shape)
        if (module, name) == ("collections", "OrderedDict"):  # a tensor's empty list of hooks
            return lambda: None
        if module == "torch" and name in _STORAGES:
            return _STORAGES[name]
        raise pickle.UnpicklingError(f"{module}.{name} is not allowed")

    def persistent_load(self, pid: Any) -> np.ndarray:
        _, dtype, key, _, count = pid
        if dtype not in _STORAGES.values():
            raise pickle.UnpicklingError("an unknown storage type")
        # A member's bytes follow its 30-byte header, its name and its padding.
        header = self._members[f"data/{key}"].header_offset
        start = header + 30 + sum(struct.unpack_from("<HH", self._contents, header + 26))
        return np.require(np.frombuffer(self._contents, dtype, count, start), requirements="A")


def _view(storage: np.ndarray, offset: int, shape: tuple[int, ...]) -> np.ndarray:
    return storage[offset : offset + math.prod(shape)].reshape(shape)
