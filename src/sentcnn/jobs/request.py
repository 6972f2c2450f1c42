"""What a user asks of a training run. `train`, `bench`, `review` and the library all come here."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from sentcnn.core.engines import choose_hardware
from sentcnn.core.model.model import Model
from sentcnn.core.model.task import Scores
from sentcnn.core.settings import (
    DEFAULT_RECIPE,
    DEFAULT_TEACHER_TEXTS,
    DEFAULT_VECTORS,
    FIELDS,
    RECIPES,
    Settings,
    checked_settings,
    flag_of,
)
from sentcnn.core.text.tokenizers import TOKENIZERS
from sentcnn.core.training.dev import Validation
from sentcnn.core.training.pipeline import BestSoFar, train_model
from sentcnn.core.training.plan import Setup
from sentcnn.errors import SentCNNError
from sentcnn.examples import DataSet, SourcedText
from sentcnn.files.label_names import read_label_names
from sentcnn.files.labelled import FileData
from sentcnn.files.layout import Layout
from sentcnn.files.texts import read_unlabelled
from sentcnn.jobs.data import read_splits
from sentcnn.resources.cache import is_cached
from sentcnn.resources.catalogue import E5_REPOSITORY
from sentcnn.resources.derived import TokenIndex, reduced
from sentcnn.resources.vectors import Vectors, open_vectors
from sentcnn.system.listener import QUIET, Listener

if TYPE_CHECKING:  # a run without a teacher need not wait for that package
    from sentcnn.teaching.teacher import Teaching

_FIXED_BY_INITIAL_MODEL = ("variant", "tokenizer", "widths", "maps", "activation", "vector_size")


@dataclass(frozen=True)
class Request:
    """Each field is the flag or the keyword of its name. None is no choice."""

    settings: dict[str, Any]
    listener: Listener = QUIET
    vectors: str | os.PathLike[str] | None = None
    teacher: str | os.PathLike[str] | None = None
    teacher_texts: int | None = None
    engine: str = "auto"
    device: str = "cpu"
    threads: int | None = None
    # The files, which the library has none of
    sources: Sequence[str] = ()
    dev: str | None = None
    test: str | None = None
    unlabelled: Sequence[str] = ()
    label_names: str | None = None
    init: Path | None = None
    layout: Layout = field(default_factory=Layout)

    @classmethod
    def of_flags(cls, flags: dict[str, Any], layout: Layout, listener: Listener) -> Self:
        settings = {name: flags[name] for name in flags.keys() & FIELDS}
        others = {name: flags[name] for name in flags.keys() - FIELDS}
        return cls(settings, listener, layout=layout, **others)

    def layout_for(self, initial: Model | None = None) -> Layout:
        is_scores = Scores.name in (self.settings.get("task"), initial and initial.task.name)
        return replace(self.layout.with_saved(initial and initial.layout), scores=is_scores)

    def read(self, initial: Model | None) -> tuple[FileData, dict[str, str], Iterator[SourcedText]]:
        """The rows, the names of the classes, and the unlabelled texts, which are read lazily."""
        layout, listener = self.layout_for(initial), self.listener
        names = read_label_names(self.label_names, layout, listener) if self.label_names else {}
        known = [*(initial.task.known_labels if initial else ()), *names]
        data = read_splits(self.sources, self.dev, self.test, layout, known, listener)
        if not self.unlabelled:
            return data, names, iter(())
        layout = layout.with_saved(data.layout)
        return data, names, read_unlabelled(self.unlabelled, layout, listener)

    def teaching(self, pool: Iterable[str] | None, names: dict[str, str]) -> "Teaching | None":
        """What is asked of a teacher. Without one, nothing may be."""
        if self.teacher is None:
            remedy = f"Add one, such as --teacher {E5_REPOSITORY}"
            if names:
                raise SentCNNError(f"--labels needs a teacher to read the names. {remedy}")
            if pool is not None or self.teacher_texts is not None:
                raise SentCNNError(
                    f"--unlabelled and --teacher-texts need a teacher to label the texts. {remedy}"
                )
            return None
        from sentcnn.teaching.teacher import Teaching

        count = DEFAULT_TEACHER_TEXTS if self.teacher_texts is None else self.teacher_texts
        if not (isinstance(count, Integral) and count >= 1):
            raise SentCNNError(f"teacher_texts must be a whole number of 1 or more, not {count!r}")
        return Teaching(
            os.fspath(self.teacher), () if pool is None else pool, int(count), self.device, names
        )

    def setup(self, initial: Model | None = None, has_rows: bool = True) -> Setup:
        """Check the choices, and open the word vectors.

        With no training rows and no teacher, `initial` is only calibrated.
        """
        listener, device = self.listener, self.device
        if self.teacher is not None and self.engine != "torch":  # the device is the teacher's alone
            choose_hardware("torch", device, self.threads, listener)
            device = "cpu"
        hardware = choose_hardware(self.engine, device, self.threads, listener)
        options, source = checked_settings(self.settings), self.vectors
        if initial and not has_rows and self.teacher is None:
            for idle in sorted(options.keys() - {"precision"}) + (["vectors"] if source else []):
                listener.notice(f"{flag_of(idle)} has no effect without DATA.")
            options, source = checked_settings({"precision": options.get("precision")}), None
        if initial:
            options = _inherited_settings(initial, options, listener) | options

        if options.get("variant") == "rand":
            if source is not None:
                listener.notice("The rand variant does not use --vectors.")
            source = None
        elif source is None and initial is None:
            source = self.teacher or _default_vectors(options.get("variant"), listener)
        setup = Setup(options, hardware, None, initial, listener)
        return setup if source is None else self._with_vectors(setup, os.fspath(source))

    def _with_vectors(self, setup: Setup, source: str) -> Setup:
        listener = self.listener
        vectors: Vectors
        if self.vectors is None and self.teacher:
            from sentcnn.teaching.teacher import input_vectors

            name, vectors = f"those of {source}", input_vectors(source, listener)
        else:
            name, vectors = source, open_vectors(source, listener)
        vectors = _at_wanted_size(vectors, setup.options, listener)
        listener.notice(f"Word vectors: {name}, of size {vectors.size}")
        options = {"variant": "non-static", "vector_size": vectors.size} | setup.options
        index = by_token(vectors, setup.known_settings["tokenizer"])
        return replace(setup, options=options, vectors=index)


def train_as_asked(
    setup: Setup, data: DataSet, teaching: "Teaching | None", best: BestSoFar | None = None
) -> Validation:
    if teaching is None:
        return train_model(setup, data, best or BestSoFar())
    from sentcnn.teaching.lesson import train_with_teacher

    return train_with_teacher(setup, data, best or BestSoFar(), teaching)


def by_token(vectors: Vectors, tokenizer: str) -> TokenIndex:
    return TokenIndex(vectors, tokenizer, TOKENIZERS[tokenizer], normalizes="folded" in tokenizer)


def _default_vectors(variant: str | None, listener: Listener) -> str | None:
    """The first of the default vectors that is cached. A `variant` other than None needs some."""
    cached = [name for name in DEFAULT_VECTORS if is_cached(name)]
    if cached or variant is not None:
        return (cached or DEFAULT_VECTORS)[0]
    listener.warning(
        "No word vectors, so the variant is rand. "
        "For English text, pretrained ones gain several points. Run: sentcnn fetch e5"
    )
    return None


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
    fixed["task"] = "classes" if model.task.has_labels else "scores"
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
