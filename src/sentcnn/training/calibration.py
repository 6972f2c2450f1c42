"""Setting a trained model's temperature, threshold and linear share from dev rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sentcnn.inference.decision import DecisionRule
from sentcnn.inference.metrics import RECORDED_SCORES, Scores, is_true, truth_for
from sentcnn.inference.predictor import Predictor
from sentcnn.model.loss import best_temperature, to_probabilities
from sentcnn.model.model import Model
from sentcnn.training.dev import MOST_LOGITS, DevSet
from sentcnn.training.job import Job
from sentcnn.training.thresholds import (
    CANDIDATES,
    best_label_thresholds,
    best_shared_threshold,
    threshold_for_precision,
)

_SAMPLE_ROWS = 2000
# Of the network's spread of logits
_LINEAR_SHARES = (0, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1, 1.4, 2, 3, 5, 10)


class DevLogits(NamedTuple):
    """What the two parts of an uncalibrated model say about some dev rows, each [rows, C]."""

    network: np.ndarray
    linear: np.ndarray | None

    @classmethod
    def of(cls, model: Model, texts: list[str], engine: str) -> "DevLogits":
        predictor = Predictor(model, engine)
        tokens = predictor.encode(texts)
        linear = model.linear.scaled(1).logits(tokens) if model.linear else None
        return cls(predictor.logits(tokens), linear)

    @classmethod
    def concatenate(cls, parts: list["DevLogits"]) -> "DevLogits":
        linear = [part.linear for part in parts if part.linear is not None]
        network = np.concatenate([part.network for part in parts])
        return cls(network, np.concatenate(linear) if linear else None)


class Calibration(NamedTuple):
    share: float  # the linear term's
    temperature: float
    logits: np.ndarray  # the dev rows', with both applied


def blend_parts(dev: DevSet, parts: DevLogits) -> Calibration:
    """The linear share and the temperature with the least dev loss."""
    logits, share = parts.network, 0.0
    if parts.linear is not None:
        share = _best_share(dev, parts.network, parts.linear)
        logits = logits + share * parts.linear
    temperature = dev.best_temperature(logits)
    return Calibration(share, temperature, logits / temperature)


def calibrate(job: Job, model: Model, dev: DevSet, parts: DevLogits) -> tuple[Model, np.ndarray]:
    """The model as it best suits the dev rows, with their scores in its record, and its logits."""
    share, temperature, logits = blend_parts(dev, parts)
    linear = model.linear if share else None
    model = replace(model, linear=linear, linear_share=share, temperature=temperature)

    probabilities = to_probabilities(logits, model.multi_label)
    model = _with_thresholds(job, model, dev, probabilities)
    answers = DecisionRule.of(model).apply(probabilities).answers
    scores = Scores.of(answers, truth_for(model, dev.examples))
    record = model.training | {"measure": dev.measure} | dev_record(scores)
    return replace(model, training=record), logits


def dev_record(scores: Scores) -> dict[str, float | None]:
    return {f"dev_{name}": getattr(scores, name) for name in RECORDED_SCORES}


def _best_share(dev: DevSet, network: np.ndarray, linear: np.ndarray) -> float:
    def spread(logits: np.ndarray) -> float:
        return max(1e-6, float((logits - logits.mean(axis=1, keepdims=True)).std()))

    shares = [share * spread(network) / spread(linear) for share in _LINEAR_SHARES]
    return min(shares, key=lambda share: dev.calibrated_loss(network + share * linear))


def _with_thresholds(job: Job, model: Model, dev: DevSet, probabilities: np.ndarray) -> Model:
    if precision := job.settings.precision:
        least = float(CANDIDATES[0]) if model.multi_label else 0.0
        decision = DecisionRule(model.multi_label, least).apply(probabilities)
        is_right = is_true(decision.candidates, dev.truth)
        threshold, reached = threshold_for_precision(decision.probabilities, is_right, precision)
        if not reached:
            kept = is_right[decision.probabilities >= threshold]
            job.listener.warning(
                f"A precision of {100 * precision:g}% cannot be reached with a margin for "
                f"{len(dev.examples):,} dev rows. The safest threshold is stored: on them it gives "
                f"{len(kept):,} answers, {kept.mean():.1%} right. Label more rows, or ask for less."
            )
        return replace(model, threshold=threshold)
    if not model.multi_label:
        return model
    shared = best_shared_threshold(probabilities, dev.truth, dev.measure)
    own = None
    if job.settings.recipe != "paper":
        own = best_label_thresholds(probabilities, dev.truth, shared)
    return replace(model, threshold=shared, label_thresholds=own)


def match_confidence(model: Model, calibrated: Model, texts: list[str], engine: str) -> Model:
    """A refitted model has no dev rows left. Give it the temperature at which it best repeats the
    probabilities of the `calibrated` model, on `texts` that both were trained on.

    To keep a precision, its threshold rises until it gives no more answers there than that model.
    """
    most_rows = min(_SAMPLE_ROWS, MOST_LOGITS // len(model.labels))
    sample = texts[:: 1 + len(texts) // most_rows]
    reference = Predictor(calibrated, engine)
    targets = reference.probabilities(reference.encode(sample))
    predictor = Predictor(replace(model, temperature=1.0), engine)
    logits = predictor.logits(predictor.encode(sample))
    temperature, threshold = best_temperature(logits, targets, model.multi_label), model.threshold
    if threshold and model.settings["precision"]:
        probabilities = to_probabilities(logits / temperature, model.multi_label)
        if not model.multi_label:
            targets, probabilities = targets.max(axis=1), probabilities.max(axis=1)
        if withheld := np.count_nonzero(targets < threshold):
            highest_withheld = np.sort(probabilities, axis=None)[withheld - 1]
            threshold = max(threshold, min(1.0, float(highest_withheld) + 1e-6))
    return replace(model, temperature=temperature, threshold=threshold)
