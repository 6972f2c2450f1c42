"""The vocabulary: which words a model knows, and the id of each."""

from collections.abc import Iterable, Sequence

from sentcnn.text.encoder import Encoder
from sentcnn.text.packed import FIRST_WORD_ID, UNKNOWN_ID, Packed
from sentcnn.text.tokenizers import TOKENIZERS


class Vocabulary:
    """Ids 0 and 1 are padding and the unknown word. The training words follow, then the extra
    words, which training never saw but which have a pretrained vector. Threads may share one."""

    def __init__(
        self, tokenizer: str, training_words: Sequence[str], extra_words: Sequence[str] = ()
    ) -> None:
        self.tokenizer = tokenizer
        self.tokenize = TOKENIZERS[tokenizer]
        self.words = [*training_words, *extra_words]  # by id, from FIRST_WORD_ID on
        self.first_extra_id = FIRST_WORD_ID + len(training_words)
        self.ids = ids = dict(zip(self.words, range(FIRST_WORD_ID, len(self)), strict=True))
        self._encoder = Encoder(tokenizer, lambda token: ids.get(token, UNKNOWN_ID))

    @classmethod
    def from_texts(
        cls, tokenizer: str, texts: Sequence[str], known_words: Iterable[str] = ()
    ) -> tuple["Vocabulary", Packed]:
        """The vocabulary of `known_words` and then each new word in order, and the texts' ids."""
        ids = {word: number for number, word in enumerate(known_words, FIRST_WORD_ID)}
        encoder = Encoder(tokenizer, lambda token: ids.setdefault(token, FIRST_WORD_ID + len(ids)))
        packed = encoder(texts)
        return cls(tokenizer, list(ids)), packed

    def __len__(self) -> int:
        """The number of ids."""
        return FIRST_WORD_ID + len(self.words)

    @property
    def training_words(self) -> list[str]:
        return self.words[: self.first_extra_id - FIRST_WORD_ID]

    @property
    def extra_words(self) -> list[str]:
        return self.words[self.first_extra_id - FIRST_WORD_ID :]

    def encode(self, texts: Sequence[str]) -> Packed:
        """Each text's token ids."""
        return self._encoder(texts)
