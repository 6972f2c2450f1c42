"""Setting a trained model's linear weight, temperature and thresholds from dev rows."""

from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from sentcnn.core.inference import metrics
from sentcnn.core.inference.decision import DecisionRule
from sentcnn.core.inference.predictor import Predictor
from sentcnn.core.model.model import Model
from sentcnn.core.text.familiarity import Familiarity, WordCounts
from sentcnn.core.text.passages import DOCUMENT_TOKENS
from sentcnn.core.training.dev import MAX_DEV_LOGITS, DevSet, Fold, Validation
from sentcnn.core.training.plan import Plan
from sentcnn.core.training.splits import Split
from sentcnn.core.training.thresholds import (
    MARGIN_DEVIATIONS,
    best_label_thresholds,
    best_shared_threshold,
    thresholds_for_precision,
)
from sentcnn.errors import SentCNNError
from sentcnn.examples import HOW_TO_CHECK, Examples

MIN_ROWS_TO_RECALIBRATE = 500  # dev rows; with fewer, an initial model's calibration is the better
RATIO_PRIOR = 2.0  # in summed loss, against either part alone
_SAMPLE_ROWS = 2000
# The linear term's spread of logits, over the network's
_LINEAR_RATIOS = (0, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1, 1.4, 2, 3, 5, 10)


def check_precision_target(plan: Plan, splits: list[Split]) -> None:
    """Refuse a precision that neither dev rows nor an initial model can give a threshold for."""
    if plan.settings.precision and not all(split.dev.has_true_labels for split in splits):
        raise SentCNNError(
            f"--precision needs rows that a person checked, and there are too few. {HOW_TO_CHECK} "
            "Or give a person's rows as --dev."
        )
    has_dev = any(split.is_independent.any() for split in splits)
    if plan.settings.precision and not has_dev and not _inherits_thresholds(plan):
        raise SentCNNError(
            "--precision needs dev rows that are unlike the training rows, and there are none. "
            "Leave out --dev-fraction 0, or give other rows with --dev."
        )


def calibrate(plan: Plan, model: Model, folds: list[Fold], rows: Examples) -> Validation:
    """The model as it best suits the folds' dev rows, with their scores in its record.

    `rows` are all the labelled rows.
    """
    record = replace(model.record, examples=len(rows))
    model = replace(model, record=record, always_answers=always_answers(plan, folds, rows))
    if plan.initial_model and _inherits_calibration(plan, folds):
        model = replace(model, familiarity=plan.initial_model.familiarity)
        if folds:
            return Calibrator(plan, folds).keeping_initial(model)
        return _without_dev_rows(_with_initial_calibration(plan, model), rows.texts)
    if not folds:
        return _without_dev_rows(_with_usual_linear_weight(plan, model, rows.texts), rows.texts)
    calibrator = Calibrator(plan, folds)
    if model.linear:
        model = replace(model, linear_weight=calibrator.best_linear_weight())
    return calibrator.afresh(model)


