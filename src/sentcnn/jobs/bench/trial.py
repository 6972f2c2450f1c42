"""One fold or seed of a benchmark: train a model, and score it as `predict` would."""

import hashlib
import json
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace

import numpy as np

from sentcnn.inference.metrics import score
from sentcnn.inference.predictor import Predictor
from sentcnn.jobs.bench.finished import Result
from sentcnn.jobs.train import train_model
from sentcnn.reading.datasets import DataSet
from sentcnn.reading.examples import Examples
from sentcnn.teaching.teach import Teaching
from sentcnn.training.job import Job
from sentcnn.training.splits import assign_folds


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
    job: Job
    teaching: Teaching | None
    fold: tuple[int, int] | None

    def run(self, threads: int) -> Result:
        began = time.perf_counter()
        job = replace(self.job, hardware=self.job.hardware._replace(threads=threads))
        train, test = split_rows(self.data, self.fold, job.settings.seed)
        model = train_model(job, self.teaching, train, self.data.dev)
        scores = score(Predictor(model, job.hardware.engine), test)
        return scores.measures() | {"seconds": time.perf_counter() - began}

    def key(self, data_fingerprint: str, code_fingerprint: str) -> str:
        """A name for everything that the result depends on."""
        job = self.job
        return _digest(
            code_fingerprint,
            data_fingerprint,
            self.fold,
            asdict(job.settings),
            sorted(job.given - {"variant"}),  # training may adapt the settings that are not given
            job.vectors and job.vectors.fingerprint,
            job.hardware.engine,
        )


def data_fingerprint(data: DataSet, teaching: Teaching | None) -> str:
    parts = (data.train, data.dev, data.test)
    return _digest(
        *((part.texts, part.labels, part.multi_label) if part else None for part in parts),
        teaching and teaching.fingerprint(),
    )


def _digest(*plain: object) -> str:
    return hashlib.sha256(json.dumps(plain).encode()).hexdigest()


def trials_of(
    data: DataSet, job: Job, teaching: Teaching | None, folds: int, seeds: int
) -> Iterator[Trial]:
    """A trial for each seed where there is a fixed split, else for each fold."""
    if job.settings.variant == "rand":
        job = replace(job, vectors=None)
    for number in range(seeds if data.test else folds):
        if data.test:
            yield Trial(data, job.with_settings(seed=job.settings.seed + number), teaching, None)
        else:
            yield Trial(data, job, teaching, (number, folds))
