"""An evaluation's summary as sentences and tables of plain text, for the terminal and the page."""

from typing import Any, NamedTuple

from sentcnn.core.inference.verdict import (
    describe_answers,
    describe_scores,
    remarks,
    shortfalls,
    trained_on_warning,
)
from sentcnn.jobs.evaluate.evaluation import Evaluation, Figures

MAX_MATRIX_LABELS = 8
MAX_CONFUSIONS = 25
SIGNIFICANT = 0.05

# The header of each figure's column, and the format of its numbers
COLUMNS = {
    "label": ("label", ""),
    "text": ("text", ""),
    "true": ("true", ".4g"),
    "predicted": ("predicted", ".4g"),
    "taken_for": ("taken for", ""),
    "probability": ("probability", ".3f"),
    "threshold": ("threshold", ".3f"),
    "cut": ("cut", "g"),
    "kept": ("rows", ".1%"),
    "coverage": ("coverage", ".1%"),
    "precision": ("precision", ".1%"),
    "recall": ("recall", ".1%"),
    "f1": ("F1", ".1%"),
    "change": ("change", "+.1f"),
    "support": ("rows", ","),
    "answered_threshold": ("threshold", ".3f"),
    "answered_answers": ("answers", ","),
    "answered_precision": ("their precision", ".1%"),
    "answered_recall": ("their recall", ".1%"),
}


class Section(NamedTuple):
    """A table with its title."""

    title: str
    headers: list[str]
    rows: list[list[str]]
    word_columns: int = 1  # the first so many hold words, and the others numbers
    is_matrix: bool = False  # counts, with labels down the side and along the top


class Findings(NamedTuple):
    shortfalls: list[str]  # sentences that come first
    warnings: list[str]  # for the page; the terminal has had them as notices
    headline: list[str]
    verdict: list[str]  # sentences about the other model, if there is one
    sections: dict[str, Section]  # those that apply to this evaluation, in order


def findings(
    summary: Figures, evaluation: Evaluation, name: str, other_name: str, cut_label: str | None
) -> Findings:
    """`name` and `other_name` are what to call the model and that of `--against`."""
    model, scores, against = evaluation.model, evaluation.scores, summary["against"]
    lead = shortfalls(model, scores)
    warnings = [
        trained_on_warning(each["trained_on"], scores.examples, whose)
        for whose, each in ((name, summary), (other_name, against))
        if each and each["trained_on"]
    ]
    warnings += filter(None, [evaluation.drift])
    verdict = _verdict(against, other_name) if against else []
    figures = describe_scores(model, scores)
    if not model.task.has_labels:
        more = [] if summary["rmse"] is None else [f"root mean square error {summary['rmse']:.3g}"]
        headline = [figures, *more, *remarks(scores)]
        misses = _section("The worst misses", summary["mistakes"], "true predicted text")
        return Findings(lead, warnings, headline, verdict, {"mistakes": misses})

    multi_label = model.task.multi_label
    has_threshold = not multi_label and summary["threshold"] is not None
    abstains = has_threshold or (not multi_label and summary["coverage"] < 1)
    headline = [f"{figures}, if all are answered" if abstains else figures]
    if interval := summary["accuracy_interval"]:
        line = "95% interval of the share of right rows: {:.1%} to {:.1%}".format(*interval)
        if not multi_label:
            line += f"; calibration error {summary['calibration_error']:.3f}"
        headline.append(line)
    headline += remarks(scores)
    if abstains or multi_label:
        headline.append(f"As predict answers: {describe_answers(model, scores)}")
        if summary["no_class"]["examples"]:
            line = "Texts of no class: {examples:,}, of which {unanswered:,} went unanswered"
            headline.append(line.format(**summary["no_class"]))

    sections = {}
    if against:
        moved = [each | {"change": 100 * each["difference"]} for each in against["labels"]]
        title = f"The labels that moved most from {other_name}"
        sections["moved"] = _section(title, moved, "label f1 change support")
    if cut_label:
        title = f"The rows whose probability of {cut_label} reaches each cut"
        sections["cuts"] = _section(title, summary["cuts"], "cut kept precision recall")
    sections |= {
        "thresholds": _thresholds(summary),
        "labels": _labels(summary, abstains, has_threshold),
        "confusion": _confusion(summary),
        "mistakes": _section(
            "The most confident mistakes", summary["mistakes"], "true predicted probability text"
        ),
    }
    return Findings(lead, warnings, headline, verdict, sections)


