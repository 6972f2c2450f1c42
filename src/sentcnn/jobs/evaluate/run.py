"""The work of `sentcnn evaluate`: read the rows, score one model or two, and write the report."""

from dataclasses import replace
from pathlib import Path

from sentcnn.core.inference.predictor import Predictor
from sentcnn.core.inference.verdict import shortfalls, trained_on_warning
from sentcnn.errors import SentCNNError
from sentcnn.examples import Examples
from sentcnn.files.labels import match_labels
from sentcnn.files.layout import Layout
from sentcnn.jobs.data import read_held_out
from sentcnn.jobs.evaluate.evaluation import Evaluation, Figures
from sentcnn.jobs.evaluate.labels import LabelEvaluation
from sentcnn.jobs.evaluate.report import write_report
from sentcnn.jobs.evaluate.scores import ScoreEvaluation
from sentcnn.jobs.evaluate.tables import Findings, findings
from sentcnn.jobs.inspect import scored_label
from sentcnn.system.files import check_stdout, check_writable
from sentcnn.system.listener import QUIET, Listener
from sentcnn.system.remote import without_secrets
from sentcnn.system.threads import thread_count


def evaluate_examples(
    predictor: Predictor, examples: Examples, listener: Listener = QUIET
) -> Figures:
    """The dict of `evaluate --json`, for rows that are in memory."""
    evaluation = _evaluate(predictor, examples, "the model", 1, listener)
    for sentence in shortfalls(predictor.model, evaluation.scores):
        listener.warning(sentence)
    return evaluation.summary()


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
) -> tuple[Figures, Findings]:
    """The dict of `evaluate --json`, and the same figures as tables."""
    inputs = model, against, data
    check_stdout(inputs)
    if report:
        check_writable(report, inputs)
    threads = thread_count(threads)
    predictor = Predictor.load(model, listener=listener)
    other = Predictor.load(against) if against else None
    task = predictor.model.task
    if other and other.model.task.has_labels != task.has_labels:
        raise SentCNNError("--against needs two models of scores, or two models of classes")
    cut_label = None if score is None else scored_label(predictor.model, score)
    layout = replace(layout.with_saved(predictor.model.layout), scores=not task.has_labels)
    examples = read_held_out(data, "test", layout, task.known_labels, listener)

    evaluation = _evaluate(predictor, examples, str(model), threads, listener)
    if isinstance(evaluation, ScoreEvaluation) and evaluation.is_circular:
        raise SentCNNError(
            f"{without_secrets(data)} holds this model's predictions, and not true scores. "
            "Add the true scores, or name their column with --label-column."
        )
    summary = evaluation.summary()
    if cut_label is not None and isinstance(evaluation, LabelEvaluation):
        summary["cuts"] = evaluation.cuts(cut_label)
    if other:
        rows = _respelled(examples, other.model.task.known_labels)
        rival = _evaluate(other, rows, str(against), threads, listener)
        summary["against"] = evaluation.compare(rival)
    found = findings(summary, evaluation, str(model), str(against), score)
    if report:
        title = f"{model.name} on {Path(without_secrets(data)).name}"
        write_report(evaluation, summary, found, title, report)
        listener.notice(f"Wrote {report}")
    return summary, found


def _evaluate(
    predictor: Predictor, examples: Examples, name: str, threads: int, listener: Listener
) -> Evaluation:
    if not examples:
        raise SentCNNError("there are no rows to evaluate on")
    kind = LabelEvaluation if predictor.model.task.has_labels else ScoreEvaluation
    evaluation = kind(predictor, examples, threads)
    if evaluation.trained_on:
        listener.warning(trained_on_warning(evaluation.trained_on, len(examples), name))
    if evaluation.drift:
        listener.warning(evaluation.drift)
    return evaluation


def _respelled(examples: Examples, labels: list[str]) -> Examples:
    """The rows with each label in the letter case that it has in a model's `labels`."""
    distinct_rows = set(examples.labels)
    spelling = match_labels(set().union(*distinct_rows), labels)
    rows = {row: tuple(spelling.get(label, label) for label in row) for row in distinct_rows}
    return replace(examples, labels=[rows[row] for row in examples.labels])
