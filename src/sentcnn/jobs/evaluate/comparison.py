"""Whether two models really differ on the same rows."""

import math
from typing import Any

import numpy as np

from sentcnn.core.inference.metrics import Z_95, spearman

RESAMPLES = 1000
MAX_RESAMPLED_ROWS = 5000


def paired_test(right: np.ndarray, other_right: np.ndarray) -> dict[str, Any]:
    """The difference of two accuracies, from which rows each model gets right: bool [rows]."""
    wins, losses = int((right & ~other_right).sum()), int((other_right & ~right).sum())
    return {
        "difference": (wins - losses) / len(right),
        "interval": paired_interval(wins, losses, len(right)),
        "p_value": mcnemar_p_value(wins, losses),
        "wins": wins,
        "losses": losses,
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


def paired_bootstrap(scores: np.ndarray, other: np.ndarray, true: np.ndarray) -> dict[str, Any]:
    """The difference of two models' Spearman correlations with the `true` scores, each [rows]."""

    def difference(rows: np.ndarray) -> float:
        return spearman(scores[rows], true[rows]) - spearman(other[rows], true[rows])

    count, rng = len(true), np.random.default_rng(0)
    size, observed = min(count, MAX_RESAMPLED_ROWS), difference(np.arange(count))
    resampled = np.array([difference(rng.choice(count, size)) for _ in range(RESAMPLES)])
    # Resamples that are smaller than the rows vary more, by the root of the ratio.
    resampled = observed + (resampled - observed) * np.sqrt(size / count)
    beyond_zero = min((resampled <= 0).sum(), (resampled >= 0).sum())
    return {
        "difference": observed,
        "interval": np.quantile(resampled, [0.025, 0.975]).tolist(),
        "p_value": min(1.0, 2 * (1 + int(beyond_zero)) / (1 + RESAMPLES)),
    }
