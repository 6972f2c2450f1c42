"""The repair of typos: an unknown word becomes a training word one edit or one ending away.

This is the definition, which docs/formats.md spells out and `native/text/repair.c` follows. Saved
models depend on it, so a changed rule needs a new name in RULES, which the model file records.

`stems`, of model format 2, can reverse a meaning: it reads "powerless" as "powerful", and
"atypical" as "typical". `edits` does not, but relies on the extra words to know that "idiom" is no
typo of "idiot". `long-edits` leaves short words alone, since so many are one edit from another.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

RULES = ("stems", "edits", "long-edits")  # in the order of `native/text/repair.h`
MIN_TYPO_LETTERS = 3
MIN_WORD_LETTERS = 4
MAX_LETTERS = 32  # of a typo or a word
MIN_STEM_LETTERS = 5  # for `stems`, in which any ending may follow a stem
MIN_LONG_LETTERS = 6  # for `long-edits`; one more if the first letters differ, as in a rhyme

# English endings that do not turn a meaning round, as "less" does
_INFLECTIONS = "e y s es ies d ed ied ing er ers est"
_DERIVATIONS = "ly ily al ally ic ive ity ness ion ions ation ment ments"
ENDINGS = frozenset(["", *_INFLECTIONS.split(), *_DERIVATIONS.split()])

# One letter in front can negate a word: atypical and never; Spanish ilegal, Italian sleale, German
# keine and Dutch geen; and the Greek, Armenian and Persian prefixes.
NEGATING_LETTERS = "aginks\u03b1\u0579\u0646"

# Alphabets in which a word is several letters and nothing else. Each pair is a first and a last.
ACCENTED_LATIN = (("\xc0", "\xd6"), ("\xd8", "\xf6"), ("\xf8", "\u024f"), ("\u1e00", "\u1eff"))
OTHER_LETTERS = (
    ("A", "Z"),
    ("a", "z"),
    ("\u0386", "\u0386"),  # Greek
    ("\u0388", "\u03ce"),
    ("\u0400", "\u0481"),  # Cyrillic
    ("\u048a", "\u052f"),
    ("\u0531", "\u0556"),  # Armenian
    ("\u0561", "\u0587"),
    ("\u05d0", "\u05ea"),  # Hebrew
    ("\u0621", "\u064a"),  # Arabic
    ("\u0671", "\u06d3"),
    ("\u10d0", "\u10fa"),  # Georgian
)


def _character_class(ranges: Sequence[tuple[str, str]]) -> str:
    return "[" + "".join(f"{first}-{last}" for first, last in ranges) + "]"


_LETTERS = re.compile(_character_class(ACCENTED_LATIN + OTHER_LETTERS) + "+")
_ACCENTED = re.compile(_character_class(ACCENTED_LATIN))
_SIGN_OF_IDENTIFIER = re.compile(r"[0-9/\\_@#=]|\.[A-Za-z]")


def is_identifier(piece: str) -> bool:
    """Whether the text between two spaces is a code, an address or the like, with no typos."""
    return bool(_SIGN_OF_IDENTIFIER.search(piece))


class Repairer:
    """Finds the word that was meant. Two words one edit apart are equal once each has lost at most
    one letter, so the words are indexed by those shortened forms (the idea of SymSpell)."""

    def __init__(self, words: Sequence[str], counts: Sequence[int], rule: str) -> None:
        """`counts` are those of the training words, which come first in `words`."""
        self._words, self._counts, self._rule = words, counts, rule
        self._number_of_stem: dict[str, int] = {}
        self._numbers_by_form = defaultdict[str, list[int]](list)
        # Extra words cover the other forms of a word, so a word that they lack is seldom one.
        uses_stems = len(words) == len(counts)
        for number in sorted(range(len(counts)), key=self._rank):
            if _is_all_letters(word := words[number], MIN_WORD_LETTERS):
                for form in _shortened_forms(word):
                    self._numbers_by_form[form].append(number)
                for stem in self._stems(word) if uses_stems else ():
                    self._number_of_stem.setdefault(stem, number)

    def repair(self, typed: str) -> int | None:
        """The position in `words` of the repair of an unknown token, if it has one."""
        if not _is_all_letters(typed, MIN_TYPO_LETTERS):
            return None
        near = [
            number
            for form in _shortened_forms(typed)
            for number in self._numbers_by_form.get(form, ())
            if _is_one_edit(typed, self._words[number]) and self._allows(typed, self._words[number])
        ]
        return min(near, key=self._rank) if near else self._find_by_stem(typed)

    def _allows(self, typed: str, word: str) -> bool:
        if self._rule == "long-edits" and len(word) < MIN_LONG_LETTERS + (typed[0] != word[0]):
            return False
        return self._rule == "stems" or not (_negates(typed, word) or _negates(word, typed))

    def _find_by_stem(self, typed: str) -> int | None:
        """The best word among those that share the longest stem with `typed`."""
        for stem in self._stems(typed):
            if 2 * len(stem) >= len(typed) and stem in self._number_of_stem:
                return self._number_of_stem[stem]
        return None

    def _stems(self, word: str) -> list[str]:
        """The starts of `word` that may be its stem, the longest first."""
        lengths = range(len(word), MIN_WORD_LETTERS - 1, -1)
        if self._rule == "stems":
            return [word[:length] for length in lengths if length >= MIN_STEM_LETTERS]
        return [word[:length] for length in lengths if word[length:] in ENDINGS]

    def _rank(self, number: int) -> tuple[int, int]:
        """The commoner word comes first, then the earlier."""
        return -self._counts[number], number


def _is_all_letters(token: str, min_letters: int) -> bool:
    return min_letters <= len(token) <= MAX_LETTERS and bool(_LETTERS.fullmatch(token))


def _shortened_forms(word: str) -> set[str]:
    """The word, and the word without each of its letters in turn."""
    return {word, *(word[:at] + word[at + 1 :] for at in range(len(word)))}


def _negates(word: str, other: str) -> bool:
    """Whether `word` looks like the negation of `other`."""
    prefixed = word[0] in NEGATING_LETTERS and word[1:] == other
    replaced = word.startswith("un") and word[1:] == other[1:]  # unable, enable
    return prefixed or replaced


def _is_one_edit(typed: str, word: str) -> bool:
    """Whether `typed` is `word` with a letter added, dropped or replaced, or with two swapped."""
    while typed and word and typed[0] == word[0]:
        typed, word = typed[1:], word[1:]
    added = typed[1:] == word
    dropped = typed == word[1:]
    swapped = len(typed) >= 2 and typed[1] + typed[0] + typed[2:] == word
    # Whoever typed an accent meant it: Vietnamese words often differ in nothing else.
    replaced = typed[1:] == word[1:] and not _ACCENTED.match(typed)
    return added or dropped or swapped or replaced
