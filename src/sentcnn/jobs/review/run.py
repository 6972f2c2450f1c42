"""The work of `sentcnn review`: the labels that seem wrong, and the texts most worth labelling."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, compress
from typing import Any

import numpy as np

from sentcnn.core.model.task import Scores
from sentcnn.core.settings import DEFAULT_TEACHER_TEXTS
from sentcnn.core.text.copies import are_copies_of, find_copies
from sentcnn.core.training.dev import DevSet
from sentcnn.core.training.thresholds import lowest_threshold
from sentcnn.errors import SentCNNError
from sentcnn.examples import Examples, SourcedText
from sentcnn.files.labelled import FileData
from sentcnn.files.provenance import LABELLED_BY
from sentcnn.jobs.request import Request
from sentcnn.jobs.review.entries import Suggestion, entry, spelt, suggestions
from sentcnn.jobs.review.judges import Judge, network_judge, teacher_judge
from sentcnn.system.files import check_stdout
from sentcnn.system.listener import Listener
from sentcnn.teaching.labeller import hard_answers, in_parts
from sentcnn.teaching.neighbours import MAX_BATCH_ROWS, representatives
from sentcnn.teaching.texts import excluding, sample

MAX_POOL_TEXTS = DEFAULT_TEACHER_TEXTS  # so that `train` finds the same sample in the cache
MAX_REVIEWED_LOGITS = 1 << 25  # rows times classes
MIN_AGREEMENT = 0.8  # with the labels, among answers as confident as a suspect's
# Of the answer against a suspect's label. Among more than two classes a wrong label is seldom the
# runner-up, so more can be asked.
MIN_ODDS_OF_TWO, MIN_ODDS = 4, 8
MIN_SPEARMAN = 0.3  # of a model that is to judge scores
MIN_ERROR = 2  # of a suspect score, over the root of the mean squared error
CANDIDATES_PER_CHOICE = 25
DOUBTFUL_FRACTION = 0.25  # of a large pool, whose most doubtful few would be mere oddities


def review(request: Request, top: int, at_random: bool) -> dict[str, list[dict[str, Any]]]:
    """The dict of `review --json`."""
    listener = request.listener
    check_stdout([*request.sources, *request.unlabelled, request.label_names])
    data, names, unlabelled = request.read(None)
    pool = _new_texts(data, unlabelled, listener)
    if not pool and (at_random or not data.train):
        raise SentCNNError("there are no new texts to choose from. Give --unlabelled FILE.")
    if at_random:  # no suggestion, since one would sway the labels that are to check the model
        return {"suspects": [], "to_label": [entry(row, Suggestion()) for row in pool[:top]]}

    # Every row is judged, whoever labelled it.
    rows = data.train
    models = {rows.origin(row): each.model for row, each in enumerate(rows.provenance)}
    data = replace(data, train=replace(rows, provenance=[]))
    settings = request.settings | {"recipe": "fast", "cross_validate": True}
    if settings["task"] != Scores.name:
        _check_size(data.train, names)
    if teaching := request.teaching(None, names):
        if request.vectors:
            listener.notice("--vectors has no effect with --teacher.")
        # No network is trained, so no word vectors are opened.
        setup = replace(request, settings=settings | {"variant": "rand"}, vectors=None).setup()
        judge = teacher_judge(setup, teaching, data.train, [row.text for row in pool])
    else:
        judge = network_judge(replace(request, settings=settings).setup(), data)
    suspects = find_suspects(judge.dev, judge.dev_logits, top, listener) if judge.dev else []
    for each in suspects:
        if model := models.get((each["file"], each["line"])):
            each[LABELLED_BY] = model
    to_label = choose_texts(judge, pool, top) if pool else []
    return {"suspects": suspects, "to_label": to_label}


def _check_size(rows: Examples, names: dict[str, str]) -> None:
    classes = len(set(names).union(*set(rows.labels)))
    if len(rows) * classes > MAX_REVIEWED_LOGITS:
        raise SentCNNError(
            f"with {classes:,} classes, review takes at most {MAX_REVIEWED_LOGITS // classes:,} "
            "rows. Review a part of them at a time."
        )


def _new_texts(
    data: FileData, unlabelled: Iterable[SourcedText], listener: Listener
) -> list[SourcedText]:
    """The unlabelled texts in a random order, without those that an earlier review offered."""
    seen = data.train.texts + [each.text for each in data.corrections or ()]
    texts = chain(data.unlabelled, unlabelled)
    pool = sample(excluding(texts, seen), MAX_POOL_TEXTS)
    if len(pool) == MAX_POOL_TEXTS:
        listener.notice(f"Choosing among a sample of {MAX_POOL_TEXTS:,} of the unlabelled texts.")
    return list(compress(pool, ~are_copies_of([row.text for row in pool], seen)))


def find_suspects(
    dev: DevSet, logits: np.ndarray, top: int, listener: Listener
) -> list[dict[str, Any]]:
    """Up to `top` rows whose out-of-fold answer is not their label, the least plausible first."""
    task, rows = dev.task, dev.examples
    is_suspect = (_sure_disagreements if task.has_labels else _far_scores)(dev, logits)
    if is_suspect is None:
        listener.notice(
            "A model of these rows is too weak to judge their labels. Label more first."
        )
        return []
    suspects = np.flatnonzero(is_suspect)
    likelihoods = task.likelihoods(task.link(logits[suspects]), dev.targets[suspects])
    suspects = suspects[np.argsort(likelihoods, kind="stable")[:top]]
    return [
        entry(SourcedText(rows.texts[row], *rows.origin(row)), each, spelt(task, rows.labels[row]))
        for row, each in zip(suspects.tolist(), suggestions(task, logits[suspects]), strict=True)
    ]


def _far_scores(dev: DevSet, logits: np.ndarray) -> np.ndarray | None:
    """bool [rows]: the scores that are missed by far more than is usual. None for a weak model."""
    if dev.scores(logits)["spearman"] < MIN_SPEARMAN:
        return None
    errors = np.abs(logits - dev.targets)[:, 0]
    return errors > MIN_ERROR * np.sqrt(np.square(errors).mean())


def _sure_disagreements(dev: DevSet, logits: np.ndarray) -> np.ndarray | None:
    """bool [rows]: the labels that an answer clearly beats, where such answers are mostly right.

    None if no confidence is high enough for that.
    """
    task = dev.task
    probabilities = task.link(logits)
    pairs = zip(hard_answers(task, logits), dev.examples.labels, strict=True)
    agrees = np.array([set(answer) == set(labels) for answer, labels in pairs])
    likelihoods = task.likelihoods(probabilities, dev.targets)
    if task.multi_label:  # each yes or no is a judgement of its own
        judgements = np.maximum(probabilities, 1 - probabilities)[dev.is_independent]
        are_right = ((probabilities >= 0.5) == dev.targets)[dev.is_independent]
        confidences = 1 - likelihoods
    else:
        confidences = probabilities.max(axis=1)
        judgements, are_right = confidences[dev.is_independent], agrees[dev.is_independent]
    trusted = lowest_threshold(judgements.ravel(), are_right.ravel(), MIN_AGREEMENT)
    if not trusted.is_reached:
        return None
    odds = MIN_ODDS_OF_TWO if task.multi_label or len(task.labels) == 2 else MIN_ODDS
    return ~agrees & (confidences >= np.maximum(trusted.value, odds * likelihoods))


def choose_texts(judge: Judge, pool: list[SourcedText], top: int) -> list[dict[str, Any]]:
    """Up to `top` texts of `pool` that are unlike each other, and stand for many doubtful ones."""
    task, texts = judge.task, [row.text for row in pool]
    doubts = np.ones(len(pool), np.float32)  # with no model, or one of scores, all are in doubt
    if task and judge.doubter and task.has_labels:
        for numbers, part in in_parts(texts):
            doubts[numbers] -= task.margins(task.link(judge.doubter(part)))
    ranked = np.argsort(-doubts, kind="stable")
    _, firsts = np.unique(find_copies(texts)[ranked], return_index=True)
    count = max(CANDIDATES_PER_CHOICE * top, round(DOUBTFUL_FRACTION * len(pool)))
    candidates = ranked[np.sort(firsts)[:count]]
    candidates = candidates[:: math.ceil(len(candidates) / max(MAX_BATCH_ROWS, 4 * top))]

    features = judge.features([texts[at] for at in candidates])
    rows = [pool[at] for at in candidates[representatives(features, doubts[candidates], top)]]
    if task and judge.labeller:
        logits = judge.labeller([row.text for row in rows])
        return list(map(entry, rows, suggestions(task, logits)))
    return [entry(row, Suggestion()) for row in rows]
