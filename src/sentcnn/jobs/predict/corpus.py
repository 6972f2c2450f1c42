"""Runs that list their shards beforehand, and share them among workers: `-o` and `--keep-top`."""

import math
import os
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sentcnn.core.inference.drift import Census
from sentcnn.core.inference.predictor import Predictor
from sentcnn.errors import SentCNNError
from sentcnn.files.batches import Batch
from sentcnn.files.layout import SavedLayout
from sentcnn.files.output.folder import ERRORS, Counts, Folder, Receipt, digest
from sentcnn.files.output.lock import owning
from sentcnn.files.output.places import check_earlier_outputs, check_places, origin_of
from sentcnn.files.shards import Shard, list_shards
from sentcnn.files.source import TABLE_SUFFIXES, display_name, suffix_of
from sentcnn.files.texts import read_texts
from sentcnn.jobs.predict.answers import Question, rating_of
from sentcnn.jobs.predict.pool import ModelFile, Pool
from sentcnn.jobs.predict.shard import Outcome, write_shard
from sentcnn.jobs.predict.stream import Meter
from sentcnn.jobs.workers import dask_cluster
from sentcnn.system.listener import QUIET, Listener
from sentcnn.system.remote import absolute, is_url, without_secrets

SAMPLE_ROWS = 50_000  # then a cut of 0.1 keeps from 9.7% to 10.3% of the rows, 19 times in 20
MIN_SAMPLE_ROWS_PAST_CUT = 1000
MAX_SAMPLE_ROWS = 2_000_000
MIN_SHARD_SAMPLE_ROWS = 200
MAX_NOTICES = 20
USUAL_FIELD = re.compile("label|probability|score|phrases|explanation", re.IGNORECASE)
CUT_RECORD = "cut.record"


@dataclass(frozen=True)
class Summary:
    """The rows are those of every file that did not fail, whichever run wrote it."""

    files: int
    skipped: int
    failures: list[str]
    counts: Counts
    threshold: float | None  # the cut of --keep-top, --keep-above or --keep-below
    errors_folder: str

    def to_json(self) -> dict[str, Any]:
        files = {"files": self.files, "skipped": self.skipped, "failed": len(self.failures)}
        return files | self.counts._asdict() | {"threshold": self.threshold}

    def describe(self, location: str) -> list[str]:
        rows, kept, errors, unanswered = self.counts
        dropped = rows - kept - errors - unanswered
        written = self.files - self.skipped - len(self.failures)
        aside = f"{errors + unanswered:,} set aside"
        if errors or unanswered:
            place = self.errors_folder.removeprefix(f"{Path.cwd().as_posix()}/")
            aside += f" in {place} ({errors:,} unreadable, {unanswered:,} unanswered)"
        return [
            f"Files: {self.files:,}, of which {written:,} written to {without_secrets(location)}, "
            f"{self.skipped:,} already done and {len(self.failures):,} failed",
            f"Rows: {rows:,}, of which {kept:,} kept, {dropped:,} dropped and {aside}",
        ]


def predict_to_folder(
    pool: Pool, question: Question, sources: Sequence[str], location: str, scheduler: str | None
) -> Summary:
    """Write an output for each file of `sources`, unless an earlier run has."""
    listener = pool.listener
    shards = [shard for source in sources for shard in list_shards(source, listener)]
    _check_are_files(shards, "-o")
    check_places(sources, shards, location)
    names = [shard.name for shard in shards]
    partitions = _partitions([f"{location}/", *names], question.flags.field)
    question, failures = _choose_columns(replace(question, partitions=partitions), shards, listener)
    with ExitStack() as stack:
        if scheduler:
            shards = [shard._replace(path=absolute(shard.path)) for shard in shards]
            pool.cluster = stack.enter_context(dask_cluster(scheduler, listener))
        folder = stack.enter_context(owning(location, listener))
        if question.flags.keep_top:
            question = _with_cut(pool, question, shards, folder)
        key = _key(question, pool.model)
        wanted = {
            shard.name: Receipt(
                shard.name, digest(key, _version(shard)), {}, Counts(), origin_of(shard, folder)
            )
            for shard in shards
        }
        earlier = folder.receipts()
        check_earlier_outputs(folder, earlier, wanted, listener)
        keys = {name: each.key for name, each in wanted.items() if name not in failures}
        finished = folder.finished([each for each in earlier if each.key == keys.get(each.input)])
        outcomes = {name: Outcome(failure=failure) for name, failure in failures.items()}
        outcomes |= {each.input: Outcome(each.counts) for each in finished}
        waiting = [shard for shard in shards if shard.name not in outcomes]
        outcomes |= _write(pool, question, folder, waiting, wanted)
    census = sum((outcome.census for outcome in outcomes.values()), Census())
    if warning := census.warning(pool.predictor.model):
        listener.warning(warning)
    total = Counts(*map(sum, zip(*(each.counts for each in outcomes.values()), strict=True)))
    flags = question.flags
    cut = flags.keep_below if flags.keep_above is None else flags.keep_above
    failed = [failure for name in names if (failure := outcomes[name].failure)]
    return Summary(len(names), len(finished), failed, total, cut, folder.place_of(ERRORS))


