"""The work of `sentcnn train`: read the files, train, save the model, and sum the run up."""

import signal
from dataclasses import replace
from pathlib import Path
from typing import Any

from sentcnn.core.inference.metrics import score
from sentcnn.core.inference.predictor import Predictor
from sentcnn.core.inference.verdict import describe_run, run_shortfalls, trained_on_warning
from sentcnn.core.model.file import read_model, write_model
from sentcnn.core.model.model import Model
from sentcnn.core.model.record import HeldOutScores
from sentcnn.core.training.pipeline import BestSoFar
from sentcnn.jobs.request import Request, train_as_asked
from sentcnn.system.files import check_writable


def train_files(request: Request, output: Path) -> tuple[dict[str, Any], list[str], list[str]]:
    """Write the model to `output`. Return the dict of `train --json`, and the same in sentences:
    what is wrong with the model, and then the figures.

    After a Ctrl-C, the best model so far is saved before the interrupt goes on.
    """
    sources, listener = request.sources, request.listener
    vector_file = request.vectors if Path(request.vectors or "").is_file() else None
    files = [*sources, request.dev, request.test, request.label_names, *request.unlabelled]
    check_writable(output, inputs=[*files, vector_file, request.teacher])
    initial = read_model(request.init) if request.init else None
    data, names, pool = request.read(initial)
    layout = initial.layout if initial and not sources else data.layout
    teaching = request.teaching((row.text for row in pool) if request.unlabelled else None, names)
    setup = request.setup(initial, has_rows=bool(data.train))
    best = BestSoFar()
    try:
        model = train_as_asked(setup, data, teaching, best).model
    except KeyboardInterrupt:
        if partial := best.model():
            _save(replace(partial, layout=layout), output)
            listener.notice(f"Interrupted. Saved the best model so far to {output}")
        raise
    _save(replace(model, layout=layout), output)

    if not teaching:  # any teacher's scores are those of an earlier run
        model = replace(model, record=replace(model.record, teacher=None))
    test_scores = HeldOutScores()
    if data.test:
        test_scores = score(Predictor(model, setup.hardware.engine), data.test, listener=listener)
        if initial and (learnt := int(model.was_trained_on(data.test.texts).sum())):
            listener.warning(trained_on_warning(learnt, len(data.test), "the model"))
    is_scored = model.record.dev.examples and model.record.dev.agreement is None
    summary = {
        "model": str(output),
        **model.task.to_json(),
        "variant": model.settings["variant"],
        "recipe": model.settings["recipe"],
        **model.record.to_json(),
        "dev_is_biased": bool(data.train.is_biased and is_scored and not data.dev),
        "precision_target": model.settings["precision"] or None,
        "meets_target": test_scores.meets(model.settings["precision"]),
        "threshold": model.threshold,
        **test_scores.to_json("test"),
    }
    lines = describe_run(model, test_scores, bool(data.dev), summary["dev_is_biased"])
    return summary, run_shortfalls(model, test_scores), list(lines)


def _save(model: Model, path: Path) -> None:
    """A Ctrl-C in these last moments would throw the whole run away, so it is ignored."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        write_model(model, path)
    finally:
        signal.signal(signal.SIGINT, handler)
