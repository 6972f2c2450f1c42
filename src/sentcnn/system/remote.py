"""Files at URLs, such as `s3://bucket/key`, through fsspec. Reading a local path needs none."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from sentcnn.errors import SentCNNError

URL_START = re.compile(r"[a-zA-Z][a-zA-Z0-9+]+://")
BUFFER_BYTES = 8 << 20  # of one request
# What stores call the values that change when a file does.
VERSION_KEYS = ("ETag", "etag", "generation", "blob_id", "mtime", "last_modified", "created")


def is_url(path: str | Path) -> bool:
    return bool(URL_START.match(str(path)))


def absolute(path: str) -> str:
    return path if is_url(path) else str(Path(path).absolute())


def is_local(system: Any) -> bool:
    return "file" in system.protocol


def file_system(url: str) -> tuple[Any, str]:
    """The fsspec file system of a URL or a local path, and the path within it."""
    import fsspec

    if not is_url(url):
        return fsspec.filesystem("file"), Path(url).absolute().as_posix()
    with remote_errors("open", url):
        system, path = fsspec.url_to_fs(url)
    system.invalidate_cache()  # a cluster's workers outlive a run, and so would their listings
    return system, path


def open_url(url: str) -> IO[bytes]:
    system, path = file_system(url)
    with remote_errors("read", url):
        return system.open(path, "rb", block_size=BUFFER_BYTES)


def version_of(info: dict[str, Any]) -> str:
    """A text that changes when the file does, from what fsspec tells about it."""
    return f"{info['size']} {next((info[key] for key in VERSION_KEYS if info.get(key)), '')}"


@contextmanager
def remote_errors(action: str, url: str, passing: type[Exception] = MemoryError) -> Iterator[None]:
    """Turn a file system's errors into one that names the file. Those `passing` are not its own."""
    try:
        yield
    except (SentCNNError, passing):
        raise
    except Exception as error:  # each store has its own kinds
        raise SentCNNError(f"cannot {action} {url}: {_cause_and_remedy(error, url)}") from error


def _cause_and_remedy(error: Exception, url: str) -> str:
    cause = str(getattr(error, "strerror", None) or error).rstrip(".") or type(error).__name__
    if not is_url(url):
        return f"{cause}. Check the path, its permissions and the disk's free space."
    if isinstance(error, FileNotFoundError):
        return "it does not exist. Check the URL."
    if isinstance(error, ImportError):  # fsspec's message names the package
        return f"{cause}."
    return f"{cause}. Check the URL and the credentials."
