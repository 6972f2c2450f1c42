"""What a DATA argument means: a path if it exists, else the name of a fetched data set."""

from collections.abc import Sequence
from pathlib import Path

from sentcnn.errors import SentCNNError
from sentcnn.reading.datasets import DataSet, load_dataset
from sentcnn.reading.examples import Examples
from sentcnn.reading.labelled import Layout, read_labelled
from sentcnn.resources.catalogue import DATASETS
from sentcnn.system.listener import Listener
from sentcnn.training.checks import note_overlap, note_unknown_labels


def is_dataset(source: str) -> bool:
    return source in DATASETS and not Path(source).exists()


def _read(source: str, layout: Layout, known: Sequence[str], listener: Listener) -> DataSet:
    if is_dataset(source):
        return load_dataset(source, listener)
    if source != "-" and not Path(source).exists():
        raise SentCNNError(
            f"{source} does not exist. Give a file, or one of: {', '.join(DATASETS)}."
        )
    return DataSet(read_labelled(source, layout, listener, known))


def read_splits(
    source: str,
    dev: str | None,
    test: str | None,
    layout: Layout,
    known: Sequence[str],
    listener: Listener,
) -> DataSet:
    """Training rows with their dev and test rows: those named, else a data set's own, else none.

    `known` are the labels that a model already has.
    """
    data = _read(source, layout, known, listener)
    labels = sorted({*known, *(label for row in data.train.labels for label in row)})
    dev_rows = read_held_out(dev, "dev", layout, labels, listener) if dev else data.dev
    test_rows = read_held_out(test, "test", layout, labels, listener) if test else data.test
    if test_rows:
        note_overlap("test", test_rows, data.train, listener)
    return DataSet(data.train, dev_rows, test_rows)


def read_held_out(
    source: str, part: str, layout: Layout, labels: Sequence[str], listener: Listener
) -> Examples:
    """Rows to score on: a data set's `part` (dev or test), or all the rows of anything else."""
    data = _read(source, layout, labels, listener)
    examples = getattr(data, part) or data.train
    note_unknown_labels(source, examples, labels, listener)
    return examples
