"""What is checked and said about the data before training starts."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sentcnn.core.model.model import hash_texts
from sentcnn.core.model.task import Scale, Scores, Task, classification, parse_score, parse_scores
from sentcnn.core.text.copies import are_copies_of
from sentcnn.core.text.packed import FIRST_WORD_ID, Packed
from sentcnn.core.training.plan import COMMON_WORDS, Plan, Setup
from sentcnn.core.training.splits import Split
from sentcnn.errors import SentCNNError
from sentcnn.examples import HOW_TO_CHECK, MAX_CLASSES, Examples
from sentcnn.system.listener import Listener, format_names

RARE_ROWS = 5
IMBALANCE = 10
POOR_COVERAGE = 0.5
FOREIGN_FRACTION = 0.6  # of the words, if no more are among the vectors' commonest
ROWS_OF_A_TEMPLATE = 5  # in an average group of near-copies
_FOR_OTHER_LANGUAGES = (
    "Try --vectors for its language, --variant rand, or "
    "--teacher sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2 with --unlabelled texts."
)
_GROUPED_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


def check_task(rows: Examples, setup: Setup, named: Sequence[str] = ()) -> Task:
    """What a model of these rows is to answer. Refuses rows that cannot teach it.

    The `named` classes need no rows.
    """
    initial = setup.initial_model
    if not rows and not named:
        raise SentCNNError("there are no rows to train on")
    if setup.options.get("task") == Scores.name:
        return _scores_task(rows, setup)
    if "task" not in setup.options and not named:
        _refuse_decimal_labels(rows)
    known = dict.fromkeys([*(initial.labels if initial else ()), *named])
    labels = _checked_labels(rows, list(known))
    _note_classes(rows, setup.listener)
    return classification(labels, rows.multi_label or bool(initial and initial.task.multi_label))


def _scores_task(rows: Examples, setup: Setup) -> Task:
    if setup.options.get("precision") or setup.options.get("class_weight") == "balanced":
        flag = "--precision" if setup.options.get("precision") else "--class-weight"
        raise SentCNNError(f"{flag} is for classes, and these are scores. Leave it out.")
    check_scores(rows)
    values = parse_scores(rows.labels)
    setup.listener.notice(
        f"{len(rows):,} rows, with scores from {values.min():g} to {values.max():g} "
        f"and a mean of {values.mean():.3g}"
    )
    low, high = float(values.min()), float(values.max())
    if setup.initial_model and isinstance(task := setup.initial_model.task, Scores):
        scale = task.scale  # the weights are on this scale, and only its range can grow
        scale = replace(scale, low=min(scale.low, low), high=max(scale.high, high))
        return replace(task, scale=scale)
    if low == high:
        raise SentCNNError(f"every score is {low:g}, so there is nothing to learn")
    return Scores(["score"], Scale(float(values.mean()), float(values.std()), low, high))


def check_scores(rows: Examples) -> None:
    """Refuse labels that are not numbers, with the place of the first."""
    for row, labels in enumerate(rows.labels):
        if len(labels) != 1 or parse_score(labels[0]) is None:
            file, line = rows.origin(row)
            raise SentCNNError(
                f"{f'{file}, line' if file else 'row'} {line:,}: a score must be one number, and "
                f"{format_names([', '.join(labels)])} is not. Mend or remove that row; in a file, "
                "--label-column chooses the scores."
            )
    cells = {label for (label,) in rows.labels}
    with_commas = sorted(cell for cell in cells if "," in cell)
    if with_commas and all(map(_GROUPED_THOUSANDS.fullmatch, with_commas)):
        raise SentCNNError(
            f"the comma in scores such as {with_commas[0]} could mark thousands or decimals. "
            "Save the numbers without it, or with a decimal point."
        )


def _refuse_decimal_labels(rows: Examples) -> None:
    """As classes, mean ratings would train without an error and lose their order."""
    labels = sorted({label for row in set(rows.labels) for label in row})
    numbers = [parse_score(label) for label in labels]
    decimals = [label for label, number in zip(labels, numbers, strict=True) if (number or 0) % 1]
    if decimals and None not in numbers and not rows.multi_label:
        several = " For several labels a row, add --label-separator ','."
        raise SentCNNError(
            f"the labels are numbers, and some are not whole, such as {decimals[0]}. Add "
            "--task scores to predict a number, or --task classes to keep each value as a class."
            + (several if "," in decimals[0] else "")
        )


def _checked_labels(rows: Examples, known: Sequence[str]) -> list[str]:
    """The model's labels: the `known` ones, then the new ones, sorted."""
    found = {label for row in rows.labels for label in row}
    labels = [*known, *sorted(found.difference(known))]
    if len(labels) < 2:
        fault = f"there is only one class ({format_names(labels)}); two are needed"
    elif len(labels) > MAX_CLASSES:
        fault = f"{len(labels):,} classes are over the limit of {MAX_CLASSES:,}"
    elif len(labels) - len(known) > max(2, 0.75 * sum(map(len, rows.labels))):
        fault = f"{len(found):,} different labels in {len(rows):,} rows leave too few of each"
    else:
        return labels
    are_numbers = len(found) > 1 and None not in map(parse_score, found)
    raise SentCNNError(
        f"{fault}. Check that the labels are what they should be; in a file, --label-column "
        "chooses them." + (" For numbers, add --task scores." if are_numbers else "")
    )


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


