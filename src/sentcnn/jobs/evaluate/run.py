"""The work of `sentcnn evaluate`: read the rows, score one model or two, and write the report."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from sentcnn.core.inference.predictor import Predictor
from sentcnn.core.inference.verdict import shortfalls, trained_on_warning
from sentcnn.core.model.task import Scores
from sentcnn.errors import SentCNNError
from sentcnn.examples import Examples
from sentcnn.files.layout import Layout
from sentcnn.jobs.data import read_held_out
from sentcnn.jobs.evaluate.comparison import compare, respelled
from sentcnn.jobs.evaluate.evaluation import Evaluation
from sentcnn.jobs.evaluate.report import write_report
from sentcnn.jobs.evaluate.scores import ScoreEvaluation
from sentcnn.jobs.evaluate.tables import Tables, make_tables
from sentcnn.system.files import check_stdout, check_writable
from sentcnn.system.listener import QUIET, Listener
from sentcnn.system.remote import without_secrets
from sentcnn.system.threads import thread_count

# Every summary has all of these. One that does not apply to the task is None.
KEYS = (
    *("examples", "trained_on", "accuracy", "agreement", "accuracy_interval", "majority"),
    *("accuracy_in_classes", "macro_f1", "micro_f1", "precision_target", "meets_target"),
    *("calibration_error", "threshold", "coverage", "precision", "no_class", "thresholds"),
    *("per_label", "answered_per_label", "confusion", "spearman", "mae", "rmse", "baseline_mae"),
    *("unreadable", "mistakes", "cuts", "against"),
)


def evaluate_examples(
    predictor: Predictor, examples: Examples, listener: Listener = QUIET
) -> dict[str, Any]:
    """The dict of `evaluate --json`, for rows that are in memory."""
    evaluation = _evaluate(predictor, examples, "the model", 1, listener)
    for sentence in shortfalls(predictor.model, evaluation.held_out):
        listener.warning(sentence)
    return dict.fromkeys(KEYS) | evaluation.summary()


def evaluate_files(
    model: Path,
    data: str,
    layout: Layout,
    *,
    against: Path | None,
    score: str | None,
    report: Path | None,
    threads: int | None,
    listener: Listener,
) -> tuple[dict[str, Any], Tables]:
    """The dict of `evaluate --json`, and the same figures as tables."""
    inputs = model, against, data
    check_stdout(inputs)
    if report:
        check_writable(report, inputs)
    threads = thread_count(threads)
    predictor = Predictor.load(model, listener=listener)
    other = Predictor.load(against) if against else None
    task = predictor.model.task
    is_scores = isinstance(task, Scores)
    if other and isinstance(other.model.task, Scores) != is_scores:
        raise SentCNNError("--against needs two models of scores, or two models of classes")
    if is_scores and score is not None:
        raise SentCNNError(
            f"--score names a label, and {model} is a model of scores. Leave it out."
        )
    layout = replace(layout.with_saved(predictor.model.layout), scores=is_scores)
    examples = read_held_out(data, "test", layout, task.known_labels, listener)

    evaluation = _evaluate(predictor, examples, str(model), threads, listener)
    if isinstance(evaluation, ScoreEvaluation) and evaluation.is_circular:
        raise SentCNNError(
            f"{without_secrets(data)} holds this model's predictions, and not true scores. "
            "Add the true scores, or name their column with --label-column."
        )
    summary = dict.fromkeys(KEYS) | evaluation.summary()
    if score is not None and isinstance(evaluation, Evaluation):
        summary["cuts"] = evaluation.cuts(score)
    if other:
        rows = respelled(examples, other.model.task.known_labels)
        rival: Any = _evaluate(other, rows, str(against), threads, listener)
        summary["against"] = (
            compare(evaluation, rival)
            if isinstance(evaluation, Evaluation)
            else evaluation.compare(rival)
        )
    tables = make_tables(summary, evaluation, str(model), str(against), score)
    if report:
        write_report(
            evaluation, tables, f"{model.name} on {Path(without_secrets(data)).name}", report
        )
        listener.notice(f"Wrote {report}")
    return summary, tables


def _evaluate(
    predictor: Predictor, examples: Examples, name: str, threads: int, listener: Listener
) -> Evaluation | ScoreEvaluation:
    if not examples:
        raise SentCNNError("there are no rows to evaluate on")
    kind = ScoreEvaluation if isinstance(predictor.model.task, Scores) else Evaluation
    evaluation = kind(predictor, examples, threads)
    if evaluation.trained_on:
        listener.warning(trained_on_warning(evaluation.trained_on, len(examples), name))
    if evaluation.drift:
        listener.warning(evaluation.drift)
    return evaluation
