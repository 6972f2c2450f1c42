"""An evaluation's summary as sentences and tables of plain text, for the terminal and the page."""

from dataclasses import dataclass
from typing import Any, NamedTuple

MOST_MATRIX_LABELS = 8
MOST_CONFUSIONS = 25
SIGNIFICANT = 0.05

Summary = dict[str, Any]  # what `evaluate --json` prints


class Table(NamedTuple):
    title: str
    headers: list[str]
    rows: list[list[str]]
    is_matrix: bool = False  # counts, with labels down the side and along the top


@dataclass(frozen=True)
class Tables:
    headline: list[str]  # sentences
    verdict: list[str]  # sentences about the other model, if there is one
    moved_labels: Table | None
    thresholds: Table
    labels: Table
    confusion: Table
    mistakes: Table

    @classmethod
    def of(cls, summary: Summary, multi_label: bool, other_name: str = "") -> "Tables":
        against = summary["against"]
        return cls(
            headline=_headline(summary, multi_label),
            verdict=_verdict(against, other_name) if against else [],
            moved_labels=_moved_labels(against, other_name) if against else None,
            thresholds=_thresholds(summary),
            labels=_labels(summary["per_label"]),
            confusion=_confusion(summary),
            mistakes=_mistakes(summary["mistakes"]),
        )


def _headline(summary: Summary, multi_label: bool) -> list[str]:
    low, high = summary["accuracy_interval"]
    name = "all labels right" if multi_label else "accuracy"
    rows = f"{summary['examples']:,} rows"
    lines = [f"{rows}: {name} {summary['accuracy']:.1%} (95% interval {low:.1%} to {high:.1%})"]
    macro_f1 = f"macro F1 {summary['macro_f1']:.1%}"
    if multi_label:
        return [*lines, f"{macro_f1}, micro F1 {summary['micro_f1']:.1%}"]
    lines.append(f"{macro_f1}, calibration error {summary['calibration_error']:.3f}")
    if threshold := summary["threshold"]:
        at = {row["threshold"]: row for row in summary["thresholds"]}
        coverage, precision = at[threshold]["coverage"], at[threshold]["precision"]
        right = "" if precision is None else f", precision {precision:.1%}"
        lines.append(f"At the model's threshold of {threshold:.3f}: coverage {coverage:.1%}{right}")
        lines.append(f"If every row were answered: accuracy {at[0]['precision']:.1%}")
    return lines


def _verdict(against: dict[str, Any], other_name: str) -> list[str]:
    difference, p_value = against["difference"], against["p_value"]
    low, high = (f"{100 * end:+.1f}" for end in against["interval"])
    if p_value >= SIGNIFICANT:
        verdict = "These rows do not show that the models differ"
    else:
        verdict = f"This model is {'better' if difference > 0 else 'worse'}"
    return [
        f"Against {other_name}, which scores {against['accuracy']:.1%}: "
        f"{100 * difference:+.1f} points (95% interval {low} to {high})",
        f"Rows that only this model gets right: {against['wins']:,}; "
        f"only the other: {against['losses']:,}",
        f"{verdict} (McNemar's test, p = {p_value:.2g}).",
    ]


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
    rows: list[list[str]] = []
    for each in summary["thresholds"]:
        precision = "" if each["precision"] is None else f"{each['precision']:.1%}"
        figures = [f"{each['coverage']:.1%}", precision]
        if each["threshold"] == summary["threshold"]:
            rows.append([f"{each['threshold']:.3f} (the model's)", *figures])
        elif not rows or rows[-1][1:] != figures:  # else it changes nothing
            rows.append([f"{each['threshold']:g}", *figures])
    return Table("Choosing a threshold", ["threshold", "coverage", "precision"], rows)


def _labels(per_label: dict[str, dict[str, Any]]) -> Table:
    weakest_first = sorted(per_label.items(), key=lambda item: (item[1]["f1"], -item[1]["support"]))
    rows = [
        [
            label,
            *(f"{scores[name]:.1%}" for name in ("precision", "recall", "f1")),
            f"{scores['support']:,}",
        ]
        for label, scores in weakest_first
    ]
    return Table("Labels, weakest first", ["label", "precision", "recall", "F1", "rows"], rows)


def _confusion(summary: Summary) -> Table:
    """A matrix of the answers if there are few labels, else the commonest confusions."""
    confusion = summary["confusion"]
    labels = list(dict.fromkeys([*summary["per_label"], *confusion]))
    if len(labels) <= MOST_MATRIX_LABELS:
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
    commonest = sorted(pairs, key=lambda pair: -pair[0])[:MOST_CONFUSIONS]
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
