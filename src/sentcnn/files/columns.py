"""Chooses the text and label columns: those that flags name, else by their names and contents."""

import re
import shlex
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from statistics import fmean

from sentcnn.errors import SentCNNError
from sentcnn.files.batches import Records, to_cell
from sentcnn.files.formats.json_rows import nested_error
from sentcnn.files.header import Header, column_values
from sentcnn.files.labels import PATH_ADVICE, SCORE, normalise
from sentcnn.files.layout import (
    ID_NAMES,
    LABEL_NAMES,
    SCORE_NAMES,
    TEXT_NAMES,
    TITLE_NAMES,
    USUAL_LABELS,
    Layout,
    SavedLayout,
    is_named,
)

FIGURES = re.compile(r"[-+\d.,:/ ]+(e[-+]?\d+)?")  # numbers, dates and times
IDENTIFIER = re.compile(r"(?=\S*[\d@/])[!-~]+")  # also addresses
JSON_PROSE = re.compile(r'": "[^" ]+ [^" ]+ |"text": "')  # a text inside an object
PRINTED_LIST = re.compile(
    r"""\[ ?(?:["'{[]|\d+[, ])(?:.*\]|(?=.*["'\d], ).{300,})"""
)  # or cut short
ZERO_OR_ONE = re.compile(r"[01](\.0+)?|true|false")
TOOL_LABEL_NAMES = ("cats", "accept", "choice")  # spaCy's, Prodigy's and Label Studio's
MAX_LISTED = 30
MAX_LABEL_LENGTH = 60  # on average, in a column that may hold labels

# The columns that `predict` and `review` write
PREDICTED_LABEL = re.compile(r"(predicted_)*label|suggested")
PREDICTED_SCORE = re.compile(r"(predicted_)+score")
PROBABILITY = re.compile(r"(predicted_)*probability")
ADDED = re.compile(
    r"(predicted_)*((label|probability)(_\d+)?|labels|(known_|repaired_)?tokens|phrases|explanation)"
    r"|suggested"
)
FOUR_DECIMALS = re.compile(r"([01]\.\d{4}(, )?)+.{0,6}")  # a cell may be cut short in the sample


@dataclass(frozen=True)
class Column:
    index: int
    name: str
    values: list[str]  # a sample of its filled cells, normalised
    nested: bool = False  # whether it holds JSON objects
    compound: bool = False  # whether it holds lists or objects of any kind

    def __str__(self) -> str:
        plain = f"column {self.index + 1}"
        return plain if self.name == plain else f"{plain} ({self.name!r})"

    @property
    def distinct(self) -> int:
        return len({value.removesuffix(".0") for value in self.values})

    @property
    def repeats(self) -> bool:
        """Whether it has a few values, as a column of classes does."""
        return 1 < self.distinct <= len(self.values) / 2

    def mean(self, measure: Callable[[str], float]) -> float:
        return fmean(map(measure, self.values or [""]))

    def matches(self, pattern: re.Pattern[str]) -> bool:
        return self.mean(lambda value: bool(pattern.fullmatch(value))) > 0.5

    def holds(self, labels: Collection[str]) -> bool:
        """Whether most cells are one of `labels`, or a list that starts with one."""
        return self.mean(lambda value: value in labels or _first_listed(value) in labels) > 0.5


def _first_listed(cell: str) -> str:
    numbers = re.match(r"\[\s*(\d+)\s", cell)  # NumPy prints `[2 0]`
    first = numbers[1] if numbers else re.split("[,;|#]", cell)[0].strip("[]\"' ")
    return first.removesuffix(".0")


def make_columns(
    parts: Collection[Records], header: Header, sample: list[list[str]]
) -> list[Column]:
    """The columns of a table that lies in one or more `parts`."""
    nested = {name for records in parts for name in records.nested}
    compound = {name for records in parts for name in records.compound}
    return [
        Column(index, to_cell(name), column_values(index, sample), name in nested, name in compound)
        for index, name in enumerate(header.names)
    ]


def list_columns(columns: Sequence[Column], between: str = ", ") -> str:
    return between.join(map(str, columns[:MAX_LISTED]))


# Columns that are given: by a flag, or by training


