"""How well a model of scores does on scored rows, and whether it differs from another."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sentcnn.inference.explanation import Explanation, explain
from sentcnn.inference.metrics import score_measures, spearman, summarise_scores
from sentcnn.inference.predictor import Predictor
from sentcnn.jobs.evaluate.evaluation import MAX_MISTAKES
from sentcnn.model.task import parse_scores
from sentcnn.reading.examples import Examples
from sentcnn.training.checks import check_scores

RESAMPLES = 1000
MAX_RESAMPLED_ROWS = 5000


class Miss(NamedTuple):
    text: str
    true: float
    predicted: float
    explanation: Explanation


class ScoreEvaluation:
    """A model's `predicted` scores beside the `true` ones, each [rows]."""

    def __init__(self, predictor: Predictor, examples: Examples, threads: int = 1) -> None:
        check_scores(examples)
        self.predictor, self.examples, self.model = predictor, examples, predictor.model
        self.trained_on = int(self.model.was_trained_on(examples.texts).sum())
        self.true = parse_scores(examples.labels)
        parts = predictor.parts(predictor.encode(examples.texts))
        with ThreadPoolExecutor(threads) as pool:
            self.predicted = np.concatenate(list(pool.map(predictor.scores, parts)))
        self.held_out = summarise_scores(self.predicted, self.true)

    def summary(self) -> dict[str, Any]:
        """Those figures of `evaluate --json` that apply to scores."""
        return {
            "examples": len(self.examples),
            "trained_on": self.trained_on,
            **score_measures(self.predicted, self.true),
            "rmse": float(np.sqrt(np.square(self.predicted - self.true).mean())),
            "baseline_mae": self.held_out.baseline_mae,
            "mistakes": [
                {"text": miss.text, "true": miss.true, "predicted": miss.predicted}
                for miss in self.mistakes
            ],
        }

    @cached_property
    def mistakes(self) -> list[Miss]:
        """The rows with the largest errors, the worst first."""
        worst = np.argsort(-np.abs(self.predicted - self.true), kind="stable")[:MAX_MISTAKES]
        texts = [self.examples.texts[row] for row in worst]
        scores = self.true[worst].tolist(), self.predicted[worst].tolist()
        return list(map(Miss, texts, *scores, explain(self.predictor, texts)))

    def compare(self, other: "ScoreEvaluation") -> dict[str, Any]:
        """The `against` of `evaluate --json`, by a paired bootstrap of the Spearman difference."""

        def difference(rows: np.ndarray) -> float:
            true = self.true[rows]
            return spearman(self.predicted[rows], true) - spearman(other.predicted[rows], true)

        count, rng = len(self.true), np.random.default_rng(0)
        size, observed = min(count, MAX_RESAMPLED_ROWS), difference(np.arange(count))
        resampled = np.array([difference(rng.integers(count, size=size)) for _ in range(RESAMPLES)])
        # Resamples that are smaller than the rows vary more, by the root of the ratio.
        resampled = observed + (resampled - observed) * np.sqrt(size / count)
        beyond_zero = min((resampled <= 0).sum(), (resampled >= 0).sum())
        return {
            **score_measures(other.predicted, other.true),
            "trained_on": other.trained_on,
            "difference": observed,
            "interval": np.quantile(resampled, [0.025, 0.975]).tolist(),
            "p_value": min(1.0, 2 * (1 + int(beyond_zero)) / (1 + RESAMPLES)),
        }
