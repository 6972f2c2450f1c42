"""A whole run on labelled rows: split off dev rows, train, calibrate, and refit on all the rows."""

import math
from dataclasses import dataclass, replace

import numpy as np

from sentcnn.inference.metrics import majority_baseline, score
from sentcnn.inference.predictor import Predictor
from sentcnn.model.model import Model
from sentcnn.reading.examples import Examples
from sentcnn.training import checks
from sentcnn.training.calibration import DevLogits, calibrate, dev_record, match_confidence
from sentcnn.training.defaults import epochs_for, settle
from sentcnn.training.dev import DevSet
from sentcnn.training.folds import score_folds
from sentcnn.training.job import Job, ProgressOnly, Task
from sentcnn.training.splits import Split, split_folds, split_rows
from sentcnn.training.svm import with_linear_term
from sentcnn.training.train import Interrupted, train_network
from sentcnn.training.training_set import TrainingSet

REFIT_SHARE = 0.4  # of the first run's epochs


@dataclass(frozen=True)
class Validation:
    """A calibrated model, and what was said about rows that had no part in training."""

    job: Job  # with the settings that the data decided
    model: Model  # trained on the one split's training rows or, after several, on all the rows
    splits: list[Split]
    dev: DevSet | None  # the dev rows of all the splits, in their order
    dev_logits: np.ndarray | None  # [dev rows, C], calibrated


def fit(job: Job, examples: Examples, dev: Examples | None = None) -> Model:
    """Train on `examples`. Without `dev`, some of them serve as dev rows first."""
    task = checks.check_task(job, examples)
    validation = validate(job, task, examples, dev)
    return validation.model if dev else finish(validation, examples)


def validate(job: Job, task: Task, examples: Examples, dev: Examples | None) -> Validation:
    """Train without the dev rows, and calibrate on them."""
    job = settle(job, examples.texts, len(task.labels), has_dev=bool(dev))
    checks.check_size(job.settings, len(task.labels))
    how = f"({job.settings.recipe} recipe, {job.hardware.engine} engine)"
    folds = split_folds(job, examples) if job.settings.cross_validate and not dev else []
    if len(folds) > 1:
        job.listener.notice(
            f"Training {job.settings.variant} on {len(examples):,} rows, after "
            f"{len(folds)}-fold cross-validation {how}"
        )
        return _cross_validate(job, task, examples, folds)

    split = Split(examples, dev) if dev else split_rows(job, examples)
    checks.note_dev_rows(job, [split])
    job.listener.notice(
        f"Training {job.settings.variant} on {len(split.train):,} rows, "
        f"with {len(split.dev):,} as dev {how}"
    )
    validation = train_and_calibrate(job, TrainingSet.from_examples(job, task, split.train), split)
    validation.model.training["examples"] = len(examples)
    return validation


def train_and_calibrate(job: Job, training_set: TrainingSet, split: Split) -> Validation:
    """`training_set` is made from `split.train`. After a Ctrl-C the model is calibrated too."""
    dev = DevSet(split.dev, training_set.task, job.settings) if split.dev else None
    engine = job.hardware.engine

    def calibrated(model: Model) -> Validation:
        if dev is None:
            return Validation(job, _without_dev_rows(job, model, training_set), [split], None, None)
        model = with_linear_term(job, model, training_set)
        model, logits = calibrate(job, model, dev, DevLogits.of(model, dev.examples.texts, engine))
        model.training["dev_examples"] = len(split.dev)
        model.training["dev_majority"] = majority_baseline(split.train, split.dev)
        if len(dev.examples) < len(split.dev):  # a sample made the choices, but all are scored
            model.training.update(dev_record(score(Predictor(model, engine), split.dev)))
        return Validation(job, model, [split], dev, logits)

    model = None
    try:
        model = train_network(job, training_set, dev)
        return calibrated(model)
    except KeyboardInterrupt as interrupt:
        model = interrupt.model if isinstance(interrupt, Interrupted) else model
        if model is None:
            raise
        raise Interrupted(calibrated(model).model) from None


def _without_dev_rows(job: Job, model: Model, training_set: TrainingSet) -> Model:
    """Nothing can be chosen. The model keeps the calibration of an initial model, if it has one."""
    initial = job.initial_model
    if initial is None or (initial.labels, initial.multi_label) != training_set.task:
        return model
    if initial.linear_share:
        model = with_linear_term(job, model, training_set)
    return replace(
        model,
        linear_share=initial.linear_share if model.linear else 0.0,
        temperature=initial.temperature,
        threshold=initial.threshold if model.multi_label else None,
    )


def _cross_validate(job: Job, task: Task, examples: Examples, folds: list[Split]) -> Validation:
    """Train on all the rows, and calibrate on what a model for each fold says of that fold."""
    checks.note_dev_rows(job, folds)
    epochs = epochs_for(job.settings, len(examples), len(task.labels))
    job = job.with_settings(epochs=epochs, choose_by="last", patience=0)
    training_set = TrainingSet.from_examples(job, task, examples)
    # This model comes first, so that a Ctrl-C during the folds has something to keep.
    model = train_network(job, training_set)
    try:
        held_out = score_folds(job, task, folds)
        model = with_linear_term(job, model, training_set)
    except KeyboardInterrupt:
        raise Interrupted(model) from None
    model, logits = calibrate(job, model, held_out.dev, held_out.logits)
    for record, dev_scores in zip(model.training["epochs"], held_out.epoch_scores, strict=True):
        record |= dev_scores
    model.training.update(
        dev_examples=len(held_out.dev.examples),
        dev_majority=majority_baseline(examples, held_out.dev.examples),
        folds=len(folds),
        refitted=True,
    )
    return Validation(job, model, folds, held_out.dev, logits)


def finish(validation: Validation, examples: Examples) -> Model:
    """The model to keep: refitted on all the `examples`, if the settings ask for that."""
    job, model = validation.job, validation.model
    if model.training["refitted"] or not (job.settings.refit and validation.dev):
        return model
    job.listener.notice(f"Refitting on all {len(examples):,} rows")
    job = refit_job(job, model)
    training_set = TrainingSet.from_examples(job, Task(model.labels, model.multi_label), examples)
    return refit(job, training_set, validation.splits[0].train.texts)


def refit_job(job: Job, model: Model) -> Job:
    """The job that goes on from a calibrated `model` for a few more epochs."""
    epochs = math.ceil(REFIT_SHARE * model.training["best_epoch"])
    job = job.with_settings(epochs=epochs, seed=job.settings.seed + 1, ngrams=bool(model.linear))
    return replace(job, initial_model=model, listener=ProgressOnly(job.listener, "Refitting"))


def refit(job: Job, training_set: TrainingSet, trained_texts: list[str]) -> Model:
    """Run a `refit_job`. The new weights keep the initial model's calibration and record.

    `trained_texts` are texts that both the initial model and `training_set` have.
    """
    model = job.initial_model
    assert model is not None
    try:
        trained = with_linear_term(job, train_network(job, training_set), training_set)
        refitted = replace(
            trained,
            linear_share=model.linear_share,
            threshold=model.threshold,
            label_thresholds=model.label_thresholds,
            settings=model.settings,
            training=model.training | {"refitted": True},
        )
        return match_confidence(refitted, model, trained_texts, job.hardware.engine)
    except KeyboardInterrupt:
        raise Interrupted(model) from None
