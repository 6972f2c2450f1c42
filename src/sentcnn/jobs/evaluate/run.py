"""The work of `sentcnn evaluate`: read the rows, score one model or two, and write the report."""

from pathlib import Path
from typing import Any

from sentcnn.errors import SentCNNError
from sentcnn.inference.predictor import Predictor
from sentcnn.jobs.data import read_held_out
from sentcnn.jobs.evaluate.comparison import compare, respelled
from sentcnn.jobs.evaluate.evaluation import Evaluation
from sentcnn.jobs.evaluate.report import write_report
from sentcnn.jobs.evaluate.tables import Tables, trained_on_warning
from sentcnn.reading.examples import Examples
from sentcnn.reading.layout import Layout
from sentcnn.system.files import check_stdout, check_writable
from sentcnn.system.listener import QUIET, Listener
from sentcnn.system.threads import thread_count


def evaluate_examples(
    predictor: Predictor, examples: Examples, listener: Listener = QUIET
) -> dict[str, Any]:
    """The dict of `evaluate --json`, for rows that are in memory."""
    evaluation = _evaluate(predictor, examples, "the model", 1, listener)
    return evaluation.summary() | {"against": None}


def evaluate_files(
    model: Path,
    data: str,
    layout: Layout,
    *,
    against: Path | None,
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
    layout = layout.with_saved(predictor.model.layout)
    examples = read_held_out(data, "test", layout, predictor.model.labels, listener)

    evaluation = _evaluate(predictor, examples, str(model), threads, listener)
    summary = evaluation.summary() | {"against": None}
    if other:
        rows = respelled(examples, other.model.labels)
        other_evaluation = _evaluate(other, rows, str(against), threads, listener)
        summary["against"] = compare(evaluation, other_evaluation)
    tables = Tables.of(summary, predictor.model.task.multi_label, str(model), str(against))
    if report:
        write_report(evaluation, tables, f"{model.name} on {Path(data).name}", report)
        listener.notice(f"Wrote {report}")
    return summary, tables


def _evaluate(
    predictor: Predictor, examples: Examples, name: str, threads: int, listener: Listener
) -> Evaluation:
    if not examples:
        raise SentCNNError("there are no rows to evaluate on")
    evaluation = Evaluation(predictor, examples, threads)
    if evaluation.trained_on:
        listener.warning(trained_on_warning(evaluation.trained_on, len(examples), name))
    return evaluation
