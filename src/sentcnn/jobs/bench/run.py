"""A whole benchmark: the trials of each data set and variant, side by side, each run only once."""

import statistics
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from sentcnn.core.inference.metrics import MEASURES
from sentcnn.core.model.task import Scores
from sentcnn.core.settings import VARIANTS
from sentcnn.core.training.checks import check_task
from sentcnn.core.training.plan import Setup
from sentcnn.examples import DataSet, Examples
from sentcnn.files.texts import read_unlabelled
from sentcnn.jobs.bench.results import PAPER_ACCURACY, Figures, finished_run, keeping
from sentcnn.jobs.bench.trial import Trial, VectorSubset, data_fingerprint, outer_folds
from sentcnn.jobs.data import is_dataset, read_splits
from sentcnn.jobs.fetch import fetch
from sentcnn.jobs.request import Request, by_token
from sentcnn.jobs.workers import Results, run_in_processes, run_on_cluster
from sentcnn.resources.catalogue import DATASETS
from sentcnn.resources.derived import TokenIndex
from sentcnn.system.code import code_fingerprint, digest
from sentcnn.system.files import check_stdout
from sentcnn.system.listener import QUIET, Listener, format_measure
from sentcnn.system.remote import without_secrets
from sentcnn.system.threads import MAX_THREADS, usable_cores
from sentcnn.teaching.lesson import prepare_lesson
from sentcnn.teaching.teacher import Teaching
from sentcnn.teaching.transformer import load_transformer

DEFAULT_FOLDS = 10
# The paper's other data sets have the tokenizer `paper`.
PAPER_TOKENIZERS = {"trec": "paper-cased", "sst1": "paper-unsplit", "sst2": "paper-unsplit"}


@dataclass(frozen=True)
class Schedule:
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


def bench(request: Request, schedule: Schedule) -> list[dict[str, Any]]:
    """The `results` of `bench --json`."""
    layout, listener = request.layout_for(), request.listener
    check_stdout([*request.sources, request.dev, request.test, *request.unlabelled])
    pool = (row.text for row in read_unlabelled(request.unlabelled, layout, listener))
    teaching = request.teaching(pool if request.unlabelled else None, {})
    if teaching:  # the files can be read only once, and every run needs their texts
        teaching = replace(teaching, unlabelled=teaching.sample_pool(DataSet(Examples([], []))))
    # The runs need vectors unless all the variants are rand, which is the first of VARIANTS.
    variant = max(schedule.variants, key=VARIANTS.index, default=None)
    settings = request.settings | {"variant": variant}
    setup = replace(request, settings=settings, threads=schedule.threads).setup()
    data: dict[str, DataSet] = {}
    for source in dict.fromkeys(request.sources or DATASETS):
        if is_dataset(source):
            fetch(source, listener)
        rows = read_splits([source], request.dev, request.test, layout, (), listener)
        data[without_secrets(source)] = rows
    return _run_all(setup, teaching, data, schedule)


def _run_all(
    setup: Setup, teaching: Teaching | None, data: dict[str, DataSet], schedule: Schedule
) -> list[dict[str, Any]]:
    """A result for each data set and variant. `setup` has all that their runs share."""
    listener = setup.listener
    _note_idle_flags(data, schedule, listener)
    code = code_fingerprint()
    if schedule.scheduler:  # its workers' sentcnn may differ from ours
        ((_, code),) = run_on_cluster({"code": code_fingerprint}, schedule.scheduler, listener)
    if teaching:
        teacher = load_transformer(teaching.teacher, "cpu", listener).fingerprint()
        code = digest(code, teacher, teaching.max_texts, teaching.unlabelled)
    comparisons = [
        comparison
        for source, rows in data.items()
        for comparison in _comparisons(setup, teaching, source, rows, schedule, code)
    ]
    trials = {key: trial for each in comparisons for key, trial in each.trials.items()}
    finished = {key: result for key in trials if (result := finished_run(key))}
    waiting = {key: trial for key, trial in trials.items() if key not in finished}
    if already := len(finished):
        listener.notice(f"{already} of {len(trials)} runs are already done, and are not run again")
    if teaching and not schedule.scheduler:  # or runs side by side would each embed the same texts
        for source in dict.fromkeys(
            each.source for each in comparisons if each.trials.keys() & waiting
        ):
            lesson = prepare_lesson(setup, data[source], teaching)
            lesson.teacher.embed(lesson.texts.all)
    listener.progress("Benchmark", 0, len(waiting))
    # Closing the results ends the workers, whatever ends this loop.
    with closing(_run(waiting, schedule, listener)) as results:
        for done, (key, result) in enumerate(keeping(results, listener), 1):
            finished[key] = result
            for each in comparisons:
                if key in each.trials and each.trials.keys() <= finished.keys():
                    summary = _summary(each, finished)
                    mean = format_measure(summary["measure"], statistics.fmean(summary["runs"]))
                    listener.notice(f"{each.source} {each.variant}: {mean}")
            listener.progress("Benchmark", done, len(waiting))
    return [_summary(each, finished) for each in comparisons]


