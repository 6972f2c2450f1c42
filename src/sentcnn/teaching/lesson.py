"""A teacher's part in a run: which texts it labels, how far it is trusted, and the targets.

With labelled rows, the CNN first trains alone. The dev rows then weigh the teacher against that
rival, and the student learns their blend. With no rows, or with names that the rows cannot stand in
for, the student learns from the teacher only.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sentcnn.core.inference.metrics import spearman
from sentcnn.core.inference.predictor import Predictor
from sentcnn.core.model.model import Model
from sentcnn.core.model.record import TeacherRecord
from sentcnn.core.model.task import Scores, Task, parse_scores
from sentcnn.core.text.copies import find_copies
from sentcnn.core.training.checks import check_scores, check_task
from sentcnn.core.training.dev import DevSet, Validation
from sentcnn.core.training.pipeline import BestSoFar, Splits, refit, split_rows, validate
from sentcnn.core.training.plan import Plan, Setup, make_plan
from sentcnn.core.training.splits import Split, Splitter
from sentcnn.core.training.training_set import MakeTargets, TrainingSet, with_hard_targets
from sentcnn.errors import SentCNNError
from sentcnn.examples import DataSet, Examples, Labels, Provenance
from sentcnn.system.listener import QUIET, format_names
from sentcnn.teaching.labeller import (
    OWN_SCORES,
    SAME_LOSS,
    Blend,
    Labeller,
    TeacherLabellers,
    answers,
    are_few,
    hard_answers,
    note_classes,
    teachers_task,
)
from sentcnn.teaching.names import Names
from sentcnn.teaching.student import student_plan, with_soft_targets
from sentcnn.teaching.teacher import Teacher, Teaching
from sentcnn.teaching.texts import TeacherTexts, without_copies

MAX_TARGETS = 30_000_000  # texts times classes
FEW_DEV_ROWS = 100


class Lesson(NamedTuple):
    """A teacher, and what it is to teach."""

    setup: Setup
    data: DataSet
    task: Task
    teacher: Teacher
    names: Names | None
    texts: TeacherTexts
    labellers: TeacherLabellers

    def labeller(self, split: Split) -> Labeller:
        """The teacher's labeller, which knows neither the split's dev rows nor their copies."""
        pool = without_copies(self.texts.unlabelled, split.dev.texts) if self.names else []
        return self.labellers(split.train, pool)

    def sort_pool(self) -> Labeller:
        """The labeller of all the rows. What it makes of names is shown before any crop is read."""
        labeller = self.labellers(self.data.train, self.texts.unlabelled)
        if self.names and self.texts.unlabelled:
            note_classes(self.task, self.texts.unlabelled, labeller, self.setup.listener)
        return labeller


def train_with_teacher(
    setup: Setup, data: DataSet, best: BestSoFar, teaching: Teaching
) -> Validation:
    """`train_model` with a teacher. The texts of `data.test` are kept from it until the end."""
    lesson = prepare_lesson(setup, data, teaching)
    rows, names = data.train, lesson.names
    # The dev rows could not show what the CNN alone lacks: the classes that only have names.
    if not rows or (names and (are_few(rows, lesson.task) or _rowless(lesson.task, rows))):
        return _from_teacher_only(lesson, best)
    return _against_rival(lesson, best)


def prepare_lesson(setup: Setup, data: DataSet, teaching: Teaching) -> Lesson:
    """Load the teacher, settle the task, and choose the texts that the teacher reads."""
    pool, listener = teaching.sample_pool(data), setup.listener
    teacher = teaching.load_teacher(setup)
    task = teachers_task(teacher, data.train, teaching.label_names, setup)
    if task is None:
        raise SentCNNError(
            f"the teacher {teacher.name!r} is a sentence encoder, which has no labels of "
            "its own. Give labelled rows as DATA, or the names of the classes with --labels."
        )
    names = Names.of(task, teaching.label_names, data.train, listener)
    if not (data.train or pool):
        raise SentCNNError("there are no texts for the teacher to label. Give --unlabelled FILE.")
    if not data.train and len(np.unique(find_copies(pool))) < 2:
        raise SentCNNError("the --unlabelled texts all repeat one text. Give more.")
    if task is OWN_SCORES and data.dev:
        raise SentCNNError(
            "without DATA, the model keeps the teacher's scale, which dev rows would distort. "
            "Give them as --test, or as DATA with --task scores for their own scale."
        )
    if setup.options.get("precision") and task.has_labels and not (data.train or data.dev):
        raise SentCNNError(
            "--precision needs labelled rows to set a threshold by. Label a random sample, "
            "which `sentcnn review --random` draws, and give it as --dev."
        )
    if names and not pool and (rowless := _rowless(task, data.train)):
        listener.warning(
            f"Without --unlabelled texts, little is learnt of {format_names(rowless)}."
        )

    affordable = MAX_TARGETS // len(task.labels)
    if teaching.max_texts > affordable:
        listener.notice(
            f"With {len(task.labels):,} classes, the teacher labels at most {affordable:,} texts."
        )
    texts = TeacherTexts.choose(data.train.texts, pool, min(teaching.max_texts, affordable))
    held_out = [text for part in (data.dev, data.test) if part for text in part.texts]
    teacher.announce(texts.all + (names.texts if names else []) + held_out)
    if task is OWN_SCORES:  # the model's scale is that of the teacher's scores for the pool
        if data.test:
            check_scores(data.test)
        scored = Examples(texts.unlabelled, answers(task, texts.unlabelled, teacher.vectors))
        task = check_task(scored, replace(setup, options=setup.options | {"task": Scores.name}))
    labellers = TeacherLabellers(setup, task, teacher, texts.labelled, names)
    return Lesson(setup, data, task, teacher, names, texts, labellers)


def _against_rival(lesson: Lesson, best: BestSoFar) -> Validation:
    """The student, unless the dev rows prefer the CNN that trained alone."""
    setup, data, task = lesson[:3]
    plan = make_plan(setup, task, data.train, has_dev=bool(data.dev), is_taught=True)
    splits = split_rows(plan, data.train, data.dev)
    alone = validate(plan, splits, with_hard_targets, best, keeps_folds=True)
    if lesson.names:
        lesson.sort_pool()
    blend, record = _weigh_teacher(lesson, alone)
    record = _with_test_score(lesson, record)

    def finish_alone(reason: str) -> Validation:
        setup.listener.notice(f"{reason}, so the model is the CNN alone.")
        return refit(plan, splits, with_hard_targets, best, _recorded(alone, lesson, record))

    def blended(split: Split) -> Labeller:
        return blend.labeller(lesson.labeller(split), _rivals_labeller(plan, alone, split))

    if not blend.share:
        return finish_alone("The teacher does not help")
    record = replace(record, texts=len(lesson.texts.all))
    student = _student_stages(lesson, plan, splits, blended)
    taught = validate(*student, BestSoFar())  # until it has won, the rival is the best so far
    if dev := taught.dev:
        rival_logits = alone.logits[: len(dev.examples)]  # the student's folds are its first
        if is_worse(dev, taught.logits, rival_logits, plan.settings.choose_by):
            return finish_alone("The student is worse")
    return refit(*student, best, _recorded(taught, lesson, replace(record, share=blend.share)))


def _from_teacher_only(lesson: Lesson, best: BestSoFar) -> Validation:
    """With too few rows to hold any out, the teacher's guesses for the pool are split instead."""
    setup, data, task, teacher, _, texts, _ = lesson
    sets_threshold = setup.options.get("precision") or task.multi_label
    needs_true_labels = sets_threshold or len(texts.unlabelled) < len(data.train)
    is_guessed = not data.train or (are_few(data.train, task) and not needs_true_labels)
    guesser = lesson.sort_pool()
    rows, own_rows = data.train, None
    if is_guessed:
        rows = Examples(texts.unlabelled, answers(task, texts.unlabelled, guesser))
        rows = replace(rows, provenance=[Provenance(teacher.name)] * len(rows))
        own_rows = Splitter(data.train).all_rows()
        if data.train and not data.dev:
            setup.listener.notice(
                f"{len(data.train):,} rows are too few to score on, so they all teach. To check "
                "the model, label the texts that `sentcnn review --random` draws, for --test."
            )

    def labeller_of(split: Split) -> Labeller:
        return guesser if is_guessed else lesson.labeller(split)

    plan = make_plan(setup, task, rows, has_dev=bool(data.dev), is_taught=True)
    splits = split_rows(replace(plan, listener=QUIET) if is_guessed else plan, rows, data.dev)
    record = _with_test_score(lesson, TeacherRecord(teacher.name, texts=len(texts.all)), guesser)
    student = _student_stages(lesson, plan, splits, labeller_of, own_rows)
    so_far = BestSoFar()
    best.model = lambda: (model := so_far.model()) and _with_record(model, lesson, record)
    taught = validate(*student, so_far)
    record = _with_agreement(taught, labeller_of, replace(record, share=1.0))
    return refit(*student, best, _recorded(taught, lesson, record))


