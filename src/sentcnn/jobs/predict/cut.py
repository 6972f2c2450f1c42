"""Finds the score that `--keep-top` cuts at, from a sample of every shard."""

import math
import zlib
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from sentcnn.errors import SentCNNError
from sentcnn.files.batches import Batch
from sentcnn.files.shards import Shard
from sentcnn.jobs.predict.answers import Question, rating_of
from sentcnn.jobs.predict.pool import Pool
from sentcnn.jobs.predict.stream import Worker
from sentcnn.system.listener import QUIET

SAMPLE_ROWS = 50_000  # then a cut of 0.1 keeps from 9.7% to 10.3% of the rows, 19 times in 20
MIN_SAMPLE_ROWS_PAST_CUT = 1000
MAX_SAMPLE_ROWS = 2_000_000
MIN_SHARD_SAMPLE_ROWS = 200


class TopCut(NamedTuple):
    score: float | None = None  # as it is shown; None keeps every row that has a score
    percentage: float = 0.0  # of the rows, that reach it
    unbounded: float | None = None


class Sample(NamedTuple):
    rows: int  # of the whole shard
    scores: np.ndarray  # [2, N]: as shown and unbounded, of rows that each had the same chance
    failed: bool = False


def find_cut(pool: Pool, question: Question, shards: Sequence[Shard]) -> tuple[TopCut, bool]:
    """The cut, and whether every shard could be read for it."""
    fraction = question.flags.keep_top or 1
    rows = min(max(SAMPLE_ROWS, MIN_SAMPLE_ROWS_PAST_CUT / fraction), MAX_SAMPLE_ROWS)
    rows_per_byte = rows / max(1, sum(shard.size for shard in shards))
    work = [partial(_sample, shard, rows_per_byte) for shard in shards]
    samples = [sample for _, sample in sorted(pool.run(question, shards, work, "Sampling "))]
    return _cut(samples, fraction), not any(sample.failed for sample in samples)


def _sample(shard: Shard, rows_per_byte: float, worker: Worker) -> Sample:
    """Score rows from all over the shard, in proportion to its size."""
    size = max(MIN_SHARD_SAMPLE_ROWS, math.ceil(rows_per_byte * shard.size))
    generator = np.random.default_rng(zlib.crc32(shard.name.encode(errors="replace")))
    rows, rate = 0, 1.0  # each row draws a number, and is in the sample if it is under the rate
    draws, scores = [np.empty(0)], [np.empty((2, 0))]
    try:
        texts = worker.question.read(shard, QUIET)
        batches = filter(None, map(Batch.sound, texts.batches))
        for batch in worker.meter.counting(batches, shard, texts.source):
            rows += len(batch)
            part_read = texts.source.stored_bytes_read / max(1, shard.size)
            rate = min(rate, size * max(0.1, min(1, part_read)) / rows)
            drawn = generator.random(len(batch))
            if chosen := np.flatnonzero(drawn < rate).tolist():
                rating = rating_of(worker.predictor, worker.question, texts, batch.take(chosen))
                draws.append(drawn[chosen])
                scores.append(np.array([rating.scores, rating.unbounded]))
    except SentCNNError:
        return Sample(0, scores[0], failed=True)
    return Sample(rows, np.hstack(scores)[:, np.concatenate(draws) < rate])


def _cut(samples: list[Sample], fraction: float) -> TopCut:
    """The highest cut that `fraction` of the rows reach."""
    scores, unbounded = np.hstack([sample.scores for sample in samples])
    sizes = [sample.scores.shape[1] for sample in samples]
    weights = np.repeat(
        [s.rows / max(1, size) for s, size in zip(samples, sizes, strict=True)], sizes
    )
    order = np.argsort(-unbounded, kind="stable")[: np.count_nonzero(~np.isnan(unbounded))]
    shares = np.cumsum(weights[order]) / weights.sum()
    place = int(np.searchsorted(shares, fraction - 1e-9))
    if place >= len(order) - 1:  # the sample's lowest score need not be the lowest of all
        return TopCut()
    row = order[place]
    percentage = 100 * weights[unbounded >= unbounded[row]].sum() / weights.sum()
    return TopCut(float(scores[row]), float(percentage), float(unbounded[row]))
