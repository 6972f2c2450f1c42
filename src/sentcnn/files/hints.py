"""The words that hint at what a column holds, and the tests that the guesses share."""

# ruff: noqa: SIM905 (a list literal would take a line for each word)
import re
from collections.abc import Iterable

from sentcnn.files.label_values import normalise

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
# One quantity, perhaps with a decimal comma. Not a code such as `007`, or a list such as `1,4,7`.
SCORE = re.compile(r"[-+]?(?:(?:0|[1-9]\d*)(?:[.,]\d+)?|\.\d+)(?:[eE][-+]?\d+)?")


def majority(findings: Iterable[object]) -> bool:
    """Whether more than half of `findings` are true."""
    found = [bool(finding) for finding in findings]
    return 2 * sum(found) > len(found)


def is_named(name: str, names: frozenset[str]) -> bool:
    """Whether a short column name ends in one of `names`: `reviewText` does, `review_id` not."""
    words = re.findall(r"[^\W\d_]+", normalise(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:100])))
    return 0 < len(words) <= 3 and words[-1] in names


def looks_like_label(word: str) -> bool:
    """Whether a normalised word is one that labels rows and seldom opens a sentence."""
    return word in USUAL_LABELS or bool(NUMBER.fullmatch(word) or re.search(r"\w[_:]\w", word))
