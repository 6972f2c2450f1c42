"""The work of `sentcnn train`: run a job, save its model, and sum it up."""

import signal
from dataclasses import replace
from pathlib import Path
from typing import Any

from sentcnn.inference.metrics import RECORDED_SCORES, majority_baseline, score
from sentcnn.inference.predictor import Predictor
from sentcnn.model.file import write_model
from sentcnn.model.model import Model
from sentcnn.reading.examples import DataSet, Examples
from sentcnn.teaching.teach import Teaching, teach
from sentcnn.training.fit import fit
from sentcnn.training.job import Job
from sentcnn.training.train import Interrupted


def train_model(
    job: Job, teaching: Teaching | None, examples: Examples, dev: Examples | None
) -> Model:
    """With a teacher or without one."""
    return teach(job, teaching, examples, dev) if teaching else fit(job, examples, dev)


def train_and_save(job: Job, teaching: Teaching | None, rows: DataSet, path: Path) -> Model:
    """After a Ctrl-C, the best model so far is saved before the interrupt goes on."""
    try:
        model = train_model(job, teaching, rows.train, rows.dev)
    except Interrupted as interrupted:
        _save(interrupted.model, rows, path)
        job.listener.notice(f"Interrupted. Saved the best model so far to {path}")
        raise
    _save(model, rows, path)
    return model


def _save(model: Model, rows: DataSet, path: Path) -> None:
    """A Ctrl-C in these last moments would throw the whole run away, so it is ignored."""
    model = replace(model, training=model.training | {"layout": rows.layout})
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        write_model(model, path)
    finally:
        signal.signal(signal.SIGINT, handler)


def training_summary(job: Job, model: Model, rows: DataSet) -> dict[str, Any]:
    """What the run recorded, and the finished model's scores on the test rows."""
    test = rows.test
    scores = score(Predictor(model, job.hardware.engine), test) if test else None
    return {
        "labels": model.labels,
        "multi_label": model.multi_label,
        "variant": model.settings["variant"],
        "recipe": model.settings["recipe"],
        **model.training,
        "threshold": model.threshold,
        "test_examples": len(test or ()),
        "test_majority": majority_baseline(rows.train or test, test) if test else None,
        **{f"test_{name}": getattr(scores, name, None) for name in RECORDED_SCORES},
    }
