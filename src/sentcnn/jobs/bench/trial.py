"""One fold or seed of a benchmark: train a model, and score it as `predict` would."""

import dataclasses
import hashlib
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np

from sentcnn.engines.choice import Hardware
from sentcnn.jobs.evaluate.evaluation import Evaluation
from sentcnn.reading.datasets import DataSet
from sentcnn.reading.examples import Examples
from sentcnn.settings import Settings
from sentcnn.training.fit import Job, fit
from sentcnn.training.splits import assign_folds
from sentcnn.training.start import Vectors


def split_rows(data: DataSet, fold: tuple[int, int] | None, seed: int) -> tuple[Examples, Examples]:
    """The training and test rows of a `fold` (which, and of how many), or else the data's own."""
    rows = data.train
    if fold is None:
        assert data.test
        return rows, data.test
    held_out = assign_folds(rows, fold[1], np.random.default_rng(seed)) == fold[0]
    return rows.take(np.flatnonzero(~held_out)), rows.take(np.flatnonzero(held_out))


@dataclass(frozen=True)
class Trial:
    data: DataSet
    settings: Settings
    vectors: Vectors | None
    hardware: Hardware
    fold: tuple[int, int] | None

    def run(self) -> dict[str, float]:
        began = time.perf_counter()
        train, test = split_rows(self.data, self.fold, self.settings.seed)
        classifier = fit(Job(self.settings, self.hardware, self.vectors), train, self.data.dev)
        scores = Evaluation(classifier, test).scores
        seconds = time.perf_counter() - began
        return {
            "accuracy": scores.accuracy,
            "macro_f1": scores.macro_f1,
            "micro_f1": scores.micro_f1,
            "seconds": seconds,
        }

    def key(self, data_fingerprint: str) -> str:
        """A name for everything that the result depends on."""
        vectors = self.vectors.fingerprint if self.vectors else None
        settings = dataclasses.asdict(self.settings)
        engine = self.hardware.engine
        return _digest([version("sentcnn"), data_fingerprint, settings, vectors, engine, self.fold])


def fingerprint(data: DataSet) -> str:
    return _digest(
        [part and (part.texts, part.labels) for part in (data.train, data.dev, data.test)]
    )


def _digest(plain: object) -> str:
    return hashlib.sha256(json.dumps(plain).encode()).hexdigest()


def trials_of(
    data: DataSet,
    settings: Settings,
    vectors: Vectors | None,
    hardware: Hardware,
    folds: int,
    seeds: int,
) -> Iterator[Trial]:
    """A trial for each seed where there is a fixed split, else for each fold."""
    vectors = None if settings.variant == "rand" else vectors
    for number in range(seeds if data.test else folds):
        if data.test:
            seeded = dataclasses.replace(settings, seed=settings.seed + number)
            yield Trial(data, seeded, vectors, hardware, None)
        else:
            yield Trial(data, settings, vectors, hardware, (number, folds))
