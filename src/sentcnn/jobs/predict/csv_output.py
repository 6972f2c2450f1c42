"""Answers as CSV: each text, or each row of a table, with its answer after it."""

import csv
import io
from collections.abc import Iterable, Iterator

from sentcnn.jobs.predict.answers import Answers, Request
from sentcnn.jobs.predict.blocks import Block, TableBlock
from sentcnn.jobs.predict.names import unused_name
from sentcnn.text.safe import escape_formula


class CsvOutput:
    def __init__(self, request: Request) -> None:
        self._request, self._labels = request, request.labels
        pairs = 1 if request.multi_label else request.most_candidates
        suffixes = ["", *(f"_{rank}" for rank in range(2, pairs + 1))]
        self._added = [name + suffix for suffix in suffixes for name in ("label", "probability")]
        if request.explain:
            self._added.append("phrases")

    def header(self, names: list[str]) -> bytes:
        taken = [name.strip().lower() for name in names]
        return _as_csv([names + [unused_name(name, taken) for name in self._added]])

    def format(self, block: Block, answers: Answers) -> bytes:
        rows = block.rows if isinstance(block, TableBlock) else [[text] for text in block.texts()]
        return _as_csv(row + added for row, added in zip(rows, self._cells(answers), strict=True))

    def _cells(self, answers: Answers) -> Iterator[list[str]]:
        """The cells that are added to each row."""
        labels = [self._labels[label] for label in answers.labels.tolist()]
        probabilities = [f"{probability:.4f}" for probability in answers.probabilities.tolist()]
        bounds = answers.bounds.tolist()
        for row, is_blank in enumerate(answers.is_blank.tolist()):
            if is_blank:
                yield [""] * len(self._added)
                continue
            span = slice(bounds[row], bounds[row + 1])
            if self._request.multi_label:
                cells = [", ".join(labels[span]), ", ".join(probabilities[span])]
            else:
                pairs = zip(labels[span], probabilities[span], strict=True)
                cells = [cell for pair in pairs for cell in pair]
            yield [*cells, answers.phrases(row)] if self._request.explain else cells


def _as_csv(rows: Iterable[list[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(escape_formula, row) for row in rows)
    return text.getvalue().encode(errors="replace")
