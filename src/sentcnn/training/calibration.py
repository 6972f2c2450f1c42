"""Setting a trained model's temperature, threshold and linear share from dev rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sentcnn.inference.decision import DecisionRule
from sentcnn.inference.metrics import MEASURES
from sentcnn.inference.predictor import Predictor
from sentcnn.model.loss import best_temperature
from sentcnn.model.model import Model
from sentcnn.training.dev import MOST_LOGITS, DevSet

_SAMPLE_ROWS = 2000
_LINEAR_SHARES = (0, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1, 1.4)  # of the network's spread of logits


class DevLogits(NamedTuple):
    """What the two parts of an uncalibrated model say about some dev rows, each [rows, C]."""

    network: np.ndarray
    linear: np.ndarray | None

    @classmethod
    def of(cls, model: Model, texts: list[str], engine: str) -> "DevLogits":
        predictor = Predictor(model, engine)
        tokens = predictor.encode(texts)
        linear = None
        if model.linear:
            linear = np.concatenate([model.linear.logits(part) for part in predictor.parts(tokens)])
        return cls(predictor.logits(tokens), linear)


def calibrate(model: Model, dev: DevSet, dev_logits: DevLogits) -> tuple[Model, np.ndarray]:
    """The model as it best suits the dev rows, with their scores in its record, and its logits."""
    logits, share = dev_logits.network, 0.0
    if dev_logits.linear is not None:
        scale = max(1e-6, float(dev_logits.linear.std() / logits.std().clip(1e-6)))
        linear = dev_logits.linear / scale
        share = min(_LINEAR_SHARES, key=lambda share: dev.calibrated_loss(logits + share * linear))
        logits, share = logits + share * linear, share / scale
    temperature = dev.best_temperature(logits)
    logits = logits / temperature
    threshold = dev.best_threshold(logits)
    scores = dev.scores(logits, DecisionRule(model.multi_label, threshold or 0.0))
    record = {"measure": dev.measure} | {f"dev_{name}": scores[name] for name in MEASURES}
    calibrated = replace(
        model,
        linear_share=share,
        temperature=temperature,
        threshold=threshold,
        training=model.training | record,
    )
    return calibrated, logits


def match_confidence(model: Model, calibrated: Model, texts: list[str], engine: str) -> Model:
    """A refitted model has no dev rows left. Give it the temperature at which it best repeats the
    probabilities of the `calibrated` model, on `texts` that both were trained on."""
    most_rows = min(_SAMPLE_ROWS, MOST_LOGITS // len(model.labels))
    sample = texts[:: 1 + len(texts) // most_rows]
    reference = Predictor(calibrated, engine)
    targets = reference.probabilities(reference.encode(sample))
    predictor = Predictor(replace(model, temperature=1.0), engine)
    logits = predictor.logits(predictor.encode(sample))
    return replace(model, temperature=best_temperature(logits, targets, model.multi_label))
