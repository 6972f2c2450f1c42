"""Zip files: an Excel workbook, or an archive of one data file."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO

from sentcnn.errors import SentCNNError
from sentcnn.reading.lines import BLOCK_BYTES

# RuntimeError covers a password and an unknown compression method.
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError)


def only_member(file: IO[bytes], name: str) -> str | None:
    """The name of the one file in a zip, or None if the zip is a workbook."""
    try:
        with zipfile.ZipFile(file) as archive:
            paths = archive.namelist()
    except (*ZIP_ERRORS, ValueError) as error:
        raise _unreadable(name) from error
    if any(path.startswith("xl/") for path in paths):
        return None
    if "mimetype" in paths:
        raise SentCNNError(f"{name} is an OpenDocument file. Save it as .xlsx or CSV.")
    files = [path for path in paths if not path.endswith("/") and not _is_hidden(path)]
    if len(files) != 1:
        shown = ", ".join(repr(path[-60:]) for path in files[:3]) + ", ..." * (len(files) > 3)
        raise SentCNNError(
            f"{name} is a zip of {len(files):,} files ({shown}), not of one. "
            "Unpack it, and name the files or the folder to read."
        )
    return files[0]


def member_blocks(file: IO[bytes], member: str, name: str) -> Iterator[bytes]:
    """The unpacked bytes of `member`. `file` is closed once they have been read."""
    try:
        with file, zipfile.ZipFile(file) as archive, archive.open(member) as stream:
            while block := stream.read(BLOCK_BYTES):
                yield block
    except (*ZIP_ERRORS, ValueError) as error:
        raise _unreadable(name) from error


def _is_hidden(path: str) -> bool:
    return path.startswith("__MACOSX/") or PurePosixPath(path).name.startswith(".")


def _unreadable(name: str) -> SentCNNError:
    return SentCNNError(
        f"{name} is a damaged or encrypted zip file, and not a readable .xlsx workbook. "
        "Unpack or save it again."
    )
