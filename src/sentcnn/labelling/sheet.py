"""The CSV of answers. It is a run's only state, and its user may edit it between runs.

Rows are only ever added, each as soon as it is known, and in the columns that the file now has.
"""

import codecs
import csv
import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from sentcnn.errors import SentCNNError
from sentcnn.files.layout import REVIEW_COLUMNS, review_name
from sentcnn.system.escaping import safe_csv, unescape_formula
from sentcnn.system.files import naming_write_errors
from sentcnn.system.listener import Listener

COLUMNS = (*REVIEW_COLUMNS, "labelled_by")
NEEDED = {"text", "label", "old_label", "suggested", "labelled_by"}

Row = dict[str, str]  # a cell for each of COLUMNS


def as_row(names: Iterable[str], cells: Iterable[str]) -> Row:
    pairs = zip(map(review_name, names), cells, strict=False)
    return dict.fromkeys(COLUMNS, "") | {n: unescape_formula(cell.strip()) for n, cell in pairs}


@contextmanager
def only_writer(path: Path) -> Iterator[None]:
    """The system frees this lock when the process ends, however it does."""
    real = path.resolve()
    lock = FileLock(real.with_name(f".{real.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise SentCNNError(f"another run is writing to {path}. Wait for it to end.") from None
    try:
        yield
    finally:
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


class Sheet:
    """`rows` are those that the file had. `texts` are all that this run might add to it."""

    def __init__(
        self, path: Path, signature: str, texts: Sequence[str], listener: Listener
    ) -> None:
        self._path, self._signature = path, signature
        self._names, self._delimiter = list(COLUMNS), ","
        self._lead = codecs.BOM_UTF8 + safe_csv([COLUMNS])  # what the next row must follow
        self.rows: list[Row] = []
        data = path.read_bytes() if path.exists() else b""
        if data and (torn := self._read(data, texts)):
            listener.notice(f"{path}: removed the last row, which was only partly written")
            os.truncate(path, len(data) - torn)
        if data:  # a file that cannot be added to must fail before an answer is paid for
            path.open("ab").close()

    def add(self, row: Row) -> None:
        cells = [row.get(review_name(name), "") for name in self._names]
        with naming_write_errors(self._path), self._path.open("ab") as file:
            file.write(self._lead + safe_csv([cells], self._delimiter))
            file.flush()
            os.fsync(file.fileno())
        self._lead = b""

    def _read(self, data: bytes, texts: Sequence[str]) -> int:
        """Take in the file, and return how many bytes at its end are a torn row."""
        lines = list(io.StringIO(data.decode("utf-8-sig", "surrogateescape"), newline="")) or [""]
        self._delimiter = max(",;\t", key=lines[0].count)
        csv.field_size_limit(max(csv.field_size_limit(), len(data)))
        reader = csv.reader(lines, delimiter=self._delimiter)
        records = [(cells, reader.line_num) for cells in reader]  # each with its last line
        self._names = records[0][0]
        if missing := NEEDED.difference(map(review_name, self._names)):
            raise SentCNNError(
                f"{self._path} exists, and has no column {min(missing)!r}. "
                "Name a new file, or one that `label` wrote, in UTF-8 and with all its columns."
            )
        if len(records) > 1 and self._is_torn(records[-1][0], lines[records[-2][1] :], texts):
            records.pop()
        lines, torn = lines[: records[-1][1]], "".join(lines[records[-1][1] :])
        self._check(lines)
        self._lead = b"" if lines[-1].endswith(("\r", "\n")) else b"\r\n"
        self.rows = [as_row(self._names, cells) for cells, _ in records[1:]]
        others = {row["labelled_by"] for row in self.rows if not row["old_label"]}
        if others := others - {"", self._signature}:
            raise SentCNNError(
                f"{self._path} was labelled by {min(others)!r}, and this run is "
                f"{self._signature!r}: the model, --labels, --instructions or --multi-label has "
                "changed. Change it back, or name a new file with -o."
            )
        return len(torn.encode(errors="surrogateescape"))

    def _is_torn(self, cells: list[str], lines: list[str], texts: Sequence[str]) -> bool:
        """Whether the last record is the start of a row of ours. Some editors leave a whole row
        with no line break, and a person may have typed in a short one."""
        if lines[-1].endswith(("\r", "\n")) and "".join(lines).count('"') % 2 == 0:
            return False
        row = as_row(self._names, (re.sub("[\udc80-\udcff]", "", cell) for cell in cells))
        by, start = row["labelled_by"], row["text"].lstrip("'")
        is_cut = len(cells) < len(self._names) or (by != "" and self._signature[:-1].startswith(by))
        return is_cut and any(text.lstrip("'").startswith(start) for text in texts)

    def _check(self, lines: list[str]) -> None:
        """Rows that were added after a fault could not be read back."""
        for number, line in enumerate(lines, 1):
            if re.search("[\udc80-\udcff]", line):
                raise SentCNNError(
                    f"{self._path}, line {number}: not UTF-8. Save the file as CSV UTF-8."
                )
        reader = csv.reader(lines, delimiter=self._delimiter, strict=True)
        try:
            list(reader)
        except csv.Error as error:
            raise SentCNNError(
                f"{self._path}, line {reader.line_num}: not valid CSV ({error}). Close each quote."
            ) from None
