"""What a tokenizer does with one character, found by trying it. The C encoder works from this."""

import functools
import re
import unicodedata
from enum import IntEnum
from typing import NamedTuple

from sentcnn.core.text.spellings import MOVABLE_TONES
from sentcnn.core.text.tokenizers import Tokenizer

_MAX_BYTES = 9  # of one character in a token: MAX_CHARACTER_BYTES in native/text/encoder.h
# Marks and format characters join their neighbours. Nothing is known of unassigned code points,
# and a surrogate stands for a byte that is not UTF-8.
_CONTEXTUAL_CATEGORIES = {"Mn", "Mc", "Me", "Cf", "Cn", "Cs"}
_CONTEXTUAL_CHARACTERS = re.compile(
    "['\u2018\u2019\u02bc"  # apostrophes start clitics
    "\u03a3"  # a capital sigma has another lower case at the end of a word
    "\u1160-\u11ff"  # Hangul vowels and finals compose with what precedes them
    "\U0001f1e6-\U0001f1ff"  # two regional indicators are a flag
    "\U0001f3fb-\U0001f3ff"  # skin tones join an emoji
    f"{MOVABLE_TONES}{MOVABLE_TONES.upper()}]"
)
# Endings that some following characters change: a sigma, and an emoji that awaits a second.
_OPEN_ENDINGS = ("a\u03a3", "\u2764\u200d")


class Kind(IntEnum):
    SEPARATOR = 1  # ends a word, and is dropped
    LETTER = 2  # a run of them is a word
    WHOLE_TOKEN = 3  # ends a word, and is a token itself
    CONTEXTUAL = 4  # any other: only the tokenizer can tell what becomes of it and its neighbours


class Character(NamedTuple):
    kind: Kind
    starts_segment: bool = False  # whether the texts before it and from it on tokenize apart
    becomes: bytes = b""  # in a token


@functools.cache
def _open_endings(tokenize: Tokenizer) -> list[tuple[str, list[str]]]:
    return [(ending, tokenize(ending)) for ending in _OPEN_ENDINGS]


@functools.lru_cache(maxsize=1 << 15)
def classify(tokenize: Tokenizer, character: str) -> Character:
    """How the C encoder is to treat `character`."""
    forms = character + unicodedata.normalize("NFKC", character)
    categories = set(map(unicodedata.category, forms))
    if categories & _CONTEXTUAL_CATEGORIES or _CONTEXTUAL_CHARACTERS.search(forms):
        return Character(Kind.CONTEXTUAL)

    alone, between_letters = tokenize(character), tokenize(f"a{character}a")
    token = "".join(alone)
    if len(alone) == 1 and between_letters == [f"a{token}a"] and len(token.encode()) <= _MAX_BYTES:
        return Character(Kind.LETTER, becomes=token.encode())
    if len(token) > 1 or between_letters != ["a", *alone, "a"]:
        return Character(Kind.CONTEXTUAL)
    starts_segment = all(
        tokenize(f"{ending}{character}a") == [*tokens, *alone, "a"]
        for ending, tokens in _open_endings(tokenize)
    )
    return Character(Kind.WHOLE_TOKEN if alone else Kind.SEPARATOR, starts_segment, token.encode())
