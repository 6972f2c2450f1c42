"""From label values to classes of one spelling. Files and the library both come through here.

A label is a value, not its printed form: the number 1.0 is the class `1`,
`"['a', 'b']"` is two labels, and `[0, 0, 1]` in a column of such vectors is the class `2`.
"""

import ast
import json
import re
import shlex
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from numbers import Number
from typing import Any, TypeVar

from sentcnn.errors import SentCNNError
from sentcnn.examples import Labels
from sentcnn.system.escaping import unescape_formula
from sentcnn.system.listener import Listener

RowLabels = TypeVar("RowLabels", Labels, Labels | None)

SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|(NULL|DIV/0|VALUE|REF|NUM|SPILL|CALC|ERROR)!)")
WHOLE_NUMBER = re.compile(r"(0|-?[1-9]\d*)(?:\.0+)?")
QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
LIST_ITEM = re.compile(rf"""np\.\w+\(({QUOTED}|[^()]*+)\)|({QUOTED}|[^\s,'"]++)""")
NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}  # full-width forms to ASCII
NARROW |= dict.fromkeys(map(ord, "‘’ʼ"), ord("'"))  # and the apostrophes of word processors
MAX_PRINTED_LIST = 100_000  # characters
PATH_ADVICE = "--label-column may be a path into an object, such as metadata.score."
# One quantity, perhaps with a decimal comma. Not a code such as `007`, or a list such as `1,4,7`.
SCORE = re.compile(r"[-+]?(?:(?:0|[1-9]\d*)(?:[.,]\d+)?|\.\d+)(?:[eE][-+]?\d+)?")
INDICATORS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
SEPARATORS = ",;|#"  # those that a notice suggests
NO_NUMBER = frozenset({"nan", "null", "na", "n/a", "<na>", "\\n"})  # from NumPy, SQL, R and Hive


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


def check_labels_differ(rows: Sequence[Labels], name: str) -> None:
    """Refuse training rows that all have the same several labels: any model would score 100%."""
    if rows and len(first := set(rows[0])) > 1 and all(set(row) == first for row in rows):
        raise SentCNNError(
            f"{name}: every row has the same {len(first):,} labels, so no label tells the rows "
            "apart. If they are a ranking, keep only the labels that apply to each row."
        )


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
    are_alike = len(set(map(len, lists))) == 1 and len(lists[0]) > 1
    return are_alike and all(_is_zero_or_one(item) for items in lists for item in items)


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


# The cells of a file's label columns


def labels_in_cells(
    cells: Sequence[str],
    separator: str | None,
    where: Callable[[int], str],
    multi_label: bool = False,
) -> dict[str, Labels | None]:
    """The labels in each distinct cell of a label column, or None if the cell has none.

    `[]` says that no label applies if the task is `multi_label` or some cell lists several labels.
    Elsewhere it is how labelling tools write a row that has not been labelled yet.
    """
    plain = [cell if cell.endswith("'") else unescape_formula(cell) for cell in cells]  # not '-1'
    values = [_split(cell, separator) for cell in plain]
    labels = dict(zip(cells, label_values(values, where), strict=True))
    multi_label = multi_label or any(len(found or ()) > 1 for found in labels.values())
    for cell, found in labels.items():
        if found:
            labels[cell] = tuple(label for label in found if normalise(label)) or None
        elif cell.strip() in ("[]", "{}") and not multi_label:
            labels[cell] = None
    return labels


def missing_numbers(cells: Sequence[str], known_labels: Collection[str]) -> set[str]:
    """The cells such as `NaN` among the distinct `cells` of a column of numbers.

    Among words, `NA` is as good a class as any.
    """
    others = {cell for cell in cells if not SCORE.fullmatch(cell.strip())}
    missing = {cell for cell in others if normalise(cell) in NO_NUMBER and cell not in known_labels}
    are_numbers = all(is_missing(cell.strip()) for cell in others - missing)
    return missing if are_numbers and len(cells) - len(others) > 1 else set()


