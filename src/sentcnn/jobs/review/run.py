"""The work of `sentcnn review`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from sentcnn.inference.predictor import Predictor
from sentcnn.jobs.data import read_splits
from sentcnn.jobs.prepare import prepare_job
from sentcnn.jobs.review.suspects import find_suspects
from sentcnn.jobs.review.to_label import choose_texts
from sentcnn.reading.layout import Layout
from sentcnn.reading.texts import read_unlabelled
from sentcnn.system.listener import Listener
from sentcnn.teaching.texts import excluding, sample
from sentcnn.training.checks import check_task
from sentcnn.training.defaults import settle
from sentcnn.training.fit import fit
from sentcnn.training.job import ProgressOnly

MOST_TEXTS = 200_000  # a larger pool of unlabelled texts is sampled


def review(
    sources: Sequence[str],
    unlabelled: Sequence[str],
    layout: Layout,
    *,
    top: int,
    vectors: str | None,
    threads: int | None,
    listener: Listener,
) -> dict[str, list[dict[str, Any]]]:
    """The dict of `review --json`."""
    data = read_splits(sources, None, None, layout, (), listener)
    examples = data.train
    layout = layout.with_saved(data.layout)
    texts = chain(data.unlabelled, read_unlabelled(unlabelled, layout, listener))
    pool = sample(excluding(texts, examples.texts), MOST_TEXTS)
    if len(pool) == MOST_TEXTS:
        listener.notice(f"Choosing among a sample of {MOST_TEXTS:,} of the unlabelled texts.")

    job = prepare_job(
        {"recipe": "fast"},
        vectors=vectors,
        texts=examples.texts,
        threads=threads,
        listener=listener,
    )
    task = check_task(job, examples)
    settled = settle(job, examples.texts, len(task.labels), has_dev=False)
    suspects = find_suspects(settled, task, examples, top)
    to_label = []
    if pool:
        model = fit(replace(job, listener=ProgressOnly(listener, "Training")), examples)
        to_label = choose_texts(Predictor(model, job.hardware.engine), pool, top)
    return {"suspects": suspects, "to_label": to_label}
