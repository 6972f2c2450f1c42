"""The output formats. A writer turns one file's records and their answers into bytes."""

import copy
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from dataclasses import asdict

import numpy as np

from sentcnn.jobs.predict.answers import Answers, Request
from sentcnn.jobs.predict.byte_columns import (
    constant,
    decimals,
    integers,
    join,
    mask,
    stack,
    strings,
)
from sentcnn.reading.batches import Batch
from sentcnn.reading.texts import TextColumns
from sentcnn.system.escaping import escape_formula, printable, safe_csv
from sentcnn.system.listener import Listener

COUNT_FIELDS = ("tokens", "known_tokens", "repaired_tokens")
JSON_FIELDS = ("label", "probability", "labels", *COUNT_FIELDS, "explanation")

_NEEDS_MENDING = re.compile(r"[^ -~]|NaN|Infinity")
_STRING_OR_FAULT = re.compile(r'"(?:[^"\\]++|\\.)*+"|NaN|-?Infinity|[\t\r\n]')
_UNPRINTABLE = re.compile(r"[^ -~]+")


class Writer(ABC):
    """It never changes, so threads may share one."""

    def __init__(self, request: Request, columns: TextColumns) -> None:
        self.request, self.columns = request, columns

    def header(self) -> bytes:
        """What comes before the first record."""
        return b""

    def for_batch(self, batch: Batch, listener: Listener) -> "Writer":
        """The writer for `batch` and those after it. Call it with a file's batches in order."""
        return self

    @abstractmethod
    def format(self, batch: Batch, answers: Answers) -> bytes:
        """The output for each record of `batch`."""


class TsvWriter(Writer):
    """Only the answers: labels and probabilities, with tabs between."""

    def __init__(
        self, request: Request, columns: TextColumns, highlight: Callable[[str], str] | None = None
    ) -> None:
        """With `highlight`, as for a terminal, an explanation is the whole text, marked."""
        super().__init__(request, columns)
        self._highlight = highlight
        self._labels = strings([escape_formula(printable(each)) + "\t" for each in request.labels])
        self._endings = strings(["\t", "\n"])

    def format(self, batch: Batch, answers: Answers) -> bytes:
        labels = self._labels.take(answers.labels, axis=1)
        pairs = stack([labels, decimals(answers.probabilities, 4)])
        has_text, is_last = ~answers.is_blank[answers.rows], answers.is_last
        endings = self._endings.take(is_last, axis=1)
        lines = join([mask(has_text, pairs), mask(has_text | is_last, endings)])
        if not answers.explanations:
            return lines
        rows = enumerate(zip(_split_lines(lines), self.columns.texts(batch), strict=True))
        explained = (
            f"{line}\t{self._explanation(answers, row, text)}\n" if line else "\n"
            for row, (line, text) in rows
        )
        return "".join(explained).encode(errors="replace")

    def _explanation(self, answers: Answers, row: int, text: str) -> str:
        if self._highlight is None:
            return escape_formula(answers.phrases(row))
        return "".join(
            self._highlight(printable(part)) if phrase else printable(part)
            for part, phrase in answers.explanations[row].mark(text)
        )


class CsvWriter(Writer):
    """Each text, or each row of a table, with its answer after it."""

    def __init__(self, request: Request, columns: TextColumns) -> None:
        super().__init__(request, columns)
        self._labels = request.labels
        pairs = 1 if request.multi_label else request.max_candidates
        suffixes = ["", *(f"_{rank}" for rank in range(2, pairs + 1))]
        self._added = [name + suffix for suffix in suffixes for name in ("label", "probability")]
        if request.explain:
            self._added.append("phrases")

    def header(self) -> bytes:
        names = self.columns.names
        taken = [name.strip().lower() for name in names]
        return safe_csv([names + [_unused_name(name, taken) for name in self._added]])

    def format(self, batch: Batch, answers: Answers) -> bytes:
        rows = zip(batch.original_rows(self.columns.names), self._cells(answers), strict=True)
        return safe_csv(own + added for own, added in rows)

    def _cells(self, answers: Answers) -> Iterator[list[str]]:
        """The cells that are added to each row."""
        labels = [self._labels[label] for label in answers.labels.tolist()]
        probabilities = [f"{probability:.4f}" for probability in answers.probabilities.tolist()]
        bounds, multi_label = answers.bounds.tolist(), self.request.multi_label
        for row, is_blank in enumerate(answers.is_blank.tolist()):
            if is_blank:
                yield [""] * len(self._added)
                continue
            span = slice(bounds[row], bounds[row + 1])
            if multi_label:
                cells = [", ".join(labels[span]), ", ".join(probabilities[span])]
            else:
                pairs = zip(labels[span], probabilities[span], strict=True)
                cells = [cell for pair in pairs for cell in pair]
            yield [*cells, answers.phrases(row)] if answers.explanations else cells


