"""The output formats. A writer turns one file's records and their answers into bytes."""

import copy
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from sentcnn.errors import SentCNNError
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
from sentcnn.files.texts import TextColumns
from sentcnn.jobs.predict.answers import Answers, Fields
from sentcnn.system.escaping import escape_formula, printable
from sentcnn.system.listener import Listener

END = np.array([[0xFE]], np.uint8)  # a byte that UTF-8 never uses. A label may hold a line break.
COUNT_FIELDS = ("tokens", "known_tokens", "repaired_tokens")
TYPED_PLACES = 6  # of a probability in JSON and Parquet


class Writer(ABC):
    """It never changes, so threads may share one.

    `fixed_by` are the columns of the first shard of an output folder. The added fields avoid those
    names and no others, so that they have the same names in every shard.
    """

    separator: ClassVar[bytes] = b""  # between the outputs of two batches
    footer: ClassVar[bytes] = b""

    def __init__(
        self, request: Fields, columns: TextColumns, fixed_by: Collection[str] | None = None
    ) -> None:
        self.request, self.columns, self.fixed_by = request, columns, fixed_by
        self._avoid(columns.names)

    def fields(self) -> list[str]:
        """The fields that are added to a record, by their usual names."""
        return []

    def header(self) -> bytes:
        """What comes before the first record."""
        return b""

    def for_batch(self, batch: Batch, listener: Listener) -> "Writer":
        """The writer for `batch` and those after it. Call it with a file's batches in order."""
        return self

    @abstractmethod
    def format(self, batch: Batch, answers: Answers) -> Any:
        """The output for the records of `batch`, of which there is at least one."""

    def _avoid(self, own_names: Collection[str]) -> None:
        """Set `names`: for each added field, a name that the records do not have."""
        chosen = self.request.name
        taken = self._comparable(own_names if self.fixed_by is None else self.fixed_by)
        self.names = {field: _name_of(field, chosen, taken) for field in self.fields()}
        if both := self._comparable(own_names) & self._comparable(self.names.values()):
            raise SentCNNError(
                f"{self.columns.source.name} already has a column {min(both)!r}. "
                "Give the answer another name with --field."
            )

    def _comparable(self, names: Collection[str]) -> set[str]:
        return {name.strip().lower() for name in names}  # as spreadsheets and SQL compare them


class TsvWriter(Writer):
    """Only the answers: labels and probabilities with tabs between, or a score."""

    def __init__(
        self,
        request: Fields,
        columns: TextColumns,
        highlight: Callable[[str, bool], str] | None = None,
    ) -> None:
        """With `highlight(phrase, is_in_favour)`, an explanation is the whole text, marked."""
        super().__init__(request, columns)
        self._highlight = highlight
        self._labels = strings([escape_formula(printable(each)) + "\t" for each in request.labels])
        self._endings = strings(["\t", "\n"])

    def format(self, batch: Batch, answers: Answers) -> bytes:
        if self.request.gives_score:
            pieces = [numbers(answers.values, self.request.score_places)]
        else:
            pieces = [self._labels.take(answers.labels, axis=1), decimals(answers.values, 4)]
        if len(answers.rows) == len(batch) and not answers.is_blank.any():
            lines = join([*pieces, constant("\n")])
        else:
            has_text, is_last = ~answers.is_blank[answers.rows], answers.is_last
            endings = self._endings.take(is_last, axis=1)
            lines = join([mask(has_text, stack(pieces)), mask(has_text | is_last, endings)])
        if not answers.explanations:
            return lines
        rows = enumerate(zip(_split_lines(lines), self.columns.texts(batch), strict=True))
        return b"".join(
            line + b"\t%s\n" % self._explanation(answers, row, text).encode() if line else b"\n"
            for row, (line, text) in rows
        )

    def _explanation(self, answers: Answers, row: int, text: str) -> str:
        if self._highlight is None:
            return escape_formula(answers.phrases(row))
        return "".join(
            self._highlight(printable(part), phrase.contribution > 0) if phrase else printable(part)
            for part, phrase in answers.explanations[row].mark(text, self.request.gives_score)
        )


