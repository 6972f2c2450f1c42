"""A run with labelled rows and a teacher.

The CNN first trains alone. The dev rows then say how far to trust the teacher beside it. A new CNN,
the student, trains on their blended answers, and is kept unless the dev rows find it worse.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from sentcnn.model.model import Model
from sentcnn.reading.examples import Examples
from sentcnn.teaching.labeller import SAME_LOSS, Blend, LabellerMaker, match_labels, model_labeller
from sentcnn.teaching.student import affordable_limit, student_job, student_set
from sentcnn.teaching.teacher import Teacher
from sentcnn.teaching.texts import TeacherTexts
from sentcnn.training.checks import check_task
from sentcnn.training.dev import DevSet
from sentcnn.training.fit import Validation, finish, refit, refit_job, train_and_calibrate, validate
from sentcnn.training.job import Job, ProgressOnly
from sentcnn.training.train import Interrupted
from sentcnn.training.training_set import TrainingSet

FEW_DEV_ROWS = 100


def distil(
    job: Job,
    teacher: Teacher,
    examples: Examples,
    dev: Examples | None,
    pool: list[str],
    limit: int,
) -> Model:
    """`pool` has the unlabelled texts, and `limit` is the most texts that the teacher labels."""
    run = _Distillation(job, teacher, examples, dev, pool, limit)
    try:
        return with_teacher_record(run.train(), run.record)
    except KeyboardInterrupt as interrupt:
        model = run.best or (interrupt.model if isinstance(interrupt, Interrupted) else None)
        if model is None:
            raise
        raise Interrupted(with_teacher_record(model, run.record)) from None


def teacher_record(name: str) -> dict[str, Any]:
    """The record of a teacher that has had no part in the model yet."""
    unknown = dict.fromkeys(("dev_accuracy", "dev_accuracy_without", "agreement"))
    return {"name": name, "share": 0.0, "texts": 0} | unknown


def with_teacher_record(model: Model, record: dict[str, Any]) -> Model:
    return replace(model, training=model.training | {"teacher": record})


class _Distillation:
    """`best` and `record` are kept up to date, so they outlive a Ctrl-C."""

    def __init__(
        self,
        job: Job,
        teacher: Teacher,
        examples: Examples,
        dev: Examples | None,
        pool: list[str],
        limit: int,
    ) -> None:
        self.best: Model | None = None
        self.record = teacher_record(teacher.name)
        self._job = job
        self._teacher = teacher
        self._examples = examples
        self._dev = dev
        self._task = check_task(job, examples)
        if teacher.transformer.labels:
            match_labels(teacher, self._task)
        limit = affordable_limit(job, self._task, limit)
        self._texts = TeacherTexts.choose(examples.texts, pool, limit)
        self._teacher_labeller = LabellerMaker(job, self._task, teacher, self._texts.labelled)

    def train(self) -> Model:
        job, texts = self._job, self._texts
        self._teacher.announce(texts.all + (self._dev.texts if self._dev else []))
        self._teacher.embed(texts.labelled)
        self.record["texts"] = len(texts.labelled)

        job.listener.notice("First the CNN trains alone, to be compared with the teacher.")
        alone = validate(job, self._task, self._examples, self._dev)
        self.best = alone.model
        blend = self._weigh_teacher(alone)
        if blend.share:
            self._teacher.embed(texts.all)
            self.record["texts"] = len(texts.all)
            self._train_student(alone, blend)
        if self.best is alone.model:
            job.listener.notice("The teacher does not help, so the model is the CNN trained alone.")
            return alone.model if self._dev else finish(alone, self._examples)
        return self._refit_student(alone, blend)

    def _weigh_teacher(self, alone: Validation) -> Blend:
        if alone.dev is None or alone.dev_logits is None:
            self._job.listener.notice("With no dev rows to weigh it on, the teacher has full say.")
            return Blend(1.0, 1.0, 0.0)
        dev = alone.dev
        self._teacher.embed([text for split in alone.splits for text in split.dev.texts])
        parts = [self._teacher_labeller(split.train)(split.dev.texts) for split in alone.splits]
        logits = np.concatenate(parts)
        logits = logits[:: -(-len(logits) // len(dev.examples))]  # as `dev` samples its rows
        blend = Blend.best(dev, logits, alone.dev_logits)
        scores = dev.scores(logits / dev.best_temperature(logits))
        without = alone.model.training
        self.record["dev_accuracy"] = scores["accuracy"]
        self.record["dev_accuracy_without"] = without["dev_accuracy"]
        self._job.listener.notice(
            f"Dev {_readable(dev)}: teacher {scores[dev.measure]:.1%}, CNN alone "
            f"{without[f'dev_{dev.measure}']:.1%}. The teacher's share is {blend.share:.0%}."
        )
        return blend

    def _train_student(self, alone: Validation, blend: Blend) -> None:
        """Train on the first split. The student becomes `best` unless the CNN beats it there."""
        job, split = alone.job.with_settings(cross_validate=False), alone.splits[0]
        rival = alone.model
        if len(alone.splits) > 1:  # after cross-validation, that model has learnt the dev rows too
            quiet = replace(job, listener=ProgressOnly(job.listener, "Training"))
            rows = TrainingSet.from_examples(quiet, self._task, split.train)
            rival = train_and_calibrate(quiet, rows, split).model
        texts = self._texts.for_split(split.train.texts, split.dev.texts)
        labeller = blend.labeller(
            self._teacher_labeller(split.train), model_labeller(rival, job.hardware.engine)
        )
        job.listener.notice(
            f"Training the student on {len(split.train):,} rows, {len(texts.unlabelled):,} "
            f"unlabelled texts and {len(texts.crops):,} crops"
        )
        training_set = student_set(job, self._task, split.train, texts, labeller)
        job = student_job(job, len(training_set))
        try:
            student = train_and_calibrate(job, training_set, split).model
        except Interrupted as interrupt:
            self._keep_unless_worse(interrupt.model, rival, split.dev, blend)
            raise
        self._keep_unless_worse(student, rival, split.dev, blend)
        self._student_job = job

    def _keep_unless_worse(
        self, student: Model, rival: Model, rows: Examples, blend: Blend
    ) -> None:
        if rows:
            dev = DevSet(rows, self._task, self._job.settings)
            engine, texts = self._job.hardware.engine, dev.examples.texts
            logits = [model_labeller(model, engine)(texts) for model in (student, rival)]
            scores = [dev.scores(each)[dev.measure] for each in logits]
            self._job.listener.notice(
                f"Dev {_readable(dev)} on {len(rows):,} rows: student {scores[0]:.1%}, "
                f"CNN alone {scores[1]:.1%}."
            )
            if is_worse(dev, logits[0], logits[1], self._job.settings.choose_by):
                return
        self.best = replace(student, training=student.training | {"examples": len(self._examples)})
        self.record["share"] = blend.share

    def _refit_student(self, alone: Validation, blend: Blend) -> Model:
        """Go on with the dev rows put back, for the teacher's head as well as for the student."""
        job, student, split = self._job, self.best, alone.splits[0]
        assert student is not None
        if self._dev or not (split.dev and job.settings.refit):
            return student
        job.listener.notice(f"Refitting on all {len(self._examples):,} rows")
        labeller = blend.labeller(
            self._teacher_labeller(self._examples), model_labeller(alone.model, job.hardware.engine)
        )
        job = refit_job(self._student_job, student)
        training_set = student_set(job, self._task, self._examples, self._texts, labeller)
        return refit(job, training_set, split.train.texts)


def is_worse(dev: DevSet, logits: np.ndarray, rival_logits: np.ndarray, choose_by: str) -> bool:
    """Whether the dev rows prefer the rival. A few rows must do so beyond what chance explains."""
    excess = dev.calibrated_losses(logits) - dev.calibrated_losses(rival_logits)
    if len(excess) < FEW_DEV_ROWS:
        standard_error = np.sqrt(np.square(excess - excess.sum() / max(1, len(excess))).sum())
        return excess.sum() > SAME_LOSS + 2 * standard_error
    if choose_by == "loss":
        return excess.sum() > SAME_LOSS
    return dev.scores(logits)[dev.measure] < dev.scores(rival_logits)[dev.measure]


def _readable(dev: DevSet) -> str:
    return dev.measure.replace("_f1", " F1")
