"""What is checked and said about the data before training starts."""

from collections import Counter
from collections.abc import Iterable, Sequence

from sentcnn.errors import SentCNNError
from sentcnn.reading.examples import MAX_CLASSES, Examples
from sentcnn.system.listener import Listener

RARE_ROWS = 5
IMBALANCE = 10


def some(names: Iterable[str], most: int = 5) -> str:
    """A few names for a message."""
    names = list(names)
    shown = ", ".join(repr(name[:40]) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def check_labels(examples: Examples, earlier: Sequence[str] = ()) -> list[str]:
    """The model's labels: the `earlier` ones, then the new ones, sorted."""
    found = {label for row in examples.labels for label in row}
    labels = [*earlier, *sorted(found.difference(earlier))]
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
    if len(labels) - len(earlier) > max(2, 0.75 * sum(map(len, examples.labels))):
        raise SentCNNError(
            f"{len(found):,} different labels in {len(examples):,} rows leave too few examples of "
            f"each to learn from. {remedy}"
        )
    return labels


def describe(examples: Examples, labels: list[str], listener: Listener) -> None:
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
    shared = set(held_out.texts).intersection(train.texts)
    if overlap := sum(text in shared for text in held_out.texts):
        listener.notice(
            f"{overlap:,} of the {len(held_out):,} {name} texts are also in the training rows, "
            f"which can flatter the {name} score."
        )
