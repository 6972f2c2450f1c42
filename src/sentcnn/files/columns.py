"""Finds the row that is a table's header, and the columns that hold its texts and its labels.

Flags come first, then what training read, and last a guess: by a column's name, else by its cells.
A guess that leaves several columns is an error, which gives the flag that settles it.
"""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from sentcnn.errors import SentCNNError
from sentcnn.files.batches import count_filled
from sentcnn.files.formats.json_rows import nested_error
from sentcnn.files.labels import PATH_ADVICE, SCORE, normalise
from sentcnn.files.layout import (
    ID_NAMES,
    LABEL_NAMES,
    NUMBER,
    SCORE_NAMES,
    TEXT_NAMES,
    TITLE_NAMES,
    USUAL_LABELS,
    Layout,
    SavedLayout,
    has_name,
    is_named,
)

FIGURES = re.compile(r"[-+\d.,:/ ]+(e[-+]?\d+)?")  # numbers, dates and times
IDENTIFIER = re.compile(r"(?=\S*[\d@/])[!-~]+")  # also addresses
JSON_PROSE = re.compile(r'": "[^" ]+ [^" ]+ |"text": "')  # a text inside an object
# The sample may have cut a list short.
PRINTED_LIST = re.compile(r"""\[ ?(?:["'{[]|\d+[, ])(?:.*\]|(?=.*["'\d], ).{300,})""")
ZERO_OR_ONE = re.compile(r"[01](\.0+)?|true|false")
TOOL_LABEL_NAMES = ("cats", "accept", "choice")  # spaCy's, Prodigy's and Label Studio's
MAX_LISTED = 30
MAX_LABEL_LENGTH = 60  # on average, in a column that may hold labels
MAX_TITLE_ROWS = 30


@dataclass(frozen=True, eq=False)
class Column:
    index: int
    name: str  # "column 2" where the file gives none
    sample: list[list[str]]  # rows of its table
    nested: bool = False  # whether it holds JSON objects
    compound: bool = False  # whether it holds lists or objects of any kind

    def __str__(self) -> str:
        plain = f"column {self.index + 1}"
        return plain if self.name == plain else f"{plain} ({self.name!r})"

    @cached_property
    def values(self) -> list[str]:
        """Its filled cells in the sample, normalised. Their beginnings say enough."""
        cells = (row[self.index] for row in self.sample if self.index < len(row))
        return [value for cell in cells if cell and (value := normalise(cell[:500]))]

    @cached_property
    def distinct(self) -> int:
        return len({value.removesuffix(".0") for value in self.values})

    @property
    def repeats(self) -> bool:
        """Whether it has a few values, as a column of classes does."""
        return 1 < self.distinct <= len(self.values) / 2

    @property
    def has_spaces(self) -> bool:
        return self.mean(lambda value: " " in value) > 0.5

    @property
    def has_words(self) -> bool:
        return self.has_spaces or self.mean(str.isascii) < 0.5

    @property
    def has_identifiers(self) -> bool:
        return self.matches(IDENTIFIER) and 2 * self.distinct > len(self.values)

    @property
    def has_scores(self) -> bool:
        return is_named(self.name, SCORE_NAMES) and self.matches(SCORE)

    @property
    def could_be_label(self) -> bool:
        is_named_so = is_named(self.name, LABEL_NAMES) or self.has_scores
        has_classes = self.repeats and not self.nested and self.mean(len) <= MAX_LABEL_LENGTH
        return has_classes or (is_named_so and self.distinct > 1)

    def mean(self, measure: Callable[[str], float]) -> float:
        values = self.values or [""]
        return sum(map(measure, values)) / len(values)

    def matches(self, pattern: re.Pattern[str]) -> bool:
        return self.mean(lambda value: bool(pattern.fullmatch(value))) > 0.5

    def holds(self, labels: Collection[str]) -> bool:
        """Whether most cells are one of `labels`, or a list that starts with one."""
        return self.mean(lambda value: value in labels or _first_listed(value) in labels) > 0.5


def _first_listed(cell: str) -> str:
    numbers = re.match(r"\[\s*(\d+)\s", cell)  # NumPy prints `[2 0]`
    first = numbers[1] if numbers else re.split("[,;|#]", cell)[0].strip("[]\"' ")
    return first.removesuffix(".0")


def list_columns(columns: Sequence[Column], between: str = ", ") -> str:
    return between.join(map(str, columns[:MAX_LISTED]))


