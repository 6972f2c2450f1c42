"""From what a user asks for and the training rows to the settings of a run.

`_table` shows what each kind of data gets. Going on from a model may change that, and the user's
own choice always wins. docs/training.md gives the reasons.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from sentcnn.core.engines import Hardware
from sentcnn.core.linear.term import LinearTerm
from sentcnn.core.model.model import Model
from sentcnn.core.model.task import Task
from sentcnn.core.settings import DEFAULT_RECIPE, RECIPES, Settings, flag_of
from sentcnn.core.text.passages import DOCUMENT_TOKENS
from sentcnn.core.text.tokenizers import TOKENIZERS
from sentcnn.core.training import continuation
from sentcnn.core.training.splits import MAX_DEV_ROWS
from sentcnn.errors import SentCNNError
from sentcnn.examples import Examples
from sentcnn.system.listener import QUIET, Listener

FEW_ROWS = 2000  # under this, a tenth of the rows is too few to choose anything by
EPOCH_SCALE = 1200  # over the root of the rows, since few rows need many passes
MANY_CLASSES = 10
LONG_SENTENCE = 30  # tokens
COMMON_WORDS = 20_000  # of the vectors. In their own language, these make most of any text.
MIN_COMMON_FRACTION = 0.8
MAX_NETWORK_WEIGHTS = 250_000_000  # training needs 28 bytes for each
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 200, 1000
_HOLD_OUT_SETTINGS = {"dev_fraction", "patience", "choose_by"}


class PretrainedVectors(Protocol):
    """Word vectors in numbered rows, which are found by the tokens of the run's tokenizer."""

    def find(self, tokens: list[str]) -> np.ndarray:
        """Each token's row, or -1."""

    def commonest(self, count: int, without: Collection[str] = ()) -> tuple[list[str], np.ndarray]:
        """The `count` commonest tokens outside `without`, and their rows."""

    def take(self, rows: np.ndarray) -> np.ndarray:
        """float32 [rows, D]"""


@dataclass(frozen=True)
class Setup:
    """What a training run is given, apart from its rows."""

    options: dict[str, Any]  # the settings that the user chose, or the vectors or a model fix
    hardware: Hardware
    vectors: PretrainedVectors | None = None
    initial_model: Model | None = None  # training goes on from its weights
    listener: Listener = QUIET

    @property
    def known_settings(self) -> dict[str, Any]:
        """The settings that do not depend on the rows."""
        recipe = self.options.get("recipe", DEFAULT_RECIPE)
        return RECIPES[recipe] | {"recipe": recipe} | self.options


@dataclass(frozen=True, kw_only=True)
class Plan(Setup):
    """A setup with its task, and a value for every setting."""

    task: Task
    settings: Settings
    is_update: bool = False  # the rows add to what the initial model knows, which must be kept
    has_good_vectors: bool = False  # pretrained ones that suit the language of the rows
    repeat: str = ""  # names a stage that trains again on nearly the same rows, such as a fold

    @property
    def audience(self) -> Listener:
        """Hears the notices and the epochs. A stage that repeats the work would say them twice."""
        return QUIET if self.repeat else self.listener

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


class _Data(NamedTuple):
    """What the table of settings goes by."""

    few_rows: bool
    many_classes: bool
    documents: bool
    scores: bool
    good_vectors: bool
    taught: bool
    free_shape: bool  # the user has not chosen the filters' widths


def _table(data: _Data, known: dict[str, Any]) -> list[tuple[bool, dict[str, Any]]]:
    """When each line applies, and its settings. A later line wins. `paper` takes none of them."""
    few_rows, many_classes, documents, scores, good_vectors, taught, free_shape = data
    recipe = known["recipe"]
    is_fast, plain_documents = recipe == "fast", documents and not taught
    return [
        # The paper's filters, in whole SIMD registers
        (True, {"widths": (3, 4, 5), "maps": 96, "dropout": 0.4, "word_dropout": 0.05}),
        (few_rows and free_shape, {"widths": (1, 2), "maps": 300}),
        (documents and taught and free_shape, {"widths": (1, 2, 3), "maps": 150}),
        (few_rows and many_classes, {"dropout": 0.6, "word_dropout": 0.15}),
        # Here the network alone would lose to a bag of words.
        (few_rows or documents or not good_vectors, {"ngrams": True}),
        (recipe == "default" and (scores or taught), {"ngrams": True}),
        (True, RECIPES[recipe]),
        # A squared error gives noisy gradients, which would also spoil good vectors.
        (scores, {"learning_rate": 2.0, "choose_by": "last"}),
        (scores and good_vectors and not taught, {"vector_rate": 0.25}),
        # A whole document is much evidence, but a student learns mostly from short crops.
        (plain_documents, {"batch_size": 8, "dropout": 0.2, "choose_by": "last"}),
        (plain_documents, {"learning_rate": 1.0 if scores else 4.0}),
        # Beside the linear term, a small network is as accurate on them, and quicker.
        (plain_documents and free_shape, {"widths": (1, 2), "maps": 64 if is_fast else 96}),
        # In a document one typo hides little, and may itself be the evidence.
        (documents, {"repair_typos": False}),
        # The loss would favour the large classes again.
        (known["class_weight"] == "balanced", {"choose_by": "score"}),
    ]


