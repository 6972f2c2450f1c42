"""The names of the classes, each with a description that may be empty."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from sentcnn.reading.layout import Layout
from sentcnn.system.listener import Listener


def read_label_names(path: str, layout: Layout, listener: Listener) -> dict[str, str]:
    """A file has a name on each line, which a tab and a description may follow."""
    lines = Path(path).read_text(layout.encoding or "utf-8-sig").splitlines()
    return as_label_names(dict(line.partition("\t")[::2] for line in lines if line.strip()))


def as_label_names(names: Iterable[Any] | Mapping[Any, str]) -> dict[str, str]:
    """From the library's list of names, or its dict of descriptions."""
    described = names if isinstance(names, Mapping) else dict.fromkeys(names, "")
    return {str(name).strip(): description.strip() for name, description in described.items()}
