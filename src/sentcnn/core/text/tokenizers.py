"""Text to tokens. No tokenizer looks across a space: the encoder relies on that for its speed."""

import functools
import os
import re
import unicodedata
from collections.abc import Callable
from itertools import groupby
from typing import Any

Tokenizer = Callable[[str], list[str]]

_UNSPACED_SCRIPTS = (
    "Han Hiragana Katakana Hangul Bopomofo Yi Thai Lao Khmer Myanmar Tibetan "
    "Tai_Le New_Tai_Lue Tai_Tham Tai_Viet Javanese Balinese"
)
# Soft hyphens, direction marks, variation selectors and byte-order marks leave a word as it looks.
_INVISIBLE = re.compile("[\xad\u200e\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]")
_APOSTROPHES = re.compile("[\u2018\u2019\u02bc\xb4]")
_EMOJI_MODIFIER = re.compile("[\u200d\U0001f3fb-\U0001f3ff]")  # a joiner, or a skin tone
# Every long stack of combining marks lies in such a run. The two kana signs normalise to marks.
_LONG_RUN_OF_SIGNS = re.compile(r"(?:[^\w\s]|[\uff9e\uff9f]){64,}")

# Spellings that a reader takes for one word. Saved models depend on these rules: edit none.
_SAME_LETTERS = str.maketrans(
    {
        "ı": "i",  # Turkish: its capital is I, which other languages lower-case to i
        "ß": "ss",  # German: its capital is SS
        "ё": "е",  # Russian: the dots are optional
        **dict.fromkeys("\u0622\u0623\u0625\u0671", "\u0627"),  # Arabic: the forms of alef
    }
)
_OPTIONAL_MARKS = re.compile(
    "(?<=i)\u0307"  # the dot that is left when Turkish İ is lower-cased
    "|[\u0640\u064b-\u0652\u0670]"  # Arabic tatweel and vowel marks
    "|[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7]"  # Hebrew points and accents
)
# In Vietnamese oa, oe and uy, the tone may be written on either vowel.
MOVABLE_TONES = "òóỏõọùúủũụ"
_TONE_ON_FIRST_VOWEL = re.compile("[òóỏõọ][ae]|[ùúủũụ]y")
# In Thai and Lao, the ring of the vowel "am" may be typed before or after the tone mark.
_RING_BEFORE_TONE = re.compile("([\u0e4d\u0ecd])([\u0e48-\u0e4b\u0ec8-\u0ecb])")
# A skin tone or a sign of gender after an emoji, and a man or a woman who begins a sequence
_TONE_OR_GENDER = re.compile("(?<=.)[\U0001f3fb-\U0001f3ff]|\u200d[\u2640\u2642]")
_MAN_OR_WOMAN = re.compile("^[\U0001f468\U0001f469](?=\u200d)")


@functools.cache
def _unicode_pattern() -> Any:
    import regex  # `re` knows no Unicode scripts or marks; plain ASCII words never get here

    unspaced = "".join(rf"\p{{Script={script}}}" for script in _UNSPACED_SCRIPTS.split())
    first = rf"[[\p{{L}}\p{{N}}]--[{unspaced}\u30fc]]"
    later = rf"[{first}\p{{M}}\u200c\u200d]"
    joined = r"[\p{M}\p{Emoji_Modifier}\U000e0020-\U000e007f]|\u200d\p{Extended_Pictographic}"
    alternatives = [
        rf"(?:n't|'(?:s|ve|re|d|ll|m))(?!{later})",  # a clitic
        rf"{first}{later}*?(?=n't(?!{later}))",  # the word before n't
        rf"{first}{later}*",  # a word
        r"\p{Regional_Indicator}{2}",  # a flag
        rf"[^\s\p{{Cc}}\p{{Cf}}](?:{joined})*",  # any other character, with what is joined to it
    ]
    return regex.compile("|".join(alternatives), regex.VERSION1)


# A child that was forked while another thread was importing `regex` would wait for it for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_unicode_pattern)


def _sort_marks(run: re.Match[str]) -> str:
    """The run, decomposed and in canonical order. `normalize` would take quadratic time for it."""
    decomposed = "".join(unicodedata.normalize("NFKD", character) for character in run[0])
    stacks = groupby(decomposed, key=lambda character: unicodedata.combining(character) > 0)
    return "".join("".join(sorted(stack, key=unicodedata.combining)) for _, stack in stacks)


def _normalise(text: str) -> str:
    text = _APOSTROPHES.sub("'", _INVISIBLE.sub("", text))
    text = _LONG_RUN_OF_SIGNS.sub(_sort_marks, text)
    return unicodedata.normalize("NFKC", text)


def _cased(text: str) -> list[str]:
    if text.isascii() and text.isalnum():
        return [text]
    return _unicode_pattern().findall(_normalise(text))


def _unicode(text: str) -> list[str]:
    if text.isascii() and text.isalnum():
        return [text.lower()]
    return _unicode_pattern().findall(_normalise(text).lower())


def _base_emoji(token: str) -> str:
    """The token, without a skin tone or a gender if it is an emoji."""
    return _MAN_OR_WOMAN.sub("\U0001f9d1", _TONE_OR_GENDER.sub("", token))


def _fold_spellings(text: str) -> str:
    """Lower-case NFKC text, with each word in one of its equivalent spellings."""
    text = _OPTIONAL_MARKS.sub("", text).translate(_SAME_LETTERS)
    text = _TONE_ON_FIRST_VOWEL.sub(_move_tone_to_second_vowel, text)
    return _RING_BEFORE_TONE.sub(r"\2\1", text)


def _move_tone_to_second_vowel(vowels: re.Match[str]) -> str:
    first, tone, second = list(unicodedata.normalize("NFD", vowels[0]))
    return unicodedata.normalize("NFC", first + second + tone)


def _folded(text: str) -> list[str]:
    if text.isascii():
        return _unicode(text)
    return _unicode_pattern().findall(_fold_spellings(_normalise(text).lower()))


def _folded_emoji(text: str) -> list[str]:
    tokens = _folded(text)
    return list(map(_base_emoji, tokens)) if _EMOJI_MODIFIER.search(text) else tokens


_OUTSIDE_PAPER_ALPHABET = re.compile(r"[^A-Za-z0-9(),!?'`]")
_PAPER_CLITIC = re.compile(r"'s|'ve|n't|'re|'d|'ll")
_PAPER_MARK = re.compile(r"[,!()?]")


def _paper_cased(text: str) -> list[str]:
    text = _PAPER_CLITIC.sub(r" \g<0>", _OUTSIDE_PAPER_ALPHABET.sub(" ", text))
    return _PAPER_MARK.sub(r" \g<0> ", text).split()


def _paper(text: str) -> list[str]:
    return [token.lower() for token in _paper_cased(text)]


def _paper_unsplit(text: str) -> list[str]:
    return _OUTSIDE_PAPER_ALPHABET.sub(" ", text).lower().split()


TOKENIZERS: dict[str, Tokenizer] = {
    "unicode": _unicode,
    "folded": _folded,
    "folded-emoji": _folded_emoji,
    "cased": _cased,
    "whitespace": str.split,
    "paper": _paper,
    "paper-cased": _paper_cased,  # the paper's treatment of TREC
    "paper-unsplit": _paper_unsplit,  # and of SST, which comes tokenized
}
