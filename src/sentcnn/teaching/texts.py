"""Which texts a teacher labels: a sample of a stream, and crops.

Every choice follows from the texts themselves, never from a seed or from their order. So another
seed, fold or limit asks for mostly the same texts, and finds them in the cache.
"""

import hashlib
import heapq
import itertools
import random
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import regex

from sentcnn.reading.examples import SourcedText

_Text = TypeVar("_Text", str, SourcedText)

CROPS_PER_TEXT = 8
SHORTEST_CROP, LONGEST_CROP = 2, 10  # in words

# In scripts that are written without spaces, a character counts as a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"[{_UNSPACED}]\p{{M}}*|[^\s{_UNSPACED}]+")


class TeacherTexts(NamedTuple):
    """The texts that a teacher labels. No text is there twice."""

    labelled: list[str]  # of training rows
    unlabelled: list[str]
    crops: list[str]  # of both

    @classmethod
    def choose(cls, labelled: Sequence[str], pool: Sequence[str], limit: int) -> "TeacherTexts":
        """At most `limit` texts: whole ones first, and then crops.

        Where the whole ones are too many, each kind may have half of the limit.
        """
        pool = sample(excluding(pool, labelled), limit)
        labelled = sample(labelled, max(limit - len(pool), -(-limit // 2)))
        pool = pool[: limit - len(labelled)]
        room = limit - len(labelled) - len(pool)
        return cls(labelled, pool, list(itertools.islice(new_crops(labelled + pool), room)))

    @property
    def all(self) -> list[str]:
        return self.labelled + self.unlabelled + self.crops

    def for_split(self, train: Sequence[str], dev: Sequence[str]) -> "TeacherTexts":
        """Only those that come from the `train` rows or the pool, and that repeat no `dev` text."""
        in_train = set(train)
        labelled = [text for text in self.labelled if text in in_train]
        pool = list(excluding(self.unlabelled, dev))
        allowed = set(new_crops(labelled + pool))
        crops = excluding((crop for crop in self.crops if crop in allowed), dev)
        return TeacherTexts(labelled, pool, list(crops))


def excluding(texts: Iterable[_Text], others: Iterable[str]) -> Iterator[_Text]:
    """The `texts` that are not blank and none of the `others`, whatever the case and spacing."""

    def bare(text: str) -> str:
        return "".join(text.casefold().split())

    taken = {"", *map(bare, others)}
    return (text for text in texts if bare(_string(text)) not in taken)


def text_hash(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


def sample(texts: Iterable[_Text], count: int) -> list[_Text]:
    """Up to `count` different texts in a random order, from one pass that holds only that many.

    They are the texts with the smallest hashes, so a smaller sample is the start of a larger one.
    """
    heap: list[int] = []  # negated, so that the largest hash is on top
    kept: dict[int, _Text] = {}
    for text in texts:
        key = -int.from_bytes(text_hash(_string(text)))
        if key not in kept:
            kept[key] = text
            heapq.heappush(heap, key)
            if len(heap) > count:
                del kept[heapq.heappop(heap)]
    return [kept[key] for key in sorted(heap, reverse=True)]


def _string(text: str | SourcedText) -> str:
    return text if isinstance(text, str) else text.text


def crops_of(text: str) -> list[str]:
    """Random runs of a text's words, each shorter than the text. They may repeat."""
    words = [word.span() for word in _WORD.finditer(text)]
    longest = min(LONGEST_CROP, len(words) - 1)
    if longest < SHORTEST_CROP:
        return []
    rng = random.Random(text_hash(text))
    crops = []
    for _ in range(CROPS_PER_TEXT):
        length = rng.randint(SHORTEST_CROP, longest)
        first = rng.randint(0, len(words) - length)
        crops.append(text[words[first][0] : words[first + length - 1][1]])
    return crops


def new_crops(texts: Sequence[str]) -> Iterator[str]:
    """Every text's first crop, then every text's second, and so on, without repeats or `texts`."""
    seen = set(texts)
    for crops in itertools.zip_longest(*map(crops_of, texts)):
        for crop in crops:
            if crop is not None and crop not in seen:
                seen.add(crop)
                yield crop
