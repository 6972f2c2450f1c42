"""Matching a tokenizer's tokens to the rows of pretrained vectors."""

from collections.abc import Callable, Collection

import numpy as np
from numpy.typing import NDArray

from sentcnn.resources import derived
from sentcnn.resources.interface import Vectors
from sentcnn.system.code import code_fingerprint

STEP = 50_000  # the cached list grows by this many tokens, so that few runs find it too short
RESPELLED_TOKENS = 200_000  # how many of the commonest tokens `find` knows the source words of


class TokenIndex:
    """The rows of `vectors` for the tokens that `tokenize`, named `tokenizer`, makes.

    Say `respells` of a tokenizer that changes more than letter case, as from "straße" to
    "strasse". A token that the vectors lack then gets the row of the word that it came from.
    """

    def __init__(
        self,
        vectors: Vectors,
        tokenizer: str,
        tokenize: Callable[[str], list[str]],
        *,
        respells: bool = False,
    ) -> None:
        self._vectors = vectors
        self._name = f"tokens-{tokenizer}"
        self._tokenize = tokenize
        self._respells = respells
        self._listing: derived.Arrays | None = None

    def find(self, tokens: list[str]) -> NDArray[np.int64]:
        """Each token's row, or -1."""
        rows = self._vectors.find(tokens)
        if self._respells and (rows < 0).any():
            common, own_rows, source_rows = self._list(RESPELLED_TOKENS)
            lacking = np.flatnonzero(own_rows < 0).tolist()
            source_row = {common[at]: source_rows[at] for at in lacking}
            for at in np.flatnonzero(rows < 0).tolist():
                rows[at] = source_row.get(tokens[at], -1)
        return rows

    def commonest(
        self, count: int, without: Collection[str] = ()
    ) -> tuple[list[str], NDArray[np.int64]]:
        """Those of the `count` commonest tokens outside `without` that have rows, and the rows."""
        if count == 0:
            return [], np.zeros(0, np.int64)
        tokens, rows, source_rows = self._list(count + len(without))
        if self._respells:
            rows = np.where(rows < 0, source_rows, rows)
        chosen = np.flatnonzero([token not in without for token in tokens])[:count]
        chosen = chosen[rows[chosen] >= 0]
        return [tokens[at] for at in chosen.tolist()], rows[chosen]

    def words_behind(self, count: int) -> int:
        """How many of the vectors' first words it takes to make the `count` commonest tokens."""
        return int(self._list(count)[2].max(initial=-1)) + 1

    def _list(self, count: int) -> tuple[list[str], NDArray[np.int64], NDArray[np.int64]]:
        """The first `count` tokens, each one's own row or -1, and the row of its source word."""
        method = code_fingerprint("text")  # where the tokenizers are
        listing = self._listing or derived.load(self._vectors, self._name, method)
        if listing is None or (len(listing["rows"]) < count and not listing["complete"]):
            listing = self._scan(min(-(-count // STEP) * STEP, len(self._vectors) + 1))
            derived.save(self._vectors, self._name, method, listing)
        self._listing = listing
        count = min(count, len(listing["rows"]))
        tokens = listing["tokens"].tobytes().decode().split("\n", count)[:count]
        return tokens, listing["rows"][:count], listing["source_rows"][:count]

    def _scan(self, count: int) -> derived.Arrays:
        """Tokenize the words in order, until `count` different ones have become a single token."""
        source_row: dict[str, int] = {}
        for row, word in enumerate(self._vectors.words()):
            if len(tokens := self._tokenize(word)) == 1:
                source_row.setdefault(tokens[0], row)
                if len(source_row) == count:
                    break
        rows = self._vectors.find(list(source_row))
        rows[rows >= len(self._vectors)] = -1  # such a row would mean nothing to the next run
        return {
            "tokens": np.frombuffer("\n".join(source_row).encode(), np.uint8),
            "rows": rows,
            "source_rows": np.fromiter(source_row.values(), np.int64),
            "complete": np.array(len(source_row) < count),
        }
