"""One fold or seed of a benchmark: train a model, and score it as `predict` would."""

import hashlib
import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sentcnn.core.inference.metrics import MEASURES, score
from sentcnn.core.inference.predictor import Predictor
from sentcnn.core.model.task import Task
from sentcnn.core.text.vocabulary import Vocabulary
from sentcnn.core.training.plan import Setup
from sentcnn.core.training.splits import Splitter
from sentcnn.errors import SentCNNError
from sentcnn.examples import DataSet
from sentcnn.jobs.bench.results import Figures
from sentcnn.jobs.data import is_dataset
from sentcnn.jobs.request import train_as_asked
from sentcnn.resources.derived import TokenIndex
from sentcnn.teaching.teacher import Teaching


def outer_folds(
    source: str, data: DataSet, count: int, seed: int, task: Task | None = None
) -> list[DataSet]:
    """`data` with each of `count` folds as its test rows.

    The paper's data sets are split by row, as in the paper. In other data, copies stay together.
    """
    copies = np.arange(len(data.train)) if is_dataset(source) else None
    splitter = Splitter(
        data.train, copies=copies, strata=task.strata(data.train.labels) if task else None
    )
    splits = splitter.folds(count, np.random.default_rng(seed), every_row=True)
    if len(splits) < count or len(data.train) < 2 * count:
        raise SentCNNError(
            f"{source} has too few rows for {count} folds, with copies and groups kept together. "
            "Lower --folds."
        )
    return [replace(data, train=split.train, test=split.dev) for split in splits]


@dataclass(frozen=True)
class Trial:
    data: DataSet
    setup: Setup
    teaching: Teaching | None

    def run(self, threads: int) -> Figures:
        began, data = time.perf_counter(), self.data
        setup = replace(self.setup, hardware=self.setup.hardware._replace(threads=threads))
        model = train_as_asked(setup, data, self.teaching).model
        assert data.test
        test = replace(data.test, provenance=[])  # the summary of all runs gives a figure its name
        scores = score(Predictor(model, setup.hardware.engine), test)
        seconds = time.perf_counter() - began
        figures = {name: getattr(scores, name) for name in MEASURES} | {"seconds": seconds}
        return {name: figure for name, figure in figures.items() if figure is not None}

    def key(self, *fingerprints: str) -> str:
        """A name for all that the result depends on. `fingerprints` are the rows' and code's."""
        setup = self.setup
        vectors = (
            setup.vectors.vectors.fingerprint if isinstance(setup.vectors, TokenIndex) else None
        )
        return digest(*fingerprints, sorted(setup.options.items()), vectors, setup.hardware.engine)


def data_fingerprint(data: DataSet) -> str:
    parts = (data.train, data.dev, data.test)
    rows = [p and (p.texts, p.labels, p.groups, p.multi_label, p.provenance) for p in parts]
    return digest(*rows, [row.text for row in data.unlabelled])


def digest(*plain_data: object) -> str:
    return hashlib.sha256(json.dumps(plain_data).encode()).hexdigest()


class VectorSubset:
    """The vectors that training on `texts` needs, small enough to send to a cluster."""

    def __init__(self, index: TokenIndex, settings: dict[str, Any], texts: Sequence[str]) -> None:
        vectors = index.vectors
        self.size = vectors.size
        self.fingerprint = vectors.fingerprint
        self.folder: Path | None = None
        self._count = len(vectors)

        own = Vocabulary.from_texts(settings["tokenizer"], texts)[0].words
        count = settings["extra_words"] + len(own)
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
