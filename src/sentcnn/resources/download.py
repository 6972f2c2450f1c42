"""Downloading one catalogue file: resumed, retried and checked."""

import http.client
import importlib.util
import os
import ssl
import time
import urllib.request
from pathlib import Path
from urllib.error import HTTPError, URLError

from sentcnn.errors import SentCNNError
from sentcnn.resources import cache
from sentcnn.resources.catalogue import RemoteFile
from sentcnn.system.files import naming_write_errors
from sentcnn.system.listener import Listener
from sentcnn.system.remote import without_secrets

TIMEOUT = 30.0  # seconds of silence from the server
PAUSES = (1.0, 2.0, 4.0, 8.0)  # seconds before each retry; a try that gains bytes starts them anew
TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
MAX_PAUSE = 300.0  # seconds that a server may ask for with Retry-After
CHUNK = 1 << 18


class WrongFile(Exception):
    """The server's bytes are not the catalogue's."""


def download(file: RemoteFile, listener: Listener, force: bool = False) -> Path:
    """The path of a true copy of `file`, which is downloaded unless it is already cached."""
    # A light install has no client for the hub, and no teacher that could share the download.
    has_client = importlib.util.find_spec("huggingface_hub") is not None
    if file.on_hub and has_client and not os.environ.get("SENTCNN_MIRROR"):
        return _download_from_hub(file, listener, force)
    path = cache.download_path(file)
    partial = cache.partial_path(path)
    with cache.locked(path, listener):
        if not force and cache.matches(path, file):
            return path
        url = _address(file)
        try:
            _complete(url, file, partial, listener)
        except WrongFile as error:
            cache.delete(partial)
            raise SentCNNError(
                f"{url} is not the expected file: {error}. It was discarded. "
                "Try again, or set SENTCNN_MIRROR to a server with a true copy."
            ) from error
        partial.replace(path)
    return path


