"""Held-out scores in words. `train`, `evaluate`, its page and the library all say these."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import compress

from sentcnn.core.inference.metrics import wilson_interval
from sentcnn.core.model.model import Model
from sentcnn.core.model.record import HeldOutScores
from sentcnn.system.listener import format_names

BIASED = (
    "biased: review chose the rows, mostly for being hard, or they are a model's mistakes. To "
    "check by a random sample, run `sentcnn review --random`, label it, and give it as --dev or "
    "--test."
)
_TEACHER_PHRASES = {
    "dev_accuracy": "dev accuracy {:.1%}",
    "dev_accuracy_without": "the CNN alone {:.1%}",
    "dev_spearman": "dev Spearman {:.3f}",
    "dev_spearman_without": "the CNN alone {:.3f}",
    "test_accuracy": "test accuracy {:.1%}",
    "test_spearman": "test Spearman {:.3f}",
    "agreement": "agrees with the student on {:.1%}",
    "share": "gives {:.1%} of each target",
    "texts": "{:,} texts",
}


def shortfalls(model: Model, scores: HeldOutScores, rows: str = "these rows") -> list[str]:
    """What is wrong with the model on the scored `rows`, the worst first, each with what helps."""
    found = [_missed_target(model, scores, rows), _lost_to_baseline(scores, rows)]
    if scores.agreement is not None:
        found.insert(
            0,
            f"Nothing has been checked on {rows}: a model labelled them, so every figure shows "
            "agreement with it, and both may be wrong. Label the texts that "
            "`sentcnn review --random` draws, for --test or evaluate.",
        )
    if scores.missed_labels:
        is_balanced = model.settings["class_weight"] == "balanced"
        found.append(
            f"On {rows}, the model misses most of the rare {format_names(scores.missed_labels)}. "
            f"Label more such rows{'' if is_balanced else ', or add --class-weight balanced'}."
        )
    return list(filter(None, found))


def run_shortfalls(model: Model, test: HeldOutScores | None = None) -> list[str]:
    """Those of a model that was just trained: by the test rows, or else by the dev rows.

    Calibration has already warned of a target that the dev rows miss.
    """
    if test and test.examples:
        return shortfalls(model, test, "the test rows")
    return shortfalls(model, replace(model.record.dev, coverage=None), "the dev rows")


def _missed_target(model: Model, scores: HeldOutScores, rows: str) -> str:
    target = model.settings["precision"]
    if scores.meets(target) is not False:
        return ""
    missed = f"The precision target of {100 * target:g}% is missed on {rows}"
    remedy = "Set the thresholds on a sample of real messages: train --init MODEL --dev ROWS."
    if scores.precision is None:
        return f"{missed}: none gets an answer to act on. {remedy}"
    fact = f"{missed}: {scores.precision:.1%} of {scores.answers:,} answers are right"
    if wilson_interval(scores.precision, scores.answers)[1] >= target:
        return f"{fact}. Chance could explain that, so check on more rows."
    return f"{fact}. {remedy}"


def _lost_to_baseline(scores: HeldOutScores, rows: str) -> str:
    if scores.baseline_mae and scores.mae is not None and scores.mae >= scores.baseline_mae:
        answer = "median score"
        figures = f"an error of {scores.mae:.3g} against {scores.baseline_mae:.3g}"
    elif scores.majority and (scores.share_right or 0) <= scores.majority < 1:
        answer = "commonest label"
        figures = f"{scores.share_right:.1%} against {scores.majority:.1%}"
    else:
        return ""
    return (
        f"On {rows}, the model does no better than always giving the {answer} ({figures}). "
        "Labelled rows that are more like these help, and so do word vectors or a teacher."
    )


def trained_on_warning(trained_on: int, rows: int, model_name: str) -> str:
    return (
        f"{trained_on:,} of the {rows:,} texts are among those that {model_name} was trained on, "
        "long numbers aside, which flatters its score. Evaluate on rows that had no part in it."
    )


def describe_scores(model: Model, scores: HeldOutScores) -> str:
    """The main figures, beside their baseline."""
    rows = f"on {scores.examples:,} rows"
    if scores.mae is not None:
        return (
            f"Spearman {scores.spearman:.3f}, mean absolute error {scores.mae:.3g} "
            f"(always giving the median: {scores.baseline_mae:.3g}), {rows}"
        )
    if model.task.has_labels:
        figure = f"{scores.share_right:.1%} (majority baseline {scores.majority:.1%})"
    else:
        figure = f"{scores.agreement:.3f} (Spearman)"
    if scores.agreement is not None:
        teacher = model.record.teacher
        is_teachers = teacher and teacher.agreement == scores.agreement
        return f"agreement with the {'teacher' if is_teachers else 'labeller'} {figure}, {rows}"
    name = "accuracy"
    if model.task.multi_label:
        name = f"micro F1 {scores.micro_f1:.1%}, all labels right"
    return f"{name} {figure}, macro F1 {scores.macro_f1:.1%}, {rows}"


def describe_answers(model: Model, scores: HeldOutScores) -> str:
    """How many rows `predict` answers, and how many of its answers are right."""
    text = f"coverage {scores.coverage:.1%}"
    if scores.precision is not None:
        text += f", precision {scores.precision:.1%}"
    if catch_alls := list(compress(model.labels, model.task.is_catch_all)):
        text += f", not counting {format_names(catch_alls)}"
    if target := model.settings["precision"]:
        text += f" (the target is {100 * target:g}%)"
    return text


def remarks(scores: HeldOutScores) -> list[str]:
    """Sentences about the rows that the model could not get right."""
    lines = []
    if scores.no_class and scores.accuracy_in_classes is not None:
        lines.append(
            f"{scores.no_class:,} rows are of no class, and count as wrong. On the other "
            f"{scores.examples - scores.no_class:,}, the accuracy is "
            f"{scores.accuracy_in_classes:.1%}."
        )
    if scores.unreadable:
        lines.append(f"{scores.unreadable:,} rows get no answer, since the model cannot read them.")
    return lines


def describe_run(
    model: Model, test: HeldOutScores, has_own_dev: bool, is_dev_biased: bool
) -> Iterator[str]:
    """The lines that `train` ends on. `has_own_dev` is whether the user gave the dev rows."""
    record, target = model.record, model.settings["precision"]
    if record.teacher:
        facts = asdict(record.teacher)
        if record.dev.agreement == record.teacher.agreement:  # the dev line has it
            facts["agreement"] = None
        yield "teacher: " + ", ".join(
            phrase.format(facts[name])
            for name, phrase in _TEACHER_PHRASES.items()
            if facts[name] is not None
        )
    if record.dev.examples:
        how = ", before refitting" if record.refitted else ""
        if record.folds:
            how = f", by {record.folds}-fold cross-validation"
        yield from _describe_part(model, "dev", record.dev, how)
        if is_dev_biased:
            yield f"These dev figures, and any threshold, are {BIASED}"
        elif target and not has_own_dev:
            yield (
                "That rests on held-out training rows, which cannot show how real messages fare. "
                "Label a random sample of those, and set the thresholds on it: "
                "train --init MODEL --dev ROWS."
            )
    yield from _describe_part(model, "test", test)
    part, scores = ("test", test) if test.examples else ("dev", record.dev)
    if weak := _weak_labels(scores, bool(target)):
        yield f"weakest labels on the {part} rows: {weak}"


def _describe_part(model: Model, part: str, scores: HeldOutScores, how: str = "") -> Iterator[str]:
    """The figures of the dev or the test rows. Where nothing was measured, there are none."""
    if scores.mae is not None or scores.share_right is not None:
        yield f"{part} {describe_scores(model, scores)}{how}"
    yield from remarks(scores)
    if model.settings["precision"] and scores.coverage is not None:
        yield f"{part} {describe_answers(model, scores)}"


def _weak_labels(scores: HeldOutScores, has_target: bool) -> str:
    """All of them under a precision target, and otherwise those that are missed half the time."""
    entries = []
    for each in scores.weakest_labels or []:
        if has_target or each["recall"] < 0.5:
            precision = "none" if each["precision"] is None else f"{each['precision']:.1%}"
            entries.append(f"{each['label']} (precision {precision}, recall {each['recall']:.1%})")
    return "; ".join(entries)
