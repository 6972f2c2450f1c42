"""From what a user asks for and the training rows to the settings of a run.

A setting is the user's choice, else what going on from a model needs, else the recipe's, else one
that suits the rows. docs/training.md gives the reasons.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sentcnn.core.engines import Hardware
from sentcnn.core.linear.term import LinearTerm
from sentcnn.core.model.model import Model
from sentcnn.core.model.task import Scores, Task
from sentcnn.core.settings import DEFAULT_RECIPE, RECIPES, Settings, flag_of
from sentcnn.core.text.passages import DOCUMENT_TOKENS
from sentcnn.core.text.tokenizers import TOKENIZERS
from sentcnn.core.training import continuation
from sentcnn.core.training.splits import MAX_DEV_ROWS
from sentcnn.errors import SentCNNError
from sentcnn.examples import Examples
from sentcnn.resources.derived import TokenIndex
from sentcnn.resources.vectors import Vectors
from sentcnn.system.listener import QUIET, Listener

FEW_ROWS = 2000  # under this, a tenth of the rows is too few to choose anything by
NARROW_SHAPE = {"widths": (1, 2), "maps": 300}
USUAL_SHAPE = {"widths": Settings.widths, "maps": 96}  # the paper's, in whole SIMD registers
USUAL_DROPOUT = {"dropout": 0.4, "word_dropout": 0.05}
HEAVY_DROPOUT = {"dropout": 0.6, "word_dropout": 0.15}  # for a handful of rows a class
EPOCH_SCALE = 1200  # over the root of the rows, since few rows need many passes
MANY_CLASSES = 10
LONG_SENTENCE = 30  # tokens
# A squared error gives noisier gradients than a cross-entropy, and so does a whole document.
SCORE_TRAINING = {"learning_rate": 2.0, "choose_by": "last"}
SCORE_VECTOR_RATE = 0.25  # at the usual rate, good vectors are spoilt by the noise in the scores
DOCUMENT_TRAINING = {"learning_rate": 1.0, "batch_size": 8, "choose_by": "last"}
DOCUMENT_SHAPE = {"widths": (1, 2, 3), "maps": 150}
COMMON_WORDS = 20_000  # of the vectors. In their own language, these make most of any text.
MIN_COMMON_FRACTION = 0.8
MAX_NETWORK_WEIGHTS = 250_000_000  # training needs 28 bytes for each
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 200, 1000
_HOLD_OUT_SETTINGS = {"dev_fraction", "patience", "choose_by"}


@dataclass(frozen=True, kw_only=True)
class Job:
    """What a training run is given, apart from its rows."""

    options: dict[str, Any]  # the settings that the user chose, or the vectors or a model fix
    hardware: Hardware
    vectors: Vectors | None = None
    initial_model: Model | None = None  # training goes on from its weights
    listener: Listener = QUIET

    @property
    def known_settings(self) -> dict[str, Any]:
        """The settings that do not depend on the rows."""
        recipe = self.options.get("recipe", DEFAULT_RECIPE)
        return RECIPES[recipe] | {"recipe": recipe} | self.options

    def with_options(self, **options: Any) -> Self:
        return replace(self, options=self.options | options)

    def token_index(self) -> TokenIndex:
        """Finds the vectors' row for each token."""
        assert self.vectors is not None
        name = self.known_settings["tokenizer"]
        return TokenIndex(self.vectors, name, TOKENIZERS[name], normalizes="folded" in name)

    def stage(self, start: float, stop: float, name: str = "") -> Self:
        """The same job, with its progress shown between two fractions of this one's."""
        return replace(self, listener=_Stage(self.listener, start, stop, name))


