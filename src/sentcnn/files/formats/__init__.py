"""Tells a source's format, and hands it to that format's file, which gives `Records`."""

import re

from sentcnn.errors import SentCNNError
from sentcnn.files.batches import Records, not_text
from sentcnn.files.compression import COMPRESSIONS
from sentcnn.files.layout import Layout
from sentcnn.files.source import JSON_SUFFIXES, PARQUET_START, ZIP_START, Source
from sentcnn.system.listener import Listener

# The formats that are not read: a pattern for a file's first bytes, or else its suffix.
OTHER_FORMATS: dict[bytes | str, str] = {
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
    rb"WARC/\d\.\d+\r?\n": "a WARC or WET file",
    rb"(?s)ORC.{0,8}\0|Obj\x01": "an ORC or Avro file",
    ".yml": "YAML",
    ".yaml": "YAML",
    ".xml": "XML",
    ".spacy": "a spaCy DocBin",
    ".snappy": "a Snappy file",
    ".lz4": "an LZ4 file",
    ".deflate": "a Deflate file",
}


def read_records(source: Source, layout: Layout, listener: Listener) -> Records:
    """Start parsing `source`. Its contents tell the format, and its suffix settles doubts."""
    # Plain lines need none of these.
    from sentcnn.files.formats import delimited, excel, fasttext, json_rows, parquet

    if source.head.startswith(ZIP_START):
        return excel.read_excel(source, listener)
    if source.head.startswith(PARQUET_START) or source.suffix == ".parquet":
        return parquet.ParquetRecords(source, layout)
    check_is_text(source)
    if json_rows.is_json_document(source):
        return json_rows.read_json_document(source, layout, listener)
    if source.suffix in JSON_SUFFIXES or json_rows.is_json_lines(source.head_text()):
        return json_rows.read_json_lines(source, layout, listener)
    sample, lines = delimited.sample_lines(source)
    if any("__label__" in line for line in sample) and fasttext.is_fasttext(sample):
        return fasttext.read_fasttext(lines, source)
    return delimited.read_delimited(sample, lines, source, layout, listener)


def check_is_text(source: Source, only_binary: bool = False) -> None:
    """Refuse a source in another format, whose bytes might otherwise pass for lines of text.

    With `only_binary`, formats that are text, such as XML, may pass.
    """
    is_binary = source.is_binary()
    if only_binary and not is_binary and source.head[:100].isascii():
        return
    for sign, kind in OTHER_FORMATS.items():
        if sign == source.suffix or (isinstance(sign, bytes) and re.match(sign, source.head)):
            raise other_format(source.name, kind)
    if is_binary:
        raise not_text(source.name, 1, source.encoding)


def other_format(name: str, kind: str) -> SentCNNError:
    return SentCNNError(
        f"{name} is {kind}, which sentcnn does not read. "
        "Unpack or convert it, for example to a CSV with the columns text and label."
    )
