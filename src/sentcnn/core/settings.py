"""The variants, the recipes and the settings. Each setting is also a flag."""

import math
import sys
from dataclasses import Field, dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from sentcnn.errors import SentCNNError

VARIANTS = ("rand", "static", "non-static", "multichannel")
RECIPE_NAMES = ("paper", "default", "best", "fast")
TASK_NAMES = ("classes", "scores")
ACTIVATIONS = ("relu", "tanh")
TOKENIZERS: tuple[str, ...] = ("folded-emoji", "folded", "unicode", "cased", "whitespace")
TOKENIZERS += ("paper", "paper-cased", "paper-unsplit")
ENGINES = ("auto", "native", "torch")
DEFAULT_VECTORS = ("word2vec", "e5")  # the first that is cached
DEFAULT_TEACHER_TEXTS = 100_000
DEFAULT_RECIPE = "default"
MAX_WIDTH = 64
MAX_COUNT = 10**15  # of a whole-number setting with no limit of its own

# These follow from the training rows, unless a recipe or the user sets them: see training/plan.py.
FROM_DATA = ("widths", "maps", "ngrams", "cross_validate", "dropout", "word_dropout", "epochs")

# How the recipes depart from the paper
_DEFAULT = {
    "tokenizer": "folded-emoji",
    "repair_typos": True,
    "word_range": 0.1,
    "filter_range": 0.02,
    "output_range": 0.1,
    "epsilon": 1e-7,
    "learning_rate": 6.0,
    "vector_rate": 2.5,
    "weight_decay": 0.001,
    "label_smoothing": 0.1,
    "patience": 0,
    "choose_by": "loss",
    "anneal": True,
    "refit": True,
    "int8_search": True,
}
_FAST = {
    "vector_size": 128,
    "widths": (1, 3),
    "maps": 96,
    "extra_words": 18_000,
    "vector_rate": 2.0,
    "dropout": 0.2,
    "word_dropout": 0.05,
    "choose_by": "last",
    "cross_validate": False,
}


def _setting(
    paper: Any, help: str, minimum: float = 0, maximum: float = math.inf, choices: Any = ()
) -> Any:
    """A number from `minimum` to `maximum`, or one of the `choices`."""
    return field(
        default=paper,
        metadata={"help": help, "minimum": minimum, "maximum": maximum, "choices": tuple(choices)},
    )


