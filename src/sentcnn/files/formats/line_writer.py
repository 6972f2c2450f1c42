"""Writes answers without their records, as plain lines."""

from sentcnn.files.batches import Batch
from sentcnn.files.output.byte_columns import (
    constant,
    decimals,
    join,
    mask,
    numbers,
    stack,
    strings,
)
from sentcnn.files.output.writer import (
    Answers,
    Fields,
    InputFile,
    Writer,
    split_lines,
)
from sentcnn.system.escaping import escape_formula, printable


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
