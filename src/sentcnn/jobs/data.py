"""What a DATA argument means: a path if it exists, else the name of a fetched data set."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from sentcnn.core.inference.verdict import BIASED
from sentcnn.core.training.checks import (
    check_scores,
    note_overlap,
    note_provenance,
    note_unknown_labels,
)
from sentcnn.errors import SentCNNError
from sentcnn.examples import Examples
from sentcnn.files.corrections import apply_reviews, without_overruled
from sentcnn.files.datasets import load_dataset
from sentcnn.files.labelled import FileData, read_labelled
from sentcnn.files.labels import check_labels_differ, merge_spellings
from sentcnn.files.layout import Layout
from sentcnn.files.source import display_name
from sentcnn.resources.catalogue import DATASETS
from sentcnn.system.listener import Listener
from sentcnn.system.remote import is_url


def is_dataset(source: str) -> bool:
    return source in DATASETS and not Path(source).exists()


def read_splits(
    sources: Sequence[str],
    dev: str | None,
    test: str | None,
    layout: Layout,
    known: Sequence[str],
    listener: Listener,
) -> FileData:
    """Training rows with their dev and test rows: those named, else a data set's own, else none.

    `known` are the labels that a model already has.
    """
    data = (
        _read_training(sources, layout, known, listener) if sources else FileData(Examples([], []))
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


def read_held_out(
    source: str, part: str, layout: Layout, labels: Sequence[str], listener: Listener
) -> Examples:
    """Rows to score on: a data set's `part` (dev or test), or all the rows of anything else."""
    data = _read(source, layout, labels, listener, for_scoring=True)
    examples = without_overruled(getattr(data, part) or data.train, listener)
    note_provenance(examples, listener)
    examples = examples.take(examples.rows_to_score())
    if examples.is_biased:
        listener.warning(f"{display_name(source)}: a score or a threshold from it is {BIASED}")
    if layout.scores:
        check_scores(examples)
    elif labels:  # without DATA, only the teacher knows them
        note_unknown_labels(display_name(source), examples, labels, listener)
    return examples


def _read_training(
    sources: Sequence[str], layout: Layout, known: Sequence[str], listener: Listener
) -> FileData:
    """The flags describe the first table. Later ones follow it where they have its columns."""
    paths = [Path(source).resolve() for source in sources]
    layout = replace(layout, is_part=len(sources) > 1)
    parts: dict[str, FileData] = {}
    for position, source in enumerate(sources):
        name = display_name(source)
        if paths[position] in paths[:position]:
            raise SentCNNError(f"{name} is given twice as DATA. Name it once.")
        data = _read(source, layout, known, listener, for_scoring=False)
        if layout.group_column and not data.layout and data.corrections is None:
            raise SentCNNError(f"{name} has no columns. Give a table, or drop --group-column.")
        if data.layout and not any(earlier.layout for earlier in parts.values()):
            layout = replace(
                layout, text_columns=(), label_columns=(), delimiter=None, label_separator=None
            )
            layout = layout.with_saved(data.layout)
        # Two URLs may differ only in what is not shown.
        parts[f"{name} ({position + 1})" if name in parts else name] = data
    return _join(parts, known, listener)


def _join(parts: dict[str, FileData], known: Sequence[str], listener: Listener) -> FileData:
    """One data set from those of several files. Reviewed tables correct the others."""
    files, names = parts.values(), ", ".join(parts)
    train = _concatenate(data.train for data in files if data.corrections is None)
    reviews = {name: d.corrections for name, d in parts.items() if d.corrections is not None}
    if reviews:
        groups = {text: group for d in files for text, group in d.unlabelled_groups.items()}
        train = apply_reviews(train, reviews, groups, known, listener, len(reviews) < len(parts))
    if not train:
        raise SentCNNError(f"{names}: no row has a label yet. Fill in the column 'label'.")
    if len(parts) > 1:
        train.labels[:] = merge_spellings(train.labels, known, names, listener)
    train = without_overruled(train, listener)
    note_provenance(train, listener)
    check_labels_differ(train.labels, names)
    return FileData(
        train,
        dev=_concatenate(data.dev for data in files) or None,
        test=_concatenate(data.test for data in files) or None,
        unlabelled=[text for data in files for text in data.unlabelled],
        layout=next((data.layout for data in files if data.layout), None),
        corrections=[each for corrections in reviews.values() for each in corrections],
    )


def _concatenate(parts: Iterable[Examples | None]) -> Examples:
    whole = Examples([], [])
    for part in filter(None, parts):
        whole.extend(part)
    return whole


def _read(
    source: str, layout: Layout, known: Sequence[str], listener: Listener, for_scoring: bool
) -> FileData:
    if is_dataset(source):
        return FileData(**vars(load_dataset(source, listener)))
    if source != "-" and not is_url(source) and not Path(source).exists():
        raise SentCNNError(
            f"{source} does not exist. Give a file, or one of: {', '.join(DATASETS)}."
        )
    return read_labelled(source, layout, listener, known, for_scoring)
