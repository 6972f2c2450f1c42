"""What a label value means. Files, `sentcnn.train` and the estimator all come through here.

A label is a value, not its printed form: the number 1.0 is the class `1`,
`"['a', 'b']"` is two labels, and `[0, 0, 1]` in a column of such vectors is the class `2`.
"""

import ast
import json
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from numbers import Number
from typing import Any

from sentcnn.errors import SentCNNError
from sentcnn.examples import Labels

SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|(NULL|DIV/0|VALUE|REF|NUM|SPILL|CALC|ERROR)!)")
WHOLE_NUMBER = re.compile(r"(0|-?[1-9]\d*)(?:\.0+)?")
QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
LIST_ITEM = re.compile(rf"""np\.\w+\(({QUOTED}|[^()]*+)\)|({QUOTED}|[^\s,'"]++)""")
NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}  # full-width forms to ASCII
NARROW |= dict.fromkeys(map(ord, "‘’ʼ"), ord("'"))  # and the apostrophes of word processors
MAX_PRINTED_LIST = 100_000  # characters
PATH_ADVICE = "--label-column may be a path into an object, such as metadata.score."


class _UnclearValue(Exception):
    """A value that cannot be read as labels. The argument says why, and what to do."""


def label_values(values: Sequence[Any], where: Callable[[int], str]) -> list[Labels | None]:
    """The labels that each value of one column means, or None where the value is missing.

    `where(index)` names the place of `values[index]` in an error.
    """
    parsed = [_parse(value) for value in values]
    present = [value for value in parsed if not is_missing(value)]
    lists = [value for value in present if isinstance(value, list)]
    are_vectors = len(lists) == len(present) and _are_indicator_vectors(lists)
    # Labels are not listed twice, so lists that mostly repeat items are something else.
    allow_repeats = are_vectors or 2 * sum(map(_has_repeats, lists)) <= len(lists)

    def meaning(value: Any) -> Labels | None:
        if is_missing(value):
            return None
        if are_vectors:
            return tuple(str(position) for position, item in enumerate(value) if item)
        if isinstance(value, dict):
            return _labels_in_dict(value)
        if isinstance(value, list):
            return _labels_in_list(value, allow_repeats)
        return (_name(value),)

    found = []
    for index, value in enumerate(parsed):
        try:
            found.append(meaning(value))
        except _UnclearValue as error:
            raise SentCNNError(f"{where(index)}: the label {value!r:.60} {error}") from None
    return found


def normalise(word: str) -> str:
    """One form for spellings that differ only in letter case, spacing or Unicode composition."""
    return " ".join(unicodedata.normalize("NFC", word).lstrip("\ufeff").casefold().split())


def spelling_key(label: str) -> str:
    """What all spellings of one class have in common."""
    return without_point_zero(normalise(label if label.isascii() else label.translate(NARROW)))


def match_labels(
    labels: Iterable[str], known_labels: Sequence[str], key: Callable[[str], str] = spelling_key
) -> dict[str, str]:
    """For each of `labels` that is a spelling of one of the `known_labels`, that known label.

    A model may have both `IT` and `it`, so an exact match wins, and then one but for spacing.
    """
    alike: dict[str, list[str]] = {}
    for known in known_labels:
        alike.setdefault(key(known), []).append(known)
    matches = {}
    for label in labels:
        if found := alike.get(key(label)):
            matches[label] = next((s for s in (label, tidy(label)) if s in found), found[-1])
    return matches


def tidy(label: str) -> str:
    """`label` with one space between its words, and none around them."""
    return " ".join(label.split())


def without_point_zero(label: str) -> str:
    """`1.0` as `1`. Other labels stay as they are, among them `007` and `1.10`."""
    whole = WHOLE_NUMBER.fullmatch(label)
    return whole[1] if whole else label


def is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return not value or bool(SPREADSHEET_ERROR.fullmatch(value.strip()))
    # Only NaN and pandas' NA fail to give True when compared with themselves.
    return value is None or str(value == value) != "True"


