"""Settles a labelled table's text and label columns: by flags, as in training, or by guessing."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import combinations

from sentcnn.errors import SentCNNError
from sentcnn.reading.columns import (
    Column,
    flagged_columns,
    guess_label,
    guess_text,
    list_columns,
    optional_group_column,
    saved_columns,
)
from sentcnn.reading.header import Header
from sentcnn.reading.hints import LABEL_NAMES, is_named
from sentcnn.reading.layout import Layout, SavedLayout
from sentcnn.reading.predictions import added_columns


@dataclass(frozen=True)
class ChosenColumns:
    texts: list[Column]
    labels: list[Column]
    group: Column | None
    to_save: SavedLayout
    labels_are_predictions: bool  # the guess found no labels but those that `predict` wrote
    written_by_sentcnn: bool

    def __str__(self) -> str:
        texts, labels = list_columns(self.texts, " and "), list_columns(self.labels)
        group = f", group in {self.group}" if self.group else ""
        return f"text in {texts}, label{'s' * (len(self.labels) > 1)} in {labels}{group}"


def choose_columns(
    columns: list[Column],
    header: Header,
    layout: Layout,
    known_labels: Collection[str],
    name: str,
    for_scoring: bool,
) -> ChosenColumns:
    """`known_labels` are normalised."""
    saved = layout.saved
    texts = flagged_columns(columns, layout.text_columns, "--text-column", name)
    labels = flagged_columns(columns, layout.label_columns, "--label-column", name)
    if layout.group_column and not for_scoring:
        groups = flagged_columns(columns, [layout.group_column], "--group-column", name)
    else:
        others = [column for column in columns if column not in texts + labels]
        groups = optional_group_column(others, layout, header)
    flagged = {"--text-column": texts, "--label-column": labels, "--group-column": groups}
    for first, second in combinations(flagged, 2):
        if both := [column for column in flagged[first] if column in flagged[second]]:
            raise SentCNNError(f"{first} and {second} both give {both[0]}. Change one.")
    added = added_columns(columns)

    def free() -> list[Column]:
        taken = {column.index for column in (*texts, *labels, *groups, *added)}
        return [column for column in columns if column.index not in taken]

    texts = texts or saved_columns(free(), saved.text_columns, saved, header)
    labels = labels or saved_columns(free(), saved.label_columns, saved, header)
    given_texts, given_labels = texts, labels

    if not texts and not free():
        raise SentCNNError(f"{name} has no column left for the texts. Check the flags.")
    texts = texts or [guess_text(free(), known_labels, name)]
    only_predictions = False
    if not labels:
        candidates = free()
        if added:  # an `id` beside the predictions is no reason to pass them over
            candidates = [c for c in candidates if _surely_labels(c, known_labels)]
        if not candidates and not added:
            raise SentCNNError(f"{name} has no column left for the labels. Check the flags.")
        only_predictions = not candidates
        labels = [guess_label(candidates or added[:1], known_labels, name)]

    def spelled(chosen: list[Column]) -> tuple[str, ...]:
        return tuple(c.name if header.named else str(c.index + 1) for c in chosen)

    to_save = SavedLayout(
        text_columns=spelled(given_texts),
        label_columns=spelled(given_labels),
        delimiter=layout.delimiter or saved.delimiter,
        label_separator=layout.label_separator or saved.label_separator,
        header_names=spelled(texts + labels) if header.named else (),
        column_count=len(columns),
        group_column=spelled(groups)[0] if groups else None,
    )
    group = groups[0] if groups else None
    return ChosenColumns(texts, labels, group, to_save, only_predictions, bool(added))


def _surely_labels(column: Column, known_labels: Collection[str]) -> bool:
    return is_named(column.name, LABEL_NAMES) or column.holds(known_labels)