class CsvWriter(Writer):
    """Each text or row as cells, and then its answer.

    Formulas are escaped for a spreadsheet, but the rows of an output folder keep their values.
    """

    def __init__(
        self,
        request: Fields,
        columns: TextColumns,
        fixed_by: Collection[str] | None = None,
        delimiter: str = ",",
    ) -> None:
        super().__init__(request, columns, fixed_by)
        self._delimiter = delimiter
        self._escape: Callable[[str], str] = escape_formula if fixed_by is None else str
        self._line_end = b"\r\n" if delimiter == "," else b"\n"
        self._labels = strings(
            [self._cells(["", escape_formula(label)]) for label in request.labels]
        )

    def fields(self) -> list[str]:
        request = self.request
        pairs = 1 if request.multi_label else request.max_candidates
        suffixes = ["", *(f"_{rank}" for rank in range(2, pairs + 1))]
        labels = [name + suffix for suffix in suffixes for name in ("label", "probability")]
        return (["score"] if request.gives_score else labels) + ["phrases"] * request.explain

    def header(self) -> bytes:
        if not self.columns.names:
            return b""
        return _encode(self._cells([*self.columns.names, *self.names.values()])) + self._line_end

    def format(self, batch: Batch, answers: Answers) -> bytes:
        if isinstance(batch, LineBatch):
            rows = self._text_cells(batch)
        else:
            rows = [_encode(self._cells(row)) for row in batch.original_rows(self.columns.names)]
        return _interleave(rows, self._added(answers), [self._line_end] * len(rows))

    def _cells(self, cells: Sequence[str]) -> str:
        return self._delimiter.join(self._quoted(self._escape(cell)) for cell in cells)

    def _quoted(self, cell: str) -> str:
        needs_quotes = self._delimiter in cell or '"' in cell or "\n" in cell or "\r" in cell
        return '"' + cell.replace('"', '""') + '"' if needs_quotes else cell

    def _text_cells(self, batch: LineBatch) -> list[bytes]:
        """Each line as a cell. Most are one as they stand."""
        lines, data = _split_lines(batch.data), np.frombuffer(batch.data, np.uint8)
        first_letters = data[batch.starts[:-1]] | 0x20  # in lower case
        for row in np.flatnonzero((first_letters < ord("a")) | (first_letters > ord("z"))).tolist():
            lines[row] = self._escape(lines[row].decode()).encode()
        needs_quotes = np.zeros(len(lines), bool)
        for mark in f'"\r{self._delimiter}'.encode():
            needs_quotes[
                np.searchsorted(batch.starts, np.flatnonzero(data == mark), "right") - 1
            ] = True
        for row in np.flatnonzero(needs_quotes).tolist():
            lines[row] = b'"%s"' % lines[row].replace(b'"', b'""')
        return lines

    def _added(self, answers: Answers) -> list[bytes]:
        """For each row, the cells that are added, with a delimiter before each."""
        request, delimiter = self.request, constant(self._delimiter)
        if request.multi_label:
            added = self._listed_labels(answers)
        else:
            if request.gives_score:
                pieces = [delimiter, numbers(answers.values, request.score_places)]
            else:
                labels = self._labels.take(answers.labels, axis=1)
                pieces = [labels, delimiter, decimals(answers.values, 4)]
            added = join([*pieces, mask(answers.is_last, END)]).split(END.tobytes())[:-1]
        for row in range(len(answers.explanations)):
            added[row] += _encode(self._cells(["", escape_formula(answers.phrases(row))]))
        for row in np.flatnonzero(answers.is_blank).tolist():
            added[row] = self._delimiter.encode() * len(self.names)
        return added

    def _listed_labels(self, answers: Answers) -> list[bytes]:
        """A row's labels share a cell, and so do their probabilities."""
        names = self.request.labels
        labels = [names[label] for label in answers.labels.tolist()]
        probabilities = [f"{probability:.4f}" for probability in answers.values.tolist()]
        spans = map(slice, answers.bounds[:-1].tolist(), answers.bounds[1:].tolist())
        rows = (
            ["", escape_formula(", ".join(labels[span])), ", ".join(probabilities[span])]
            for span in spans
        )
        return [_encode(self._cells(row)) for row in rows]


class SameTableWriter(CsvWriter):
    """Each row of a CSV, or of one of its relatives, as it came, and then its answer."""

    def header(self) -> bytes:
        assert self.columns.table
        mark = "\ufeff".encode()
        start = mark if self.columns.source.head.startswith(mark) else b""  # Excel needs it
        if not (record := self.columns.table.header_record):
            return start
        own = record.rstrip(b"\r\n")
        return start + own + _encode(self._cells(["", *self.names.values()])) + record[len(own) :]

    def format(self, batch: Any, answers: Answers) -> bytes:
        records = [record.encode() for record in batch.records]
        rows = [record.rstrip(b"\r\n") for record in records]
        line_ends = [record[len(row) :] for record, row in zip(records, rows, strict=True)]
        names = self.columns.names
        for row, width in enumerate(batch.widths):
            if width != len(names) or rows[row].endswith(b'" '):  # the answer would be misplaced
                (cells,) = batch.take([row]).original_rows(names)
                rows[row] = self._delimiter.join(map(self._quoted, cells)).encode()
        return _interleave(rows, self._added(answers), line_ends)