def flagged_columns(
    columns: list[Column], values: Sequence[str], flag: str, name: str
) -> list[Column]:
    """The columns that a repeatable flag gives, by number or by name."""
    chosen = []
    for value in values:
        found = [c for c in columns if str(c.index + 1) == value] or _called(columns, value)
        if len(found) != 1:
            remedy = " If its cells are not being told apart, pass --delimiter."
            raise SentCNNError(
                f"{name} has {'more than one' if found else 'no'} column {value!r}. Give {flag} "
                f"the name or number of one of: {list_columns(columns)}."
                + (remedy if len(columns) == 1 else "")
            )
        chosen += found
    return list(dict.fromkeys(chosen))


def named_columns(columns: list[Column], names: Sequence[str]) -> list[Column]:
    """The columns with these names, or none at all unless each name fits exactly one."""
    found = [_called(columns, name) for name in names]
    return [each[0] for each in found] if all(len(each) == 1 for each in found) else []


def saved_columns(columns: list[Column], values: Sequence[str], saved: SavedLayout) -> list[Column]:
    """Of all a table's `columns`, those that training was given as `values`, if it has them."""
    if saved.header_names:
        return named_columns(columns, values)
    is_alike = len(columns) == saved.column_count and all(str(c) == c.name for c in columns)
    return named_columns(columns, [f"column {number}" for number in values]) if is_alike else []


def optional_group_column(columns: list[Column], layout: Layout) -> list[Column]:
    """The group column of the flag or of training, or none, in a table that need not have it."""
    flagged = named_columns(columns, [layout.group_column]) if layout.group_column else []
    remembered = [layout.saved.group_column] if layout.saved.group_column else []
    return flagged or saved_columns(columns, remembered, layout.saved)


def _called(columns: list[Column], name: str) -> list[Column]:
    exact = [c for c in columns if c.name == name]
    return exact or [c for c in columns if normalise(c.name) == normalise(name)]


# The texts


def choose_texts(columns: list[Column], layout: Layout, name: str) -> list[Column]:
    """The text columns of a table that needs no labels."""
    flagged = flagged_columns(columns, layout.text_columns, "--text-column", name)
    if given := flagged or saved_columns(columns, layout.saved.text_columns, layout.saved):
        return check_texts(given, name)
    groups = optional_group_column(columns, layout)
    text = guess_text([c for c in columns if c not in groups] or columns, (), name, layout.saved)
    is_familiar = is_named(text.name, TEXT_NAMES) or text.name in layout.saved.header_names[:1]
    if not is_familiar and (is_named(text.name, LABEL_NAMES) or text.matches(IDENTIFIER)):
        raise _no_texts(columns, name)
    return check_texts([text], name)


def guess_text(
    columns: list[Column], known_labels: Collection[str], name: str, saved: SavedLayout
) -> Column:
    """The column that is expected, else a possible one that is named or reads as texts do."""
    filled = [c for c in columns if c.values or normalise(c.name) == "text"] or columns
    found = _expected_as_texts(filled, saved) or _possible_texts(filled, known_labels)
    _refuse_nested_texts(columns, found, name)
    found = _named_as_texts(found) or [c for c in found if not c.has_identifiers] or found
    check_texts(found[:1], name)
    if not found or _holds_no_texts(found[0], columns):
        raise _no_texts(columns, name)
    found = _most_like_prose(found, is_pair=len(filled) == 2)
    if len(found) > 1:
        raise _undecided(name, "text", found, " Repeat the flag to join several.")
    return found[0]


def _expected_as_texts(columns: list[Column], saved: SavedLayout) -> list[Column]:
    trained = [c for c in columns if c.name in saved.header_names[:1] and not c.matches(FIGURES)]
    return trained or [c for c in columns if normalise(c.name) == "text"]


def _possible_texts(columns: list[Column], known_labels: Collection[str]) -> list[Column]:
    """Those that hold no labels, figures or JSON. In `topic,label`, a label's name is no bar."""
    labels = USUAL_LABELS.union(known_labels)
    others = [c for c in columns if not is_named(c.name, LABEL_NAMES)] or columns
    flat = [c for c in others if not c.nested and set(c.values) != {"[]"}]
    return [c for c in flat if not c.matches(FIGURES) and not c.holds(labels)]


def _named_as_texts(columns: list[Column]) -> list[Column]:
    """Those with a text's name. A title yields to a named body, and ties with any other."""
    named = [c for c in columns if is_named(c.name, TEXT_NAMES)]
    bodies = [c for c in columns if named and all(_heads(title, c) for title in named)]
    named = [c for c in named if not any(_heads(c, other) for other in named)]
    return [c for c in columns if c in named or c in bodies]


