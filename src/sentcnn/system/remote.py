"""Files at URLs, such as `s3://bucket/key`, through fsspec. Local paths never import it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from sentcnn.errors import SentCNNError, import_dependency

URL_START = re.compile(r"[a-zA-Z][a-zA-Z0-9+]+://")
BUFFER_BYTES = 8 << 20  # of one request
# What stores call the values that change when a file does.
VERSION_KEYS = ("ETag", "etag", "generation", "blob_id", "mtime", "last_modified", "created")


def is_url(path: str | Path) -> bool:
    return bool(URL_START.match(str(path)))


def file_system(url: str) -> tuple[Any, str]:
    """The fsspec file system of `url`, and the path within it."""
    fsspec = import_dependency("fsspec", "a URL")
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
def remote_errors(action: str, url: str) -> Iterator[None]:
    try:
        yield
    except SentCNNError:
        raise
    except FileNotFoundError as error:
        raise SentCNNError(f"cannot {action} {url}: it does not exist. Check the URL.") from error
    except ImportError as error:  # fsspec's message names the package
        raise SentCNNError(f"cannot {action} {url}: {str(error).rstrip('.')}.") from error
    except Exception as error:  # each store has its own kinds
        raise SentCNNError(
            f"cannot {action} {url}: {str(error).rstrip('.') or type(error).__name__}. "
            "Check the URL and the credentials."
        ) from error