class JsonLinesWriter(Writer):
    """An object for each record: a table's own fields, then the answer's.

    A row of JSON keeps its bytes, and the answer goes in before its last brace.
    """

    def __init__(
        self, request: Fields, columns: TextColumns, fixed_by: Collection[str] | None = None
    ) -> None:
        super().__init__(request, columns, fixed_by)
        self._labels = strings([_to_json(label) for label in request.labels])
        self._own_keys = set(columns.names)  # those that an added field could be mistaken for

    def fields(self) -> list[str]:
        return typed_fields(self.request, COUNT_FIELDS if self.fixed_by is None else ())

    def for_batch(self, batch: Batch, listener: Listener) -> Writer:
        # Rows of JSON differ in their keys. If one row has a `label`, then a prediction under that
        # name in another row would pass for a true label.
        endings = (*self.names, *self.names.values())
        new = {key for key in batch.own_keys() - self._own_keys if key.endswith(endings)}
        if not new:
            return self
        writer = copy.copy(self)
        writer._own_keys = self._own_keys | new
        writer._avoid(writer._own_keys)
        for field, name in self.names.items():
            if name in new:
                listener.notice(
                    f"{self.columns.source.name}: only later rows have the key {name!r}. Earlier "
                    f"rows have the prediction under that key, and the rest under "
                    f"{writer.names[field]!r}."
                )
        return writer

    def format(self, batch: Batch, answers: Answers) -> bytes:
        keys = {field: _to_json(name) + ": " for field, name in self.names.items()}
        fields = self._fields(answers, keys)
        has_text = ~answers.is_blank[answers.rows]
        line_ends = mask(answers.is_last, constant("\n"))
        if not answers.explanations and not self.columns.is_table:
            opening = mask(answers.is_first, constant("{"))
            closing = mask(answers.is_last, constant("}"))
            return join([mask(has_text, stack([opening, fields, closing])), line_ends])

        comma = mask(answers.is_first, constant(", "))
        added = _split_lines(join([mask(has_text, stack([comma, fields])), line_ends]))
        for row, explanation in enumerate(answers.explanations):
            if added[row]:
                added[row] += _encode(f", {keys['explanation']}{_to_json(asdict(explanation))}")
        if not self.columns.is_table:
            return b"".join(b"{%s}\n" % line[2:] if line else b"\n" for line in added)
        objects = batch.json_lines(self.columns.names)
        no_answer = (
            f"{keys['score']}null"
            if "score" in keys
            else f'{keys["label"]}"", {keys["probability"]}null'
        )
        for row in np.flatnonzero(answers.is_blank).tolist():
            added[row] = b", " * (b'"' in objects.original(row)) + _encode(no_answer)
        return _insert_before_braces(objects, added)

    def _comparable(self, names: Collection[str]) -> set[str]:
        return set(names)

    def _fields(self, answers: Answers, keys: dict[str, str]) -> np.ndarray:
        """A byte column with a piece for each candidate. A record's pieces are its fields."""
        if self.request.gives_score:
            return stack(
                [constant(keys["score"]), numbers(answers.values, self.request.score_places)]
            )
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
        if "tokens" in keys:
            for name, counts in zip(COUNT_FIELDS, answers.token_counts(), strict=True):
                tail += [constant(", " + keys[name]), integers(counts[answers.rows])]
        return stack(
            [mask(answers.is_first, stack(head)), *item, mask(answers.is_last, stack(tail))]
        )


class JsonArrayWriter(JsonLinesWriter):
    """The same objects in one array."""

    separator = b",\n"
    footer = b"\n]\n"

    def header(self) -> bytes:
        return b"[\n"

    def format(self, batch: Batch, answers: Answers) -> bytes:
        return super().format(batch, answers)[:-1].replace(b"\n", self.separator)


def typed_fields(request: Fields, counts: Sequence[str] = ()) -> list[str]:
    """The fields that are added in JSON and Parquet, which can hold lists and objects."""
    lists = ["labels"] if request.multi_label or request.top_k else []
    answer = ["score"] if request.gives_score else ["label", "probability", *lists, *counts]
    return answer + ["explanation"] * request.explain


def _name_of(field: str, chosen: str | None, taken: Collection[str]) -> str:
    """A field's name by `--field`, or else with as many prefixes as it needs not to be taken."""
    if chosen:
        return chosen if field in ("label", "score") else f"{chosen}_{field}"
    while field in taken:
        field = f"predicted_{field}"
    return field


def _insert_before_braces(objects: LineBatch, insertions: list[bytes]) -> bytes:
    """The lines of JSON, with an insertion before the last brace of each."""
    data, view = objects.data, memoryview(objects.data)
    braces = objects.starts[1:] - 2
    for row in np.flatnonzero(np.frombuffer(data, np.uint8)[braces] != ord("}")).tolist():
        braces[row] = data.rfind(b"}", 0, braces[row])
    cuts = braces.tolist()
    parts = [view[start:stop] for start, stop in zip([0, *cuts], [*cuts, None], strict=True)]
    return _interleave(parts, [*insertions, b""])


def _interleave(*columns: Sequence[bytes | memoryview]) -> bytes:
    return b"".join(chain.from_iterable(zip(*columns, strict=True)))


def _split_lines(data: bytes) -> list[bytes]:
    return data.split(b"\n")[:-1]


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")


def _to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
