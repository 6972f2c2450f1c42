"""Answers as tab-separated labels and probabilities."""

from collections.abc import Callable

from sentcnn.jobs.predict import columns
from sentcnn.jobs.predict.answers import Answers, Request
from sentcnn.jobs.predict.blocks import Block
from sentcnn.reading.lines import split_lines
from sentcnn.text.safe import escape_formula, printable


class TsvOutput:
    def __init__(self, request: Request, highlight: Callable[[str], str] | None) -> None:
        """With `highlight`, as for a terminal, an explanation is the whole text, marked."""
        self._highlight = highlight
        cells = [escape_formula(printable(label)) + "\t" for label in request.labels]
        self._labels = columns.strings(cells)
        self._endings = columns.strings(["\t", "\n"])

    def format(self, block: Block, answers: Answers) -> bytes:
        labels = self._labels.take(answers.labels, axis=1)
        pairs = columns.stack([labels, columns.decimals(answers.probabilities, 4)])
        endings = self._endings.take(answers.is_last, axis=1)
        has_text = ~answers.is_blank[answers.rows]
        lines = columns.join(
            [columns.only(has_text, pairs), columns.only(has_text | answers.is_last, endings)]
        )
        return self._add_explanations(lines, block, answers) if answers.explanations else lines

    def _add_explanations(self, lines: bytes, block: Block, answers: Answers) -> bytes:
        explained = [
            f"{line}\t{self._explanation(answers, row, text)}\n" if line else "\n"
            for row, (line, text) in enumerate(zip(split_lines(lines), block.texts(), strict=True))
        ]
        return "".join(explained).encode(errors="replace")

    def _explanation(self, answers: Answers, row: int, text: str) -> str:
        if self._highlight is None:
            return escape_formula(answers.phrases(row))
        return "".join(
            self._highlight(printable(part)) if phrase else printable(part)
            for part, phrase in answers.explanations[row].mark(text)
        )
