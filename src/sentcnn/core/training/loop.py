"""The epoch loop: from a training set to the network of the best epoch."""

import copy
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from sentcnn.core.engines import make_scorer, make_trainer
from sentcnn.core.engines.bounds import bytes_suffice, measure_tap_bounds, window_bounds_of
from sentcnn.core.inference.metrics import MEASURES
from sentcnn.core.model.model import Model
from sentcnn.core.model.record import RunRecord
from sentcnn.core.model.weights import Embedding, Layers
from sentcnn.core.text.packed import Packed
from sentcnn.core.text.passages import DOCUMENT_TOKENS, Passages, over_passages
from sentcnn.core.text.vocabulary import Vocabulary
from sentcnn.core.training.batches import minibatches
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


class Checkpoint(NamedTuple):
    """A network after an epoch, as prediction uses it."""

    vocabulary: Vocabulary
    passages: Passages | None
    embedding: Embedding
    layers: Layers
    epoch: int
    history: list[dict[str, Any]]  # the record of every epoch of its run, even a later one


@np.errstate(all="ignore")  # an overflow ends in DIVERGED
def train_network(
    plan: Plan,
    training_set: TrainingSet,
    dev: DevSet | None = None,
    eval_texts: Sequence[str] | None = None,
    on_best: Callable[[Checkpoint], None] = lambda best: None,
) -> Checkpoint:
    """The epoch that the `dev` rows choose, or without them the last.

    `eval_texts` are the only texts that the network will read, if they are known. `on_best` is
    given each epoch that is the best so far.
    """
    settings, rng, rows = plan.settings, plan.rng("batches"), len(training_set)
    vocabulary, embedding = initial_embedding(plan, training_set, eval_texts)
    passages, layers = _passages(plan, training_set), initial_layers(plan)
    # Training keeps this fraction of the features. Prediction scales the weights by it.
    keep_rate = np.float32(1 - settings.dropout)
    layers = replace(layers, output=layers.output / keep_rate)
    trainer = make_trainer(embedding, layers, plan.task, settings, plan.hardware)
    dev_tokens = vocabulary.encode(dev.examples.texts) if dev else None
    stage, rows_done, all_rows = plan.repeat or "Training", 0, settings.epochs * rows
    history: list[dict[str, Any]] = []
    best_rank = (-math.inf, 0.0)

    for epoch in range(1, settings.epochs + 1):
        began, loss = time.perf_counter(), 0.0
        for batch in minibatches(training_set, settings, rng, epoch - 1):
            plan.listener.progress(stage, rows_done, all_rows)
            rows_done += batch.tokens.row_count
            loss += trainer.step(batch) * batch.tokens.row_count / rows
            if not math.isfinite(loss):
                raise SentCNNError(DIVERGED)
        seconds = time.perf_counter() - began

        vectors, layers = trainer.weights()  # its own arrays, which its next step changes
        embedding = replace(embedding, vectors=vectors)
        layers = replace(layers, output=layers.output * keep_rate)
        current = Checkpoint(vocabulary, passages, embedding, layers, epoch, history)
        rank, scores = (float(epoch), 0.0), dict[str, float]()
        if dev and dev_tokens:
            rank, scores = _judge(plan, current, dev, dev_tokens)
        record = {"epoch": epoch, "seconds": seconds, "examples": rows, "loss": loss}
        history.append(record | {f"dev_{name}": scores.get(name) for name in (*MEASURES, "loss")})
        if rank >= best_rank:
            kept = replace(embedding, vectors=vectors.copy())
            best, best_rank = current._replace(embedding=kept, layers=copy.deepcopy(layers)), rank
            on_best(best)
        plan.audience.epoch(history[-1], dev.measure if dev and scores else None)
        if settings.patience and epoch - best.epoch >= settings.patience:
            break
    plan.listener.progress(stage, all_rows, all_rows)
    return best


def _judge(
    plan: Plan, current: Checkpoint, dev: DevSet, tokens: Packed
) -> tuple[tuple[float, float], dict[str, float]]:
    """A key by which a better epoch sorts later, and the dev scores that may be shown."""
    engine, device, _ = plan.hardware
    scorer = make_scorer(engine, current.embedding, current.layers, device=device)

    def compute(passages: Packed) -> tuple[np.ndarray, np.ndarray]:
        logits = current.layers.logits(scorer.windows(passages)[0])
        return logits, logits

    logits = over_passages(current.passages, tokens, compute, scorer.tokens_at_once)
    scores = dev.scores(logits)
    if not math.isfinite(scores["loss"]):
        raise SentCNNError(DIVERGED)
    shown = scores if dev.examples.has_true_labels else {}  # a model's labels give no accuracy
    choose_by = plan.settings.choose_by
    if choose_by == "last":
        return (current.epoch, 0.0), shown
    first = -dev.calibrated_loss(logits) if choose_by == "loss" else scores[dev.measure]
    return (first, -scores["loss"]), shown


@np.errstate(all="ignore")  # an overflow ends in DIVERGED
def as_model(plan: Plan, training_set: TrainingSet, best: Checkpoint) -> Model:
    """The network as a model, not yet calibrated."""
    embedding, layers = _to_float16(best.embedding), best.layers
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
        and bytes_suffice(embedding, layers, tap_bounds, training_set.tokens)
    )

    text_hashes = training_set.text_hashes
    if plan.initial_model and (earlier := plan.initial_model.text_hashes) is not None:
        text_hashes = np.concatenate([text_hashes, earlier[~np.isin(earlier, text_hashes)]])
    return Model(
        task=plan.task,
        vocabulary=best.vocabulary,
        embedding=embedding,
        layers=layers,
        window_bounds=window_bounds,
        tap_bounds=tap_bounds if in_bytes else None,
        passages=best.passages,
        threshold=plan.task.default_threshold,
        needs_known_token=True,
        text_hashes=np.sort(text_hashes),
        settings=asdict(plan.settings),
        record=RunRecord(
            engine=plan.hardware.engine,
            examples=len(training_set),
            epochs=best.history,
            best_epoch=best.epoch,
            measure=plan.task.measure,
        ),
    )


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