def _heads(title: Column, body: Column) -> bool:
    is_longer = body.mean(len) > 1.5 * title.mean(len)
    return is_named(title.name, TITLE_NAMES) and is_longer and body.has_words


def _most_like_prose(columns: list[Column], is_pair: bool) -> list[Column]:
    """Texts vary, and are long. In a pair one is the label, so a small difference settles which."""
    variety = max(c.distinct for c in columns)
    if not is_pair:
        columns = [c for c in columns if 2 * c.distinct >= variety]
    elif any(c.distinct <= 0.9 * len(c.values) for c in columns):
        columns = [c for c in columns if c.distinct == variety]
    longest = max(c.mean(len) for c in columns)
    return [c for c in columns if 1.5 * c.mean(len) >= longest or (c.has_spaces and not is_pair)]


def _holds_no_texts(best: Column, columns: list[Column]) -> bool:
    """Codes and addresses can be texts, but not under the name `id` or beside an empty `body`."""
    is_emptied = any(is_named(c.name, TEXT_NAMES) and not c.values for c in columns)
    is_wordless = not best.has_words and not is_named(best.name, TEXT_NAMES)
    return is_wordless and (is_emptied or is_named(best.name, ID_NAMES))


def _no_texts(columns: list[Column], name: str) -> SentCNNError:
    return SentCNNError(
        f"{name}: found no column of texts among {list_columns(columns)}. "
        "Add one, or choose one with --text-column."
    )


def check_texts(texts: list[Column], name: str) -> list[Column]:
    """Return `texts`, or refuse a column whose brackets and quotes would be read as words."""
    for column in texts:
        if column.compound or column.matches(PRINTED_LIST):
            raise SentCNNError(
                f"{name}: the text in {column} is a list or an object, not a string. Join each "
                "list into one string, or give --text-column a path, such as data.text."
            )
    return texts


def _refuse_nested_texts(columns: list[Column], flat: list[Column], name: str) -> None:
    """Refuse JSON whose texts lie inside an object, before some `flat` field is taken for them."""
    nested = [c.name for c in columns if c.nested and any(map(JSON_PROSE.search, c.values[:20]))]
    are_texts = (is_named(c.name, TEXT_NAMES) or (c.has_words and c.distinct > 1) for c in flat)
    if nested and not any(are_texts):
        raise nested_error(name, nested)


# The labels


def guess_label(
    columns: list[Column], layout: Layout, known_labels: Collection[str], name: str
) -> Column:
    """The column that the model expects, else one that is named or repeats as labels do."""
    found = [c for c in columns if c.values or is_named(c.name, LABEL_NAMES)] or columns
    found = _as_in_training(found, layout, known_labels) or found
    if not layout.is_part and any(c.could_be_label for c in columns):
        found = [c for c in found if c.distinct > 1] or found  # one class teaches nothing
    found = _named_as_labels(found) or found
    found = _most_like_classes(found) or found
    if len(found) == 1:
        return found[0]
    advice = f" {PATH_ADVICE}" if any(column.compound for column in found) else ""
    indicators = [c for c in columns if c.values and all(map(ZERO_OR_ONE.fullmatch, c.values))]
    if len(indicators) > 1:
        flags = " ".join(_as_flag("label", column) for column in indicators[:MAX_LISTED])
        advice += f" If each column of 0 and 1 is a label, give them all: {flags}"
    raise _undecided(name, "label", found, advice)


def _as_in_training(columns: list[Column], layout: Layout, known: Collection[str]) -> list[Column]:
    """Those that hold the model's kind of label, or have the name that training read, or both."""
    fitting = [c for c in columns if (c.matches(SCORE) if layout.scores else c.holds(known))]
    return [c for c in fitting or columns if c.name in layout.saved.header_names] or fitting


def _named_as_labels(columns: list[Column]) -> list[Column]:
    exact = [c for c in columns if normalise(c.name) in ("label", "labels")]
    familiar = [c for c in columns if is_named(c.name, LABEL_NAMES)]
    of_tools = [c for c in columns if c.name in TOOL_LABEL_NAMES]
    has_classes = any(c.repeats and not c.matches(FIGURES) for c in columns)
    return exact or familiar or of_tools or [c for c in columns if c.has_scores and not has_classes]


def _most_like_classes(columns: list[Column]) -> list[Column]:
    recurring = [c for c in columns if c.distinct < len(c.values)]
    varied = [c for c in recurring if c.distinct > 1]
    return [c for c in varied if c.repeats] or varied or recurring


