"""The exceptions that users are meant to see. Each is a SentCNNError."""

import importlib
import os
from types import ModuleType
from typing import Any


class SentCNNError(ValueError):
    """A mistake in the input or the settings. The message gives the cause and the remedy."""


class FileError(SentCNNError, OSError):
    """The system could not read or write a file. `errno` and `filename` are as in any OSError."""

    def __init__(self, message: str, path: str | os.PathLike[str], code: int | None) -> None:
        OSError.__init__(self, code, code and os.strerror(code), os.fspath(path))
        self.message = message

    def __str__(self) -> str:
        return self.message

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.message, self.filename, self.errno)


class MissingFileError(FileError, FileNotFoundError):
    """A file that the user named does not exist."""


class MissingExtraError(SentCNNError, ImportError):
    """A feature needs a package that is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that comes with one of sentcnn's extras, or say how to install it."""
    return _import(module, "this", f"pip install 'sentcnn[{extra}]'")


def import_dependency(module: str, feature: str) -> ModuleType:
    """Import from torch or gensim, which a light install lacks, or say what `feature` needs."""
    return _import(module, feature, f"pip install {module.partition('.')[0]}")


def _import(module: str, feature: str, command: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        absent = isinstance(error, ModuleNotFoundError) and error.name in (package, module)
        problem = "is not installed" if absent else f"cannot be imported ({error})"
        raise MissingExtraError(
            f"{feature} needs {package}, which {problem}. Run: {command}"
        ) from error
