"""The folder that `-o` names, on a disk or at a URL, and what it recalls of earlier runs.

The folder holds only outputs. The rest is in its annex, a hidden folder beside it: the rows that
were set aside, and for each input a receipt with the size and checksum of the files written for it.

New files are written under temporary names, then recorded along with those that they replace, and
only then given their names. So after a kill at any moment, each file is whole and has a receipt.
"""

import io
import json
import os
import shutil
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

from sentcnn.errors import SentCNNError
from sentcnn.files.batches import BLOCK_BYTES
from sentcnn.files.compression import Compression
from sentcnn.files.shards import Shard
from sentcnn.system.code import digest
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


class Receipt(NamedTuple):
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

    def __init__(self, folder: "Folder", name: str, compression: Compression | None) -> None:
        self.name, self.temporary = name, folder.temporary()
        self.size = self.checksum = 0
        self._folder, self._compression = folder, compression
        self._stream = (
            compression.new_compressor() if compression and compression.is_quick else None
        )
        with folder.naming_errors(name):
            self._file = folder.system.open(self.temporary, "wb")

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
        self._root, self._annex_root = file_system(location)[1].rstrip("/"), file_system(annex)[1]

    def __getstate__(self) -> dict[str, Any]:
        """A worker connects by itself."""
        return {name: value for name, value in vars(self).items() if name != "system"}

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
        """Move the receipts and the rows set aside, if an earlier run kept them in the folder."""
        inner = f"{self._root}/{INNER_ANNEX}"
        if not self._list(inner):
            return
        for old, new in (
            (f"{self._root}/{ERRORS}", self.path(f"{ERRORS}/")),
            (inner, f"{self._annex_root}/"),
        ):
            if f"{old}/" != new:
                for name in self._list(old):
                    if name not in (OWNER, LOCK):
                        self.move(f"{old}/{name}", new + name)
                if is_local(self.system):
                    shutil.rmtree(old, ignore_errors=True)

    def remove_temporaries(self) -> None:
        for name in self._list(self._annex_root):
            if name.endswith(".tmp"):
                self.forget(name)

    def receipts(self) -> list[Receipt]:
        """The receipts of the outputs that are in the folder."""

        def read(name: str) -> Receipt | None:
            receipt = self._read_receipt(name)
            is_there = receipt and any(self.size(each) is not None for each in receipt.outputs)
            return receipt if is_there else None

        names = [name for name in self._list(self._annex_root) if name.endswith(".record")]
        return sorted(filter(None, self._map(read, names)))

    def write_receipt(self, receipt: Receipt) -> None:
        self.remember(_receipt_name(receipt.input), receipt)

    def finished(self, receipts: list[Receipt]) -> list[Receipt]:
        """Those of the receipts whose files are all in place."""

        def is_finished(receipt: Receipt) -> bool:
            sizes = ((self.size(name), size) for name, (size, _) in receipt.files.items())
            return not receipt.replaced and all(actual == size for actual, size in sizes)

        return list(compress(receipts, self._map(is_finished, receipts)))

    def unchanged_files(self, input: str) -> Signatures:
        """An input's files that are as sentcnn wrote them, or that a power cut left empty."""
        receipt = self._read_receipt(_receipt_name(input))
        found = {}
        for files in (receipt.files, receipt.replaced or {}) if receipt else ():
            for name, (size, checksum) in files.items():
                actual = self.size(name)
                if actual == 0 or (actual == size and self._checksum(name) == checksum):
                    found[name] = [size, checksum]
        return found

    def remember(self, name: str, value: object) -> None:
        """A store replaces a file in one step. On a disk, that takes a temporary file."""
        path = f"{self._annex_root}/{name}"
        first = self.temporary() if is_local(self.system) else path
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

    def path(self, name: str) -> str:
        return f"{self._annex_root if name.startswith(f'{ERRORS}/') else self._root}/{name}"

    def temporary(self) -> str:
        return f"{self._annex_root}/{os.urandom(12).hex()}.tmp"

    def _make_folder(self, path: str) -> None:
        # A store's paths begin with a bucket. It needs no folders, and would create the bucket.
        if is_local(self.system) or path.startswith("/"):
            with self.naming_errors():
                self.system.makedirs(path, exist_ok=True)

    def move(self, old: str, new: str, name: str = "") -> None:
        self._make_folder(new.rpartition("/")[0])
        with self.naming_errors(name):
            if is_local(self.system):
                Path(old).replace(new)
            elif self.system.async_impl:  # a store, whose `mv` takes `[v2]` for a pattern
                self.system.cp_file(old, new)
                self.system.rm_file(old)
            else:
                self.system.mv(old, new)

    def _map(self, call: Callable[[Any], Any], items: list[Any]) -> list[Any]:
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as threads:
            return list((threads.map if is_url(self.location) else map)(call, items))

    def _list(self, root: str) -> list[str]:
        self.system.invalidate_cache()
        with self.naming_errors(), suppress(FileNotFoundError):
            return [path.removeprefix(f"{root}/") for path in self.system.find(root)]
        return []

    def _read_receipt(self, name: str) -> Receipt | None:
        with suppress(TypeError, ValueError):  # a power cut may have cut it short
            receipt = Receipt(*self.recall(name))
            return receipt._replace(counts=Counts(*receipt.counts))
        return None

    def size(self, name: str) -> int | None:
        with self.naming_errors(name), suppress(FileNotFoundError):
            return self.system.size(self.path(name))
        return None

    def _checksum(self, name: str) -> int:
        checksum = 0
        with self.naming_errors(name), self.system.open(self.path(name), "rb") as file:
            for block in iter(partial(file.read, BLOCK_BYTES), b""):
                checksum = zlib.crc32(block, checksum)
        return checksum


