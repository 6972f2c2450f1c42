"""Formats that are not read. Each is refused by name, with a way to convert it."""

import re

from sentcnn.errors import SentCNNError

UNPACK = "Unpack it, and name the files or the folder to read."
AS_CSV = "Write its examples as a CSV with the columns text and label."

# What the first bytes match, what such a file is, and the remedy.
SIGNATURES = (
    (rb"\xd0\xcf\x11\xe0", "an old or encrypted Office file", "Save it as .xlsx or CSV."),
    (rb"(?s).{257}ustar[\0 ]", "a tar archive", UNPACK),
    (rb"BZh\d1AY&SY", "a bzip2 archive", UNPACK),
    (rb"\xfd7zXZ\0", "an xz archive", UNPACK),
    (rb"\x28\xb5\x2f\xfd", "a Zstandard archive", UNPACK),
    (rb"7z\xbc\xaf|Rar!\x1a", "a 7z or RAR archive", UNPACK),
    (rb"ARROW1\0|\xff{4}", "an Arrow or Feather file", "Save it with to_parquet() or to_csv()."),
    (rb"\x80[\x02-\x05]", "a Python pickle", "Load it in Python, and save it with to_csv()."),
    (rb"SQLite format 3\0", "an SQLite database", "Export the table as CSV."),
    (rb"%PDF-\d|\x89PNG|\xff\xd8\xff|GIF8[79]a", "a PDF or an image", "Give files of text."),
    (
        rb"(?i)(?:\xef\xbb\xbf)?(?:\s*+%[^\n]*+)*+\s*+@relation\s",
        "a Weka ARFF file",
        "Load it with the liac-arff package, and write its rows as CSV.",
    ),
)
XML = "XML", 'Convert it: pandas.read_xml(FILE).to_csv("new.csv", index=False)'
SUFFIXES = {
    ".yml": ("YAML", AS_CSV),
    ".yaml": ("YAML", AS_CSV),
    ".xml": XML,
    ".spacy": ("a spaCy DocBin", 'Write {"text": doc.text, "cats": doc.cats} on a line for each.'),
}


def refuse_unsupported(first_block: bytes, suffix: str, name: str) -> None:
    for signature, kind, remedy in SIGNATURES:
        if re.match(signature, first_block):
            raise SentCNNError(f"{name} is {kind}, which sentcnn does not read. {remedy}")
    if first_block.startswith(b"<?xml ") or suffix in SUFFIXES:
        kind, remedy = SUFFIXES.get(suffix, XML)
        raise SentCNNError(f"{name} is {kind}, which sentcnn does not read. {remedy}")
