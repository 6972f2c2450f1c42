"""Where things lie in the cache, and whether they are there whole."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import platformdirs

from sentcnn.errors import SentCNNError
from sentcnn.resources.catalogue import VECTORS, RemoteFile, catalogue_entry
from sentcnn.system.listener import Listener

STORE_VERSION = 1  # of the form in which vectors are kept: see store.py
DAMAGED = "damaged"  # an empty file of this name marks a store that failed a check


def cache_folder() -> Path:
    chosen = os.environ.get("SENTCNN_CACHE")
    return Path(chosen or platformdirs.user_cache_dir("sentcnn")).expanduser().absolute()


def download_path(file: RemoteFile) -> Path:
    return cache_folder() / "downloads" / file.name


def store_path(name: str) -> Path:
    return cache_folder() / "vectors" / name


def embeddings_folder() -> Path:
    """Where teachers keep the embeddings of the texts that they have read, one file a teacher."""
    return cache_folder() / "embeddings"


def partial_path(path: Path) -> Path:
    """Where `path` is built. It is renamed when whole, so a part is never mistaken for it."""
    return path.with_name(path.name + ".part")


def is_cached(name: str) -> bool:
    """Whether a catalogue entry can be used without the network."""
    if name in VECTORS:
        return is_whole(store_path(name))
    return all(matches(download_path(file), file) for file in catalogue_entry(name).files)


def is_whole(folder: Path) -> bool:
    """Whether `folder` is a finished store whose files have their lengths, with no known damage."""
    try:
        header = json.loads((folder / "store.json").read_bytes())
        lengths = header["lengths"]
        if header["version"] == STORE_VERSION and (
            {"scale", "fingerprint", "source"} - header.keys()
            or lengths["vectors.f32"] != 4 * header["count"] * header["size"]
        ):
            return False
        sizes_hold = all((folder / name).stat().st_size == lengths[name] for name in lengths)
    except (OSError, ValueError, KeyError, TypeError):
        return False
    return sizes_hold and not (folder / DAMAGED).exists()


def matches(path: Path, file: RemoteFile) -> bool:
    """Whether `path` holds exactly the bytes that the catalogue promises."""
    if not path.is_file() or path.stat().st_size != file.size:
        return False
    with path.open("rb") as contents:
        return hashlib.file_digest(contents, "sha256").hexdigest() == file.sha256


@contextmanager
def locked(path: Path, listener: Listener) -> Iterator[None]:
    """Hold the lock for writing `path`. The system frees the lock of a killed process."""
    lock = filelock.FileLock(cache_folder() / "locks" / f"{path.name}.lock")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except filelock.Timeout:
        listener.notice(f"Waiting for another sentcnn that is working on {path.name}.")
        lock.acquire()
    except OSError as error:
        raise SentCNNError(
            f"cannot write to the cache {cache_folder()}: {error.strerror}. "
            "Set SENTCNN_CACHE to a writable folder."
        ) from error
    try:
        yield
    finally:
        lock.release()


def delete(*paths: Path) -> int:
    """Delete those of the files and folders that exist, and return the bytes freed."""
    freed = 0
    for path in paths:
        freed += size_on_disk(path)
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    return freed


def size_on_disk(path: Path) -> int:
    files = path.rglob("*") if path.is_dir() else [path]
    return sum(file.stat().st_size for file in files if file.is_file())


def check_space(needed: int, what: str) -> None:
    """Refuse the work that `what` names unless the cache's disk has `needed` bytes free."""
    free = shutil.disk_usage(cache_folder()).free
    if needed > free:
        raise SentCNNError(
            f"{what} needs {readable_size(needed)} in {cache_folder()}, which has "
            f"{readable_size(free)} free. Free some space, or set SENTCNN_CACHE to another disk."
        )


def readable_size(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
