"""Held-out scores in words. `train`, `evaluate`, its page and the library all say these."""

from dataclasses import replace
from itertools import compress

from sentcnn.core.inference.metrics import wilson_interval
from sentcnn.core.model.model import Model
from sentcnn.core.model.record import HeldOutScores
from sentcnn.system.listener import format_names


def shortfalls(model: Model, scores: HeldOutScores, rows: str = "these rows") -> list[str]:
    """What is wrong with the model on the scored `rows`, the worst first, each with what helps."""
    found = [_missed_target(model, scores, rows), _lost_to_baseline(scores, rows)]
    if scores.missed_labels:
        is_balanced = model.settings["class_weight"] == "balanced"
        found.append(
            f"On {rows}, the model misses most of the rare {format_names(scores.missed_labels)}. "
            f"Label more such rows{'' if is_balanced else ', or add --class-weight balanced'}."
        )
    return list(filter(None, found))


def dev_shortfalls(model: Model) -> list[str]:
    """Those of a model that was just trained. Calibration has warned of a target out of reach."""
    dev = model.record.dev
    if dev.agreement is None:
        return shortfalls(model, replace(dev, coverage=None), "the dev rows")
    return [
        "Nothing has been checked against true labels: the model may agree with its teacher and "
        "still be wrong. Label the texts that `sentcnn review --random` draws, for --test."
    ]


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


def without_catch_all(model: Model) -> str:
    """What follows a precision, if the model has a class that it does not count."""
    catch_alls = list(compress(model.labels, model.task.is_catch_all))
    return f", not counting {format_names(catch_alls)}" if catch_alls else ""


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
