"""Escapes that keep users' text from acting on a terminal or a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Iterable

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"\s*[=+\-@].", re.DOTALL)
_NUMBER = re.compile(r"\s*[+-](\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?\s*")


def printable(text: str) -> str:
    """One line that cannot move the cursor: control characters become their escapes."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)


def printable_json(lines: str) -> str:
    """Lines of JSON in printable ASCII, with the same values."""

    def escape(token: re.Match[str]) -> str:
        if not token[0].startswith('"'):
            return " "  # white space between values
        return re.sub(r"[^ -~]+", lambda run: json.dumps(run[0])[1:-1], token[0])

    return re.sub(r'"(?:[^"\\]++|\\.)*+"|[\t\r]', escape, lines)


def escape_formula(cell: str) -> str:
    """A cell that no spreadsheet runs as a formula. Signed numbers stay as they are."""
    could_run = _FORMULA.match(cell) or cell.startswith(("\t", "\r"))
    return "'" + cell if could_run and not _NUMBER.fullmatch(cell) else cell


def unescape_formula(cell: str) -> str:
    """A cell without the apostrophe that `escape_formula` puts before a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def safe_csv(rows: Iterable[Iterable[str]], delimiter: str = ",") -> bytes:
    """The rows as CSV in UTF-8, with every formula escaped."""
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(map(escape_formula, row) for row in rows)
    return text.getvalue().encode(errors="replace")
