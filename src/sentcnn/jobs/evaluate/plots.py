"""A line plot as inline SVG."""

import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

WIDTH, HEIGHT = 480, 250
LEFT, RIGHT, TOP, BOTTOM = 58, 464, 12, 204


class Point(NamedTuple):
    x: float
    y: float
    dotted: bool


def _ticks(values: Sequence[float], least_step: float) -> list[float]:
    """Round numbers that span the values."""
    rough = max((max(values) - min(values)) / 5, least_step)
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    first, last = math.floor(min(values) / step), math.ceil(max(values) / step)
    return [step * count for count in range(first - (first == last), last + 1)]


def line_plot(points: Sequence[Point], x_name: str, y_name: str) -> str:
    if not points:
        return ""
    xs, ys = _ticks([point.x for point in points], 1), _ticks([point.y for point in points], 0.001)

    def across(x: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * (x - xs[0]) / (xs[-1] - xs[0]), 1)

    def down(y: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (y - ys[0]) / (ys[-1] - ys[0]), 1)

    line = " ".join(f"{across(x)},{down(y)}" for x, y, _ in points)
    parts = [
        *(f'<line x1="{LEFT}" x2="{RIGHT}" y1="{down(y)}" y2="{down(y)}"/>' for y in ys),
        *(f'<text class="tick" x="{LEFT - 6}" y="{down(y) + 4}">{y:g}</text>' for y in ys),
        *(f'<text x="{across(x)}" y="{BOTTOM + 18}">{x:g}</text>' for x in xs),
        f'<text x="{(LEFT + RIGHT) / 2}" y="{HEIGHT - 8}">{escape(x_name)}</text>',
        f'<text transform="translate(14 {(TOP + BOTTOM) / 2}) rotate(-90)">{escape(y_name)}</text>',
        f'<polyline points="{line}"/>',
        *(f'<circle cx="{across(x)}" cy="{down(y)}" r="4"/>' for x, y, dotted in points if dotted),
    ]
    name = escape(f"{y_name} against {x_name}")
    return (
        f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{name}">{"".join(parts)}</svg>'
    )
