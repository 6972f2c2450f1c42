"""Where in a text each of its tokens came from."""

import unicodedata
from bisect import bisect_right

import regex

from sentcnn.core.text.tokenizers import Tokenizer

Span = tuple[int, int]

# What a reader sees as one character. Flags come first, since \X counts back over all earlier ones.
_VISIBLE_CHARACTER = regex.compile(r"\p{Regional_Indicator}{2}|\X")
_WORD = regex.compile(r"[\p{L}\p{N}\p{M}]+")
_HANGUL = regex.compile(r"\p{Script=Hangul}")
_MAX_KOREAN_SYLLABLES = 12  # a longer run is several words with the spaces left out


def token_spans(text: str, tokenize: Tokenizer) -> list[Span]:
    """(start, end) in `text` for each token of `tokenize(text)`.

    Tokenizers drop, change and expand characters. So each visible character is tokenized alone, to
    learn how many characters of the tokens it accounts for.
    """
    spans = []
    for piece in regex.finditer("[^ ]+", text):
        tokens = tokenize(piece[0])
        sources = [
            character.span()
            for character in _VISIBLE_CHARACTER.finditer(text, *piece.span())
            for _ in "".join(tokenize(character[0]))
        ]
        if len(sources) != sum(map(len, tokens)):  # neighbours merged: no finer answer exists
            spans += [piece.span()] * len(tokens)
            continue
        at = 0
        for token in tokens:
            spans.append((sources[at][0], sources[at + len(token) - 1][1]))
            at += len(token)
    return spans


def word_spans(text: str, tokenize: Tokenizer) -> list[Span]:
    """`token_spans`, but a token in a Korean word, which is one syllable, spans the whole word."""
    spans = token_spans(text, tokenize)
    words = [word.span() for word in _WORD.finditer(text) if _is_korean_word(word[0])]
    word_starts = [start for start, _ in words]
    for token, (start, end) in enumerate(spans):
        word = bisect_right(word_starts, start) - 1
        if word >= 0 and end <= words[word][1]:
            spans[token] = words[word]
    return spans


def _is_korean_word(word: str) -> bool:
    if len(word) > 3 * _MAX_KOREAN_SYLLABLES:  # a decomposed syllable has up to three characters
        return False
    syllables = len(unicodedata.normalize("NFC", word))
    return syllables <= _MAX_KOREAN_SYLLABLES and bool(_HANGUL.search(word))
