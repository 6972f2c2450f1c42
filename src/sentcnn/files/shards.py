"""Lists the data files of a folder, on a disk or at a URL."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sentcnn.errors import SentCNNError
from sentcnn.files.source import is_folder
from sentcnn.system.listener import QUIET, Listener, format_names
from sentcnn.system.remote import file_system, is_url, remote_errors, version_of, without_secrets

# What lies beside the data: checksums, notes, and the records of Hadoop and Hugging Face.
NOT_DATA = re.compile(
    r".*\.(crc|md5|sha\d*|md|lock)|.*_\$folder\$|(dataset_(infos?|dict)|state|manifest)\.json"
    r"|(readme|licen[cs]e|checksums?|(md5|sha\d+)sums?)(\.txt|\.rst)?|thumbs\.db|desktop\.ini",
    re.IGNORECASE,
)


class Shard(NamedTuple):
    """One input file."""

    path: str  # or a URL, for `open_source`
    name: str  # its path within the folder, with `/`; of a file that was named, its own name
    size: int  # in bytes as stored, or 0 if that is unknown, as for a pipe
    version: str  # changes when the file does; "" if nothing is known to


def list_shards(path: str | Path, listener: Listener = QUIET) -> list[Shard]:
    """A folder's data files at any depth, in the order of their names, or else the file itself.

    Names that begin with `_` or `.` are passed over, as Spark does, and so is `NOT_DATA`.
    """
    path, name = str(path), without_secrets(path)
    if not is_folder(path):
        return [_single_file(path)]
    found = _remote_files(path) if is_url(path) else _local_files(path)
    shards: list[Shard] = []
    skipped: list[Shard] = []
    for shard in sorted(found, key=lambda shard: shard.name.split("/")):
        (skipped if NOT_DATA.fullmatch(shard.name.rpartition("/")[2]) else shards).append(shard)
    if skipped:
        listener.notice(f"{name}: skipped {format_names(shard.name for shard in skipped)}")
    if not shards:
        raise SentCNNError(f"{name} has no data files. Check that it is the right folder.")
    return shards


def is_hidden(name: str) -> bool:
    """A Hive partition, such as `_year=2024`, is not."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _single_file(path: str) -> Shard:
    if not is_url(path):
        return _local_shard(path, Path(path).name)
    system, inner = file_system(path)
    with remote_errors("read", path):
        info = system.info(inner)
    name = without_secrets(path).rpartition("/")[2]
    return Shard(path, name, info["size"] or 0, version_of(info))


def _local_shard(path: str, name: str) -> Shard:
    try:
        status = Path(path).stat()
    except OSError:  # reading it gives the reason, and `-` is no file
        return Shard(path, name, 0, "")
    return Shard(
        path, name, status.st_size, f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    )


def _local_files(folder: str, prefix: str = "", above: tuple[Path, ...] = ()) -> Iterator[Shard]:
    """Links are followed, unless they lead to a folder that is `above` them."""
    real = Path(folder).resolve()
    if real in above:
        return
    try:
        entries = [entry for entry in os.scandir(folder) if not is_hidden(entry.name)]
    except OSError as error:
        raise SentCNNError(f"cannot read {folder}: {error.strerror}. Check the path.") from error
    for entry in entries:
        if entry.is_dir():
            yield from _local_files(entry.path, f"{prefix}{entry.name}/", (*above, real))
        else:
            yield _local_shard(entry.path, prefix + entry.name)


def _remote_files(url: str) -> Iterator[Shard]:
    system, folder = file_system(url)
    with remote_errors("read", url):
        found = system.find(folder, detail=True)
    for path, info in found.items():
        name = path.removeprefix(folder.rstrip("/")).lstrip("/")
        if name and not name.endswith("/") and not any(map(is_hidden, name.split("/"))):
            yield Shard(f"{url.rstrip('/')}/{name}", name, info["size"] or 0, version_of(info))
