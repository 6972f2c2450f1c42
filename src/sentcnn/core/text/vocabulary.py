"""The vocabulary: which words a model knows, and the id of each."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sentcnn.core.text.encoder import Encoder, NativeEncoder, PythonEncoder
from sentcnn.core.text.packed import FIRST_WORD_ID, UNKNOWN_ID, Packed
from sentcnn.core.text.repair import RULES
from sentcnn.core.text.tokenizers import TOKENIZERS
from sentcnn.errors import SentCNNError
from sentcnn.examples import END_OF_TEXT, MAX_DOCUMENT_BYTES, MAX_TEXT_BYTES, join_utf8


class Encoded(NamedTuple):
    packed: Packed
    repaired: np.ndarray  # bool, for each of `packed.ids`: whether it is the repair of a typo


class Vocabulary:
    """Ids 0 and 1 are padding and the unknown word. The training words follow, then the extra
    words, which training never saw but which have a pretrained vector. Threads may share one.

    `counts` says how often training saw each of its words. With them, typos are repaired by
    `repair_rule`, which `repair.py` describes.
    """

    def __init__(
        self,
        tokenizer: str,
        training_words: Sequence[str],
        extra_words: Sequence[str] = (),
        counts: np.ndarray | None = None,
        repair_rule: str = "edits",
    ) -> None:
        if counts is not None and counts.shape != (len(training_words),):
            raise ValueError("there must be one count for each training word")
        if repair_rule not in RULES:
            raise ValueError("unknown rule of repair")
        self.tokenizer = tokenizer
        self.tokenize = TOKENIZERS[tokenizer]
        self.words = [*training_words, *extra_words]  # by id, from FIRST_WORD_ID on
        self.first_extra_id = FIRST_WORD_ID + len(training_words)
        self.counts = counts
        self.repair_rule = repair_rule
        self._encoder: NativeEncoder | PythonEncoder | None = None  # made at its first use

    @classmethod
    def from_texts(
        cls, tokenizer: str, texts: Sequence[str], known_words: Iterable[str] = ()
    ) -> tuple["Vocabulary", Packed]:
        """The vocabulary of `known_words`, then of new words as they come, and the texts' ids."""
        encoder = Encoder(TOKENIZERS[tokenizer], list(known_words), grows=True)
        packed = encoder.encode(_joined(texts, MAX_TEXT_BYTES), END_OF_TEXT)
        return cls(tokenizer, encoder.words()), packed

    def in_alphabetical_order(
        self, tokens: Packed, is_kept: np.ndarray, fixed: int = 0
    ) -> tuple["Vocabulary", Packed]:
        """A vocabulary of the words that are kept (bool [words]), and `tokens` in its ids.

        The order of first sight would spell out the first texts. The first `fixed` words keep their
        ids, and a word that is not kept becomes unknown.
        """
        movable = (fixed + np.flatnonzero(is_kept[fixed:])).tolist()
        order = [*range(fixed), *sorted(movable, key=self.words.__getitem__)]
        new_ids = np.full(len(self), UNKNOWN_ID, np.int32)
        new_ids[FIRST_WORD_ID:][order] = FIRST_WORD_ID + np.arange(len(order))
        vocabulary = Vocabulary(self.tokenizer, [self.words[word] for word in order])
        return vocabulary, Packed(new_ids[tokens.ids], tokens.bounds)

    def __len__(self) -> int:
        """The number of ids."""
        return FIRST_WORD_ID + len(self.words)

    def __reduce__(self) -> tuple[Any, ...]:
        words = self.training_words, self.extra_words
        return Vocabulary, (self.tokenizer, *words, self.counts, self.repair_rule)

    @property
    def training_words(self) -> list[str]:
        return self.words[: self.first_extra_id - FIRST_WORD_ID]

    @property
    def extra_words(self) -> list[str]:
        return self.words[self.first_extra_id - FIRST_WORD_ID :]

    @cached_property
    def ids(self) -> dict[str, int]:
        """Each word's id. Encoding does not need it."""
        return dict(zip(self.words, range(FIRST_WORD_ID, len(self)), strict=True))

    def encode(self, texts: Sequence[str], max_bytes: int = MAX_DOCUMENT_BYTES) -> Packed:
        """Each text's token ids. A typo has the id of its repair."""
        return self.encode_with_repairs(texts, max_bytes).packed

    def encode_with_repairs(
        self, texts: Sequence[str], max_bytes: int = MAX_DOCUMENT_BYTES
    ) -> Encoded:
        """`encode`, and which tokens were repaired."""
        return self.encode_lines(_joined(texts, max_bytes), END_OF_TEXT)

    def encode_lines(self, lines: bytes, end: bytes = b"\n") -> Encoded:
        """`encode_with_repairs` for texts in UTF-8, each of which is followed by the byte `end`."""
        if self._encoder is None:  # two threads may each make one, which does no harm
            self._encoder = Encoder(self.tokenize, self.words, self.counts, self.repair_rule)
        tokens = self._encoder.encode(lines, end)
        repaired = tokens.ids < 0
        np.abs(tokens.ids, out=tokens.ids)
        return Encoded(tokens, repaired)


def _joined(texts: Sequence[str], max_bytes: int) -> bytes:
    """The texts in UTF-8, each followed by END_OF_TEXT."""
    encoded = [text.encode(errors="replace") for text in texts]
    longest = max(encoded, key=len, default=b"")
    if len(longest) > max_bytes:
        number = encoded.index(longest) + 1
        raise SentCNNError(f"text {number} is over the limit of {max_bytes >> 20} MiB. Split it.")
    return join_utf8(encoded)
