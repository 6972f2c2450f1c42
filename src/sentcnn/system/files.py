"""Writing a file so that readers see the old one or the whole new one, never a part."""

import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from sentcnn.errors import SentCNNError


def check_writable(path: Path, inputs: Iterable[str | Path | None] = ()) -> None:
    """Refuse an output path now, before the work that would be lost on it."""
    if path.exists() and not path.is_file():
        raise SentCNNError(f"cannot write {path}: it is not a regular file. Name a file instead.")
    if path.exists() and any(each and Path(each).resolve() == path.resolve() for each in inputs):
        raise SentCNNError(f"cannot write {path}: it is also an input. Name another file.")
    try:
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise SentCNNError(
            f"cannot write {path}: {error.strerror}. Choose a folder that exists and is writable."
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file that takes the place of `path` if the block ends without an error."""
    check_writable(path)
    path = path.resolve()  # write through a link, not over it
    temporary = path.with_name(f".sentcnn-{secrets.token_hex(6)}.tmp")
    try:
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
