"""What a DATA argument means: a path if it exists, else the name of a fetched data set."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sentcnn.core.training.checks import check_scores, note_overlap, note_unknown_labels
from sentcnn.errors import SentCNNError
from sentcnn.examples import DataSet, Examples
from sentcnn.files.corrections import join_data
from sentcnn.files.datasets import load_dataset
from sentcnn.files.labelled import read_labelled
from sentcnn.files.layout import Layout
from sentcnn.files.source import display_name
from sentcnn.files.texts import read_unlabelled
from sentcnn.resources.catalogue import DATASETS
from sentcnn.system.listener import Listener
from sentcnn.system.remote import is_url
from sentcnn.teaching.lesson import Teaching


def is_dataset(source: str) -> bool:
    return source in DATASETS and not Path(source).exists()


def read_splits(
    sources: Sequence[str],
    dev: str | None,
    test: str | None,
    layout: Layout,
    known: Sequence[str],
    listener: Listener,
) -> DataSet:
    """Training rows with their dev and test rows: those named, else a data set's own, else none.

    `known` are the labels that a model already has.
    """
    data = (
        _read_training(sources, layout, known, listener) if sources else DataSet(Examples([], []))
    )
    if data.layout:
        layout = layout.with_saved(data.layout)
    labels = sorted({*known, *(label for row in set(data.train.labels) for label in row)})
    labels = [] if layout.scores else labels
    dev_rows = read_held_out(dev, "dev", layout, labels, listener) if dev else data.dev
    test_rows = read_held_out(test, "test", layout, labels, listener) if test else data.test
    if test_rows:
        note_overlap("test", test_rows, data.train, listener)
    return replace(data, dev=dev_rows, test=test_rows)


def read_teaching(
    teacher: str | None,
    unlabelled: Sequence[str],
    teacher_texts: int | None,
    device: str,
    layout: Layout,
    listener: Listener,
    label_names: dict[str, str] | None = None,
) -> Teaching | None:
    """What the teacher's flags ask for. The `unlabelled` files are read when they are sampled."""
    texts = (row.text for row in read_unlabelled(unlabelled, layout, listener))
    return Teaching.from_options(
        teacher, texts if unlabelled else None, teacher_texts, device, label_names
    )


def read_held_out(
    source: str, part: str, layout: Layout, labels: Sequence[str], listener: Listener
) -> Examples:
    """Rows to score on: a data set's `part` (dev or test), or all the rows of anything else."""
    data = _read(source, layout, labels, listener, for_scoring=True)
    examples = getattr(data, part) or data.train
    if layout.scores:
        check_scores(examples)
    elif labels:  # without DATA, only the teacher knows them
        note_unknown_labels(display_name(source), examples, labels, listener)
    return examples


def _read_training(
    sources: Sequence[str], layout: Layout, known: Sequence[str], listener: Listener
) -> DataSet:
    """The flags describe the first table. Later ones follow it where they have its columns."""
    paths = [Path(source).resolve() for source in sources]
    layout = replace(layout, is_part=len(sources) > 1)
    parts: list[tuple[str, DataSet]] = []
    for position, source in enumerate(sources):
        if paths[position] in paths[:position]:
            raise SentCNNError(f"{display_name(source)} is given twice as DATA. Name it once.")
        data = _read(source, layout, known, listener, for_scoring=False)
        name = display_name(source)  # two URLs may differ only in what is not shown
        parts.append((f"{name} ({position + 1})" if name in dict(parts) else name, data))
        if data.layout and not any(earlier.layout for _, earlier in parts[:-1]):
            layout = replace(
                layout, text_columns=(), label_columns=(), delimiter=None, label_separator=None
            )
            layout = layout.with_saved(data.layout)
    return join_data(parts, known, listener)


def _read(
    source: str, layout: Layout, known: Sequence[str], listener: Listener, for_scoring: bool
) -> DataSet:
    if is_dataset(source):
        if layout.group_column and not for_scoring:
            raise SentCNNError(f"the data set {source} has no columns. Leave out --group-column.")
        return load_dataset(source, listener)
    if source != "-" and not is_url(source) and not Path(source).exists():
        raise SentCNNError(
            f"{source} does not exist. Give a file, or one of: {', '.join(DATASETS)}."
        )
    return read_labelled(source, layout, listener, known, for_scoring)