@dataclass(frozen=True, kw_only=True)
class Plan(Job):
    """A job with its task, and a value for every setting."""

    task: Task
    settings: Settings
    is_update: bool = False  # the rows add to what the initial model knows, which must be kept
    has_good_vectors: bool = False  # pretrained ones that suit the language of the rows

    @property
    def kept_linear_term(self) -> LinearTerm | None:
        """The initial model's term, which an update's rows could not teach again."""
        return self.initial_model.linear if self.initial_model and self.is_update else None

    def with_settings(self, **changes: Any) -> "Plan":
        return replace(self, settings=replace(self.settings, **changes))

    def with_defaults(self, **changes: Any) -> "Plan":
        """Change those of the settings that the user did not choose."""
        return self.with_settings(**{name: changes[name] for name in changes - self.options.keys()})

    def rng(self, purpose: str) -> np.random.Generator:
        """A stream for each purpose, so variants share splits, starting values and batches."""
        return np.random.default_rng([self.settings.seed, *purpose.encode()])


def make_plan(job: Job, task: Task, rows: Examples, *, has_dev: bool, is_taught: bool) -> Plan:
    """Resolve every setting for training on `rows`. Refuses settings that cannot work."""
    known, initial = job.known_settings, job.initial_model
    tokens, length = _sample_tokens(known["tokenizer"], rows.texts)
    has_good_vectors = _has_good_vectors(job, tokens)
    values = _from_data(job, task, len(rows), length, has_good_vectors, has_dev) | known
    is_scores = isinstance(task, Scores)
    if known["recipe"] == "default" and (is_taught or is_scores):  # where it always gains
        values["ngrams"] = True
    if known["recipe"] != "paper" and is_scores:
        values |= SCORE_TRAINING
        if has_good_vectors and not is_taught:  # a student has many more texts to learn from
            values["vector_rate"] = SCORE_VECTOR_RATE
    if known["recipe"] != "paper" and length >= DOCUMENT_TOKENS:
        values["repair_typos"] = False  # one typo hides little, and may itself be the evidence
        if not is_taught:  # a student learns mostly from short crops
            values |= DOCUMENT_TRAINING
    if known["class_weight"] == "balanced":  # the loss would favour the large classes again
        values["choose_by"] = "score"
    is_update = initial is not None and continuation.is_update(initial, rows)
    if initial:
        values |= continuation.settings_for(initial, task, rows, values, is_update)
    values |= job.options
    if values["cross_validate"] and not has_dev:  # no one dev set is there to choose an epoch
        values |= {"choose_by": "last", "patience": 0}
    settings = Settings(**values)
    plan = Plan(
        **vars(job),
        task=task,
        settings=settings,
        is_update=is_update,
        has_good_vectors=has_good_vectors,
    )
    _check_size(settings, len(task.labels))
    _note_idle_settings(plan, has_dev)
    return plan


def _from_data(
    job: Job, task: Task, rows: int, length: float, has_good_vectors: bool, has_dev: bool
) -> dict[str, Any]:
    """A value for each of FROM_DATA, given a text's mean `length` in tokens."""
    known, few_rows = job.known_settings, rows < FEW_ROWS
    is_documents = length >= DOCUMENT_TOKENS
    sentences_per_row = max(1, length / LONG_SENTENCE)  # the work and the evidence in a row
    many_classes = len(task.labels) > MANY_CLASSES
    wants_hold_out = has_dev or bool(job.options.keys() & _HOLD_OUT_SETTINGS)
    is_cheap = rows * sentences_per_row < FEW_ROWS
    cross_validate = is_cheap and known["refit"] and known["anneal"] and not wants_hold_out

    training_rows = rows
    if not (has_dev or known.get("cross_validate", cross_validate)):
        training_rows -= min(round(known["dev_fraction"] * rows), MAX_DEV_ROWS)
    epoch_divisor = 1.3 if is_documents else 1  # their small batches make more steps
    if known["recipe"] == "fast" and not many_classes:
        epoch_divisor *= 2 if is_documents else 3
    epochs = EPOCH_SCALE / epoch_divisor / math.sqrt(training_rows * sentences_per_row)
    shape = DOCUMENT_SHAPE if is_documents else NARROW_SHAPE if few_rows else USUAL_SHAPE
    return {
        "cross_validate": cross_validate,
        "epochs": max(2, round(epochs)),
        "ngrams": few_rows or is_documents or not has_good_vectors,
        **(USUAL_SHAPE if "widths" in job.options else shape),
        **(HEAVY_DROPOUT if few_rows and many_classes else USUAL_DROPOUT),
    }


