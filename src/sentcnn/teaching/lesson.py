"""A teacher's part in a run: which texts it labels, how far it is trusted, and the targets.

With labelled rows, the CNN first trains alone. The dev rows then weigh the teacher against it, and
the student learns their blend. With no rows, or with names that the rows cannot stand in for, the
student learns from the teacher only. Importing this loads no transformer library.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np

from sentcnn.core.inference.decision import Decision, DecisionRule
from sentcnn.core.inference.metrics import summarise
from sentcnn.core.model.model import Model
from sentcnn.core.model.record import HeldOutScores, TeacherRecord
from sentcnn.core.model.task import Task
from sentcnn.core.settings import DEFAULT_TEACHER_TEXTS
from sentcnn.core.text.copies import find_copies
from sentcnn.core.training.dev import DevSet, Validation
from sentcnn.core.training.plan import Job, Plan
from sentcnn.core.training.splits import Split, Splitter
from sentcnn.core.training.training_set import TrainingSet
from sentcnn.errors import SentCNNError, import_extra
from sentcnn.examples import DataSet, Examples, Labels
from sentcnn.system.listener import Listener, format_names
from sentcnn.teaching import student
from sentcnn.teaching.labeller import (
    SAME_LOSS,
    Blend,
    Labeller,
    TeacherLabellers,
    answers,
    are_few,
    hard_answers,
    head_plan,
    in_parts,
    model_labeller,
    note_classes,
    teachers_task,
)
from sentcnn.teaching.names import Names
from sentcnn.teaching.teacher import Teacher
from sentcnn.teaching.texts import TeacherTexts, excluding, sample, without_copies
from sentcnn.teaching.transformer import EXAMPLE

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
            if label_names:
                raise SentCNNError(
                    "--labels needs a teacher to read the names. "
                    f"Add one, such as --teacher {EXAMPLE}"
                )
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

    def load_teacher(self, job: Job) -> Teacher:
        import_extra("sentence_transformers", "teacher")
        import_extra("torch", "teacher").set_num_threads(job.hardware.threads)
        return Teacher(self.teacher, self.device, job.listener)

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
        self._job, self._data, self._teaching = job, data, teaching
        self._pool = teaching.sample_pool(data)
        self._teacher = teaching.load_teacher(job)
        self._blend = Blend(1.0, 1.0, 0.0)
        self._alone: Validation | None = None
        self._guesser: Labeller | None = None  # gave the labels of the rows that are split, if any
        self.record = TeacherRecord(teaching.teacher)

    def task(self) -> Task:
        """The task of the labelled rows and the names, or without either the teacher's own."""
        job, data, described = self._job, self._data, self._teaching.label_names or {}
        task = teachers_task(self._teacher, data.train, described, job)
        if task is None:
            raise SentCNNError(
                f"the teacher {self._teacher.name!r} is a sentence encoder, which has no labels of "
                "its own. Give labelled rows as DATA, or the names of the classes with --labels."
            )
        self._names = Names.of(task, described, data.train, job.listener)
        if not (data.train or self._pool):
            raise SentCNNError(
                "there are no texts for the teacher to label. Give --unlabelled FILE."
            )
        if not data.train and len(np.unique(find_copies(self._pool))) < 2:
            raise SentCNNError("the --unlabelled texts all repeat one text. Give more.")
        if job.options.get("precision") and not (data.train or data.dev):
            raise SentCNNError(
                "--precision needs labelled rows to set a threshold by. Label a random sample, "
                "which `sentcnn review --random` draws, and give it as --dev."
            )
        with_rows = {label for row in set(data.train.labels) for label in row}
        rowless = [label for label in task.labels if label not in with_rows]
        if self._names and rowless and not self._pool:
            job.listener.warning(
                f"Without --unlabelled texts, little is learnt of {format_names(rowless)}."
            )
        self._has_few_rows = not data.train or bool(self._names and are_few(data.train, task))
        # The dev rows could not show what the CNN alone lacks: the classes that only have names.
        self.has_rival = not self._has_few_rows and not (self._names and rowless)
        return task

    def choose_texts(self, task: Task) -> Examples:
        """Choose what the teacher reads, and return the rows to split.

        With too few labelled rows to hold any out, those are the unlabelled texts with the
        teacher's labels.
        """
        job, teacher, data = self._job, self._teacher, self._data
        affordable = MAX_TARGETS // len(task.labels)
        if self._teaching.max_texts > affordable:
            job.listener.notice(
                f"With {len(task.labels):,} classes, the teacher labels "
                f"at most {affordable:,} texts."
            )
        limit = min(self._teaching.max_texts, affordable)
        self._texts = texts = TeacherTexts.choose(data.train.texts, self._pool, limit)
        self._labellers = TeacherLabellers(
            head_plan(job, task), teacher, texts.labelled, self._names
        )
        names = self._names.texts if self._names else []
        self._other_texts = names + (data.dev.texts if data.dev else [])
        teacher.announce(texts.all + self._other_texts + (data.test.texts if data.test else []))

        sets_threshold = job.options.get("precision") or task.multi_label
        needs_true_labels = sets_threshold or len(texts.unlabelled) < len(data.train)
        if data.train and (needs_true_labels or not self._has_few_rows):
            return data.train
        self._guesser = self._sort_pool(task)
        if data.train and not data.dev:
            job.listener.notice(
                f"{len(data.train):,} rows are too few to score on, so they all teach. To check "
                "the model, label the texts that `sentcnn review --random` draws, for --test."
            )
        return Examples(texts.unlabelled, answers(task, texts.unlabelled, self._guesser))

    def embed_all(self) -> None:
        """Put the teacher's vector for each chosen text in its cache."""
        self._teacher.embed(self._texts.all + self._other_texts)
        self.record = replace(self.record, texts=len(self._texts.all))

    def weigh_teacher(self, plan: Plan, alone: Validation | None) -> bool:
        """Blend the teacher with the CNN trained `alone`. False if the teacher adds nothing."""
        self._alone = alone
        if self._names and not self._guesser:
            self._sort_pool(plan.task)
        if alone and alone.dev:
            self._teacher.embed(self._texts.labelled + alone.dev.examples.texts)
            parts = [self._labeller(fold.split)(fold.dev.examples.texts) for fold in alone.folds]
            logits = np.concatenate(parts)
            self._blend = Blend.best(alone.dev, logits, alone.logits)
            scores = alone.dev.scores(logits / alone.dev.best_temperature(logits))
            self.record = replace(
                self.record,
                texts=len(self._texts.labelled),
                dev_accuracy=scores.get("accuracy"),
                dev_accuracy_without=alone.model.record.dev.accuracy,
                dev_spearman=scores.get("spearman"),
                dev_spearman_without=alone.model.record.dev.spearman,
            )
        if self._data.test:
            self._note_test_score(plan.task, self._data.test)
        if self._blend.share:
            self.embed_all()
        else:
            plan.listener.notice("The teacher does not help, so the model is the CNN alone.")
        return bool(self._blend.share)

    def student_plan(self, plan: Plan, splits: list[Split]) -> tuple[Plan, list[Split]]:
        """The student's settings, and the splits to validate it on.

        A student is slow to train, so it gets only the first split unless a threshold needs all.
        """
        texts, needs_all_splits = self._texts, plan.settings.precision or plan.task.multi_label
        plan.listener.notice(
            f"The student learns from {len(self._data.train):,} rows, "
            f"{len(texts.unlabelled):,} unlabelled texts and {len(texts.crops):,} crops"
            + (", and is scored on one fold" if splits[1:] and not needs_all_splits else "")
        )
        plan = student.student_plan(plan, texts)
        if self._has_guessed_dev:
            plan = replace(plan, listener=_WithoutDevScores(plan.listener))
        if needs_all_splits:
            return plan, splits
        return plan.with_settings(cross_validate=False), splits[:1]

    def training_set(self, plan: Plan, split: Split) -> TrainingSet:
        """Soft targets that owe nothing to the labels of the split's dev rows."""
        train, groups = split.train, split.train_groups
        if self._guesser:
            train = self._data.train
            groups = Splitter(train).all_rows().train_groups if train else groups[:0]
        texts = self._texts.for_split(train.texts, split.dev.texts)
        if not (train or texts.unlabelled):
            raise SentCNNError(
                "the --unlabelled texts all repeat those held out as dev. Give more."
            )
        labeller = self._labeller(split)
        if self._alone:
            labeller = self._blend.labeller(labeller, self._cnn_labeller(self._alone, split))
        return student.with_soft_targets(plan, train, groups, texts, labeller, split.codes)

    def accepts(self, plan: Plan, taught: Validation) -> bool:
        """Whether the student is kept, which it is unless the dev rows prefer the CNN alone."""
        dev, alone = taught.dev, self._alone
        if dev and alone:
            rival_logits = alone.logits[: len(dev.examples)]  # the student's folds are its first
            if is_worse(dev, taught.logits, rival_logits, plan.settings.choose_by):
                plan.listener.notice("The student is worse, so the model is the CNN alone.")
                return False
        elif dev:
            self._note_agreement(plan.task, dev, taught)
        self.record = replace(self.record, share=self._blend.share)
        return True

    def recorded(self, model: Model) -> Model:
        """The model with the teacher's part in its record, and no accuracy against its answers."""
        record = replace(model.record, teacher=self.record, examples=len(self._data.train))
        if self._has_guessed_dev:
            epochs = [
                {name: None if name.startswith("dev_") else value for name, value in each.items()}
                for each in record.epochs
            ]
            dev = HeldOutScores(record.dev.examples, record.dev.majority, record.dev.accuracy)
            record = replace(record, dev=dev.as_agreement(), epochs=epochs)
        return replace(model, record=record)

    @property
    def has_guessed_rows(self) -> bool:
        """Whether the rows that are split are unlabelled texts, with the teacher's labels."""
        return self._guesser is not None

    @property
    def _has_guessed_dev(self) -> bool:
        return bool(self._guesser and not self._data.dev)

    def _sort_pool(self, task: Task) -> Labeller:
        """The labeller of all the rows. What it makes of names is shown before any crop is read."""
        texts = self._texts
        self._teacher.embed(texts.labelled + texts.unlabelled + self._other_texts)
        labeller = self._labellers(self._data.train, texts.unlabelled)
        if self._names and texts.unlabelled:
            note_classes(task, texts.unlabelled, labeller, self._job.listener)
        return labeller

    def _labeller(self, split: Split) -> Labeller:
        """The teacher's labeller, which knows neither the split's dev rows nor their copies."""
        if self._guesser:
            return self._guesser
        pool = without_copies(self._texts.unlabelled, split.dev.texts) if self._names else []
        return self._labellers(split.train, pool)

    def _cnn_labeller(self, alone: Validation, split: Split) -> Labeller:
        """The calibrated CNN that trained alone on this split's training rows."""
        model = alone.model
        for fold in alone.folds:
            if fold.split is split and fold.model:
                model = replace(
                    fold.model, linear_weight=model.linear_weight, temperature=model.temperature
                )
        return model_labeller(model, self._job.hardware.engine)

    def _note_test_score(self, task: Task, test: Examples) -> None:
        """Record how the teacher does on the test rows, with a head of all the labelled rows."""
        texts = self._texts
        self._teacher.embed(texts.labelled + test.texts)
        pool = texts.unlabelled if self._names else []
        labeller = self._guesser or self._labellers(self._data.train, pool)
        rule = DecisionRule(task, task.default_threshold or 0.0)
        parts = [rule.apply(task.link(labeller(part))) for _, part in in_parts(test.texts)]
        scores = summarise(task, Decision.concatenate(parts), test)
        self.record = replace(
            self.record, test_accuracy=scores.accuracy, test_spearman=scores.spearman
        )

    def _note_agreement(self, task: Task, dev: DevSet, taught: Validation) -> None:
        """Record how a student that had no rival, and its teacher, do on the dev rows."""
        self._teacher.embed(dev.examples.texts)
        teachers = [
            set(labels)
            for fold in taught.folds
            for labels in answers(task, fold.dev.examples.texts, self._labeller(fold.split))
        ]

        def agreement(rows: list[Labels]) -> float:
            return float(np.mean([a == set(b) for a, b in zip(teachers, rows, strict=True)]))

        self.record = replace(self.record, agreement=agreement(hard_answers(task, taught.logits)))
        if not self._has_guessed_dev:
            self.record = replace(self.record, dev_accuracy=agreement(dev.examples.labels))


