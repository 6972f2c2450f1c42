"""A whole training run: split, train, calibrate and, if the recipe says so, refit."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from sentcnn.classifier import Classifier
from sentcnn.errors import SentCNNError
from sentcnn.listener import QUIET, Listener
from sentcnn.model.trained import Model
from sentcnn.settings import REFIT_SHARE, Settings, epochs_for
from sentcnn.text.encoder import Encoder, encode_growing
from sentcnn.text.examples import Examples
from sentcnn.text.packed import FIRST_WORD
from sentcnn.training import checks
from sentcnn.training.batches import Batches
from sentcnn.training.dev import Dev
from sentcnn.training.engine import Hardware
from sentcnn.training.finish import halved, measure_reach
from sentcnn.training.loop import Checkpoint, Run, run_epochs
from sentcnn.training.scores import MEASURES, majority_baseline, pack_labels
from sentcnn.training.splits import split_dev
from sentcnn.training.start import Vectors, start_embedding, start_layers


class Interrupted(KeyboardInterrupt):
    """Ctrl-C after the first epoch. `classifier` is the best model so far."""

    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier


@dataclass(frozen=True)
class Job:
    settings: Settings
    hardware: Hardware
    vectors: Vectors | None = None
    earlier: Model | None = None  # to go on from
    listener: Listener = QUIET

    def rng(self, purpose: str) -> np.random.Generator:
        """One stream for each purpose, so that variants share splits, starting values and batches."""
        return np.random.default_rng([self.settings.seed, *purpose.encode()])


def fit(job: Job, examples: Examples, dev: Examples | None = None) -> Classifier:
    settings, listener = job.settings, job.listener
    labels = checks.check_labels(examples, job.earlier.labels if job.earlier else ())
    checks.describe(examples, labels, listener)
    multi_label = examples.multi_label or bool(job.earlier and job.earlier.multi_label)
    train, held_out = (
        (examples, dev) if dev else split_dev(examples, settings.dev_fraction, job.rng("split"))
    )
    checks.note_overlap("dev", held_out, train, listener)
    listener.notice(
        f"Training {settings.variant} on {len(train):,} rows, with {len(held_out):,} as dev "
        f"({settings.recipe} recipe, {job.hardware.engine} engine)"
    )

    model, stopped = _train(job, train, held_out, labels, multi_label)
    model.training.update(examples=len(examples), refitted=False)
    if settings.refit and held_out and not dev and not stopped:
        try:
            model = _refit(job, model, examples)
        except KeyboardInterrupt:
            stopped = True
    classifier = Classifier(model, job.hardware.engine)
    if stopped:
        raise Interrupted(classifier)
    return classifier


def _train(
    job: Job, train: Examples, held_out: Examples, labels: list[str], multi_label: bool
) -> tuple[Model, bool]:
    """The calibrated model of the best epoch, and whether Ctrl-C cut the run short."""
    settings = dataclasses.replace(
        job.settings, epochs=job.settings.epochs or epochs_for(len(train))
    )
    words, start, batches = _prepare(job, settings, train, labels, multi_label)
    dev, balanced = None, settings.class_weight == "balanced"
    if held_out:
        text = Encoder.for_words(settings.tokenizer, words)(held_out.texts)
        dev = Dev(text, pack_labels(held_out.labels, labels)[0], len(labels), multi_label, balanced)

    run, stopped = Run(), False
    try:
        best = run_epochs(run, start, batches, dev, job.hardware, "Training", job.listener)
    except KeyboardInterrupt:
        if run.best is None:
            raise
        best, stopped = run.best, True

    embedding = halved(best.embedding)
    record = {
        "engine": job.hardware.engine,
        "epochs": run.epochs,
        "best_epoch": best.epoch,
        "measure": dev.measure if dev else "accuracy",
        "dev_examples": len(held_out),
        "dev_majority": majority_baseline(train, held_out) if dev else None,
        **{f"dev_{name}": None for name in MEASURES},
    }
    model = Model(
        labels=labels,
        multi_label=multi_label,
        tokenizer=settings.tokenizer,
        words=words,
        embedding=embedding,
        layers=best.layers,
        reach=measure_reach(embedding, best.layers, job.hardware.threads),
        temperature=1.0,
        threshold=0.5 if multi_label else None,
        settings=dataclasses.asdict(settings),
        training=record,
    )
    if dev:
        logits = Classifier(model, job.hardware.engine)._logits(dev.text)
        temperature = dev.temperature(logits)
        model = dataclasses.replace(
            model, temperature=temperature, threshold=dev.threshold(logits / temperature)
        )
        scores = dev.scores(logits / temperature, model.threshold)
        model.training.update({f"dev_{name}": scores[name] for name in MEASURES})
    return model, stopped


def _refit(job: Job, model: Model, examples: Examples) -> Model:
    """Go on from `model` with the dev rows put back. Its calibration and dev scores stand."""
    epochs = math.ceil(REFIT_SHARE * model.training["best_epoch"])
    job.listener.notice(f"Refitting on all {len(examples):,} rows")
    settings = dataclasses.replace(job.settings, epochs=epochs, seed=job.settings.seed + 1)
    again = Job(settings, job.hardware, job.vectors, model)
    words, start, batches = _prepare(again, settings, examples, model.labels, model.multi_label)
    last = run_epochs(
        Run(), start, batches, None, job.hardware, "Refitting", _ProgressOnly(job.listener)
    )
    embedding = halved(last.embedding)
    reach = measure_reach(embedding, last.layers, job.hardware.threads)
    training = model.training | {"refitted": True}
    return dataclasses.replace(
        model, words=words, embedding=embedding, layers=last.layers, reach=reach, training=training
    )


class _ProgressOnly(Listener):
    def __init__(self, listener: Listener) -> None:
        self.progress = listener.progress  # type: ignore[method-assign]


def _prepare(
    job: Job, settings: Settings, train: Examples, labels: list[str], multi_label: bool
) -> tuple[list[str], Checkpoint, Batches]:
    """The words, the starting weights and the batches. Only the training rows shape them."""
    earlier = job.earlier
    known = earlier.words[: len(earlier.embedding.vectors) - FIRST_WORD] if earlier else []
    words, text = encode_growing(settings.tokenizer, train.texts, known)
    if not len(text.tokens):
        raise SentCNNError(
            f"the {settings.tokenizer} tokenizer finds no word in the texts. Try another --tokenizer."
        )
    words, embedding = start_embedding(
        words, text, job.vectors, earlier, settings, job.rng("words"), job.listener
    )
    layers = start_layers(len(labels), earlier, settings, job.rng("layers"))
    truth, _ = pack_labels(train.labels, labels)
    batches = Batches(text, truth, len(labels), multi_label, settings, job.rng("batches"))
    return words, Checkpoint(embedding, layers), batches