def with_cut(pool: Pool, question: Question, shards: Sequence[Shard]) -> Question:
    """The question, with the score to keep rows above that `--keep-top` comes to."""
    _check_are_files(shards, "--keep-top")
    chosen, _ = _choose_columns(question, shards, QUIET)
    return replace(question, flags=_with_cut(pool, chosen, shards, None).flags)


def _write(
    pool: Pool, question: Question, folder: Folder, shards: list[Shard], wanted: dict[str, Receipt]
) -> dict[str, Outcome]:
    """Each shard's outcome, by its name. The first notices and failures are told as they come."""
    shards = sorted(shards, key=lambda shard: -shard.size)  # so that no large one is left for last
    work = [partial(write_shard, question, folder, shard, wanted[shard.name]) for shard in shards]
    outcomes, told = {}, Counter[str]()
    with closing(pool.run(shards, work)) as results:
        for number, outcome in results:
            outcomes[shards[number].name] = outcome
            failed = [f"Failed: {outcome.failure}"] if outcome.failure and len(wanted) > 1 else []
            for kind, messages in (("notice", outcome.notices), ("failure", failed)):
                for message in messages[: MAX_NOTICES - told[kind]]:
                    told[kind] += 1
                    pool.listener.notice(message)
    return outcomes


# Before any work


def _check_are_files(shards: Sequence[Shard], flag: str) -> None:
    for shard in shards:
        if is_url(shard.path) or (shard.path != "-" and Path(shard.path).is_file()):
            continue
        if shard.path == "-" or Path(shard.path).exists():
            raise SentCNNError(
                f"{flag} reads its input more than once, which {display_name(shard.path)} does not "
                "allow. Name files or folders."
            )
        if shard.name == Path(shard.path).name and not Path(shard.path).is_symlink():
            raise SentCNNError(f"cannot read {shard.path}: it does not exist. Check the path.")


def _partitions(paths: Sequence[str], field: str | None) -> list[str]:
    """The columns that Spark and DuckDB take from the names of folders, such as `label=pos/`."""
    keys = sorted({key.lower() for path in paths for key in re.findall("([^/=]+)=[^/]*/", path)})
    if field and field.lower() in keys:
        raise SentCNNError(
            f"the folders named {field}=... are a column already. Choose another --field."
        )
    return keys


def _choose_columns(
    question: Question, shards: Sequence[Shard], listener: Listener
) -> tuple[Question, dict[str, str]]:
    """The columns of the first table that has rows. If none can be read, the reasons, by name."""
    failures = {}
    has_lines = False
    for shard in shards:
        if has_lines and suffix_of(shard.name) not in TABLE_SUFFIXES:
            continue
        try:
            texts = read_texts(shard.path, question.layout, listener, keeps_faults=True)
        except SentCNNError as error:
            failures[shard.name] = str(error)
            continue
        if texts.saved:
            return replace(question, first=texts.saved), {}
        has_lines |= not texts.is_table and bool(texts.source.head)
    return question, {} if has_lines else failures


