"""Files at URLs, such as `s3://bucket/key`, through fsspec. Reading a local path needs none."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from sentcnn.errors import SentCNNError, import_extra

URL_START = re.compile(r"([a-zA-Z][a-zA-Z0-9+]+)://")
# A user and a password. The latter may hold a slash, which a port's number would be followed by.
CREDENTIALS = re.compile(r"(?<=://)(?:[^/:?\[]*:(?!\d+[/?]).*?@(?![^/?]*@)|[^/?]*@)", re.DOTALL)
EXTRAS = {"s3": ("s3fs", "s3"), "s3a": ("s3fs", "s3")}  # a scheme's module, and the extra with it
EXTRAS |= dict.fromkeys(("http", "https"), ("aiohttp", "http"))
BUFFER_BYTES = 8 << 20  # of one request
# What stores call the values that change when a file does.
VERSION_KEYS = ("ETag", "etag", "generation", "blob_id", "mtime", "last_modified", "created")


def is_url(path: str | Path) -> bool:
    return bool(URL_START.match(str(path)))


def is_web_address(path: str | Path) -> bool:
    return str(path).lower().startswith(("http://", "https://"))


def without_secrets(path: str | Path) -> str:
    """A path or a URL as it may be shown or stored: with no password, query or signature."""
    if not is_url(path):
        return str(path)
    query = r"[?#].*" if is_web_address(path) else r"\?[\w-]+=.*"  # a key may have a question mark
    return re.sub(query, "", CREDENTIALS.sub("", str(path), count=1), flags=re.DOTALL)


def absolute(path: str) -> str:
    return path if is_url(path) else str(Path(path).absolute())


def is_local(system: Any) -> bool:
    return "file" in system.protocol


def file_system(url: str) -> tuple[Any, str]:
    """The fsspec file system of a URL or a local path, and the path within it."""
    import fsspec

    if not (start := URL_START.match(url)):
        return fsspec.filesystem("file"), Path(url).absolute().as_posix()
    scheme = start[1].lower()
    if scheme in EXTRAS:
        import_extra(*EXTRAS[scheme])
    with remote_errors("open", without_secrets(url)):
        kind = fsspec.get_filesystem_class(scheme)
    with remote_errors("open", url):  # `url_to_fs` would take a key's `::` for a chain of URLs
        system, path = kind(**kind._get_kwargs_from_urls(url)), kind._strip_protocol(url)
    system.invalidate_cache()  # a cluster's workers outlive a run, and so would their listings
    return system, path


def open_url(url: str) -> IO[bytes]:
    """The file, which is not `seekable` if a web server gives only the whole of it."""
    system, path = file_system(url)
    with remote_errors("read", url):
        file = system.open(path, "rb", block_size=BUFFER_BYTES)
        if not is_web_address(url):
            return file
        with suppress(ValueError):
            file.seek(-1, 2)
            file.read(1)
            file.seek(0)
            return file
        file.close()
        from aiohttp import ClientTimeout

        # The usual limit is five minutes for the whole file, which is read as it is scored.
        patient = type(system)(timeout=ClientTimeout(sock_connect=30, sock_read=300))
        return io.BufferedReader(_Stream(patient.open(path, "rb", block_size=0)))


class _Stream(io.RawIOBase):
    """fsspec's stream claims to seek, and gives fewer bytes than it is asked for."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._stream.close()
        super().close()


def version_of(info: dict[str, Any]) -> str:
    """A text that changes when the file does, or "" if fsspec tells of nothing that does."""
    return next((f"{info['size']} {info[key]}" for key in VERSION_KEYS if info.get(key)), "")


@contextmanager
def remote_errors(action: str, url: str, passing: type[Exception] = MemoryError) -> Iterator[None]:
    """Turn a file system's errors into one that names the file. Those `passing` are not its own."""
    try:
        yield
    except (SentCNNError, passing):
        raise
    except Exception as error:  # each store has its own kinds
        message = f"cannot {action} {without_secrets(url)}: {_cause_and_remedy(error, url)}"
        raise SentCNNError(message) from (None if is_url(url) else error)  # it may quote the URL


def _cause_and_remedy(error: BaseException, url: str) -> str:
    if is_web_address(url) and isinstance(error, FileNotFoundError):  # whatever the fault was
        error = error.__cause__ or error
    may_quote_secrets = is_web_address(url) or without_secrets(url) != url
    text = getattr(error, "strerror", None) or ("" if may_quote_secrets else error)
    cause = str(text).rstrip(".") or type(error).__name__
    status = getattr(error, "status", None)
    if not is_url(url):
        return f"{cause}. Check the path, its permissions and the disk's free space."
    if isinstance(error, FileNotFoundError) or status == 404:
        return "it does not exist. Check the URL."
    if isinstance(error, ImportError):  # fsspec's message names the package
        return f"{str(error).rstrip('.')}."
    if status:
        cause = f"{'forbidden' if status in (401, 403) else 'the server failed'} (HTTP {status})"
    return f"{cause}. Check the URL and the credentials."
