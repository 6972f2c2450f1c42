"""Whether two models really differ on the same rows."""

import math
from dataclasses import replace
from typing import Any

from sentcnn.examples import Examples
from sentcnn.files.labels import match_labels, spelling_key
from sentcnn.jobs.evaluate.evaluation import Evaluation

MAX_MOVED_LABELS = 10
Z_95 = 1.959964  # 95% of a normal distribution lies within this many standard deviations


def compare(evaluation: Evaluation, other: Evaluation) -> dict[str, Any]:
    """Two models' evaluations on the same rows, as the `against` of `evaluate --json`."""
    right, other_right = evaluation.scores.right, other.scores.right
    wins = int((right & ~other_right).sum())
    losses = int((other_right & ~right).sum())
    return {
        "accuracy": other.scores.accuracy,
        "trained_on": other.trained_on,
        "difference": (wins - losses) / len(right),
        "interval": paired_interval(wins, losses, len(right)),
        "p_value": mcnemar_p_value(wins, losses),
        "wins": wins,
        "losses": losses,
        "labels": _most_moved_labels(evaluation, other),
    }


def paired_interval(wins: int, losses: int, count: int) -> list[float]:
    """The 95% interval of the difference between two accuracies on the same `count` rows.

    Only the first model gets `wins` rows right, and only the second `losses`. This is Wald's
    interval with one row added to each, so that it does not shrink to nothing when few differ.
    """
    win_rate = (wins + 1) / (count + 2)
    loss_rate = (losses + 1) / (count + 2)
    centre = win_rate - loss_rate
    margin = Z_95 * math.sqrt((win_rate + loss_rate - centre**2) / (count + 2))
    return [max(-1.0, centre - margin), min(1.0, centre + margin)]


def mcnemar_p_value(wins: int, losses: int) -> float:
    """McNemar's exact test: the chance that a fair coin splits as unevenly, either way."""
    tosses = wins + losses

    def chance_of(heads: int) -> float:
        log_ways = (
            math.lgamma(tosses + 1) - math.lgamma(heads + 1) - math.lgamma(tosses - heads + 1)
        )
        return math.exp(log_ways - tosses * math.log(2))

    return min(1.0, 2 * sum(map(chance_of, range(min(wins, losses) + 1))))


def respelled(examples: Examples, labels: list[str]) -> Examples:
    """The rows with each label in the letter case that it has in a model's `labels`."""
    distinct_rows = set(examples.labels)
    spelling = match_labels(set().union(*distinct_rows), labels)
    rows = {row: tuple(spelling.get(label, label) for label in row) for row in distinct_rows}
    return replace(examples, labels=[rows[row] for row in examples.labels])


def _most_moved_labels(evaluation: Evaluation, other: Evaluation) -> list[dict[str, Any]]:
    """The labels whose F1 differs most between the models, either way."""
    other_f1 = {spelling_key(label): scores["f1"] for label, scores in other.per_label().items()}
    labels = [
        {
            "label": label,
            "f1": scores["f1"],
            "difference": scores["f1"] - other_f1.get(spelling_key(label), 0.0),
            "support": scores["support"],
        }
        for label, scores in evaluation.per_label().items()
    ]
    moved = [label for label in labels if label["difference"]]
    return sorted(moved, key=lambda label: -abs(label["difference"]))[:MAX_MOVED_LABELS]
