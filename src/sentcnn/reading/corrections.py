"""The table that `review` writes. Once a person has corrected it, it trains beside DATA."""

import codecs
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from sentcnn.reading.examples import Examples
from sentcnn.reading.label_values import Labels
from sentcnn.reading.labels import spelling_key
from sentcnn.reading.layout import Layout

COLUMNS = ("text", "label", "old_label", "suggested", "probability", "file", "line")
TEXT, LABEL, OLD_LABEL = COLUMNS[:3]


def is_corrections(names: Iterable[str]) -> bool:
    return {TEXT, LABEL, OLD_LABEL}.issubset(names)


def parsing_layout(first_block: bytes, layout: Layout) -> Layout:
    """`layout`, less the flags that were meant for other files if this one is of corrections."""
    first_line = first_block[:1000].partition(b"\n")[0].decode("ascii", "ignore")
    if not is_corrections(re.split(r'[,;\t"\r]', first_line)):
        return layout
    encoding = None if first_block.startswith(codecs.BOM_UTF8) else layout.encoding
    return replace(column_layout(layout), encoding=encoding)


def column_layout(layout: Layout) -> Layout:
    """The layout of a table of corrections, whatever `layout` says of other files' columns."""
    separator = layout.label_separator or layout.saved.label_separator
    return Layout((TEXT,), (LABEL,), label_separator=separator, encoding=layout.encoding)


def without_replaced(examples: Examples, replaced: Iterable[tuple[str, Labels]]) -> Examples:
    """`examples` less one row for each of the `replaced` pairs of a text and its old labels."""
    remaining = Counter(_row_key(text, labels) for text, labels in replaced)
    texts = {text for text, _ in remaining}
    kept = []
    for row, text in enumerate(examples.texts):
        key = " ".join(text.split()) in texts and _row_key(text, examples.labels[row])
        if key and remaining[key]:
            remaining[key] -= 1
        else:
            kept.append(row)
    return examples.take(kept)


def _row_key(text: str, labels: Labels) -> tuple[str, frozenset[str]]:
    return " ".join(text.split()), frozenset(map(spelling_key, labels))
