"""Writing files safely. Every output is checked and written here.

An output never takes the place of an input, or of a file that the user did not offer. Readers see
the old file or the whole new one, never a part.
"""

import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO

from sentcnn.errors import FileError, SentCNNError
from sentcnn.system.process import cleaning_up_on_signals

# What a command reads: files, folders, and "-" for standard input. None and names are skipped.
Inputs = Iterable[str | os.PathLike[str] | None]


def check_writable(
    path: Path, inputs: Inputs = (), *, replaceable: Callable[[Path], bool] | None = None
) -> None:
    """Refuse an output path now, before the work that would be lost on it.

    Give `replaceable` for a path that sentcnn chose and the user did not. It tells whether the
    file that is already there is an earlier output of the same kind, which may be replaced.
    """
    if existing := _status(path):
        if not stat.S_ISREG(existing.st_mode):
            raise SentCNNError(
                f"cannot write {path}: it is not a regular file. Name a file instead."
            )
        if _is_input(existing, inputs):
            raise SentCNNError(f"cannot write {path}: it is also an input. Name another file.")
        if replaceable and not replaceable(path):
            raise SentCNNError(
                f"cannot write {path}: a file of that name holds something else, which would be "
                "lost. Move it away, or choose another output."
            )
    # Not `tempfile`: on Windows it tries name after name, for hours, in a folder it cannot write.
    try:
        with _temporary_beside(path) as temporary:
            temporary.touch(exist_ok=False)
    except OSError as error:
        message = f"cannot write {path}: {error.strerror}."
        remedy = "Choose a folder that exists and is writable."
        raise FileError(f"{message} {remedy}", path, error.errno) from error


def check_stdout(inputs: Inputs = ()) -> None:
    """Refuse to start work whose results would be lost, or be written into one of its inputs."""
    if sys.__stdout__ is None:
        raise SentCNNError("standard output is closed. Send it to a file, a pipe or a terminal.")
    target = _status(sys.stdout)
    if target and stat.S_ISREG(target.st_mode) and _is_input(target, inputs):
        raise SentCNNError("standard output goes to a file that is also an input. Name another.")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file that takes the place of `path` if the block ends without an error.

    The new file has the old one's permissions. A link is written through, not replaced.
    """
    check_writable(path)
    old = _status(path)
    with _temporary_beside(path) as temporary, naming_write_errors(path):
        # Private from its first moment, in case the old file is.
        temporary.touch(0o600 if old else 0o666, exist_ok=False)
        with temporary.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if old:
            _copy_permissions(old, temporary)
        temporary.replace(os.path.realpath(path))


@contextmanager
def naming_write_errors(path: Path) -> Iterator[None]:
    """Name `path` in the block's errors that name no file, such as that of a full disk."""
    try:
        yield
    except OSError as error:
        if isinstance(error, SentCNNError) or error.errno is None or error.filename:
            raise
        message = f"cannot write {path}: {error.strerror}."
        remedy = "Check the disk's free space and permissions."
        raise FileError(f"{message} {remedy}", path, error.errno) from error


@contextmanager
def _temporary_beside(path: Path) -> Iterator[Path]:
    """An unused path in `path`'s real folder. A file of that name is deleted afterwards."""
    temporary = Path(os.path.realpath(path)).parent / f".sentcnn-{os.urandom(6).hex()}.tmp"
    with cleaning_up_on_signals():
        try:
            yield temporary
        finally:
            with suppress(OSError):
                temporary.unlink()


def _copy_permissions(old: os.stat_result, path: Path) -> None:
    """Give `path` the old file's owner and mode, as far as the user and file system allow."""
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(path, -1, old.st_gid)
            os.chown(path, old.st_uid, -1)
    with suppress(OSError):
        path.chmod(stat.S_IMODE(old.st_mode))


def _is_input(target: os.stat_result, inputs: Inputs) -> bool:
    """Whether `target` is among the inputs, even through a link or a redirection."""
    statuses = (status for source in inputs if source for status in _files_of(source))
    return any(status and os.path.samestat(status, target) for status in statuses)


def _files_of(source: str | os.PathLike[str]) -> Iterable[os.stat_result | None]:
    if os.fspath(source) == "-":
        return [_status(sys.stdin)]
    path = Path(source)
    status = _status(path)
    if status and stat.S_ISDIR(status.st_mode):
        return map(_status, path.rglob("[!.]*"))  # hidden files are never read
    return [status]


def _status(file: Path | TextIO) -> os.stat_result | None:
    try:
        return file.stat() if isinstance(file, Path) else os.fstat(file.fileno())
    except (OSError, ValueError):  # it does not exist, or is a stream that is closed or in memory
        return None