def _student_stages(
    lesson: Lesson,
    plan: Plan,
    splits: Splits,
    labeller_of: Callable[[Split], Labeller],
    own_rows: Split | None = None,
) -> tuple[Plan, Splits, MakeTargets]:
    """The student's plan, splits and targets. `own_rows` replace any guessed rows of a split.

    A student is slow to train, so it gets only the first split unless a threshold needs all.
    """
    texts = lesson.texts
    lesson.teacher.embed(texts.all)
    needs_all_splits = plan.settings.precision or plan.task.multi_label
    one_fold = ", and is scored on one fold" if splits.validating[1:] else ""
    plan.listener.notice(
        f"The student learns from {len(lesson.data.train):,} rows, "
        f"{len(texts.unlabelled):,} unlabelled texts and {len(texts.crops):,} crops"
        + ("" if needs_all_splits else one_fold)
    )

    def soft_targets(plan: Plan, split: Split) -> TrainingSet:
        """They owe nothing to the labels of the split's dev rows."""
        rows = (own_rows or split)._replace(codes=split.codes)
        taught_texts = texts.for_split(rows.train.texts, split.dev.texts)
        if not (rows.train or taught_texts.unlabelled):
            raise SentCNNError(
                "the --unlabelled texts all repeat those held out as dev. Give more."
            )
        return with_soft_targets(plan, rows, taught_texts, labeller_of(split))

    plan = student_plan(plan, texts)
    if needs_all_splits:
        return plan, splits, soft_targets
    first = splits._replace(validating=splits.validating[:1])
    return plan.with_settings(cross_validate=False), first, soft_targets


