"""Runs over many shards, on this machine's cores or on a cluster: for `-o` and `--keep-top`."""

import hashlib
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sentcnn.core.inference.drift import Census
from sentcnn.core.inference.predictor import Predictor
from sentcnn.errors import SentCNNError
from sentcnn.files.layout import Layout
from sentcnn.files.shards import Shard, list_shards
from sentcnn.files.source import TABLE_SUFFIXES, display_name, suffix_of
from sentcnn.files.table import Choice
from sentcnn.files.texts import read_texts
from sentcnn.jobs.predict.answers import Flags, Request
from sentcnn.jobs.predict.folder import ERRORS, INNER_ANNEX, Counts, Folder, digest
from sentcnn.jobs.predict.lock import owning
from sentcnn.jobs.predict.places import check_earlier_outputs, check_places, origin_of
from sentcnn.jobs.predict.shard import (
    Job,
    ModelFile,
    Outcome,
    Report,
    Sample,
    ShardTask,
)
from sentcnn.jobs.predict.stream import Progress
from sentcnn.jobs.workers import Cluster, dask_cluster, report_to_parent, run_in_processes
from sentcnn.system.listener import QUIET, Listener
from sentcnn.system.remote import absolute, is_url, without_secrets
from sentcnn.system.threads import MAX_THREADS

SAMPLE_ROWS = 50_000  # then a cut of 0.1 keeps from 9.7% to 10.3% of the rows, 19 times in 20
MIN_SAMPLE_ROWS_PAST_CUT = 1000
MAX_SAMPLE_ROWS = 2_000_000
MIN_SHARD_SAMPLE_ROWS = 200
# Processes take a moment to start, and threads have little to share in a small shard.
SHARD_COST_BYTES = 100_000  # opening and closing a shard takes as long as this much text
MIN_BYTES_FOR_PROCESSES = 50_000_000
MAX_NOTICES = 20
USUAL_FIELD = re.compile("label|probability|score|phrases|explanation", re.IGNORECASE)
CUT_RECORD = "cut.record"

Task = Callable[[Predictor, Report], Any]


@dataclass(frozen=True)
class Setup:
    """What a run is given, besides its inputs."""

    request: Request
    model: Path
    engine: str
    layout: Layout
    cores: int
    scheduler: str | None
    listener: Listener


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


def predict_to_folder(setup: Setup, sources: Sequence[str], location: str) -> Summary:
    """Write an output for each file of `sources`, unless an earlier run has."""
    shards = [shard for source in sources for shard in list_shards(source, setup.listener)]
    _check_are_files(shards, "-o")
    check_places(sources, shards, location)
    names, flags, listener = [shard.name for shard in shards], setup.request.flags, setup.listener
    partitions = _partitions([f"{location}/", *names], flags)
    choice, failures = _choose_columns(setup, shards)
    if setup.scheduler:
        shards = [shard._replace(path=absolute(shard.path)) for shard in shards]
    with _workers(setup) as workers, owning(folder := Folder.create(location)):
        folder.move_into_annex()
        if folder.annex.endswith(f"/{INNER_ANNEX}"):
            listener.warning(
                f"Nothing can be kept beside {folder.place_of()}, so the records are in it, where "
                "other tools may take them for data. To avoid that, give -o a folder within it."
            )
        job = Job(flags, setup.layout, choice, partitions)
        if job.flags.keep_top:
            job = replace(job, flags=_with_cut(workers, job, shards, folder))
        work = _key(job, workers.model)
        keys = {shard.name: digest(work, _version(shard)) for shard in shards}
        origins = {shard.name: origin_of(shard, folder) for shard in shards}
        records = folder.records()
        check_earlier_outputs(folder, records, origins, keys, listener)
        records = [each for each in records if each.input in keys and each.input not in failures]
        done = folder.map(lambda record: folder.finished(record, keys[record.input]), records)
        counts = {each.input: found for each, found in zip(records, done, strict=True) if found}
        skipped, census = len(counts), Census()
        waiting = [each for each in shards if each.name not in counts and each.name not in failures]
        for shard, outcome in _write(workers, job, waiting, folder, keys, origins):
            if outcome.failure:
                failures[shard.name] = outcome.failure
            counts[shard.name] = outcome.counts
            census += outcome.census
    if message := census.warning(setup.request.predictor.model):
        listener.warning(message)
    total = Counts(*map(sum, zip(Counts(), *counts.values(), strict=True)))
    cut = job.flags.keep_below if job.flags.keep_above is None else job.flags.keep_above
    failed = [failures[name] for name in names if name in failures]
    return Summary(len(names), skipped, failed, total, cut, folder.place_of(ERRORS))


