"""What is worked out from word vectors: a reduction by PCA, and a tokenizer's commonest tokens.

Each is computed once and kept in the vectors' folder, so it is removed with them. Losing one costs
only time, so a failure to read or write it is no error.
"""

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sentcnn.resources.store import WORD2VEC_STD
from sentcnn.resources.vectors import Vectors
from sentcnn.system.code import code_fingerprint
from sentcnn.system.files import replacing
from sentcnn.system.listener import QUIET, Listener

PCA_ROWS = 50_000  # PCA is fitted on the commonest words, which are the ones that a model uses
LISTING_STEP = 50_000  # the list of tokens grows by this many, so that few runs find it too short
MAX_RESPELLED_TOKENS = 200_000  # `TokenIndex.find` knows the source words of this many tokens

Arrays = dict[str, np.ndarray]


def reduced(vectors: Vectors, size: int, listener: Listener = QUIET) -> Vectors:
    """The vectors on their first `size` principal components. Smaller vectors stay as they are."""
    if vectors.size <= size:
        return vectors
    name, method = f"pca-{size}", f"{vectors.fingerprint}, PCA of {PCA_ROWS} rows to {size}"
    arrays = _load(vectors, name, method)
    if arrays is None:
        listener.notice(f"Reducing the vectors from {vectors.size} to {size} dimensions.")
        arrays = _fit_pca(vectors, size)
        _save(vectors, name, method, arrays)
    return _Projected(vectors, arrays["projection"], arrays["offset"], method)


def _fit_pca(vectors: Vectors, size: int) -> Arrays:
    """`projection` and `offset`, such that a reduced row is `row @ projection - offset`."""
    rows = vectors.take(np.arange(min(len(vectors), PCA_ROWS)))
    mean = rows.mean(axis=0)
    rows -= mean
    variances, axes = np.linalg.eigh((rows.T @ rows).astype(np.float64) / len(rows))
    variances, axes = variances[::-1][:size], axes[:, ::-1][:, :size]  # the largest first
    # An axis could point either way, and libraries differ in which they give.
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(size)])
    deviation = np.sqrt(variances.mean()) or WORD2VEC_STD
    projection = (axes * (WORD2VEC_STD / deviation)).astype(np.float32)  # [source's size, size]
    return {"projection": projection, "offset": mean @ projection}


class _Projected:
    """Reduced `Vectors`. Rows are projected as they are taken, since all would take minutes."""

    def __init__(
        self, source: Vectors, projection: np.ndarray, offset: np.ndarray, fingerprint: str
    ) -> None:
        self.size: int = projection.shape[1]
        self.fingerprint = fingerprint
        self.folder = source.folder
        self._source = source
        self._projection = projection
        self._offset = offset

    def __len__(self) -> int:
        return len(self._source)

    def words(self) -> Iterator[str]:
        return self._source.words()

    def find(self, tokens: list[str]) -> NDArray[np.int64]:
        return self._source.find(tokens)

    def take(self, rows: ArrayLike) -> NDArray[np.float32]:
        vectors = self._source.take(rows) @ self._projection
        vectors -= self._offset
        return vectors


class Listing(NamedTuple):
    """Tokens, commonest first, and each one's row or -1."""

    tokens: list[str]
    rows: NDArray[np.int64]

    def first(self, count: int, without: Collection[str]) -> tuple[list[str], NDArray[np.int64]]:
        """The first `count` tokens outside `without`, and their rows, less any with none."""
        chosen = np.flatnonzero([token not in without for token in self.tokens])[:count]
        chosen = chosen[self.rows[chosen] >= 0]
        return [self.tokens[at] for at in chosen.tolist()], self.rows[chosen]