def _note_idle_flags(data: dict[str, DataSet], schedule: Schedule, listener: Listener) -> None:
    have_test_rows = [bool(rows.test) for rows in data.values()]
    if schedule.folds and all(have_test_rows):
        listener.warning("--folds has no effect on data with test rows. --seeds repeats its run.")
    if schedule.seeds and not any(have_test_rows):
        listener.warning(
            "--seeds has no effect on data without test rows. "
            "Give --test, or another --seed for other folds."
        )


def _comparisons(
    setup: Setup,
    teaching: Teaching | None,
    source: str,
    data: DataSet,
    schedule: Schedule,
    code: str,
) -> Iterator[Comparison]:
    setup, seed = replace(setup, listener=QUIET), setup.known_settings["seed"]
    task = check_task(data.train, setup)
    if is_dataset(source) and setup.known_settings["recipe"] == "paper":
        tokenizer = PAPER_TOKENIZERS.get(source, "paper")
        setup = replace(setup, options={"tokenizer": tokenizer} | setup.options)
    vectors_fingerprint = None
    if isinstance(setup.vectors, TokenIndex):
        vectors_fingerprint = setup.vectors.vectors.fingerprint
        index = by_token(setup.vectors.vectors, setup.known_settings["tokenizer"])
        setup = replace(setup, vectors=index)
        if schedule.scheduler:
            texts = [*data.train.texts, *(teaching.sample_pool(data) if teaching else ())]
            setup = replace(setup, vectors=VectorSubset(index, setup.known_settings, texts))
    if data.test:
        runs = [(data, seed + number) for number in range(schedule.seeds or 1)]
    else:
        folds = outer_folds(source, data, schedule.folds or DEFAULT_FOLDS, seed, task)
        runs = [(fold, seed) for fold in folds]
    fingerprints = [data_fingerprint(rows) for rows, _ in runs]
    usual_variants = (
        VARIANTS if setup.vectors and not teaching else [setup.known_settings["variant"]]
    )
    for variant in dict.fromkeys(schedule.variants) or usual_variants:
        shared = replace(setup, vectors=None) if variant == "rand" else setup
        tools = code, setup.hardware.engine, shared.vectors and vectors_fingerprint
        trials = {}
        for (rows, seed), fingerprint in zip(runs, fingerprints, strict=True):
            options = setup.options | {"variant": variant, "seed": seed}
            key = digest(tools, fingerprint, sorted(options.items()))  # all that sways the result
            trials[key] = Trial(rows, replace(shared, options=options), teaching)
        yield Comparison(source, variant, trials)


def _run(trials: dict[str, Trial], schedule: Schedule, listener: Listener) -> Results:
    """On this machine the runs share the threads, and a single job needs no other process."""
    if schedule.scheduler:
        calls = {key: partial(trial.run, schedule.threads or 1) for key, trial in trials.items()}
        return run_on_cluster(calls, schedule.scheduler, listener, schedule.jobs)
    threads = schedule.threads or usable_cores()
    jobs = max(1, min(schedule.jobs or threads, len(trials)))
    share = min(max(1, threads // jobs), schedule.threads or MAX_THREADS)
    calls = {}
    for key, trial in trials.items():
        # torch's results depend on its threads, and by default none should depend on --jobs.
        steady = trial.setup.hardware.engine == "native" or schedule.threads
        calls[key] = partial(trial.run, share if steady else 1)
    if jobs == 1:
        return ((key, call()) for key, call in calls.items())
    return run_in_processes(calls, jobs)


def _summary(comparison: Comparison, finished: dict[str, Figures]) -> dict[str, Any]:
    source, variant, trials = comparison
    runs = [finished[key] for key in trials]
    measure = "accuracy" if "accuracy" in runs[0] else Scores.measure
    figures = [run[measure] for run in runs]
    means = {name: statistics.fmean(run[name] for run in runs) for name in runs[0]}
    if not all(trial.data.test and trial.data.test.has_true_labels for trial in trials.values()):
        means = {"agreement": means[measure]}
    is_published = is_dataset(source) and "accuracy" in means
    return {
        "dataset": source,
        "variant": variant,
        "measure": measure,
        **{name: means.get(name) for name in (*MEASURES, "agreement")},
        "deviation": statistics.stdev(figures) if len(runs) > 1 else None,
        "runs": figures,
        "paper": PAPER_ACCURACY[source][VARIANTS.index(variant)] if is_published else None,
        "seconds": sum(run["seconds"] for run in runs),
    }
