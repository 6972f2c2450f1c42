"""The epoch loop, with early stopping."""

import copy
import dataclasses
import math
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sentcnn.engines.choice import Hardware, make_engine
from sentcnn.errors import SentCNNError
from sentcnn.inference.metrics import MEASURES
from sentcnn.model.weights import Embedding, Layers
from sentcnn.system.listener import Listener
from sentcnn.training.batches import Batches
from sentcnn.training.dev import Dev, logits_of

DIVERGED = (
    "training diverged: the weights are no longer finite. "
    "Lower --learning-rate, --vector-rate or --epsilon."
)


@dataclass(frozen=True)
class Checkpoint:
    """Weights as prediction uses them."""

    embedding: Embedding
    layers: Layers
    epoch: int = 0


@dataclass
class Run:
    """What the loop has got so far. The caller keeps it, so it outlives a Ctrl-C."""

    best: Checkpoint | None = None
    epochs: list[dict[str, Any]] = field(default_factory=list)


def run_epochs(
    run: Run,
    start: Checkpoint,
    batches: Batches,
    dev: Dev | None,
    hardware: Hardware,
    listener: Listener,
) -> Checkpoint:
    """Train from `start`. Returns the epoch that is best on the dev rows, or else the last."""
    settings = batches.settings
    # Dropout leaves a share of the features in training; prediction scales the weights instead.
    keep = np.float32(1 - settings.dropout)
    layers = dataclasses.replace(start.layers, output=start.layers.output / keep)
    engine = make_engine(start.embedding, layers, batches.multi_label, settings, hardware)
    best, best_merit, total = start, (-math.inf, 0.0), settings.epochs * batches.steps

    for epoch in range(1, settings.epochs + 1):
        began, loss = time.perf_counter(), 0.0
        for step, batch in enumerate(batches.epoch(epoch - 1)):
            listener.progress("Training", (epoch - 1) * batches.steps + step, total)
            with np.errstate(all="ignore"):
                loss += engine.step(batch) * batch.text.row_count / batches.rows
            if not math.isfinite(loss):
                raise SentCNNError(DIVERGED)
        record = {
            "epoch": epoch,
            "seconds": time.perf_counter() - began,
            "examples": batches.rows,
            "loss": loss,
        }

        vectors, layers = engine.weights()
        layers = dataclasses.replace(layers, output=layers.output * keep)
        embedding = dataclasses.replace(start.embedding, vectors=vectors)
        merit, scores = (float(epoch), 0.0), dict[str, float]()
        if dev:
            merit, scores = dev.judge(logits_of(dev.text, embedding, layers, hardware))
        run.epochs.append(
            record | {f"dev_{name}": scores.get(name) for name in (*MEASURES, "loss")}
        )
        if merit >= best_merit:
            embedding = dataclasses.replace(embedding, vectors=vectors.copy())
            run.best = best = Checkpoint(embedding, copy.deepcopy(layers), epoch)
            best_merit = merit
        listener.epoch(run.epochs[-1], dev.measure if dev else None)
        if settings.patience and epoch - best.epoch >= settings.patience:
            break
    listener.progress("Training", total, total)
    return best