class Calibrator:
    """Calibrates a model by what was predicted for the dev rows of one fold or more."""

    def __init__(self, plan: Plan, folds: list[Fold]) -> None:
        self._plan, self._folds = plan, folds
        self._dev = DevSet.concatenate([fold.dev for fold in folds], plan)
        self._counts = WordCounts.concatenate([fold.counts for fold in folds])
        self._network = np.concatenate([fold.network_logits for fold in folds])
        self._linear = np.concatenate([fold.linear_logits for fold in folds])

    def best_linear_weight(self) -> float:
        """The weight of the linear term's logits beside the network's that gives the least loss."""
        usual = _usual_ratio(self._counts.tokens)
        even = _spread(self._network) / _spread(self._linear)

        def loss(ratio: float) -> float:
            # A few dev rows would choose an extreme by chance, so the usual ratio has a head start.
            prior = RATIO_PRIOR * ((ratio - usual) / (ratio + usual)) ** 2
            return self._dev.calibrated_loss(self._network + ratio * even * self._linear) + prior

        return min(_LINEAR_RATIOS, key=loss) * even

    def afresh(self, model: Model) -> Validation:
        """The temperature and the thresholds are those of the dev rows."""
        temperature = self._dev.best_temperature(self._logits(replace(model, temperature=1.0)))
        found, warning, is_reached = self._with_thresholds(replace(model, temperature=temperature))
        if not is_reached and _inherits_thresholds(self._plan):
            # Rows that cannot show the target must not loosen a model that had it.
            return self.keeping_initial(model)._replace(warning=warning)
        return self._scored(found, warning)

    def keeping_initial(self, model: Model) -> Validation:
        """The initial model's calibration stays, and the dev rows can only raise its thresholds."""
        model = _with_initial_calibration(self._plan, model)
        has_thresholds = _inherits_thresholds(self._plan)
        if has_thresholds and self._meets_target(model):
            return self._scored(model, "")
        found, warning, _ = self._with_thresholds(model)
        if has_thresholds:
            found = _with_higher_thresholds(found, model)
        return self._scored(found, warning)

    def _logits(self, model: Model) -> np.ndarray:
        """[dev rows, C], with the model's linear weight and temperature."""
        return (self._network + model.linear_weight * self._linear) / model.temperature

    def _answers(self, model: Model) -> metrics.Tally:
        decision = DecisionRule.of(model).apply(model.task.link(self._logits(model)))
        return metrics.Tally.of(decision.answers, self._dev.truth)

    def _meets_target(self, model: Model) -> bool:
        """Whether the dev rows are consistent with the precision target, if there is one."""
        if not self._plan.settings.precision:
            return True
        precision, answers = self._answers(model).precision_without(model.task.is_catch_all)
        if precision is None:
            return True
        _, upper_bound = metrics.wilson_interval(precision, answers, MARGIN_DEVIATIONS)
        return bool(upper_bound >= self._plan.settings.precision)

    def _with_thresholds(self, model: Model) -> tuple[Model, str, bool]:
        """The model, any warning, and whether its answers together reach any precision target."""
        task, settings, dev = model.task, self._plan.settings, self._dev
        probabilities = task.link(self._logits(model))
        if precision := settings.precision:
            rows = np.flatnonzero(dev.is_independent)  # copies would make the margin look narrow
            truth = dev.truth.take(rows)
            shared, own, is_reached, warning = thresholds_for_precision(
                task, probabilities[rows], truth, precision
            )
            return replace(model, threshold=shared, label_thresholds=own), warning, is_reached
        if task.multi_label:
            shared, own = best_shared_threshold(probabilities, dev.truth, dev.measure), None
            if not settings.follows_paper:
                own = best_label_thresholds(probabilities, dev.truth, shared)
            model = replace(model, threshold=shared, label_thresholds=own)
        return model, "", True

    def _scored(self, model: Model, warning: str) -> Validation:
        """A calibrated `model`, with what the dev rows are like and how it does on them."""
        plan, folds, dev, logits = self._plan, self._folds, self._dev, self._logits(model)
        probabilities = plan.task.link(logits)
        coverage = self._answers(model).coverage if plan.settings.precision else None
        confidences = probabilities.max(axis=1) if plan.task.has_labels else None
        familiarity = model.familiarity or Familiarity.of(self._counts, confidences, coverage)
        linear = model.linear if model.linear_weight else None
        model = replace(model, familiarity=familiarity, linear=linear)

        rows = folds[0].split.dev
        if len(folds) == 1 and len(dev.examples) < len(rows):  # a sample chose, but all are scored
            scores = metrics.score(Predictor(model, plan.hardware.engine), rows)
        elif plan.task.has_labels:
            is_readable = familiarity.is_readable(self._counts)
            decision = DecisionRule.of(model).apply(probabilities, is_readable)
            scores = metrics.Marking(plan.task, decision, dev.examples).scores()
        else:
            scores = metrics.summarise_scores(plan.task.scores(logits), dev.examples)
        record = replace(model.record, measure=dev.measure, dev=scores)
        if len(folds) > 1:
            record = replace(record, folds=len(folds), refitted=True, epochs=_epochs(model, folds))
        return Validation(replace(model, record=record), folds, dev, logits, warning)


def _without_dev_rows(model: Model, texts: list[str]) -> Validation:
    """The training `texts` stand in for the dev rows, to tell which texts are readable."""
    if not model.familiarity:
        encoded = model.vocabulary.encode_with_repairs(_sample(texts, model))
        familiarity = Familiarity.of(model.word_counter.count(encoded), None)
        model = replace(model, familiarity=familiarity._replace(rows=0))
    linear = model.linear if model.linear_weight else None
    return Validation(replace(model, linear=linear), [], None, np.zeros((0, len(model.labels))))


def always_answers(plan: Plan, folds: list[Fold], rows: Examples) -> bool:
    """Whether no row of a multi-label model lacks a label, so that no answer should."""
    initial = plan.initial_model
    if plan.is_update and initial and initial.task.multi_label and not initial.always_answers:
        return False
    labels = [*rows.labels, *(row for fold in folds for row in fold.split.dev.labels)]
    is_free = not (plan.settings.precision or plan.settings.follows_paper)
    return plan.task.multi_label and is_free and bool(labels) and all(labels)


