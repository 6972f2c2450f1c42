"""Cross-validation: what a model that never saw a row says about it, for every row."""

from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from sentcnn.inference.metrics import MEASURES
from sentcnn.reading.examples import Examples
from sentcnn.training.calibration import DevLogits
from sentcnn.training.dev import DevSet
from sentcnn.training.job import Job, ProgressOnly, Task
from sentcnn.training.splits import Split
from sentcnn.training.svm import with_linear_term
from sentcnn.training.train import train_network
from sentcnn.training.training_set import TrainingSet

_EPOCH_SCORES = [f"dev_{name}" for name in (*MEASURES, "loss")]


class HeldOut(NamedTuple):
    dev: DevSet  # the dev rows of all the folds, in their order
    logits: DevLogits
    epoch_scores: list[dict[str, float]]  # the folds' mean dev scores after each epoch


def score_folds(job: Job, task: Task, folds: list[Split]) -> HeldOut:
    """Train a model for each fold, and keep only what it says about that fold's dev rows."""
    rows, logits, histories = Examples([], []), [], []
    for number, fold in enumerate(folds):
        bar = ProgressOnly(job.listener, "Cross-validating", number, len(folds))
        fold_job = replace(job, listener=bar)
        training_set = TrainingSet.from_examples(fold_job, task, fold.train)
        dev = DevSet(fold.dev, task, job.settings)
        model = train_network(fold_job, training_set, dev, only_for=dev.examples.texts)
        model = with_linear_term(fold_job, model, training_set)
        logits.append(DevLogits.of(model, dev.examples.texts, job.hardware.engine))
        histories.append(model.training["epochs"])
        rows.extend(dev.examples)
    epoch_scores = [
        {name: fmean(record[name] for record in records) for name in _EPOCH_SCORES}
        for records in zip(*histories, strict=False)
    ]
    dev = DevSet(rows, task, job.settings, whole=True)
    return HeldOut(dev, DevLogits.concatenate(logits), epoch_scores)
