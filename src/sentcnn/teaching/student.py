"""The student's settings, and its training set of soft targets."""

import math
from collections.abc import Sequence

import numpy as np

from sentcnn.core.model.task import Task
from sentcnn.core.text.copies import find_copies
from sentcnn.core.text.packed import Packed
from sentcnn.core.training.plan import EPOCH_SCALE, Plan
from sentcnn.core.training.splits import Split
from sentcnn.core.training.training_set import (
    HardLabels,
    Targets,
    TrainingSet,
    encode_training_texts,
    row_weights,
)
from sentcnn.examples import Examples
from sentcnn.teaching.labeller import Labeller, in_parts
from sentcnn.teaching.texts import TeacherTexts

TEMPERATURE = 1.5  # divides the teacher's logits, so that the unlikely labels count too
TRUE_LABEL_WEIGHT = 0.5  # in a labelled row's target
SOURCE_WEIGHT = 0.25  # in a crop's target, of the target of the text that it was cut from
LABELLED_FRACTION = 0.25  # labelled rows are repeated to about this fraction of an epoch
MAX_REPEATS = 4

# Soft targets on many texts leave little to overfit.
_TRAINING = {"dropout": 0.1, "word_dropout": 0.05, "label_smoothing": 0.0, "batch_size": 100}
_NETWORK = {"widths": (1, 3, 5), "maps": 128}


def student_plan(plan: Plan, texts: TeacherTexts) -> Plan:
    """`plan` with the settings for soft targets on `texts`, wherever the user chose none."""
    if plan.settings.follows_paper:
        return plan
    rows = len(texts.all) + _extra_repeats(len(texts.labelled), texts) * len(texts.labelled)
    plan = plan.with_defaults(epochs=max(3, round(EPOCH_SCALE / math.sqrt(rows))), **_TRAINING)
    if plan.settings.anneal and not plan.settings.patience:  # a few dev rows would choose by chance
        plan = plan.with_defaults(choose_by="last")
    return plan if plan.settings.recipe == "fast" else plan.with_defaults(**_NETWORK)


def with_soft_targets(
    plan: Plan, split: Split, texts: TeacherTexts, labeller: Labeller
) -> TrainingSet:
    """The split's training rows, and the other `texts` with the `labeller`'s answers."""
    task, train, groups = plan.task, split.train, split.train_groups
    given = Targets.from_labels(task, train.labels)
    labelled = _labelled_targets(task, train, given, texts, labeller)
    weights = row_weights(train, given.labels, plan.settings.class_weight)
    unlabelled, hard_labels, hard_weights = [], [given.labels], [weights]
    for _, part in in_parts(texts.unlabelled):
        soft = _softened(task, part, labeller).astype(np.float32)
        unlabelled.append(Targets.from_matrix(soft))
        # The linear term gets the likeliest labels, weighted by how far they are from being others.
        hard_labels.append(task.hard_labels(soft))
        hard_weights.append(task.margins(soft))
    whole_texts, whole = train.texts + texts.unlabelled, labelled + unlabelled
    crops = _crop_targets(task, texts.crops, whole_texts, Targets.concatenate(whole), labeller)

    other_weights = np.ones(len(texts.unlabelled) + len(texts.crops), np.float32)
    repeats = _extra_repeats(len(train), texts)
    groups = np.concatenate([groups, groups.max(initial=0) + 1 + find_copies(texts.unlabelled)])
    all_texts = whole_texts + list(texts.crops) + train.texts * repeats
    return TrainingSet(
        *encode_training_texts(plan, all_texts, groups, len(train), split.codes),
        Targets.concatenate(whole + crops + labelled * repeats),
        np.concatenate([weights, other_weights, np.tile(weights, repeats)]),
        HardLabels(Packed.concatenate(hard_labels), np.concatenate(hard_weights)),
        split.train_hashes,
    )


def _extra_repeats(labelled_rows: int, texts: TeacherTexts) -> int:
    """How many more times each labelled row comes in an epoch."""
    wanted = (
        LABELLED_FRACTION / (1 - LABELLED_FRACTION) * (len(texts.unlabelled) + len(texts.crops))
    )
    return min(MAX_REPEATS, max(1, round(wanted / max(1, labelled_rows)))) - 1


def _labelled_targets(
    task: Task, train: Examples, given: Targets, texts: TeacherTexts, labeller: Labeller
) -> list[Targets]:
    """The true labels, mixed with the teacher's answers for the rows that it has read."""
    was_read = set(texts.labelled)
    parts = []
    for rows, part in in_parts(train.texts):
        targets = given.matrix(rows)
        if read := [row for row, text in enumerate(part) if text in was_read]:
            soft = _softened(task, [part[row] for row in read], labeller)
            targets[read] = TRUE_LABEL_WEIGHT * targets[read] + (1 - TRUE_LABEL_WEIGHT) * soft
        parts.append(Targets.from_matrix(targets))
    return parts


def _crop_targets(
    task: Task, crops: dict[str, str], whole_texts: list[str], whole: Targets, labeller: Labeller
) -> list[Targets]:
    """The teacher's head learnt on whole texts and errs on fragments, so the source has a say."""
    row_of_text = {text: row for row, text in enumerate(whole_texts)}
    parts = []
    for _, part in in_parts(list(crops)):
        sources = whole.matrix(np.array([row_of_text[crops[crop]] for crop in part]))
        soft = _softened(task, part, labeller)
        parts.append(Targets.from_matrix(SOURCE_WEIGHT * sources + (1 - SOURCE_WEIGHT) * soft))
    return parts


def _softened(task: Task, texts: Sequence[str], labeller: Labeller) -> np.ndarray:
    return task.link(labeller(texts) / (TEMPERATURE if task.has_labels else 1))
