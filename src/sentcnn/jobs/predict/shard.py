"""What a worker does with one shard: it writes the shard's output, or samples its scores."""

import hashlib
import re
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from sentcnn.core.inference.drift import Census
from sentcnn.core.inference.predictor import Predictor
from sentcnn.core.model.file import model_from_bytes
from sentcnn.errors import SentCNNError
from sentcnn.files.batches import BadRow, Batch, SetAside
from sentcnn.files.compression import split_compression_suffix
from sentcnn.files.formats.json_rows import JSON, JSON_LINES
from sentcnn.files.layout import Layout
from sentcnn.files.shards import Shard, list_shards
from sentcnn.files.table import Choice
from sentcnn.files.texts import TextColumns, read_texts
from sentcnn.jobs.predict.answers import Flags, Request, rating_of
from sentcnn.jobs.predict.folder import ERRORS, Counts, Folder, NewFile, Record
from sentcnn.jobs.predict.stream import (
    SECONDS_BETWEEN_PROGRESS,
    reporting,
    work_for,
    write_in_order,
)
from sentcnn.jobs.predict.writers import (
    CsvWriter,
    JsonArrayWriter,
    JsonLinesWriter,
    SameTableWriter,
    Writer,
)
from sentcnn.system.escaping import printable
from sentcnn.system.listener import QUIET, Listener
from sentcnn.system.remote import without_secrets

MAX_NOTICES = 5  # for one shard

Report = Callable[[tuple[int, int, int]], None]  # a shard's number, and its bytes and rows so far


@dataclass(frozen=True)
class ModelFile:
    """What the workers share. Each loads it once."""

    file: Path | bytes  # a cluster's workers cannot see our files
    digest: str
    engine: str

    def contents(self) -> bytes:
        contents = self.file if isinstance(self.file, bytes) else self.file.read_bytes()
        if hashlib.sha256(contents).hexdigest() != self.digest:
            raise SentCNNError("the model's file was replaced during the run. Run it again.")
        return contents

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(model_from_bytes(self.contents()), self.engine)


@dataclass(frozen=True)
class Job:
    """How every shard is read and answered."""

    flags: Flags
    layout: Layout
    choice: Choice | None
    partitions: Sequence[str] = ()  # the columns that the names of folders give


class Outcome(NamedTuple):
    counts: Counts = Counts()
    failure: str | None = None
    notices: tuple[str, ...] = ()
    census: Census = Census()


class Sample(NamedTuple):
    rows: int  # of the whole shard
    scores: np.ndarray  # [2, N]: as shown and unbounded, of rows that each had the same chance


class _Notices(Listener):
    def __init__(self) -> None:
        self.heard: list[str] = []

    def notice(self, message: str) -> None:
        if len(self.heard) < MAX_NOTICES:
            self.heard.append(message)


