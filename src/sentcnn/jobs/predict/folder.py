"""The folder that `-o` names, on a disk or at a URL, and what it recalls of earlier runs.

Each input has a record in `_sentcnn/`, with the size and checksum of the files that were written
for it. The steps come in this order: the old files are removed, the new ones are written under
temporary names, the record is written, and the files get their names. So after a kill at any
moment, a file that sentcnn wrote is whole and is the one in its record.
"""

import hashlib
import io
import json
import os
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from sentcnn.errors import SentCNNError
from sentcnn.reading.batches import BLOCK_BYTES
from sentcnn.reading.compression import Compression
from sentcnn.system.remote import file_system, is_local, remote_errors

RECORDS = "_sentcnn"
ERRORS = "_errors"
FLUSH_BYTES = 32 << 20
# Waiting for the disk would be most of a smaller shard's time. If a power cut leaves its output
# empty, the next run writes it again.
MIN_SYNCED_BYTES = 1 << 20


class Counts(NamedTuple):
    rows: int = 0  # all that were met: those kept, those dropped by a cut, and the errors
    kept: int = 0
    errors: int = 0


class Record(NamedTuple):
    input: str  # its name
    key: str  # stands for the input's version, the model and the flags
    files: dict[str, list[int]]  # the size and CRC-32 of each, by its name within the folder
    counts: Counts


