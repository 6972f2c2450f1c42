"""From a training set to a Model: initialise the weights, run the epochs, keep the best."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from sentcnn.engines.window_bounds import measure_window_bounds
from sentcnn.errors import SentCNNError
from sentcnn.inference.metrics import RECORDED_SCORES
from sentcnn.model.model import Model
from sentcnn.model.weights import Embedding
from sentcnn.text.vocabulary import Vocabulary
from sentcnn.training.defaults import epochs_for
from sentcnn.training.dev import DevSet
from sentcnn.training.initialization import initial_embedding, initial_layers
from sentcnn.training.job import Job
from sentcnn.training.loop import DIVERGED, Checkpoint, EpochLoop
from sentcnn.training.training_set import TrainingSet

_LARGEST_LOGIT = 1e30  # leaves room in float32 for the temperature and a sum over the classes


class Interrupted(KeyboardInterrupt):
    """Ctrl-C after the first epoch. `model` is the best model so far."""

    def __init__(self, model: Model) -> None:
        self.model = model


def train_network(
    job: Job,
    training_set: TrainingSet,
    dev: DevSet | None = None,
    only_for: Sequence[str] | None = None,
) -> Model:
    """The network of the best epoch, not yet calibrated. The dev rows only choose that epoch.

    A model that will be thrown away once it has scored the texts `only_for` is made sooner.
    """
    classes = training_set.targets.classes
    job = job.with_settings(epochs=epochs_for(job.settings, len(training_set), classes))
    vocabulary, embedding = initial_embedding(job, training_set, only_for)
    layers = initial_layers(job, classes)
    loop = EpochLoop(job, training_set, Checkpoint(embedding, layers))
    try:
        loop.run(dev, vocabulary.encode(dev.examples.texts) if dev else None)
        return _as_model(job, training_set, vocabulary, loop)
    except KeyboardInterrupt:
        if loop.best.epoch == 0:
            raise
        raise Interrupted(_as_model(job, training_set, vocabulary, loop)) from None


@np.errstate(all="ignore")  # an overflow ends in DIVERGED
def _as_model(
    job: Job, training_set: TrainingSet, vocabulary: Vocabulary, loop: EpochLoop
) -> Model:
    embedding, layers = _to_float16(loop.best.embedding), loop.best.layers
    threads, int8 = job.hardware.threads, job.settings.int8_search
    window_bounds = measure_window_bounds(embedding, layers, threads, int8)
    largest_features = window_bounds + np.abs(layers.bias)
    largest_logits = (np.abs(layers.output) * largest_features).sum(1) + np.abs(layers.output_bias)
    if not (largest_logits < _LARGEST_LOGIT).all():
        raise SentCNNError(DIVERGED)

    text_hashes = [training_set.text_hashes]
    if job.initial_model and job.initial_model.text_hashes is not None:
        text_hashes.append(job.initial_model.text_hashes)
    task = training_set.task
    return Model(
        labels=task.labels,
        multi_label=task.multi_label,
        vocabulary=vocabulary,
        embedding=embedding,
        layers=layers,
        window_bounds=window_bounds,
        threshold=0.5 if task.multi_label else None,
        text_hashes=np.sort(np.concatenate(text_hashes)),
        settings=asdict(job.settings),
        training={
            "engine": job.hardware.engine,
            "epochs": loop.history,
            "best_epoch": loop.best.epoch,
            "measure": "accuracy",
            "dev_examples": 0,
            "dev_majority": None,
            **{f"dev_{name}": None for name in RECORDED_SCORES},
            "examples": len(training_set),
            "refitted": False,
            "folds": None,
            "teacher": None,
        },
    )


def _to_float16(embedding: Embedding) -> Embedding:
    """Round as the file does, so that every reported score is that of the saved model."""
    frozen = None if embedding.frozen is None else embedding.frozen.astype(np.float16)
    return replace(embedding, vectors=embedding.vectors.astype(np.float16), frozen=frozen)
