"""The two files of an uncased BERT model that word vectors need, read with NumPy alone."""

import json
import string
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sentcnn.resources.pieces import PieceVectors
from sentcnn.resources.store import WordVectors

CONTINUATION = "##"  # begins each piece that goes on with a word
LONGEST_WORD = 100  # BERT gives up on a longer one
EMBEDDINGS = "embeddings.word_embeddings.weight"
LONGEST_HEADER = 1 << 24


def read_pieces(weights: Path, vocabulary: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Each piece and its input embedding. Faults raise ValueError with the cause."""
    pieces = vocabulary.read_text("utf-8").removesuffix("\n").split("\n")
    # A safetensors file is the length of a JSON header, that header, and the tensors' bytes.
    with weights.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        try:
            tensor = json.loads(file.read(min(length, LONGEST_HEADER)))[EMBEDDINGS]
            dtype, (count, size), (start, _) = (
                tensor[key] for key in ("dtype", "shape", "data_offsets")
            )
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError("it is not a BERT model in the safetensors format") from error
    if dtype != "F32" or count != len(pieces):
        raise ValueError(f"it has no float32 row for each line of {vocabulary.name}")
    if 8 + length + start + 4 * count * size > weights.stat().st_size:
        raise ValueError("it is cut short")
    embeddings = np.fromfile(weights, "<f4", count * size, offset=8 + length + start)
    return zip(pieces, embeddings.reshape(count, size), strict=True)


def compose_words(pieces: WordVectors) -> PieceVectors:
    """Vectors for words, from a store of what `read_pieces` gave."""
    names = list(pieces.words())
    # Special pieces are such as [CLS] and [unused7].
    words = [name for name in names if len(name) == 1 or not name.startswith((CONTINUATION, "["))]
    embeddings = pieces.take(np.arange(len(pieces)))
    return PieceVectors(embeddings, WordPiece(names), words, pieces.fingerprint, pieces.folder)


class WordPiece:
    """Splits words as uncased BERT does: into the longest pieces that fit, from the left."""

    def __init__(self, pieces: list[str]) -> None:
        self._ids = {piece: number for number, piece in enumerate(pieces)}

    def __call__(self, words: list[str]) -> list[list[int]]:
        return [self._split_word(word) for word in words]

    def _split_word(self, word: str) -> list[int]:
        plain = word.isascii() and word.isalnum()
        ids = []
        for part in [word.lower()] if plain else _parts(word):
            if not (part_ids := self._split_part(part)):
                return []
            ids += part_ids
        return ids

    def _split_part(self, part: str) -> list[int]:
        if len(part) > LONGEST_WORD:
            return []
        ids, prefix = [], ""
        while part:
            end = len(part)
            while (number := self._ids.get(prefix + part[:end])) is None:
                end -= 1
                if end == 0:
                    return []
            ids.append(number)
            part, prefix = part[end:], CONTINUATION
        return ids


def _parts(word: str) -> list[str]:
    """In lower case and without accents. A punctuation mark or an ideograph stands alone."""
    kept = []
    for character in unicodedata.normalize("NFD", word):
        category = unicodedata.category(character)
        if (
            category.startswith("P")
            or character in string.punctuation
            or unicodedata.name(character, "").startswith("CJK UNIFIED IDEOGRAPH")
        ):
            kept.append(f" {character} ")
        elif category not in ("Mn", "Cc", "Cf"):
            kept.append(character.lower())
    return "".join(kept).split()
