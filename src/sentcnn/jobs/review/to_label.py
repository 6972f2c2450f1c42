"""The unlabelled texts most worth labelling: those that the model doubts, and unlike each other."""

from typing import Any

import numpy as np

from sentcnn.inference.predictor import Predictor
from sentcnn.jobs.review.entries import entry
from sentcnn.reading.examples import SourcedText
from sentcnn.text.packed import Packed
from sentcnn.training.job import Task

CANDIDATES_PER_CHOICE = 10
LEAST_CANDIDATES = 2000
NEAR_COPY = 0.7  # the share of two texts' words that both have


def choose_texts(predictor: Predictor, pool: list[SourcedText], top: int) -> list[dict[str, Any]]:
    """Up to `top` texts of `pool`, the most useful first."""
    tokens = predictor.encode([row.text for row in pool])
    doubts = np.concatenate([_doubts(predictor, part) for part in predictor.parts(tokens)])
    count = max(LEAST_CANDIDATES, CANDIDATES_PER_CHOICE * top)
    candidates = np.argsort(-doubts, kind="stable")[:count]
    rows = [pool[candidate] for candidate in candidates]
    tokens = tokens.take(candidates)

    words = [_words(predictor, row.text) for row in rows]
    chosen = _varied(doubts[candidates], predictor.features(tokens), words, top)
    task = Task(predictor.model.labels, predictor.model.multi_label)
    decision = predictor.decide(tokens)
    return [entry(task, rows[at].text, rows[at][1:], decision, at) for at in chosen]


def _doubts(predictor: Predictor, tokens: Packed) -> np.ndarray:
    """[rows], from 0 to 1: how close each answer is to being another."""
    probabilities = predictor.probabilities(tokens)
    if predictor.model.multi_label:
        return 1 - np.abs(2 * probabilities - 1).min(axis=1)
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    return 1 - (first - second)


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
        if not any(_are_near_copies(words[best], words[other]) for other in chosen):
            chosen.append(best)
            np.minimum(distances, (1 - directions @ directions[best]).clip(0), out=distances)
    return chosen


def _are_near_copies(words: set[str], others: set[str]) -> bool:
    return len(words & others) >= NEAR_COPY * len(words | others)
