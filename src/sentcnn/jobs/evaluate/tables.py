"""An evaluation's summary as sentences and tables of plain text, for the terminal and the page."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from sentcnn.core.inference.verdict import (
    remarks,
    shortfalls,
    trained_on_warning,
    without_catch_all,
)
from sentcnn.core.model.model import Model
from sentcnn.core.model.record import HeldOutScores
from sentcnn.core.model.task import Scores
from sentcnn.jobs.evaluate.evaluation import Evaluation
from sentcnn.jobs.evaluate.scores import ScoreEvaluation

MAX_MATRIX_LABELS = 8
MAX_CONFUSIONS = 25
SIGNIFICANT = 0.05

Summary = dict[str, Any]  # what `evaluate --json` prints


class Table(NamedTuple):
    title: str
    headers: list[str]
    rows: list[list[str]]
    is_matrix: bool = False  # counts, with labels down the side and along the top


@dataclass(frozen=True)
class Tables:
    """A table that does not apply to this evaluation is None."""

    shortfalls: list[str]  # sentences that come first
    warnings: list[str]  # sentences for the page; the terminal has had them as notices
    headline: list[str]  # sentences
    verdict: list[str]  # sentences about the other model, if there is one
    mistakes: Table
    moved_labels: Table | None = None
    cuts: Table | None = None
    thresholds: Table | None = None
    labels: Table | None = None
    confusion: Table | None = None


def make_tables(
    summary: Summary,
    evaluation: Evaluation | ScoreEvaluation,
    name: str,
    other_name: str,
    cut_label: str | None,
) -> Tables:
    """`name` and `other_name` are what to call the model and that of `--against`."""
    model, scores = evaluation.model, evaluation.held_out
    against, multi_label = summary["against"], model.task.multi_label
    lead = shortfalls(model, scores)
    warnings = [
        trained_on_warning(figures["trained_on"], summary["examples"], whose)
        for whose, figures in ((name, summary), (other_name, against))
        if figures and figures["trained_on"]
    ]
    warnings += filter(None, [evaluation.drift])
    if isinstance(model.task, Scores):
        verdict = _scores_verdict(against, other_name) if against else []
        headline = _scores_headline(summary) + remarks(scores)
        return Tables(lead, warnings, headline, verdict, _misses(summary["mistakes"]))
    has_threshold = not multi_label and summary["threshold"] is not None
    abstains = has_threshold or (not multi_label and summary["coverage"] < 1)
    return Tables(
        shortfalls=lead,
        warnings=warnings,
        headline=_headline(summary, model, scores, abstains),
        verdict=_verdict(against, other_name) if against else [],
        moved_labels=_moved_labels(against, other_name) if against else None,
        cuts=_cuts(summary["cuts"], cut_label) if cut_label else None,
        thresholds=_thresholds(summary),
        labels=_labels(summary, abstains, has_threshold),
        confusion=_confusion(summary),
        mistakes=_mistakes(summary["mistakes"]),
    )


def _percent(fraction: float | None) -> str:
    return "" if fraction is None else f"{fraction:.1%}"


def _headline(summary: Summary, model: Model, scores: HeldOutScores, abstains: bool) -> list[str]:
    (low, high), multi_label = summary["accuracy_interval"], model.task.multi_label
    name = "all labels right" if multi_label else "accuracy"
    name = name if scores.agreement is None else "agreement"
    rows = f"{summary['examples']:,} rows{', if all are answered' if abstains else ''}"
    if multi_label:
        more = f"micro F1 {summary['micro_f1']:.1%}"
    else:
        more = f"calibration error {summary['calibration_error']:.3f}"
    lines = [
        f"{rows}: {name} {scores.share_right:.1%} (95% interval {low:.1%} to {high:.1%})",
        f"majority baseline {scores.majority:.1%}, macro F1 {summary['macro_f1']:.1%}, {more}",
        *remarks(scores),
    ]
    if abstains or multi_label:
        target = summary["precision_target"]
        right = "" if scores.precision is None else f", precision {scores.precision:.1%}"
        right += without_catch_all(model) + (
            f" (the target is {100 * target:g}%)" if target else ""
        )
        lines.append(f"As predict answers: coverage {scores.coverage:.1%}{right}")
        if count := summary["no_class"]["examples"]:
            unanswered = summary["no_class"]["unanswered"]
            lines.append(f"Texts of no class: {count:,}, of which {unanswered:,} went unanswered")
    return lines


def _verdict(against: dict[str, Any], other_name: str) -> list[str]:
    difference, p_value = against["difference"], against["p_value"]
    low, high = (f"{100 * end:+.1f}" for end in against["interval"])
    return [
        f"Against {other_name}, which scores {against['accuracy']:.1%}: "
        f"{100 * difference:+.1f} points (95% interval {low} to {high})",
        f"Rows that only this model gets right: {against['wins']:,}; "
        f"only the other: {against['losses']:,}",
        f"{_conclusion(against)} (McNemar's test, p = {p_value:.2g}).",
    ]


def _conclusion(against: dict[str, Any]) -> str:
    if against["p_value"] >= SIGNIFICANT:
        return "These rows do not show that the models differ"
    return f"This model is {'better' if against['difference'] > 0 else 'worse'}"


def _scores_headline(summary: Summary) -> list[str]:
    return [
        f"{summary['examples']:,} rows: Spearman {summary['spearman']:.3f}",
        f"mean absolute error {summary['mae']:.3g} (always giving the median: "
        f"{summary['baseline_mae']:.3g}), root mean square error {summary['rmse']:.3g}",
    ]


def _scores_verdict(against: dict[str, Any], other_name: str) -> list[str]:
    low, high = against["interval"]
    return [
        f"Against {other_name}, whose Spearman is {against['spearman']:.3f}: "
        f"{against['difference']:+.3f} (95% interval {low:+.3f} to {high:+.3f})",
        f"{_conclusion(against)} (paired bootstrap, p = {against['p_value']:.2g}).",
    ]


def _misses(misses: list[dict[str, Any]]) -> Table:
    rows = [[f"{miss['true']:.4g}", f"{miss['predicted']:.4g}", miss["text"]] for miss in misses]
    return Table("The worst misses", ["true", "predicted", "text"], rows)


def _cuts(cuts: list[dict[str, Any]], label: str) -> Table:
    rows = [
        [f"{each['cut']:g}", *(_percent(each[name]) for name in ("kept", "precision", "recall"))]
        for each in cuts
    ]
    title = f"The rows whose probability of {label} reaches each cut"
    return Table(title, ["cut", "rows", "precision", "recall"], rows)


def _moved_labels(against: dict[str, Any], other_name: str) -> Table:
    rows = [
        [
            moved["label"],
            f"{moved['f1']:.1%}",
            f"{100 * moved['difference']:+.1f}",
            f"{moved['support']:,}",
        ]
        for moved in against["labels"]
    ]
    title = f"The labels that moved most from {other_name}"
    return Table(title, ["label", "F1", "change", "rows"], rows)


def _thresholds(summary: Summary) -> Table:
    # Where labels have thresholds of their own, no single one need give the model's answers.
    own = {name: summary[name] for name in ("threshold", "coverage", "precision")}
    rows: list[list[str]] = []
    for each in summary["thresholds"]:
        figures = [_percent(each["coverage"]), _percent(each["precision"])]
        if each == own:
            rows.append([f"{each['threshold']:.3f} (the model's)", *figures])
        elif not rows or rows[-1][1:] != figures:  # a threshold that changes nothing is left out
            rows.append([f"{each['threshold']:.3g}", *figures])
    return Table("Choosing a threshold", ["threshold", "coverage", "precision"], rows)


def _labels(summary: Summary, abstains: bool, has_threshold: bool) -> Table:
    """The weakest first. Last come the labels that have no rows, and those that the model lacks."""
    per_label, answered = summary["per_label"], summary["answered_per_label"]
    headers = ["label", "precision", "recall", "F1", "rows"]
    if has_threshold:
        headers += ["threshold", "answers", "their precision", "their recall"]

    def weakness(label: str) -> tuple[bool, float, int]:
        scores = per_label[label]
        return not (scores["support"] and label in answered), scores["f1"], -scores["support"]

    rows = []
    for label in sorted(per_label, key=weakness):
        scores = per_label[label]
        row = [label, *(_percent(scores[name]) for name in ("precision", "recall", "f1"))]
        row.append(f"{scores['support']:,}")
        if has_threshold and (given := answered.get(label)):
            row += [f"{given['threshold']:.3f}", f"{given['answers']:,}"]
            row += [_percent(given["precision"]), _percent(given["recall"])]
        rows.append(row + [""] * (len(headers) - len(row)))
    title = "Labels, weakest first" + ", if all rows are answered" * abstains
    return Table(title + " and then as predict answers" * has_threshold, headers, rows)


def _confusion(summary: Summary) -> Table:
    """A matrix of the answers if there are few labels, else the commonest confusions."""
    confusion = summary["confusion"]
    labels = list(dict.fromkeys([*summary["per_label"], *confusion]))
    if len(labels) <= MAX_MATRIX_LABELS:
        rows = [
            [true, *(f"{counts.get(given, 0):,}" for given in labels)]
            for true, counts in confusion.items()
        ]
        return Table("Confusion", ["true \\ predicted", *labels], rows, is_matrix=True)
    pairs = [
        (count, true, given)
        for true, counts in confusion.items()
        for given, count in counts.items()
        if given != true
    ]
    commonest = sorted(pairs, key=lambda pair: -pair[0])[:MAX_CONFUSIONS]
    rows = [[true, given, f"{count:,}"] for count, true, given in commonest]
    return Table("The commonest confusions", ["true", "taken for", "rows"], rows)


def _mistakes(mistakes: list[dict[str, Any]]) -> Table:
    rows = [
        [
            ", ".join(mistake["true"]),
            ", ".join(mistake["predicted"]),
            f"{mistake['probability']:.3f}",
            mistake["text"],
        ]
        for mistake in mistakes
    ]
    return Table("The most confident mistakes", ["true", "predicted", "probability", "text"], rows)
