"""Reading and writing the container of `torch.save`, without torch.

It is an uncompressed zip of one pickle and each tensor's raw bytes. On reading, the pickle may name
only the few things in `find_class`, and each of those is a harmless stand-in, so no code can run.
"""

import io
import math
import pickle
import struct
import zipfile
from typing import Any, BinaryIO

import numpy as np

_DTYPES = {
    "FloatStorage": "<f4",
    "HalfStorage": "<f2",
    "CharStorage": "|i1",
    "ShortStorage": "<i2",
    "IntStorage": "<i4",
}
_STORAGES = {dtype: storage for storage, dtype in _DTYPES.items()}
_HEADER_BYTES = 30  # of a zip member, before its name and its extra field
_ALIGNMENT = 64


def read_archive(file: BinaryIO, contents: memoryview) -> Any:
    """The saved object, whose arrays are views of `contents`, the bytes of `file`.

    A damaged file may raise any exception.
    """
    return _Unpickler(zipfile.ZipFile(file), contents).load()


class _Unpickler(pickle.Unpickler):
    def __init__(self, archive: zipfile.ZipFile, contents: memoryview) -> None:
        if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
            raise pickle.UnpicklingError("a compressed member")
        self._contents = contents
        self._members = {member.filename.partition("/")[2]: member for member in archive.infolist()}
        super().__init__(io.BytesIO(archive.read(self._members["data.pkl"])))

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda storage, offset, shape, *rest: _view(storage, offset, shape)
        if (module, name) == ("collections", "OrderedDict"):  # a tensor's empty list of hooks
            return lambda: None
        if module == "torch" and name in _DTYPES:
            return _DTYPES[name]
        raise pickle.UnpicklingError(f"{module}.{name} is not allowed")

    def persistent_load(self, pid: Any) -> np.ndarray:
        _, dtype, key, _, count = pid
        if dtype not in _STORAGES:
            raise pickle.UnpicklingError("an unknown storage type")
        header_end = self._members[f"data/{key}"].header_offset + _HEADER_BYTES
        name_bytes, extra_bytes = struct.unpack_from("<HH", self._contents, header_end - 4)
        start = header_end + name_bytes + extra_bytes
        return np.require(np.frombuffer(self._contents, dtype, count, start), requirements="A")


def _view(storage: np.ndarray, offset: int, shape: tuple[int, ...]) -> np.ndarray:
    return storage[offset : offset + math.prod(shape)].reshape(shape)


def write_archive(file: BinaryIO, fields: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Write what `torch.load` reads as `fields`, with the `arrays` under the key "tensors"."""
    program = [pickle.PROTO, b"\x02", _pickled(fields), _pickled("tensors"), pickle.EMPTY_DICT]
    for name, array in arrays.items():
        program += [_pickled(name), _pickled_tensor(name, array), pickle.SETITEM]
    program += [pickle.SETITEM, pickle.STOP]

    members: dict[str, bytes | memoryview] = {"data.pkl": b"".join(program), "byteorder": b"little"}
    members |= {f"data/{name}": array.ravel().view(np.uint8).data for name, array in arrays.items()}
    members["version"] = b"3\n"
    with zipfile.ZipFile(file, "w") as archive:
        for name, contents in members.items():
            member = zipfile.ZipInfo(f"archive/{name}")
            # An extra field of zeros aligns the contents, so that a reader need not copy them.
            padding = -(file.tell() + _HEADER_BYTES + len(member.filename) + 4) % _ALIGNMENT
            member.extra = b"FB" + struct.pack("<H", padding) + bytes(padding)
            archive.writestr(member, contents)


def _pickled(value: Any) -> bytes:
    """The opcodes that put a plain value on the unpickler's stack."""
    return pickle.dumps(value, protocol=2)[2:-1]


def _pickled_tensor(key: str, array: np.ndarray) -> bytes:
    """The opcodes that rebuild a tensor. `pickle` itself would import torch to name its types."""

    def named(module: str, name: str) -> bytes:
        return pickle.GLOBAL + f"{module}\n{name}\n".encode()

    def as_tuple(*items: bytes) -> bytes:
        return pickle.MARK + b"".join(items) + pickle.TUPLE

    storage_type = named("torch", _STORAGES[array.dtype.str])
    location = map(_pickled, (key, "cpu", array.size))
    storage = as_tuple(_pickled("storage"), storage_type, *location) + pickle.BINPERSID
    strides = tuple(math.prod(array.shape[axis + 1 :]) for axis in range(array.ndim))
    offset, requires_grad = 0, False
    layout = map(_pickled, (offset, array.shape, strides, requires_grad))
    hooks = named("collections", "OrderedDict") + pickle.EMPTY_TUPLE + pickle.REDUCE
    arguments = as_tuple(storage, *layout, hooks)
    return named("torch._utils", "_rebuild_tensor_v2") + arguments + pickle.REDUCE
