"""UTF-8 texts to packed token ids. Python has the definition, and C a much quicker copy.

Both give a repaired token's id negated. Without `grows`, threads may share an encoder.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from sentcnn.core.text import repair
from sentcnn.core.text.characters import classify
from sentcnn.core.text.packed import FIRST_WORD_ID, UNKNOWN_ID, Packed
from sentcnn.core.text.tokenizers import Tokenizer

try:
    from sentcnn.core.native import _text

    BUILT = True
except ImportError:  # installed without a compiler
    BUILT = False


class PythonEncoder:
    """The definition of encoding. `new_encoder` describes the arguments."""

    def __init__(
        self,
        tokenize: Tokenizer,
        words: Sequence[str],
        counts: np.ndarray | None,
        grows: bool,
        repair_rule: str,
    ) -> None:
        self._tokenize, self._grows = tokenize, grows
        self._ids = {word: word_id for word_id, word in enumerate(words, FIRST_WORD_ID)}
        self._repairer = repair.Repairer(
            words, [] if counts is None else counts.tolist(), repair_rule
        )

    def words(self) -> list[str]:
        return list(self._ids)

    def encode(self, texts: bytes, terminator: bytes) -> Packed:
        """The ids of texts that each end in the byte `terminator`."""
        ids: list[int] = []
        bounds = [0]
        for text in texts.split(terminator)[:-1]:
            for piece in text.decode(errors="replace").split(" "):
                may_repair = not repair.is_identifier(piece)
                ids += [self._id_of(token, may_repair) for token in self._tokenize(piece)]
            bounds.append(len(ids))
        return Packed(np.array(ids, np.int32), np.array(bounds, np.int64))

    def _id_of(self, token: str, may_repair: bool) -> int:
        if self._grows:
            return self._ids.setdefault(token, FIRST_WORD_ID + len(self._ids))
        if token in self._ids:
            return self._ids[token]
        number = self._repairer.repair(token) if may_repair else None
        return UNKNOWN_ID if number is None else -(FIRST_WORD_ID + number)


class NativeEncoder:
    """`PythonEncoder` in C, which holds neither a lock nor the GIL while it works."""

    def __init__(
        self,
        tokenize: Tokenizer,
        words: Sequence[str],
        counts: np.ndarray | None,
        grows: bool,
        repair_rule: str,
    ) -> None:
        count_bytes = b"" if counts is None else counts.astype(np.int32).tobytes()
        self._dictionary = _text.new_dictionary(
            _lines(words), count_bytes, _letter_kinds(), grows, repair.RULES.index(repair_rule)
        )
        self._tokenize = tokenize
        self._idle: list[object] = []  # C encoders that no thread is using

    def words(self) -> list[str]:
        return _text.dictionary_words(self._dictionary).decode().split("\n")[:-1]

    def encode(self, texts: bytes, terminator: bytes) -> Packed:
        try:
            encoder = self._idle.pop()
        except IndexError:
            encoder = _text.new_encoder(
                self._dictionary,
                partial(classify, self._tokenize),
                partial(_tokenize_bytes, self._tokenize),
            )
        ids, bounds = _text.encode(encoder, texts, terminator)
        self._idle.append(encoder)
        return Packed(np.frombuffer(ids, np.int32), np.frombuffer(bounds, np.int64))


def new_encoder(
    tokenize: Tokenizer,
    words: Sequence[str],
    counts: np.ndarray | None = None,
    grows: bool = False,
    repair_rule: str = "edits",
) -> NativeEncoder | PythonEncoder:
    """The fastest encoder that is installed. The first of `words` has the id FIRST_WORD_ID.

    `counts` says how often training saw each of the first words, and turns the repair of typos on.
    With `grows`, each unknown token becomes a new word. `repair_rule` is one of `repair.RULES`.
    """
    encoder_type = NativeEncoder if BUILT else PythonEncoder
    return encoder_type(tokenize, words, counts, grows, repair_rule)


def _lines(words: Sequence[str]) -> bytes:
    return ("\n".join(words) + "\n").encode(errors="surrogatepass") if words else b""


def _tokenize_bytes(tokenize: Tokenizer, segment: bytes) -> bytes:
    return _lines(tokenize(segment.decode(errors="replace")))


def _letter_kinds() -> bytes:
    """A byte for each code point under 0x2000: 0 for no letter, 1 plain, 2 accented Latin."""
    kinds = np.zeros(0x2000, np.uint8)
    for kind, ranges in enumerate((repair.OTHER_LETTERS, repair.ACCENTED_LATIN), 1):
        for first, last in ranges:
            kinds[ord(first) : ord(last) + 1] = kind
    return kinds.tobytes()