def _split(cell: str, separator: str | None) -> str | list[str]:
    """A cell cut at `separator`, unless it is a printed list, which needs no separator."""
    if not separator or not isinstance(parse_printed(cell), str):
        return cell
    if re.fullmatch(r"\[[^][]*\]", cell):  # `[a, b]`, as Spark prints a list
        cell = cell[1:-1]
    parts = [part.strip() for part in cell.split(separator) if part.strip()]
    return parts if len(parts) > 1 else "".join(parts)


def labels_in_indicators(
    rows: Sequence[tuple[str, ...]], names: Sequence[str], where: Callable[[int], str]
) -> dict[tuple[str, ...], Labels | None]:
    """The labels of each distinct row of 0 and 1 cells. `names` are the cells' columns."""
    has_zeros = False
    labels: dict[tuple[str, ...], Labels | None] = {}
    for index, cells in enumerate(rows):
        marked = []
        for name, cell in zip(names, cells, strict=True):
            value = without_point_zero(normalise(cell))
            if value and value not in INDICATORS:
                raise SentCNNError(
                    f"{where(index)}: column {name!r} holds {cell[:40]!r}. --label-column may be "
                    "repeated only for columns of 0 and 1. Mend the cell, or give one column."
                )
            if INDICATORS.get(value):
                marked.append(name)
            elif value:
                has_zeros = True
        labels[cells] = tuple(marked)
    if has_zeros:  # then a row of empty cells has not been labelled yet
        labels.update({cells: None for cells in rows if not "".join(cells).strip()})
    return labels


def name_classes(
    labels: Mapping[str, Labels | None], class_names: Sequence[str], known_labels: Sequence[str]
) -> dict[str, Labels | None]:
    """Replace class numbers with the names that the file gives them. -1 is no label."""
    names = {str(number): name for number, name in enumerate(class_names)}
    used = {label for found in labels.values() for label in found or ()}.intersection(names)
    known = set(map(spelling_key, known_labels))
    if len(used & known) > sum(spelling_key(names[number]) in known for number in used):
        names = {}  # the model has the numbers as its labels
    return {
        cell: found and (tuple(names.get(n, n) for n in found if n != "-1") or None)
        for cell, found in labels.items()
    }


def merge_spellings(
    rows: list[RowLabels], known_labels: Sequence[str], name: str, listener: Listener
) -> list[RowLabels]:
    """Give each class one spelling: the model's if it has one, or else the commonest."""
    counts = Counter(chain.from_iterable(filter(None, rows)))
    spellings: defaultdict[str, list[str]] = defaultdict(list)
    tidy_counts: Counter[str] = Counter()
    for label in sorted(counts):  # ties go by the alphabet, not by the order of the rows
        tidy_counts[tidy(label)] += counts[label]
        spellings[spelling_key(label)].append(label)

    known = match_labels(counts, known_labels)
    # `2.0` is `2` among whole numbers, but keeps its spelling among versions such as `2.1`.
    are_whole = all(map(WHOLE_NUMBER.fullmatch, spellings))
    classes = {}
    merged = []
    for key, alike in spellings.items():
        usual = key if are_whole else max(map(tidy, alike), key=tidy_counts.__getitem__)
        for label in alike:
            classes[label] = chosen = known.get(label, usual)
            if chosen != label and (len(alike) > 1 or chosen != tidy(label)):
                merged.append(f"{label!r} as {chosen!r}")
    if merged:
        more = f" and {len(merged) - 5:,} more" if len(merged) > 5 else ""
        listener.notice(f"{name}: merged label spellings: read {', '.join(merged[:5])}{more}")
    spelled = {row: row and tuple(dict.fromkeys(classes[x] for x in row)) for row in set(rows)}
    return [spelled[row] for row in rows]


def suggest_separator(classes: set[str], name: str, listener: Listener) -> None:
    """Point out a class such as `a;b` where `a` is a class too."""
    if all(map(SCORE.fullmatch, classes)):  # `3,5` is three and a half
        return
    labels = {normalise(label).strip("[]") for label in classes}
    for mark in SEPARATORS:
        for label in sorted(label for label in labels if mark in label):
            parts = [part.strip() for part in label.split(mark)]
            if all(parts) and labels.intersection(parts):
                listener.notice(
                    f"{name}: {label!r} is read as one label. "
                    f"If it lists several, pass --label-separator {shlex.quote(mark)}"
                )
                return
