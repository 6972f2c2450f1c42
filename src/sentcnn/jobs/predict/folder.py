"""The folder that `-o` names, on a disk or at a URL, and what it recalls of earlier runs.

The folder holds only outputs. The rest is in its annex, a hidden folder beside it: the rows that
were set aside, and for each input a record with the size and checksum of the files written for it.

New files are written under temporary names, then recorded along with those that they replace, and
only then given their names. So after a kill at any moment, each file is whole and is in its record.
"""

import hashlib
import io
import json
import os
import shutil
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from sentcnn.errors import SentCNNError
from sentcnn.files.batches import BLOCK_BYTES
from sentcnn.files.compression import Compression
from sentcnn.system.remote import file_system, is_local, is_url, remote_errors, without_secrets

INNER_ANNEX = "_sentcnn"  # within the folder: in release 0.3, and where there is no place beside it
ERRORS = "_errors"  # within the annex
OWNER = "owner"  # the annex's file that names the run at work
LOCK = "lock"
REQUESTS_AT_ONCE = 16  # a store answers each request slowly, but many at a time
FLUSH_BYTES = 32 << 20
# Waiting for the disk would be most of a smaller shard's time. If a power cut leaves its output
# empty, the next run writes it again.
MIN_SYNCED_BYTES = 1 << 20


Signatures = dict[str, list[int]]  # each file's size and CRC-32, by its name


class Counts(NamedTuple):
    rows: int = 0  # all that were met: those below, and those that a cut dropped
    kept: int = 0
    errors: int = 0  # set aside, since they cannot be read
    unanswered: int = 0  # set aside, since the model cannot read their text


