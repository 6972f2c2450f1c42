"""Word vectors composed from a transformer's input embeddings. The transformer is never run."""

import itertools
import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sentcnn.resources.store import WORD2VEC_STD, WordVectors

MAX_WORD_LENGTH = 100  # in characters; BERT does not split a longer word
BERT_EMBEDDINGS = "embeddings.word_embeddings.weight"

Splitter = Callable[[list[str]], list[list[int]]]  # words -> the ids of each one's pieces

_NEW_ROWS = threading.Lock()  # not an attribute, because a lock does not pickle


def split_into_pieces(
    tokenize: Splitter, special_ids: set[int], words: list[str]
) -> list[list[int]]:
    """Each word's piece ids, or an empty list if one of them is special, such as [UNK]."""
    # A tokenizer refuses half of a surrogate pair, which a Python string can hold.
    pieces = tokenize([word.encode(errors="replace").decode() for word in words])
    return [ids if special_ids.isdisjoint(ids) else [] for ids in pieces]


class PieceVectors:
    """A word's vector is the sum of its pieces' centred embeddings over the root of their number.

    `embeddings` is [pieces, size], and `words` are the whole words among the pieces, commonest
    first. Any other word gets a row when `find` first meets it. The methods are those of `Vectors`.
    """

    def __init__(
        self,
        embeddings: NDArray[np.float32],
        split: Splitter,
        words: list[str],
        fingerprint: str,
        folder: Path | None = None,
    ) -> None:
        self.size: int = embeddings.shape[1]
        self.fingerprint = fingerprint
        self.folder = folder
        self._embeddings = embeddings
        self._split = split
        self._mean, deviation = _mean_and_deviation(embeddings)
        self._scale = WORD2VEC_STD / deviation
        self._row_of_word: dict[str, int] = {}  # -1 for a word that has no pieces
        self._pieces_of_row: list[list[int]] = []
        self.find(words)
        self._words = [word for word, row in self._row_of_word.items() if row >= 0]

    def __len__(self) -> int:
        return len(self._words)

    def words(self) -> Iterator[str]:
        return iter(self._words)

    def find(self, tokens: list[str]) -> NDArray[np.int64]:
        with _NEW_ROWS:
            new = [token for token in dict.fromkeys(tokens) if token not in self._row_of_word]
            for token, pieces in zip(new, self._split(new) if new else [], strict=True):
                self._row_of_word[token] = len(self._pieces_of_row) if pieces else -1
                if pieces:
                    self._pieces_of_row.append(pieces)
        return np.array([self._row_of_word[token] for token in tokens], np.int64)

    def take(self, rows: ArrayLike) -> NDArray[np.float32]:
        rows = np.asarray(rows, np.int64)
        if (rows < 0).any():
            raise IndexError("rows must not be negative")
        pieces = [self._pieces_of_row[row] for row in rows.tolist()]
        counts = np.fromiter(map(len, pieces), np.int64)
        ids = np.fromiter(itertools.chain.from_iterable(pieces), np.int64)
        starts = counts.cumsum() - counts
        sums = self._embeddings[ids[starts]]
        sums -= self._mean
        for position in range(1, counts.max(initial=0)):
            longer = np.flatnonzero(counts > position)
            sums[longer] += self._embeddings[ids[starts[longer] + position]] - self._mean
        sums *= (self._scale / np.sqrt(counts)).astype(np.float32)[:, None]
        return sums


def read_bert_pieces(weights: Path, vocabulary: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Each piece of a BERT model with its input embedding, from model.safetensors and vocab.txt.

    Faults raise ValueError with the cause.
    """
    from safetensors import SafetensorError, safe_open

    pieces = vocabulary.read_text("utf-8").removesuffix("\n").split("\n")
    try:
        with safe_open(weights, "numpy") as tensors:
            embeddings = tensors.get_tensor(BERT_EMBEDDINGS)
    except (SafetensorError, TypeError) as error:  # NumPy has no type for bfloat16
        raise ValueError(f"it is cut short, or not a float BERT model ({error})") from error
    if embeddings.shape[:-1] != (len(pieces),):
        raise ValueError(f"it has no row for each line of {vocabulary.name}")
    return zip(pieces, embeddings, strict=True)


def compose_bert_words(store: WordVectors) -> PieceVectors:
    """Vectors for words, from a store of an uncased model's `read_bert_pieces`."""
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

    pieces = list(store.words())
    ids = {piece: number for number, piece in enumerate(pieces)}
    unknown = ids.setdefault("[UNK]", len(pieces))
    tokenizer = Tokenizer(models.WordPiece(ids, max_input_chars_per_word=MAX_WORD_LENGTH))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=True)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    split = partial(split_into_pieces, partial(_piece_ids, tokenizer), {unknown})
    # A piece such as ##ing goes on with a word, and one such as [CLS] or [unused7] is special.
    words = [piece for piece in pieces if len(piece) == 1 or not piece.startswith(("##", "["))]
    embeddings = store.take(np.arange(len(store)))
    return PieceVectors(embeddings, split, words, store.fingerprint, store.folder)


def _piece_ids(tokenizer: Any, words: list[str]) -> list[list[int]]:
    # `encode_batch` would start a thread on every core, whatever --threads says.
    pieces = []
    for word in words:
        # A plain word that is a piece splits into that piece, and a look-up is much quicker.
        is_plain = word.isascii() and word.isalpha() and word.islower()
        own_id = tokenizer.token_to_id(word) if is_plain else None
        pieces.append(tokenizer.encode(word).ids if own_id is None else [own_id])
    return pieces


def _mean_and_deviation(embeddings: NDArray[np.float32]) -> tuple[NDArray[np.float32], float]:
    """The mean row, and the standard deviation around it, without a copy of the table."""
    mean = embeddings.mean(axis=0)
    mean_square = np.einsum("ij,ij->i", embeddings, embeddings).mean(dtype=np.float64)
    variance = (mean_square - np.square(mean, dtype=np.float64).sum()) / embeddings.shape[1]
    return mean, float(np.sqrt(max(variance, 1e-20)))
