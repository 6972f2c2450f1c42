"""A whole benchmark: the trials of each data set and variant, side by side, each run only once."""

import json
import statistics
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import joblib

from sentcnn.errors import SentCNNError
from sentcnn.jobs.bench.cluster import Excerpt, dask_backend
from sentcnn.jobs.bench.paper import paper_tokenizer, published_accuracy
from sentcnn.jobs.bench.trial import Trial, fingerprint, trials_of
from sentcnn.jobs.data import is_dataset, read_splits
from sentcnn.jobs.fetch import fetch
from sentcnn.jobs.prepare import prepare_job
from sentcnn.reading.labelled import Layout
from sentcnn.resources.cache import cache_folder
from sentcnn.resources.catalogue import DATASETS
from sentcnn.settings import VARIANTS
from sentcnn.system.files import replacing
from sentcnn.system.listener import QUIET, Listener
from sentcnn.system.threads import thread_count, usable_cores
from sentcnn.training.checks import check_labels


def run_bench(
    sources: Sequence[str],
    variants: Sequence[str],
    given: dict[str, Any],
    *,
    vectors: str | None,
    dev: str | None,
    test: str | None,
    layout: Layout,
    folds: int,
    seeds: int,
    jobs: int | None,
    scheduler: str | None,
    engine: str,
    listener: Listener,
) -> list[dict[str, Any]]:
    """A result for each data set and variant. `given` are the settings that the user chose."""
    most_demanding = max(variants, key=VARIANTS.index, default=None)
    job = prepare_job(
        given | {"variant": most_demanding},
        vectors=vectors,
        engine=engine,
        threads=1,
        listener=listener,
    )
    store, hardware = job.vectors, job.hardware
    variants = list(dict.fromkeys(variants)) or (VARIANTS if store else ["rand"])
    jobs = jobs or (-1 if scheduler else usable_cores())
    if hardware.engine == "native" and not scheduler:  # its results do not depend on the threads
        hardware = hardware._replace(threads=max(1, thread_count(None) // jobs))

    cells: dict[tuple[str, str], dict[Path, Trial]] = {}
    for source in sources or DATASETS:
        chosen = replace(job, hardware=hardware, listener=QUIET)
        if is_dataset(source):
            fetch(source, listener)
            if given.get("recipe") == "paper":
                chosen = chosen.with_defaults(tokenizer=paper_tokenizer(source))
        data = read_splits(source, dev, test, layout, (), listener)
        check_labels(data.train)
        if not data.test and len(data.train) < 2 * folds:
            raise SentCNNError(f"{source} has too few rows for {folds} folds. Lower --folds.")
        if store and scheduler:
            chosen = replace(chosen, vectors=Excerpt(store, data, chosen.settings))
        name = fingerprint(data)
        for variant in variants:
            trials = trials_of(data, chosen.with_settings(variant=variant), folds, seeds)
            cells[source, variant] = {
                cache_folder() / "bench" / f"{trial.key(name)}.json": trial for trial in trials
            }

    waiting = {
        path: trial for cell in cells.values() for path, trial in cell.items() if not path.exists()
    }
    total = len({path for cell in cells.values() for path in cell})
    if len(waiting) < total:
        listener.notice(
            f"{total - len(waiting)} of {total} runs are already done, and are not run again"
        )
    listener.progress("Benchmark", 0, len(waiting))
    for done, path in enumerate(run_trials(waiting, jobs, scheduler), 1):
        for (source, variant), cell in cells.items():
            if path in cell and all(each.exists() for each in cell):
                listener.notice(
                    f"{source} {variant}: {_result(source, variant, cell)['accuracy']:.1%}"
                )
        listener.progress("Benchmark", done, len(waiting))
    return [_result(source, variant, cell) for (source, variant), cell in cells.items()]


def run_trials(trials: dict[Path, Trial], jobs: int, scheduler: str | None) -> Iterator[Path]:
    """Save each trial's result to its path as it finishes, and yield the path."""
    # A trial travels inside the function. As an argument, Dask would keep its only copy on one
    # worker, and could not run it again after that worker died.
    calls = (
        joblib.delayed(partial(_run, number, trial))()
        for number, trial in enumerate(trials.values())
    )
    paths = list(trials)
    with dask_backend(scheduler) if scheduler else nullcontext():
        for number, result in joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1)(
            calls
        ):
            paths[number].parent.mkdir(parents=True, exist_ok=True)
            with replacing(paths[number]) as file:
                file.write(json.dumps(result).encode())
            yield paths[number]


def _run(number: int, trial: Trial) -> tuple[int, dict[str, float]]:
    return number, trial.run()


def _result(source: str, variant: str, cell: dict[Path, Trial]) -> dict[str, Any]:
    runs = [json.loads(path.read_bytes()) for path in cell]
    accuracies = [run["accuracy"] for run in runs]
    return {
        "dataset": source,
        "variant": variant,
        **{
            name: statistics.fmean(run[name] for run in runs)
            for name in ("accuracy", "macro_f1", "micro_f1")
        },
        "deviation": statistics.stdev(accuracies) if len(runs) > 1 else None,
        "runs": accuracies,
        "paper": published_accuracy(source, variant) if is_dataset(source) else None,
        "seconds": sum(run["seconds"] for run in runs),
    }