class JsonLinesWriter(Writer):
    """An object for each record: a table's own fields, then the answer's.

    Every line is ASCII, so that nothing in it can act on a terminal.
    """

    def __init__(self, request: Request, columns: TextColumns) -> None:
        super().__init__(request, columns)
        self._labels = strings([json.dumps(label) for label in request.labels])
        self._taken = _clashing(columns.names)  # the names that the added fields must avoid

    def for_batch(self, batch: Batch, listener: Listener) -> Writer:
        # Rows of JSON differ in their keys. If one row has a `label`, then a prediction under that
        # name in another row would pass for a true label.
        new = _clashing(batch.own_keys()) - self._taken
        if not new:
            return self
        if late := sorted(new.intersection(JSON_FIELDS)):
            listener.notice(
                f"{self.columns.file}: only later rows have the key {late[0]!r}. Earlier rows have "
                f"the prediction under that key, and the rest under 'predicted_{late[0]}'."
            )
        writer = copy.copy(self)
        writer._taken = self._taken | new
        return writer

    def format(self, batch: Batch, answers: Answers) -> bytes:
        keys = {field: f'"{_unused_name(field, self._taken)}": ' for field in JSON_FIELDS}
        fields = self._fields(answers, keys)
        has_text = ~answers.is_blank[answers.rows]
        line_ends = mask(answers.is_last, constant("\n"))
        if not answers.explanations and not self.columns.is_table:
            opening = mask(answers.is_first, constant("{"))
            closing = mask(answers.is_last, constant("}"))
            return join([mask(has_text, stack([opening, fields, closing])), line_ends])

        added = _split_lines(join([mask(has_text, fields), line_ends]))
        for row, explanation in enumerate(answers.explanations):
            if added[row]:
                added[row] += f", {keys['explanation']}{json.dumps(asdict(explanation))}"
        if self.columns.is_table:
            no_answer = f'{keys["label"]}"", {keys["probability"]}null'
            objects = map(_strict_json, batch.json_objects(self.columns.names))
            records = zip((text.strip()[1:-1].strip() for text in objects), added, strict=True)
            added = [", ".join(filter(None, [own, answer or no_answer])) for own, answer in records]
        return "".join("{" + line + "}\n" if line else "\n" for line in added).encode()

    def _fields(self, answers: Answers, keys: dict[str, str]) -> np.ndarray:
        """A byte column with a piece for each candidate. A record's pieces are its fields."""
        label = self._labels.take(answers.labels, axis=1)
        probability = decimals(answers.probabilities, 6, trim_zeros=True)
        head = [constant(keys["label"]), label, constant(", " + keys["probability"]), probability]
        item, tail = [], []
        if self.request.multi_label or self.request.top_k:
            head.append(constant(f", {keys['labels']}["))
            entry = [constant('{"label": '), label, constant(', "probability": '), probability]
            comma = mask(~answers.is_first, constant(", "))
            item.append(mask(answers.given, stack([comma, *entry, constant("}")])))
            tail.append(constant("]"))
        for name, counts in zip(COUNT_FIELDS, answers.token_counts(), strict=True):
            tail += [constant(", " + keys[name]), integers(counts[answers.rows])]
        return stack(
            [mask(answers.is_first, stack(head)), *item, mask(answers.is_last, stack(tail))]
        )


def _unused_name(name: str, taken: Collection[str]) -> str:
    """`name`, with as many prefixes as it needs to differ from all that are taken."""
    while name in taken:
        name = f"predicted_{name}"
    return name


def _clashing(names: Collection[str]) -> set[str]:
    """Those of `names` that an added field of JSON could have, with or without prefixes."""
    return {name for name in names if name.endswith(JSON_FIELDS)}


def _split_lines(data: bytes) -> list[str]:
    return data.decode().split("\n")[:-1]


def _strict_json(text: str) -> str:
    """JSON that Python accepts, as valid JSON in printable ASCII. NaN and Infinity become null."""

    def mend(found: re.Match[str]) -> str:
        if found[0].startswith('"'):
            return _UNPRINTABLE.sub(lambda run: json.dumps(run[0])[1:-1], found[0])
        return " " if found[0].isspace() else "null"

    return _STRING_OR_FAULT.sub(mend, text) if _NEEDS_MENDING.search(text) else text
