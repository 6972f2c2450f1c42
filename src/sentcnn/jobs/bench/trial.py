"""One fold or seed of a benchmark: train a model, and score it as `predict` would."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sentcnn.core.inference.metrics import MEASURES, score
from sentcnn.core.inference.predictor import Predictor
from sentcnn.core.model.task import Task
from sentcnn.core.text.vocabulary import Vocabulary
from sentcnn.core.training.plan import COMMON_WORDS, Setup
from sentcnn.core.training.splits import Splitter
from sentcnn.errors import SentCNNError
from sentcnn.examples import DataSet
from sentcnn.jobs.bench.results import Figures
from sentcnn.jobs.data import is_dataset
from sentcnn.jobs.request import train_as_asked
from sentcnn.resources.derived import TokenIndex
from sentcnn.system.code import digest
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


def data_fingerprint(data: DataSet) -> str:
    parts = (data.train, data.dev, data.test)
    rows = [p and (p.texts, p.labels, p.groups, p.multi_label, p.provenance) for p in parts]
    return digest(*rows, [row.text for row in data.unlabelled])


class VectorSubset:
    """What training on `texts` asks of a `TokenIndex`, small enough to send to a cluster."""

    def __init__(self, index: TokenIndex, settings: dict[str, Any], texts: Sequence[str]) -> None:
        own = Vocabulary.from_texts(settings["tokenizer"], texts)[0].words
        count = settings["extra_words"] + len(own)
        self._listing = index.listing(max(count, COMMON_WORDS))
        common, common_rows = index.commonest(count)
        rows = np.concatenate([common_rows, index.find(own)])
        self._row_of_token = dict(zip(common + own, rows.tolist(), strict=True))
        self._rows = np.unique(rows[rows >= 0])
        self._vectors = index.take(self._rows)

    def find(self, tokens: list[str]) -> np.ndarray:
        return np.array([self._row_of_token.get(token, -1) for token in tokens], np.int64)

    def commonest(self, count: int, without: Collection[str] = ()) -> tuple[list[str], np.ndarray]:
        return self._listing.first(count, without)

    def take(self, rows: np.ndarray) -> np.ndarray:
        return self._vectors[np.searchsorted(self._rows, rows)]