def parse_printed(text: str) -> Any:
    """The list or dict that `text` spells in JSON, Python or NumPy, or else `text` itself."""
    printed = text.strip()
    if printed[:1] + printed[-1:] not in ("[]", "{}", "()"):
        return text
    with suppress(ValueError, RecursionError):
        return json.loads(printed)
    spellings = [printed]
    if printed.startswith("["):  # NumPy prints no commas, and Python would join `'a' 'b'`
        items = (scalar or item for scalar, item in LIST_ITEM.findall(printed[1:-1]))
        spellings.insert(0, f"[{', '.join(items)}]")
    for spelling in spellings if len(printed) <= MAX_PRINTED_LIST else ():
        failures = SyntaxError, ValueError, TypeError, RecursionError, MemoryError
        with warnings.catch_warnings(action="ignore"), suppress(*failures):
            value = ast.literal_eval(spelling)
            if isinstance(value, tuple) and not all(isinstance(item, str) for item in value):
                break  # `(1, 5)` is more likely the name of a range
            if isinstance(value, list | tuple | set | dict) and value != [...]:
                return value
    return text  # `[red]` is an ordinary label


def _parse(value: Any) -> Any:
    """`value` as a list, a dict or a single label, whichever library or spelling it came in."""
    value = _plain(value)
    if isinstance(value, str):
        value = parse_printed(value)
    if isinstance(value, Mapping):
        if list(value) != ["choices"] or isinstance(value["choices"], Number):
            return {key: _plain(score) for key, score in value.items()}
        value = value["choices"]  # Label Studio's spelling of several labels
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [_plain(item) for item in value]
    return value


def _plain(value: Any) -> Any:
    """A NumPy or torch value as Python's own, and bytes as text if they are UTF-8."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):
            return value.decode()
    return value


def _is_zero_or_one(value: Any) -> bool:
    return isinstance(value, int | float) and value in (0, 1)


def _are_indicator_vectors(lists: list[list[Any]]) -> bool:
    """Whether all lists are equally long, with a 0 or a 1 for each label."""
    lengths = set(map(len, lists))
    if len(lengths) != 1 or min(lengths) < 2:
        return False
    return all(_is_zero_or_one(item) for items in lists for item in items)


def _has_repeats(items: list[Any]) -> bool:
    numbers = [str(item) for item in items if isinstance(item, Number) or item in ("0", "1")]
    return len(set(numbers)) < len(numbers)


def _labels_in_list(items: list[Any], allow_repeats: bool) -> Labels:
    items = [item for item in items if not is_missing(item)]
    if ... in items:
        raise _UnclearValue("was cut short when it was printed. Save whole lists, as JSON does.")
    if len(items) > 1 and any(isinstance(item, float) and item % 1 for item in items):
        raise _UnclearValue("is a list of scores. Give the labels themselves, or only 0 and 1.")
    if not allow_repeats and _has_repeats(items):
        raise _UnclearValue(
            "repeats a number, so it is no list of labels. "
            "Vectors must hold only 0 and 1, and be equally long in every row."
        )
    return tuple(dict.fromkeys(map(_name, items)))


def _labels_in_dict(scores: dict[Any, Any]) -> Labels:
    scores = {label: score for label, score in scores.items() if score is not None}
    if not all(isinstance(score, Number) for score in scores.values()):
        raise _UnclearValue(f"is a nested object. Give the label itself. {PATH_ADVICE}")
    if not all(map(_is_zero_or_one, scores.values())):
        raise _UnclearValue(
            f"has scores other than 0 and 1. Round them, or give the best label. {PATH_ADVICE}"
        )
    return tuple(_name(_plain(label)) for label, score in scores.items() if score)


def _name(label: Any) -> str:
    """A single label as the string that a model stores."""
    if isinstance(label, bytes):
        raise _UnclearValue("is not UTF-8. Decode the labels first.")
    if isinstance(label, Iterable) and not isinstance(label, str):
        raise _UnclearValue("is nested. Give the label itself, or a flat list of labels.")
    name = str(int(label) if isinstance(label, float) and label.is_integer() else label)
    return name.encode(errors="replace").decode()  # JSON can spell half of a surrogate pair