class Record(NamedTuple):
    input: str  # its name
    key: str  # stands for the input's version, the model and the flags
    files: Signatures
    counts: Counts
    origin: str = ""  # where the input is, which release 0.3 did not record
    replaced: Signatures | None = None  # the earlier files, while some may still be in place

    @property
    def outputs(self) -> list[str]:
        names = self.files | (self.replaced or {})
        return [name for name in names if not name.startswith(f"{ERRORS}/")]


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
    """`owner` stands for one run. A name that begins with `_errors/` is in the annex."""

    def __init__(self, location: str, annex: str, owner: str) -> None:
        self.location, self.annex, self.owner = location, annex, owner

    def __reduce__(self) -> tuple[Any, ...]:
        return Folder, (self.location, self.annex, self.owner)  # a worker connects by itself

    @classmethod
    def create(cls, location: str) -> "Folder":
        """The annex is beside the folder, unless that is another disk, or cannot be written."""
        location = location.removeprefix("file://")
        location = location.rstrip("/") if is_url(location) else Path(location).resolve().as_posix()
        above, _, name = location.rpartition("/")
        # The dot hides it from tools that read the folder above, as when this one is a partition.
        folder = cls(location, f"{above}/.{name}.sentcnn", os.urandom(8).hex())
        folder._make_folder(folder._root)
        if not (above.endswith(":/") if is_url(location) else os.path.ismount(location)):
            with suppress(SentCNNError), folder.naming_errors():
                if not folder.system.isdir(folder._annex_root):
                    folder._make_folder(folder._annex_root)
                    folder.system.pipe_file(f"{folder._annex_root}/{folder.owner}", b"")
                    folder.forget(folder.owner)  # it only showed that the annex can be written
                return folder
        folder = cls(location, f"{location}/{INNER_ANNEX}", folder.owner)
        folder._make_folder(folder._annex_root)
        return folder

    @cached_property
    def system(self) -> Any:
        return file_system(self.location)[0]

    def move_into_annex(self) -> None:
        """Move the records and the rows set aside, if an earlier run kept them in the folder."""
        inner = f"{self._root}/{INNER_ANNEX}"
        if not self._list(inner):
            return
        for old, new in (
            (f"{self._root}/{ERRORS}", self._path(f"{ERRORS}/")),
            (inner, f"{self._annex_root}/"),
        ):
            if f"{old}/" != new:
                for name in self._list(old):
                    if name not in (OWNER, LOCK):
                        self._move(f"{old}/{name}", new + name)
                if is_local(self.system):
                    shutil.rmtree(old, ignore_errors=True)

    def remove_temporaries(self) -> None:
        for name in self._list(self._annex_root):
            if name.endswith(".tmp"):
                self.forget(name)

    def records(self) -> list[Record]:
        """The records of the outputs that are in the folder."""

        def read(name: str) -> Record | None:
            record = self._read_record(name)
            is_there = record and any(self._size(each) is not None for each in record.outputs)
            return record if is_there else None

        names = [name for name in self._list(self._annex_root) if name.endswith(".record")]
        return sorted(filter(None, self.map(read, names)))

    def map(self, call: Callable[[Any], Any], items: list[Any]) -> list[Any]:
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as threads:
            return list((threads.map if is_url(self.location) else map)(call, items))

    def record_of(self, input: str) -> Record | None:
        return self._read_record(_record_name(input))

    def write_record(self, record: Record) -> None:
        self.remember(_record_name(record.input), record)

    def finished(self, record: Record | None, key: str) -> Counts | None:
        """The record's counts, if it is of this very work and its files are all in place."""
        if record is None or record.key != key or record.replaced:
            return None
        in_place = all(self._size(name) == size for name, (size, _) in record.files.items())
        return record.counts if in_place else None

    def unchanged_files(self, record: Record | None) -> Signatures:
        """The record's files that are as sentcnn wrote them, or that a power cut left empty."""
        found = {}
        for files in (record.files, record.replaced or {}) if record else ():
            for name, (size, checksum) in files.items():
                actual = self._size(name)
                if actual == 0 or (actual == size and self._checksum(name) == checksum):
                    found[name] = [size, checksum]
        return found

    @contextmanager
    def new_files(
        self, replaced: Signatures, mode: int
    ) -> Iterator[tuple[Callable[..., NewFile], list[NewFile]]]:
        """Give a function that opens a `NewFile` by its name and compression, and those opened.

        They may take the place of those `replaced`. Others get no more access than `mode` gives.
        """
        files: list[NewFile] = []

        def open_file(name: str, compression: Compression | None = None) -> NewFile:
            self._check_is_free(name, replaced)
            files.append(NewFile(self, name, self._temporary(), compression))
            if is_local(self.system):
                with suppress(OSError):  # not every disk has modes
                    path = Path(files[-1].temporary)
                    path.chmod(path.stat().st_mode & (mode | 0o600))
            return files[-1]

        try:
            yield open_file, files
        except BaseException:
            for file in files:
                file.discard()
            raise

    def publish(self, record: Record, files: list[NewFile]) -> None:
        """Add the files to `record`, write it, and give them their names, the output last."""
        replaced = record.replaced or {}
        for file in files:
            file.finish()
            self._check_is_free(file.name, replaced)
        if self.recall(OWNER) != self.owner:
            raise SentCNNError(f"another run has taken over {self.place_of()}. Wait for it to end.")
        record = record._replace(files={file.name: [file.size, file.checksum] for file in files})
        self.write_record(record)
        for file in sorted(files, key=lambda file: file.name in record.outputs):
            self._move(file.temporary, self._path(file.name), file.name)
        for name in replaced.keys() - record.files.keys():
            with self.naming_errors(name):
                self.system.rm_file(self._path(name))
        if replaced:
            self.write_record(record._replace(replaced={}))

    def remember(self, name: str, value: object) -> None:
        """A store replaces a file in one step. On a disk, that takes a temporary file."""
        path = f"{self._annex_root}/{name}"
        first = self._temporary() if is_local(self.system) else path
        with self.naming_errors():
            self.system.pipe_file(first, json.dumps(value).encode())
            if first != path:
                Path(first).replace(path)

    def recall(self, name: str) -> Any:
        """What was remembered under `name`, or None."""
        self.system.invalidate_cache()  # another run may have written it since it was listed
        with self.naming_errors(), suppress(FileNotFoundError, json.JSONDecodeError):
            return json.loads(self.system.cat_file(f"{self._annex_root}/{name}"))
        return None

    def forget(self, name: str) -> None:
        with self.naming_errors(), suppress(FileNotFoundError):
            self.system.rm_file(f"{self._annex_root}/{name}")

    def naming_errors(self, name: str = "") -> Any:
        return remote_errors("write", self.place_of(name))

    def place_of(self, name: str = "") -> str:
        """For messages."""
        above = self.annex if name.partition("/")[0] == ERRORS else self.location
        return without_secrets(f"{above}/{name}".rstrip("/"))

    @cached_property
    def _root(self) -> str:
        return file_system(self.location)[1].rstrip("/")

    @cached_property
    def _annex_root(self) -> str:
        return file_system(self.annex)[1]

    def _path(self, name: str) -> str:
        return f"{self._annex_root if name.startswith(f'{ERRORS}/') else self._root}/{name}"

    def _temporary(self) -> str:
        return f"{self._annex_root}/{os.urandom(12).hex()}.tmp"

    def _make_folder(self, path: str) -> None:
        # A store's paths begin with a bucket. It needs no folders, and would create the bucket.
        if is_local(self.system) or path.startswith("/"):
            with self.naming_errors():
                self.system.makedirs(path, exist_ok=True)

    def _move(self, old: str, new: str, name: str = "") -> None:
        self._make_folder(new.rpartition("/")[0])
        with self.naming_errors(name):
            if is_local(self.system):
                Path(old).replace(new)
            elif self.system.async_impl:  # a store, whose `mv` takes `[v2]` for a pattern
                self.system.cp_file(old, new)
                self.system.rm_file(old)
            else:
                self.system.mv(old, new)

    def _list(self, root: str) -> list[str]:
        self.system.invalidate_cache()
        with self.naming_errors(), suppress(FileNotFoundError):
            return [path.removeprefix(f"{root}/") for path in self.system.find(root)]
        return []

    def _read_record(self, name: str) -> Record | None:
        with suppress(TypeError, ValueError):  # a power cut may have cut it short
            record = Record(*self.recall(name))
            return record._replace(counts=Counts(*record.counts))
        return None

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

    def _check_is_free(self, name: str, replaced: Signatures) -> None:
        if name not in replaced and self._size(name) is not None:
            raise SentCNNError(
                f"cannot write {self.place_of(name)}: sentcnn did not write the file that is "
                "there, or it was changed since. Move it away, or choose another folder."
            )


def digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode(errors="backslashreplace")).hexdigest()[:32]


def _record_name(input: str) -> str:
    return f"{digest(input)}.record"
