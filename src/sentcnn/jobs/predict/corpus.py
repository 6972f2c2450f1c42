"""Runs that list their shards beforehand, and share them among workers: `-o` and `--keep-top`."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from sentcnn.core.inference.drift import Census
from sentcnn.errors import SentCNNError
from sentcnn.files.layout import SavedLayout
from sentcnn.files.output.folder import ERRORS, Counts, Folder, Receipt
from sentcnn.files.output.lock import owning
from sentcnn.files.output.places import check_earlier_outputs, check_places, origin_of
from sentcnn.files.shards import Shard, list_shards
from sentcnn.files.source import TABLE_SUFFIXES, display_name, suffix_of
from sentcnn.jobs.predict.answers import Question
from sentcnn.jobs.predict.cut import TopCut, find_cut
from sentcnn.jobs.predict.pool import ModelFile, Pool
from sentcnn.jobs.predict.shard import Outcome, write_shard
from sentcnn.system.code import digest
from sentcnn.system.listener import QUIET, Listener
from sentcnn.system.remote import absolute, is_url, without_secrets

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
    pool: Pool, question: Question, sources: Sequence[str], location: str
) -> Summary:
    """Write an output for each file of `sources`, unless an earlier run has."""
    listener = pool.listener
    shards = [shard for source in sources for shard in list_shards(source, listener)]
    _check_are_files(shards, "-o")
    check_places(sources, shards, location)
    names = [shard.name for shard in shards]
    partitions = _partitions([f"{location}/", *names], question.flags.field)
    question, failures = _choose_columns(replace(question, partitions=partitions), shards, listener)
    if pool.scheduler:  # its workers have other working folders
        shards = [shard._replace(path=absolute(shard.path)) for shard in shards]
    with owning(location, listener) as folder:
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
    work = [partial(write_shard, folder, shard, wanted[shard.name]) for shard in shards]
    outcomes, census, told = {}, Census(), Counter[str]()
    with closing(pool.run(question, shards, work)) as results:
        for number, outcome in results:
            census += outcome.census  # it holds texts, too many to keep for each shard
            outcomes[shards[number].name] = Outcome(outcome.counts, outcome.failure)
            failed = [f"Failed: {outcome.failure}"] if outcome.failure and len(wanted) > 1 else []
            for kind, messages in (("notice", outcome.notices), ("failure", failed)):
                for message in messages[: MAX_NOTICES - told[kind]]:
                    told[kind] += 1
                    pool.listener.notice(message)
    if warning := census.warning(pool.predictor.model):
        pool.listener.warning(warning)
    return outcomes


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
    """The question for workers: it has the first table's columns, and sets bad rows aside.

    If no shard can be read, the reasons are given by name.
    """
    question, failures, has_lines = replace(question, sets_aside=True), {}, False
    for shard in shards:
        if has_lines and suffix_of(shard.name) not in TABLE_SUFFIXES:
            continue
        try:
            texts = question.read(shard, listener)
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


def _with_cut(
    pool: Pool, question: Question, shards: Sequence[Shard], folder: Folder | None
) -> Question:
    """A folder recalls the cut, so that a run that goes on need not read every shard again."""
    key = digest(_key(question, pool.model), [(shard.name, _version(shard)) for shard in shards])
    recalled = folder.recall(CUT_RECORD) if folder else None
    if recalled and recalled[0] == key:
        cut = TopCut(*recalled[1:])
    else:
        cut, is_of_all = find_cut(pool, question, shards)
        if folder and is_of_all:  # a shard that failed may be readable next time
            folder.remember(CUT_RECORD, [key, *cut])
    if cut.score is not None:
        pool.listener.notice(
            f"Keeping the scores of {cut.score} or more, ranked before they are clipped and "
            f"rounded: about {cut.percentage:.3g}% of the rows"
        )
    flags = replace(question.flags, keep_above=cut.score, unbounded_cut=cut.unbounded)
    return replace(question, flags=flags)
