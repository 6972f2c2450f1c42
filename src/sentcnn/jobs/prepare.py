"""`sentcnn.train`: from a caller's arguments to a training job."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sentcnn.classifier import Classifier
from sentcnn.engines.choice import choose_hardware
from sentcnn.errors import SentCNNError
from sentcnn.model.file import read_model
from sentcnn.model.trained import Model
from sentcnn.reading.examples import as_examples
from sentcnn.resources.cache import is_cached
from sentcnn.resources.vectors import WordVectors, open_vectors
from sentcnn.settings import DEFAULT_VECTORS, make_settings
from sentcnn.system.listener import QUIET, Listener
from sentcnn.training.fit import Job, fit

_INHERITED = ("variant", "tokenizer", "widths", "maps", "activation", "vector_size")


def train(
    texts: Iterable[str],
    labels: Iterable[Any],
    *,
    dev: tuple[Iterable[str], Iterable[Any]] | None = None,
    vectors: str | os.PathLike[str] | None = None,
    init: Classifier | str | os.PathLike[str] | None = None,
    engine: str = "auto",
    device: str = "cpu",
    threads: int | None = None,
    _listener: Listener = QUIET,
    **settings: Any,
) -> Classifier:
    """Train a classifier.

    `labels` has a label for each text, or for a multi-label task a list of them. `dev` is a pair of
    texts and labels to use instead of held-out rows. `vectors` is a file or a fetched name, and
    `init` a model to go on from. Each flag of `sentcnn train` that sets up the model is a keyword:
    `variant="static"`, `recipe="paper"`, `batch_size=100`.
    """
    hardware = choose_hardware(engine, device, threads, _listener)
    given = {name: value for name, value in settings.items() if value is not None}
    earlier = store = None
    if init is not None:
        earlier = init._model if isinstance(init, Classifier) else read_model(Path(init))
        given = _inherit(given, earlier)
    if earlier is None or vectors is not None:
        store = choose_vectors(given.get("variant"), vectors, _listener)
    job = Job(make_settings(with_vectors(given, store)), hardware, store, earlier, _listener)
    return fit(job, as_examples(texts, labels), dev and as_examples(*dev))


def choose_vectors(
    variant: str | None, source: str | os.PathLike[str] | None, listener: Listener
) -> WordVectors | None:
    if variant == "rand":
        if source is not None:
            listener.notice("The rand variant does not use --vectors.")
        return None
    if variant is None and source is None and not is_cached(DEFAULT_VECTORS):
        listener.notice(
            "No word vectors, so the variant is rand. On English text, pretrained vectors "
            f"gained 2 to 6 points in the paper. To get them, run: sentcnn fetch {DEFAULT_VECTORS}"
        )
        return None
    return open_vectors(DEFAULT_VECTORS if source is None else os.fspath(source), listener)


def with_vectors(given: dict[str, Any], vectors: WordVectors | None) -> dict[str, Any]:
    """The given settings, and those that follow from having these vectors."""
    if vectors is None:
        return given
    if given.get("vector_size", vectors.size) != vectors.size:
        raise SentCNNError(
            f"the vectors have size {vectors.size}, "
            f"but --vector-size or the --init model has {given['vector_size']}"
        )
    return {"variant": "non-static", "vector_size": vectors.size} | given


def _inherit(given: dict[str, Any], earlier: Model) -> dict[str, Any]:
    """The earlier model fixes the network's shape."""
    inherited = make_settings({name: earlier.settings[name] for name in _INHERITED})
    asked = make_settings(given)
    for name in _INHERITED:
        if name in given and getattr(asked, name) != getattr(inherited, name):
            raise SentCNNError(
                f"the --init model has {name} {getattr(inherited, name)}, which cannot change. "
                f"Leave out --{name.replace('_', '-')}."
            )
    return given | {name: getattr(inherited, name) for name in _INHERITED}