def _sample_tokens(tokenizer: str, texts: Sequence[str]) -> tuple[list[str], float]:
    """The first tokens of a sample of the texts, and the mean number of tokens in a text."""
    starts = [text[:_SAMPLE_CHARACTERS] for text in texts[:: 1 + len(texts) // _SAMPLE_ROWS]]
    tokens = [token for start in starts for token in TOKENIZERS[tokenizer](start)]
    tokens_per_character = len(tokens) / max(1, sum(map(len, starts)))
    return tokens, tokens_per_character * sum(map(len, texts)) / len(texts)


def _has_good_vectors(job: Job, tokens: list[str]) -> bool:
    """Whether the run has pretrained vectors that suit the language of these `tokens`."""
    if job.initial_model:
        return job.options["variant"] != "rand"
    if job.vectors is None:
        return False
    common = set(job.token_index().commonest(COMMON_WORDS)[0])
    words = [token for token in tokens if token[0].isalpha()]
    return sum(word in common for word in words) >= MIN_COMMON_FRACTION * len(words)


def _check_size(settings: Settings, classes: int) -> None:
    per_map = sum(settings.widths) * settings.vector_size + len(settings.widths) * classes
    if settings.maps * per_map > MAX_NETWORK_WEIGHTS:
        raise SentCNNError(
            f"the network would have {settings.maps * per_map:,} weights, over the limit of "
            f"{MAX_NETWORK_WEIGHTS:,}. Lower --maps, --widths or --vector-size."
        )


def _note_idle_settings(plan: Plan, has_dev: bool) -> None:
    """Say so where a setting that the user chose can have no effect."""
    settings, goes_on = plan.settings, plan.initial_model is not None
    has_folds = settings.cross_validate and not has_dev
    lacks_dev = not (has_dev or has_folds or settings.dev_fraction)
    for names, is_idle, reason in (
        (["filter_range"], goes_on, "with --init"),
        (["extra_words"], plan.vectors is None and not goes_on, "without word vectors"),
        (["vector_rate"], not settings.trains_vectors, "on the static variant"),
        (["int8_search"], plan.hardware.engine == "torch", "on the torch engine"),
        (["cross_validate", "dev_fraction", "refit"], has_dev, "with --dev"),
        (sorted(_HOLD_OUT_SETTINGS), has_folds, "with --cross-validate"),
        (["choose_by", "patience", "refit"], lacks_dev, "without dev rows"),
    ):
        for name in names:
            if is_idle and plan.options.get(name):
                plan.listener.notice(f"{flag_of(name)} has no effect {reason}.")


class _Stage(Listener):
    """Maps a stage's progress onto a part of its parent's.

    A stage with a name repeats earlier work on other rows, so its notices and epochs are dropped.
    """

    STEPS = 1_000_000

    def __init__(self, parent: Listener, start: float, stop: float, name: str) -> None:
        self._parent, self._start, self._stop, self._name = parent, start, stop, name

    def progress(self, task: str, done: int, total: int, *, in_bytes: bool = False) -> None:
        fraction = self._start + (self._stop - self._start) * done / total
        self._parent.progress(self._name or task, round(fraction * self.STEPS), self.STEPS)

    def notice(self, message: str) -> None:
        if not self._name:
            self._parent.notice(message)

    def warning(self, message: str) -> None:
        if not self._name:
            self._parent.warning(message)

    def epoch(self, record: dict[str, Any], measure: str | None) -> None:
        if not self._name:
            self._parent.epoch(record, measure)
