"""From what a user asks for to a training Job. `train`, `bench` and the library all come here."""

import os
import unicodedata
from collections.abc import Sequence
from typing import Any

from sentcnn.core.engines import choose_hardware
from sentcnn.core.model.model import Model
from sentcnn.core.model.task import Scores
from sentcnn.core.settings import (
    DEFAULT_RECIPE,
    DEFAULT_VECTORS,
    RECIPES,
    Settings,
    checked_settings,
    flag_of,
)
from sentcnn.core.training.plan import Job
from sentcnn.errors import SentCNNError, import_extra
from sentcnn.resources.cache import is_cached
from sentcnn.resources.derived import reduced
from sentcnn.resources.vectors import Vectors, open_vectors
from sentcnn.system.listener import QUIET, Listener
from sentcnn.teaching.lesson import Teaching
from sentcnn.teaching.teacher import input_vectors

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

    `texts` are the training texts. With none and no teacher, an initial model is only calibrated.
    """
    if teaching and engine != "torch":  # the device is the teacher's alone
        choose_hardware("torch", device, threads, listener)
        device = "cpu"
    hardware = choose_hardware(engine, device, threads, listener)
    given = checked_settings(settings)
    if initial_model and not (texts or teaching):
        for idle in [*sorted(given.keys() - {"precision"}), *["vectors"] * (vectors is not None)]:
            listener.notice(f"{flag_of(idle)} has no effect without DATA.")
        given, vectors = checked_settings({"precision": given.get("precision")}), None
    settings = (
        _inherited_settings(initial_model, given, listener) if initial_model else {}
    ) | given
    variant = settings.get("variant")
    opened, name = None, None
    if variant == "rand":
        if vectors is not None:
            listener.notice("The rand variant does not use --vectors.")
    elif vectors is not None:
        name = os.fspath(vectors)
        opened = open_vectors(name, listener)
    elif initial_model is None and teaching:
        import_extra("sentence_transformers", "teacher")
        name = f"those of {teaching.teacher}"
        opened = input_vectors(teaching.teacher, listener)
    elif initial_model is None:
        name = _default_vectors(variant, texts, listener)
        opened = open_vectors(name, listener) if name else None
    if opened is not None:
        opened = _at_wanted_size(opened, settings, listener)
        listener.notice(f"Word vectors: {name}, of size {opened.size}")
        settings = {"variant": "non-static", "vector_size": opened.size} | settings

    return Job(
        options=settings,
        hardware=hardware,
        vectors=opened,
        initial_model=initial_model,
        listener=listener,
    )


def _default_vectors(variant: str | None, texts: Sequence[str], listener: Listener) -> str | None:
    """The first of the default vectors that is cached. A `variant` other than None needs some."""
    cached = [name for name in DEFAULT_VECTORS if is_cached(name)]
    if cached or variant is not None:
        return (cached or DEFAULT_VECTORS)[0]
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
    recipe_size = RECIPES[settings.get("recipe", DEFAULT_RECIPE)]["vector_size"]
    if recipe_size == Settings.vector_size:  # the paper's size is only that of random vectors
        recipe_size = vectors.size
    return reduced(vectors, settings.get("vector_size", recipe_size), listener)


def _inherited_settings(model: Model, given: dict[str, Any], listener: Listener) -> dict[str, Any]:
    """The settings that follow from going on from `model`. It fixes the network's shape."""
    fixed = checked_settings({name: model.settings[name] for name in _FIXED_BY_INITIAL_MODEL})
    fixed["task"] = "scores" if isinstance(model.task, Scores) else "classes"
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
    if model.linear and not model.needs_known_token:
        listener.warning(
            "The --init model is from before sentcnn 0.3, and its words are in the order of its "
            "training text. A model keeps that order unless it is given the old rows too."
        )
    return fixed