def flagged_columns(
    columns: list[Column], values: Sequence[str], flag: str, name: str
) -> list[Column]:
    """The columns that a repeatable flag gives, by number or by name."""
    chosen: dict[int, Column] = {}
    for value in values:
        found = [c for c in columns if str(c.index + 1) == value] or _called(columns, value)
        if len(found) != 1:
            remedy = " If its cells are not being told apart, pass --delimiter."
            raise SentCNNError(
                f"{name} has {'more than one' if found else 'no'} column {value!r}. Give {flag} "
                f"the name or number of one of: {list_columns(columns)}."
                + (remedy if len(columns) == 1 else "")
            )
        chosen[found[0].index] = found[0]
    return list(chosen.values())


def named_columns(columns: list[Column], names: Sequence[str]) -> list[Column]:
    """The columns with these names, or none at all unless each name fits exactly one."""
    found = [_called(columns, name) for name in names]
    return [each[0] for each in found] if all(len(each) == 1 for each in found) else []


def saved_columns(
    columns: list[Column], values: Sequence[str], saved: SavedLayout, header: Header
) -> list[Column]:
    """The columns that training was given as `values`, or none if this table lacks them."""
    if saved.header_names:
        return named_columns(columns, values) if header.named else []
    if header.named or len(header.names) != saved.column_count:
        return []
    return named_columns(columns, [f"column {number}" for number in values])


def optional_group_column(columns: list[Column], layout: Layout, header: Header) -> list[Column]:
    """The group column of the flag or of training, or none, in a table that need not have it."""
    saved = layout.saved
    flagged = named_columns(columns, [layout.group_column]) if layout.group_column else []
    remembered = [saved.group_column] if saved.group_column else []
    return flagged or saved_columns(columns, remembered, saved, header)


def _called(columns: list[Column], name: str) -> list[Column]:
    exact = [c for c in columns if c.name == name]
    return exact or [c for c in columns if normalise(c.name) == normalise(name)]


# Columns that are guessed


def guess_text(
    columns: list[Column], known_labels: Collection[str], name: str, saved: SavedLayout
) -> Column:
    _refuse_nested_texts(columns, name)
    found = [c for c in columns if c.values or normalise(c.name) == "text"] or columns
    pair = len(found) == 2  # then one is the label, and a small difference settles which
    found = _narrow(
        found,
        lambda c: c.name in saved.header_names[:1],  # training's text column comes first
        lambda c: normalise(c.name) == "text",
        lambda c: not is_named(c.name, LABEL_NAMES),
        lambda c: not c.nested and set(c.values) != {"[]"},
        lambda c: not c.holds(known_labels),
        lambda c: not c.matches(FIGURES),
    )
    named = [c for c in found if is_named(c.name, TEXT_NAMES)]
    found = _narrow(
        found,
        lambda c: c in named or _is_body_of(named, c),
        lambda c: not any(_is_body_of([c], other) for other in named),
        lambda c: not c.holds(USUAL_LABELS),
        lambda c: not (c.matches(IDENTIFIER) and 2 * c.distinct > len(c.values)),
    )
    check_texts(found[:1], name)
    if _holds_no_texts(found[0], columns):
        raise SentCNNError(
            f"{name}: found no column of texts among {list_columns(columns)}. "
            "Add one, or choose one with --text-column."
        )
    variety = max(c.distinct for c in found)
    if not (pair and all(c.distinct > 0.9 * len(c.values) for c in found)):
        found = _narrow(found, lambda c: c.distinct >= variety * (1 if pair else 0.5))
    longest = max(c.mean(len) for c in found)
    found = _narrow(found, lambda c: 1.5 * c.mean(len) > longest or (not pair and _has_spaces(c)))
    if len(found) > 1:
        raise SentCNNError(
            f"{name}: the text could be {list_columns(found, ' or ')}. Choose one with "
            "--text-column, by name or number, or repeat the flag to join several."
        )
    return found[0]


def _holds_no_texts(best: Column, columns: list[Column]) -> bool:
    """Codes and addresses can be texts, but not under the name `id` or beside an empty `body`."""
    if best.matches(FIGURES):
        return normalise(best.name) != "text"
    is_emptied = any(is_named(c.name, TEXT_NAMES) and not c.values for c in columns)
    is_wordless = not _has_words(best) and not is_named(best.name, TEXT_NAMES)
    return is_wordless and (is_emptied or is_named(best.name, ID_NAMES))


def _is_body_of(titles: list[Column], column: Column) -> bool:
    """Whether `titles` are only titles, and `column` has the longer texts that they head."""
    are_shorter_titles = (
        is_named(title.name, TITLE_NAMES) and column.mean(len) > 1.5 * title.mean(len)
        for title in titles
    )
    return bool(titles) and all(are_shorter_titles) and _has_words(column)


