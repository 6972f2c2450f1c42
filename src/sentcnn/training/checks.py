"""What is checked and said about the data before training starts."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from sentcnn.errors import SentCNNError
from sentcnn.reading.examples import MAX_CLASSES, Examples
from sentcnn.settings import Settings
from sentcnn.system.listener import Listener
from sentcnn.text.packed import FIRST_WORD_ID, Packed
from sentcnn.training.job import Job, Task
from sentcnn.training.splits import Split

RARE_ROWS = 5
IMBALANCE = 10
POOR_COVERAGE = 0.5
MOST_WEIGHTS = 250_000_000  # in the filters and the output layer; training needs 28 bytes for each


def some(names: Iterable[str], most: int = 5) -> str:
    """A few names for a message."""
    names = list(names)
    shown = ", ".join(repr(name[:40]) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def check_task(job: Job, examples: Examples) -> Task:
    """What a model of these rows is to answer. Refuses rows that cannot teach it."""
    initial = job.initial_model
    labels = check_labels(examples, initial.labels if initial else ())
    _note_classes(examples, labels, job.listener)
    return Task(labels, examples.multi_label or bool(initial and initial.multi_label))


def check_size(settings: Settings, classes: int) -> None:
    per_map = sum(settings.widths) * settings.vector_size + len(settings.widths) * classes
    if settings.maps * per_map > MOST_WEIGHTS:
        raise SentCNNError(
            f"the network would have {settings.maps * per_map:,} weights, over the limit of "
            f"{MOST_WEIGHTS:,}. Lower --maps, --widths or --vector-size."
        )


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
        raise SentCNNError(f"there is only one class ({some(labels)}); two are needed. {remedy}")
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


def _note_classes(examples: Examples, labels: list[str], listener: Listener) -> None:
    counts = Counter(label for row in examples.labels for label in row)
    ranked = counts.most_common()
    largest = ", ".join(f"{label[:40]} {count:,}" for label, count in ranked[:6])
    kind = "labels, several a row" if examples.multi_label else "classes"
    more = ", ..." if len(ranked) > 6 else ""
    listener.notice(f"{len(examples):,} rows, {len(counts):,} {kind}: {largest}{more}")

    if single := [label for label, count in ranked if count == 1]:
        listener.notice(f"Classes with one row train but cannot be scored: {some(single)}")
    if rare := [label for label, count in ranked if 1 < count < RARE_ROWS]:
        listener.notice(f"Rare classes, with under {RARE_ROWS} rows: {some(rare)}")
    if absent := [label for label in labels if label not in counts]:
        listener.notice(f"The model may forget the labels that have no rows here: {some(absent)}")
    if ranked and ranked[0][1] >= IMBALANCE * ranked[-1][1]:
        listener.notice(
            f"The classes are imbalanced, from {ranked[0][1]:,} rows to {ranked[-1][1]:,}. "
            "--class-weight balanced makes each count the same."
        )
    first: dict[str, tuple[str, ...]] = {}
    rows = zip(examples.texts, examples.labels, strict=True)
    if clashes := dict.fromkeys(text for text, row in rows if first.setdefault(text, row) != row):
        listener.notice(f"Texts repeated with different labels: {some(clashes, 2)}")


def note_unknown_labels(
    name: str, held_out: Examples, labels: Sequence[str], listener: Listener
) -> None:
    if lacking := sorted({label for row in held_out.labels for label in row}.difference(labels)):
        listener.notice(
            f"{name}: rows count as wrong with labels that training lacks: {some(lacking)}"
        )


def note_overlap(name: str, held_out: Examples, train: Examples, listener: Listener) -> None:
    _note_overlap(name, [Split(train, held_out)], listener)


def note_dev_rows(job: Job, splits: list[Split]) -> None:
    """Say what makes the dev rows a poor test."""
    _note_overlap("dev", splits, job.listener)
    if job.initial_model is None:
        return
    dev_texts = [text for split in splits for text in split.dev.texts]
    if learnt := int(job.initial_model.was_trained_on(dev_texts).sum()):
        job.listener.notice(
            f"The --init model was trained on {learnt:,} of the {len(dev_texts):,} dev texts, "
            "which flatters the dev score."
        )
    elif not dev_texts and job.settings.dev_fraction:
        job.listener.notice("The --init model was trained on these rows, so none can serve as dev.")


def _note_overlap(name: str, splits: list[Split], listener: Listener) -> None:
    overlap = 0
    for train, held_out in splits:
        shared = set(held_out.texts).intersection(train.texts)
        overlap += sum(text in shared for text in held_out.texts)
    if overlap:
        listener.notice(
            f"{overlap:,} of the {sum(len(split.dev) for split in splits):,} {name} texts are also "
            f"in the training rows, which can flatter the {name} score."
        )


def note_coverage(words: list[str], tokens: Packed, found: np.ndarray, listener: Listener) -> None:
    """`found` says which of the training `words` have a pretrained vector."""
    counts = np.bincount(tokens.ids, minlength=FIRST_WORD_ID + len(words))[FIRST_WORD_ID:]
    share = counts[found].sum() / max(1, counts.sum())
    listener.notice(
        f"Vector coverage: {found.sum():,} of {len(words):,} words ({found.mean():.1%}), "
        f"{share:.1%} of the tokens"
    )
    missing = np.flatnonzero(~found)
    if commonest := [
        words[word] for word in missing[np.argsort(-counts[missing], kind="stable")[:8]]
    ]:
        listener.notice(f"The commonest words without a vector: {some(commonest, 8)}")
    if share < POOR_COVERAGE:
        listener.warning(
            "The vectors cover little of this text. Try some for its language, or --variant rand."
        )
