"""How well a model of scores does on scored rows, and whether it differs from another."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sentcnn.core.inference.explanation import Explanation, explain
from sentcnn.core.inference.metrics import drift_warning, score_measures, spearman, summarise_scores
from sentcnn.core.inference.predictor import Predictor
from sentcnn.core.model.task import parse_scores
from sentcnn.core.training.checks import check_scores
from sentcnn.errors import SentCNNError
from sentcnn.examples import Examples
from sentcnn.jobs.evaluate.evaluation import MAX_MISTAKES, in_threads

RESAMPLES = 1000
MAX_RESAMPLED_ROWS = 5000


class Miss(NamedTuple):
    text: str
    true: float
    predicted: float
    explanation: Explanation


class ScoreEvaluation:
    """A model's `predicted` scores beside the `true` ones, each [rows].

    The rows that it cannot read are predicted as NaN, and `scored` lists the others.
    """

    def __init__(self, predictor: Predictor, examples: Examples, threads: int = 1) -> None:
        check_scores(examples)
        self.predictor, self.examples, self.model = predictor, examples, predictor.model
        self.trained_on = int(self.model.was_trained_on(examples.texts).sum())
        self.true = parse_scores(examples.labels)
        self.drift = drift_warning(self.model, examples, predictor.read(examples.texts), None)
        ratings = in_threads(predictor.rate, predictor, examples.texts, threads)
        self.predicted = np.concatenate([rating.scores for rating in ratings])
        self.scored = np.flatnonzero(~np.isnan(self.predicted))
        if not len(self.scored):
            raise SentCNNError(
                "the model can read none of these texts. Check the column and the language."
            )
        self.held_out = summarise_scores(self.predicted, self.true)

    @property
    def is_circular(self) -> bool:
        """Whether the true scores are the model's own. Only the ends of its range are ever hit."""
        errors = np.abs(self.predicted - self.true)[self.scored]
        return len(np.unique(self.true)) > 2 and bool(errors.max() < 1e-4 * np.ptp(self.true))

    def summary(self) -> dict[str, Any]:
        """Those figures of `evaluate --json` that apply to scores."""
        return {
            "examples": len(self.examples),
            "trained_on": self.trained_on,
            "unreadable": self.held_out.unreadable,
            "spearman": self.held_out.spearman,
            "mae": self.held_out.mae,
            "rmse": float(np.sqrt(np.nanmean(np.square(self.predicted - self.true)))),
            "baseline_mae": self.held_out.baseline_mae,
            "mistakes": [
                {"text": miss.text, "true": miss.true, "predicted": miss.predicted}
                for miss in self.mistakes
            ],
        }

    @cached_property
    def mistakes(self) -> list[Miss]:
        """The rows with the largest errors, the worst first."""
        errors = np.abs(self.predicted - self.true)[self.scored]
        worst = self.scored[np.argsort(-errors, kind="stable")[:MAX_MISTAKES]]
        texts = [self.examples.texts[row] for row in worst]
        scores = self.true[worst].tolist(), self.predicted[worst].tolist()
        return list(map(Miss, texts, *scores, explain(self.predictor, texts)))

    def compare(self, other: "ScoreEvaluation") -> dict[str, Any]:
        """The `against` of `evaluate --json`, by a paired bootstrap of the Spearman difference.

        It is of the rows that both models score.
        """
        both = np.intersect1d(self.scored, other.scored)
        if not len(both):
            raise SentCNNError("no text can be read by both models. Leave out --against.")

        def difference(rows: np.ndarray) -> float:
            true = self.true[rows]
            return spearman(self.predicted[rows], true) - spearman(other.predicted[rows], true)

        count, rng = len(both), np.random.default_rng(0)
        size, observed = min(count, MAX_RESAMPLED_ROWS), difference(both)
        resampled = np.array([difference(rng.choice(both, size)) for _ in range(RESAMPLES)])
        # Resamples that are smaller than the rows vary more, by the root of the ratio.
        resampled = observed + (resampled - observed) * np.sqrt(size / count)
        beyond_zero = min((resampled <= 0).sum(), (resampled >= 0).sum())
        return {
            **score_measures(other.predicted[both], other.true[both]),
            "trained_on": other.trained_on,
            "difference": observed,
            "interval": np.quantile(resampled, [0.025, 0.975]).tolist(),
            "p_value": min(1.0, 2 * (1 + int(beyond_zero)) / (1 + RESAMPLES)),
        }
