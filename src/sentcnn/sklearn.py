"""sentcnn as scikit-learn estimators."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from sentcnn.classifier import train
from sentcnn.errors import SentCNNError, import_extra
from sentcnn.files.sequences import as_labels, as_texts

import_extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets, type_of_target  # noqa: E402
from sklearn.utils.validation import check_is_fitted, column_or_1d  # noqa: E402

__all__ = ["SentCNNClassifier", "SentCNNRegressor"]

_Y_ADVICE = "Give one label for each text, or a matrix of 0 and 1 as MultiLabelBinarizer makes."


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """The parameters that the classifier and the regressor share."""

    # For pickles from before these were parameters
    teacher = teacher_texts = unlabelled = None

    def __init__(
        self,
        *,
        variant: str | None = None,
        vectors: str | os.PathLike[str] | None = None,
        teacher: str | os.PathLike[str] | None = None,
        unlabelled: Sequence[str] | None = None,
        teacher_texts: int | None = None,
        recipe: str | None = None,
        seed: int | None = None,
        tokenizer: str | None = None,
        widths: tuple[int, ...] | None = None,
        maps: int | None = None,
        activation: str | None = None,
        vector_size: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        dropout: float | None = None,
        max_norm: float | None = None,
        class_weight: str | None = None,
        epochs: int | None = None,
        patience: int | None = None,
        engine: str = "auto",
        device: str = "cpu",
        threads: int | None = None,
        settings: dict[str, Any] | None = None,
    ) -> None:
        for name, value in list(locals().items())[1:]:  # scikit-learn wants each kept as it is
            setattr(self, name, value)

    def _train(self, X: Iterable[str], y: Any, **arguments: Any) -> None:
        keywords = self.get_params(deep=False)
        others = keywords.pop("settings") or {}
        self.classifier_ = train(_texts(X), y, **arguments | keywords | others)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


class SentCNNRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Predicts a number for each raw text. Its parameters are those of `SentCNNClassifier`."""

    def fit(
        self,
        X: Iterable[str],
        y: Any,
        sample_weight: Iterable[float] | None = None,
        groups: Iterable[Any] | None = None,
    ) -> Self:
        """`y` has a score for each text."""
        y = column_or_1d(y, warn=True)
        self._train(X, y, task="scores", sample_weight=sample_weight, groups=groups)
        return self

    def predict(self, X: Iterable[str]) -> np.ndarray:
        """A number for every text, as scikit-learn expects: even one that the model cannot read."""
        check_is_fitted(self)
        predictor = self.classifier_._predictor
        logits = predictor.logits_of(as_texts(_texts(X)))
        return predictor.model.task.scores(logits).astype(np.float64)


class SentCNNClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Takes raw texts. Each parameter is the `sentcnn.train` keyword of its name, None leaves it to
    the recipe, and `settings` is a dict of any other keywords.

    After `fit`, `classifier_` is the `sentcnn.Classifier`.
    """

    def fit(
        self,
        X: Iterable[str],
        y: Any,
        sample_weight: Iterable[float] | None = None,
        groups: Iterable[Any] | None = None,
    ) -> Self:
        """`y` has a label for each text, or is a matrix of 0 and 1 for a multi-label task."""
        try:
            check_classification_targets(y)
            self._indicator = type_of_target(y) == "multilabel-indicator"
            y = y if self._indicator else column_or_1d(y, warn=True)
        except (TypeError, ValueError) as error:
            raise SentCNNError(f"{error} {_Y_ADVICE}") from error
        if self._indicator:
            y = (y.toarray() if hasattr(y, "toarray") else np.asarray(y)) != 0
            # scikit-learn takes a flat pair of classes for a binary task, so two columns are
            # described as its forests describe them: by the values of each.
            self.classes_ = np.array([[0, 1], [0, 1]]) if y.shape[1] == 2 else np.arange(y.shape[1])
        else:
            self.classes_ = np.unique(y)
            if any(len(labels) != 1 for labels in as_labels(self.classes_)):
                raise SentCNNError(f"y has lists of labels. {_Y_ADVICE}")
        self._train(X, y, task="classes", sample_weight=sample_weight, groups=groups)
        return self

    def predict_proba(self, X: Iterable[str]) -> np.ndarray:
        """[texts, classes], in the order of `classes_`."""
        check_is_fitted(self)
        found = self.classifier_.predict_proba(_texts(X))
        probabilities = np.zeros((len(found), len(self.classes_)))
        probabilities[:, self._columns(self.classifier_.labels)] = found
        if not self._indicator:  # float32's rounding would show in a float64 sum
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities

    def predict(self, X: Iterable[str]) -> np.ndarray:
        """Labels of the type that `fit` was given."""
        check_is_fitted(self)
        if not self._indicator:
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        answers = self.classifier_.predict(_texts(X))
        matrix = np.zeros((len(answers), len(self.classes_)), int)
        for row, answer in zip(matrix, answers, strict=True):
            row[self._columns([answer] if isinstance(answer, str) else answer or [])] = 1
        return matrix

    def _columns(self, labels: list[str]) -> list[int]:
        if self._indicator:
            return [int(label) for label in labels]
        column_of = {name: at for at, (name,) in enumerate(as_labels(self.classes_, labels))}
        return [column_of[label] for label in labels]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def _texts(X: Any) -> Iterable[str]:
    """A `ColumnTransformer` hands one column over as a table."""
    return np.asarray(X)[:, 0] if getattr(X, "shape", ())[1:] == (1,) else X
