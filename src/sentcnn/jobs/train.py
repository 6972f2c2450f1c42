"""The work of `sentcnn train`: read the files, train, save the model, and sum the run up."""

import signal
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sentcnn.core.inference.metrics import score
from sentcnn.core.inference.predictor import Predictor
from sentcnn.core.inference.verdict import RunSummary, trained_on_warning
from sentcnn.core.model.file import read_model, write_model
from sentcnn.core.model.model import Model
from sentcnn.core.model.record import HeldOutScores
from sentcnn.core.model.task import Scores
from sentcnn.core.training.pipeline import BestSoFar, train_model
from sentcnn.files.label_names import read_label_names
from sentcnn.files.layout import Layout
from sentcnn.jobs.data import read_splits, read_teaching
from sentcnn.jobs.prepare import prepare_job
from sentcnn.system.files import check_writable
from sentcnn.system.listener import Listener


def train_files(
    sources: Sequence[str],
    layout: Layout,
    settings: dict[str, Any],
    *,
    output: Path,
    dev: str | None,
    test: str | None,
    init: Path | None,
    vectors: str | None,
    label_names: str | None,
    teacher: str | None,
    unlabelled: Sequence[str],
    teacher_texts: int | None,
    engine: str,
    device: str,
    threads: int | None,
    listener: Listener,
) -> tuple[dict[str, Any], list[str], list[str]]:
    """Write the model to `output`. Return the dict of `train --json`, and the same in sentences:
    what is wrong with the model, and then the figures.

    After a Ctrl-C, the best model so far is saved before the interrupt goes on.
    """
    vector_file = vectors if Path(vectors or "").is_file() else None
    check_writable(
        output, inputs=[*sources, dev, test, vector_file, label_names, teacher, *unlabelled]
    )
    initial = read_model(init) if init else None
    is_scores = Scores.name in (settings["task"], initial and initial.task.name)
    layout = replace(layout.with_saved(initial and initial.layout), scores=is_scores)
    names = read_label_names(label_names, layout, listener) if label_names else {}
    known = [*(initial.task.known_labels if initial else ()), *names]
    data = read_splits(sources, dev, test, layout, known, listener)
    if initial and not sources:
        data = replace(data, layout=initial.layout)
    layout = layout.with_saved(data.layout)
    teaching = read_teaching(teacher, unlabelled, teacher_texts, device, layout, listener, names)
    job = prepare_job(
        settings,
        vectors=vectors,
        teaching=teaching,
        initial_model=initial,
        texts=data.train.texts,
        engine=engine,
        device=device,
        threads=threads,
        listener=listener,
    )
    best = BestSoFar()
    try:
        model = train_model(job, data, teaching, best).model
    except KeyboardInterrupt:
        if partial := best.model():
            _save(replace(partial, layout=data.layout), output)
            listener.notice(f"Interrupted. Saved the best model so far to {output}")
        raise
    _save(model, output)

    if not teaching:  # any teacher's scores are those of an earlier run
        model = replace(model, record=replace(model.record, teacher=None))
    test_scores = HeldOutScores()
    if data.test:
        test_scores = score(Predictor(model, job.hardware.engine), data.test, listener=listener)
        if initial and (learnt := int(model.was_trained_on(data.test.texts).sum())):
            listener.warning(trained_on_warning(learnt, len(data.test), "the model"))
    is_scored = model.record.dev.examples and model.record.dev.agreement is None
    summary = {
        "model": str(output),
        **model.task.to_json(),
        "variant": model.settings["variant"],
        "recipe": model.settings["recipe"],
        **model.record.to_json(),
        "dev_is_biased": bool(data.chosen_rows and is_scored and not data.dev),
        "precision_target": model.settings["precision"] or None,
        "meets_target": test_scores.meets(model.settings["precision"]),
        "threshold": model.threshold,
        **test_scores.to_json("test"),
    }
    run = RunSummary(model, test_scores, bool(data.dev), summary["dev_is_biased"])
    return summary, run.shortfalls(), list(run.lines())


def _save(model: Model, path: Path) -> None:
    """A Ctrl-C in these last moments would throw the whole run away, so it is ignored."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        write_model(model, path)
    finally:
        signal.signal(signal.SIGINT, handler)
