"""Whether two models really differ on the same rows."""

from dataclasses import replace
from typing import Any

from sentcnn.jobs.evaluate.evaluation import Evaluation
from sentcnn.jobs.evaluate.statistics import mcnemar_p_value, paired_interval
from sentcnn.reading.examples import Examples
from sentcnn.reading.labels import spelling_key

MOST_MOVED_LABELS = 10


def compare(evaluation: Evaluation, other: Evaluation) -> dict[str, Any]:
    """The other model's accuracy, and by how much the first is better."""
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


def respelled(examples: Examples, labels: list[str]) -> Examples:
    """The rows with each label in the letter case that it has in a model's `labels`."""
    spelling = {spelling_key(label): label for label in labels} | {label: label for label in labels}
    rows = {
        row: tuple(spelling.get(label) or spelling.get(spelling_key(label), label) for label in row)
        for row in set(examples.labels)
    }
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
    return sorted(moved, key=lambda label: -abs(label["difference"]))[:MOST_MOVED_LABELS]
