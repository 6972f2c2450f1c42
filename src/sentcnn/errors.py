"""The one exception that users are meant to see."""

import importlib
from types import ModuleType


class SentCNNError(ValueError):
    """A mistake in the input or the settings. The message gives the cause and the remedy."""


class MissingExtraError(SentCNNError, ImportError):
    """A feature needs an optional package that is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"this needs {module}, which is not installed. Run: pip install 'sentcnn[{extra}]'"
        ) from error
