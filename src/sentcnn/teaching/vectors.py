"""Word vectors from a teacher's input embeddings, whichever way it splits words into pieces."""

from typing import Any

from sentcnn.resources.bert import LONGEST_WORD
from sentcnn.resources.pieces import PieceVectors
from sentcnn.system.listener import Listener
from sentcnn.teaching.transformer import load_transformer


def input_vectors(name: str, listener: Listener) -> PieceVectors:
    transformer = load_transformer(name, "cpu", listener)
    tokenizer = transformer.tokenizer
    table = transformer.network.get_input_embeddings().weight.detach().float().numpy()
    split = PieceSplitter(tokenizer)
    ids = sorted(tokenizer.get_vocab().values())  # roughly the commonest first
    spellings = [spelling.strip() for spelling in tokenizer.batch_decode([[each] for each in ids])]
    words = [
        spelling
        for piece, spelling, pieces in zip(ids, spellings, split(spellings), strict=True)
        if pieces == [piece]
    ]
    return PieceVectors(table, split, words, transformer.fingerprint(with_prefix=False))


class PieceSplitter:
    """Gives each word's piece ids, or none if the tokenizer cannot spell it."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._special_ids = set(tokenizer.all_special_ids)

    def __call__(self, words: list[str]) -> list[list[int]]:
        # The space makes byte-level tokenizers spell a word as they do within a sentence.
        spaced = [" " + word[:LONGEST_WORD].encode(errors="replace").decode() for word in words]
        split = self._tokenizer(spaced, add_special_tokens=False, verbose=False)["input_ids"]
        return [ids if self._special_ids.isdisjoint(ids) else [] for ids in split]
