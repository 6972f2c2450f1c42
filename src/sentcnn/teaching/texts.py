"""Which texts a teacher labels: a sample of a stream, and crops of them for augmentation.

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

from sentcnn.core.text.copies import are_copies_of
from sentcnn.examples import SourcedText

_Text = TypeVar("_Text", str, SourcedText)

CROPS_OF_A_KIND = 8  # for each text
MIN_CROP, MAX_CROP = 2, 10  # in words
MAX_THINNED_RUN = 30  # in words, before some are left out
MIN_LEFT_OUT, MAX_LEFT_OUT = 0.2, 0.7

# In scripts that are written without spaces, a character counts as a word.
# A word takes the space before it along.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"\s*(?:[{_UNSPACED}]\p{{M}}*|[^\s{_UNSPACED}]+)")


class TeacherTexts(NamedTuple):
    """The texts that a teacher labels. No text is there twice."""

    labelled: list[str]  # of training rows
    unlabelled: list[str]
    crops: dict[str, str]  # each crop, and the one of those texts that it was cut from

    @classmethod
    def choose(cls, labelled: Sequence[str], pool: Sequence[str], limit: int) -> "TeacherTexts":
        """At most `limit` texts: whole ones first, and then crops.

        Where the whole ones are too many, each kind may have half of the limit.
        """
        pool = sample(excluding(pool, labelled), limit)
        labelled = sample(labelled, max(limit - len(pool), (limit + 1) // 2))
        pool = pool[: limit - len(labelled)]
        room = limit - len(labelled) - len(pool)
        return cls(labelled, pool, dict(itertools.islice(new_crops(labelled + pool), room)))

    @property
    def all(self) -> list[str]:
        return [*self.labelled, *self.unlabelled, *self.crops]

    def for_split(self, train: Sequence[str], dev: Sequence[str]) -> "TeacherTexts":
        """Only those that come from the `train` rows or the pool, and that copy no `dev` text."""
        in_train = set(train)
        labelled = [text for text in self.labelled if text in in_train]
        pool = without_copies(self.unlabelled, dev)
        sources = {*labelled, *pool}
        crops = excluding((crop for crop in self.crops if self.crops[crop] in sources), dev)
        return TeacherTexts(labelled, pool, {crop: self.crops[crop] for crop in crops})


def excluding(texts: Iterable[_Text], others: Iterable[str]) -> Iterator[_Text]:
    """The `texts` that are not blank and none of the `others`, whatever the case and spacing."""

    def bare(text: str) -> str:
        return "".join(text.casefold().split())

    taken = {"", *map(bare, others)}
    return (text for text in texts if bare(_string(text)) not in taken)


def without_copies(texts: list[str], others: Sequence[str]) -> list[str]:
    """The `texts` that are not even near-copies of the `others`."""
    return list(itertools.compress(texts, ~are_copies_of(texts, others)))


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
    """Parts of a text: short runs of its words and thinned ones, by turns. They may repeat."""
    words = _WORD.findall(text.strip())
    if len(words) <= MIN_CROP:
        return []
    rng = random.Random(text_hash(text))
    short = [_short_run(words, rng) for _ in range(CROPS_OF_A_KIND)]
    thinned = [_thinned_run(words, rng) for _ in range(CROPS_OF_A_KIND)]
    return [crop for pair in zip(short, thinned, strict=True) for crop in pair]


def _short_run(words: list[str], rng: random.Random) -> str:
    length = rng.randint(MIN_CROP, min(MAX_CROP, len(words) - 1))
    first = rng.randint(0, len(words) - length)
    return "".join(words[first : first + length]).strip()


def _thinned_run(words: list[str], rng: random.Random) -> str:
    """A long run with some words left out. Unlike a short one, it weighs distant words together."""
    length = min(MAX_THINNED_RUN, len(words))
    first = rng.randint(0, len(words) - length)
    count = round(length * (1 - rng.uniform(MIN_LEFT_OUT, MAX_LEFT_OUT)))
    kept = sorted(rng.sample(range(first, first + length), min(count, length - 1)))
    return "".join(words[position] for position in kept).strip()


def new_crops(texts: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Every text's first crop, then every text's second, and so on, without repeats or `texts`.

    Each comes with its text.
    """
    seen = set(texts)
    for crops in itertools.zip_longest(*map(crops_of, texts)):
        for crop, text in zip(crops, texts, strict=True):
            if crop is not None and crop not in seen:
                seen.add(crop)
                yield crop, text
