"""Tells a folder of a table's parts from one of classes, and reads the latter."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import permutations
from pathlib import Path

from sentcnn.errors import SentCNNError
from sentcnn.examples import Examples, SourcedText
from sentcnn.files.batches import check_length
from sentcnn.files.formats import check_is_text
from sentcnn.files.formats.fasttext import is_fasttext
from sentcnn.files.formats.json_rows import is_json_lines
from sentcnn.files.labels import merge_spellings
from sentcnn.files.layout import LABEL_NAMES, NUMBER, TEXT_NAMES, is_named, majority
from sentcnn.files.shards import list_shards
from sentcnn.files.source import TABLE_SUFFIXES, open_source, split_compression_suffix, suffix_of
from sentcnn.system.listener import Listener, format_names
from sentcnn.system.remote import is_url, without_secrets

NOT_DATA = ("readme", "license", "licence", "thumbs.db", "desktop.ini", "__macosx", "__pycache__")
SPLITS = {"train", "training", "dev", "val", "valid", "validation", "test", "testing"}
UNLABELLED_FOLDERS = {"unsup", "unlabelled", "unlabeled"}
SHAPES = "a text file for each class (pos.txt, neg.txt) or a folder for each (pos/, neg/)"
NAME_THE_FILES = "Name the labelled files themselves, and give held-out ones to --dev or --test."
MAX_NUMBERED_CLASSES = 100
# As Spark, Hive and Dask name a part, whatever its format.
PART_NAME = re.compile(r"part-([mr]-)?\d{5}|\d{6}_\d+(\.|_copy|$)|\d+\.part(\.|$)")


def holds_parts(folder: str) -> bool:
    """Whether a folder's files are the parts of one table, and its names are not classes."""
    try:
        paths = [shard.name.split("/") for shard in list_shards(folder)]
    except SentCNNError:  # it may still hold texts under names that no part would have
        if is_url(folder):
            raise
        return False
    if not all(map(_is_part, paths)):
        if is_url(folder):
            name = without_secrets(folder)
            raise SentCNNError(f"{name} holds no numbered parts of one table. Name its files.")
        return False
    words = [set(re.findall("[a-z]+", "/".join(path).lower())) for path in paths]
    if len(splits := {frozenset(SPLITS & each) for each in words}) > 1:
        raise _holds_splits(folder, frozenset().union(*splits))
    return True


def _is_part(path: list[str]) -> bool:
    """Whether a file is a table that only numbers and `key=value` folders set apart from others."""
    *folders, name = path
    is_table = PART_NAME.match(name) or suffix_of(name) in TABLE_SUFFIXES
    names = folders or [name.rpartition(suffix_of(name) or "/")[0] or name]
    return bool(is_table) and all(re.search(r"[\d=]", each) for each in names)


def _holds_splits(folder: str | Path, splits: Iterable[str]) -> SentCNNError:
    return SentCNNError(
        f"{without_secrets(folder)} holds splits ({', '.join(sorted(splits))}), which must stay "
        "apart. Name the folder or the files of one, and give held-out ones to --dev or --test."
    )


def read_folder(
    folder: Path, encoding: str | None, known_labels: Sequence[str], listener: Listener
) -> tuple[Examples, list[SourcedText]]:
    """The labelled texts of a folder of classes, and those that have no label."""
    entries = _entries(folder, listener)
    if not entries:
        raise SentCNNError(f"{folder} has no files. Give it {SHAPES}.")
    subfolders = [path for path in entries if path.is_dir()]
    unlabelled: list[SourcedText] = []
    if len(subfolders) > 1 or subfolders == entries:
        examples, unlabelled = _read_class_folders(folder, subfolders, encoding, listener)
        if loose := format_names(path.name for path in entries if not path.is_dir()):
            listener.notice(f"{folder}: skipped the files beside the folders ({loose})")
    else:
        examples = _read_class_files(folder, entries, encoding)
        listener.notice(
            f"{folder}: one file a class; labels from the names of {len(entries):,} files"
        )
    if not examples:
        raise SentCNNError(f"{folder} has no labelled text. Give it {SHAPES}.")
    examples.labels[:] = merge_spellings(examples.labels, known_labels, str(folder), listener)
    return examples, unlabelled


def _entries(folder: Path, listener: Listener) -> list[Path]:
    """What a folder holds, without hidden files and such files as a README."""
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise SentCNNError(f"cannot read {folder}: {error.strerror}. Check the path.") from error
    entries = []
    for path in paths:
        is_class_folder = path.name.lower().startswith("licen") and path.is_dir()
        if path.name.lower().startswith(NOT_DATA) and not is_class_folder:
            listener.notice(f"{folder}: skipped {path.name}")
        else:
            entries.append(path)
    return entries


def _lines(path: Path, folder: Path, encoding: str | None) -> list[str]:
    """The lines of one file of `folder`, which must be plain text."""
    if path.is_dir():
        is_stray = any(each.is_file() for each in folder.glob("*/[!.]*"))
        remedy = (
            f"Move it out of {folder}." if is_stray else "Name the folder that has the classes."
        )
        raise _not_classes(folder, f"it also holds the folder {path.relative_to(folder)}", remedy)
    is_table = suffix_of(path.name) in (*TABLE_SUFFIXES, ".zip")
    if is_table or (source := open_source(path, encoding)).is_packed_table:
        raise _not_classes(folder, f"it holds {path.relative_to(folder)}")
    check_is_text(source)
    source.check_limits()
    return list(source.lines())


