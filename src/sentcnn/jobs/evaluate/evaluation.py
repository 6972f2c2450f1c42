"""What the evaluations of labels and of scores have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any, Self, TypeVar

from sentcnn.core.inference.explanation import Explanation
from sentcnn.core.inference.predictor import Predictor, Reading
from sentcnn.core.model.record import HeldOutScores
from sentcnn.examples import Examples

_Answers = TypeVar("_Answers")
Figures = dict[str, Any]  # what `evaluate --json` prints, or a part of it

MAX_MISTAKES = 50
# Every summary has all of these. One that does not apply to the task is None.
KEYS = (
    *("examples", "trained_on", "accuracy", "agreement", "accuracy_interval", "majority"),
    *("accuracy_in_classes", "macro_f1", "micro_f1", "precision_target", "meets_target"),
    *("calibration_error", "threshold", "coverage", "precision", "no_class", "thresholds"),
    *("per_label", "answered_per_label", "confusion", "spearman", "mae", "rmse", "baseline_mae"),
    *("unreadable", "mistakes", "cuts", "against"),
)


class Evaluation(ABC):
    """A model's answers to labelled rows, beside the truth."""

    scores: HeldOutScores  # the figures that `train --test` gives too
    drift: str | None  # a warning that the texts are unlike those of training

    def __init__(self, predictor: Predictor, examples: Examples, threads: int) -> None:
        self.predictor, self.examples, self.model = predictor, examples, predictor.model
        self.trained_on = int(self.model.was_trained_on(examples.texts).sum())
        self._reading = predictor.read(examples.texts)
        self._threads = threads

    def summary(self) -> Figures:
        figures = asdict(self.scores) | {"trained_on": self.trained_on} | self._more_figures()
        return {key: figures.get(key) for key in KEYS}

    @abstractmethod
    def _more_figures(self) -> Figures: ...

    @abstractmethod
    def explanations(self) -> list[Explanation]:
        """One for each of the summary's `mistakes`."""

    @abstractmethod
    def compare(self, other: Self) -> Figures:
        """The summary's `against`, for another model's evaluation on the same rows."""

    def _in_threads(self, answer: Callable[[Reading], _Answers]) -> list[_Answers]:
        """The answers for each thread's run of the texts."""
        texts = self.examples.texts
        size = math.ceil(len(texts) / self._threads)
        runs = (texts[first : first + size] for first in range(0, len(texts), size))
        with ThreadPoolExecutor(self._threads) as pool:
            return list(pool.map(lambda run: answer(self.predictor.read(run)), runs))
