"""A whole benchmark: the trials of each data set and variant, side by side, each run only once."""

import statistics
from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from sentcnn.errors import SentCNNError
from sentcnn.inference.metrics import MEASURES
from sentcnn.jobs.bench.excerpt import Excerpt
from sentcnn.jobs.bench.finished import FinishedRuns
from sentcnn.jobs.bench.paper import paper_tokenizer, published_accuracy
from sentcnn.jobs.bench.trial import Trial, data_fingerprint, trials_of
from sentcnn.jobs.bench.workers import Cluster, Results, dask_cluster, run_in_processes
from sentcnn.jobs.data import is_dataset, read_splits
from sentcnn.jobs.fetch import fetch
from sentcnn.reading.datasets import DataSet
from sentcnn.reading.labelled import Layout
from sentcnn.resources.catalogue import DATASETS
from sentcnn.settings import VARIANTS
from sentcnn.system.code import code_fingerprint
from sentcnn.system.listener import QUIET, Listener
from sentcnn.system.threads import MOST_THREADS, usable_cores
from sentcnn.teaching.teach import Teaching, label_ahead
from sentcnn.training.checks import check_labels
from sentcnn.training.job import Job

DEFAULT_FOLDS = 10


@dataclass(frozen=True)
class Plan:
    """What to compare, and where to run it. None is the user's having made no choice."""

    variants: Sequence[str] = ()
    folds: int | None = None
    seeds: int | None = None
    jobs: int | None = None
    threads: int | None = None
    scheduler: str | None = None


class Comparison(NamedTuple):
    """One line of the results: a variant on some data, with its trials by their keys."""

    source: str
    variant: str
    trials: dict[str, Trial]


def read_sources(
    sources: Sequence[str], dev: str | None, test: str | None, layout: Layout, listener: Listener
) -> dict[str, DataSet]:
    """The rows of each source, or of the paper's data sets. Missing data sets are fetched."""
    data = {}
    for source in dict.fromkeys(sources or DATASETS):
        if is_dataset(source):
            fetch(source, listener)
        data[source] = read_splits([source], dev, test, layout, (), listener)
        check_labels(data[source].train)
    return data


def run_bench(
    job: Job, teaching: Teaching | None, data: dict[str, DataSet], plan: Plan
) -> list[dict[str, Any]]:
    """A result for each data set and variant. `job` has all that their runs share."""
    listener = job.listener
    _note_idle_flags(data, plan, listener)
    finished = FinishedRuns(listener)
    with dask_cluster(plan.scheduler, listener) if plan.scheduler else nullcontext() as cluster:
        code = cluster.code_fingerprint() if cluster else code_fingerprint()
        comparisons = [
            comparison
            for source, rows in data.items()
            for comparison in _comparisons(job, teaching, source, rows, plan, code)
        ]
        trials = {key: trial for each in comparisons for key, trial in each.trials.items()}
        waiting = {key: trial for key, trial in trials.items() if key not in finished}
        if already := len(trials) - len(waiting):
            listener.notice(
                f"{already} of {len(trials)} runs are already done, and are not run again"
            )
        if teaching and not cluster:  # or runs side by side would each embed the same texts
            for source in dict.fromkeys(
                each.source for each in comparisons if each.trials.keys() & waiting
            ):
                label_ahead(job, teaching.for_data(data[source]), data[source].train)
        listener.progress("Benchmark", 0, len(waiting))
        results = _run_on(cluster, waiting, plan) if cluster else _run_here(waiting, plan)
        with closing(results):  # which ends the workers, whatever ends this loop
            for done, (key, result) in enumerate(results, 1):
                finished.add(key, result)
                for each in comparisons:
                    if key in each.trials and all(other in finished for other in each.trials):
                        accuracy = _summary(each, finished)["accuracy"]
                        listener.notice(f"{each.source} {each.variant}: {accuracy:.1%}")
                listener.progress("Benchmark", done, len(waiting))
    return [_summary(each, finished) for each in comparisons]


def _note_idle_flags(data: dict[str, DataSet], plan: Plan, listener: Listener) -> None:
    have_test_rows = [bool(rows.test) for rows in data.values()]
    if plan.folds and all(have_test_rows):
        listener.warning("--folds has no effect on data with test rows. --seeds repeats its run.")
    if plan.seeds and not any(have_test_rows):
        listener.warning(
            "--seeds has no effect on data without test rows. "
            "Give --test, or another --seed for other folds."
        )


def _comparisons(
    job: Job, teaching: Teaching | None, source: str, data: DataSet, plan: Plan, code: str
) -> Iterator[Comparison]:
    folds = plan.folds or DEFAULT_FOLDS
    if not data.test and len(data.train) < 2 * folds:
        raise SentCNNError(f"{source} has too few rows for {folds} folds. Lower --folds.")
    job = replace(job, listener=QUIET)
    if is_dataset(source) and job.settings.recipe == "paper":
        job = job.with_defaults(tokenizer=paper_tokenizer(source))
    teaching = teaching and teaching.for_data(data)
    if job.vectors and plan.scheduler:
        texts = [*data.train.texts, *(teaching.unlabelled if teaching else ())]
        job = replace(job, vectors=Excerpt(job.vectors, texts, job.settings))
    fingerprint = data_fingerprint(data, teaching)
    usual_variants = VARIANTS if job.vectors and not teaching else [job.settings.variant]
    for variant in dict.fromkeys(plan.variants) or usual_variants:
        variant_job = job.with_settings(variant=variant)
        trials = trials_of(data, variant_job, teaching, folds, plan.seeds or 1)
        yield Comparison(source, variant, {trial.key(fingerprint, code): trial for trial in trials})


def _run_here(trials: dict[str, Trial], plan: Plan) -> Results:
    """The runs share the threads, and a single job needs no other process."""
    threads = plan.threads or usable_cores()
    jobs = max(1, min(plan.jobs or threads, len(trials)))
    share = min(max(1, threads // jobs), plan.threads or MOST_THREADS)
    calls = {}
    for key, trial in trials.items():
        # torch's results depend on its threads, and by default none should depend on --jobs.
        steady = trial.job.hardware.engine == "native" or plan.threads
        calls[key] = partial(trial.run, share if steady else 1)
    if jobs == 1:
        return ((key, call()) for key, call in calls.items())
    return run_in_processes(calls, jobs)


def _run_on(cluster: Cluster, trials: dict[str, Trial], plan: Plan) -> Results:
    calls = {key: partial(trial.run, plan.threads or 1) for key, trial in trials.items()}
    return cluster.run(calls, plan.jobs)


def _summary(comparison: Comparison, finished: FinishedRuns) -> dict[str, Any]:
    source, variant, trials = comparison
    runs = [finished[key] for key in trials]
    accuracies = [run["accuracy"] for run in runs]
    return {
        "dataset": source,
        "variant": variant,
        **{name: statistics.fmean(run[name] for run in runs) for name in MEASURES},
        "deviation": statistics.stdev(accuracies) if len(runs) > 1 else None,
        "runs": accuracies,
        "paper": published_accuracy(source, variant) if is_dataset(source) else None,
        "seconds": sum(run["seconds"] for run in runs),
    }
