"""Kim's (2014) CNN for sentence classification.

The names in `__all__`, and `sentcnn.sklearn`, are the public interface. The rest may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from sentcnn.errors import SentCNNError

if TYPE_CHECKING:
    from sentcnn.classifier import Classifier, load, train
    from sentcnn.jobs.label import label

__all__ = ["Classifier", "SentCNNError", "label", "load", "train"]


def __getattr__(name: str) -> object:
    """Import each name at its first use, so that `sentcnn --help` need not wait for NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'sentcnn' has no attribute {name!r}")
    module = "sentcnn.jobs.label" if name == "label" else "sentcnn.classifier"
    return getattr(import_module(module), name)


def __dir__() -> list[str]:
    return __all__