def _key(question: Question, model: ModelFile) -> str:
    """It stands for all that an output depends on, besides its input."""
    first = question.first or SavedLayout()
    flags, layout, names = question.flags, question.layout, first.header_names
    # The first shard's other columns may change.
    avoided = sorted(filter(USUAL_FIELD.search, [*names, *question.partitions]))
    key = digest(
        model.digest, model.engine, flags, layout, first.text_columns, avoided, bool(names)
    )
    return key if flags.unbounded_cut is None else digest(key, flags.unbounded_cut)


def _version(shard: Shard) -> str:
    """A shard that cannot show that it is unchanged counts as changed."""
    return shard.version or os.urandom(8).hex()


# The cut of --keep-top


class Cut(NamedTuple):
    score: float | None = None  # as it is shown; None keeps every row that has a score
    percentage: float = 0.0  # of the rows, that reach it
    unbounded: float | None = None


class Sample(NamedTuple):
    rows: int  # of the whole shard
    scores: np.ndarray  # [2, N]: as shown and unbounded, of rows that each had the same chance
    failed: bool = False


def _with_cut(
    pool: Pool, question: Question, shards: Sequence[Shard], folder: Folder | None
) -> Question:
    """A folder recalls the cut, so that a run that goes on need not read every shard again."""
    fraction = question.flags.keep_top or 1
    key = digest(_key(question, pool.model), [(shard.name, _version(shard)) for shard in shards])
    recalled = folder.recall(CUT_RECORD) if folder else None
    if recalled and recalled[0] == key:
        cut = Cut(*recalled[1:])
    else:
        rows = min(max(SAMPLE_ROWS, MIN_SAMPLE_ROWS_PAST_CUT / fraction), MAX_SAMPLE_ROWS)
        rows_per_byte = rows / max(1, sum(shard.size for shard in shards))
        work = [partial(_sample, question, shard, rows_per_byte) for shard in shards]
        samples = [sample for _, sample in sorted(pool.run(shards, work, "Sampling "))]
        cut = _cut(samples, fraction)
        # A shard that failed may be readable next time.
        if folder and not any(sample.failed for sample in samples):
            folder.remember(CUT_RECORD, [key, *cut])
    if cut.score is not None:
        pool.listener.notice(
            f"Keeping the scores of {cut.score} or more, ranked before they are clipped and "
            f"rounded: about {cut.percentage:.3g}% of the rows"
        )
    flags = replace(question.flags, keep_above=cut.score, unbounded_cut=cut.unbounded)
    return replace(question, flags=flags)


def _sample(
    question: Question,
    shard: Shard,
    rows_per_byte: float,
    predictor: Predictor,
    threads: int,
    meter: Meter,
) -> Sample:
    """Score rows from all over the shard, in proportion to its size."""
    size = max(MIN_SHARD_SAMPLE_ROWS, math.ceil(rows_per_byte * shard.size))
    generator = np.random.default_rng(zlib.crc32(shard.name.encode(errors="replace")))
    rows, rate = 0, 1.0  # each row draws a number, and is in the sample if it is under the rate
    draws, scores = [np.empty(0)], [np.empty((2, 0))]
    try:
        limit = question.max_text_bytes
        texts = read_texts(shard.path, question.layout, QUIET, question.first, limit, True)
        batches = filter(None, map(Batch.sound, texts.batches))
        for batch in meter.counting(batches, shard, texts.source):
            rows += len(batch)
            part_read = texts.source.stored_bytes_read / max(1, shard.size)
            rate = min(rate, size * max(0.1, min(1, part_read)) / rows)
            drawn = generator.random(len(batch))
            if chosen := np.flatnonzero(drawn < rate).tolist():
                rating = rating_of(predictor, question, texts, batch.take(chosen))
                draws.append(drawn[chosen])
                scores.append(np.array([rating.scores, rating.unbounded]))
    except SentCNNError:
        return Sample(0, scores[0], failed=True)
    return Sample(rows, np.hstack(scores)[:, np.concatenate(draws) < rate])


def _cut(samples: list[Sample], fraction: float) -> Cut:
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
        return Cut()
    row = order[place]
    percentage = 100 * weights[unbounded >= unbounded[row]].sum() / weights.sum()
    return Cut(float(scores[row]), float(percentage), float(unbounded[row]))
