"""Writes records and their answers as JSON Lines, or as a JSON array."""

import json
from collections.abc import Collection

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