def _not_classes(folder: Path, finding: str, remedy: str = NAME_THE_FILES) -> SentCNNError:
    return SentCNNError(f"{folder} should hold {SHAPES}, but {finding}. {remedy}")


def _read_class_folders(
    folder: Path, subfolders: list[Path], encoding: str | None, listener: Listener
) -> tuple[Examples, list[SourcedText]]:
    """A folder a class, and a file a text."""
    names = {path.name.lower() for path in subfolders}
    if names <= SPLITS or ("train" in names and len(names & SPLITS) > 1):
        raise _holds_splits(folder, names & SPLITS)
    examples, unlabelled, empty = Examples([], []), [], 0
    for subfolder in subfolders:
        if is_unlabelled := subfolder.name.lower() in UNLABELLED_FOLDERS:
            listener.notice(f"{folder}: the texts in {subfolder.name} have no label")
        for path in _entries(subfolder, listener):
            text = check_length("\n".join(_lines(path, folder, encoding)).strip(), str(path), 1)
            if not text:
                empty += 1
            elif is_unlabelled:
                unlabelled.append(SourcedText(text, str(path), 1))
            else:
                examples.append(text, (subfolder.name,), str(path), 1)
    listener.notice(f"{folder}: a folder a class and a file a text, in {len(subfolders):,} folders")
    if empty:
        listener.notice(f"{folder}: skipped {empty:,} file{'s' if empty > 1 else ''} with no text")
    return examples, unlabelled


def _read_class_files(folder: Path, paths: list[Path], encoding: str | None) -> Examples:
    """A file a class, and a line a text."""
    examples = Examples([], [])
    texts = {}
    for path, label in _labels_from_names(folder, paths).items():
        start, file = len(examples), str(path)
        for number, line in enumerate(_lines(path, folder, encoding), 1):
            if text := line.strip():
                examples.append(check_length(text, file, number), (label,), file, number)
        texts[path] = examples.texts[start:]
        if not texts[path]:
            raise SentCNNError(f"{path} has no text. Write one text on each line, or remove it.")
    _refuse_other_shapes(folder, texts)
    return examples


def _labels_from_names(folder: Path, paths: list[Path]) -> dict[Path, str]:
    """Each file's label is the part of its name that the others lack."""
    names = {path: split_compression_suffix(path.name)[0] for path in paths}
    parts = {path: name.removesuffix(".txt").split(".") for path, name in names.items()}
    shared = set.intersection(*map(set, parts.values()))
    labels = {}
    splits = set()
    for path, words in parts.items():
        own = [word for word in words if word not in shared] or words[-1:]
        labels[path] = ".".join(own)
        splits |= SPLITS.intersection(re.split(r"[\W_]+", labels[path].lower()))
        is_split = {"train", "dev", "valid", "test"}.intersection(own)
        if is_split or (len(splits) > 1 and splits & {"train", "training"}):
            raise _not_classes(folder, f"it holds {path.name}, which is named for a split")
    return labels


def _refuse_other_shapes(folder: Path, files: dict[Path, list[str]]) -> None:
    """Refuse files whose names are not classes."""
    if all(_has_own_labels(lines[:200]) for lines in files.values()):
        raise _not_classes(folder, "the lines of its files have labels of their own")

    numbered = len({re.sub(r"\d+", "", path.name) for path in files}) == 1 and len(files) > 2
    one_line_each = majority(len(lines) == 1 for lines in files.values())
    if numbered and (one_line_each or len(files) > MAX_NUMBERED_CLASSES):
        remedy = "Put the files in a folder for each class, and name the folder above those."
        raise _not_classes(folder, "it seems to hold a file for each text", remedy)

    for labels, texts in permutations(files if len(files) <= 10 else (), 2):
        if _are_parallel(labels, texts, files):
            raise SentCNNError(
                f"{folder} holds parallel files: {labels.name} has a label for each line of "
                f"{texts.name}. Join them into one: paste {labels} {texts} > data.tsv"
            )


def _has_own_labels(lines: list[str]) -> bool:
    """Whether lines are fastText's or JSON, or begin or end in a cell of a few values."""
    if is_fasttext(lines) or is_json_lines("\n".join(lines)):
        return True
    rows = [line.split("\t") for line in lines if "\t" in line]
    ends = (Counter(cells[end] for cells in rows) for end in (0, -1))
    return 2 * len(rows) > len(lines) and any(1 < len(end) <= len(rows) / 4 for end in ends)


def _are_parallel(labels: Path, texts: Path, files: dict[Path, list[str]]) -> bool:
    """Whether line n of the file `labels` is the label of line n of the file `texts`."""
    lines = files[labels]
    if len(lines) != len(files[texts]) or len(set(lines)) >= len(set(files[texts])):
        return False
    named_as_labels = is_named(labels.stem, LABEL_NAMES)
    if named_as_labels and is_named(texts.stem, TEXT_NAMES):
        return True
    if named_as_labels or majority(map(NUMBER.fullmatch, lines)):
        return 2 * len(set(lines)) <= len(lines)
    return 1 < len(set(lines)) <= len(set(files[texts])) / 10
