"""Reads a folder that holds one file a class, one text a line."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from sentcnn.errors import SentCNNError
from sentcnn.reading.examples import Examples
from sentcnn.reading.labels import resolve_labels
from sentcnn.reading.lines import check_length, decode_lines, read_blocks
from sentcnn.system.listener import Listener

NOT_CLASSES = ("readme", "license", "licence", "thumbs.db", "desktop.ini")
TABLE_SUFFIXES = {"csv", "tsv", "json", "jsonl", "xlsx", "parquet"}
SPLITS = {"train", "dev", "valid", "test"}


def read_folder(
    folder: Path, encoding: str | None, known_labels: Sequence[str], listener: Listener
) -> Examples:
    files = _class_files(folder, listener)
    classes = resolve_labels(Counter(files.values()), None, known_labels, str(folder), listener)
    examples = Examples([], [])
    for path, label in files.items():
        lines = enumerate(decode_lines(read_blocks(path), str(path), encoding), 1)
        texts = [check_length(text, str(path), n) for n, line in lines if (text := line.strip())]
        if not texts:
            raise SentCNNError(f"{path} has no text. Write one text on each line, or remove it.")
        examples.texts.extend(texts)
        examples.labels.extend([classes[label]] * len(texts))
    return examples


def _class_files(folder: Path, listener: Listener) -> dict[Path, str]:
    """Each file's label is the part of its name that the others lack."""
    parts = {}
    for path in sorted(folder.glob("[!.]*")):
        if path.name.lower().startswith(NOT_CLASSES):
            listener.notice(f"{folder}: skipped {path.name}")
        else:
            parts[path] = path.name.removesuffix(".gz").removesuffix(".txt").split(".")
    if not parts:
        raise SentCNNError(f"{folder} has no files. Give it one a class: pos.txt, neg.txt.")
    shared = set.intersection(*map(set, parts.values()))
    labels = {}
    for path, words in parts.items():
        own = [word for word in words if word not in shared] or words[-1:]
        if path.is_dir() or words[-1].lower() in TABLE_SUFFIXES or SPLITS.intersection(own):
            raise SentCNNError(
                f"{folder} should hold one text file a class (pos.txt, neg.txt), but it holds "
                f"{path.name}. Move that away, or give the path of one labelled file."
            )
        labels[path] = ".".join(own)
    listener.notice(f"{folder}: one file a class; labels from the names of {len(labels):,} files")
    return labels