@dataclass(frozen=True)
class Settings:
    """The settings of one training run. The values here are the paper's."""

    variant: str = _setting(
        "rand", "What the word vectors start from, and whether they learn.", choices=VARIANTS
    )
    recipe: str = _setting(
        "paper", "Supplies each setting that is not given.", choices=RECIPE_NAMES
    )
    task: str = _setting(
        "classes", "Whether the labels are classes, or numbers to predict.", choices=TASK_NAMES
    )
    seed: int = _setting(0, "Fixes every random choice.", 0, 1e308)

    # The network
    tokenizer: str = _setting("unicode", "How text becomes tokens.", choices=TOKENIZERS)
    widths: tuple[int, ...] = _setting((3, 4, 5), "Filter widths, in tokens.", 1, MAX_WIDTH)
    maps: int = _setting(100, "Filters of each width.", 1, 4096)
    activation: str = _setting("relu", "The filters' nonlinearity.", choices=ACTIVATIONS)
    vector_size: int = _setting(300, "Size of the word vectors; larger ones are reduced.", 1, 4096)
    extra_words: int = _setting(
        100_000, "Common words from the vectors to keep beside the training words."
    )
    ngrams: bool = _setting(False, "Add a linear term over token and character n-grams.")
    repair_typos: bool = _setting(
        False, "Read an unknown word as a known one that is one edit away."
    )

    # Starting values are uniform between minus and plus these
    word_range: float = _setting(0.25, "Starting range of random word vectors.")
    filter_range: float = _setting(0.01, "Starting range of the filters.")
    output_range: float = _setting(0.0, "Starting range of the output weights.")

    # A step
    batch_size: int = _setting(50, "Rows in a step.", 1)
    learning_rate: float = _setting(1.0, "Multiplies Adadelta's step for the filters and output.")
    vector_rate: float = _setting(1.0, "Multiplies Adadelta's step for the word vectors.")
    rho: float = _setting(0.95, "Decay of Adadelta's running averages.", 0, 0.9999)
    epsilon: float = _setting(1e-6, "Adadelta's epsilon.", 1e-20)
    dropout: float = _setting(0.5, "Fraction of the features dropped.", 0, 0.99)
    max_norm: float = _setting(3.0, "Limit on the norm of a class's output weights; 0 for none.")
    weight_decay: float = _setting(0.0, "Fraction by which a step shrinks the filters.", 0, 0.5)
    word_dropout: float = _setting(0.0, "Fraction of the tokens made unknown.", 0, 0.99)
    label_smoothing: float = _setting(0.0, "Fraction of a target spread over all classes.", 0, 0.99)
    int8_search: bool = _setting(False, "Look for each filter's best window in 8-bit integers.")
    class_weight: str = _setting(
        "none", "balanced makes each class count the same.", choices=("none", "balanced")
    )

    # The run
    epochs: int = _setting(25, "Most passes over the rows.", 1)
    patience: int = _setting(
        6, "Stop after this many epochs without a better dev score; 0 never stops."
    )
    choose_by: str = _setting(
        "score",
        "Which epoch is kept: by its dev score, its dev loss, or the last.",
        choices=("score", "loss", "last"),
    )
    anneal: bool = _setting(False, "Lower the rates, weight decay and word dropout to zero.")
    dev_fraction: float = _setting(
        0.1, "Fraction of the rows held out when there is no --dev.", 0, 0.5
    )
    refit: bool = _setting(False, "Finish by also training on the rows that were held out.")
    cross_validate: bool = _setting(False, "Hold out every row in turn, in place of one dev set.")
    precision: float = _setting(
        0.0,
        "Leave doubtful texts unanswered, so that this fraction of answers is right.",
        0,
        0.9999,
    )

    @property
    def trains_vectors(self) -> bool:
        return self.variant != "static"

    @property
    def follows_paper(self) -> bool:
        """Whether to leave out the improvements that have no flag."""
        return self.recipe == "paper"


FIELDS = {each.name: each for each in fields(Settings)}
_PAPER = {name: each.default for name, each in FIELDS.items() if name != "recipe"}
_IMPROVED = {name: _PAPER[name] for name in _PAPER if name not in FROM_DATA} | _DEFAULT
# Each recipe's values. A setting that it lacks follows from the data.
RECIPES: dict[str, dict[str, Any]] = {
    "paper": _PAPER,
    "default": _IMPROVED,
    "best": _IMPROVED | {"ngrams": True},
    "fast": _IMPROVED | _FAST,
}


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def checked_settings(given: dict[str, Any]) -> dict[str, Any]:
    """Those of the `given` settings that are not None, each in its own type."""
    if unknown := sorted(given.keys() - FIELDS.keys()):
        raise TypeError(f"unknown setting {unknown[0]!r}; the settings are {', '.join(FIELDS)}")
    return {
        name: checked(FIELDS[name], value) for name, value in given.items() if value is not None
    }


def checked(setting: Field, value: Any) -> Any:
    """`value` as the setting's own type, if it is allowed."""
    minimum, maximum, names = (setting.metadata[key] for key in ("minimum", "maximum", "choices"))
    if names or setting.type is bool:
        if value not in (allowed := names or (True, False)):
            raise SentCNNError(
                f"{setting.name} must be one of {', '.join(map(str, allowed))}, not {value!r}"
            )
        return allowed[allowed.index(value)]
    several = setting.name == "widths"
    numbers = list(value) if several and isinstance(value, list | tuple) else [value]
    kind, plain = (Real, float) if setting.type is float else (Integral, int)
    limit = maximum if maximum < math.inf else sys.float_info.max if plain is float else MAX_COUNT
    if not numbers or not all(isinstance(n, kind) and minimum <= n <= limit for n in numbers):
        noun = "a number" if plain is float else "whole numbers" if several else "a whole number"
        span = (
            f"from {minimum:g} to {limit:g}"
            if limit < sys.float_info.max
            else f"of {minimum:g} or more"
        )
        raise SentCNNError(f"{setting.name} must be {noun} {span}, not {value!r:.40}")
    return tuple(map(plain, numbers)) if several else plain(value)
