"""Intervals and tests for accuracies."""

import math

Z_95 = 1.959964  # 95% of a normal distribution lies within this many standard deviations


def paired_interval(wins: int, losses: int, count: int) -> list[float]:
    """The 95% interval of the difference between two accuracies on the same `count` rows.

    Only the first model gets `wins` rows right, and only the second `losses`. This is Wald's
    interval with one row added to each, so that it does not shrink to nothing when few differ.
    """
    win_share = (wins + 1) / (count + 2)
    loss_share = (losses + 1) / (count + 2)
    centre = win_share - loss_share
    margin = Z_95 * math.sqrt((win_share + loss_share - centre**2) / (count + 2))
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
