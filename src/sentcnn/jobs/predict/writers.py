"""The output formats. A writer turns one file's records and their answers into bytes."""

import json
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from sentcnn.files.batches import Batch, LineBatch
from sentcnn.files.output.byte_columns import (
    constant,
    decimals,
    integers,
    join,
    mask,
    numbers,
    stack,
    strings,
)
from sentcnn.files.output.writer import (
    COUNT_FIELDS,
    TYPED_PLACES,
    Answers,
    Fields,
    InputFile,
    Writer,
    interleave,
    split_lines,
)
from sentcnn.system.escaping import escape_formula, printable

END = np.array([[0xFE]], np.uint8)  # a byte that UTF-8 never uses. A label may hold a line break.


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


class JsonWriter(Writer):
    """An object for each record, on a line or in one array: a table's fields, then the answer's.

    A row of JSON keeps its bytes, and the answer goes in before its last brace.
    """

    def __init__(
        self, fields: Fields, file: InputFile, *, counts: bool = True, is_array: bool = False
    ) -> None:
        super().__init__(fields, file, fields.typed(COUNT_FIELDS if counts else ()))
        self._keys = {field: _to_json(name) + ": " for field, name in self.names.items()}
        self._labels = strings([_to_json(label) for label in fields.labels])
        if is_array:
            self.header, self.separator, self.footer = b"[\n", b",\n", b"\n]\n"

    def check(self, batch: Batch) -> None:
        # Rows of JSON differ in their keys. If one row has a `label`, then a prediction under that
        # name in another row would pass for a true label.
        self._check_is_free(batch.own_keys())

    def format(self, batch: Batch, answers: Answers) -> bytes:
        is_table, keys = self.file.records is not None, self._keys
        opening = mask(answers.is_first, constant(", " if is_table else "{"))
        closing = mask(answers.is_last, constant("" if is_table else "}"))
        pieces = stack([opening, self._members(answers), closing])
        line_ends = mask(answers.is_last, constant("\n"))
        lines = join([mask(~answers.is_blank[answers.rows], pieces), line_ends])
        if not is_table and not answers.explanations:
            return lines

        added = split_lines(lines)
        for row, explanation in enumerate(answers.explanations):
            member = f", {keys['explanation']}{_to_json(explanation)}".encode(errors="replace")
            if added[row]:
                added[row] = added[row] + member if is_table else added[row][:-1] + member + b"}"
        if not is_table:
            return b"\n".join([*added, b""])

        objects = batch.json_lines(self.file.names)
        if self.fields.gives_score:
            no_answer = f"{keys['score']}null".encode()
        else:
            no_answer = f'{keys["label"]}"", {keys["probability"]}null'.encode()
        for row in np.flatnonzero(answers.is_blank).tolist():
            added[row] = b", " + no_answer if b'"' in objects.original(row) else no_answer
        lines = _insert_before_braces(objects, added)
        return lines[:-1].replace(b"\n", self.separator) if self.separator else lines

    def _comparable(self, names: Collection[str]) -> set[str]:
        return set(names)

    def _members(self, answers: Answers) -> np.ndarray:
        """A byte column with a piece for each candidate. A record's pieces are its added fields."""
        keys = self._keys
        if self.fields.gives_score:
            score = numbers(answers.values, self.fields.score_places)
            return stack([constant(keys["score"]), score])
        label = self._labels.take(answers.labels, axis=1)
        probability = decimals(answers.values, TYPED_PLACES, trim_zeros=True)
        head = [constant(keys["label"]), label, constant(", " + keys["probability"]), probability]
        item, tail = [], [constant("")]
        if "labels" in keys:
            head.append(constant(f", {keys['labels']}["))
            entry = [constant('{"label": '), label, constant(', "probability": '), probability]
            comma = mask(~answers.is_first, constant(", "))
            item.append(mask(answers.given, stack([comma, *entry, constant("}")])))
            tail.append(constant("]"))
        for name, counts in zip(COUNT_FIELDS, answers.token_counts, strict=False):
            tail += [constant(", " + keys[name]), integers(counts[answers.rows])]
        return stack(
            [mask(answers.is_first, stack(head)), *item, mask(answers.is_last, stack(tail))]
        )


def _insert_before_braces(objects: LineBatch, insertions: list[bytes]) -> bytes:
    """The lines of JSON, with an insertion before the last brace of each."""
    data, view = objects.data, memoryview(objects.data)
    braces = objects.starts[1:] - 2
    for row in np.flatnonzero(np.frombuffer(data, np.uint8)[braces] != ord("}")).tolist():
        braces[row] = data.rfind(b"}", 0, braces[row])
    cuts = braces.tolist()
    parts = [view[start:stop] for start, stop in zip([0, *cuts], [*cuts, None], strict=True)]
    return interleave(parts, [*insertions, b""])


def _to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
