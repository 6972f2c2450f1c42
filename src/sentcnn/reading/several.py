"""Joins the rows of several labelled files into one training set."""

from collections import Counter
from collections.abc import Sequence

from sentcnn.errors import SentCNNError
from sentcnn.reading.corrections import without_replaced
from sentcnn.reading.examples import DataSet, Examples
from sentcnn.reading.labels import merge_spellings
from sentcnn.system.listener import Listener


def join_data(
    parts: Sequence[tuple[str, DataSet]], known_labels: Sequence[str], listener: Listener
) -> DataSet:
    """`parts` are names with their rows. Tables of corrections replace rows of the others."""
    train = _joined([data.train for _, data in parts if data.replaces is None]) or Examples([], [])
    for name, data in parts:
        if data.replaces is None:
            continue
        before = len(train)
        train = without_replaced(train, data.replaces)
        removed = before - len(train)
        train.extend(data.train)
        listener.notice(
            f"{name}: reviewed rows added: {len(data.train):,}; earlier rows replaced: {removed:,}"
        )
    names = ", ".join(name for name, _ in parts)
    if not train:
        raise SentCNNError(f"{names}: no row has a label yet. Fill in the column 'label'.")

    if len(parts) > 1:
        counts = Counter(train.labels)
        classes = merge_spellings(
            {row: row for row in counts}, counts, known_labels, names, listener
        )
        train.labels[:] = [classes[row] or () for row in train.labels]
    return DataSet(
        train,
        dev=_joined([data.dev for _, data in parts if data.dev]),
        test=_joined([data.test for _, data in parts if data.test]),
        unlabelled=[text for _, data in parts for text in data.unlabelled],
        layout=next((data.layout for _, data in parts if data.layout), None),
    )


def _joined(parts: list[Examples]) -> Examples | None:
    whole = Examples([], [])
    for part in parts:
        whole.extend(part)
    return whole or None
