"""The part of some vectors that a cluster's workers need, since they lack our cache."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sentcnn.resources.interface import Vectors
from sentcnn.settings import Settings
from sentcnn.text.vocabulary import Vocabulary
from sentcnn.training.initialization import token_index


class Excerpt:
    """Held in memory, it answers as `vectors` do whatever training on some of `texts` asks."""

    def __init__(self, vectors: Vectors, texts: Sequence[str], settings: Settings) -> None:
        self.size = vectors.size
        self.fingerprint = vectors.fingerprint
        self.folder: Path | None = None
        self._count = len(vectors)

        index = token_index(vectors, settings.tokenizer)
        own = Vocabulary.from_texts(settings.tokenizer, texts)[0].words
        count = settings.extra_words + len(own)
        common, common_rows = index.commonest(count)
        rows = np.concatenate([common_rows, index.find(own)])
        self._words = list(islice(vectors.words(), index.words_behind(count)))
        self._row_of_token = dict(zip(common + own, rows.tolist(), strict=True))
        self._rows = np.unique(rows[rows >= 0])
        self._vectors = vectors.take(self._rows)

    def __len__(self) -> int:
        return self._count

    def words(self) -> Iterator[str]:
        return iter(self._words)

    def find(self, tokens: list[str]) -> NDArray[np.int64]:
        return np.array([self._row_of_token.get(token, -1) for token in tokens], np.int64)

    def take(self, rows: ArrayLike) -> NDArray[np.float32]:
        return self._vectors[np.searchsorted(self._rows, rows)]
