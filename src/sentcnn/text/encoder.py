"""Texts to packed token ids."""

import threading
from array import array
from collections.abc import Callable, Sequence

import numpy as np

from sentcnn import native
from sentcnn.errors import SentCNNError
from sentcnn.reading.examples import MAX_TEXT_BYTES
from sentcnn.text.packed import FIRST_WORD_ID, UNKNOWN_ID, Packed
from sentcnn.text.tokenizers import TOKENIZERS


class Encoder:
    """A tokenizer and a way to number its tokens. Safe to share between threads."""

    def __init__(self, tokenizer: str, number: Callable[[str], int]) -> None:
        self._tokenize = TOKENIZERS[tokenizer]
        self._number = number
        self._memo = native.kernels.new_memo() if native.BUILT else None
        self._lock = threading.Lock()

    @classmethod
    def for_words(cls, tokenizer: str, words: Sequence[str]) -> "Encoder":
        """Number `words` from FIRST_WORD_ID on; any other token is UNKNOWN_ID."""
        ids = dict(zip(words, range(FIRST_WORD_ID, FIRST_WORD_ID + len(words)), strict=True))
        return cls(tokenizer, lambda token: ids.get(token, UNKNOWN_ID))

    def __call__(self, texts: Sequence[str]) -> Packed:
        encoded = tuple([text.encode("utf-8", "replace") for text in texts])
        if encoded and len(longest := max(encoded, key=len)) > MAX_TEXT_BYTES:
            raise SentCNNError(
                f"text {encoded.index(longest) + 1} is over the limit of 1 MiB. Split it."
            )
        if self._memo is None:
            rows = [self._ids(text) for text in encoded]
            bounds = np.cumsum([0, *(len(row) // 4 for row in rows)], dtype=np.int64)
            return Packed(np.frombuffer(b"".join(rows), np.int32), bounds)
        with self._lock:
            tokens, ends = native.kernels.encode(self._memo, encoded, self._ids)
        return Packed(np.frombuffer(tokens, np.int32), np.frombuffer(ends, np.int64))

    def _ids(self, text: bytes) -> bytes:
        return array("i", map(self._number, self._tokenize(text.decode()))).tobytes()


def encode_growing(
    tokenizer: str, texts: Sequence[str], known: Sequence[str] = ()
) -> tuple[list[str], Packed]:
    """Encode `texts`, numbering the `known` words and then each new one. Returns all the words."""
    ids = {word: number for number, word in enumerate(known, FIRST_WORD_ID)}
    packed = Encoder(tokenizer, lambda token: ids.setdefault(token, FIRST_WORD_ID + len(ids)))(
        texts
    )
    return list(ids), packed
