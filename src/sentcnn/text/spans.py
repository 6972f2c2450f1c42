"""Where in a text each of its tokens came from."""

import regex

from sentcnn.text.tokenizers import Tokenizer


def token_spans(text: str, tokenize: Tokenizer) -> list[tuple[int, int]]:
    """(start, end) in `text` for each token of `tokenize(text)`.

    Tokenizers drop, change and expand characters. So each visible character is tokenized alone, to
    learn how many characters of the tokens it accounts for.
    """
    spans = []
    for piece in regex.finditer("[^ ]+", text):
        tokens = tokenize(piece[0])
        sources = [
            character.span()
            for character in regex.compile(r"\X").finditer(text, *piece.span())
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
