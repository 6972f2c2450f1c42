"""A whole training run: split, train, calibrate and, if the recipe says so, refit."""

import math
from dataclasses import asdict, dataclass, replace

import numpy as np

from sentcnn.classifier import Classifier
from sentcnn.engines.choice import Hardware
from sentcnn.errors import SentCNNError
from sentcnn.inference.metrics import MEASURES, majority_baseline, pack_labels
from sentcnn.model.trained import Model
from sentcnn.reading.examples import Examples
from sentcnn.settings import REFIT_SHARE, Settings, settle
from sentcnn.system.listener import QUIET, Listener
from sentcnn.text.encoder import Encoder, encode_growing
from sentcnn.text.packed import FIRST_WORD_ID, Packed
from sentcnn.training import checks, naive_bayes
from sentcnn.training.batches import Batches
from sentcnn.training.dev import Dev
from sentcnn.training.finish import as_confident_as, calibrated, halved, measure_reach
from sentcnn.training.loop import Checkpoint, Run, run_epochs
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
        """A stream for each purpose, so variants share splits, starting values and batches."""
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
            model = as_confident_as(
                _refit(job, model, examples), model, train.texts, job.hardware.engine
            )
        except KeyboardInterrupt:
            stopped = True
    classifier = Classifier(model, job.hardware.engine)
    if stopped:
        raise Interrupted(classifier)
    return classifier


def _refit(job: Job, model: Model, examples: Examples) -> Model:
    """Go on from `model` with the dev rows put back. The record stays that of `model`."""
    job.listener.notice(f"Refitting on all {len(examples):,} rows")
    epochs = math.ceil(REFIT_SHARE * model.training["best_epoch"])
    settings = replace(job.settings, epochs=epochs, seed=job.settings.seed + 1)
    again = replace(job, settings=settings, earlier=model, listener=_BarOnly(job.listener))
    new, stopped = _train(again, examples, examples.take([]), model.labels, model.multi_label)
    if stopped:
        raise KeyboardInterrupt
    learnt = {
        name: getattr(new, name) for name in ("words", "embedding", "layers", "reach", "ngrams")
    }
    return replace(model, training=model.training | {"refitted": True}, **learnt)


class _BarOnly(Listener):
    def __init__(self, listener: Listener) -> None:
        self._listener = listener

    def progress(self, task: str, done: int, total: int, *, in_bytes: bool = False) -> None:
        self._listener.progress("Refitting", done, total)


def _train(
    job: Job, train: Examples, held_out: Examples, labels: list[str], multi_label: bool
) -> tuple[Model, bool]:
    """The calibrated model of the best epoch, and whether Ctrl-C cut the run short."""
    settings = settle(job.settings, len(train))
    words, text, start = _start(job, train, len(labels))
    truth, _ = pack_labels(train.labels, labels)
    batches = Batches(text, truth, len(labels), multi_label, settings, job.rng("batches"))
    dev = None
    if held_out:
        dev_text = Encoder.for_words(settings.tokenizer, words)(held_out.texts)
        dev_truth, _ = pack_labels(held_out.labels, labels)
        dev = Dev(dev_text, dev_truth, len(labels), multi_label, settings)

    run = Run()

    def finish(best: Checkpoint) -> Model:
        embedding = halved(best.embedding)
        counted = settings.ngrams and len(labels) <= naive_bayes.MOST_CLASSES
        model = Model(
            labels=labels,
            multi_label=multi_label,
            tokenizer=settings.tokenizer,
            words=words,
            embedding=embedding,
            layers=best.layers,
            reach=measure_reach(embedding, best.layers, job.hardware.threads),
            ngrams=naive_bayes.count_ngrams(text, truth, len(labels), len(embedding.vectors))
            if counted
            else None,
            ngram_share=0.0,
            temperature=1.0,
            threshold=0.5 if multi_label else None,
            settings=asdict(settings),
            training={
                "engine": job.hardware.engine,
                "epochs": run.epochs,
                "best_epoch": best.epoch,
                "measure": dev.measure if dev else "accuracy",
                "dev_examples": len(held_out),
                "dev_majority": majority_baseline(train, held_out) if dev else None,
                **{f"dev_{name}": None for name in MEASURES},
            },
        )
        return calibrated(model, dev, job.hardware.engine) if dev else model

    try:
        return finish(run_epochs(run, start, batches, dev, job.hardware, job.listener)), False
    except KeyboardInterrupt:
        if run.best is None:
            raise
        return finish(run.best), True


def _start(job: Job, train: Examples, classes: int) -> tuple[list[str], Packed, Checkpoint]:
    """The words, the encoded rows and the starting weights. Only the training rows shape them."""
    settings, earlier = job.settings, job.earlier
    known = earlier.words[: len(earlier.embedding.vectors) - FIRST_WORD_ID] if earlier else []
    words, text = encode_growing(settings.tokenizer, train.texts, known)
    if not len(text.ids):
        raise SentCNNError(
            f"the {settings.tokenizer} tokenizer finds no word. Try another --tokenizer."
        )
    words, embedding = start_embedding(
        words, text, job.vectors, earlier, settings, job.rng("words"), job.listener
    )
    layers = start_layers(classes, earlier, settings, job.rng("layers"))
    return words, text, Checkpoint(embedding, layers)
