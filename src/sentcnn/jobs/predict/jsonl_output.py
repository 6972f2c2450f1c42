"""Answers as JSON Lines. Every line is ASCII, so that nothing in it can act on a terminal."""

import json
import re
from collections.abc import Collection
from dataclasses import asdict

import numpy as np

from sentcnn.jobs.predict import columns
from sentcnn.jobs.predict.answers import Answers, Request
from sentcnn.jobs.predict.blocks import Block, TableBlock
from sentcnn.jobs.predict.columns import constant, only, stack
from sentcnn.jobs.predict.names import unused_name
from sentcnn.reading.lines import split_lines
from sentcnn.reading.table import JsonCells

_COUNTS = ("tokens", "known_tokens", "repaired_tokens")
FIELDS = ("label", "probability", "labels", *_COUNTS, "explanation")

_NEEDS_MENDING = re.compile(r"[^ -~]|NaN|Infinity")
_STRING_OR_FAULT = re.compile(r'"(?:[^"\\]++|\\.)*+"|NaN|-?Infinity|[\t\r\n]')
_UNPRINTABLE = re.compile(r"[^ -~]+")


class JsonLinesOutput:
    def __init__(self, request: Request) -> None:
        self._lists_labels = request.multi_label or bool(request.top_k)
        self._labels = columns.strings([json.dumps(label) for label in request.labels])

    def format(self, block: Block, answers: Answers) -> bytes:
        taken = block.taken_names if isinstance(block, TableBlock) else ()
        keys = {field: f'"{unused_name(field, taken)}": ' for field in FIELDS}
        fields = self._fields(answers, keys)
        has_text = ~answers.is_blank[answers.rows]
        line_ends = only(answers.is_last, constant("\n"))
        if not answers.explanations and not isinstance(block, TableBlock):
            opening = only(answers.is_first, constant("{"))
            closing = only(answers.is_last, constant("}"))
            return columns.join([only(has_text, stack([opening, fields, closing])), line_ends])

        added = split_lines(columns.join([only(has_text, fields), line_ends]))
        for row, explanation in enumerate(answers.explanations):
            if added[row]:
                added[row] += f", {keys['explanation']}{json.dumps(asdict(explanation))}"
        if isinstance(block, TableBlock):
            no_answer = f'{keys["label"]}"", {keys["probability"]}null'
            records = zip(_own_fields(block), added, strict=True)
            added = [", ".join(filter(None, [own, answer or no_answer])) for own, answer in records]
        return "".join("{" + line + "}\n" if line else "\n" for line in added).encode()

    def _fields(self, answers: Answers, keys: dict[str, str]) -> np.ndarray:
        """A column with a piece for each candidate. A row's pieces, joined, are its fields."""
        label = self._labels.take(answers.labels, axis=1)
        probability = columns.decimals(answers.probabilities, 6, trim_zeros=True)
        head = [constant(keys["label"]), label, constant(", " + keys["probability"]), probability]
        item, tail = [], []
        if self._lists_labels:
            head.append(constant(f", {keys['labels']}["))
            entry = [constant('{"label": '), label, constant(', "probability": '), probability]
            comma = only(~answers.is_first, constant(", "))
            item.append(only(answers.given, stack([comma, *entry, constant("}")])))
            tail.append(constant("]"))
        for name, counts in zip(_COUNTS, answers.token_counts(), strict=True):
            tail += [constant(", " + keys[name]), columns.integers(counts[answers.rows])]
        return stack(
            [only(answers.is_first, stack(head)), *item, only(answers.is_last, stack(tail))]
        )


def _own_fields(block: TableBlock) -> list[str]:
    """Each row of a table as a JSON object, without its braces."""
    names = _distinct_names(block.table.names)
    objects = []
    for row in block.rows:
        if isinstance(row, JsonCells):  # as it was written: parsing would change 1e400, or 0.10
            objects.append(_strict_json(row.line))
        else:
            objects.append(json.dumps(dict(zip(names, row, strict=True))))
    return [text.strip()[1:-1].strip() for text in objects]


def _distinct_names(names: Collection[str]) -> list[str]:
    """Spreadsheets allow two columns of one name; an object does not."""
    distinct: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        distinct[f"{name} ({number})" if name in distinct else name] = None
    return list(distinct)


def _strict_json(text: str) -> str:
    """JSON that Python accepts, as valid JSON in printable ASCII. NaN and Infinity become null."""

    def mend(found: re.Match[str]) -> str:
        if found[0].startswith('"'):
            return _UNPRINTABLE.sub(lambda run: json.dumps(run[0])[1:-1], found[0])
        return " " if found[0].isspace() else "null"

    return _STRING_OR_FAULT.sub(mend, text) if _NEEDS_MENDING.search(text) else text