def flags_with_cut(setup: Setup, shards: Sequence[Shard]) -> Flags:
    """The flags, with the score to keep rows above that `--keep-top` comes to."""
    _check_are_files(shards, "--keep-top")
    choice, _ = _choose_columns(replace(setup, listener=QUIET), shards)
    with _workers(setup) as workers:
        return _with_cut(workers, Job(setup.request.flags, setup.layout, choice), shards, None)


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


def _partitions(paths: Sequence[str], flags: Flags) -> list[str]:
    """The columns that Spark and DuckDB take from the names of folders, such as `label=pos/`."""
    keys = sorted({key.lower() for path in paths for key in re.findall("([^/=]+)=[^/]*/", path)})
    if flags.field and flags.field.lower() in keys:
        raise SentCNNError(
            f"the folders named {flags.field}=... are a column already. Choose another --field."
        )
    return keys


def _choose_columns(setup: Setup, shards: Sequence[Shard]) -> tuple[Choice | None, dict[str, str]]:
    """The columns of the first table that has rows. If none can be read, the reasons, by name."""
    failures = {}
    has_lines = False
    for shard in shards:
        if has_lines and suffix_of(shard.name) not in TABLE_SUFFIXES:
            continue
        try:
            columns, _ = read_texts(
                shard.path, setup.layout, setup.listener, None, lambda row: None
            )
        except SentCNNError as error:
            failures[shard.name] = str(error)
            continue
        if columns.choice:
            return columns.choice, {}
        has_lines |= not columns.is_table and bool(columns.source.head)
    return None, {} if has_lines else failures


def _key(job: Job, model: ModelFile) -> str:
    """It stands for all that an output depends on, besides its input."""
    texts, names, has_header, _ = job.choice or ((), [], False, None)
    # The first shard's other columns may change.
    avoided = sorted(filter(USUAL_FIELD.search, [*names, *job.partitions]))
    key = digest(model.digest, model.engine, job.flags, job.layout, texts, avoided, has_header)
    return key if job.flags.unbounded_cut is None else digest(key, job.flags.unbounded_cut)


def _version(shard: Shard) -> str:
    """A shard that cannot show that it is unchanged counts as changed."""
    return shard.version or os.urandom(8).hex()


# The workers


class _Workers:
    """Runs a task for each shard: on the cluster, in processes, or here if there is little work."""

    def __init__(self, setup: Setup, cluster: Cluster | None) -> None:
        self.setup, self._cluster = setup, cluster
        with setup.model.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
        self.model = ModelFile(setup.model.absolute(), checksum, setup.engine)

    def threads(self, shards: Sequence[Shard]) -> list[int]:
        """For each of `shards`, largest first: its share of the cores that are left for it."""
        if self._cluster:
            return [1] * len(shards)
        cores = self.setup.cores
        if not self._uses_processes(shards):
            return [min(cores, MAX_THREADS) if s.size > SHARD_COST_BYTES else 1 for s in shards]
        costs = [SHARD_COST_BYTES + shard.size for shard in shards]
        left = reversed(list(accumulate(reversed(costs))))
        shares = (cores * cost / rest for cost, rest in zip(costs, left, strict=True))
        return [min(math.ceil(share), MAX_THREADS) for share in shares]

    def run(
        self, shards: Sequence[Shard], tasks: Sequence[Task], progress: Progress
    ) -> Iterator[tuple[int, Any]]:
        """Each task's number and result, as it finishes."""

        def report(message: tuple[int, int, int]) -> None:
            progress.update(*message)

        if not tasks or not (self._cluster or self._uses_processes(shards)):
            predictor = self.setup.request.predictor
            yield from enumerate(task(predictor, report) for task in tasks)
            return
        calls = {str(number): partial(_call, task) for number, task in enumerate(tasks)}
        if self._cluster:
            self._cluster.share_once(lambda: replace(self.model, file=self.model.contents()))
            results = self._cluster.run_with_shared(calls, report)
        else:
            bound = {
                key: partial(call, self.model, report_to_parent) for key, call in calls.items()
            }
            results = run_in_processes(
                bound, min(self.setup.cores, len(tasks)), "--threads", report
            )
        with closing(results):  # which ends the workers, whatever ends this loop
            for key, result in results:
                yield int(key), result

    def _uses_processes(self, shards: Sequence[Shard]) -> bool:
        work = sum(SHARD_COST_BYTES + shard.size for shard in shards)
        return min(self.setup.cores, len(shards)) > 1 and work >= MIN_BYTES_FOR_PROCESSES