def check_texts(texts: list[Column], name: str) -> list[Column]:
    """Return `texts`, or refuse a column whose brackets and quotes would be read as words."""
    for column in texts:
        if column.compound or column.matches(PRINTED_LIST):
            raise SentCNNError(
                f"{name}: the text in {column} is a list or an object, not a string. Join each "
                "list into one string, or give --text-column a path, such as data.text."
            )
    return texts


def guess_label(
    columns: list[Column], layout: Layout, known_labels: Collection[str], name: str
) -> Column:
    needs_variety = not layout.is_part and any(map(_could_be_label, columns))
    has_classes = not layout.scores and any(c.repeats and not c.matches(FIGURES) for c in columns)
    found = _narrow(
        columns,
        lambda c: bool(c.values) or is_named(c.name, LABEL_NAMES),
        lambda c: c.matches(SCORE) if layout.scores else c.holds(known_labels),
        lambda c: c.name in layout.saved.header_names,
        lambda c: c.distinct > 1 or not needs_variety,
        lambda c: normalise(c.name) in ("label", "labels"),
        lambda c: is_named(c.name, LABEL_NAMES),
        lambda c: c.name in TOOL_LABEL_NAMES,
        lambda c: _holds_scores(c) and not has_classes,
        lambda c: c.distinct < len(c.values),
        lambda c: c.distinct > 1,
        lambda c: c.repeats,
    )
    if len(found) == 1:
        return found[0]
    message = (
        f"{name}: the label could be {list_columns(found, ' or ')}. "
        "Choose one with --label-column, by name or number."
    )
    if any(column.compound for column in found):
        message += f" {PATH_ADVICE}"
    indicators = [c for c in columns if c.values and all(map(ZERO_OR_ONE.fullmatch, c.values))]
    if len(indicators) > 1:
        flags = " ".join(f"--label-column {_flag_value(c)}" for c in indicators[:MAX_LISTED])
        message += f" If each column of 0 and 1 is a label, give them all: {flags}"
    raise SentCNNError(message)


def _could_be_label(column: Column) -> bool:
    is_named_so = is_named(column.name, LABEL_NAMES) or _holds_scores(column)
    has_classes = column.repeats and not column.nested and column.mean(len) <= MAX_LABEL_LENGTH
    return has_classes or (is_named_so and column.distinct > 1)


def _holds_scores(column: Column) -> bool:
    return is_named(column.name, SCORE_NAMES) and column.matches(SCORE)


def _flag_value(column: Column) -> str:
    """How a user would give `column` on a command line."""
    has_usable_name = str(column) != column.name and not column.name.isdecimal()
    return shlex.quote(column.name) if has_usable_name else str(column.index + 1)


def _has_spaces(column: Column) -> bool:
    return column.mean(lambda value: " " in value) > 0.5


def _has_words(column: Column) -> bool:
    return _has_spaces(column) or column.mean(str.isascii) < 0.5


def _refuse_nested_texts(columns: list[Column], name: str) -> None:
    """Refuse JSON whose texts lie inside an object, before some flat field is taken for them."""
    for column in columns:
        is_prose = _has_words(column) and not column.matches(FIGURES) and column.distinct > 1
        if not column.nested and (is_prose or is_named(column.name, TEXT_NAMES)):
            return
    nested = [column for column in columns if column.nested]
    if any(JSON_PROSE.search(value) for column in nested for value in column.values[:20]):
        raise nested_error(name, [column.name for column in nested])


def _narrow(columns: list[Column], *tests: Callable[[Column], bool]) -> list[Column]:
    """Apply each test in turn, strongest first, but pass over one that no column meets."""
    for test in tests:
        if len(columns) > 1:
            columns = list(filter(test, columns)) or columns
    return columns


# The columns of a labelled table


@dataclass(frozen=True)
class ChosenColumns:
    texts: list[Column]
    labels: list[Column]
    group: Column | None
    to_save: SavedLayout
    labels_are_predictions: bool  # the guess found no labels but those that `predict` wrote
    written_by_sentcnn: bool
    other_labels: list[Column]  # those that a guess passed over, and that could be the label

    def __str__(self) -> str:
        texts, labels = list_columns(self.texts, " and "), list_columns(self.labels)
        group = f", group in {self.group}" if self.group else ""
        chosen = f"text in {texts}, label{'s' * (len(self.labels) > 1)} in {labels}{group}"
        if others := list_columns(self.other_labels[:5], " or "):
            return f"{chosen}; --label-column could choose {others} instead"
        return chosen


