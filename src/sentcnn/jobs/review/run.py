"""The work of `sentcnn review`: the labels that seem wrong, and the texts most worth labelling."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from sentcnn.errors import SentCNNError
from sentcnn.inference.decision import DecisionRule
from sentcnn.inference.metrics import Tally
from sentcnn.inference.predictor import Predictor
from sentcnn.jobs.data import read_splits
from sentcnn.jobs.prepare import prepare_job
from sentcnn.jobs.review.entries import entry
from sentcnn.pipeline import train_model
from sentcnn.reading.examples import SourcedText
from sentcnn.reading.layout import Layout
from sentcnn.reading.texts import read_unlabelled
from sentcnn.system.listener import Listener
from sentcnn.teaching.texts import excluding, sample
from sentcnn.training.dev import Validation
from sentcnn.training.thresholds import lowest_threshold

MAX_POOL_TEXTS = 200_000  # a larger pool of unlabelled texts is sampled
MAX_REVIEWED_LOGITS = 1 << 25  # rows times classes
MIN_AGREEMENT = 0.8  # with the labels, among answers as confident as a suspect's
CANDIDATES_PER_CHOICE = 10
MIN_CANDIDATES = 2000
MAX_SHARED_WORDS = 0.7  # the fraction of their words that two chosen texts may both have


def review(
    sources: Sequence[str],
    unlabelled: Sequence[str],
    layout: Layout,
    *,
    top: int,
    vectors: str | None,
    threads: int | None,
    listener: Listener,
) -> dict[str, list[dict[str, Any]]]:
    """The dict of `review --json`."""
    data = read_splits(sources, None, None, layout, (), listener)
    rows = data.train
    classes = len({label for labels in set(rows.labels) for label in labels})
    if len(rows) * classes > MAX_REVIEWED_LOGITS:
        raise SentCNNError(
            f"with {classes:,} classes, review takes at most {MAX_REVIEWED_LOGITS // classes:,} "
            "rows. Review a part of them at a time."
        )
    layout = layout.with_saved(data.layout)
    texts = chain(data.unlabelled, read_unlabelled(unlabelled, layout, listener))
    pool = sample(excluding(texts, rows.texts), MAX_POOL_TEXTS)
    if len(pool) == MAX_POOL_TEXTS:
        listener.notice(f"Choosing among a sample of {MAX_POOL_TEXTS:,} of the unlabelled texts.")

    settings = {"recipe": "fast", "cross_validate": True}
    job = prepare_job(
        settings, vectors=vectors, texts=rows.texts, threads=threads, listener=listener
    )
    validation = train_model(job, data)
    to_label = (
        choose_texts(Predictor(validation.model, job.hardware.engine), pool, top) if pool else []
    )
    return {"suspects": find_suspects(validation, top, listener), "to_label": to_label}


def find_suspects(validation: Validation, top: int, listener: Listener) -> list[dict[str, Any]]:
    """Up to `top` rows whose out-of-fold answer is not their label, the least plausible first.

    An answer counts only if those as confident nearly always agree with their labels.
    """
    dev, task = validation.dev, validation.model.task
    if dev is None:
        return []
    probabilities = task.link(validation.logits)
    decision = DecisionRule(task, task.default_threshold or 0.0).apply(probabilities)
    agrees = Tally.of(decision.answers, dev.truth).right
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
        listener.notice(
            "A model of these rows is too weak to judge their labels. Label more first."
        )
        return []

    suspects = np.flatnonzero(~agrees & (confidences >= trusted.value))
    suspects = suspects[np.argsort(likelihoods[suspects], kind="stable")[:top]]
    rows = dev.examples
    return [
        entry(task, rows.texts[row], rows.origin(row), decision, row, rows.labels[row])
        for row in suspects.tolist()
    ]


def choose_texts(predictor: Predictor, pool: list[SourcedText], top: int) -> list[dict[str, Any]]:
    """Up to `top` texts of `pool`: those that the model doubts, and unlike each other."""
    task = predictor.model.task
    tokens = predictor.encode([row.text for row in pool])
    margins = [task.margins(predictor.probabilities(part)) for part in predictor.parts(tokens)]
    doubts = 1 - np.concatenate(margins)
    count = max(MIN_CANDIDATES, CANDIDATES_PER_CHOICE * top)
    candidates = np.argsort(-doubts, kind="stable")[:count]
    rows = [pool[candidate] for candidate in candidates]
    tokens = tokens.take(candidates)

    words = [_words(predictor, row.text) for row in rows]
    chosen = _varied(doubts[candidates], predictor.features(tokens), words, top)
    decision = predictor.decide(tokens)
    return [entry(task, rows[at].text, rows[at][1:], decision, at) for at in chosen]


def _words(predictor: Predictor, text: str) -> set[str]:
    """Copies differ in their numbers and punctuation, so only tokens of letters count."""
    tokens = predictor.model.vocabulary.tokenize(text)
    return {token for token in tokens if token[0].isalpha() and not any(map(str.isdigit, token))}


def _varied(doubts: np.ndarray, features: np.ndarray, words: list[set[str]], top: int) -> list[int]:
    """Choose greedily by doubt times the distance to the nearest text that is already chosen."""
    directions = features - features.mean(axis=0)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True).clip(1e-12)
    distances = np.ones(len(doubts), np.float32)
    is_open = np.ones(len(doubts), bool)
    chosen: list[int] = []
    while len(chosen) < top and is_open.any():
        best = int(np.where(is_open, doubts * distances, -1).argmax())
        is_open[best] = False
        if not any(_are_alike(words[best], words[other]) for other in chosen):
            chosen.append(best)
            np.minimum(distances, (1 - directions @ directions[best]).clip(0), out=distances)
    return chosen


def _are_alike(words: set[str], others: set[str]) -> bool:
    return len(words & others) >= MAX_SHARED_WORDS * len(words | others)
