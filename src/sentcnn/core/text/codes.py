"""Telling the codes that decide a label, such as an error's, from card and order numbers."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from sentcnn.core.text.copies import RARE_NUMBER_TEXTS

_NUMBER = re.compile(r"(?<![A-Za-z])[A-Za-z]*\d(?:[-.]?[A-Za-z\d])*")
_LONG_NUMBER = re.compile(r"(?<![A-Za-z\d])\d(?:\)?[ .-]?\d){5,}")  # a card's, perhaps in parts


def find_codes(texts: Sequence[str], labels: Sequence[Hashable]) -> dict[int, str]:
    """The code of each text that has one, by the text's position.

    Texts that differ only in their numbers have one form. The repeated, short numbers in one place
    of a form are codes if they explain most of the rows that lack the form's commonest label.
    """
    texts = [_LONG_NUMBER.sub("#", text) for text in texts]
    numbers = [_NUMBER.findall(text) for text in texts]
    counts = Counter(number for row in numbers for number in set(row))
    forms = defaultdict[str, list[int]](list)
    for row, text in enumerate(texts):
        forms[_NUMBER.sub("0", text)].append(row)

    codes: dict[int, str] = {}
    for rows in forms.values():
        truth = [labels[row] for row in rows]
        if len(set(truth)) == 1:
            continue
        places = [
            [number if counts[number] >= RARE_NUMBER_TEXTS else "" for number in place]
            for place in zip(*(numbers[row] for row in rows), strict=True)
        ]
        best = min(places, key=lambda place: _cost(place, truth), default=None)
        if best and 2 * _cost(best, truth) < _cost([""] * len(rows), truth):
            codes |= {row: code for row, code in zip(rows, best, strict=True) if code}
    return codes


def _cost(keys: Sequence[str], labels: Sequence[Hashable]) -> float:
    """The rows that lack their key's commonest label, and half a row for each key, since a key of
    one row explains nothing."""
    pairs = Counter(zip(keys, labels, strict=True)).most_common()
    most = {key: count for (key, _), count in reversed(pairs)}
    return len(keys) - sum(most.values()) + len(most) / 2
