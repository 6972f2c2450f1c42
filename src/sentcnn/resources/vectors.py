"""Opening word vectors by name or path. A file is imported into the cache at its first use."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from sentcnn.errors import SentCNNError
from sentcnn.resources import bert, cache
from sentcnn.resources.catalogue import VECTORS
from sentcnn.resources.interface import Vectors
from sentcnn.resources.store import DamagedStore, StoreWriter, WordVectors, is_whole
from sentcnn.system.files import naming_write_errors
from sentcnn.system.listener import QUIET, Listener

__all__ = ["Vectors", "WordVectors", "import_vectors", "imports_of", "open_vectors"]


def open_vectors(source: str | Path, listener: Listener = QUIET) -> Vectors:
    """Open a vector file or, if there is no such file, fetched vectors. Never uses the network."""
    path, name = Path(source).expanduser(), str(source)
    if path.is_file():
        return _open_file(path, listener)
    if name not in VECTORS:
        problem = "is not a regular file" if path.exists() else "does not exist"
        raise SentCNNError(
            f"{name} {problem}. Give the path of a vector file, or one of: {', '.join(VECTORS)}."
        )
    if not cache.is_cached(name):
        size = cache.readable_size(VECTORS[name].download_size)
        raise SentCNNError(
            f"the {name} vectors ({size}) are not in the cache. Run: sentcnn fetch {name}"
        )
    stored = WordVectors(cache.store_path(name))
    return bert.compose_words(stored) if VECTORS[name].of_pieces else stored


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
        with naming_write_errors(folder), StoreWriter(partial) as writer:
            for word, vector in (
                bert.read_pieces(path, pieces) if pieces else read_vectors(path, listener)
            ):
                writer.add(word, vector)
            writer.finish(source=str(path.resolve()))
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


def imports_of(path: Path) -> Path:
    """The name that all stores of the file at `path` begin with, and that locks them."""
    return cache.store_path(f"file-{_short_hash(os.fsencode(path.resolve()))}")


def _open_file(path: Path, listener: Listener) -> WordVectors:
    # Each state of the file has a folder of its own, so no reader sees its store change.
    status = path.stat()
    state = _short_hash(f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}".encode())
    stem = imports_of(path)
    folder = stem.with_name(f"{stem.name}-{state}")
    if is_whole(folder):
        with suppress(DamagedStore):  # which marks it as not whole
            return WordVectors(folder)
    with cache.locked(stem, listener):
        if not is_whole(folder):  # another process may have imported it meanwhile
            cache.delete(*stem.parent.glob(f"{stem.name}-*"))
            listener.notice(f"Importing {path} into the cache. Later runs skip this step.")
            import_vectors(path, folder, listener)
    return WordVectors(folder)


def _short_hash(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()[:16]