def _download_from_hub(file: RemoteFile, listener: Listener, force: bool) -> Path:
    """Download through the hub's client and into its cache, which a teacher uses too."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository, commit, name = file.url.rsplit("/", 2)
    try:
        if force or not isinstance(try_to_load_from_cache(repository, name, revision=commit), str):
            listener.notice(f"Downloading {name} ({cache.readable_size(file.size)})")
        path = Path(hf_hub_download(repository, name, revision=commit, force_download=force))
    except Exception as error:  # the client passes on those of its HTTP library too
        raise SentCNNError(
            f"cannot download {name} of {repository} from the Hugging Face hub "
            f"({first_sentence(error)}). Check the connection, the proxy variables and HF_ENDPOINT."
        ) from error
    if not cache.matches(path, file):
        raise SentCNNError(
            f"{path} is not the expected file: its SHA-256 differs from the catalogue's. "
            "Add --force to download it again."
        )
    return path


def _address(file: RemoteFile) -> str:
    mirror = os.environ.get("SENTCNN_MIRROR")
    if not mirror and file.on_hub:
        repository, commit, name = file.url.rsplit("/", 2)
        hub = os.environ.get("HF_ENDPOINT") or "https://huggingface.co"
        return f"{hub.rstrip('/')}/{repository}/resolve/{commit}/{name}"
    if not mirror:
        return file.url
    if without_secrets(mirror) != mirror:
        raise SentCNNError("SENTCNN_MIRROR cannot have a password or a query. Give a plain URL.")
    if not mirror.startswith(("http://", "https://", "file://")):
        raise SentCNNError(
            f"SENTCNN_MIRROR is {mirror!r}, not a URL. Begin it with https://, http:// or file://."
        )
    return f"{mirror.rstrip('/')}/{file.name}"


def _complete(url: str, file: RemoteFile, partial: Path, listener: Listener) -> None:
    """Make `partial` the whole, right file."""
    resumed = cache.size_on_disk(partial)
    _transfer_with_retries(url, file, partial, listener)
    if cache.matches(partial, file):
        return
    if not resumed:
        raise WrongFile("its SHA-256 differs from the catalogue's")
    listener.notice(f"The resumed {file.name} fails its SHA-256 check. Starting it again.")
    cache.delete(partial)
    _complete(url, file, partial, listener)


def _transfer_with_retries(url: str, file: RemoteFile, partial: Path, listener: Listener) -> None:
    furthest, failures = cache.size_on_disk(partial), 0
    while cache.size_on_disk(partial) < file.size:
        cache.check_space(file.size - cache.size_on_disk(partial), f"downloading {file.name}")
        try:
            _transfer(url, file, partial, listener)
        except SentCNNError:  # the disk's fault, which no retry mends
            raise
        except (OSError, http.client.HTTPException, ValueError) as error:
            if isinstance(error, HTTPError) and error.code == 416:
                raise WrongFile("it is shorter than the part already downloaded") from error
            if cache.size_on_disk(partial) > furthest:
                furthest, failures = cache.size_on_disk(partial), 0
            cause = " ".join(str(_reason(error)).split())
            if failures == len(PAUSES) or not _is_transient(error):
                raise SentCNNError(
                    f"cannot download {url}: {cause}. {_remedy(error)}, "
                    "then run the command again: it resumes."
                ) from error
            pause = max(PAUSES[failures], _requested_pause(error))
            listener.notice(f"{file.name}: {cause}. Trying again in {pause:.0f} s.")
            time.sleep(pause)
            failures += 1


def _transfer(url: str, file: RemoteFile, partial: Path, listener: Listener) -> None:
    """Ask once for the bytes that `partial` lacks, and append those that arrive."""
    done = cache.size_on_disk(partial)
    headers = {"User-Agent": "sentcnn"} | ({"Range": f"bytes={done}-"} if done else {})
    opener = urllib.request.build_opener()  # a new one, so it reads today's proxy variables
    with opener.open(urllib.request.Request(url, headers=headers), timeout=TIMEOUT) as response:
        if response.status != 206:  # the server ignores Range and sends the file from its start
            done = 0
        length = response.headers.get("Content-Length", "")
        if response.status != 206 and length.isdecimal() and int(length) != file.size:
            raise WrongFile(f"it has {int(length):,} bytes, not {file.size:,}")
        # Bytes already here are written over, not dropped, in case this try ends sooner.
        # Unbuffered, so that a kill loses nothing.
        with partial.open("r+b" if partial.exists() else "wb", buffering=0) as output:
            output.seek(done)
            while done < file.size:
                listener.progress(f"Downloading {file.name}", done, file.size, in_bytes=True)
                chunk = response.read1(min(CHUNK, file.size - done))
                if not chunk:
                    raise ConnectionError(f"the connection closed after {done:,} bytes")
                with naming_write_errors(partial):
                    while chunk:  # a disk that is nearly full takes only a part
                        written = output.write(chunk)
                        done, chunk = done + written, chunk[written:]
    listener.progress(f"Downloading {file.name}", done, file.size, in_bytes=True)


def _is_transient(error: Exception) -> bool:
    """Whether trying again soon could succeed."""
    if isinstance(error, HTTPError):
        return error.code in TRANSIENT_STATUSES and _requested_pause(error) <= MAX_PAUSE
    permanent = ssl.SSLCertVerificationError | ValueError | http.client.InvalidURL
    return not isinstance(_reason(error), permanent)


def _requested_pause(error: Exception) -> float:
    """The seconds that a Retry-After header asks for, or else 0."""
    asked = error.headers.get("Retry-After", "") if isinstance(error, HTTPError) else ""
    return float(asked) if asked.strip().isdecimal() else 0


def _reason(error: Exception) -> object:
    if isinstance(error, HTTPError):
        return f"the server answered {error.code} {error.reason}"
    return error.reason if isinstance(error, URLError) else error


def _remedy(error: Exception) -> str:
    if isinstance(_reason(error), ssl.SSLCertVerificationError):
        return (
            "Set SSL_CERT_FILE to a file of the certificates that you trust, such as your proxy's, "
            "or on macOS run Python's 'Install Certificates.command'"
        )
    if (pause := _requested_pause(error)) > MAX_PAUSE:
        return f"Wait {pause / 60:,.0f} minutes, as it asks"
    return "Check the connection, the proxy variables and SENTCNN_MIRROR"


def first_sentence(error: Exception) -> str:
    """The start of another library's message, which may run to many lines."""
    line = str(error).strip().partition("\n")[0]
    return line.partition(". ")[0].rstrip(".")[:200] or type(error).__name__