def _epochs(model: Model, folds: list[Fold]) -> list[dict[str, Any]]:
    """The model's own epochs, each with the folds' mean dev scores."""
    keys = [f"dev_{name}" for name in (*metrics.MEASURES, "loss")]
    names = [key for key in keys if folds[0].epochs[0][key] is not None]
    return [
        epoch | {name: fmean(fold.epochs[number][name] for fold in folds) for name in names}
        for number, epoch in enumerate(model.record.epochs)
    ]


def _usual_ratio(lengths: np.ndarray) -> float:
    """In documents the linear term is the stronger part, since it counts every word."""
    return 2.0 if lengths.mean() >= DOCUMENT_TOKENS else 1.0


def _with_usual_linear_weight(plan: Plan, model: Model, texts: list[str]) -> Model:
    """With no dev rows to weigh them, the linear term and the network get their usual say."""
    if not model.linear:
        return model
    predictor = Predictor(model, plan.hardware.engine)
    tokens = predictor.encode(_sample(texts, model))
    weight = _spread(predictor.logits(tokens)) / _spread(predictor.linear_logits(tokens))
    ratio = _usual_ratio(tokens.lengths)
    return replace(model, linear_weight=ratio * weight, temperature=1 + ratio)  # a weighted mean


def _spread(logits: np.ndarray) -> float:
    """The standard deviation among a row's logits, or among the rows if each has only one."""
    centre = logits.mean(axis=1, keepdims=True) if logits.shape[1] > 1 else 0
    return max(1e-6, float((logits - centre).std()))


def _sample(texts: list[str], model: Model) -> list[str]:
    max_rows = min(_SAMPLE_ROWS, MAX_DEV_LOGITS // len(model.labels))
    return texts[:: 1 + len(texts) // max_rows]


def _inherits_calibration(plan: Plan, folds: list[Fold]) -> bool:
    """Whether an initial model's calibration is better than one from these dev rows would be."""
    initial = plan.initial_model
    if initial is None or initial.task.name != plan.task.name:
        return False
    rows = [row for fold in folds for row in fold.split.dev.labels]
    lacks_labels = 2 * len(set().union(*rows)) <= len(plan.task.known_labels)
    dev = initial.record.dev
    is_worth_keeping = plan.is_update or (dev.examples > 0 and dev.agreement is None)
    return not rows or (is_worth_keeping and (lacks_labels or len(rows) < MIN_ROWS_TO_RECALIBRATE))


def _inherits_thresholds(plan: Plan) -> bool:
    initial = plan.initial_model
    if initial is None or initial.task.name != plan.task.name:
        return False
    return bool(initial.settings.get("precision", 0) == plan.settings.precision)


def _with_initial_calibration(plan: Plan, model: Model) -> Model:
    initial = plan.initial_model
    assert initial is not None
    weight = initial.linear_weight if model.linear else 0.0
    model = replace(model, linear_weight=weight, temperature=initial.temperature)
    if not _inherits_thresholds(plan):
        return model
    own = initial.label_thresholds
    if own is not None:  # a new label gets the threshold that the others share
        own = np.pad(own, (0, len(model.labels) - len(own)), constant_values=initial.threshold or 0)
    return replace(model, threshold=initial.threshold, label_thresholds=own)


def _with_higher_thresholds(model: Model, other: Model) -> Model:
    """`model`, with each label's threshold raised to the `other`'s."""
    own = np.maximum(DecisionRule.of(model).threshold, DecisionRule.of(other).threshold)
    return replace(
        model,
        threshold=max(model.threshold or 0, other.threshold or 0),
        label_thresholds=own.astype(np.float32) if own.ndim else None,
    )


def match_confidence(model: Model, calibrated: Model, texts: list[str], engine: str) -> Model:
    """Calibrate a refitted `model`, which has no dev rows left, by an earlier `calibrated` one.

    It gets the temperature at which it best repeats that model's probabilities on `texts`, which
    both were trained on. To keep a precision, each threshold rises until it passes no more of them.
    """
    task, sample = model.task, _sample(texts, model)
    before = Predictor(calibrated, engine).probabilities(sample)
    logits = Predictor(replace(model, temperature=1.0), engine).logits_of(sample)
    temperature = task.best_temperature(logits, before)
    shared, own = calibrated.threshold, calibrated.label_thresholds
    if shared and model.settings["precision"]:
        after = task.link(logits / temperature)
        if not task.multi_label:
            before, after = before.max(axis=1), after.max(axis=1)
        thresholds = np.array([shared] if own is None else [shared, *own])
        withheld = np.searchsorted(np.sort(before, axis=None), thresholds)
        highest_withheld = np.append(0, np.sort(after, axis=None))[withheld]
        raised = np.maximum(thresholds, np.minimum(1, highest_withheld + 1e-6))
        shared, own = float(raised[0]), None if own is None else raised[1:].astype(np.float32)
    return replace(model, temperature=temperature, threshold=shared, label_thresholds=own)