def _weigh_teacher(lesson: Lesson, alone: Validation) -> tuple[Blend, TeacherRecord]:
    """The best blend of the teacher with the CNN trained `alone`, and both their dev scores."""
    if not alone.dev:
        return Blend(1.0, 1.0, 0.0), TeacherRecord(lesson.teacher.name)
    parts = [lesson.labeller(fold.split)(fold.dev.examples.texts) for fold in alone.folds]
    logits = np.concatenate(parts)
    scores = alone.dev.scores(logits / alone.dev.best_temperature(logits))
    scores = scores if alone.dev.examples.has_true_labels else {}
    return Blend.best(alone.dev, logits, alone.logits), TeacherRecord(
        lesson.teacher.name,
        texts=len(lesson.texts.labelled),
        dev_accuracy=scores.get("accuracy"),
        dev_accuracy_without=alone.model.record.dev.accuracy,
        dev_spearman=scores.get("spearman"),
        dev_spearman_without=alone.model.record.dev.spearman,
    )


def _rivals_labeller(plan: Plan, alone: Validation, split: Split) -> Labeller:
    """The calibrated CNN that trained alone on this split's training rows."""
    model = alone.model
    for fold in alone.folds:
        if fold.split is split and fold.model:
            weight, temperature = model.linear_weight, model.temperature
            model = replace(fold.model, linear_weight=weight, temperature=temperature)
    return Predictor(model, plan.hardware.engine).logits_of


def _with_test_score(
    lesson: Lesson, record: TeacherRecord, labeller: Labeller | None = None
) -> TeacherRecord:
    """How the teacher does on any test rows, with a head of all the labelled rows."""
    task, test = lesson.task, lesson.data.test
    if not (test and test.has_true_labels):
        return record
    labeller = labeller or lesson.labellers(lesson.data.train, lesson.texts.unlabelled)
    given = answers(task, test.texts, labeller)
    if task.has_labels:
        return replace(record, test_accuracy=_share_equal(given, test.labels))
    return replace(record, test_spearman=spearman(parse_scores(given), parse_scores(test.labels)))


def _with_agreement(
    taught: Validation, labeller_of: Callable[[Split], Labeller], record: TeacherRecord
) -> TeacherRecord:
    """How often the teacher's answers for the dev rows are the student's, and the true ones."""
    task, dev = taught.model.task, taught.dev
    if not (dev and task.has_labels):  # any dev rows have the teacher's own scores
        return replace(record, agreement=taught.model.record.dev.agreement)
    given = []
    for fold in taught.folds:
        given += answers(task, fold.dev.examples.texts, labeller_of(fold.split))
    accuracy = _share_equal(given, dev.examples.labels) if dev.examples.has_true_labels else None
    agreement = _share_equal(given, hard_answers(task, taught.logits))
    return replace(record, agreement=agreement, dev_accuracy=accuracy)


def _share_equal(rows: list[Labels], others: list[Labels]) -> float:
    return float(np.mean([set(row) == set(other) for row, other in zip(rows, others, strict=True)]))


def _recorded(run: Validation, lesson: Lesson, record: TeacherRecord) -> Validation:
    return run._replace(model=_with_record(run.model, lesson, record))


def _with_record(model: Model, lesson: Lesson, teacher: TeacherRecord) -> Model:
    examples = len(lesson.data.train)  # any guessed rows do not count
    return replace(model, record=replace(model.record, teacher=teacher, examples=examples))


def _rowless(task: Task, rows: Examples) -> list[str]:
    with_rows = {label for row in set(rows.labels) for label in row}
    return [label for label in task.labels if label not in with_rows]


def is_worse(dev: DevSet, logits: np.ndarray, rival_logits: np.ndarray, choose_by: str) -> bool:
    """Whether the dev rows prefer the rival. A few rows must do so beyond what chance explains."""
    excess = dev.calibrated_losses(logits) - dev.calibrated_losses(rival_logits)
    if len(excess) < FEW_DEV_ROWS:
        standard_error = np.sqrt(np.square(excess - excess.sum() / max(1, len(excess))).sum())
        return excess.sum() > SAME_LOSS + 2 * standard_error
    if choose_by == "loss":
        return excess.sum() > SAME_LOSS
    return dev.scores(logits)[dev.measure] < dev.scores(rival_logits)[dev.measure]
