"""An evaluation as one self-contained HTML page, with no script in it."""

from pathlib import Path

import jinja2

from sentcnn.jobs.evaluate.evaluation import Evaluation
from sentcnn.jobs.evaluate.plots import FRAME, learning_plots, threshold_plots
from sentcnn.jobs.evaluate.tables import Tables
from sentcnn.system.files import replacing


def write_report(evaluation: Evaluation, tables: Tables, title: str, path: Path) -> None:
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
        threshold_plots=threshold_plots(evaluation),
        learning_plots=learning_plots(evaluation.model.training),
    )
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))
