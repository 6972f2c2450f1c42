"""Excel workbooks (.xlsx), through openpyxl."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

from sentcnn.errors import SentCNNError, import_extra
from sentcnn.reading.table import Row, Table, to_cell
from sentcnn.system.listener import Listener

CONTROL_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f])_")  # how Excel spells a control character


def read_excel(file: IO[bytes], name: str, listener: Listener) -> Table:
    """The fullest visible sheet. `file` is closed once the rows have been read."""
    return Table("Excel", _rows(file, name, listener))


def _rows(file: IO[bytes], name: str, listener: Listener) -> Iterator[Row]:
    with file:
        openpyxl = import_extra("openpyxl", "tables")
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            for sheet in book:
                sheet.reset_dimensions()  # some writers understate them, which would lose rows
            sheets = [s for s in book if s.sheet_state == "visible" and _fullness(s)]
            sheets.sort(key=_fullness, reverse=True)  # not a cover sheet, or a list of the labels
            if len(sheets) > 1:
                listener.notice(f"{name}: read only sheet {sheets[0].title!r} of {len(sheets)}")
            for number, values in enumerate(sheets[0].values if sheets else [], 1):
                yield number, [_unescape(to_cell(value)) for value in values] or [""]
        except Exception as error:  # a damaged workbook raises all sorts
            raise SentCNNError(
                f"{name} is not a readable .xlsx workbook. Save it again, as .xlsx or CSV."
            ) from error


def _fullness(sheet: Any) -> int:
    return sum(value is not None for row in islice(sheet.values, 200) for value in row)


def _unescape(cell: str) -> str:
    if "_x00" not in cell:
        return cell
    cell = CONTROL_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), cell)
    return cell.replace("\r\n", "\n").replace("\r", "\n")
