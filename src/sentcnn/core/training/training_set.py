"""What the trainer learns from: token ids, target probabilities, and a weight for each row."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from string import punctuation
from typing import NamedTuple

import numpy as np

from sentcnn.core.model.task import Task
from sentcnn.core.text.copies import has_digit
from sentcnn.core.text.packed import FIRST_WORD_ID, Packed
from sentcnn.core.text.vocabulary import Vocabulary
from sentcnn.core.training.plan import Plan
from sentcnn.core.training.splits import Split
from sentcnn.errors import SentCNNError
from sentcnn.examples import Examples

# A model file lists its words, and a rare one may be a card number or a password. Copies of a text
# count as one, so the first two numbers are of groups.
MIN_GROUPS_WITH_DIGIT = 5  # for a token that has a digit, unless it is a code
MIN_GROUPS_UNLABELLED = 3  # for a word that no labelled text has
COMMON_TEXTS = 20  # a word with no digit in this many texts is not rare, however alike they are
MANY_LEFT_OUT = 0.05  # of the tokens


class Targets(NamedTuple):
    """A sparse [rows, C] matrix of the probabilities to aim for: 1 for a true label, or softer.

    For scores, the one column has the standardised score.
    """

    labels: Packed
    probabilities: np.ndarray  # float32, one for each of `labels.ids`
    classes: int

    @classmethod
    def from_labels(cls, task: Task, rows: Sequence[Sequence[str]]) -> "Targets":
        return cls(*task.sparse_targets(rows), len(task.labels))

    @classmethod
    def from_matrix(cls, matrix: np.ndarray) -> "Targets":
        rows, labels = np.nonzero(matrix)
        packed = Packed.from_lengths(labels.astype(np.int32), np.count_nonzero(matrix, axis=1))
        return cls(packed, matrix[rows, labels].astype(np.float32), matrix.shape[1])

    @classmethod
    def concatenate(cls, parts: Sequence["Targets"]) -> "Targets":
        labels = Packed.concatenate([part.labels for part in parts])
        return cls(labels, np.concatenate([part.probabilities for part in parts]), parts[0].classes)

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        """float32 [rows, C], without any labels that the model lacks."""
        entries = self.labels.positions(rows)
        labels = self.labels.ids[entries.ids]
        known = labels < self.classes
        matrix = np.zeros((len(rows), self.classes), np.float32)
        matrix[entries.row_of_id[known], labels[known]] = self.probabilities[entries.ids[known]]
        return matrix


class HardLabels(NamedTuple):
    """Labels for the linear term, which cannot learn from soft targets."""

    labels: Packed  # for the first rows of a training set
    weights: np.ndarray  # float32, one for each of those rows


@dataclass(frozen=True)
class TrainingSet:
    vocabulary: Vocabulary  # the initial model's training words, and those of these rows
    tokens: Packed
    targets: Targets
    weights: np.ndarray  # float32 [rows], with a mean of about 1
    hard_labels: HardLabels
    text_hashes: np.ndarray  # of the rows that the user labelled

    def __len__(self) -> int:
        return self.tokens.row_count


MakeTargets = Callable[[Plan, Split], TrainingSet]


def with_hard_targets(plan: Plan, split: Split) -> TrainingSet:
    """The training rows of a split, with their own labels as the targets."""
    rows = split.train
    targets = Targets.from_labels(plan.task, rows.labels)
    weights = row_weights(rows, targets.labels, plan.settings.class_weight)
    vocabulary, tokens = encode_training_texts(
        plan, rows.texts, split.train_groups, len(rows), split.codes
    )
    hard_labels = HardLabels(targets.labels, weights)
    return TrainingSet(vocabulary, tokens, targets, weights, hard_labels, split.train_hashes)


def encode_training_texts(
    plan: Plan, texts: Sequence[str], groups: np.ndarray, labelled: int, codes: Collection[str] = ()
) -> tuple[Vocabulary, Packed]:
    """The vocabulary for training on `texts`, and their token ids.

    The first `labelled` texts have the user's labels. `groups` numbers the group of each of the
    first texts, and the rest are made from those. The `codes` are kept, even in one group.
    """
    tokenizer, initial = plan.settings.tokenizer, plan.initial_model
    known_words = initial.vocabulary.training_words if initial else []
    vocabulary, tokens = Vocabulary.from_texts(tokenizer, texts, known_words)
    if not len(tokens.ids):
        raise SentCNNError(f"the {tokenizer} tokenizer finds no word. Try another --tokenizer.")
    is_kept = np.ones(len(vocabulary.words), bool)
    if not plan.settings.follows_paper:
        is_number = np.array([bool(has_digit(word)) for word in vocabulary.words])
        is_kept = ~_is_rare(is_number, tokens.span(0, len(groups)), groups, labelled)
        is_kept[: len(known_words)] = True
        if codes:
            parts = set(vocabulary.tokenize(" ".join(codes)))
            is_kept |= [word.strip(punctuation) in parts for word in vocabulary.words]
        if plan.vectors is not None and labelled < len(groups):
            # The file lists these anyway. Without them, a small pool would teach hardly any word.
            listed = set(plan.vectors.commonest(plan.settings.extra_words)[0])
            is_kept |= ~is_number & [word in listed for word in vocabulary.words]
        left_out = (is_number & ~is_kept)[tokens.ids - FIRST_WORD_ID].mean()
        if left_out >= MANY_LEFT_OUT:
            plan.audience.notice(
                f"{left_out:.0%} of the tokens are left out of the model: they have a digit and "
                f"are in under {MIN_GROUPS_WITH_DIGIT} different texts, as card numbers are. If "
                "their shape tells the label, change every digit to 0, in new texts too."
            )
    fixed = len(known_words) if plan.kept_linear_term else 0  # its n-grams are hashed by id
    return vocabulary.in_alphabetical_order(tokens, is_kept, fixed)


def _is_rare(
    is_number: np.ndarray, tokens: Packed, groups: np.ndarray, labelled: int
) -> np.ndarray:
    """bool [words]: those that are too rare to be stored."""
    id_count = FIRST_WORD_ID + len(is_number)
    min_groups = np.full(id_count, MIN_GROUPS_UNLABELLED)
    min_groups[tokens.span(0, labelled).ids] = 0
    min_groups[FIRST_WORD_ID:][is_number] = MIN_GROUPS_WITH_DIGIT
    places = np.flatnonzero((min_groups > 0)[tokens.ids])
    ids, rows = tokens.ids[places], np.searchsorted(tokens.bounds, places, "right") - 1

    def count_by_id(owners: np.ndarray) -> np.ndarray:
        cells, _ = np.unique(owners * id_count + ids, return_counts=True)
        return np.bincount(cells % id_count, minlength=id_count)

    is_rare = (count_by_id(groups[rows]) < min_groups)[FIRST_WORD_ID:]
    return is_rare & (is_number | (count_by_id(rows)[FIRST_WORD_ID:] < COMMON_TEXTS))


def row_weights(examples: Examples, truth: Packed, class_weight: str) -> np.ndarray:
    """float32 [rows], with a mean of 1. `truth` has the label ids of `examples`."""
    weights = np.array(examples.weights) if examples.weights else np.ones(len(examples))
    if not examples:  # a student may have only the names of the classes
        return weights.astype(np.float32)
    if class_weight == "balanced":
        weights *= _balancing_weights(truth)
    return (weights / weights.mean()).astype(np.float32)


def _balancing_weights(truth: Packed) -> np.ndarray:
    """A row with several labels gets the mean of their weights."""
    label_weights = 1 / np.bincount(truth.ids)[truth.ids]
    weights = np.bincount(truth.row_of_id, label_weights, truth.row_count)
    weights = weights / np.maximum(truth.lengths, 1)
    unlabelled = truth.lengths == 0  # "no label applies" counts as a class
    weights[unlabelled] = 1 / max(1, int(unlabelled.sum()))
    return weights
