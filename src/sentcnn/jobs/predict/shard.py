"""What a worker does with one shard of a folder: it writes the output, and the rows set aside."""

import re
from contextlib import ExitStack
from functools import cache, partial
from typing import NamedTuple

from sentcnn.core.inference.drift import Census
from sentcnn.core.inference.predictor import Predictor
from sentcnn.errors import SentCNNError
from sentcnn.files.batches import Batch
from sentcnn.files.formats.json_rows import JSON, JSON_LINES
from sentcnn.files.output.folder import ERRORS, Counts, Draft, Folder, Receipt
from sentcnn.files.output.places import output_name
from sentcnn.files.output.writer import Writer
from sentcnn.files.shards import Shard, list_shards
from sentcnn.files.texts import Texts
from sentcnn.jobs.predict.answers import Question
from sentcnn.jobs.predict.stream import Destination, Meter, input_file, run_shards
from sentcnn.jobs.predict.writers import CsvWriter, JsonWriter
from sentcnn.system.escaping import printable
from sentcnn.system.listener import Listener
from sentcnn.system.remote import without_secrets

MAX_NOTICES = 5  # for one shard


class Outcome(NamedTuple):
    counts: Counts = Counts()
    failure: str | None = None
    notices: tuple[str, ...] = ()
    census: Census = Census()

    @property
    def rows(self) -> int:
        return self.counts.rows


class _Notices(list[str], Listener):
    def notice(self, message: str) -> None:
        if len(self) < MAX_NOTICES:
            self.append(message)


def write_shard(
    question: Question,
    folder: Folder,
    shard: Shard,
    receipt: Receipt,
    predictor: Predictor,
    threads: int,
    meter: Meter,
) -> Outcome:
    """Write the shard's output into the folder, and complete `receipt`. A failure is an outcome."""
    path, notices = without_secrets(shard.path), _Notices()
    errors, first_error = 0, ""

    def set_aside(suffix: str, reason: str, line: int, original: bytes) -> None:
        start = f"{printable(shard.name)}\t{line}\t{printable(reason)}\t"
        open_once(f"{ERRORS}/{shard.name}{suffix}").write(start.encode(errors="replace") + original)

    def set_fault_aside(batch: Batch) -> None:
        nonlocal errors, first_error
        for row, error in sorted(batch.faults.items()):
            errors += 1
            first_error = first_error or str(error)
            reason = re.sub(r"^, line \d+: ", "", str(error).removeprefix(path))
            set_aside(".txt", reason, batch.lines[row], batch.original(row))

    def destination(columns: Texts) -> Destination:
        writer, suffix = _writer_for(question, columns)
        file = draft.open(output_name(shard.name, suffix), columns.source.compression)
        write, pack = writing.enter_context(writer.writing(file)), partial(writer.pack, file)
        # These have a file of their own, since another thread than the reader's writes them.
        return Destination(writer, write, pack, partial(set_aside, ".unanswered", "unanswered"))

    try:
        earlier = folder.receipt_of(shard.name)
        # A worker may have died between its last step and its report.
        if counts := folder.finished(earlier, receipt.key):
            return Outcome(counts)
        with Draft(folder, earlier, shard.path) as draft:
            open_once = cache(draft.open)
            with ExitStack() as writing:
                tally = run_shards(
                    predictor,
                    question,
                    [shard],
                    destination,
                    threads,
                    meter,
                    notices,
                    set_fault_aside,
                )
            counts = Counts(tally.rows + errors, tally.kept, errors, tally.unanswered)
            if list_shards(shard.path)[0].version != shard.version:
                raise SentCNNError(
                    f"{path} changed during the run. Run it again once that is over."
                )
            if errors > tally.rows:
                raise SentCNNError(
                    f"{errors:,} of {counts.rows:,} rows cannot be read. The first is {first_error}"
                )
            draft.publish(receipt._replace(counts=counts))
    except SentCNNError as error:
        return Outcome(failure=str(error))
    except MemoryError:
        return Outcome(failure=f"out of memory in {path}. Lower --threads, or split that file.")
    return Outcome(counts, notices=tuple(notices), census=tally.census)


def _writer_for(question: Question, columns: Texts) -> tuple[Writer, str]:
    """The writer that gives rows back in their own format, or else another with its suffix."""
    fields, choice = question.fields, question.choice
    file = input_file(
        columns, [*(choice.header_names if choice else columns.names), *question.partitions]
    )
    format, delimiter = (file.records.format, file.records.delimiter) if file.records else ("", "")
    own_suffix = file.source.suffix if file.source.was_zipped else ""
    if format == "Parquet":
        from sentcnn.jobs.predict.parquet import ParquetWriter  # it needs the extra `tables`

        return ParquetWriter(fields, file), own_suffix
    if format in (JSON, JSON_LINES):
        return JsonWriter(fields, file, counts=False, is_array=format == JSON), own_suffix
    if delimiter:
        return CsvWriter(fields, file, delimiter, escapes=False), own_suffix
    if format == "Excel":
        return CsvWriter(fields, file, escapes=False), ".csv"
    file = file._replace(avoided=[*file.avoided, *file.names])
    return CsvWriter(fields, file, "\t", escapes=False), ".tsv"
