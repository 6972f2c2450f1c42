"""Tells a source's format, and hands it to that format's parser."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import PurePath
from tempfile import TemporaryFile
from typing import IO

from sentcnn.errors import SentCNNError
from sentcnn.reading.hints import most
from sentcnn.reading.layout import Layout
from sentcnn.reading.lines import decode_document, decode_lines, peek, preview
from sentcnn.reading.parsers.archive import member_blocks, only_member
from sentcnn.reading.parsers.delimited import read_delimited
from sentcnn.reading.parsers.excel import read_excel
from sentcnn.reading.parsers.fasttext import is_fasttext, read_fasttext
from sentcnn.reading.parsers.json_rows import is_json_document, read_json_document, read_json_lines
from sentcnn.reading.parsers.parquet import read_parquet
from sentcnn.reading.parsers.unsupported import refuse_unsupported
from sentcnn.reading.table import Table
from sentcnn.system.listener import Listener

ZIP_START = b"PK\x03\x04"
PARQUET_START = b"PAR1\x15"
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", *JSON_SUFFIXES)
JSON_OBJECT_START = re.compile(r'\s*\{\s*"')
SAMPLE_LINES = 200


def suffix_of(name: str) -> str:
    return PurePath(name.lower().removesuffix(".gz")).suffix


def open_table(blocks: Iterator[bytes], name: str, layout: Layout, listener: Listener) -> Table:
    """Start reading `blocks` as a table. The contents tell the format; the name settles doubts."""
    suffix = suffix_of(name)
    first, blocks = peek(blocks)
    if first.startswith(ZIP_START):
        file = _to_file(blocks)
        member = only_member(file, name)
        if member is None:
            return read_excel(file, name, listener)
        suffix = suffix_of(member)
        first, blocks = peek(member_blocks(file, member, name))
        if first.startswith(ZIP_START):
            return read_excel(_to_file(blocks), name, listener)
        if first.startswith(b"\x1f\x8b"):
            raise SentCNNError(f"{name} is a zip of a gzip file. Unpack the zip.")

    if first.startswith(PARQUET_START):
        return read_parquet(_to_file(blocks), name, layout.encoding)
    refuse_unsupported(first, suffix, name)
    if is_json_document(preview(first, name, layout.encoding), suffix):
        document = decode_document(blocks, name, layout.encoding)
        return read_json_document(document, layout, name, listener)

    lines = decode_lines(blocks, name, layout.encoding)
    head = list(islice(lines, SAMPLE_LINES))
    lines = chain(head, lines)
    sample = [line for line in head if line.strip()]
    if suffix in JSON_SUFFIXES or most(map(JSON_OBJECT_START.match, sample)):
        return read_json_lines(lines, layout, name, listener)
    if is_fasttext(sample):
        return read_fasttext(lines)
    return read_delimited(lines, sample, suffix, layout, name, listener)


def _to_file(blocks: Iterable[bytes]) -> IO[bytes]:
    """Zip and Parquet files are read from their end, which a pipe does not allow."""
    file = TemporaryFile()  # noqa: SIM115 (the parser closes it)
    file.writelines(blocks)
    return file
