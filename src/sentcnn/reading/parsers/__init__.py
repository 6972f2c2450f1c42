"""Tells a source's format, and hands it to that format's parser, which gives `Records`."""

import re

from sentcnn.errors import SentCNNError
from sentcnn.reading.batches import Records, not_text
from sentcnn.reading.compression import COMPRESSIONS
from sentcnn.reading.layout import Layout
from sentcnn.reading.parsers.binary import ExcelRecords, ParquetRecords
from sentcnn.reading.parsers.delimited import read_lines
from sentcnn.reading.parsers.json_rows import (
    is_json_document,
    is_json_lines,
    read_json_document,
    read_json_lines,
)
from sentcnn.reading.source import PARQUET_START, ZIP_START, Source
from sentcnn.system.listener import Listener

# Formats that are not read, by how their first bytes match and by their suffixes.
OTHER_STARTS = {
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Office file",
    rb"(?s).{257}ustar[\0 ]": "a tar archive",
    rb"\x04\x22\x4d\x18|\xff\x06\0\0sNaPpY": "an LZ4 or Snappy file",
    rb"7z\xbc\xaf|Rar!\x1a": "a 7z or RAR archive",
    **{each.start: f"a {each.name} file inside another archive" for each in COMPRESSIONS},
    rb"ARROW1\0|\xff{4}": "an Arrow or Feather file",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"SQLite format 3\0": "an SQLite database",
    rb"%PDF-\d|\x89PNG|\xff\xd8\xff|GIF8[79]a": "a PDF or an image",
    rb"(?i)(?:\xef\xbb\xbf)?(?:\s*+%[^\n]*+)*+\s*+@relation\s": "a Weka ARFF file",
    rb"<\?xml ": "XML",
}
OTHER_SUFFIXES = {".yml": "YAML", ".yaml": "YAML", ".xml": "XML", ".spacy": "a spaCy DocBin"}


def read_records(source: Source, layout: Layout, listener: Listener) -> Records:
    """Start parsing `source`. Its contents tell the format, and its suffix settles doubts."""
    if source.head.startswith(ZIP_START):
        return ExcelRecords(source, listener)
    if source.head.startswith(PARQUET_START):
        return ParquetRecords(source, layout)
    check_is_text(source)
    if is_json_document(source.head_text(), source.suffix):
        return read_json_document(source, layout, listener)
    if is_json_lines(source.head_text(), source.suffix):
        return read_json_lines(source.line_batches(), source.name, layout, listener)
    return read_lines(source, layout, listener)


def check_is_text(source: Source) -> None:
    """Refuse a source in another format, whose bytes might otherwise pass for lines of text."""
    kinds = (kind for start, kind in OTHER_STARTS.items() if re.match(start, source.head))
    if kind := next(kinds, OTHER_SUFFIXES.get(source.suffix)):
        raise other_format(source.name, kind)
    if source.has_many_zeros():
        raise not_text(source.name, 1, source.encoding)


def other_format(name: str, kind: str) -> SentCNNError:
    return SentCNNError(
        f"{name} is {kind}, which sentcnn does not read. "
        "Unpack or convert it, for example to a CSV with the columns text and label."
    )
