"""From a teacher's vectors to logits for the task, and how far to trust them."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from sentcnn.errors import SentCNNError
from sentcnn.inference.predictor import Predictor
from sentcnn.model.model import Model
from sentcnn.model.task import Task
from sentcnn.reading.examples import Examples
from sentcnn.reading.label_values import match_labels
from sentcnn.teaching.head import HeadRows, choose_penalty, fit_head
from sentcnn.teaching.teacher import Teacher
from sentcnn.training.checks import format_names
from sentcnn.training.dev import DevSet
from sentcnn.training.plan import Plan
from sentcnn.training.training_set import Targets, row_weights

Labeller = Callable[[Sequence[str]], np.ndarray]  # texts -> float32 logits [texts, C]

SHARES = tuple(tenths / 10 for tenths in range(11))
SAME_LOSS = 1.0  # summed dev losses that differ by less are taken as equal
MAX_HEAD_ROWS = 40_000  # a linear head learns little from more
_LABELS_SHOWN = 100


class TeacherLabellers:
    """Gives the teacher's labeller for some training rows.

    A classifier is used as it is. An encoder gets a head, fitted on those of the rows that are
    among the `embedded` texts. The first rows choose the penalty for all later heads.
    """

    def __init__(self, plan: Plan, teacher: Teacher, embedded: Collection[str]) -> None:
        self._plan = plan
        self._teacher = teacher
        self._embedded = set(embedded)
        self._penalty: float | None = None

    def __call__(self, train: Examples) -> Labeller:
        teacher = self._teacher
        if teacher.transformer.labels:
            return classifier_labeller(teacher, self._plan.task)
        rows = self._head_rows(train)
        self._penalty = self._penalty or choose_penalty(rows, self._plan.rng("penalty"))
        head = fit_head(rows, self._penalty)
        return lambda texts: head.logits(teacher.vectors(texts))

    def _head_rows(self, train: Examples) -> HeadRows:
        usable = np.flatnonzero([text in self._embedded for text in train.texts])
        train = train.take(self._plan.rng("head").permutation(usable)[:MAX_HEAD_ROWS])
        if not train:
            raise SentCNNError("the teacher is given too few training rows. Raise --teacher-texts.")
        targets = Targets.from_labels(self._plan.task, train.labels)
        return HeadRows(
            self._teacher.vectors(train.texts),
            targets.matrix(np.arange(len(train))),
            row_weights(train, targets.labels, self._plan.settings.class_weight),
            self._plan.task,
        )


def classifier_labeller(teacher: Teacher, task: Task) -> Labeller:
    columns = output_columns(teacher, task)
    return lambda texts: teacher.vectors(texts)[:, columns]


def output_columns(teacher: Teacher, task: Task) -> list[int]:
    """The classifier's output for each of the task's labels. They may differ in case alone."""
    labels = teacher.transformer.labels or []
    matches = match_labels(task.labels, labels)
    if len(matches) < len(task.labels) or sorted(matches.values()) != sorted(labels):
        raise SentCNNError(
            f"the teacher's labels are {format_names(sorted(labels), _LABELS_SHOWN)}, but the "
            f"model's would be {format_names(sorted(task.labels), _LABELS_SHOWN)}. Rename them in "
            "the data or in id2label of the teacher's config.json, or use a sentence encoder as "
            "the teacher."
        )
    if teacher.transformer.multi_label != task.multi_label:
        counts = "one label", "any number of labels"
        raise SentCNNError(
            f"the teacher gives a text {counts[not task.multi_label]}, but the model would give "
            f"{counts[task.multi_label]}. Use a sentence encoder as the teacher."
        )
    return [labels.index(matches[label]) for label in task.labels]


class Blend(NamedTuple):
    """Calibrated logits as a weighted sum of the teacher's and those of the CNN trained alone."""

    share: float  # the teacher's, from 0 to 1
    teacher_weight: float
    cnn_weight: float

    @classmethod
    def best(cls, dev: DevSet, teacher_logits: np.ndarray, cnn_logits: np.ndarray) -> "Blend":
        """The blend with the least dev loss. The CNN's logits must be calibrated already."""
        scale = 1 / dev.best_temperature(teacher_logits)

        def blended(share: float) -> np.ndarray:
            return share * scale * teacher_logits + (1 - share) * cnn_logits

        losses = {share: dev.calibrated_loss(blended(share)) for share in SHARES}
        # If either will do alone, it is used alone; if both, the teacher, which knows more words.
        best = min(SHARES, key=losses.__getitem__)
        share = next(each for each in (1.0, 0.0, best) if losses[each] < losses[best] + SAME_LOSS)
        temperature = dev.best_temperature(blended(share))
        return cls(share, share * scale / temperature, (1 - share) / temperature)

    def labeller(self, teacher: Labeller, cnn: Labeller) -> Labeller:
        return lambda texts: self.teacher_weight * teacher(texts) + self.cnn_weight * cnn(texts)


def model_labeller(model: Model, engine: str) -> Labeller:
    predictor = Predictor(model, engine)
    return lambda texts: predictor.logits(predictor.encode(texts))
