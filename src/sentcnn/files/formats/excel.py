"""Excel workbooks, through openpyxl."""

import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

from sentcnn.errors import SentCNNError, import_extra
from sentcnn.files.batches import CellBatch, Records, in_groups, to_cell
from sentcnn.files.source import Source, check_size
from sentcnn.system.listener import Listener

CONTROL_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f])_")  # how Excel spells a control character


def read_excel(source: Source, listener: Listener) -> Records:
    """The rows of the fullest visible sheet."""
    rows = _sheet_rows(source, listener)
    groups = in_groups(rows, lambda row: len(row[1]) + sum(map(len, row[1])))
    unzipped = (zip(*group, strict=True) for group in groups)
    return Records("Excel", (CellBatch(lines, cells) for lines, cells in unzipped))


def _sheet_rows(source: Source, listener: Listener) -> Iterator[tuple[int, list[str]]]:
    openpyxl = import_extra("openpyxl", "tables")
    file = source.seekable_file()
    try:
        check_size(source.name, sum(part.file_size for part in zipfile.ZipFile(file).infolist()))
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        for sheet in book:
            sheet.reset_dimensions()  # some writers understate them, which would lose rows
        sheets = [s for s in book if s.sheet_state == "visible" and _fullness(s)]
        sheets.sort(key=_fullness, reverse=True)  # not a cover sheet, or a list of the labels
        if len(sheets) > 1:
            listener.notice(f"{source.name}: read only sheet {sheets[0].title!r} of {len(sheets)}")
        for number, values in enumerate(sheets[0].values if sheets else [], 1):
            yield number, [_unescape(to_cell(value)) for value in values] or [""]
    except SentCNNError:
        raise
    except Exception as error:  # a damaged workbook raises many kinds
        raise SentCNNError(
            f"{source.name} is not a readable .xlsx workbook. Save it again, as .xlsx or CSV."
        ) from error


def _fullness(sheet: Any) -> int:
    return sum(value is not None for row in islice(sheet.values, 200) for value in row)


def _unescape(cell: str) -> str:
    if "_x00" not in cell:
        return cell
    cell = CONTROL_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), cell)
    return cell.replace("\r\n", "\n").replace("\r", "\n")
