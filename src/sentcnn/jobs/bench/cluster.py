"""Running trials on a Dask cluster, whose workers have neither our files nor our cache."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice

import joblib
import numpy as np

from sentcnn.errors import SentCNNError, import_extra
from sentcnn.reading.datasets import DataSet
from sentcnn.settings import Settings
from sentcnn.text.tokenizers import TOKENIZERS
from sentcnn.text.vocabulary import Vocabulary
from sentcnn.training.initialization import single_tokens
from sentcnn.training.job import Vectors


@contextmanager
def dask_backend(scheduler: str) -> Iterator[None]:
    """Send joblib's work to the cluster at this address."""
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise SentCNNError(
            f"no Dask scheduler answers at {scheduler}. Check --scheduler."
        ) from error
    with client, joblib.parallel_config(backend="dask"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # on purpose: see `run_trials`
        yield


class Excerpt:
    """The part of some vectors that any fold of one data set can ask for, held in memory."""

    def __init__(self, vectors: Vectors, data: DataSet, settings: Settings) -> None:
        self.size, self.fingerprint = vectors.size, vectors.fingerprint
        own = Vocabulary.from_texts(settings.tokenizer, data.train.texts)[0].words
        spellings = single_tokens(vectors, TOKENIZERS[settings.tokenizer])
        common = dict(islice(spellings, settings.extra_words + len(own)))
        self._words = list(common.values())
        tokens = list(dict.fromkeys(chain(own, common)))
        rows = vectors.find(tokens)
        self._vectors = vectors.take(rows[rows >= 0])
        self._rows = {tokens[token]: row for row, token in enumerate(np.flatnonzero(rows >= 0))}

    def words(self) -> Iterator[str]:
        return iter(self._words)

    def find(self, tokens: list[str]) -> np.ndarray:
        return np.array([self._rows.get(token, -1) for token in tokens], np.int64)

    def take(self, rows: np.ndarray) -> np.ndarray:
        return self._vectors[rows]
