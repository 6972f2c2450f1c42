"""An evaluation as one self-contained HTML page, with no script in it.

The plots are laid out here, in pixels, and report.html draws them.
"""

import math
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from sentcnn.jobs.evaluate.evaluation import Evaluation, Figures
from sentcnn.jobs.evaluate.labels import LabelEvaluation
from sentcnn.jobs.evaluate.scores import ScoreEvaluation
from sentcnn.jobs.evaluate.tables import Findings
from sentcnn.system.files import replacing
from sentcnn.system.listener import MEASURE_NAMES

MAX_DOTS = 2000
FRAME = {"width": 480, "height": 250, "left": 58, "right": 464, "top": 12, "bottom": 204}


Point = tuple[float, float, bool]  # x, y, and whether it has a dot


class Plot(NamedTuple):
    """Each axis runs from its first tick to its last."""

    points: list[Point]
    x_name: str
    y_name: str
    x_ticks: list[float]
    y_ticks: list[float]
    is_scatter: bool = False

    def x(self, value: float) -> float:
        return _pixel(value, self.x_ticks, FRAME["left"], FRAME["right"])

    def y(self, value: float) -> float:
        return _pixel(value, self.y_ticks, FRAME["bottom"], FRAME["top"])


def _pixel(value: float, ticks: list[float], start: int, end: int) -> float:
    return round(start + (value - ticks[0]) / (ticks[-1] - ticks[0]) * (end - start), 1)


def write_report(
    evaluation: Evaluation, summary: Figures, found: Findings, title: str, path: Path
) -> None:
    """Write the page to `path`. Every text in it is escaped."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    answer_plot = None
    if isinstance(evaluation, LabelEvaluation):
        answer_plot = _threshold_plot(evaluation, summary)
    elif isinstance(evaluation, ScoreEvaluation):
        answer_plot = _score_plot(evaluation)
    page = templates.get_template("report.html").render(
        **found._asdict(),
        title=title,
        explanations=evaluation.explanations(),
        is_of_scores=isinstance(evaluation, ScoreEvaluation),
        frame=FRAME,
        answer_plot=answer_plot,
        learning_plots=_learning_plots(evaluation.model.training),
    )
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _threshold_plot(evaluation: LabelEvaluation, summary: Figures) -> Plot | None:
    """Precision against coverage, with a dot for each threshold of the summary."""
    listed = {each["threshold"] for each in summary["thresholds"]}
    thresholds = {*listed, *(step / 100 for step in range(100)), 0.995, 0.999}
    points = [
        (100 * each["coverage"], 100 * each["precision"], each["threshold"] in listed)
        for each in evaluation.at_thresholds(thresholds)
        if each["precision"] is not None
    ]
    return _plot(points, "coverage: rows that get a label (%)", "precision (%)")


def _score_plot(evaluation: ScoreEvaluation) -> Plot:
    """Predicted against true scores, on equal axes."""
    rows = evaluation.scored[:: 1 + len(evaluation.scored) // MAX_DOTS]
    true, predicted = evaluation.true[rows].tolist(), evaluation.predicted[rows].tolist()
    ticks = _ticks(true + predicted, min_step=1e-12 + 1e-6 * max(map(abs, true)))
    points = [(x, y, True) for x, y in zip(true, predicted, strict=True)]
    return Plot(points, "true score", "predicted score", ticks, ticks, is_scatter=True)


def _learning_plots(training: dict[str, Any]) -> list[Plot | None]:
    """The dev score and the training loss of each epoch."""

    def curve(key: str, name: str, scale: int) -> Plot | None:
        points = [
            (epoch["epoch"], scale * epoch[key], epoch["epoch"] == training["best_epoch"])
            for epoch in training["epochs"]
            if epoch[key] is not None
        ]
        return _plot(points, "epoch (the dot is the one kept)", name)

    measure = training["measure"]
    unit, scale = ("", 1) if measure == "spearman" else (" (%)", 100)
    dev_name = f"dev {MEASURE_NAMES[measure]}{unit}"
    return [curve(f"dev_{measure}", dev_name, scale), curve("loss", "training loss", 1)]


def _plot(points: list[Point], x_name: str, y_name: str) -> Plot | None:
    if not points:
        return None
    x_ticks = _ticks([x for x, _, _ in points], min_step=1)
    y_ticks = _ticks([y for _, y, _ in points], min_step=0.001)
    return Plot(points, x_name, y_name, x_ticks, y_ticks)


def _ticks(values: list[float], min_step: float) -> list[float]:
    """Two or more round numbers that span the values."""
    rough_step = max((max(values) - min(values)) / 5, min_step)
    unit = 10 ** math.floor(math.log10(rough_step))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough_step)
    last = math.ceil(max(values) / step)
    first = min(math.floor(min(values) / step), last - 1)
    return [step * count for count in range(first, last + 1)]