class NewFile(io.RawIOBase):
    """A file that is being written under a temporary name, perhaps compressed."""

    def __init__(
        self, folder: "Folder", name: str, temporary: str, compression: Compression | None
    ) -> None:
        self.name, self.temporary = name, temporary
        self.size = self.checksum = 0
        self._folder, self._compression = folder, compression
        self._stream = (
            compression.new_compressor() if compression and compression.is_quick else None
        )
        with folder.naming_errors(name):
            self._file = folder.system.open(temporary, "wb")

    def pack(self, data: bytes) -> bytes:
        """`data` for `write_packed`. A slow compression is done here, so that threads share it."""
        if self._stream or not self._compression:
            return data
        compressor = self._compression.new_compressor()
        return compressor.compress(data) + compressor.flush()

    def write_packed(self, packed: bytes) -> None:
        self._store(self._stream.compress(packed) if self._stream else packed)

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if len(data):
            self.write_packed(self.pack(data))
        return len(data)

    def finish(self) -> None:
        if self._stream or not self.size:  # even no data makes one compressed stream
            self._store(self._stream.flush() if self._stream else self.pack(b""))
        with self._folder.naming_errors(self.name), self._file:
            if is_local(self._folder.system) and self.size >= MIN_SYNCED_BYTES:
                self._file.flush()
                os.fsync(self._file.fileno())

    def discard(self) -> None:
        with suppress(Exception):  # the error that led here is the one to report
            self._file.close()
        with suppress(Exception):
            self._folder.system.rm_file(self.temporary)

    def _store(self, data: bytes) -> None:
        with self._folder.naming_errors(self.name):
            self._file.write(data)
            is_due = self.size % FLUSH_BYTES + len(data) >= FLUSH_BYTES
            if is_due and is_local(self._folder.system) and hasattr(os, "posix_fadvise"):
                # The disk then works while we do, and `finish` has little to wait for.
                os.posix_fadvise(self._file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        self.size += len(data)
        self.checksum = zlib.crc32(data, self.checksum)


class Folder:
    def __init__(self, location: str) -> None:
        self.location = location.rstrip("/") or "/"
        self.system, self._root = file_system(location)

    def create(self) -> None:
        with self.naming_errors():
            self.system.makedirs(self._path(RECORDS), exist_ok=True)

    def recorded(self, inputs: Collection[str]) -> set[str]:
        """Those of `inputs` that have a record."""
        listed = set(self._own_files())
        return {name for name in inputs if _record_name(name) in listed}

    def remove_temporaries(self, inputs: Collection[str]) -> None:
        """Remove what a killed run left. Another run may be at work here on other inputs."""
        ours = set(map(_stem, inputs))
        for name in self._own_files():
            if name.endswith(".tmp") and name.partition(".")[0] in ours:
                with self.naming_errors(), suppress(FileNotFoundError):
                    self.system.rm_file(self._path(f"{RECORDS}/{name}"))

    def read_record(self, input: str) -> Record | None:
        with suppress(TypeError, ValueError):  # a kill may have cut it short
            name, key, files, counts = self.recall(_record_name(input))
            return Record(name, key, files, Counts(*counts))
        return None

    def finished(self, record: Record | None, key: str) -> Counts | None:
        """The record's counts, if it is of this very work and its files are all in place."""
        if record is None or record.key != key:
            return None
        in_place = all(self._size(name) == size for name, (size, _) in record.files.items())
        return record.counts if in_place else None

    def remove_files(self, record: Record) -> None:
        """Remove the files of an earlier run, but none that now holds something else."""
        for name, (size, checksum) in record.files.items():
            found = self._size(name)
            if found == 0 or (found == size and self._checksum(name) == checksum):
                with self.naming_errors(name):
                    self.system.rm_file(self._path(name))

    @contextmanager
    def new_files(self, input: str) -> Iterator[tuple[Callable[..., NewFile], list[NewFile]]]:
        """Give a function that opens a `NewFile` by its name and compression, and those opened."""
        files: list[NewFile] = []

        def open_file(name: str, compression: Compression | None = None) -> NewFile:
            self._check_is_free(name)
            temporary = self._path(f"{RECORDS}/{_stem(input)}.{os.urandom(6).hex()}.tmp")
            files.append(NewFile(self, name, temporary, compression))
            return files[-1]

        try:
            yield open_file, files
        except BaseException:
            for file in files:
                file.discard()
            raise

    def publish(self, input: str, key: str, files: list[NewFile], counts: Counts) -> None:
        """Give the files their names, the first one last."""
        for file in files:
            file.finish()
            self._check_is_free(file.name)
        signatures = {file.name: [file.size, file.checksum] for file in files}
        self.remember(_record_name(input), Record(input, key, signatures, counts))
        for file in reversed(files):
            with self.naming_errors(file.name):
                if "/" in file.name:
                    self.system.makedirs(self._path(file.name.rpartition("/")[0]), exist_ok=True)
                self.system.mv(file.temporary, self._path(file.name))

    def remember(self, name: str, value: object) -> None:
        with self.naming_errors():
            self.system.pipe_file(self._path(f"{RECORDS}/{name}"), json.dumps(value).encode())

    def recall(self, name: str) -> Any:
        """What was remembered under `name`, or None."""
        with self.naming_errors(), suppress(FileNotFoundError, json.JSONDecodeError):
            return json.loads(self.system.cat_file(self._path(f"{RECORDS}/{name}")))
        return None

    def naming_errors(self, name: str = "") -> Any:
        return remote_errors("write", f"{self.location}/{name}".removesuffix("/"))

    def _path(self, name: str) -> str:
        return f"{self._root.rstrip('/')}/{name}"

    def _own_files(self) -> list[str]:
        self.system.invalidate_cache()
        with self.naming_errors(), suppress(FileNotFoundError):
            return [
                path.rpartition("/")[2]
                for path in self.system.ls(self._path(RECORDS), detail=False)
            ]
        return []

    def _size(self, name: str) -> int | None:
        with self.naming_errors(name), suppress(FileNotFoundError):
            return self.system.size(self._path(name))
        return None

    def _checksum(self, name: str) -> int:
        checksum = 0
        with self.naming_errors(name), self.system.open(self._path(name), "rb") as file:
            for block in iter(partial(file.read, BLOCK_BYTES), b""):
                checksum = zlib.crc32(block, checksum)
        return checksum

    def _check_is_free(self, name: str) -> None:
        if self._size(name) is not None:
            raise SentCNNError(
                f"cannot write {self.location}/{name}: sentcnn did not write the file that is "
                "there, or it was changed since. Move it away, or choose another folder."
            )


def digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode(errors="backslashreplace")).hexdigest()[:32]


def _stem(input: str) -> str:
    return digest(input)


def _record_name(input: str) -> str:
    return f"{_stem(input)}.record"
