"""What is checked and said about the data before training starts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from sentcnn.errors import SentCNNError
from sentcnn.model.model import Model
from sentcnn.model.task import Task, classification
from sentcnn.reading.examples import MAX_CLASSES, Examples
from sentcnn.settings import Settings
from sentcnn.system.listener import Listener
from sentcnn.text.copies import are_copies_of
from sentcnn.text.packed import FIRST_WORD_ID, Packed
from sentcnn.training.splits import Split

if TYPE_CHECKING:
    from sentcnn.training.plan import Job

RARE_ROWS = 5
IMBALANCE = 10
POOR_COVERAGE = 0.5


def format_names(names: Iterable[str], limit: int = 5) -> str:
    """Up to `limit` of the names, quoted, and the number of the others."""
    names = list(names)
    shown = ", ".join(repr(name[:40]) for name in names[:limit])
    return shown + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


def check_task(rows: Examples, job: "Job", named: Sequence[str] = ()) -> Task:
    """What a model of these rows is to answer. Refuses rows that cannot teach it.

    The `named` classes need no rows.
    """
    initial = job.initial_model
    known = dict.fromkeys([*(initial.labels if initial else ()), *named])
    labels = check_labels(rows, list(known))
    _note_classes(rows, job.listener)
    return classification(labels, rows.multi_label or bool(initial and initial.task.multi_label))


def check_labels(examples: Examples, known: Sequence[str] = ()) -> list[str]:
    """The model's labels: the `known` ones, then the new ones, sorted."""
    found = {label for row in examples.labels for label in row}
    labels = [*known, *sorted(found.difference(known))]
    remedy = (
        "Check that the labels are what they should be; in a file, --label-column chooses them."
    )
    if not examples:
        raise SentCNNError("there are no rows to train on")
    if len(labels) < 2:
        raise SentCNNError(
            f"there is only one class ({format_names(labels)}); two are needed. {remedy}"
        )
    if len(labels) > MAX_CLASSES:
        raise SentCNNError(
            f"{len(labels):,} classes are over the limit of {MAX_CLASSES:,}. {remedy}"
        )
    if len(labels) - len(known) > max(2, 0.75 * sum(map(len, examples.labels))):
        raise SentCNNError(
            f"{len(found):,} different labels in {len(examples):,} rows leave too few examples of "
            f"each to learn from. {remedy}"
        )
    return labels


def _note_classes(examples: Examples, listener: Listener) -> None:
    counts = Counter(label for row in examples.labels for label in row)
    ranked = counts.most_common()
    largest = ", ".join(f"{label[:40]} {count:,}" for label, count in ranked[:6])
    kind = "labels, several a row" if examples.multi_label else "classes"
    more = ", ..." if len(ranked) > 6 else ""
    listener.notice(f"{len(examples):,} rows, {len(counts):,} {kind}: {largest}{more}")

    if single := [label for label, count in ranked if count == 1]:
        listener.notice(f"Classes with one row train but cannot be scored: {format_names(single)}")
    if rare := [label for label, count in ranked if 1 < count < RARE_ROWS]:
        listener.notice(f"Rare classes, with under {RARE_ROWS} rows: {format_names(rare)}")
    if ranked and ranked[0][1] >= IMBALANCE * ranked[-1][1]:
        listener.notice(
            f"The classes are imbalanced, from {ranked[0][1]:,} rows to {ranked[-1][1]:,}. "
            "--class-weight balanced makes each count the same."
        )
    first: dict[str, tuple[str, ...]] = {}
    rows = zip(examples.texts, examples.labels, strict=True)
    if clashes := dict.fromkeys(text for text, row in rows if first.setdefault(text, row) != row):
        listener.notice(f"Texts repeated with different labels: {format_names(clashes, 2)}")


def note_unknown_labels(
    name: str, held_out: Examples, labels: Sequence[str], listener: Listener
) -> None:
    if lacking := sorted({label for row in held_out.labels for label in row}.difference(labels)):
        listener.notice(
            f"{name}: rows count as wrong with labels that training lacks: {format_names(lacking)}"
        )


def note_overlap(name: str, held_out: Examples, train: Examples, listener: Listener) -> None:
    if overlap := int(are_copies_of(held_out.texts, train.texts).sum()):
        listener.notice(
            f"{overlap:,} of the {len(held_out):,} {name} texts are also in the training rows, or "
            f"nearly so, which can flatter the {name} score."
        )


def note_splits(
    splits: list[Split],
    settings: Settings,
    initial: Model | None,
    has_dev: bool,
    listener: Listener,
) -> None:
    """Say how the rows are used. `has_dev` is whether the user chose the dev rows."""
    train, dev = splits[0].train, splits[0].dev
    how = f"with {len(splits)}-fold cross-validation" if splits[1:] else f"with {len(dev):,} as dev"
    rows = len(train) + len(dev) if splits[1:] else len(train)
    listener.notice(
        f"Training {settings.variant} on {rows:,} rows, {how} ({settings.recipe} recipe)"
    )
    if has_dev:
        note_overlap("dev", dev, train, listener)
        if initial and (learnt := int(initial.was_trained_on(dev.texts).sum())):
            listener.notice(
                f"The --init model was trained on {learnt:,} of the {len(dev):,} dev texts, "
                "which flatters the dev score."
            )
    elif not dev and settings.dev_fraction:
        reason = "The rows of each class are all copies of one text, or one group"
        if initial:
            reason = "The --init model was trained on these rows"
        listener.notice(f"{reason}, so none can serve as dev.")


def note_coverage(words: list[str], tokens: Packed, found: np.ndarray, listener: Listener) -> None:
    """`found` says which of the training `words` have a pretrained vector."""
    counts = np.bincount(tokens.ids, minlength=FIRST_WORD_ID + len(words))[FIRST_WORD_ID:]
    fraction = counts[found].sum() / max(1, counts.sum())
    listener.notice(
        f"Vector coverage: {found.sum():,} of {len(words):,} words "
        f"({found.sum() / max(1, len(words)):.1%}), {fraction:.1%} of the tokens"
    )
    missing = np.flatnonzero(~found)
    if commonest := [
        words[word] for word in missing[np.argsort(-counts[missing], kind="stable")[:8]]
    ]:
        listener.notice(f"The commonest words without a vector: {format_names(commonest, 8)}")
    if fraction < POOR_COVERAGE:
        listener.warning(
            "The vectors cover little of this text. Try some for its language, or --variant rand."
        )
