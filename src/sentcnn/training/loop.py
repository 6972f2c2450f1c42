"""The epoch loop, with early stopping."""

import copy
import math
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sentcnn.engines.choice import make_scorer, make_trainer
from sentcnn.errors import SentCNNError
from sentcnn.inference.metrics import MEASURES
from sentcnn.model.weights import Embedding, Layers
from sentcnn.text.packed import Packed
from sentcnn.training.batches import Batches
from sentcnn.training.dev import DevSet
from sentcnn.training.job import Job
from sentcnn.training.training_set import TrainingSet

DIVERGED = (
    "training diverged: its numbers are no longer finite. "
    "Lower --learning-rate, --vector-rate or --epsilon."
)


@dataclass(frozen=True)
class Checkpoint:
    """The weights after an epoch, as prediction uses them."""

    embedding: Embedding
    layers: Layers
    epoch: int = 0


class EpochLoop:
    """Trains from `start`. `best` and `history` are kept up to date, so they outlive a Ctrl-C."""

    def __init__(self, job: Job, training_set: TrainingSet, start: Checkpoint) -> None:
        self.best = start
        self.history: list[dict[str, Any]] = []
        self._job = job
        self._rows = len(training_set)
        self._batches = Batches(training_set, job.settings, job.rng("batches"))
        self._steps = job.settings.epochs * self._batches.steps_per_epoch
        # Dropout leaves a share of the features in training; prediction scales the weights instead.
        self._keep_rate = np.float32(1 - job.settings.dropout)
        layers = replace(start.layers, output=start.layers.output / self._keep_rate)
        multi_label = training_set.task.multi_label
        self._trainer = make_trainer(
            start.embedding, layers, multi_label, job.settings, job.hardware
        )

    @np.errstate(all="ignore")  # an overflow ends in DIVERGED
    def run(self, dev: DevSet | None, dev_tokens: Packed | None) -> None:
        """Afterwards `best` is the epoch that is best on the dev rows, or without any the last."""
        settings, listener = self._job.settings, self._job.listener
        best_rank = (-math.inf, 0.0)
        for epoch in range(1, settings.epochs + 1):
            record = self._train_epoch(epoch)
            current = self._checkpoint(epoch)
            rank, scores = (float(epoch), 0.0), dict[str, float]()
            if dev and dev_tokens:
                rank, scores = self._judge(current, dev, dev_tokens)
            record |= {f"dev_{name}": scores.get(name) for name in (*MEASURES, "loss")}
            self.history.append(record)
            if rank >= best_rank:
                embedding = replace(current.embedding, vectors=current.embedding.vectors.copy())
                self.best = Checkpoint(embedding, copy.deepcopy(current.layers), epoch)
                best_rank = rank
            listener.epoch(record, dev.measure if dev else None)
            if settings.patience and epoch - self.best.epoch >= settings.patience:
                break
        listener.progress("Training", self._steps, self._steps)

    def _train_epoch(self, epoch: int) -> dict[str, Any]:
        began, loss = time.perf_counter(), 0.0
        steps_before = (epoch - 1) * self._batches.steps_per_epoch
        for step, batch in enumerate(self._batches.epoch(epoch - 1), steps_before):
            self._job.listener.progress("Training", step, self._steps)
            loss += self._trainer.step(batch) * batch.tokens.row_count / self._rows
            if not math.isfinite(loss):
                raise SentCNNError(DIVERGED)
        seconds = time.perf_counter() - began
        return {"epoch": epoch, "seconds": seconds, "examples": self._rows, "loss": loss}

    def _checkpoint(self, epoch: int) -> Checkpoint:
        """It shares the trainer's arrays, which the next step changes."""
        vectors, layers = self._trainer.weights()
        layers = replace(layers, output=layers.output * self._keep_rate)
        return Checkpoint(replace(self.best.embedding, vectors=vectors), layers, epoch)

    def _judge(
        self, current: Checkpoint, dev: DevSet, tokens: Packed
    ) -> tuple[tuple[float, float], dict[str, float]]:
        """A key by which a better epoch sorts later, and the epoch's dev scores."""
        engine, device, _ = self._job.hardware
        scorer = make_scorer(engine, current.embedding, current.layers, device=device)
        features = [scorer.windows(part)[0] for part in tokens.parts(scorer.tokens_at_once)]
        logits = current.layers.logits(np.concatenate(features))
        scores = dev.scores(logits)
        if not math.isfinite(scores["loss"]):
            raise SentCNNError(DIVERGED)
        choose_by = self._job.settings.choose_by
        if choose_by == "last":
            return (current.epoch, 0.0), scores
        first = -dev.calibrated_loss(logits) if choose_by == "loss" else scores[dev.measure]
        return (first, -scores["loss"]), scores
