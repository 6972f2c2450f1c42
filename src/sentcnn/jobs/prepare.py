"""From what a user asks for to a training Job. `train`, `bench` and the library all come here."""

import os
import unicodedata
from collections.abc import Sequence
from typing import Any

from sentcnn.engines.choice import choose_hardware
from sentcnn.errors import SentCNNError
from sentcnn.model.model import Model
from sentcnn.resources.cache import is_cached
from sentcnn.resources.interface import Vectors
from sentcnn.resources.reduced import reduced
from sentcnn.resources.vectors import open_vectors
from sentcnn.settings import DEFAULT_VECTORS, RECIPES, checked_settings, flag_of, make_settings
from sentcnn.system.listener import QUIET, Listener
from sentcnn.teaching.teach import Teaching, teacher_vectors
from sentcnn.training.job import Job

_FIXED_BY_INITIAL_MODEL = ("variant", "tokenizer", "widths", "maps", "activation", "vector_size")


def prepare_job(
    settings: dict[str, Any],
    *,
    vectors: str | os.PathLike[str] | None = None,
    teaching: Teaching | None = None,
    initial_model: Model | None = None,
    texts: Sequence[str] = (),
    engine: str = "auto",
    device: str = "cpu",
    threads: int | None = None,
    listener: Listener = QUIET,
) -> Job:
    """`settings` are those that the user chose, where None is no choice.

    `texts`, the training texts, only show whether English vectors are worth suggesting.
    """
    if teaching and engine != "torch":  # the device is the teacher's alone
        choose_hardware("torch", device, threads, listener)
        device = "cpu"
    hardware = choose_hardware(engine, device, threads, listener)
    given = checked_settings(settings)
    settings = (
        _inherited_settings(initial_model, given, listener) if initial_model else {}
    ) | given
    variant = settings.get("variant")
    opened = None
    if variant == "rand":
        if vectors is not None:
            listener.notice("The rand variant does not use --vectors.")
    elif vectors is not None:
        opened = open_vectors(os.fspath(vectors), listener)
    elif initial_model is None and teaching:
        opened = teacher_vectors(teaching, listener)
    elif initial_model is None:
        opened = _cached_vectors(variant, texts, listener)
    if opened is not None:
        opened = _at_wanted_size(opened, settings, listener)
        settings = {"variant": "non-static", "vector_size": opened.size} | settings

    chosen = frozenset(given).union(_FIXED_BY_INITIAL_MODEL if initial_model else ())
    job = Job(make_settings(settings), hardware, opened, initial_model, listener, chosen)
    _note_idle_settings(job)
    return job


def _cached_vectors(
    variant: str | None, texts: Sequence[str], listener: Listener
) -> Vectors | None:
    """The first of the default vectors that is cached. A `variant` other than None needs some."""
    cached = [name for name in DEFAULT_VECTORS if is_cached(name)]
    if cached or variant is not None:
        return open_vectors((cached or DEFAULT_VECTORS)[0], listener)
    advice = " For English text, pretrained ones gain several points. Run: sentcnn fetch e5"
    listener.warning("No word vectors, so the variant is rand." + advice * _is_latin(texts))
    return None


def _is_latin(texts: Sequence[str]) -> bool:
    """Whether most letters in a sample of the texts are of the Latin script."""
    sample = "".join(text[:100] for text in texts[:: 1 + len(texts) // 200])
    scripts = [unicodedata.name(letter, "")[:5] for letter in sample if letter.isalpha()]
    return 2 * scripts.count("LATIN") >= len(scripts)


def _at_wanted_size(vectors: Vectors, settings: dict[str, Any], listener: Listener) -> Vectors:
    """The vectors, reduced to the size that the user, the initial model or the recipe asks for."""
    if settings.get("vector_size", 0) > vectors.size:
        raise SentCNNError(
            f"the vectors have size {vectors.size}, "
            f"but --vector-size or the --init model has {settings['vector_size']}"
        )
    recipe = RECIPES[settings.get("recipe", "default")]
    return reduced(vectors, (recipe | settings).get("vector_size", vectors.size), listener)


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


def _note_idle_settings(job: Job) -> None:
    """Say so where a setting that the user chose can have no effect."""
    settings = job.settings
    reasons = {
        "filter_range": job.initial_model is not None and "with --init",
        "extra_words": job.vectors is None and not job.initial_model and "without word vectors",
        "vector_rate": not settings.trains_vectors and "on the static variant",
        "int8_search": job.hardware.engine == "torch" and "on the torch engine",
    }
    for name, reason in reasons.items():
        if reason and name in job.given and getattr(settings, name):
            job.listener.notice(f"{flag_of(name)} has no effect {reason}.")