def note_provenance(rows: Examples, listener: Listener) -> None:
    """Say who labelled the rows, if a model had a part, and which of them can be scored on."""
    if rows.has_true_labels:
        return
    by_model, scored = sum(bool(each.model) for each in rows.provenance), len(rows.rows_to_score())
    notice = f"A model labelled {by_model:,} of the {len(rows):,} rows."
    if scored < len(rows):
        notice += f" Only the {scored:,} that a person checked are scored on."
    else:
        notice += f" Without a fair sample of a person's, a score is agreement. {HOW_TO_CHECK}"
    listener.notice(notice)


def note_unknown_labels(
    name: str, held_out: Examples, labels: Sequence[str], listener: Listener
) -> None:
    if lacking := sorted({label for row in held_out.labels for label in row}.difference(labels)):
        listener.notice(
            f"{name}: rows count as wrong with labels that training lacks: {format_names(lacking)}"
        )


def note_overlap(name: str, held_out: Examples, train: Examples, listener: Listener) -> None:
    """The first count is the one that `evaluate` gives, which has no texts to find copies in."""
    is_same = np.isin(hash_texts(held_out.texts), hash_texts(train.texts))
    near = int((are_copies_of(held_out.texts, train.texts) & ~is_same).sum())
    if near or is_same.any():
        nearly = f", and {near:,} more nearly so" if near else ""
        listener.notice(
            f"{is_same.sum():,} of the {len(held_out):,} {name} texts are also in the training rows"
            f"{nearly}, which can flatter the {name} score."
        )


def note_splits(plan: Plan, splits: list[Split], has_dev: bool) -> None:
    """Say how the rows are used. `has_dev` is whether the user chose the dev rows."""
    settings, initial, listener = plan.settings, plan.initial_model, plan.listener
    train, dev = splits[0].train, splits[0].dev
    how = f"with {len(splits)}-fold cross-validation" if splits[1:] else f"with {len(dev):,} as dev"
    rows = len(train) + len(dev) if splits[1:] else len(train)
    listener.notice(
        f"Training on {rows:,} rows, {how} ({settings.variant} variant, {settings.recipe} recipe)"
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
    elif dev and not train.groups and len(dev) >= 2 * splits[0].is_independent.sum():
        groups = len(np.unique(splits[0].train_groups)) + int(splits[0].is_independent.sum())
        if len(train) + len(dev) >= ROWS_OF_A_TEMPLATE * groups:
            listener.warning(
                f"The rows form only {groups:,} groups of near-copies, as lines from templates do. "
                "Whole groups are held out, so the dev score is that of unseen templates, and more "
                "rows of these will not raise it. To score fresh rows of them, give --dev."
            )


def note_language(words: list[str], tokens: Packed, common: list[str], listener: Listener) -> None:
    """Warn if the vectors' `common` words look English, and the training `words` are others.

    Coverage cannot show that: vectors that are made of pieces of words cover any language.
    """
    if len(common) < COMMON_WORDS / 2 or np.mean([word.isascii() for word in common]) < 0.9:
        return
    counts = np.bincount(tokens.ids, minlength=FIRST_WORD_ID + len(words))[FIRST_WORD_ID:]
    counts *= np.array([word.isalpha() for word in words], bool)
    common_words = set(common)
    is_common = np.array([word in common_words for word in words], bool)
    if counts[is_common].sum() < FOREIGN_FRACTION * counts.sum():
        listener.warning(
            "The word vectors seem to be for another language: their common words are only "
            f"{counts[is_common].sum() / counts.sum():.0%} of this text. {_FOR_OTHER_LANGUAGES}"
        )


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
        listener.warning(f"The vectors cover little of this text. {_FOR_OTHER_LANGUAGES}")
