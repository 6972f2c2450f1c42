"""Training the linear term: a support vector machine for each class against the rest.

With few classes and short texts, naive Bayes weights are added (Wang and Manning 2012). The
machines make much the same mistakes as the network, and naive Bayes makes others.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sentcnn.core.linear.features import INTERCEPT_UNIT, NgramFeatures, are_documents, make_features
from sentcnn.core.linear.svm import DesignMatrix, squared_row_norms, svm_epoch, unit_weights
from sentcnn.core.linear.term import LinearTerm
from sentcnn.core.text.packed import Packed
from sentcnn.core.text.vocabulary import Vocabulary

COST, DOCUMENT_COST = 1.0, 4.0  # of a margin error, against the size of the weights
NAIVE_BAYES_WEIGHT = 0.4
NAIVE_BAYES_SMOOTHING = 0.25
MAX_CLASSES_TO_WEIGH = 10  # with more, nearly every rare feature seems to tell them apart
MAX_PASSES = 10
TOLERANCE = 0.2  # of the projected gradient
MAX_TABLE_WEIGHTS = 1 << 23
MAX_DENSE_CLASSES = 128  # with more, each row of the table keeps only its largest weights
KEPT_WEIGHTS = 32
RIVAL_ROWS = 1000

OnProgress = Callable[[int, int], None]  # is told how much is done, and of how much


def fit_linear_term(
    vocabulary: Vocabulary,
    tokens: Packed,
    truth: Packed,
    row_weights: np.ndarray,
    *,
    classes: int,
    multi_label: bool,
    rng: np.random.Generator,
    like: LinearTerm | None = None,
    progress: OnProgress = lambda done, total: None,
) -> LinearTerm:
    """The term for texts with these `tokens` and the label ids `truth`.

    Its n-grams are hashed as in the term `like`, if there is one.
    """
    is_dense = classes <= MAX_DENSE_CLASSES
    weighs_classes = classes <= MAX_CLASSES_TO_WEIGH and not multi_label
    class_of_row = truth.ids if weighs_classes else np.zeros(truth.row_count, np.int32)
    max_ngrams = MAX_TABLE_WEIGHTS // (classes if is_dense else KEPT_WEIGHTS)
    features = make_features(vocabulary, tokens, class_of_row, max_ngrams, like)
    costs = ((DOCUMENT_COST if are_documents(tokens) else COST) * row_weights).astype(np.float32)
    labels = None
    if classes == 2 and not multi_label:  # each machine is the other's negative
        weights = _fit(features.design, _signs(truth, range(1)), costs, rng, progress) * [1, -1]
    elif is_dense:
        weights = _fit(features.design, _signs(truth, range(classes)), costs, rng, progress)
    else:
        weights, labels = _fit_many(features, truth, classes, costs, rng, progress)
    if weighs_classes and not are_documents(tokens):  # over so many tokens, naive Bayes is rash
        counted = naive_bayes_weights(features.document_counts, np.bincount(truth.ids, row_weights))
        weights[:, : counted.shape[1]] += NAIVE_BAYES_WEIGHT * counted  # last classes may lack rows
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
    design: DesignMatrix,
    signs: np.ndarray,
    costs: np.ndarray,
    rng: np.random.Generator,
    progress: OnProgress,
) -> np.ndarray:
    """float32 [units, machines]: what each unit adds to each machine's score."""
    squared_norms = squared_row_norms(design)
    duals = np.zeros(signs.shape, np.float32)
    weights = np.zeros((design.feature_count, signs.shape[1]), np.float32)
    for done in range(MAX_PASSES):
        progress(done, MAX_PASSES)
        order = rng.permutation(len(signs))
        if svm_epoch(design, order, signs, costs, squared_norms, duals, weights) < TOLERANCE:
            break
    return unit_weights(design, weights)


def _fit_many(
    features: NgramFeatures,
    truth: Packed,
    classes: int,
    costs: np.ndarray,
    rng: np.random.Generator,
    progress: OnProgress,
) -> tuple[np.ndarray, np.ndarray]:
    """The largest weights of each unit, and their classes, each [units, KEPT_WEIGHTS].

    A group of classes learns from its own rows and their nearest rivals. The other rows would lie
    beyond the margin and teach nothing, so the work does not grow with rows times classes.
    """
    shape = len(features.term.weights), KEPT_WEIGHTS
    kept_weights, kept_labels = np.zeros(shape, np.float32), np.zeros(shape, np.int16)
    for first in range(0, classes, MAX_DENSE_CLASSES):
        progress(first, classes)
        group = range(first, min(first + MAX_DENSE_CLASSES, classes))
        signs = _signs(truth, group)
        rows = _with_rivals(features, np.flatnonzero(signs.max(axis=1) > 0))
        units, design = _design_of_rows(features.design, rows)
        new_weights = _fit(design, signs[rows], costs[rows], rng, lambda *_: None)

        weights = np.hstack([kept_weights[units], new_weights])
        labels = np.hstack(
            [kept_labels[units], np.tile(np.array(group, np.int16), (len(units), 1))]
        )
        largest = np.argpartition(-np.abs(weights), KEPT_WEIGHTS, axis=1)[:, :KEPT_WEIGHTS]
        kept_weights[units] = np.take_along_axis(weights, largest, axis=1)
        kept_labels[units] = np.take_along_axis(labels, largest, axis=1)
    return kept_weights, kept_labels


def _with_rivals(features: NgramFeatures, own: np.ndarray) -> np.ndarray:
    """The rows `own`, and the others that share the most rare units with them."""
    rows = features.design.rows
    shared = rows.take(own).ids
    frequencies = features.document_counts[0]  # with many classes, all rows count as one
    rarity = np.zeros(len(frequencies))
    rarity[shared] = np.log(rows.row_count / frequencies[shared]) ** 2
    running_total = np.concatenate([[0], rarity[rows.ids].cumsum()])
    likeness = np.diff(running_total[rows.bounds]) * features.design.scales
    likeness[own] = np.inf
    return np.argsort(-likeness, kind="stable")[: len(own) + max(RIVAL_ROWS, 3 * len(own))]


def _design_of_rows(design: DesignMatrix, rows: np.ndarray) -> tuple[np.ndarray, DesignMatrix]:
    """The units that `rows` have, and a matrix of only those rows, units and features."""
    units, row_units = design.rows.take(rows).distinct()
    entries = design.units.positions(units)
    _, unit_features = Packed(design.units.ids[entries.ids], entries.bounds).distinct()
    return units, DesignMatrix(
        row_units, design.scales[rows], unit_features, design.values[entries.ids]
    )


def naive_bayes_weights(document_counts: np.ndarray, class_sizes: np.ndarray) -> np.ndarray:
    """[units, classes]: the log of how much likelier each unit is in a class than outside it.

    `document_counts` is [classes, units]. The intercept's unit gets each class's log odds.
    """
    seen = document_counts.sum(axis=0) > 0
    seen[INTERCEPT_UNIT] = False
    inside, outside = _inside_and_outside(document_counts.T[seen])
    weights = np.zeros(document_counts.T.shape)
    weights[seen] = np.log(inside / inside.sum(axis=0)) - np.log(outside / outside.sum(axis=0))
    inside, outside = _inside_and_outside(class_sizes)
    weights[INTERCEPT_UNIT] = np.log(inside / outside)
    return weights


def _inside_and_outside(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Smoothed counts [..., classes]: each class's own, and those of all the others together."""
    others = counts.sum(axis=-1, keepdims=True) - counts
    return counts + NAIVE_BAYES_SMOOTHING, others + NAIVE_BAYES_SMOOTHING
