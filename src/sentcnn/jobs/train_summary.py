"""The lines with which `sentcnn train` ends."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

from sentcnn.core.inference.verdict import dev_shortfalls, remarks, shortfalls, without_catch_all
from sentcnn.core.model.model import Model
from sentcnn.core.model.record import HeldOutScores

_TEACHER_PHRASES = {
    "dev_accuracy": "dev accuracy {:.1%}",
    "dev_accuracy_without": "the CNN alone {:.1%}",
    "dev_spearman": "dev Spearman {:.3f}",
    "dev_spearman_without": "the CNN alone {:.3f}",
    "test_accuracy": "test accuracy {:.1%}",
    "test_spearman": "test Spearman {:.3f}",
    "agreement": "agrees with the student on {:.1%}",
    "share": "share {:.1%} of the targets",
    "texts": "{:,} texts",
}


@dataclass(frozen=True)
class RunSummary:
    model: Model
    test: HeldOutScores  # of no rows, if there was no test
    has_own_dev: bool  # whether the user gave the dev rows
    is_dev_biased: bool

    def shortfalls(self) -> list[str]:
        """What is wrong, by the test rows if there are any."""
        if self.test.examples:
            return shortfalls(self.model, self.test, "the test rows")
        return dev_shortfalls(self.model)

    def lines(self) -> Iterator[str]:
        record, target = self.model.record, self.model.settings["precision"]
        if record.teacher:
            facts = asdict(record.teacher)
            if record.dev.agreement is not None:  # the dev line has it
                facts["agreement"] = None
            yield "teacher: " + ", ".join(
                phrase.format(facts[name])
                for name, phrase in _TEACHER_PHRASES.items()
                if facts[name] is not None
            )
        parts = {"dev": record.dev, "test": self.test}
        parts = {part: scores for part, scores in parts.items() if scores.examples}
        for part, scores in parts.items():
            if scores.mae is not None or scores.share_right is not None:
                yield self._score_line(part, scores)
            yield from remarks(scores)
            if target and scores.coverage is not None:
                yield self._precision_line(part, scores)
            if part == "dev":
                yield from self._what_dev_rests_on()
        for part, scores in list(parts.items())[-1:]:
            if weak := _weak_labels(scores, bool(target)):
                yield f"weakest labels on the {part} rows: {weak}"

    def _what_dev_rests_on(self) -> Iterator[str]:
        if self.is_dev_biased:
            yield (
                "These dev figures, and any threshold, are biased: review chose the rows, mostly "
                "for being hard. To check by a random sample, run `sentcnn review --random`, "
                "label it, and give it as --dev or --test."
            )
        elif self.model.settings["precision"] and not self.has_own_dev:
            yield (
                "That rests on held-out training rows, which cannot show how real messages fare. "
                "Label a random sample of those, and set the thresholds on it: "
                "train --init MODEL --dev ROWS."
            )

    def _precision_line(self, part: str, scores: HeldOutScores) -> str:
        line = (
            f"for a precision of {100 * self.model.settings['precision']:g}%, "
            f"{scores.coverage:.1%} of the {part} rows are answered"
        )
        if scores.precision is None:
            return line
        right = f"{scores.precision:.1%} of the answers are right"
        return f"{line}, and {right}{without_catch_all(self.model)}"

    def _score_line(self, part: str, scores: HeldOutScores) -> str:
        record, rows = self.model.record, f"on {scores.examples:,} rows"
        if part == "dev" and not self.has_own_dev:
            if record.folds:
                rows += f", by {record.folds}-fold cross-validation"
            elif record.refitted:
                rows += ", before refitting"
        if scores.mae is not None:
            return (
                f"{part} Spearman {scores.spearman:.3f}, mean absolute error {scores.mae:.3g} "
                f"(always giving the median: {scores.baseline_mae:.3g}), {rows}"
            )
        figure = f"{scores.share_right:.1%} (majority baseline {scores.majority:.1%})"
        if scores.agreement is not None:
            return f"{part} agreement with the teacher {figure}, {rows}"
        name = "accuracy"
        if self.model.task.multi_label:
            name = f"micro F1 {scores.micro_f1:.1%}, all labels right"
        return f"{part} {name} {figure}, macro F1 {scores.macro_f1:.1%}, {rows}"


def _weak_labels(scores: HeldOutScores, has_target: bool) -> str:
    """All of them under a precision target, and otherwise those that are missed half the time."""
    entries = []
    for each in scores.weakest_labels or []:
        if has_target or each["recall"] < 0.5:
            precision = "none" if each["precision"] is None else f"{each['precision']:.1%}"
            entries.append(f"{each['label']} (precision {precision}, recall {each['recall']:.1%})")
    return "; ".join(entries)
