"""Laying a table out as text of a given width, with no word broken."""

import sys
from collections.abc import Sequence
from itertools import zip_longest

from rich.cells import cell_len, chop_cells

from sentcnn.system.progress import can_draw_lines

GAP = "   "
TEXT_WIDTH = 20  # the least for the widest column, and for a run of a script without spaces

Cells = Sequence[str]


def table_lines(headers: Cells, rows: Sequence[Cells], width: int, *, must_fit: bool) -> list[str]:
    """Cells wrap at spaces. A table that is still too wide, and `must_fit`, becomes a list."""
    columns = list(zip(headers, *rows, strict=True))
    room = width - len(GAP) * (len(columns) - 1)
    widths = _column_widths(columns, room)
    if must_fit and sum(widths) > room:
        return _as_list(headers, rows, width)
    to_right = [at > 0 and _are_numbers(column[1:]) for at, column in enumerate(columns)]

    def row_lines(cells: Cells) -> list[str]:
        wrapped = map(_wrap_cell, cells, widths)
        return [
            GAP.join(map(_pad, line, widths, to_right)).rstrip()
            for line in zip_longest(*wrapped, fillvalue="")
        ]

    rule = ("─" if can_draw_lines(sys.stdout) else "-") * (sum(widths) + width - room)
    return [*row_lines(headers), rule, *(line for row in rows for line in row_lines(row))]


def _column_widths(columns: Sequence[Cells], room: int) -> list[int]:
    """Each column gets its longest word, and then the narrowest ones grow first."""
    wanted = [max(map(cell_len, column)) for column in columns]
    widths = [
        max((_unbroken_width(word) for cell in column for word in cell.split(" ")), default=0)
        for column in columns
    ]
    widest = wanted.index(max(wanted))
    widths[widest] = max(widths[widest], min(wanted[widest], TEXT_WIDTH))
    for _ in range(room - sum(widths)):
        if growing := [at for at, width in enumerate(widths) if width < wanted[at]]:
            widths[min(growing, key=widths.__getitem__)] += 1
    return widths


def _unbroken_width(word: str) -> int:
    width = cell_len(word)
    has_wide_characters = width > len(word)  # as in Chinese, where a line may end anywhere
    return min(width, TEXT_WIDTH) if has_wide_characters else width


def _as_list(headers: Cells, rows: Sequence[Cells], width: int) -> list[str]:
    """A line for each cell, and an empty line between rows."""
    lines = []
    for row in rows:
        for header, cell in zip(headers, row, strict=True):
            lines += wrap(f"{header}: {cell}", width) if cell else []
        lines.append("")
    return lines[:-1]


def wrap(text: str, width: int) -> list[str]:
    """Break at spaces only. A word that is wider than `width` gets a line to itself."""
    if cell_len(text) <= width:
        return [text]
    lines: list[str] = []
    for word in filter(None, text.split(" ")):
        if lines and cell_len(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def _wrap_cell(text: str, width: int) -> list[str]:
    """Only text without spaces, such as Chinese, can be wider than its column."""
    return [part for line in wrap(text, width) for part in chop_cells(line, width)] if text else []


def _pad(text: str, width: int, to_right: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if to_right else text + padding


def _are_numbers(cells: Cells) -> bool:
    return not any(cell.strip("0123456789+-±.,% s") for cell in cells)
