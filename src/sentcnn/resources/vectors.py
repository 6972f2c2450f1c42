"""Pretrained word vectors: what training asks of them, and opening them by name or path."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sentcnn.errors import SentCNNError
from sentcnn.resources import cache
from sentcnn.resources.catalogue import VECTORS
from sentcnn.resources.pieces import compose_bert_words, read_bert_pieces
from sentcnn.resources.store import DamagedStore, WordVectors, write_store
from sentcnn.system.files import naming_write_errors
from sentcnn.system.listener import QUIET, Listener
from sentcnn.system.remote import without_secrets


class Vectors(Protocol):
    """Words and their vectors. Rows 0 to len - 1 are those of `words()`, in that order."""

    size: int  # the number of dimensions
    fingerprint: str  # differs whenever the vectors do
    folder: Path | None  # their folder in the cache, which also keeps what is derived from them

    def __len__(self) -> int: ...

    def words(self) -> Iterator[str]:
        """The words, commonest first."""

    def find(self, tokens: list[str]) -> NDArray[np.int64]:
        """Each token's row, or -1. Rows past those of `words()` are valid for this object only."""

    def take(self, rows: ArrayLike) -> NDArray[np.float32]:
        """The vectors of `rows`: a new array of shape [rows, size]."""


def open_vectors(source: str | Path, listener: Listener = QUIET) -> Vectors:
    """Open a vector file or, if there is no such file, fetched vectors. Never uses the network.

    A file is imported into the cache at its first use.
    """
    path, name = Path(source).expanduser(), without_secrets(source)
    if path.is_file():
        return _open_file(path, listener)
    if name not in VECTORS:
        problem = "is not a regular file" if path.exists() else "does not exist"
        raise SentCNNError(
            f"{name} {problem}. Give the path of a vector file, or one of: {', '.join(VECTORS)}."
        )
    if not cache.is_cached(name):
        size, e5_size = (cache.readable_size(VECTORS[each].download_size) for each in (name, "e5"))
        other = f" (or, for a smaller download of {e5_size}, sentcnn fetch e5)"
        raise SentCNNError(
            f"the {name} vectors ({size}) are not in the cache. "
            f"Run: sentcnn fetch {name}{other if name != 'e5' else ''}"
        )
    stored = WordVectors(cache.store_path(name))
    return compose_bert_words(stored) if VECTORS[name].of_pieces else stored


def import_vectors(
    path: Path, folder: Path, listener: Listener, pieces: Path | None = None
) -> None:
    """Make `folder` the store of a vector file. The caller holds the lock.

    Given the file of its word `pieces`, `path` is taken for the weights of a BERT model.
    """
    from sentcnn.resources.vector_files import read_vectors  # few runs need it

    partial = cache.partial_path(folder)
    cache.delete(partial)  # left by a killed import
    try:
        rows = read_bert_pieces(path, pieces) if pieces else read_vectors(path, listener)
        with naming_write_errors(folder):
            write_store(partial, rows, source=str(path.resolve()))
        cache.delete(folder)
        partial.rename(folder)
    except SentCNNError:
        raise
    except ValueError as error:
        kinds = "model.safetensors" if pieces else "word2vec, GloVe, .vec or gensim"
        raise SentCNNError(
            f"cannot read the vectors in {path}: {error}. Give a whole {kinds} file."
        ) from error
    finally:
        cache.delete(partial)


def import_stem(path: Path) -> Path:
    """The path that begins those of all stores of the vector file `path`. It names their lock."""
    return cache.store_path(f"file-{_short_hash(os.fsencode(path.resolve()))}")


def _open_file(path: Path, listener: Listener) -> WordVectors:
    """The store of a vector file, which is imported first if it is new, changed or damaged."""
    # Each state of the file has a folder of its own, so no reader sees its store change.
    status = path.stat()
    state = _short_hash(f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}".encode())
    stem = import_stem(path)
    folder = stem.with_name(f"{stem.name}-{state}")
    if cache.is_whole(folder):
        with suppress(DamagedStore):  # which marks it as not whole
            return WordVectors(folder)
    with cache.locked(stem, listener):
        if not cache.is_whole(folder):  # another process may have imported it meanwhile
            cache.delete(*stem.parent.glob(f"{stem.name}-*"))
            listener.notice(f"Importing {path} into the cache. Later runs skip this step.")
            import_vectors(path, folder, listener)
    return WordVectors(folder)


def _short_hash(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()[:16]
