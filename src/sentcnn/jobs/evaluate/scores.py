"""How well a model of scores does on scored rows, and where it is furthest out."""

from typing import Self

import numpy as np

from sentcnn.core.inference.explanation import Explanation, explain
from sentcnn.core.inference.metrics import drift_warning, pick, summarise_scores
from sentcnn.core.inference.predictor import Predictor
from sentcnn.core.model.task import parse_scores
from sentcnn.core.training.checks import check_scores
from sentcnn.errors import SentCNNError
from sentcnn.examples import Examples
from sentcnn.jobs.evaluate.comparison import paired_bootstrap
from sentcnn.jobs.evaluate.evaluation import MAX_MISTAKES, Evaluation, Figures


class ScoreEvaluation(Evaluation):
    """`predicted` and `true` are each [rows]. A row that the model cannot read is predicted as
    NaN, and `scored` lists the others."""

    def __init__(self, predictor: Predictor, examples: Examples, threads: int) -> None:
        check_scores(examples)
        super().__init__(predictor, examples, threads)
        self.true = parse_scores(examples.labels)
        self.predicted = np.concatenate([each.scores for each in self._in_threads(predictor.rate)])
        self.scored = np.flatnonzero(~np.isnan(self.predicted))
        if not len(self.scored):
            raise SentCNNError(
                "the model can read none of these texts. Check the column and the language."
            )
        self.scores = summarise_scores(self.predicted, examples)
        self.drift = drift_warning(self.model, examples, self._reading, None)
        self._errors = np.abs(self.predicted - self.true)[self.scored]
        self._worst = self.scored[np.argsort(-self._errors, kind="stable")[:MAX_MISTAKES]]

    @property
    def is_circular(self) -> bool:
        """Whether the true scores are the model's own. Only the ends of its range are ever hit."""
        return len(np.unique(self.true)) > 2 and bool(self._errors.max() < 1e-4 * np.ptp(self.true))

    def _more_figures(self) -> Figures:
        texts, true, predicted = self.examples.texts, self.true.tolist(), self.predicted.tolist()
        rmse = float(np.sqrt(np.square(self._errors).mean()))
        return {
            "no_class": None,
            "rmse": rmse if self.examples.has_true_labels else None,
            "mistakes": [
                {"text": texts[row], "true": true[row], "predicted": predicted[row]}
                for row in self._worst
            ],
        }

    def explanations(self) -> list[Explanation]:
        return explain(self.predictor, [self.examples.texts[row] for row in self._worst])

    def compare(self, other: Self) -> Figures:
        both = np.intersect1d(self.scored, other.scored)
        if not len(both):
            raise SentCNNError("no text can be read by both models. Leave out --against.")
        others = summarise_scores(other.predicted[both], other.examples.take(both))
        return {
            **pick(vars(others), "spearman", "mae", "agreement"),
            "trained_on": other.trained_on,
            **paired_bootstrap(self.predicted[both], other.predicted[both], self.true[both]),
        }
