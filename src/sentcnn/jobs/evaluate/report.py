"""An evaluation as one self-contained HTML page, with no script in it.

The plots are laid out here, in pixels, and report.html draws them.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from sentcnn.jobs.evaluate.evaluation import Evaluation
from sentcnn.jobs.evaluate.scores import ScoreEvaluation
from sentcnn.jobs.evaluate.tables import Tables
from sentcnn.system.files import replacing
from sentcnn.system.listener import MEASURE_NAMES

MAX_DOTS = 2000
FRAME = {"width": 480, "height": 250, "left": 58, "right": 464, "top": 12, "bottom": 204}


class Point(NamedTuple):
    x: float
    y: float
    has_dot: bool


class Axis(NamedTuple):
    """Maps the values from the first tick to the last onto the pixels from `start` to `end`."""

    name: str
    ticks: list[float]
    start: int
    end: int

    def pixel(self, value: float) -> float:
        fraction = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + fraction * (self.end - self.start), 1)


class Plot(NamedTuple):
    points: list[Point]
    x: Axis
    y: Axis
    is_scatter: bool = False


def write_report(
    evaluation: Evaluation | ScoreEvaluation, tables: Tables, title: str, path: Path
) -> None:
    """Write the page to `path`. Every text in it is escaped."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("report.html").render(
        title=title,
        tables=tables,
        mistakes=evaluation.mistakes,
        frame=FRAME,
        answer_plots=_threshold_plots(evaluation)
        if isinstance(evaluation, Evaluation)
        else _score_plots(evaluation),
        marks_both_ways=isinstance(evaluation, ScoreEvaluation),
        learning_plots=_learning_plots(evaluation.model.training),
    )
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _threshold_plots(evaluation: Evaluation) -> list[Plot]:
    """Precision against coverage, with a dot for each threshold of the table."""
    listed = evaluation.listed_thresholds
    thresholds = {*listed, *(step / 100 for step in range(100)), 0.995, 0.999}
    usable = sorted(each for each in thresholds if each >= evaluation.min_threshold)
    points = [
        Point(100 * coverage, 100 * precision, threshold in listed)
        for threshold, coverage, precision in map(evaluation.at_threshold, usable)
        if precision is not None
    ]
    return _plot(points, "coverage: rows that get a label (%)", "precision (%)")


def _score_plots(evaluation: ScoreEvaluation) -> list[Plot]:
    """Predicted against true scores, on equal axes."""
    rows = evaluation.scored[:: 1 + len(evaluation.scored) // MAX_DOTS]
    true, predicted = evaluation.true[rows].tolist(), evaluation.predicted[rows].tolist()
    ticks = _ticks(true + predicted, min_step=1e-12 + 1e-6 * max(map(abs, true)))
    x_axis = Axis("true score", ticks, FRAME["left"], FRAME["right"])
    y_axis = Axis("predicted score", ticks, FRAME["bottom"], FRAME["top"])
    points = [Point(x, y, True) for x, y in zip(true, predicted, strict=True)]
    return [Plot(points, x_axis, y_axis, is_scatter=True)]


def _learning_plots(training: dict[str, Any]) -> list[Plot]:
    """The dev score and the training loss of each epoch."""

    def curve(key: str, name: str, scale: int) -> list[Plot]:
        points = [
            Point(epoch["epoch"], scale * epoch[key], epoch["epoch"] == training["best_epoch"])
            for epoch in training["epochs"]
            if epoch[key] is not None
        ]
        return _plot(points, "epoch (the dot is the one kept)", name)

    measure = training["measure"]
    unit, scale = ("", 1) if measure == "spearman" else (" (%)", 100)
    dev_name = f"dev {MEASURE_NAMES[measure]}{unit}"
    return curve(f"dev_{measure}", dev_name, scale) + curve("loss", "training loss", 1)


def _plot(points: list[Point], x_name: str, y_name: str) -> list[Plot]:
    """One plot, or none if there is no point."""
    if not points:
        return []
    x_ticks = _ticks([point.x for point in points], min_step=1)
    y_ticks = _ticks([point.y for point in points], min_step=0.001)
    x_axis = Axis(x_name, x_ticks, FRAME["left"], FRAME["right"])
    y_axis = Axis(y_name, y_ticks, FRAME["bottom"], FRAME["top"])
    return [Plot(points, x_axis, y_axis)]


def _ticks(values: Sequence[float], min_step: float) -> list[float]:
    """Two or more round numbers that span the values."""
    rough_step = max((max(values) - min(values)) / 5, min_step)
    unit = 10 ** math.floor(math.log10(rough_step))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough_step)
    last = math.ceil(max(values) / step)
    first = min(math.floor(min(values) / step), last - 1)
    return [step * count for count in range(first, last + 1)]
