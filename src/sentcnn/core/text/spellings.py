"""Spellings that a reader takes for one word. Saved models depend on these rules: edit none."""

import re
import unicodedata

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


def base_emoji(token: str) -> str:
    """The token, without a skin tone or a gender if it is an emoji."""
    return _MAN_OR_WOMAN.sub("\U0001f9d1", _TONE_OR_GENDER.sub("", token))


def fold_spellings(text: str) -> str:
    """Lower-case NFKC text, with each word in one of its equivalent spellings."""
    text = _OPTIONAL_MARKS.sub("", text).translate(_SAME_LETTERS)
    text = _TONE_ON_FIRST_VOWEL.sub(_move_tone_to_second_vowel, text)
    return _RING_BEFORE_TONE.sub(r"\2\1", text)


def _move_tone_to_second_vowel(vowels: re.Match[str]) -> str:
    first, tone, second = list(unicodedata.normalize("NFD", vowels[0]))
    return unicodedata.normalize("NFC", first + second + tone)
