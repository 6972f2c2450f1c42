"""A run with no labelled rows: the student learns to answer as a text classifier does."""

import numpy as np

from sentcnn.errors import SentCNNError
from sentcnn.inference.metrics import score
from sentcnn.inference.predictor import Predictor
from sentcnn.model.model import Model
from sentcnn.reading.examples import Examples
from sentcnn.teaching.distil import teacher_record, with_teacher_record
from sentcnn.teaching.labeller import Labeller, classifier_labeller
from sentcnn.teaching.student import affordable_limit, student_job, student_set
from sentcnn.teaching.teacher import Teacher
from sentcnn.teaching.texts import TeacherTexts
from sentcnn.training.defaults import settle
from sentcnn.training.fit import refit, refit_job, train_and_calibrate
from sentcnn.training.job import Job, Task
from sentcnn.training.splits import Split, split_rows
from sentcnn.training.train import Interrupted

NO_ROWS = Examples([], [])


def imitate(job: Job, teacher: Teacher, dev: Examples | None, pool: list[str], limit: int) -> Model:
    """Without `dev` rows, some of the `pool` with the teacher's labels take their place."""
    task = _classifier_task(job, teacher)
    labeller = classifier_labeller(teacher, task)
    if not pool:
        raise SentCNNError("there are no texts for the teacher to label. Give --unlabelled FILE.")
    job = job.with_defaults(cross_validate=False)
    job = settle(job, pool, len(task.labels), has_dev=bool(dev))
    texts = TeacherTexts.choose([], pool, affordable_limit(job, task, limit))
    wanted = texts.all + (dev.texts if dev else [])
    teacher.announce(wanted)
    teacher.embed(wanted)

    answers = _answers(task, texts.unlabelled, labeller)
    split = Split(answers, dev) if dev else split_rows(job, answers)
    record = teacher_record(teacher.name) | {"share": 1.0, "texts": len(texts.all)}
    first_texts = texts.for_split([], split.dev.texts)
    if not first_texts.unlabelled:
        raise SentCNNError("the --unlabelled texts all repeat those held out as dev. Give more.")
    job.listener.notice(
        f"Training the student on {len(first_texts.unlabelled):,} texts and "
        f"{len(first_texts.crops):,} crops, with {len(split.dev):,} as dev"
    )
    training_set = student_set(job, task, NO_ROWS, first_texts, labeller)
    job = student_job(job, len(training_set))
    try:
        model = train_and_calibrate(job, training_set, split).model
        model.training["examples"] = len(texts.unlabelled)
        if split.dev:
            held_out = _answers(task, split.dev.texts, labeller)
            record["agreement"] = score(Predictor(model, job.hardware.engine), held_out).accuracy
            job.listener.notice(
                f"The student agrees with the teacher on {record['agreement']:.1%} of "
                f"{len(held_out):,} held-out texts."
            )
            if dev:
                pairs = zip(held_out.labels, dev.labels, strict=True)
                record["dev_accuracy"] = float(np.mean([set(a) == set(b) for a, b in pairs]))
            elif job.settings.refit:
                job.listener.notice(f"Refitting on all {len(texts.unlabelled):,} texts")
                job = refit_job(job, model)
                training_set = student_set(job, task, NO_ROWS, texts, labeller)
                model = refit(job, training_set, split.train.texts)
    except Interrupted as interrupt:
        raise Interrupted(with_teacher_record(interrupt.model, record)) from None
    return with_teacher_record(model, record)


def _classifier_task(job: Job, teacher: Teacher) -> Task:
    transformer, initial = teacher.transformer, job.initial_model
    if not transformer.labels:
        raise SentCNNError(
            f"the teacher {teacher.name!r} is a sentence encoder, which has no labels of its own. "
            "Give labelled rows as DATA, or a teacher that is a text classifier."
        )
    if initial:
        return Task(initial.labels, initial.multi_label)
    return Task(sorted(transformer.labels), transformer.multi_label)


def _answers(task: Task, texts: list[str], labeller: Labeller) -> Examples:
    """The texts with the labels that the teacher gives them."""
    logits = labeller(texts)
    if task.multi_label:
        rows = [np.flatnonzero(row >= 0) for row in logits]
    else:
        rows = list(logits.argmax(axis=1, keepdims=True))
    return Examples(texts, [tuple(task.labels[label] for label in row) for row in rows])
