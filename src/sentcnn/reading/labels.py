"""From the cells of the label column to classes."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress

from sentcnn.reading.words import fold
from sentcnn.system.listener import Listener


def resolve_labels(
    cells: Counter[str],
    separator: str | None,
    known_labels: Sequence[str],
    name: str,
    listener: Listener,
) -> dict[str, tuple[str, ...]]:
    """The classes of each distinct cell, as a tuple that all its rows share."""
    parts = {cell: _split(cell, separator) for cell in cells}
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for cell, labels in parts.items():
        for label in labels:
            spellings[fold(label)][label] += cells[cell]

    known = {fold(label): label for label in known_labels}
    classes, merged = {}, []
    for key, counts in sorted(spellings.items()):
        tidy: Counter[str] = Counter()
        for label in sorted(counts):  # ties go by the alphabet, not by the order of the rows
            tidy[" ".join(label.split())] += counts[label]
        chosen = known.get(key) or tidy.most_common(1)[0][0]
        classes.update(dict.fromkeys(counts, chosen))
        if len(counts) > 1 or chosen not in tidy:
            merged += [f"{label!r} as {chosen!r}" for label in sorted(counts) if label != chosen]
    if merged:
        more = f" and {len(merged) - 5:,} more" if len(merged) > 5 else ""
        listener.notice(f"{name}: merged label spellings: read {', '.join(merged[:5])}{more}")

    if separator is None:
        _suggest_separator(spellings.keys() | known.keys(), name, listener)
    return {cell: tuple(dict.fromkeys(map(classes.__getitem__, parts[cell]))) for cell in cells}


def _split(cell: str, separator: str | None) -> list[str]:
    """Every format hands over a list of labels as JSON."""
    labels = [part.strip() for part in cell.split(separator)] if separator else [cell]
    if cell.startswith("["):
        with suppress(ValueError, RecursionError):  # `[red]x` is an ordinary label
            items = json.loads(cell, parse_int=str, parse_float=str)
            labels = [str(item) for item in items if item is not None]
    return [label for label in labels if fold(label)]


def _suggest_separator(labels: set[str], name: str, listener: Listener) -> None:
    for mark, typed in ((",", ","), (";", "';'"), ("|", "'|'")):
        for label in sorted(label for label in labels if mark in label):
            if any(part.strip() in labels for part in label.split(mark)):
                listener.notice(
                    f"{name}: {label!r} is read as one label. "
                    f"If it lists several, pass --label-separator {typed}"
                )
                return