class _WithoutDevScores(Listener):
    """Drops each epoch's dev accuracy, which against a teacher's guesses is no accuracy."""

    def __init__(self, parent: Listener) -> None:
        self._parent = parent

    def notice(self, message: str) -> None:
        self._parent.notice(message)

    def warning(self, message: str) -> None:
        self._parent.warning(message)

    def progress(self, task: str, done: int, total: int, *, in_bytes: bool = False) -> None:
        self._parent.progress(task, done, total, in_bytes=in_bytes)

    def epoch(self, record: dict[str, Any], measure: str | None) -> None:
        self._parent.epoch(record, None)


def is_worse(dev: DevSet, logits: np.ndarray, rival_logits: np.ndarray, choose_by: str) -> bool:
    """Whether the dev rows prefer the rival. A few rows must do so beyond what chance explains."""
    excess = dev.calibrated_losses(logits) - dev.calibrated_losses(rival_logits)
    if len(excess) < FEW_DEV_ROWS:
        standard_error = np.sqrt(np.square(excess - excess.sum() / max(1, len(excess))).sum())
        return excess.sum() > SAME_LOSS + 2 * standard_error
    if choose_by == "loss":
        return excess.sum() > SAME_LOSS
    return dev.scores(logits)[dev.measure] < dev.scores(rival_logits)[dev.measure]