def make_plan(
    setup: Setup, task: Task, rows: Examples, *, has_dev: bool, is_taught: bool = False
) -> Plan:
    """Resolve every setting for training on `rows`. Refuses settings that cannot work."""
    known, initial = setup.known_settings, setup.initial_model
    tokens, length = _sample_tokens(known["tokenizer"], rows.texts)
    data = _Data(
        few_rows=len(rows) < FEW_ROWS,
        many_classes=len(task.labels) > MANY_CLASSES,
        documents=length >= DOCUMENT_TOKENS,
        scores=not task.has_labels,
        good_vectors=_has_good_vectors(setup, tokens),
        taught=is_taught,
        free_shape="widths" not in setup.options,
    )
    values = _schedule(setup, data, len(rows), length, has_dev) | known
    if known["recipe"] != "paper":
        for applies, line in _table(data, known):
            values |= line if applies else {}
    is_update = initial is not None and continuation.is_update(initial, rows)
    if initial:
        values |= continuation.settings_for(initial, task, rows, values, is_update)
    values |= setup.options
    if values["cross_validate"] and not has_dev:  # no one dev set is there to choose an epoch
        values |= {"choose_by": "last", "patience": 0}
    plan = Plan(
        **vars(setup),
        task=task,
        settings=Settings(**values),
        is_update=is_update,
        has_good_vectors=data.good_vectors,
    )
    _check_size(plan.settings, len(task.labels))
    _note_idle_settings(plan, has_dev)
    return plan


def _schedule(setup: Setup, data: _Data, rows: int, length: float, has_dev: bool) -> dict[str, Any]:
    """Whether to cross-validate, and the epochs, given a text's mean `length` in tokens."""
    known = setup.known_settings
    sentences_per_row = max(1, length / LONG_SENTENCE)  # the work and the evidence in a row
    wants_hold_out = has_dev or bool(setup.options.keys() & _HOLD_OUT_SETTINGS)
    is_cheap = rows * sentences_per_row < FEW_ROWS
    cross_validate = is_cheap and known["refit"] and known["anneal"] and not wants_hold_out
    if not (has_dev or known.get("cross_validate", cross_validate)):
        rows -= min(round(known["dev_fraction"] * rows), MAX_DEV_ROWS)
    divisor = 1.3 if data.documents else 1  # their small batches make more steps
    if known["recipe"] == "fast" and not data.many_classes:
        divisor *= 2 if data.documents else 3
    epochs = EPOCH_SCALE / divisor / math.sqrt(rows * sentences_per_row)
    return {"cross_validate": cross_validate, "epochs": max(2, round(epochs))}


def _sample_tokens(tokenizer: str, texts: Sequence[str]) -> tuple[list[str], float]:
    """The first tokens of a sample of the texts, and the mean number of tokens in a text."""
    starts = [text[:_SAMPLE_CHARACTERS] for text in texts[:: 1 + len(texts) // _SAMPLE_ROWS]]
    tokens = [token for start in starts for token in TOKENIZERS[tokenizer](start)]
    tokens_per_character = len(tokens) / max(1, sum(map(len, starts)))
    return tokens, tokens_per_character * sum(map(len, texts)) / len(texts)


def _has_good_vectors(setup: Setup, tokens: list[str]) -> bool:
    """Whether the run has pretrained vectors that suit the language of these `tokens`."""
    if setup.initial_model:
        return setup.options["variant"] != "rand"
    if setup.vectors is None:
        return False
    common = set(setup.vectors.commonest(COMMON_WORDS)[0])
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
