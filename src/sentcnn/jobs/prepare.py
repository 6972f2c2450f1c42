"""From what a user asks for to a training Job. `train`, `bench` and the library all come here."""

import os
from typing import Any

from sentcnn.engines.choice import choose_hardware
from sentcnn.errors import SentCNNError
from sentcnn.model.model import Model
from sentcnn.resources.cache import is_cached
from sentcnn.resources.vectors import open_vectors
from sentcnn.settings import DEFAULT_VECTORS, checked_settings, flag_of, make_settings
from sentcnn.system.listener import QUIET, Listener
from sentcnn.training.job import Job, Vectors

_FIXED_BY_INITIAL_MODEL = ("variant", "tokenizer", "widths", "maps", "activation", "vector_size")


def prepare_job(
    settings: dict[str, Any],
    *,
    vectors: str | os.PathLike[str] | None = None,
    initial_model: Model | None = None,
    engine: str = "auto",
    device: str = "cpu",
    threads: int | None = None,
    listener: Listener = QUIET,
) -> Job:
    """`settings` are those that the user chose, where None is no choice."""
    hardware = choose_hardware(engine, device, threads, listener)
    given = checked_settings(settings)
    implied = _inherited_settings(initial_model, given, listener) if initial_model else {}
    opened = None
    if initial_model is None or vectors is not None:
        opened = _choose_vectors((implied | given).get("variant"), vectors, listener)
    if opened is not None:
        size = (implied | given).get("vector_size", opened.size)
        if size != opened.size:
            raise SentCNNError(
                f"the vectors have size {opened.size}, "
                f"but --vector-size or the --init model has {size}"
            )
        implied = {"variant": "non-static", "vector_size": opened.size} | implied
    chosen = frozenset(given).union(_FIXED_BY_INITIAL_MODEL if initial_model else ())
    return Job(make_settings(implied | given), hardware, opened, initial_model, listener, chosen)


def _choose_vectors(
    variant: str | None, source: str | os.PathLike[str] | None, listener: Listener
) -> Vectors | None:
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


def _inherited_settings(model: Model, given: dict[str, Any], listener: Listener) -> dict[str, Any]:
    """The settings that follow from going on from `model`. It fixes the network's shape."""
    fixed = checked_settings({name: model.settings[name] for name in _FIXED_BY_INITIAL_MODEL})
    for name, value in fixed.items():
        if given.get(name, value) != value:
            raise SentCNNError(
                f"the --init model has {name} {value}, which cannot change. "
                f"Leave out {flag_of(name)}."
            )
    extra_words = len(model.embedding.extra)
    if given.get("extra_words", 0) > extra_words:
        listener.notice(f"--extra-words cannot add to the --init model's {extra_words:,}.")
    if model.text_hashes is None:
        listener.notice(
            "The --init model does not record its training rows. "
            "If some are among these rows, the dev score flatters."
        )
    return fixed | {"extra_words": extra_words}
