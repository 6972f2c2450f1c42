"""UTF-8 texts to packed token ids. Python has the definition, and C a much quicker copy.

Both give a repaired token's id negated. Without `grows`, threads may share an encoder.
"""

import re
import unicodedata
from collections.abc import Sequence
from enum import IntEnum
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np

from sentcnn.core.text import repair
from sentcnn.core.text.packed import FIRST_WORD_ID, UNKNOWN_ID, Packed
from sentcnn.core.text.tokenizers import MOVABLE_TONES, Tokenizer

try:
    from sentcnn.core.native import _text

    BUILT = True
except ImportError:  # installed without a compiler
    BUILT = False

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


class PythonEncoder:
    """The definition of encoding. The first of `words` has the id FIRST_WORD_ID.

    `counts` says how often training saw each of the first words, and turns the repair of typos on.
    With `grows`, each unknown token becomes a new word. `repair_rule` is one of `repair.RULES`.
    """

    def __init__(
        self,
        tokenize: Tokenizer,
        words: Sequence[str],
        counts: np.ndarray | None = None,
        repair_rule: str = "edits",
        grows: bool = False,
    ) -> None:
        self._tokenize, self._grows = tokenize, grows
        self._ids = {word: word_id for word_id, word in enumerate(words, FIRST_WORD_ID)}
        count_list = [] if counts is None else counts.tolist()
        self._repairer = repair.Repairer(words, count_list, repair_rule)

    def words(self) -> list[str]:
        return list(self._ids)

    def encode(self, texts: bytes, terminator: bytes) -> Packed:
        """The ids of texts that each end in the byte `terminator`."""
        ids: list[int] = []
        bounds = [0]
        for text in texts.split(terminator)[:-1]:
            for piece in text.decode(errors="replace").split(" "):
                may_repair = not repair.is_identifier(piece)
                ids += [self._id_of(token, may_repair) for token in self._tokenize(piece)]
            bounds.append(len(ids))
        return Packed(np.array(ids, np.int32), np.array(bounds, np.int64))

    def _id_of(self, token: str, may_repair: bool) -> int:
        if self._grows:
            return self._ids.setdefault(token, FIRST_WORD_ID + len(self._ids))
        if token in self._ids:
            return self._ids[token]
        number = self._repairer.repair(token) if may_repair else None
        return UNKNOWN_ID if number is None else -(FIRST_WORD_ID + number)


class NativeEncoder:
    """`PythonEncoder` in C, which holds neither a lock nor the GIL while it works."""

    def __init__(
        self,
        tokenize: Tokenizer,
        words: Sequence[str],
        counts: np.ndarray | None = None,
        repair_rule: str = "edits",
        grows: bool = False,
    ) -> None:
        count_bytes = b"" if counts is None else counts.astype(np.int32).tobytes()
        self._dictionary = _text.new_dictionary(
            _lines(words), count_bytes, _letter_kinds(), grows, repair.RULES.index(repair_rule)
        )
        self._tokenize = tokenize
        self._idle: list[object] = []  # C encoders that no thread is using

    def words(self) -> list[str]:
        return _text.dictionary_words(self._dictionary).decode().split("\n")[:-1]

    def encode(self, texts: bytes, terminator: bytes) -> Packed:
        try:
            encoder = self._idle.pop()
        except IndexError:
            encoder = _text.new_encoder(
                self._dictionary,
                partial(classify, self._tokenize),
                partial(_tokenize_bytes, self._tokenize),
            )
        ids, bounds = _text.encode(encoder, texts, terminator)
        self._idle.append(encoder)
        return Packed(np.frombuffer(ids, np.int32), np.frombuffer(bounds, np.int64))


Encoder = NativeEncoder if BUILT else PythonEncoder


class Kind(IntEnum):
    SEPARATOR = 1  # ends a word, and is dropped
    LETTER = 2  # a run of them is a word
    WHOLE_TOKEN = 3  # ends a word, and is a token itself
    CONTEXTUAL = 4  # any other: only the tokenizer can tell what becomes of it and its neighbours


class Character(NamedTuple):
    kind: Kind
    starts_segment: bool = False  # whether the texts before it and from it on tokenize apart
    becomes: bytes = b""  # in a token


@cache
def _open_endings(tokenize: Tokenizer) -> list[tuple[str, list[str]]]:
    return [(ending, tokenize(ending)) for ending in _OPEN_ENDINGS]


@lru_cache(maxsize=1 << 15)
def classify(tokenize: Tokenizer, character: str) -> Character:
    """How the C encoder is to treat `character`, which is found by trying the tokenizer on it."""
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


def _lines(words: Sequence[str]) -> bytes:
    return ("\n".join(words) + "\n").encode(errors="surrogatepass") if words else b""


def _tokenize_bytes(tokenize: Tokenizer, segment: bytes) -> bytes:
    return _lines(tokenize(segment.decode(errors="replace")))


def _letter_kinds() -> bytes:
    """A byte for each code point under 0x2000: 0 for no letter, 1 plain, 2 accented Latin."""
    kinds = np.zeros(0x2000, np.uint8)
    for kind, ranges in enumerate((repair.OTHER_LETTERS, repair.ACCENTED_LATIN), 1):
        for first, last in ranges:
            kinds[ord(first) : ord(last) + 1] = kind
    return kinds.tobytes()
