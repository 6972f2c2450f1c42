"""The epoch loop: from a training set to the network of the best epoch."""

import copy
import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from sentcnn.core.engines import Trainer, make_scorer, make_trainer
from sentcnn.core.engines.bounds import bytes_suffice, measure_tap_bounds, window_bounds_of
from sentcnn.core.inference.metrics import MEASURES
from sentcnn.core.model.model import Model
from sentcnn.core.model.record import RunRecord
from sentcnn.core.model.weights import Embedding, Layers
from sentcnn.core.text.packed import Packed
from sentcnn.core.text.passages import DOCUMENT_TOKENS, Passages, over_passages
from sentcnn.core.training.batches import Minibatches
from sentcnn.core.training.dev import DevSet
from sentcnn.core.training.initialization import initial_embedding, initial_layers
from sentcnn.core.training.plan import Plan
from sentcnn.core.training.training_set import TrainingSet
from sentcnn.errors import SentCNNError

MAX_LOGIT = 1e30  # leaves room in float32 for the temperature and a sum over the classes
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
    """Trains one network. `best_model` works from the first epoch's end, so after a Ctrl-C too."""

    def __init__(
        self,
        plan: Plan,
        training_set: TrainingSet,
        dev: DevSet | None = None,
        eval_texts: Sequence[str] | None = None,
    ) -> None:
        """The `dev` rows choose the best epoch. Without them it is the last.

        `eval_texts` are the only texts that the model will read, if they are known.
        """
        self._plan, self._training_set, self._dev = plan, training_set, dev
        self._vocabulary, embedding = initial_embedding(plan, training_set, eval_texts)
        self.best = Checkpoint(embedding, initial_layers(plan))
        self._stage = plan.repeat or "Training"
        self._passages = _passages(plan, training_set)
        self._history: list[dict[str, Any]] = []
        self._batches = Minibatches(training_set, plan.settings, plan.rng("batches"))
        self._steps = plan.settings.epochs * self._batches.steps_per_epoch
        # Training keeps this fraction of the features. Prediction scales the weights by it.
        self._keep_rate = np.float32(1 - plan.settings.dropout)

    @np.errstate(all="ignore")  # an overflow ends in DIVERGED
    def run(self) -> None:
        plan, dev = self._plan, self._dev
        settings, shows_dev = plan.settings, dev and dev.examples.has_true_labels
        layers = replace(self.best.layers, output=self.best.layers.output / self._keep_rate)
        trainer = make_trainer(self.best.embedding, layers, plan.task, settings, plan.hardware)
        dev_tokens = self._vocabulary.encode(dev.examples.texts) if dev else None
        best_rank = (-math.inf, 0.0)
        for epoch in range(1, settings.epochs + 1):
            record = self._train_epoch(trainer, epoch)
            current = self._checkpoint(trainer, epoch)
            rank, scores = (float(epoch), 0.0), dict[str, float]()
            if dev and dev_tokens:
                rank, scores = self._judge(current, dev, dev_tokens)
            shown = scores if shows_dev else {}  # a model's labels give no accuracy
            record |= {f"dev_{name}": shown.get(name) for name in (*MEASURES, "loss")}
            self._history.append(record)
            if rank >= best_rank:
                embedding = replace(current.embedding, vectors=current.embedding.vectors.copy())
                self.best = Checkpoint(embedding, copy.deepcopy(current.layers), epoch)
                best_rank = rank
            plan.audience.epoch(record, dev.measure if dev and shown else None)
            if settings.patience and epoch - self.best.epoch >= settings.patience:
                break
        plan.listener.progress(self._stage, self._steps, self._steps)

    @np.errstate(all="ignore")  # an overflow ends in DIVERGED
    def best_model(self) -> Model:
        """The network of the best epoch so far, not yet calibrated."""
        plan, layers = self._plan, self.best.layers
        embedding = _to_float16(self.best.embedding)
        threads, int8 = plan.hardware.threads, plan.settings.int8_search
        tap_bounds = measure_tap_bounds(embedding, layers, threads, int8)
        window_bounds = window_bounds_of(layers, tap_bounds)
        max_features = window_bounds + np.abs(layers.bias)
        max_logits = (np.abs(layers.output) * max_features).sum(1) + np.abs(layers.output_bias)
        if not (max_logits < MAX_LOGIT).all():
            raise SentCNNError(DIVERGED)

        in_bytes = (
            not plan.settings.follows_paper
            and plan.hardware.engine == "native"  # torch reports the scores of float32
            and bytes_suffice(embedding, layers, tap_bounds, self._training_set.tokens)
        )

        text_hashes = self._training_set.text_hashes
        if plan.initial_model and (earlier := plan.initial_model.text_hashes) is not None:
            text_hashes = np.concatenate([text_hashes, earlier[~np.isin(earlier, text_hashes)]])
        return Model(
            task=plan.task,
            vocabulary=self._vocabulary,
            embedding=embedding,
            layers=layers,
            window_bounds=window_bounds,
            tap_bounds=tap_bounds if in_bytes else None,
            passages=self._passages,
            threshold=plan.task.default_threshold,
            needs_known_token=True,
            text_hashes=np.sort(text_hashes),
            settings=asdict(plan.settings),
            record=RunRecord(
                engine=plan.hardware.engine,
                examples=len(self._training_set),
                epochs=list(self._history),
                best_epoch=self.best.epoch,
                measure=plan.task.measure,
            ),
        )

    def _train_epoch(self, trainer: Trainer, epoch: int) -> dict[str, Any]:
        began, loss, rows = time.perf_counter(), 0.0, len(self._training_set)
        steps_before = (epoch - 1) * self._batches.steps_per_epoch
        for step, batch in enumerate(self._batches.epoch(epoch - 1), steps_before):
            self._plan.listener.progress(self._stage, step, self._steps)
            loss += trainer.step(batch) * batch.tokens.row_count / rows
            if not math.isfinite(loss):
                raise SentCNNError(DIVERGED)
        seconds = time.perf_counter() - began
        return {"epoch": epoch, "seconds": seconds, "examples": rows, "loss": loss}

    def _checkpoint(self, trainer: Trainer, epoch: int) -> Checkpoint:
        """The current weights. They are the trainer's own arrays, which its next step changes."""
        vectors, layers = trainer.weights()
        layers = replace(layers, output=layers.output * self._keep_rate)
        return Checkpoint(replace(self.best.embedding, vectors=vectors), layers, epoch)

    def _judge(
        self, current: Checkpoint, dev: DevSet, tokens: Packed
    ) -> tuple[tuple[float, float], dict[str, float]]:
        """A key by which a better epoch sorts later, and the epoch's dev scores."""
        engine, device, _ = self._plan.hardware
        scorer = make_scorer(engine, current.embedding, current.layers, device=device)

        def compute(passages: Packed) -> tuple[np.ndarray, np.ndarray]:
            logits = current.layers.logits(scorer.windows(passages)[0])
            return logits, logits

        logits = over_passages(self._passages, tokens, compute, scorer.tokens_at_once)
        scores = dev.scores(logits)
        if not math.isfinite(scores["loss"]):
            raise SentCNNError(DIVERGED)
        choose_by = self._plan.settings.choose_by
        if choose_by == "last":
            return (current.epoch, 0.0), scores
        first = -dev.calibrated_loss(logits) if choose_by == "loss" else scores[dev.measure]
        return (first, -scores["loss"]), scores


def _passages(plan: Plan, training_set: TrainingSet) -> Passages | None:
    """How the model is to read a text that is longer than its training texts."""
    task, initial = plan.task, plan.initial_model
    if initial and plan.is_update and initial.task == task:
        return initial.passages
    if plan.settings.follows_paper:
        return None
    labels, weights = training_set.hard_labels
    lengths = training_set.tokens.lengths[: labels.row_count]  # a student's crops come after them
    if not task.has_labels or lengths.mean() >= DOCUMENT_TOKENS:
        return Passages.suiting(lengths)
    if task.multi_label or len(task.labels) == 2:  # one sentence can make the answer a yes
        return None
    shares = np.bincount(labels.ids, weights[labels.row_of_id], len(task.labels))
    return Passages.suiting(lengths, shares / shares.sum())


def _to_float16(embedding: Embedding) -> Embedding:
    """Round as the file does, so that every reported score is that of the saved model."""
    frozen = None if embedding.frozen is None else embedding.frozen.astype(np.float16)
    return replace(embedding, vectors=embedding.vectors.astype(np.float16), frozen=frozen)
