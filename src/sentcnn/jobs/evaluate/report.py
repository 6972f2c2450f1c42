"""An evaluation as one self-contained HTML page, with no script in it."""

from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any

from sentcnn.jobs.evaluate.evaluation import Evaluation, Mistake, top_confusions
from sentcnn.jobs.evaluate.plots import Point, line_plot
from sentcnn.system.files import replacing

MOST_MATRIX_LABELS = 12
THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def write_report(evaluation: Evaluation, title: str, path: Path) -> None:
    summary = evaluation.summary()
    page = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{escape(title)}</title>
<style>{files(__package__).joinpath("style.css").read_text("utf-8")}</style>
<h1>{escape(title)}</h1>
{_headline(summary, evaluation.multi_label)}
<div class="pair">
<section><h2>Choosing a threshold</h2>{_thresholds(evaluation)}</section>
<section><h2>Learning curve</h2>{_learning_curve(evaluation.predictor.model.training)}</section>
</div>
<h2>Labels, weakest first</h2>{_labels(summary["per_label"])}
<h2>Confusion</h2>{_confusion(summary)}
<h2>The most confident mistakes</h2>{_mistakes(evaluation.mistakes)}
</html>
"""
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]], kind: str) -> str:
    """Headers and cells are HTML already."""
    head = "".join(f"<th>{header}</th>" for header in headers)
    body = "\n".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    return f'<div class="scroll {kind}"><table><thead><tr>{head}</thead>{body}</table></div>'


def _headline(summary: dict[str, Any], multi_label: bool) -> str:
    low, high = summary["accuracy_interval"]
    name = "all labels right" if multi_label else "accuracy"
    figures = {
        f"{name} ({low:.1%} to {high:.1%}, 95% interval)": f"{summary['accuracy']:.1%}",
        "macro F1": f"{summary['macro_f1']:.1%}",
        **(
            {"micro F1": f"{summary['micro_f1']:.1%}"}
            if multi_label
            else {"calibration error": f"{summary['calibration_error']:.3f}"}
        ),
        "rows": f"{summary['examples']:,}",
    }
    cards = "".join(f"<div><b>{value}</b>{name}</div>" for name, value in figures.items())
    return f'<div class="figures">{cards}</div>'


def _thresholds(evaluation: Evaluation) -> str:
    least = evaluation.predictor.model.threshold or 0
    points, rows = [], []
    for threshold in [step / 100 for step in range(100) if step / 100 >= least] + [0.995, 0.999]:
        answered, precision = evaluation.coverage(threshold)
        if precision is not None:
            listed = threshold in THRESHOLDS
            points.append(Point(100 * answered, 100 * precision, listed))
            rows += [[f"{threshold}", f"{answered:.1%}", f"{precision:.1%}"]] * listed
    plot = line_plot(points, "coverage: rows that get a label (%)", "precision (%)")
    return plot + _table(["--threshold (the dots)", "coverage", "precision"], rows, "numbers")


def _learning_curve(training: dict[str, Any]) -> str:
    plots = []
    measure = training["measure"]
    for key, name, scale in (
        (f"dev_{measure}", f"dev {measure.replace('_', ' ')} (%)", 100),
        ("loss", "training loss", 1),
    ):
        points = [
            Point(epoch["epoch"], scale * epoch[key], epoch["epoch"] == training["best_epoch"])
            for epoch in training["epochs"]
            if epoch[key] is not None
        ]
        plots.append(line_plot(points, "epoch (the dot is the one kept)", name))
    return "".join(plots)


def _labels(per_label: dict[str, Any]) -> str:
    rows = [
        [
            escape(label),
            *(f"{row[key]:.1%}" for key in ("precision", "recall", "f1")),
            f"{row['support']:,}",
        ]
        for label, row in sorted(per_label.items(), key=lambda item: item[1]["f1"])
    ]
    return _table(["label", "precision", "recall", "F1", "rows"], rows, "numbers")


def _confusion(summary: dict[str, Any]) -> str:
    labels, confusion = list(summary["per_label"]), summary["confusion"]
    if len(labels) > MOST_MATRIX_LABELS:
        pairs = top_confusions(confusion, 25)
        rows = [[escape(true), escape(given), str(count)] for true, given, count in pairs]
        return _table(["true", "taken for", "rows"], rows, "words")
    rows = []
    for true, counts in confusion.items():
        shares = {label: counts.get(label, 0) / sum(counts.values()) for label in labels}
        cells = [
            f'<span style="--share:{shares[label]:.2f}">{counts.get(label, 0):,}</span>'
            for label in labels
        ]
        rows.append([escape(true), *cells])
    return _table(["true ↓ predicted →", *map(escape, labels)], rows, "numbers matrix")


def _mistakes(mistakes: list[Mistake]) -> str:
    if not mistakes:
        return "<p>No row was given a wrong label.</p>"
    rows = []
    for mistake in mistakes:
        text = "".join(
            f'<mark title="{phrase.contribution:+.2f}">{escape(part)}</mark>'
            if phrase
            else escape(part)
            for part, phrase in mistake.explanation.mark(mistake.text)
        )
        labels = (  # a long label may wrap at its underscores
            escape(", ".join(each)).replace("_", "_<wbr>")
            for each in (mistake.true, mistake.predicted)
        )
        rows.append([*labels, f"{mistake.probability:.3f}", f'<div dir="auto">{text}</div>'])
    headers = ["true", "predicted", "probability", "text, with the deciding phrases marked"]
    return _table(headers, rows, "words mistakes")
