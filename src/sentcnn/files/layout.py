"""What tells a file's layout: the user's flags, what a model recalls, and familiar names."""

# ruff: noqa: SIM905 (a list literal would take a line for each word)
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from sentcnn.files.labels import normalise

SAMPLE_LINES = 200  # the first lines of a file, which tell its format and its delimiter

TEXT_NAMES = frozenset(
    "text texts sentence sentences document doc review reviews comment comments message body "
    "content tweet utterance query question answer description title subject summary headline "
    "phrase feedback input texte texto satz 문장 리뷰 내용 文本 评论 本文 текст".split()
)
TITLE_NAMES = frozenset("title subject summary headline".split())  # these often head a longer text
LABEL_NAMES = frozenset(
    "label labels class classes category categories target intent sentiment polarity topic topics "
    "tag tags emotion emotions rating stars type klasse kategorie catégorie categoría etiqueta "
    "라벨 레이블 분류 标签 类别 ラベル метка".split()
)
SCORE_NAMES = frozenset("score scores grade quality note bewertung 점수 평점 评分".split())
ID_NAMES = frozenset("id ids uuid guid".split())
USUAL_LABELS = frozenset("pos neg positive negative neutral spam ham true false".split())
# Without "a" and "it", which are also a grade and a language code.
SENTENCE_OPENERS = frozenset(
    "the an i i'm we you he she they this that these there it's my our what how why when where who "
    "which is are was do does did can if in and but please".split()
)
NUMBER = re.compile(r"[-+]?\.?\d[\d.,]*(?:[eE][-+]?\d+)?")
NEEDED_IN_REVIEW = ("text", "label", "old_label")
REVIEW_COLUMNS = ("text", "label", "old_label", "suggested", "probability", "file", "line")


@dataclass(frozen=True)
class SavedLayout:
    """The flags that training was given, and enough about its file to recognise another like it.

    A column is a name, or a number from 1 if the file had no header.
    """

    text_columns: tuple[str, ...] = ()
    label_columns: tuple[str, ...] = ()
    delimiter: str | None = None
    label_separator: str | None = None
    header_names: tuple[str, ...] = ()  # of the columns that were read; empty without a header
    column_count: int = 0
    group_column: str | None = None

    def to_json(self) -> dict[str, Any]:
        items = asdict(self).items()
        return {key: list(value) if isinstance(value, tuple) else value for key, value in items}

    @classmethod
    def from_json(cls, data: object) -> "SavedLayout":
        """The reverse of `to_json`. A saved layout is only a hint, so a faulty entry is dropped."""
        entries: dict[str, Any] = {}
        for field in fields(cls):
            value = data.get(field.name) if isinstance(data, dict) else None
            kind = str if field.default is None else type(field.default)
            if kind is tuple and isinstance(value, list):
                entries[field.name] = tuple(map(str, value))
            elif value and isinstance(value, kind):
                entries[field.name] = value
        return cls(**entries)


@dataclass(frozen=True)
class Layout:
    """What the user says about a file. A column is a name, or a number from 1.

    Where a flag is not given, `saved` stands in for it, but only if the file has those columns.
    """

    text_columns: tuple[str, ...] = ()  # several are joined
    label_columns: tuple[str, ...] = ()  # several are columns of 0 and 1
    delimiter: str | None = None
    label_separator: str | None = None
    encoding: str | None = None
    saved: SavedLayout = SavedLayout()
    group_column: str | None = None  # rows with one value here stay on one side of a split
    scores: bool = False  # whether the labels are known to be numbers
    is_part: bool = False  # whether other files hold more rows, so that this may have one class

    def with_saved(self, data: object) -> "Layout":
        """Add the layout that a model was trained with: a `DataSet.layout`, or None."""
        return replace(self, saved=SavedLayout.from_json(data))

    def for_review(self) -> "Layout":
        """The layout of the table that `review` writes, whatever this says of other files."""
        separator = self.label_separator or self.saved.label_separator
        return Layout(("text",), ("label",), label_separator=separator, encoding=self.encoding)

    @property
    def column_names(self) -> set[str]:
        """The columns that the flags give by name rather than by number."""
        given = (*self.text_columns, *self.label_columns, self.group_column)
        return {name for name in given if name and not name.isdecimal()}


NO_FLAGS = Layout()


def is_review(names: Iterable[str]) -> bool:
    """Whether a header has the columns that a review needs, or all but one of those it is given."""
    names = set(names)
    missing = set(REVIEW_COLUMNS).difference(map(review_name, names))
    return names.issuperset(NEEDED_IN_REVIEW) or len(missing) <= 1


def review_name(name: str) -> str:
    return normalise(name).replace(" ", "_")


def majority(findings: Iterable[object]) -> bool:
    """Whether more than half of `findings` are true."""
    found = [bool(finding) for finding in findings]
    return 2 * sum(found) > len(found)


def is_named(name: str, names: frozenset[str]) -> bool:
    """Whether a short column name ends in one of `names`: `reviewText` does, `review_id` not."""
    words = re.findall(r"[^\W\d_]+", normalise(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:100])))
    return 0 < len(words) <= 3 and words[-1] in names


def has_name(cells: Iterable[str], names: frozenset[str]) -> bool:
    """Only single words count here: "a fair review" is a text, and `user_review` a name."""
    return any(len(cell.split(maxsplit=1)) == 1 and is_named(cell, names) for cell in cells)


def looks_like_label(word: str) -> bool:
    """Whether a normalised word is one that labels rows and seldom opens a sentence."""
    return word in USUAL_LABELS or bool(NUMBER.fullmatch(word) or re.search(r"\w[_:]\w", word))