def _call(task: Task, model: ModelFile, report: Report) -> Any:
    return task(model.predictor, report)


@contextmanager
def _workers(setup: Setup) -> Iterator[_Workers]:
    if setup.scheduler:
        with dask_cluster(setup.scheduler, setup.listener) as cluster:
            yield _Workers(setup, cluster)
    else:
        yield _Workers(setup, None)


def _write(
    workers: _Workers,
    job: Job,
    shards: list[Shard],
    folder: Folder,
    keys: dict[str, str],
    origins: dict[str, str],
) -> Iterator[tuple[Shard, Outcome]]:
    shards = sorted(shards, key=lambda shard: -shard.size)  # so that no large one is left for last
    progress = Progress(shards, workers.setup.listener)
    tasks = [
        partial(
            ShardTask(job, shard, number).write,
            folder,
            keys[shard.name],
            origins[shard.name],
            threads,
        )
        for number, (shard, threads) in enumerate(zip(shards, workers.threads(shards), strict=True))
    ]
    told: Counter[str] = Counter()
    with closing(workers.run(shards, tasks, progress)) as results:  # type: ignore[type-var]
        for number, outcome in results:
            progress.update(number, shards[number].size, outcome.counts.rows)
            failures = [f"Failed: {outcome.failure}"] if outcome.failure and len(keys) > 1 else []
            for kind, messages in (("notice", outcome.notices), ("failure", failures)):
                for message in messages[: max(0, MAX_NOTICES - told[kind])]:
                    told[kind] += 1
                    progress.notice(message)
            yield shards[number], outcome
    progress.finish()


# The cut of --keep-top


class Cut(NamedTuple):
    score: float | None = None  # as it is shown; None keeps every row that has a score
    percentage: float = 0.0  # of the rows, that reach it
    unbounded: float | None = None


def _with_cut(workers: _Workers, job: Job, shards: Sequence[Shard], folder: Folder | None) -> Flags:
    """A folder recalls the cut, so that a run that goes on need not read every shard again."""
    fraction, listener = job.flags.keep_top or 1, workers.setup.listener
    key = digest(_key(job, workers.model), [(shard.name, _version(shard)) for shard in shards])
    recalled = folder.recall(CUT_RECORD) if folder else None
    if recalled and recalled[0] == key:
        cut = Cut(*recalled[1:])
    else:
        samples = _sample(workers, job, shards, fraction)
        cut = _cut([sample for sample in samples if sample], fraction)
        if folder and all(samples):  # a shard that failed may be readable next time
            folder.remember(CUT_RECORD, [key, *cut])
    if cut.score is not None:
        listener.notice(
            f"Keeping the scores of {cut.score} or more, ranked before they are clipped and "
            f"rounded: about {cut.percentage:.3g}% of the rows"
        )
    return replace(job.flags, keep_above=cut.score, unbounded_cut=cut.unbounded)


def _sample(
    workers: _Workers, job: Job, shards: Sequence[Shard], fraction: float
) -> list[Sample | None]:
    """Each shard's sample, whose size is in proportion to the shard's."""
    needed = MIN_SAMPLE_ROWS_PAST_CUT / fraction
    rows_per_byte = min(max(SAMPLE_ROWS, needed), MAX_SAMPLE_ROWS) / max(
        1, sum(s.size for s in shards)
    )
    sizes = (max(MIN_SHARD_SAMPLE_ROWS, math.ceil(rows_per_byte * shard.size)) for shard in shards)
    tasks = [
        partial(ShardTask(job, shard, number).sample, size)
        for number, (shard, size) in enumerate(zip(shards, sizes, strict=True))
    ]
    progress = Progress(shards, workers.setup.listener, "Sampling ")
    samples: list[Sample | None] = [None] * len(shards)
    for number, sample in workers.run(shards, tasks, progress):
        samples[number] = sample
        progress.update(number, shards[number].size, sample.rows if sample else 0)
    progress.finish()
    return samples


def _cut(samples: list[Sample], fraction: float) -> Cut:
    """The highest cut that `fraction` of the rows reach."""
    scores, unbounded = np.hstack([np.empty((2, 0)), *(sample.scores for sample in samples)])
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
