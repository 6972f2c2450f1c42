"""Kim's (2014) CNN for sentence classification.

The names in `__all__`, and `sentcnn.sklearn`, are the public interface. The rest may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from sentcnn.errors import SentCNNError

if TYPE_CHECKING:
    from sentcnn.classifier import Classifier, load
    from sentcnn.jobs.prepare import train

__all__ = ["Classifier", "SentCNNError", "load", "train"]

_HOMES = {"Classifier": "classifier", "load": "classifier", "train": "jobs.prepare"}


def __getattr__(name: str) -> object:
    """Import each name at its first use, so that `sentcnn --help` need not wait for NumPy."""
    if name not in _HOMES:
        raise AttributeError(f"module 'sentcnn' has no attribute {name!r}")
    return getattr(import_module(f"sentcnn.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
