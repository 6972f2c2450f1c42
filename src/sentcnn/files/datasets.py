"""The paper's seven data sets, read from their published files in the cache."""

import re
import zipfile
from collections.abc import Iterable
from pathlib import Path

from sentcnn.errors import SentCNNError
from sentcnn.examples import DataSet, Examples
from sentcnn.resources import cache
from sentcnn.resources.catalogue import DATASETS
from sentcnn.system.listener import QUIET, Listener

POLARITY = {"0": "negative", "1": "positive"}
CLASS_NAMES = {
    "mr": POLARITY,
    "sst1": {
        "0": "very negative",
        "1": "negative",
        "2": "neutral",
        "3": "positive",
        "4": "very positive",
    },
    "sst2": {"0": "negative", "1": "negative", "3": "positive", "4": "positive"},
    "subj": {"0": "subjective", "1": "objective"},
    "trec": {
        "ABBR": "abbreviation",
        "DESC": "description",
        "ENTY": "entity",
        "HUM": "human",
        "LOC": "location",
        "NUM": "number",
    },
    "cr": POLARITY,
    "mpqa": POLARITY,
}
TREEBANK_ESCAPES = {"-LRB-": "(", "-RRB-": ")", "\\/": "/", "\\*": "*"}

PublishedRow = tuple[str, str]  # the label as published, and the text


def load_dataset(name: str, listener: Listener = QUIET) -> DataSet:
    """Read one of `DATASETS`, which has been fetched. Never uses the network."""
    if not cache.is_cached(name):
        raise SentCNNError(f"the {name} data set is not in the cache. Run: sentcnn fetch {name}")
    paths = [cache.download_path(file) for file in DATASETS[name].files]
    if name in ("sst1", "sst2"):
        listener.notice(f"{name} trains on phrases; its dev and test rows are whole sentences.")
        splits = _read_treebank(paths[0])
    elif name == "trec":
        splits = {"train": _read_lines(paths[0]), "test": _read_lines(paths[1])}
    else:
        splits = {"train": _read_lines(paths[0])}
    parts = {split: _examples(rows, name) for split, rows in splits.items()}
    return DataSet(parts["train"], parts.get("dev"), parts.get("test"))


def _examples(rows: Iterable[PublishedRow], name: str) -> Examples:
    """The rows under their classes' names. A row's origin is the set's name and its position."""
    classes = {label: (class_name,) for label, class_name in CLASS_NAMES[name].items()}
    examples = Examples([], [])
    for label, text in rows:
        if label in classes:  # SST-2 has no neutral
            examples.append(text, classes[label], name, len(examples) + 1)
    return examples


def _read_lines(path: Path) -> list[PublishedRow]:
    """A label, a space and a text on each line. Of TREC's `COARSE:fine`, the task is COARSE."""
    # TREC is Latin-1, but has no byte on which that and cp1252 differ.
    lines = path.read_bytes().decode("cp1252").removesuffix("\n").split("\n")
    fields = (line.partition(" ") for line in lines)
    return [(label.partition(":")[0], text.strip()) for label, _, text in fields]


def _read_treebank(path: Path) -> dict[str, list[PublishedRow]]:
    with zipfile.ZipFile(path) as archive:
        train, dev, test = (
            archive.read(f"trees/{split}.txt").decode().splitlines()
            for split in ("train", "dev", "test")
        )
    first_label: dict[str, str] = {}
    for tree in train:
        for label, text in _phrases(tree):
            first_label.setdefault(text, label)
    return {
        "train": [(label, text) for text, label in first_label.items()],
        "dev": [_phrases(tree)[0] for tree in dev],
        "test": [_phrases(tree)[0] for tree in test],
    }


def _phrases(tree: str) -> list[PublishedRow]:
    """Every node of a tree such as `(3 (2 A) (3 gem))` in pre-order: the sentence comes first."""
    words: list[str] = []
    phrases: list[PublishedRow] = []
    unclosed: list[tuple[int, int]] = []  # a node's place in `phrases`, and its first word
    for label, word in re.findall(r"\((\d) ([^()]*)|\)", tree):
        if label:
            unclosed.append((len(phrases), len(words)))
            phrases.append((label, ""))
            if word:
                for escape, character in TREEBANK_ESCAPES.items():
                    word = word.replace(escape, character)
                words.append(word.lower())
        else:
            place, first = unclosed.pop()
            phrases[place] = (phrases[place][0], " ".join(words[first:]))
    return phrases