class TokenIndex:
    """The rows of `vectors` for the tokens that `tokenize`, named `tokenizer`, makes.

    `normalizes` is true if the tokenizer changes spelling and not only case, as from "straße" to
    "strasse". A token that the vectors lack then gets the row of the word that it came from.
    """

    def __init__(
        self,
        vectors: Vectors,
        tokenizer: str,
        tokenize: Callable[[str], list[str]],
        *,
        normalizes: bool = False,
    ) -> None:
        self.vectors = vectors
        self._name = f"tokens-{tokenizer}"
        self._tokenize = tokenize
        self._normalizes = normalizes
        self._listing: Arrays | None = None

    def find(self, tokens: list[str]) -> NDArray[np.int64]:
        """Each token's row, or -1."""
        rows = self.vectors.find(tokens)
        if self._normalizes and (rows < 0).any():
            text, own_rows, source_rows = self._list(MAX_RESPELLED_TOKENS)
            lacking = np.flatnonzero(own_rows < 0)
            source_row = dict(zip(_lines_at(text, lacking), source_rows[lacking], strict=True))
            for at in np.flatnonzero(rows < 0).tolist():
                rows[at] = source_row.get(tokens[at], -1)
        return rows

    def take(self, rows: ArrayLike) -> NDArray[np.float32]:
        return self.vectors.take(rows)

    def commonest(
        self, count: int, without: Collection[str] = ()
    ) -> tuple[list[str], NDArray[np.int64]]:
        if count == 0:
            return [], np.zeros(0, np.int64)
        return self.listing(count + len(without)).first(count, without)

    def listing(self, count: int) -> Listing:
        text, rows, source_rows = self._list(count)
        tokens = text.decode().split("\n", len(rows))[: len(rows)]
        return Listing(tokens, np.where(rows < 0, source_rows, rows) if self._normalizes else rows)

    def _list(self, count: int) -> tuple[bytes, NDArray[np.int64], NDArray[np.int64]]:
        """The tokens, one a line; and for the first `count`, each one's own row or -1, and the row
        of its source word."""
        method = code_fingerprint("core/text")  # where the tokenizers are
        listing = self._listing or _load(self.vectors, self._name, method)
        if listing is None or (len(listing["rows"]) < count and not listing["complete"]):
            rounded_up = math.ceil(count / LISTING_STEP) * LISTING_STEP
            listing = self._scan(min(rounded_up, len(self.vectors) + 1))
            _save(self.vectors, self._name, method, listing)
        self._listing = listing
        return listing["tokens"].tobytes(), listing["rows"][:count], listing["source_rows"][:count]

    def _scan(self, count: int) -> Arrays:
        """Tokenize the words in order, until `count` different ones have become a single token."""
        source_row: dict[str, int] = {}
        for row, word in enumerate(self.vectors.words()):
            if len(tokens := self._tokenize(word)) == 1:
                source_row.setdefault(tokens[0], row)
                if len(source_row) == count:
                    break
        rows = self.vectors.find(list(source_row))
        rows[rows >= len(self.vectors)] = -1  # such a row would mean nothing to the next run
        return {
            "tokens": np.frombuffer("\n".join(source_row).encode(), np.uint8),
            "rows": rows,
            "source_rows": np.fromiter(source_row.values(), np.int64),
            "complete": np.array(len(source_row) < count),
        }


def _lines_at(text: bytes, numbers: NDArray[np.int64]) -> list[str]:
    """Some of the lines of `text`, without making a string of each of the others."""
    breaks = np.flatnonzero(np.frombuffer(b"\n" + text + b"\n", np.uint8) == ord("\n"))
    spans = zip(breaks[numbers].tolist(), (breaks[numbers + 1] - 1).tolist(), strict=True)
    return [text[start:stop].decode() for start, stop in spans]


def _load(vectors: Vectors, name: str, method: str) -> Arrays | None:
    """What `_save` kept under `name`, if it is undamaged and was made by the same `method`."""
    if vectors.folder is None:
        return None
    try:
        with (vectors.folder / f"{name}.npz").open("rb") as file:
            arrays = dict(np.load(file))  # a zip, so each array's CRC is tested
    except Exception:  # a damaged file can raise nearly anything
        return None
    return arrays if str(arrays.pop("method", "")) == method else None


def _save(vectors: Vectors, name: str, method: str, arrays: Arrays) -> None:
    if vectors.folder is not None:
        with suppress(OSError), replacing(vectors.folder / f"{name}.npz") as file:
            np.savez(file, method=method, **arrays)  # type: ignore[arg-type]