def _section(title: str, entries: list[Figures], columns: str) -> Section:
    """A row for each entry. `columns` has keys of COLUMNS, with spaces between."""
    keys = columns.split()
    rows = [[_cell(entry.get(key), COLUMNS[key][1]) for key in keys] for entry in entries]
    return Section(title, [COLUMNS[key][0] for key in keys], rows)


def _cell(value: Any, number_format: str) -> str:
    if isinstance(value, int | float):
        return format(value, number_format)
    return ", ".join(value) if isinstance(value, list) else value or ""


def _verdict(against: Figures, other_name: str) -> list[str]:
    difference, (low, high) = against["difference"], against["interval"]
    measure = "spearman" if "spearman" in against else "accuracy"
    is_true = against["agreement"] is None
    figure = against[measure if is_true else "agreement"]
    if measure == "spearman":
        test = "paired bootstrap"
        lines = [
            f"Against {other_name}, whose Spearman is {figure:.3f}: "
            f"{difference:+.3f} (95% interval {low:+.3f} to {high:+.3f})"
        ]
    else:
        test = "McNemar's test"
        lines = [
            f"Against {other_name}, which scores {figure:.1%}: "
            f"{100 * difference:+.1f} points (95% interval {100 * low:+.1f} to {100 * high:+.1f})",
            f"Rows that only this model gets right: {against['wins']:,}; "
            f"only the other: {against['losses']:,}",
        ]
    conclusion = "These rows do not show that the models differ"
    if against["p_value"] < SIGNIFICANT:
        conclusion = f"This model is {'better' if difference > 0 else 'worse'}"
        conclusion += "" if is_true else " at agreeing with the labeller"
    return [*lines, f"{conclusion} ({test}, p = {against['p_value']:.2g})."]


def _thresholds(summary: Figures) -> Section:
    # Where labels have thresholds of their own, no single one need give the model's answers.
    own = {name: summary[name] for name in ("threshold", "coverage", "precision")}
    section = _section("Choosing a threshold", summary["thresholds"], " ".join(own))
    rows: list[list[str]] = []
    for entry, (threshold, *figures) in zip(summary["thresholds"], section.rows, strict=True):
        if entry == own:
            rows.append([f"{threshold} (the model's)", *figures])
        elif not rows or rows[-1][1:] != figures:  # a threshold that changes nothing is left out
            rows.append([threshold, *figures])
    return section._replace(rows=rows)


def _labels(summary: Figures, abstains: bool, has_threshold: bool) -> Section:
    """The weakest first. Last come the labels that have no rows, and those that the model lacks."""
    answered = summary["answered_per_label"]

    def weakness(entry: Figures) -> tuple[bool, float, int]:
        return not (entry["support"] and entry["label"] in answered), entry["f1"], -entry["support"]

    entries = []
    for label, scores in summary["per_label"].items():
        as_answered = {f"answered_{key}": value for key, value in answered.get(label, {}).items()}
        entries.append({"label": label, **scores, **as_answered})
    title, columns = "Labels, weakest first", "label precision recall f1 support"
    if abstains:
        title += ", if all rows are answered"
    if has_threshold:
        title += " and then as predict answers"
        columns += " answered_threshold answered_answers answered_precision answered_recall"
    return _section(title, sorted(entries, key=weakness), columns)


def _confusion(summary: Figures) -> Section:
    """A matrix of the answers if there are few labels, else the commonest confusions."""
    confusion = summary["confusion"]
    labels = list(dict.fromkeys([*summary["per_label"], *confusion]))
    if len(labels) <= MAX_MATRIX_LABELS:
        rows = [
            [true, *(f"{counts.get(given, 0):,}" for given in labels)]
            for true, counts in confusion.items()
        ]
        return Section("Confusion", ["true \\ predicted", *labels], rows, is_matrix=True)
    pairs = [
        {"true": true, "taken_for": given, "support": count}
        for true, counts in confusion.items()
        for given, count in counts.items()
        if given != true
    ]
    commonest = sorted(pairs, key=lambda pair: -pair["support"])[:MAX_CONFUSIONS]
    section = _section("The commonest confusions", commonest, "true taken_for support")
    return section._replace(word_columns=2)
