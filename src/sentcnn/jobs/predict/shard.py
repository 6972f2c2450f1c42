"""What a worker does with one shard of a folder: it writes the output, and the rows set aside."""

import re
from contextlib import ExitStack
from functools import cache, partial
from typing import NamedTuple

from sentcnn.core.inference.drift import Census
from sentcnn.errors import SentCNNError
from sentcnn.files.batches import Batch
from sentcnn.files.formats.delimited_writer import CsvWriter
from sentcnn.files.formats.json_rows import JSON, JSON_LINES
from sentcnn.files.formats.json_writer import JsonWriter
from sentcnn.files.output.folder import ERRORS, Counts, Draft, Folder, Receipt
from sentcnn.files.output.places import output_name
from sentcnn.files.output.writer import Writer
from sentcnn.files.shards import Shard, list_shards
from sentcnn.files.texts import Texts
from sentcnn.jobs.predict.answers import Question
from sentcnn.jobs.predict.stream import Destination, Worker, input_file, run_shards
from sentcnn.system.escaping import printable
from sentcnn.system.listener import Listener
from sentcnn.system.remote import without_secrets


class Outcome(NamedTuple):
    counts: Counts = Counts()
    failure: str | None = None
    notices: tuple[str, ...] = ()
    census: Census = Census()


class _Notices(list[str], Listener):
    def notice(self, message: str) -> None:
        self.append(message)


def write_shard(folder: Folder, shard: Shard, receipt: Receipt, worker: Worker) -> Outcome:
    """Write the shard's output into the folder, and complete `receipt`. A failure is an outcome."""
    path, notices = without_secrets(shard.path), _Notices()
    first_error = ""

    def set_aside(batch: Batch, row: int) -> None:
        nonlocal first_error
        # Unanswered rows have a file of their own, since another thread than the reader's has them.
        suffix, reason = ".unanswered", "unanswered"
        if error := str(batch.faults.get(row, "")):
            first_error = first_error or error
            suffix, reason = ".txt", re.sub(r"^, line \d+: ", "", error.removeprefix(path))
        start = f"{printable(shard.name)}\t{batch.lines[row]}\t{printable(reason)}\t"
        file = open_once(f"{ERRORS}/{shard.name}{suffix}")
        file.write(start.encode(errors="replace") + batch.original(row))

    def destination(texts: Texts) -> Destination:
        writer, suffix = _writer_for(worker.question, texts)
        file = draft.open(output_name(shard.name, suffix), texts.source.compression)
        write = writing.enter_context(writer.writing(file))
        return Destination(writer, write, partial(writer.pack, file), set_aside)

    try:
        with Draft(folder, shard) as draft:
            open_once = cache(draft.open)
            with ExitStack() as writing:
                totals = run_shards(worker, [shard], destination, notices)
            errors = totals.errors
            counts = Counts(totals.rows + errors, totals.kept, errors, totals.unanswered)
            if list_shards(shard.path)[0].version != shard.version:
                raise SentCNNError(
                    f"{path} changed during the run. Run it again once that is over."
                )
            if errors > totals.rows:
                raise SentCNNError(
                    f"{errors:,} of {counts.rows:,} rows cannot be read. The first is {first_error}"
                )
            draft.publish(receipt._replace(counts=counts))
    except SentCNNError as error:
        return Outcome(failure=str(error))
    except MemoryError:
        return Outcome(failure=f"out of memory in {path}. Lower --threads, or split that file.")
    return Outcome(counts, notices=tuple(notices), census=totals.census)


def _writer_for(question: Question, texts: Texts) -> tuple[Writer, str]:
    """The writer that gives rows back in their own format, or else another with its suffix."""
    fields, first = question.fields, question.first
    avoided = first.header_names if first else texts.names
    file = input_file(texts, [*avoided, *question.partitions])
    format, delimiter = (file.records.format, file.records.delimiter) if file.records else ("", "")
    own_suffix = file.source.suffix if file.source.was_zipped else ""
    if format == "Parquet":
        from sentcnn.files.formats.parquet_writer import ParquetWriter  # it needs pyarrow

        return ParquetWriter(fields, file), own_suffix
    if format in (JSON, JSON_LINES):
        return JsonWriter(fields, file, counts=False, is_array=format == JSON), own_suffix
    if delimiter:
        return CsvWriter(fields, file, delimiter, escapes=False), own_suffix
    if format == "Excel":
        return CsvWriter(fields, file, escapes=False), ".csv"
    file = file._replace(avoided=[*file.avoided, *file.names])
    return CsvWriter(fields, file, "\t", escapes=False), ".tsv"
