"""The repair of typos: an unknown word becomes the commonest training word one edit away.

This is the definition, which docs/text.md spells out and `native/text/repair.c` follows. Saved
models depend on it: never edit the rule.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

SHORTEST_TYPO = 3  # letters
SHORTEST_WORD = 4
LONGEST = 32  # of either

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

    def __init__(self, words: Sequence[str], counts: Sequence[int]) -> None:
        self._words, self._counts = words, counts
        self._numbers_by_form = defaultdict[str, list[int]](list)
        for number, word in enumerate(words):
            if _is_all_letters(word, SHORTEST_WORD):
                for form in _shortened_forms(word):
                    self._numbers_by_form[form].append(number)

    def repair(self, typed: str) -> int | None:
        """The position in `words` of the repair of an unknown token, if it has one."""
        if not _is_all_letters(typed, SHORTEST_TYPO):
            return None
        near = [
            number
            for form in _shortened_forms(typed)
            for number in self._numbers_by_form.get(form, ())
            if _is_one_edit(typed, self._words[number])
        ]
        return min(near, key=lambda number: (-self._counts[number], number), default=None)


def _is_all_letters(token: str, shortest: int) -> bool:
    return shortest <= len(token) <= LONGEST and bool(_LETTERS.fullmatch(token))


def _shortened_forms(word: str) -> set[str]:
    return {word, *(word[:at] + word[at + 1 :] for at in range(len(word)))}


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