@dataclass(frozen=True)
class ShardTask:
    job: Job
    shard: Shard
    number: int  # among the shards that the bar counts

    def write(
        self,
        folder: Folder,
        key: str,
        origin: str,
        threads: int,
        predictor: Predictor,
        report: Report,
    ) -> Outcome:
        """Write the shard's output into the folder. A failure is an outcome too."""
        request, notices = Request(predictor, self.job.flags), _Notices()
        try:
            earlier = folder.record_of(self.shard.name)
            # A worker may have died between its last step and its report.
            if counts := folder.finished(earlier, key):
                return Outcome(counts)
            replaced = folder.unchanged_files(earlier)
            with folder.new_files(replaced, _mode(self.shard.path)) as (open_file, files):
                counts, census = self._write(request, open_file, threads, report, notices)
                folder.publish(Record(self.shard.name, key, {}, counts, origin, replaced), files)
        except SentCNNError as error:
            return Outcome(failure=str(error))
        except MemoryError:
            return Outcome(
                failure=f"out of memory in {self._name}. Lower --threads, or split that file."
            )
        return Outcome(counts, notices=tuple(notices.heard), census=census)

    def sample(self, size: int, predictor: Predictor, report: Report) -> Sample | None:
        """Score about `size` rows from all over the shard. None if it is damaged."""
        request, shard = Request(predictor, self.job.flags), self.shard
        generator = np.random.default_rng(zlib.crc32(shard.name.encode(errors="replace")))
        rows, rate = 0, 1.0  # each row draws a number, and is in the sample if it is under the rate
        draws, scores = [np.empty(0)], [np.empty((2, 0))]
        try:
            columns, batches = self._read(request, lambda row: None, QUIET)
            for batch in reporting(batches, columns, self._throttled(report)):
                rows += len(batch)
                part_read = columns.source.stored_bytes_read / max(1, shard.size)
                rate = min(rate, size * max(0.1, min(1, part_read)) / rows)
                drawn = generator.random(len(batch))
                if chosen := np.flatnonzero(drawn < rate).tolist():
                    draws.append(drawn[chosen])
                    scores.append(np.array(rating_of(request, columns, batch.take(chosen))[:2]))
        except SentCNNError:
            return None
        return Sample(rows, np.hstack(scores)[:, np.concatenate(draws) < rate])

    @property
    def _name(self) -> str:
        return without_secrets(self.shard.path)

    def _read(
        self, request: Request, set_aside: SetAside, listener: Listener
    ) -> tuple[TextColumns, Iterator[Batch]]:
        job, limit = self.job, request.max_text_bytes
        return read_texts(self.shard.path, job.layout, listener, job.choice, set_aside, limit)

    def _write(
        self,
        request: Request,
        open_file: Callable[..., NewFile],
        threads: int,
        report: Report,
        listener: Listener,
    ) -> tuple[Counts, Census]:
        name = self.shard.name
        rows = errors = 0
        aside_file = cache(lambda suffix: open_file(f"{ERRORS}/{name}{suffix}"))
        first_error = ""
        report_now_and_then = self._throttled(report)

        def count(stored_bytes: int, rows_so_far: int) -> None:
            nonlocal rows
            rows = rows_so_far
            report_now_and_then(stored_bytes, rows)

        def format_aside(reason: str, line: int, original: bytes) -> bytes:
            return f"{printable(name)}\t{line}\t{reason}\t".encode(errors="replace") + original

        def set_aside(row: BadRow) -> None:
            nonlocal errors, first_error
            errors += 1
            first_error = first_error or str(row.error)
            reason = re.sub(r"^, line \d+: ", "", str(row.error).removeprefix(self._name))
            aside_file(".txt").write(format_aside(printable(reason), row.line, row.original))

        columns, batches = self._read(request, set_aside, listener)
        writer, suffix = _writer_for(request, columns, self.job)
        output = open_file(output_name(name, suffix), columns.source.compression)
        with _writing(writer, output) as (pack, write):
            read = reporting(batches, columns, count)
            work = work_for(read, writer, listener, pack, partial(format_aside, "unanswered"))
            # These have a file of their own, since another thread than the reader's writes them.
            tally = write_in_order(
                work, write, threads, lambda rows: aside_file(".unanswered").write(rows)
            )
        if list_shards(self.shard.path)[0].version != self.shard.version:
            raise SentCNNError(
                f"{self._name} changed during the run. Run it again once that is over."
            )
        if errors > rows:
            raise SentCNNError(
                f"{errors:,} of {rows + errors:,} rows cannot be read. The first is {first_error}"
            )
        return Counts(rows + errors, tally.kept, errors, tally.unanswered), tally.census

    def _throttled(self, report: Report) -> Callable[[int, int], None]:
        next_time = time.monotonic() + SECONDS_BETWEEN_PROGRESS

        def report_if_due(stored_bytes: int, rows: int) -> None:
            nonlocal next_time
            if (now := time.monotonic()) >= next_time:
                next_time = now + SECONDS_BETWEEN_PROGRESS
                report((self.number, stored_bytes, rows))

        return report_if_due


def output_name(name: str, suffix: str) -> str:
    """The name of the output for the input `name`. `suffix` is that of a new format, or empty."""
    stem, compression = split_compression_suffix(name)
    own = PurePosixPath(stem).suffix
    if own.lower() == ".zip":  # the one file inside is written unpacked
        return output_name(stem.removesuffix(own), suffix) + compression
    if not suffix or own.lower() == suffix:
        return name
    return stem.removesuffix(own if own.lower() in (".txt", ".xlsx") else "") + suffix + compression


def _mode(path: str) -> int:
    """The permissions of an input, so that the rows of a private file stay private."""
    with suppress(OSError):
        return Path(path).stat().st_mode
    return 0o777


def _writer_for(request: Request, columns: TextColumns, job: Job) -> tuple[Writer, str]:
    """The writer that gives rows back in their own format, or else another with its suffix."""
    fixed_by = [*(job.choice.names if job.choice else columns.names), *job.partitions]
    records = columns.table.records if columns.table else None
    format = records.format if records else None
    own_suffix = columns.source.suffix if columns.source.was_zipped else ""
    if format == "Parquet":
        from sentcnn.jobs.predict.parquet import ParquetWriter  # it needs the extra `tables`

        return ParquetWriter(request, columns, fixed_by), own_suffix
    if format in (JSON, JSON_LINES):
        kind = JsonArrayWriter if format == JSON else JsonLinesWriter
        return kind(request, columns, fixed_by), own_suffix
    if records and records.delimiter:
        return SameTableWriter(request, columns, fixed_by, records.delimiter), own_suffix
    if format == "Excel":
        return CsvWriter(request, columns, fixed_by), ".csv"
    return CsvWriter(request, columns, [*fixed_by, *columns.names], "\t"), ".tsv"


@contextmanager
def _writing(
    writer: Writer, file: NewFile
) -> Iterator[tuple[Callable[[Any], Any], Callable[[Any], None]]]:
    """What any thread does to a batch's output, and what writes the results in order."""
    if hasattr(writer, "writing"):
        with writer.writing(file) as write_batch:
            yield (lambda batch: batch), write_batch
        return
    separator = b""

    def write(packed: bytes) -> None:
        nonlocal separator
        file.write(separator)
        file.write_packed(packed)
        separator = writer.separator

    file.write(writer.header())
    yield file.pack, write
    file.write(writer.footer)
