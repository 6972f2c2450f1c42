"""Going on from a model with rows that were chosen because it gets them wrong.

A gentle update would not learn such rows, and a firm one would unlearn the rest. So the model also
rehearses its own answers to texts that are made up of its words.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from sentcnn.core.inference.metrics import Tally
from sentcnn.core.inference.predictor import Predictor
from sentcnn.core.model.model import Model
from sentcnn.core.text.packed import Packed
from sentcnn.core.training.plan import Plan
from sentcnn.core.training.splits import Split
from sentcnn.core.training.training_set import MakeTargets, Targets, TrainingSet, with_hard_targets
from sentcnn.errors import SentCNNError
from sentcnn.examples import Examples

MAX_FAIR_SHARE = 0.5  # of mistakes; rows with more say nothing of the texts that the model meets
MORE_EPOCHS, MORE_VECTOR_RATE = 9, 4.0  # for rows that are all mistakes
MADE_UP_TEXTS, MAX_MADE_UP_WORDS = 1000, 100
MAX_TARGETS = 1 << 23  # made-up texts times classes
MIN_SUCCESS = 0.6
# An update may overturn this many of the sure answers to made-up texts, and lose this many in all.
SURE, MAX_OVERTURNED, MAX_LOST = 0.8, 0.05, 0.15


def plan_for(plan: Plan, rows: Examples, has_dev: bool) -> tuple[Plan, MakeTargets, bool]:
    """The plan and the targets that suit the `rows`, and whether `check_corrected` must follow."""
    share = mistake_share(plan, rows)
    is_unfair = share > MAX_FAIR_SHARE and not has_dev
    if is_unfair:
        plan.listener.notice(
            "The --init model misses most of the new rows, so they are no fair dev rows, and its "
            "calibration is kept. To check that, give a random sample of your texts with --dev."
        )
        plan = plan.with_defaults(dev_fraction=0.0, cross_validate=False)
    if share and plan.is_update and plan.initial_model and plan.initial_model.task == plan.task:
        return _firmer(plan, share), partial(_with_rehearsal, share), is_unfair
    return plan, with_hard_targets, False


def mistake_share(plan: Plan, rows: Examples) -> float:
    """0 if the initial model does as well on new `rows` as on its dev rows, and 1 at worst."""
    model = plan.initial_model
    if model is None or model.task.name != plan.task.name:
        return 0.0
    labels = set(model.task.known_labels)
    is_known = np.array([labels.issuperset(row) for row in rows.labels], bool)
    rows = rows.take(np.flatnonzero(is_known & ~model.was_trained_on(rows.texts)))
    if not any(rows.labels):
        return 0.0
    return max(0.0, 1 - _success(plan, model, rows))


def _firmer(plan: Plan, share: float) -> Plan:
    """The plan of an update, made firmer in step with its `share` of mistakes.

    It is the word vectors that learn faster, since a change to them reaches the fewest other texts.
    """
    settings = plan.settings
    push = 3 if plan.kept_linear_term else 1  # that term is fixed, and must be outweighed
    noises = ("dropout", "word_dropout", "label_smoothing")
    return plan.with_defaults(
        epochs=settings.epochs + round(share * push * MORE_EPOCHS),
        learning_rate=settings.learning_rate / (1 + 2 * share * settings.trains_vectors),
        vector_rate=settings.vector_rate + share * push * MORE_VECTOR_RATE,
        **{name: (1 - share) * getattr(settings, name) for name in noises},
    )


def _with_rehearsal(share: float, plan: Plan, split: Split) -> TrainingSet:
    """The rows of a split, then made-up texts with the answers of the initial model's network."""
    assert plan.initial_model
    own = with_hard_targets(plan, split)
    count = 1 + round(share * max(MADE_UP_TEXTS, 2 * len(own)))
    count = min(count, MAX_TARGETS // len(plan.task.labels))
    texts = _made_up_texts(plan, split.train, count, "rehearsal")
    network = replace(plan.initial_model, linear_weight=0.0, temperature=1.0)
    answers = Predictor(network, plan.hardware.engine).probabilities(texts)
    return replace(
        own,
        tokens=Packed.concatenate([own.tokens, own.vocabulary.encode(texts)]),
        targets=Targets.concatenate([own.targets, Targets.from_matrix(answers)]),
        weights=np.append(own.weights, np.ones(count, np.float32)),
    )


def check_corrected(plan: Plan, model: Model, rows: Examples) -> None:
    """Refuse a `model` that has not learnt most of the `rows`, or has lost what it knew."""
    assert plan.initial_model
    texts = _made_up_texts(plan, rows, 4 * MADE_UP_TEXTS, "check")
    before, after = (
        Predictor(each, plan.hardware.engine).probabilities(texts)
        for each in (plan.initial_model, model)
    )
    is_kept = after >= (0.5 if model.task.multi_label else after.max(axis=1, keepdims=True))
    is_overturned = ~is_kept[before >= SURE]
    if (
        _success(plan, model, rows) < MIN_SUCCESS
        or is_overturned.sum() > MAX_OVERTURNED * len(is_overturned)
        or np.count_nonzero(after >= SURE) < (1 - MAX_LOST) * len(is_overturned)
    ):
        raise SentCNNError(
            "these rows are mostly the --init model's mistakes, and it cannot learn them alone "
            "without spoiling its other answers. Give the old rows too, as further DATA."
        )


def _made_up_texts(plan: Plan, rows: Examples, count: int, purpose: str) -> list[str]:
    """The initial model's words at random, by their frequency, in texts as long as the `rows`."""
    assert plan.initial_model
    vocabulary, rng = plan.initial_model.vocabulary, plan.rng(purpose)
    length = int(vocabulary.encode(rows.texts).lengths.mean().clip(1, MAX_MADE_UP_WORDS))
    words, counts = np.array(vocabulary.training_words, object), vocabulary.counts
    drawn = rng.choice(words, (count, length), p=None if counts is None else counts / counts.sum())
    return list(map(" ".join, drawn))


def _success(plan: Plan, model: Model, rows: Examples) -> float:
    """The share of the rows' labels that `model` gives, over the initial model's on dev rows."""
    assert plan.initial_model
    dev = plan.initial_model.record.dev
    usual = (dev.coverage or 0) * (dev.precision or 0) or 0.5
    predictor = Predictor(model, plan.hardware.engine)
    answers = predictor.decide(predictor.read(rows.texts)).answers
    found = Tally.of(answers, model.task.label_ids(rows.labels)[0])
    return float(found.hits.sum() / found.support.sum()) / usual
