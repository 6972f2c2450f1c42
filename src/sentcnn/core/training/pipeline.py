"""One training run, for `train`, `bench`, `review` and the library.

    plan -> split -> targets -> network -> linear term -> calibrate -> refit

A teacher changes only the targets: teaching/lesson.py runs these same stages.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from sentcnn.core.linear.fit import fit_linear_term
from sentcnn.core.linear.ridge import fit_ridge_term
from sentcnn.core.model.model import Model
from sentcnn.core.training import checks, corrections
from sentcnn.core.training.calibration import calibrate, check_precision_target, match_confidence
from sentcnn.core.training.continuation import with_stand_in_weights
from sentcnn.core.training.dev import DevSet, Fold, Validation
from sentcnn.core.training.loop import Checkpoint, as_model, train_network
from sentcnn.core.training.plan import Plan, Setup, make_plan
from sentcnn.core.training.recalibration import recalibrate
from sentcnn.core.training.splits import FOLDS, Split, Splitter
from sentcnn.core.training.training_set import MakeTargets, TrainingSet, with_hard_targets
from sentcnn.examples import DataSet, Examples

REFIT_FRACTION, FAST_REFIT_FRACTION = 0.4, 0.25  # of the epochs up to the best one


@dataclass
class BestSoFar:
    """What a run has to show if it is stopped. Calling `model` finishes that model."""

    model: Callable[[], Model | None] = lambda: None


class Splits(NamedTuple):
    validating: list[Split]  # one for each fold, or only one
    all_rows: Split


def train_model(setup: Setup, data: DataSet, best: BestSoFar) -> Validation:
    """The finished model for `data`, and what was predicted for the rows that were held out.

    Without `data.dev`, some of the training rows serve as dev rows first.
    """
    rows, dev = data.train, data.dev
    if setup.initial_model and dev and not rows:
        return recalibrate(setup, setup.initial_model, dev)
    plan = make_plan(setup, checks.check_task(rows, setup), rows, has_dev=bool(dev))
    targets: MakeTargets = with_hard_targets
    is_correction = False
    if setup.initial_model:
        plan, targets, is_correction = corrections.plan_for(plan, rows, bool(dev))
    splits = split_rows(plan, rows, dev)
    run = validate(plan, splits, targets, best)
    run = refit(plan, splits, targets, best, run)
    if is_correction:
        corrections.check_corrected(plan, run.model, rows)
    return run


def split_rows(plan: Plan, rows: Examples, dev: Examples | None) -> Splits:
    """The user's `dev` rows, or else folds of the `rows`, or else a part of them."""
    initial, settings = plan.initial_model, plan.settings
    if initial and plan.is_update:
        rows = with_stand_in_weights(initial, rows)
    is_learnt = initial.was_trained_on(rows.texts) if initial else None
    splitter = Splitter(rows, is_learnt, strata=plan.task.strata(rows.labels))
    if dev:
        if not plan.task.has_labels:
            checks.check_scores(dev)
        splits = [splitter.with_dev(dev)]
        if initial:
            splits[0].is_independent[initial.was_trained_on(dev.texts)] = False
    else:
        folds = math.ceil(FOLDS * splitter.scored_share)
        splits = splitter.folds(folds, plan.rng("split")) if settings.cross_validate else []
        if len(splits) < min(2, folds):
            splits = [splitter.hold_out(settings.dev_fraction, plan.rng("split"))]
    checks.note_splits(plan, splits, has_dev=bool(dev))
    check_precision_target(plan, splits)
    return Splits(splits, splitter.all_rows())


def validate(
    plan: Plan, splits: Splits, targets: MakeTargets, best: BestSoFar, keeps_folds: bool = False
) -> Validation:
    """A model that is calibrated on the dev rows of the `splits`.

    With one split it is that split's model. With several it is trained on all the rows, and
    calibrated on the out-of-fold logits. Only if it `keeps_folds` can their models read any text.
    """
    is_cross_validated = len(splits.validating) > 1
    own = splits.all_rows if is_cross_validated else splits.validating[0]
    own_dev = DevSet.of(own, plan) if own.dev else None
    training_set = targets(plan, own)

    def finished(network: Checkpoint, folds: list[Fold]) -> Validation:
        model = _with_linear_term(plan, training_set, network)
        if own_dev:
            folds = [Fold.scored(own, own_dev, model, plan.hardware.engine)]
        return calibrate(plan, model, folds, splits.all_rows.train)

    def keep(network: Checkpoint) -> None:
        best.model = lambda: finished(network, []).model

    # This network comes before those of the folds, so that a Ctrl-C soon has something to keep.
    network = train_network(plan, training_set, own_dev, on_best=keep)
    folds = []
    for number, split in enumerate(splits.validating if is_cross_validated else [], 1):
        stage = replace(plan, repeat=f"Fold {number} of {len(splits.validating)}")
        folds.append(_train_fold(stage, split, targets(stage, split), keeps_folds))
    run = finished(network, folds)
    best.model = lambda: run.model
    return run


def _train_fold(plan: Plan, split: Split, training_set: TrainingSet, is_kept: bool) -> Fold:
    dev = DevSet.of(split, plan)
    network = train_network(plan, training_set, dev, None if is_kept else dev.examples.texts)
    model = _with_linear_term(plan, training_set, network)
    fold = Fold.scored(split, dev, model, plan.hardware.engine)
    return fold if is_kept else fold._replace(model=None)


def _with_linear_term(plan: Plan, training_set: TrainingSet, network: Checkpoint) -> Model:
    """The network as a model, with a linear term if the settings ask for one. Its weight is 0.

    An update keeps the initial model's term, and trains one only for new labels.
    """
    model = as_model(plan, training_set, network)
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
    if not plan.task.has_labels:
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


def refit(
    plan: Plan, splits: Splits, targets: MakeTargets, best: BestSoFar, run: Validation
) -> Validation:
    """Finish the `run` that is kept: if rows were held out, put them back for a few epochs.

    The calibration and the record stay.
    """
    model, split = run.model, splits.validating[0]
    if run.warning:
        plan.listener.warning(run.warning)
    best.model = lambda: model
    were_held_out = len(run.folds) == 1 and len(split.train) < len(splits.all_rows.train)
    if not (plan.settings.refit and were_held_out):
        return run
    fraction = FAST_REFIT_FRACTION if plan.settings.recipe == "fast" else REFIT_FRACTION
    epochs = math.ceil(fraction * model.record.best_epoch)
    plan = plan.with_settings(epochs=epochs, seed=plan.settings.seed + 1, ngrams=bool(model.linear))
    plan = replace(plan, initial_model=model, repeat="Refitting")
    training_set = targets(plan, splits.all_rows)
    refitted = replace(
        _with_linear_term(plan, training_set, train_network(plan, training_set)),
        linear_weight=model.linear_weight,
        always_answers=model.always_answers,
        familiarity=model.familiarity,
        settings=model.settings,
        record=replace(model.record, refitted=True),
    )
    refitted = match_confidence(refitted, model, split.train.texts, plan.hardware.engine)
    return run._replace(model=refitted)
