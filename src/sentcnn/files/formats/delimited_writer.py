"""Writes records and their answers as CSV, TSV or one of their relatives."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sentcnn.files.batches import LineBatch
from sentcnn.files.output.byte_columns import constant, decimals, join, mask, numbers, strings
from sentcnn.files.output.writer import Answers, Fields, InputFile, Writer, interleave, split_lines
from sentcnn.system.escaping import escape_formula

END = np.array([[0xFE]], np.uint8)  # a byte that UTF-8 never uses. A label may hold a line break.


class CsvWriter(Writer):
    """Each text or row as cells, and then its answer.

    The cells are escaped for a spreadsheet, or else they keep their values. Then the rows of a CSV,
    or of one of its relatives, also keep their bytes.
    """

    def __init__(
        self, fields: Fields, file: InputFile, delimiter: str = ",", *, escapes: bool = True
    ) -> None:
        added = ["score"] if fields.gives_score else ["label", "probability"]
        if not fields.multi_label:
            for rank in range(2, fields.max_candidates + 1):
                added += [f"label_{rank}", f"probability_{rank}"]
        super().__init__(fields, file, [*added, "phrases"] if fields.explain else added)
        self._delimiter, self._escape = delimiter, escape_formula if escapes else str
        self._keeps_bytes = bool(not escapes and file.records and file.records.delimiter)
        self._line_end = b"\r\n" if delimiter == "," else b"\n"
        labels = [self._cells(["", escape_formula(label)]).decode() for label in fields.labels]
        self._labels = strings(labels)
        if self._keeps_bytes:
            mark = "\ufeff".encode()
            self.header = mark if file.source.head.startswith(mark) else b""  # Excel needs it
            if own := file.header_record.rstrip(b"\r\n"):
                line_end = file.header_record[len(own) :]
                self.header += own + self._cells(["", *self.names.values()]) + line_end
        elif file.names:
            self.header = self._cells([*file.names, *self.names.values()]) + self._line_end

    def format(self, batch: Any, answers: Answers) -> bytes:
        names, line_ends = self.file.names, [self._line_end] * len(batch)
        if self._keeps_bytes:
            records = [record.encode() for record in batch.records]
            rows = [record.rstrip(b"\r\n") for record in records]
            line_ends = [record[len(row) :] for record, row in zip(records, rows, strict=True)]
            for row, width in enumerate(batch.widths):
                if width != len(names) or rows[row].endswith(b'" '):  # it would misplace the answer
                    rows[row] = self._cells(batch.take([row]).original_rows(names)[0])
        elif self.file.records:
            rows = list(map(self._cells, batch.original_rows(names)))
        else:
            rows = self._text_cells(batch)
        return interleave(rows, self._added(answers), line_ends)

    def _cells(self, cells: Sequence[str]) -> bytes:
        quoted = map(self._quoted, map(self._escape, cells))
        return self._delimiter.join(quoted).encode(errors="replace")

    def _quoted(self, cell: str) -> str:
        needs_quotes = self._delimiter in cell or '"' in cell or "\n" in cell or "\r" in cell
        return '"' + cell.replace('"', '""') + '"' if needs_quotes else cell

    def _text_cells(self, batch: LineBatch) -> list[bytes]:
        """Each line as a cell. Most are one as they stand."""
        lines, data = split_lines(batch.data), np.frombuffer(batch.data, np.uint8)
        first_letters = data[batch.starts[:-1]] | 0x20  # in lower case
        for row in np.flatnonzero((first_letters < ord("a")) | (first_letters > ord("z"))).tolist():
            lines[row] = self._escape(lines[row].decode()).encode()
        is_mark = (data == ord('"')) | (data == ord("\r")) | (data == ord(self._delimiter))
        for row in np.flatnonzero(np.logical_or.reduceat(is_mark, batch.starts[:-1])).tolist():
            lines[row] = b'"%s"' % lines[row].replace(b'"', b'""')
        return lines

    def _added(self, answers: Answers) -> list[bytes]:
        """For each row, the cells that are added, with a delimiter before each."""
        fields, delimiter = self.fields, constant(self._delimiter)
        if fields.multi_label:
            added = self._listed_labels(answers)
        else:
            if fields.gives_score:
                pieces = [delimiter, numbers(answers.values, fields.score_places)]
            else:
                labels = self._labels.take(answers.labels, axis=1)
                pieces = [labels, delimiter, decimals(answers.values, 4)]
            ends = mask(answers.is_last, END)
            added = join([*pieces, ends]).split(END.tobytes())[:-1]
        for row, phrases in enumerate(answers.phrases):
            added[row] += self._cells(["", phrases])
        for row in np.flatnonzero(answers.is_blank).tolist():
            added[row] = self._delimiter.encode() * len(self.names)
        return added

    def _listed_labels(self, answers: Answers) -> list[bytes]:
        """A row's labels share a cell, and so do their probabilities."""
        labels = [self.fields.labels[label] for label in answers.labels.tolist()]
        values = [f"{probability:.4f}" for probability in answers.values.tolist()]
        return [
            self._cells(["", escape_formula(", ".join(labels[span])), ", ".join(values[span])])
            for span in map(slice, answers.bounds[:-1].tolist(), answers.bounds[1:].tolist())
        ]
