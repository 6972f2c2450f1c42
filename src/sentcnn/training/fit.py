"""A whole run on labelled rows: split off dev rows, train, calibrate, and refit on all the rows."""

import math
from dataclasses import dataclass, replace

import numpy as np

from sentcnn.inference.metrics import majority_baseline, score
from sentcnn.inference.predictor import Predictor
from sentcnn.model.format_1 import linear_term
from sentcnn.model.model import Model
from sentcnn.reading.examples import Examples
from sentcnn.settings import REFIT_SHARE
from sentcnn.training import checks, naive_bayes
from sentcnn.training.calibration import DevLogits, calibrate, match_confidence
from sentcnn.training.dev import DevSet
from sentcnn.training.job import Job, ProgressOnly, Task
from sentcnn.training.splits import Split, split_rows
from sentcnn.training.train import Interrupted, train_network
from sentcnn.training.training_set import TrainingSet


@dataclass(frozen=True)
class Validation:
    """A calibrated model, and what was said about rows that had no part in training."""

    model: Model
    splits: list[Split]
    dev: DevSet | None  # the dev rows of all the splits, in their order
    dev_logits: np.ndarray | None  # [dev rows, C], calibrated


def fit(job: Job, examples: Examples, dev: Examples | None = None) -> Model:
    """Train on `examples`. Without `dev`, some of them serve as dev rows first."""
    task = checks.check_task(job, examples)
    validation = validate(job, task, examples, dev)
    return validation.model if dev else finish(job, validation, examples)


def validate(job: Job, task: Task, examples: Examples, dev: Examples | None) -> Validation:
    """Train without the dev rows, and calibrate on them."""
    split = Split(examples, dev) if dev else split_rows(job, examples)
    checks.note_overlap("dev", split.dev, split.train, job.listener)
    job.listener.notice(
        f"Training {job.settings.variant} on {len(split.train):,} rows, with {len(split.dev):,} as "
        f"dev ({job.settings.recipe} recipe, {job.hardware.engine} engine)"
    )
    validation = train_and_calibrate(job, TrainingSet.from_examples(job, task, split.train), split)
    validation.model.training["examples"] = len(examples)
    return validation


def train_and_calibrate(job: Job, training_set: TrainingSet, split: Split) -> Validation:
    """`training_set` is made from `split.train`. After a Ctrl-C the model is calibrated too."""
    dev = DevSet(split.dev, training_set.task, job.settings) if split.dev else None

    def calibrated(model: Model) -> Validation:
        model = _with_linear_term(job, model, training_set)
        if dev is None:
            return Validation(model, [split], None, None)
        engine = job.hardware.engine
        model, logits = calibrate(model, dev, DevLogits.of(model, dev.examples.texts, engine))
        record = model.training
        record["dev_examples"] = len(split.dev)
        record["dev_majority"] = majority_baseline(split.train, split.dev)
        if len(dev.examples) < len(split.dev):  # a sample made the choices, but all are scored
            scores = score(Predictor(model, engine), split.dev).measures()
            record |= {f"dev_{name}": value for name, value in scores.items()}
        return Validation(model, [split], dev, logits)

    model = None
    try:
        model = train_network(job, training_set, dev)
        return calibrated(model)
    except KeyboardInterrupt as interrupt:
        model = interrupt.model if isinstance(interrupt, Interrupted) else model
        if model is None:
            raise
        raise Interrupted(calibrated(model).model) from None


def finish(job: Job, validation: Validation, examples: Examples) -> Model:
    """The model to keep: refitted on all the `examples`, if the settings ask for that."""
    model = validation.model
    if not (job.settings.refit and validation.dev):
        return model
    job.listener.notice(f"Refitting on all {len(examples):,} rows")
    job = refit_job(job, model)
    training_set = TrainingSet.from_examples(job, Task(model.labels, model.multi_label), examples)
    return refit(job, training_set, validation.splits[0].train.texts)


def refit_job(job: Job, model: Model) -> Job:
    """The job that goes on from a calibrated `model` for a few more epochs."""
    epochs = math.ceil(REFIT_SHARE * model.training["best_epoch"])
    job = job.with_settings(epochs=epochs, seed=job.settings.seed + 1)
    return replace(job, initial_model=model, listener=ProgressOnly(job.listener, "Refitting"))


def refit(job: Job, training_set: TrainingSet, trained_texts: list[str]) -> Model:
    """Run a `refit_job`. The new weights keep the initial model's calibration and record.

    `trained_texts` are texts that both the initial model and `training_set` have.
    """
    model = job.initial_model
    assert model is not None
    try:
        trained = _with_linear_term(job, train_network(job, training_set), training_set)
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


def _with_linear_term(job: Job, model: Model, training_set: TrainingSet) -> Model:
    if not job.settings.ngrams or len(model.labels) > naive_bayes.MOST_CLASSES:
        return model
    first_extra_id = model.vocabulary.first_extra_id
    table = naive_bayes.count_ngrams(
        training_set.tokens, training_set.targets.labels, len(model.labels), first_extra_id
    )
    return replace(model, linear=linear_term(table, first_extra_id))
