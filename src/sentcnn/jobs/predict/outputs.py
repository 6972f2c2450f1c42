"""Answers as TSV, JSON Lines or CSV. docs/predicting.md gives each layout."""

import csv
import io
import json
from collections.abc import Callable, Collection, Iterable
from dataclasses import asdict
from typing import Any

from sentcnn.jobs.predict.answers import NO_LABEL, Answers, Request
from sentcnn.text.safe import escape_formula, printable


def _phrases(answers: Answers, row: int) -> str:
    deciding = answers.explanations[row].deciding()
    return printable("; ".join(f"{each.text} ({each.contribution:+.2f})" for each in deciding))


def _unused(name: str, taken: Collection[str]) -> str:
    """A name for an added field that overwrites none of the input's."""
    while name in taken:
        name = f"predicted_{name}"
    return name


class Tsv:
    def __init__(self, request: Request, highlight: Callable[[str], str] | None) -> None:
        """With `highlight`, as for a terminal, an explanation is the whole text, marked."""
        self._request, self._highlight = request, highlight
        self._labels = [
            escape_formula(printable(label)) for label in request.predictor.model.labels
        ] + [""]

    def __call__(self, answers: Answers) -> str:
        labels = self._labels
        if self._request.ranks == 1:  # the usual case, several times quicker
            pairs = zip(answers.columns.tolist(), answers.probabilities.tolist(), strict=True)
            lines = [f"{labels[column]}\t{probability:.4f}" for column, probability in pairs]
        else:
            lines = [
                "\t".join(f"{labels[column]}\t{probability:.4f}" for column, probability in choices)
                for choices in map(answers.choices, range(len(answers.texts)))
            ]
        if self._request.explain:
            lines = [f"{line}\t{self._explanation(answers, row)}" for row, line in enumerate(lines)]
        for row in answers.blank:
            lines[row] = ""
        return "\n".join(lines) + "\n"

    def _explanation(self, answers: Answers, row: int) -> str:
        if self._highlight is None:
            return escape_formula(_phrases(answers, row))
        parts = answers.explanations[row].mark(answers.texts[row])
        return "".join(
            self._highlight(printable(part)) if phrase else printable(part)
            for part, phrase in parts
        )


class JsonLines:
    def __init__(self, request: Request) -> None:
        self._request, self._labels = request, [*request.predictor.model.labels, ""]

    def __call__(self, answers: Answers, records: list[dict[str, Any]] | None = None) -> str:
        """A line for each answer, added to its record where the input is a table."""
        lines = []
        for row in range(len(answers.texts)):
            record = {} if records is None else dict(records[row])
            fields = self._fields(answers, row)
            record |= {_unused(name, record): value for name, value in fields.items()}
            blank = records is None and row in answers.blank
            lines.append("" if blank else json.dumps(record))  # escapes keep it ASCII and one line
        return "\n".join(lines) + "\n"

    def _fields(self, answers: Answers, row: int) -> dict[str, Any]:
        if row in answers.blank:
            return {"label": "", "probability": None}
        choices = answers.choices(row)
        ranked = [{"label": self._labels[c], "probability": round(p, 6)} for c, p in choices]
        fields: dict[str, Any] = dict(ranked[0])
        if self._request.multi_label or self._request.top_k:
            fields["labels"] = [
                each for each, (c, _) in zip(ranked, choices, strict=True) if c != NO_LABEL
            ]
        fields["tokens"], fields["known_tokens"] = answers.token_counts(row)
        if self._request.explain:
            fields["explanation"] = asdict(answers.explanations[row])
        return fields


class Csv:
    def __init__(self, request: Request) -> None:
        self._request, self._labels = request, [*request.predictor.model.labels, ""]
        ranks = 1 if request.multi_label else request.ranks
        suffixes = ["", *(f"_{rank}" for rank in range(2, ranks + 1))]
        self._added = [name + suffix for suffix in suffixes for name in ("label", "probability")]
        self._added += ["phrases"] * request.explain

    def header(self, names: list[str]) -> str:
        taken = [name.strip().lower() for name in names]
        return self._write([names + [_unused(name, taken) for name in self._added]])

    def __call__(self, answers: Answers, rows: list[list[str]]) -> str:
        return self._write(cells + self._cells(answers, row) for row, cells in enumerate(rows))

    def _cells(self, answers: Answers, row: int) -> list[str]:
        if row in answers.blank:
            return [""] * len(self._added)
        pairs = [(self._labels[column], f"{p:.4f}") for column, p in answers.choices(row)]
        if self._request.multi_label:
            cells = [", ".join(column) for column in zip(*pairs, strict=True)]
        else:
            cells = [cell for pair in pairs for cell in pair]
        return [*cells, _phrases(answers, row)] if self._request.explain else cells

    @staticmethod
    def _write(rows: Iterable[list[str]]) -> str:
        text = io.StringIO()
        csv.writer(text).writerows([escape_formula(cell) for cell in row] for row in rows)
        return text.getvalue()
