"""Plain lines, each of which is a text, or an answer."""

from collections.abc import Iterable, Iterator

from sentcnn.files.batches import Batch, LineBatch
from sentcnn.files.output.byte_columns import (
    constant,
    decimals,
    join,
    mask,
    numbers,
    stack,
    strings,
)
from sentcnn.files.output.writer import Answers, Fields, InputFile, Writer, split_lines
from sentcnn.system.escaping import escape_formula, printable
from sentcnn.system.listener import QUIET, Listener


def plain_lines(batches: Iterable[LineBatch]) -> Iterator[LineBatch]:
    """A source's `line_batches`, with each line ending in LF alone."""
    for batch in batches:
        if b"\r" in batch.data:
            batch.data = batch.data.replace(b"\r\n", b"\n")
        yield batch


def replace_bad_bytes(batches: Iterable[LineBatch], listener: Listener) -> Iterator[LineBatch]:
    """The lines in valid UTF-8, and so without faults. The first with bad bytes gets a notice."""
    for batch in batches:
        batch.encode_column((), 0)
        if batch.faults:
            where = f"{batch.name}, line {batch.lines[min(batch.faults)]}"
            listener.notice(f"{where}: undecodable bytes. Does it need --encoding?")
            listener = QUIET
            data = batch.data.decode(errors="replace").encode()
            batch = LineBatch(batch.lines, data, batch.name, batch.encoding)
        batch.utf8 = batch.data
        yield batch


class LineWriter(Writer):
    """Only the answers, a line for each: labels and probabilities with tabs between, or a score."""

    def __init__(self, fields: Fields, file: InputFile) -> None:
        super().__init__(fields, file, [])
        self.names = {"phrases": ""} if fields.explain else {}  # no header shows a name
        shown = [escape_formula(printable(label)) + "\t" for label in fields.labels]
        self._labels, self._endings = strings(shown), strings(["\t", "\n"])

    def format(self, batch: Batch, answers: Answers) -> bytes:
        if self.fields.gives_score:
            pieces = [numbers(answers.values, self.fields.score_places)]
        else:
            labels = self._labels.take(answers.labels, axis=1)
            pieces = [labels, decimals(answers.values, 4)]
        if len(answers.rows) == len(batch) and not answers.is_blank.any():
            lines = join([*pieces, constant("\n")])
        else:
            has_text, is_last = ~answers.is_blank[answers.rows], answers.is_last
            endings = mask(has_text | is_last, self._endings.take(is_last, axis=1))
            lines = join([mask(has_text, stack(pieces)), endings])
        if not answers.phrases:
            return lines
        rows = zip(split_lines(lines), answers.phrases, strict=True)
        return b"".join(
            b"%s\t%s\n" % (line, cell.encode()) if line else b"\n" for line, cell in rows
        )