def _undecided(name: str, role: str, found: list[Column], advice: str) -> SentCNNError:
    return SentCNNError(
        f"{name}: the {role} could be {list_columns(found, ' or ')}. "
        f"Choose one by name or number, as in {_as_flag(role, found[0])}.{advice}"
    )


def _as_flag(role: str, column: Column) -> str:
    """How a user would give `column` on a command line."""
    has_usable_name = str(column) != column.name and not column.name.isdecimal()
    return f"--{role}-column {shlex.quote(column.name) if has_usable_name else column.index + 1}"


# The header


def find_header_row(
    rows: list[list[str]], sample: list[list[str]], layout: Layout, known_labels: Collection[str]
) -> int | None:
    """The first row with the names that we expect, or else the first full row if it stands out."""
    widths = list(map(count_filled, sample))
    usual_width = Counter(widths).most_common(1)[0][0]
    min_width = min(usual_width, 2)  # a row with fewer cells is a title
    sample = [cells for cells, width in zip(sample, widths, strict=True) if width >= min_width]
    top = ((index, cells) for index, cells in enumerate(rows) if count_filled(cells))
    first_full: tuple[int, list[Column]] | None = None
    for index, cells in islice(top, MAX_TITLE_ROWS):
        others = [row for row in sample if row != cells]
        columns = [Column(n, cell.strip(), others) for n, cell in enumerate(cells) if cell.strip()]
        if len(columns) >= min_width and _has_expected_names(columns, layout, known_labels):
            return index
        if len(columns) + (not cells[0].strip()) >= usual_width:  # pandas leaves its index unnamed
            first_full = first_full or (index, columns)
            if any(map(_name_recurs, columns)):
                break  # a value that comes again is data, and no header follows data
    return first_full[0] if first_full and _stands_out(first_full[1], known_labels) else None


def _has_expected_names(columns: list[Column], layout: Layout, known: Collection[str]) -> bool:
    """Whether a row has a name from the flags, the names from training, or familiar ones."""
    recalled = [name for name in set(layout.saved.header_names) if _called(columns, name)]
    if len(recalled) > 1 or any(_called(columns, name) for name in layout.column_names):
        return True
    # A class may be called `text`, but it is a label only in the column of labels.
    names = [c.name for c in columns if not (normalise(c.name) in known and c.holds(known))]
    if not has_name(names, TEXT_NAMES):
        return False
    heads_numbers = (c.name.isidentifier() and c.matches(NUMBER) for c in columns)
    is_new = not any(map(_name_recurs, columns))
    return has_name(names, LABEL_NAMES) or (is_new and any(heads_numbers))


def _stands_out(columns: list[Column], known_labels: Collection[str]) -> bool:
    """Whether a row, which names these `columns`, is so unlike the others as to be a header."""
    if len(columns) == 1:
        return has_name([columns[0].name], TEXT_NAMES)
    if all(column.name == str(number) for number, column in enumerate(columns)):
        return True  # pandas numbers the columns that have no name
    filled = [c for c in columns if c.values]
    if len(filled) < 2:
        return False
    *others, text = sorted(filled, key=lambda c: c.mean(len))
    labels = USUAL_LABELS.union(known_labels)
    like_data = [c for c in columns if _name_could_be_data(c, labels)]

    names_text = has_name([text.name], TEXT_NAMES)
    names_label = has_name([c.name for c in others], LABEL_NAMES)
    longer = text.mean(
        lambda value: len(value.split(maxsplit=2)) > 2 or len(value) > 2 * len(text.name)
    )
    is_short = len(text.name.split()) <= 2 and longer > 0.9
    heads_classes = any(
        2 * len(set(c.values) - labels) <= len(c.values) for c in others if c not in like_data
    )
    if like_data:  # a column may share its name with a class, but it takes more signs to show that
        return names_text and is_short and (names_label or heads_classes)
    # A new value above a few repeated ones may be a rare class, so its text must be short too.
    heads_numbers = any(map(_are_numbers, filled))
    return names_text or names_label or heads_numbers or (is_short and heads_classes)


def _name_recurs(column: Column) -> bool:
    return normalise(column.name) in column.values


def _name_could_be_data(column: Column, labels: Collection[str]) -> bool:
    is_label = normalise(column.name) in labels and not _are_numbers(column)  # `spam` above 0 and 1
    return is_label or bool(NUMBER.fullmatch(column.name)) or _name_recurs(column)


def _are_numbers(column: Column) -> bool:
    return len(column.values) > 2 and all(map(NUMBER.fullmatch, column.values))
