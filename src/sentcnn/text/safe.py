"""Keeping users' text as text, in a terminal or a spreadsheet."""

import re

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"\s*[=+\-@].|[\t\r]", re.DOTALL)
_NUMBER = re.compile(r"\s*[+-](\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?\s*")


def printable(text: str) -> str:
    """One line that cannot move the cursor: control characters become their escapes."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)


def escape_formula(cell: str) -> str:
    """A cell that no spreadsheet runs as a formula. Signed numbers stay as they are."""
    return "'" + cell if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
