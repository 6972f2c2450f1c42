"""Does some work for each shard: on a cluster, in processes, or here if there is little of it."""

import hashlib
import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from sentcnn.core.inference.predictor import Predictor
from sentcnn.core.model.file import model_from_bytes
from sentcnn.errors import SentCNNError
from sentcnn.files.shards import Shard
from sentcnn.jobs.predict.answers import Question
from sentcnn.jobs.predict.stream import Meter, Worker
from sentcnn.jobs.workers import Results, run_in_processes, run_on_cluster
from sentcnn.system.listener import Listener
from sentcnn.system.threads import MAX_THREADS

SHARD_COST_BYTES = 100_000  # opening and closing a shard takes as long as this much text
MIN_BYTES_FOR_PROCESSES = 50_000_000  # they take a moment to start

Work = Callable[[Worker], Any]  # on one shard


@dataclass(frozen=True)
class ModelFile:
    """What the workers share. Each loads it once."""

    file: Path | bytes  # a cluster's workers cannot see our files
    digest: str
    engine: str

    @classmethod
    def of(cls, path: Path, engine: str) -> "ModelFile":
        with path.open("rb") as file:
            return cls(path.absolute(), hashlib.file_digest(file, "sha256").hexdigest(), engine)

    def contents(self) -> bytes:
        contents = self.file if isinstance(self.file, bytes) else self.file.read_bytes()
        if hashlib.sha256(contents).hexdigest() != self.digest:
            raise SentCNNError("the model's file was replaced during the run. Run it again.")
        return contents

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(model_from_bytes(self.contents()), self.engine)


@dataclass(frozen=True)
class Pool:
    """This machine's cores, or the cluster of a `scheduler`. `predictor` was read from `model`."""

    predictor: Predictor
    model: ModelFile
    cores: int
    scheduler: str | None
    listener: Listener

    def run(
        self, question: Question, shards: Sequence[Shard], work: Sequence[Work], verb: str = ""
    ) -> Results:
        """Do each shard's work, and yield its number and its result as it finishes."""
        meter, processes = Meter(shards, self.listener, verb), min(self.cores, len(shards))
        total = sum(SHARD_COST_BYTES + shard.size for shard in shards)
        if self.scheduler and shards:
            calls = {number: partial(_call, each, question, 1) for number, each in enumerate(work)}
            model = replace(self.model, file=self.model.contents())
            results = run_on_cluster(calls, self.scheduler, self.listener, shared=(model,))
        elif processes > 1 and total >= MIN_BYTES_FOR_PROCESSES:
            calls = {
                number: partial(
                    _call, work[number], question, self._threads(shard, total), self.model
                )
                for number, shard in enumerate(shards)
            }
            results = run_in_processes(calls, processes, "--threads")
        else:
            for number, shard in enumerate(shards):
                threads = self._threads(shard, shard.size)
                yield number, work[number](Worker(self.predictor, question, threads, meter))
            meter.finish()
            return
        with closing(results):  # which ends the workers, whatever ends this loop
            for number, (result, rows) in results:
                meter.add(shards[number].size, rows)
                yield number, result
        meter.finish()

    def _threads(self, shard: Shard, total: int) -> int:
        """The shard's share of cores that have `total` bytes to work on."""
        if shard.size <= SHARD_COST_BYTES:  # threads have little to share in it
            return 1
        return min(math.ceil(self.cores * shard.size / total), MAX_THREADS)


def _call(work: Work, question: Question, threads: int, model: ModelFile) -> tuple[Any, int]:
    """The work's result, and the rows that it read."""
    meter = Meter()
    return work(Worker(model.predictor, question, threads, meter)), meter.rows