def choose_columns(
    columns: list[Column],
    header: Header,
    layout: Layout,
    known_labels: Collection[str],
    name: str,
    for_scoring: bool,
) -> ChosenColumns:
    """The columns that the flags give, else those of training, else those that fit best.

    `known_labels` are normalised. A table that is only `for_scoring` needs no group column.
    """
    saved = layout.saved
    texts = flagged_columns(columns, layout.text_columns, "--text-column", name)
    labels = flagged_columns(columns, layout.label_columns, "--label-column", name)
    if layout.group_column and not for_scoring:
        groups = flagged_columns(columns, [layout.group_column], "--group-column", name)
    else:
        others = [column for column in columns if column not in texts + labels]
        groups = optional_group_column(others, layout, header)
    flagged = {"--text-column": texts, "--label-column": labels, "--group-column": groups}
    for first, second in combinations(flagged, 2):
        if both := [column for column in flagged[first] if column in flagged[second]]:
            raise SentCNNError(f"{first} and {second} both give {both[0]}. Change one.")
    added = _added_columns(columns)

    def free() -> list[Column]:
        taken = {column.index for column in (*texts, *labels, *groups, *added)}
        return [column for column in columns if column.index not in taken]

    texts = texts or saved_columns(free(), saved.text_columns, saved, header)
    labels = labels or saved_columns(free(), saved.label_columns, saved, header)
    given_texts, given_labels = texts, labels

    if not texts and not free():
        raise SentCNNError(f"{name} has no column left for the texts. Check the flags.")
    texts = check_texts(texts or [guess_text(free(), known_labels, name, saved)], name)
    only_predictions = False
    other_labels = []
    if not labels:
        candidates = free()
        if added:  # an `id` beside the predictions is no reason to pass them over
            wants_scores = layout.scores or PREDICTED_SCORE.fullmatch(added[0].name)
            candidates = [
                c
                for c in candidates
                if _surely_labels(c, known_labels) or (wants_scores and _holds_scores(c))
            ]
        if not candidates and not added:
            raise SentCNNError(f"{name} has no column left for the labels. Check the flags.")
        only_predictions = not candidates
        as_part = replace(layout, is_part=layout.is_part or for_scoring)
        labels = [guess_label(candidates or added[:1], as_part, known_labels, name)]
        other_labels = [c for c in free() if _could_be_label(c)]
        other_labels.sort(key=lambda c: not is_named(c.name, LABEL_NAMES))

    def spelled(chosen: list[Column]) -> tuple[str, ...]:
        return tuple(c.name if header.named else str(c.index + 1) for c in chosen)

    to_save = SavedLayout(
        text_columns=spelled(given_texts),
        label_columns=spelled(given_labels),
        delimiter=layout.delimiter or saved.delimiter,
        label_separator=layout.label_separator or saved.label_separator,
        header_names=spelled(texts + labels) if header.named else (),
        column_count=len(columns),
        group_column=spelled(groups)[0] if groups else None,
    )
    group = groups[0] if groups else None
    return ChosenColumns(texts, labels, group, to_save, only_predictions, bool(added), other_labels)


def _surely_labels(column: Column, known_labels: Collection[str]) -> bool:
    return is_named(column.name, LABEL_NAMES) or column.holds(known_labels)


def _added_columns(columns: list[Column]) -> list[Column]:
    """The columns that `predict` or `review` added, which are not the truth. The label is first."""
    counts_tokens = any(column.name.endswith("known_tokens") for column in columns)  # as JSON does
    for label, probability in pairwise(columns):
        if probability.name == f"{label.name}_probability" and probability.matches(FOUR_DECIMALS):
            return [c for c in columns if c is label or c.name.startswith(f"{label.name}_")]
        if not (PREDICTED_LABEL.fullmatch(label.name) and PROBABILITY.fullmatch(probability.name)):
            continue
        # Other people's files have a `label` and a `probability` too.
        if label.name != "label" or counts_tokens or probability.matches(FOUR_DECIMALS):
            return [column for column in columns[label.index :] if ADDED.fullmatch(column.name)]
    return [column for column in columns if PREDICTED_SCORE.fullmatch(column.name)]
