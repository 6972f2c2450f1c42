"""The names of the classes, each with a description that may be empty."""

import codecs
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from sentcnn.errors import SentCNNError
from sentcnn.examples import MAX_CLASSES
from sentcnn.files.batches import not_text
from sentcnn.files.labels import normalise, spelling_key, tidy
from sentcnn.files.layout import Layout
from sentcnn.files.sequences import as_labels
from sentcnn.files.source import open_source
from sentcnn.system.listener import Listener

FORMAT = "a name on each line, which a tab and a description may follow"
MAX_NAME_CHARACTERS = 200
_NAME_HEADINGS = {"label", "name", "class", "category"}


def read_label_names(path: str, layout: Layout, listener: Listener) -> dict[str, str]:
    """The classes in the file of `--labels`. Blank lines and a header are passed over."""
    source = open_source(path, layout.encoding)
    if source.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # Excel's "Unicode text"
        source.encoding = source.encoding or "utf-16"
    if source.is_packed_table or source.head_text().lstrip().startswith(("{", '["', "[\n")):
        raise SentCNNError(f"{source.name} is not plain text. --labels takes {FORMAT}.")
    if source.is_binary():
        raise not_text(source.name, 1, layout.encoding)

    def entries() -> Iterator[tuple[str, str, str]]:
        for number, line in enumerate(source.lines(), 1):
            name, _, description = map(_unquoted, line.partition("\t"))
            is_header = (
                normalise(name) in _NAME_HEADINGS and normalise(description) == "description"
            )
            if line.strip() and not is_header:
                yield f"{source.name}, line {number}", name, description

    names = _checked(entries(), source.name)
    if not any(names.values()) and any(all(mark in name for name in names) for mark in ",;:"):
        listener.warning(
            f"{source.name} has no tabs, so each whole line is a name. "
            "Put a tab between a name and its description."
        )
    return names


def as_label_names(names: Iterable[Any] | Mapping[Any, str | None]) -> dict[str, str]:
    """From the library's list of names, or its dict of descriptions."""
    if isinstance(names, str | bytes | os.PathLike) or not isinstance(names, Iterable):
        raise SentCNNError("label_names must be a list of names, or a dict of their descriptions")
    pairs = names.items() if isinstance(names, Mapping) else ((name, "") for name in names)
    entries = []
    for position, (name, description) in enumerate(pairs):
        where = f"label_names[{position}]"
        try:
            ((label,),) = as_labels([name])  # so that it is spelt as a row's label would be
        except (SentCNNError, ValueError):
            raise SentCNNError(f"{where} is {name!r:.40}, which is not one name") from None
        if not isinstance(description, str | None):
            raise SentCNNError(f"the description of {where} is {description!r:.40}, not a string")
        entries.append((where, label, description or ""))
    return _checked(entries, "label_names")


def _checked(entries: Iterable[tuple[str, str, str]], source: str) -> dict[str, str]:
    """Each entry is a place to name in an error, a name and a description."""
    names: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for where, given, description in entries:
        name = tidy(given)
        if not name:
            raise SentCNNError(f"{where}: the name is blank. Give {FORMAT}.")
        if len(name) > MAX_NAME_CHARACTERS:
            raise SentCNNError(
                f"{where}: a name may have {MAX_NAME_CHARACTERS} characters. Give {FORMAT}."
            )
        if earlier := spellings.get(spelling_key(name)):
            raise SentCNNError(f"{where}: {name!r} repeats {earlier!r}. Name each class once.")
        if len(names) == MAX_CLASSES:
            raise SentCNNError(f"{source} has over {MAX_CLASSES:,} names, the limit on classes")
        spellings[spelling_key(name)] = name
        names[name] = tidy(description)
    if not names:
        raise SentCNNError(f"{source} names no class. Give {FORMAT}.")
    return names


def _unquoted(cell: str) -> str:
    """A cell without the quotation marks that a spreadsheet may have put around it."""
    cell = cell.strip()
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"'
    return cell[1:-1].replace('""', '"') if is_quoted else cell