class Draft:
    """The new files for one input. Use it in a `with` block, which discards them after an error.

    They may take the place of the input's earlier files, unless someone has changed those.
    """

    def __init__(self, folder: Folder, shard: Shard) -> None:
        self._folder, self._input_path = folder, shard.path
        self._replaced = folder.unchanged_files(shard.name)
        self._files: list[NewFile] = []

    def __enter__(self) -> "Draft":
        return self

    def __exit__(self, error: object, *details: object) -> None:
        if error:
            for file in self._files:
                file.discard()

    def open(self, name: str, compression: Compression | None = None) -> NewFile:
        self._check_is_free(name)
        self._files.append(file := NewFile(self._folder, name, compression))
        if is_local(self._folder.system):  # the rows of a private file stay private
            with suppress(OSError):  # not every disk has modes, and no URL has
                path, mode = Path(file.temporary), Path(self._input_path).stat().st_mode
                path.chmod(path.stat().st_mode & (mode | 0o600))
        return file

    def publish(self, receipt: Receipt) -> None:
        """Add the files to `receipt`, write it, and give them their names, the output last."""
        folder = self._folder
        for file in self._files:
            file.finish()
            self._check_is_free(file.name)
        if folder.recall(OWNER) != folder.owner:
            raise SentCNNError(
                f"another run has taken over {folder.place_of()}. Wait for it to end."
            )
        files = {file.name: [file.size, file.checksum] for file in self._files}
        receipt = receipt._replace(files=files, replaced=self._replaced)
        folder.write_receipt(receipt)
        for file in sorted(self._files, key=lambda file: file.name in receipt.outputs):
            folder.move(file.temporary, folder.path(file.name), file.name)
        for name in self._replaced.keys() - files.keys():
            with folder.naming_errors(name):
                folder.system.rm_file(folder.path(name))
        if self._replaced:
            folder.write_receipt(receipt._replace(replaced={}))

    def _check_is_free(self, name: str) -> None:
        if name not in self._replaced and self._folder.size(name) is not None:
            raise SentCNNError(
                f"cannot write {self._folder.place_of(name)}: sentcnn did not write the file that "
                "is there, or it was changed since. Move it away, or choose another folder."
            )


def _receipt_name(input: str) -> str:
    return f"{digest(input)}.record"
