"""The one way in which a model is trained, for `train`, `bench`, `review` and the library.

    plan -> split -> targets -> network -> linear term -> calibrate -> refit

A teacher changes only the targets. The stages from the targets to the calibration then run again
for the student, and the dev rows choose between the two models.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sentcnn.core.linear.fit import fit_linear_term
from sentcnn.core.linear.ridge import fit_ridge_term
from sentcnn.core.model.model import Model
from sentcnn.core.model.task import Scores
from sentcnn.core.training import checks, corrections
from sentcnn.core.training.calibration import calibrate, check_precision_target, match_confidence
from sentcnn.core.training.continuation import with_stand_in_weights
from sentcnn.core.training.dev import DevSet, Fold, Validation
from sentcnn.core.training.loop import EpochLoop
from sentcnn.core.training.plan import Job, Plan, make_plan
from sentcnn.core.training.recalibration import recalibrate
from sentcnn.core.training.splits import FOLDS, Split, Splitter
from sentcnn.core.training.training_set import MakeTargets, TrainingSet, with_hard_targets
from sentcnn.examples import DataSet, Examples
from sentcnn.teaching.lesson import Lesson, Teaching

REFIT_FRACTION, FAST_REFIT_FRACTION = 0.4, 0.25  # of the epochs up to the best one


@dataclass
class BestSoFar:
    """What a run has to show if it is stopped. Calling `model` finishes that model."""

    model: Callable[[], Model | None] = lambda: None


def train_model(
    job: Job, data: DataSet, teaching: Teaching | None = None, best: BestSoFar | None = None
) -> Validation:
    """The finished model for `data`, and what was predicted for rows that were held out.

    Without `data.dev`, some of the training rows serve as dev rows first. The texts of `data.test`
    are only kept from the teacher. The numbers given to `stage` divide the progress bar.
    """
    if job.initial_model and data.dev and not (data.train or teaching):
        return recalibrate(job, job.initial_model, data.dev)
    best = best or BestSoFar()
    lesson = Lesson(job.stage(0.1, 0.7), teaching, data) if teaching else None
    task = lesson.task() if lesson else checks.check_task(data.train, job)
    rows = lesson.choose_texts(task) if lesson else data.train
    if data.dev and isinstance(task, Scores):
        checks.check_scores(data.dev)
    plan = make_plan(job, task, rows, has_dev=bool(data.dev), is_taught=bool(lesson))
    if plan.initial_model and plan.is_update:
        rows = with_stand_in_weights(plan.initial_model, rows)
    targets: MakeTargets = with_hard_targets
    needs_check = False
    if not lesson:
        plan, targets, needs_check = corrections.plan_for(plan, rows, bool(data.dev))
    splits, all_rows = _split(plan, rows, data.dev)
    if not (lesson and lesson.has_guessed_rows):
        checks.note_splits(splits, plan.settings, plan.initial_model, bool(data.dev), job.listener)
    check_precision_target(plan, splits)

    run, done = None, 0.1 if lesson else 1.0 if len(splits) > 1 else 0.7
    if not lesson or lesson.has_rival:
        run = _validate(plan.stage(0, done), splits, all_rows, targets, best, bool(lesson))
    if lesson and lesson.weigh_teacher(plan, run):
        student_plan, student_splits = lesson.student_plan(plan, splits)
        stage, done = student_plan.stage(0.7, 0.9), 0.9
        student_best = BestSoFar()
        if not run:  # otherwise a student must first beat the CNN alone
            best.model = lambda: (found := student_best.model()) and lesson.recorded(found)
        student = _validate(stage, student_splits, all_rows, lesson.training_set, student_best)
        if lesson.accepts(plan, student):
            run, plan, targets = student, student_plan, lesson.training_set
    assert run is not None
    if run.warning:
        job.listener.warning(run.warning)

    model = lesson.recorded(run.model) if lesson else run.model
    best.model = lambda: model
    if plan.settings.refit and len(run.folds) == 1 and not data.dev:
        stage = plan.stage(done, 1, "Refitting")
        model = _refit(stage, model, all_rows, targets, splits[0].train.texts)
    if needs_check:
        corrections.check_corrected(plan, model, rows)
    job.listener.progress("Training", 1, 1)
    return run._replace(model=replace(model, layout=data.layout))


def _split(plan: Plan, rows: Examples, dev: Examples | None) -> tuple[list[Split], Split]:
    """The splits to validate on, and one that has all the rows for training."""
    initial, settings = plan.initial_model, plan.settings
    is_learnt = initial.was_trained_on(rows.texts) if initial else None
    splitter = Splitter(rows, is_learnt, strata=plan.task.strata(rows.labels))
    if dev:
        splits = [splitter.with_dev(dev)]
        if initial:
            splits[0].is_independent[initial.was_trained_on(dev.texts)] = False
    else:
        splits = splitter.folds(FOLDS, plan.rng("split")) if settings.cross_validate else []
        if len(splits) < 2:
            splits = [splitter.hold_out(settings.dev_fraction, plan.rng("split"))]
    return splits, splitter.all_rows()


def _validate(
    plan: Plan,
    splits: list[Split],
    all_rows: Split,
    targets: MakeTargets,
    best: BestSoFar,
    keeps_folds: bool = False,
) -> Validation:
    """A model that is calibrated on the dev rows of the `splits`.

    With one split it is that split's model. With several it is trained on all the rows, and
    calibrated on the out-of-fold logits. Only if it `keeps_folds` can their models read any text.
    """
    is_cross_validated = len(splits) > 1
    own = all_rows if is_cross_validated else splits[0]
    own_dev = DevSet.of(own, plan) if own.dev else None
    runs = len(splits) + is_cross_validated
    stage = plan.stage(0, 1 / runs)
    training_set = targets(stage, own)
    loop = EpochLoop(stage.stage(0, 0.9), training_set, own_dev)

    def finished(folds: list[Fold]) -> Validation:
        model = _with_linear_term(last_stage, loop.best_model(), training_set)
        if own_dev:
            folds = [Fold.scored(own, own_dev, model, plan.hardware.engine)]
        return calibrate(plan, model, folds, all_rows.train)

    # This network comes before those of the folds, so that a Ctrl-C soon has something to keep.
    last_stage = plan.stage(1 - 0.1 / runs, 1)
    best.model = lambda: finished([]).model if loop.best.epoch else None
    loop.run()
    folds = []
    for number, split in enumerate(splits if is_cross_validated else [], 1):
        stage = plan.stage((number - 0.1) / runs, (number + 0.9) / runs, "Cross-validating")
        folds.append(_train_fold(stage, split, targets(stage, split), keeps_folds))
    validation = finished(folds)
    best.model = lambda: validation.model
    return validation


def _train_fold(plan: Plan, split: Split, training_set: TrainingSet, is_kept: bool) -> Fold:
    dev = DevSet.of(split, plan)
    eval_texts = None if is_kept else dev.examples.texts
    loop = EpochLoop(plan.stage(0, 0.9), training_set, dev, eval_texts)
    loop.run()
    model = _with_linear_term(plan.stage(0.9, 1), loop.best_model(), training_set)
    fold = Fold.scored(split, dev, model, plan.hardware.engine)
    return fold if is_kept else fold._replace(model=None)


def _with_linear_term(plan: Plan, model: Model, training_set: TrainingSet) -> Model:
    """The model with a linear term, if the settings ask for one. Its weight is still 0.

    An update keeps the initial model's term, and trains one only for new labels.
    """
    if not plan.settings.ngrams:
        return model
    kept = plan.kept_linear_term
    kept = kept and kept.with_more_words(model.vocabulary.first_extra_id)
    if kept and len(kept.intercept) == len(model.labels):
        assert plan.initial_model
        return replace(model, linear=kept, linear_bias=plan.initial_model.linear_bias)
    labels, weights = training_set.hard_labels
    progress = partial(plan.listener.progress, "Linear term")
    tokens = training_set.tokens.span(0, labels.row_count)
    if isinstance(plan.task, Scores):
        scores = training_set.targets.matrix(np.arange(labels.row_count))[:, 0]
        linear, bias = fit_ridge_term(model.vocabulary, tokens, scores, weights, progress)
        return replace(model, linear=linear, linear_bias=bias)
    linear = fit_linear_term(
        model.vocabulary,
        tokens,
        labels,
        weights,
        classes=len(model.labels),
        multi_label=plan.task.multi_label,
        rng=plan.rng("svm"),
        like=kept,
        progress=progress,
    )
    return replace(model, linear=kept.with_more_classes(linear) if kept else linear)


def _refit(
    plan: Plan, model: Model, all_rows: Split, targets: MakeTargets, trained_texts: list[str]
) -> Model:
    """Go on for a few epochs with the dev rows put back. The calibration and the record stay.

    `trained_texts` are texts that `model` was trained on already.
    """
    fraction = FAST_REFIT_FRACTION if plan.settings.recipe == "fast" else REFIT_FRACTION
    epochs = math.ceil(fraction * model.record.best_epoch)
    plan = plan.with_settings(epochs=epochs, seed=plan.settings.seed + 1, ngrams=bool(model.linear))
    plan = replace(plan, initial_model=model)
    training_set = targets(plan, all_rows)
    loop = EpochLoop(plan.stage(0, 0.8), training_set)
    loop.run()
    refitted = replace(
        _with_linear_term(plan.stage(0.8, 1), loop.best_model(), training_set),
        linear_weight=model.linear_weight,
        always_answers=model.always_answers,
        familiarity=model.familiarity,
        settings=model.settings,
        record=replace(model.record, refitted=True),
    )
    return match_confidence(refitted, model, trained_texts, plan.hardware.engine)
