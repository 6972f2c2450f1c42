"""What the trainer learns from: token ids, target probabilities, and a weight for each row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sentcnn.errors import SentCNNError
from sentcnn.inference.metrics import pack_labels
from sentcnn.model.model import hash_texts
from sentcnn.reading.examples import Examples
from sentcnn.text.packed import Packed
from sentcnn.text.vocabulary import Vocabulary
from sentcnn.training.job import Job, Task


class Targets(NamedTuple):
    """A sparse [rows, C] matrix of the probabilities to aim for: 1 for a true label, or softer."""

    labels: Packed
    probabilities: np.ndarray  # float32, one for each of `labels.ids`
    classes: int

    @classmethod
    def from_labels(cls, rows: Sequence[Sequence[str]], labels: list[str]) -> "Targets":
        packed, _ = pack_labels(rows, labels)
        return cls(packed, np.ones(len(packed.ids), np.float32), len(labels))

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


class Truth(NamedTuple):
    """Outright labels, for the linear term, which cannot learn from probabilities."""

    labels: Packed  # for the first rows of a training set
    weights: np.ndarray  # float32, one for each of those rows


@dataclass(frozen=True)
class TrainingSet:
    task: Task
    vocabulary: Vocabulary  # the initial model's training words, then these rows' other words
    tokens: Packed
    targets: Targets
    weights: np.ndarray  # float32 [rows], with a mean of about 1
    truth: Truth
    text_hashes: np.ndarray  # of the rows that the user labelled

    def __len__(self) -> int:
        return self.tokens.row_count

    @classmethod
    def from_texts(
        cls,
        job: Job,
        task: Task,
        texts: Sequence[str],
        targets: Targets,
        weights: np.ndarray,
        truth: Truth,
        labelled_texts: Sequence[str],
    ) -> "TrainingSet":
        tokenizer, initial_model = job.settings.tokenizer, job.initial_model
        known_words = initial_model.vocabulary.training_words if initial_model else []
        vocabulary, tokens = Vocabulary.from_texts(tokenizer, texts, known_words)
        if not len(tokens.ids):
            raise SentCNNError(f"the {tokenizer} tokenizer finds no word. Try another --tokenizer.")
        return cls(task, vocabulary, tokens, targets, weights, truth, hash_texts(labelled_texts))

    @classmethod
    def from_examples(cls, job: Job, task: Task, examples: Examples) -> "TrainingSet":
        targets = Targets.from_labels(examples.labels, task.labels)
        weights = row_weights(examples, targets.labels, job.settings.class_weight)
        truth = Truth(targets.labels, weights)
        return cls.from_texts(job, task, examples.texts, targets, weights, truth, examples.texts)


def row_weights(examples: Examples, truth: Packed, class_weight: str) -> np.ndarray:
    """float32 [rows], with a mean of 1. `truth` has the label ids of `examples`."""
    weights = np.array(examples.weights) if examples.weights else np.ones(len(examples))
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
