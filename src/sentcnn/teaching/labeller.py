"""From a teacher's vectors to logits for the task, and how far to trust them."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from sentcnn.errors import SentCNNError
from sentcnn.inference.predictor import Predictor
from sentcnn.model.model import Model
from sentcnn.reading.examples import Examples
from sentcnn.teaching.head import HeadRows, choose_penalty, fit_head
from sentcnn.teaching.teacher import Teacher
from sentcnn.training.checks import some
from sentcnn.training.dev import DevSet
from sentcnn.training.job import Job, Task
from sentcnn.training.training_set import Targets, row_weights

Labeller = Callable[[Sequence[str]], np.ndarray]  # texts -> float32 logits [texts, C]

SHARES = tuple(tenths / 10 for tenths in range(11))
SAME_LOSS = 1.0  # summed dev losses that differ by less are taken as equal
MOST_HEAD_ROWS = 40_000  # a linear head learns little from more
_LABELS_SHOWN = 100


class LabellerMaker:
    """Gives the teacher's labeller for some training rows.

    A classifier is used as it is. An encoder gets a head, fitted on those of the rows that are
    among the `embedded` texts. The first rows choose the penalty for all later heads.
    """

    def __init__(self, job: Job, task: Task, teacher: Teacher, embedded: Collection[str]) -> None:
        self._job = job
        self._task = task
        self._teacher = teacher
        self._embedded = set(embedded)
        self._penalty: float | None = None

    def __call__(self, train: Examples) -> Labeller:
        teacher = self._teacher
        if teacher.transformer.labels:
            return classifier_labeller(teacher, self._task)
        rows = self._head_rows(train)
        self._penalty = self._penalty or choose_penalty(rows, self._job.rng("penalty"))
        head = fit_head(rows, self._penalty)
        return lambda texts: head.logits(teacher.vectors(texts))

    def _head_rows(self, train: Examples) -> HeadRows:
        usable = np.flatnonzero([text in self._embedded for text in train.texts])
        train = train.take(self._job.rng("head").permutation(usable)[:MOST_HEAD_ROWS])
        if not train:
            raise SentCNNError("the teacher is given too few training rows. Raise --teacher-texts.")
        targets = Targets.from_labels(train.labels, self._task.labels)
        return HeadRows(
            self._teacher.vectors(train.texts),
            targets.matrix(np.arange(len(train))),
            row_weights(train, targets.labels, self._job.settings.class_weight),
            self._task.multi_label,
        )


def classifier_labeller(teacher: Teacher, task: Task) -> Labeller:
    columns = match_labels(teacher, task)
    return lambda texts: teacher.vectors(texts)[:, columns]


def match_labels(teacher: Teacher, task: Task) -> list[int]:
    """The classifier's output for each of the task's labels. They may differ in case alone."""
    labels = teacher.transformer.labels or []
    for spelling in (str, str.casefold):
        theirs, ours = list(map(spelling, labels)), list(map(spelling, task.labels))
        if sorted(theirs) == sorted(set(ours)) == sorted(ours):
            break
    else:
        raise SentCNNError(
            f"the teacher's labels are {some(sorted(labels), _LABELS_SHOWN)}, but the model's "
            f"would be {some(sorted(task.labels), _LABELS_SHOWN)}. Rename them in the data or in "
            "id2label of the teacher's config.json, or use a sentence encoder as the teacher."
        )
    if teacher.transformer.multi_label != task.multi_label:
        counts = "one label", "any number of labels"
        raise SentCNNError(
            f"the teacher gives a text {counts[not task.multi_label]}, but the model would give "
            f"{counts[task.multi_label]}. Use a sentence encoder as the teacher."
        )
    return [theirs.index(label) for label in ours]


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
