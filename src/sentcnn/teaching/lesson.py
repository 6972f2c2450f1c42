"""A teacher's part in a run: which texts it labels, how far it is trusted, and the targets.

With labelled rows, the CNN first trains alone. The dev rows then weigh the teacher against it, and
the student learns their blend. Importing this loads no transformer library.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain
from numbers import Integral

import numpy as np

from sentcnn.errors import SentCNNError, import_extra
from sentcnn.model.model import TeacherRecord
from sentcnn.model.task import Task, classification
from sentcnn.reading.examples import DataSet, Examples
from sentcnn.settings import DEFAULT_TEACHER_TEXTS
from sentcnn.teaching import student
from sentcnn.teaching.labeller import (
    SAME_LOSS,
    Blend,
    Labeller,
    TeacherLabellers,
    classifier_labeller,
    model_labeller,
)
from sentcnn.teaching.teacher import Teacher
from sentcnn.teaching.texts import TeacherTexts, excluding, sample, without_copies
from sentcnn.teaching.transformer import EXAMPLE
from sentcnn.training.checks import check_task
from sentcnn.training.dev import DevSet, Validation
from sentcnn.training.plan import Job, Plan
from sentcnn.training.splits import Split
from sentcnn.training.training_set import TrainingSet

MAX_TARGETS = 30_000_000  # texts times classes
FEW_DEV_ROWS = 100


@dataclass(frozen=True)
class Teaching:
    """The options for a teacher."""

    teacher: str  # a folder, or a name on the Hugging Face hub
    unlabelled: Iterable[str] = ()  # of any size; it is read once
    max_texts: int = DEFAULT_TEACHER_TEXTS  # that the teacher labels
    device: str = "cpu"
    label_names: dict[str, str] | None = None  # each class's description, which may be empty

    @classmethod
    def from_options(
        cls,
        teacher: str | os.PathLike[str] | None,
        unlabelled: Iterable[str] | None,
        teacher_texts: int | None,
        device: str = "cpu",
        label_names: dict[str, str] | None = None,
    ) -> "Teaching | None":
        """None without a `teacher`, in which case the rest must not be given either."""
        if teacher is None:
            if unlabelled is not None or teacher_texts is not None:
                raise SentCNNError(
                    "--unlabelled and --teacher-texts need a teacher to label the texts. "
                    f"Add one, such as --teacher {EXAMPLE}"
                )
            return None
        count = DEFAULT_TEACHER_TEXTS if teacher_texts is None else teacher_texts
        if not (isinstance(count, Integral) and count >= 1):
            raise SentCNNError(f"teacher_texts must be a whole number of 1 or more, not {count!r}")
        return cls(
            os.fspath(teacher),
            () if unlabelled is None else unlabelled,
            int(count),
            device,
            label_names,
        )

    def sample_pool(self, data: DataSet) -> list[str]:
        """Up to `max_texts` of the unlabelled texts, and of the rows of `data` with no label.

        None is a labelled text, or a near-copy of a dev or test text.
        """
        held_out = [text for part in (data.dev, data.test) if part for text in part.texts]
        texts = chain(self.unlabelled, (row.text for row in data.unlabelled))
        pool = sample(excluding(texts, chain(data.train.texts, held_out)), self.max_texts)
        return without_copies(pool, held_out)


class Lesson:
    """One run's use of a teacher. The pipeline calls the methods in the order that they have."""

    def __init__(self, job: Job, teaching: Teaching, data: DataSet) -> None:
        self._job, self._data, self._max_texts = job, data, teaching.max_texts
        self._pool = teaching.sample_pool(data)
        import_extra("sentence_transformers", "teacher")
        import_extra("torch", "teacher").set_num_threads(job.hardware.threads)
        self._teacher = Teacher(teaching.teacher, teaching.device, job.listener)
        self._blend = Blend(1.0, 1.0, 0.0)
        self._alone: Validation | None = None
        self.record = TeacherRecord(teaching.teacher)

    def task(self) -> Task:
        """The task of the labelled rows, or without any the teacher's own."""
        transformer, initial = self._teacher.transformer, self._job.initial_model
        if self._data.train:
            return check_task(self._data.train, self._job)
        if not transformer.labels:
            raise SentCNNError(
                f"the teacher {self._teacher.name!r} is a sentence encoder, which has no labels of "
                "its own. Give labelled rows as DATA, or a teacher that is a text classifier."
            )
        if not self._pool:
            raise SentCNNError(
                "there are no texts for the teacher to label. Give --unlabelled FILE."
            )
        own = classification(sorted(transformer.labels), transformer.multi_label)
        return initial.task if initial else own

    def choose_texts(self, task: Task) -> Examples:
        """Choose what the teacher reads, and return the rows to split.

        Without labelled rows, those are the unlabelled texts with the teacher's labels.
        """
        teacher, data = self._teacher, self._data
        if teacher.transformer.labels:
            classifier_labeller(teacher, task)  # which refuses other labels than the task's
        affordable = MAX_TARGETS // len(task.labels)
        if self._max_texts > affordable:
            self._job.listener.notice(
                f"With {len(task.labels):,} classes, the teacher labels "
                f"at most {affordable:,} texts."
            )
        limit = min(self._max_texts, affordable)
        self._texts = TeacherTexts.choose(data.train.texts, self._pool, limit)
        self._dev_texts = data.dev.texts if data.dev else []
        teacher.announce(self._texts.all + self._dev_texts)
        if data.train:
            return data.train
        self.embed_all()
        return self._labelled_by_teacher(task, self._texts.unlabelled)

    def embed_all(self) -> None:
        """Put the teacher's vector for each chosen text in its cache."""
        self._teacher.embed(self._texts.all + self._dev_texts)
        self.record = replace(self.record, texts=len(self._texts.all))

    def weigh_teacher(self, plan: Plan, alone: Validation | None) -> bool:
        """Blend the teacher with the CNN trained `alone`. False if the teacher adds nothing."""
        self._alone = alone
        self._labellers = TeacherLabellers(plan, self._teacher, self._texts.labelled)
        if alone and alone.dev:
            self._teacher.embed(self._texts.labelled + alone.dev.examples.texts)
            parts = [
                self._labellers(fold.split.train)(fold.dev.examples.texts) for fold in alone.folds
            ]
            logits = np.concatenate(parts)
            self._blend = Blend.best(alone.dev, logits, alone.logits)
            scores = alone.dev.scores(logits / alone.dev.best_temperature(logits))
            self.record = replace(
                self.record,
                texts=len(self._texts.labelled),
                dev_accuracy=scores["accuracy"],
                dev_accuracy_without=alone.model.record.dev.accuracy,
            )
        if self._blend.share:
            self.embed_all()
        else:
            plan.listener.notice("The teacher does not help, so the model is the CNN alone.")
        return bool(self._blend.share)

    def student_plan(self, plan: Plan, splits: list[Split]) -> tuple[Plan, list[Split]]:
        """The student's settings, and the splits to validate it on.

        A student is slow to train, so it gets only the first split unless a threshold needs all.
        """
        texts = self._texts
        plan.listener.notice(
            f"The student learns from {len(self._data.train):,} rows, "
            f"{len(texts.unlabelled):,} unlabelled texts and {len(texts.crops):,} crops"
        )
        plan = student.student_plan(plan, texts)
        if plan.settings.precision or plan.task.multi_label:
            return plan, splits
        return plan.with_settings(cross_validate=False), splits[:1]

    def training_set(self, plan: Plan, split: Split) -> TrainingSet:
        """Soft targets that owe nothing to the split's dev rows."""
        train, groups = split.train, split.train_groups
        if self._alone is None:  # the split's labels are only the teacher's
            train, groups = self._data.train, groups[:0]
        texts = self._texts.for_split(train.texts, split.dev.texts)
        if not (train or texts.unlabelled):
            raise SentCNNError(
                "the --unlabelled texts all repeat those held out as dev. Give more."
            )
        labeller = self._labellers(train)
        if self._alone:
            labeller = self._blend.labeller(labeller, self._cnn_labeller(self._alone, split))
        return student.with_soft_targets(plan, train, groups, texts, labeller)

    def accepts(self, plan: Plan, taught: Validation) -> bool:
        """Whether the student is kept, which it is unless the dev rows prefer the CNN alone."""
        dev, alone = taught.dev, self._alone
        if dev and alone:
            rival_logits = alone.logits[: len(dev.examples)]  # the student's folds are its first
            if is_worse(dev, taught.logits, rival_logits, plan.settings.choose_by):
                plan.listener.notice("The student is worse, so the model is the CNN alone.")
                return False
        elif dev:
            self._note_agreement(plan.task, dev, taught.logits)
        self.record = replace(self.record, share=self._blend.share)
        return True

    def _cnn_labeller(self, alone: Validation, split: Split) -> Labeller:
        """The calibrated CNN that trained alone on this split's training rows."""
        model = alone.model
        for fold in alone.folds:
            if fold.split is split and fold.model:
                model = replace(
                    fold.model, linear_weight=model.linear_weight, temperature=model.temperature
                )
        return model_labeller(model, self._job.hardware.engine)

    def _labelled_by_teacher(self, task: Task, texts: list[str]) -> Examples:
        ids = task.hard_labels(task.link(classifier_labeller(self._teacher, task)(texts)))
        rows = map(ids.row, range(len(texts)))
        return Examples(texts, [tuple(task.labels[label] for label in row) for row in rows])

    def _note_agreement(self, task: Task, dev: DevSet, student_logits: np.ndarray) -> None:
        """Record how the student of a classifier, and the classifier, do on the dev rows."""
        teachers = self._labelled_by_teacher(task, dev.examples.texts).labels
        students = task.hard_labels(task.link(student_logits))
        agreement = np.mean(
            [
                {task.labels[label] for label in students.row(row)} == set(labels)
                for row, labels in enumerate(teachers)
            ]
        )
        self.record = replace(self.record, agreement=float(agreement))
        if self._data.dev:
            is_right = [
                set(a) == set(b) for a, b in zip(teachers, dev.examples.labels, strict=True)
            ]
            self.record = replace(self.record, dev_accuracy=float(np.mean(is_right)))


def is_worse(dev: DevSet, logits: np.ndarray, rival_logits: np.ndarray, choose_by: str) -> bool:
    """Whether the dev rows prefer the rival. A few rows must do so beyond what chance explains."""
    excess = dev.calibrated_losses(logits) - dev.calibrated_losses(rival_logits)
    if len(excess) < FEW_DEV_ROWS:
        standard_error = np.sqrt(np.square(excess - excess.sum() / max(1, len(excess))).sum())
        return excess.sum() > SAME_LOSS + 2 * standard_error
    if choose_by == "loss":
        return excess.sum() > SAME_LOSS
    return dev.scores(logits)[dev.measure] < dev.scores(rival_logits)[dev.measure]
