"""Training the linear term: a support vector machine for each class against the rest.

With few classes, naive Bayes weights are added. The machines' mistakes are much like the network's,
and those of counting less so.
"""

from dataclasses import replace

import numpy as np

from sentcnn.model.linear import LinearTerm
from sentcnn.model.model import Model
from sentcnn.native.svm import DesignMatrix, squared_row_norms, svm_epoch, unit_weights
from sentcnn.text.packed import Packed
from sentcnn.text.vocabulary import Vocabulary
from sentcnn.training.features import INTERCEPT_UNIT, MOST_CLASSES_TO_WEIGH, Features, make_features
from sentcnn.training.job import Job, Task
from sentcnn.training.naive_bayes import naive_bayes_weights
from sentcnn.training.training_set import TrainingSet

COST = 1.0  # of a margin error, against the size of the weights
NAIVE_BAYES_SHARE = 0.4
MOST_PASSES = 10
TOLERANCE = 0.2  # of the projected gradient
MOST_WEIGHTS = 1 << 23  # in the table
MOST_DENSE_CLASSES = 128  # with more, each row of the table keeps only its largest weights
KEPT_WEIGHTS = 32
RIVAL_ROWS = 1000


def with_linear_term(job: Job, model: Model, training_set: TrainingSet) -> Model:
    """The model with a linear term, if the settings ask for one. Its share is 0."""
    truth, weights = training_set.truth
    if not job.settings.ngrams:
        return model
    tokens = training_set.tokens.span(0, truth.row_count)
    task, rng = training_set.task, job.rng("svm")
    return replace(
        model, linear=train_linear_term(model.vocabulary, tokens, truth, weights, task, rng)
    )


def train_linear_term(
    vocabulary: Vocabulary,
    tokens: Packed,
    truth: Packed,
    row_weights: np.ndarray,
    task: Task,
    rng: np.random.Generator,
) -> LinearTerm:
    """`truth` has the label ids of each row of `tokens`."""
    classes = len(task.labels)
    is_dense = classes <= MOST_DENSE_CLASSES
    weighs_classes = classes <= MOST_CLASSES_TO_WEIGH and not task.multi_label
    class_of_row = truth.ids if weighs_classes else np.zeros(truth.row_count, np.int32)
    most_ngrams = MOST_WEIGHTS // (classes if is_dense else KEPT_WEIGHTS)
    features = make_features(vocabulary, tokens, class_of_row.astype(np.int64), most_ngrams)
    costs = (COST * row_weights).astype(np.float32)
    labels = None
    if classes == 2 and not task.multi_label:  # each machine is the other's negative
        weights = _fit(features.design, _signs(truth, range(1)), costs, rng) * [1, -1]
    elif is_dense:
        weights = _fit(features.design, _signs(truth, range(classes)), costs, rng)
    else:
        weights, labels = _fit_many(features, truth, classes, costs, rng)
    if weighs_classes:
        counted = naive_bayes_weights(features.document_counts, np.bincount(truth.ids, row_weights))
        weights[:, : counted.shape[1]] += NAIVE_BAYES_SHARE * counted  # last classes may lack rows
    # A machine that saw only its nearest rivals knows nothing of how common its class is.
    intercept = (weights[INTERCEPT_UNIT] if is_dense else np.zeros(classes)).astype(np.float32)
    weights[INTERCEPT_UNIT] = 0
    return replace(
        features.term, weights=weights.astype(np.float16), labels=labels, intercept=intercept
    )


def _signs(truth: Packed, classes: range) -> np.ndarray:
    """int8 [rows, classes]: +1 where a row has the class, else -1."""
    signs = np.full((truth.row_count, len(classes)), -1, np.int8)
    among = (truth.ids >= classes.start) & (truth.ids < classes.stop)
    signs[truth.row_of_id[among], truth.ids[among] - classes.start] = 1
    return signs


def _fit(
    design: DesignMatrix, signs: np.ndarray, costs: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """float32 [units, machines]: what each unit adds to each machine's score."""
    squared_norms = squared_row_norms(design)
    duals = np.zeros(signs.shape, np.float32)
    weights = np.zeros((design.unit_features.max(initial=0) + 1, signs.shape[1]), np.float32)
    for _ in range(MOST_PASSES):
        order = rng.permutation(len(signs))
        if svm_epoch(design, order, signs, costs, squared_norms, duals, weights) < TOLERANCE:
            break
    return unit_weights(design, weights)


def _fit_many(
    features: Features, truth: Packed, classes: int, costs: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The largest weights of each unit, and their classes, each [units, KEPT_WEIGHTS].

    A group of classes learns from its own rows and their nearest rivals. The other rows would lie
    beyond the margin and teach nothing, so the work does not grow with rows times classes.
    """
    shape = len(features.term.weights), KEPT_WEIGHTS
    kept_weights, kept_labels = np.zeros(shape, np.float32), np.zeros(shape, np.int16)
    for first in range(0, classes, MOST_DENSE_CLASSES):
        group = range(first, min(first + MOST_DENSE_CLASSES, classes))
        signs = _signs(truth, group)
        rows = _with_rivals(features, np.flatnonzero(signs.max(axis=1) > 0))
        units, design = _design_of_rows(features.design, rows)
        new_weights = _fit(design, signs[rows], costs[rows], rng)

        weights = np.hstack([kept_weights[units], new_weights])
        labels = np.hstack(
            [kept_labels[units], np.tile(np.array(group, np.int16), (len(units), 1))]
        )
        largest = np.argpartition(-np.abs(weights), KEPT_WEIGHTS, axis=1)[:, :KEPT_WEIGHTS]
        kept_weights[units] = np.take_along_axis(weights, largest, axis=1)
        kept_labels[units] = np.take_along_axis(labels, largest, axis=1)
    return kept_weights, kept_labels


def _with_rivals(features: Features, own: np.ndarray) -> np.ndarray:
    """The rows `own`, and the others that share the most rare units with them."""
    design = features.design
    rows = Packed(design.row_units, design.row_bounds)
    shared = rows.take(own).ids
    frequencies = features.document_counts.sum(axis=0)
    rarity = np.zeros(len(frequencies))
    rarity[shared] = np.log(rows.row_count / frequencies[shared]) ** 2
    running_total = np.concatenate([[0], rarity[rows.ids].cumsum()])
    likeness = np.diff(running_total[rows.bounds]) * design.scales
    likeness[own] = np.inf
    return np.argsort(-likeness, kind="stable")[: len(own) + max(RIVAL_ROWS, 3 * len(own))]


def _design_of_rows(design: DesignMatrix, rows: np.ndarray) -> tuple[np.ndarray, DesignMatrix]:
    """The units that `rows` have, and a matrix of only those rows, units and features."""
    units, row_units = Packed(design.row_units, design.row_bounds).take(rows).distinct()
    entries = Packed(design.unit_features, design.unit_bounds).positions(units)
    _, unit_features = Packed(design.unit_features[entries.ids], entries.bounds).distinct()
    values = design.values[entries.ids]
    return units, DesignMatrix(*row_units, design.scales[rows], *unit_features, values)
