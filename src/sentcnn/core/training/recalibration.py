"""Calibrating a saved model on other dev rows, such as real messages. Its weights stay."""

from dataclasses import replace

import numpy as np

from sentcnn.core.model.model import Model
from sentcnn.core.settings import Settings
from sentcnn.core.training import checks
from sentcnn.core.training.calibration import Calibrator, always_answers, check_precision_target
from sentcnn.core.training.corrections import mistake_share
from sentcnn.core.training.dev import DevSet, Fold, Validation
from sentcnn.core.training.plan import Plan, Setup
from sentcnn.core.training.splits import Splitter
from sentcnn.errors import SentCNNError
from sentcnn.examples import Examples

MAX_MISTAKE_SHARE = 0.9


def recalibrate(setup: Setup, model: Model, dev: Examples) -> Validation:
    """The `model` with the temperature, thresholds and familiarity of the `dev` rows."""
    kept = {name: model.settings[name] for name in ("recipe", "class_weight")}
    precision = setup.options.get("precision", model.settings.get("precision", 0.0))
    settings = Settings(**kept, precision=precision)
    plan = Plan(**vars(setup), task=model.task, settings=settings, is_update=True)
    if not model.task.has_labels:
        checks.check_task(dev, setup)
    rows = dev.take(np.flatnonzero(~model.was_trained_on(dev.texts)))
    if learnt := len(dev) - len(rows):
        setup.listener.notice(f"{learnt:,} dev rows are left out: the model was trained on them.")
    unset = replace(model, threshold=model.task.default_threshold, label_thresholds=None)
    labels = set(model.task.known_labels)
    has_no_class = labels and all(map(labels.isdisjoint, rows.labels))
    mistakes = mistake_share(replace(plan, initial_model=unset), rows)
    if not rows or has_no_class or mistakes > MAX_MISTAKE_SHARE:
        raise SentCNNError(
            "the --init model was trained on these dev rows, or gets nearly all of them wrong. "
            "Give --dev a random sample of new texts, and give corrected mistakes as DATA."
        )
    split = Splitter(rows.take([])).with_dev(rows)
    check_precision_target(plan, [split])
    uncalibrated = replace(model, linear_weight=0.0, temperature=1.0)
    folds = [Fold.scored(split, DevSet.of(split, plan), uncalibrated, setup.hardware.engine)]
    model = replace(
        unset,
        always_answers=always_answers(plan, folds, rows),
        familiarity=None,
        settings=model.settings | {"precision": precision},
        record=replace(model.record, folds=None, refitted=False),
    )
    return Calibrator(plan, folds).afresh(model)
