import json
import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import distributed
import numpy as np
import psutil
import pytest
from mirror_server import MirrorServer
from support import SHARED, made_up_word, needs_data, reviews, run, run_json, spawn, write_tsv

import sentcnn
from sentcnn.cli.display import Display
from sentcnn.core.settings import VARIANTS
from sentcnn.examples import DataSet
from sentcnn.files.sequences import as_examples
from sentcnn.jobs.bench.trial import Trial, outer_folds
from sentcnn.jobs.workers import run_side_by_side
from sentcnn.system import code

QUICK = ("--maps", 10, "--vector-size", 20, "--folds", 3, "--epochs", 3)
ALONE = ("data.tsv", *QUICK, "--jobs", 1)
WHOLE = '{"accuracy": %s, "macro_f1": 1, "micro_f1": 1, "seconds": 1}'


def runs(*args):
    return {each["variant"]: each["runs"] for each in run_json("bench", *args)["results"]}


def finished():
    return list(Path(os.environ["SENTCNN_CACHE"]).glob("bench/*.json"))


def forget():
    shutil.rmtree(Path(os.environ["SENTCNN_CACHE"], "bench"))


@pytest.fixture
def data():
    texts, labels = reviews(150, noise=0.2)
    texts[:20] = ["splendid Paris", "dreadful zzqv"] * 10
    write_tsv("data.tsv", texts, labels)
    return texts, labels


def test_a_folds_score_is_its_saved_models_with_any_jobs(files, data):
    flags = "data.tsv", "--vectors", files / "vectors.txt", *QUICK
    together = runs(*flags, "--jobs", 2)
    forget()
    assert runs(*flags, "--jobs", 1) == together and list(together) == list(VARIANTS)

    fold = outer_folds("data.tsv", DataSet(as_examples(*data)), 3, seed=0)[1]
    assert len(fold.train) + len(fold.test) == 150 and set(fold.train.texts).isdisjoint(
        fold.test.texts
    )
    settings = {"vectors": files / "vectors.txt", "maps": 10, "epochs": 3}
    sentcnn.train(fold.train.texts, fold.train.labels, **settings).save("model.pt")
    predicted = run("predict", "model.pt", input="\n".join(fold.test.texts)).stdout.split()[::2]
    assert np.mean(np.ravel(fold.test.labels) == predicted) == together["non-static"][1]


def test_finished_folds_survive_an_interruption(data, monkeypatch):
    def interrupt_after_two(display, task, done, total, **keywords):
        if done == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Display, "progress", interrupt_after_two)
        run("bench", *ALONE, code=130)
    kept = {path: path.stat().st_mtime_ns for path in finished()}
    assert "2 of 3 runs are already done" in run("bench", *ALONE).stderr
    assert len(finished()) == 3 and all(path.stat().st_mtime_ns == kept[path] for path in kept)
    write_tsv("data.tsv", *reviews(30))
    assert "already done" not in run("bench", *ALONE).stderr


@pytest.mark.parametrize("name", ["training/fit.py", "native/step.c", "native/_kernels.abi3.so"])
def test_a_change_to_the_code_outdates_finished_runs(data, monkeypatch, request, name):
    path = Path("package", name)
    path.parent.mkdir(parents=True)
    monkeypatch.setattr(code, "PACKAGE", Path("package"))
    request.addfinalizer(code.code_fingerprint.cache_clear)
    reused = []
    for contents in ("old", "old", "new"):
        path.write_text(contents)
        code.code_fingerprint.cache_clear()
        reused.append("already done" in run("bench", *ALONE).stderr)
    assert reused == [False, True, False]


@pytest.mark.parametrize("entry", ["", "[]", '{"accuracy": 0.5}', WHOLE % "NaN", WHOLE % '"x"'])
def test_a_damaged_entry_is_run_again(data, entry):
    expected = runs(*ALONE)
    finished()[0].write_text(entry)
    assert "2 of 3 runs are already done" in run("bench", *ALONE).stderr
    assert runs(*ALONE) == expected


def test_a_cache_that_cannot_be_written_loses_no_result(data):
    expected = runs(*ALONE)
    forget()
    Path(os.environ["SENTCNN_CACHE"], "bench").write_text("in the way")
    result = run("bench", *ALONE, "--json")
    assert json.loads(result.stdout)["results"][0]["runs"] == expected["rand"]
    assert result.stderr.count("not kept for next time") == 1


def test_flags_without_effect_say_so_and_empty_columns_are_left_out(data):
    result = run("bench", *ALONE, "--seeds", 3)
    assert "--seeds has no effect" in result.stderr and "--folds has" not in result.stderr
    assert result.stdout.splitlines()[0].split() == [
        "data",
        "variant",
        "accuracy",
        "spread",
        "time",
    ]
    result = run("bench", *ALONE, "--test", "data.tsv")
    assert "--folds has no effect" in result.stderr and "--seeds has" not in result.stderr
    assert result.stdout.splitlines()[0].split() == ["data", "variant", "accuracy", "time"]


@pytest.mark.parametrize(
    ("flags", "each"), [(("--threads", 1), 1), (("--threads", 3, "--jobs", 1), 3)]
)
def test_the_runs_share_the_threads(data, monkeypatch, flags, each):
    given, run_trial = [], Trial.run
    monkeypatch.setattr(Trial, "run", lambda trial, n: given.append(n) or run_trial(trial, 1))
    run("bench", "data.tsv", *QUICK, *flags)
    assert given == [each] * 3


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL", "SIGINT"])
def test_no_worker_outlives_the_command(data, name):
    endless = "--epochs", 100_000, "--patience", 100_000
    with spawn("bench", "data.tsv", *QUICK, *endless, "--jobs", 2) as process:
        children = []
        while len(children) < 3:  # two workers and Python's resource tracker
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.05)
            children = psutil.Process(process.pid).children()
        for target in [process, *children] if name == "SIGINT" else [process]:  # as Ctrl-C does
            target.send_signal(getattr(signal, name))
        try:
            said = process.communicate(timeout=60)[1]  # any child keeps the pipes open
        finally:
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
    assert process.returncode == (130 if name == "SIGINT" else -getattr(signal, name))
    assert name == "SIGKILL" or b"Traceback" not in said


@needs_data
def test_it_fetches_data_sets_and_compares_with_the_paper(monkeypatch):
    flags = "trec", "cr", "--recipe", "paper", "--seeds", 2, "--jobs", 1, *QUICK, "--epochs", 1
    with MirrorServer(SHARED / "mirror") as server:
        monkeypatch.setenv("SENTCNN_MIRROR", server.url)
        result = run("bench", *flags)
    assert "sentcnn fetch e5" in result.stderr
    trec, cr = run_json("bench", *flags)["results"]
    assert (trec["variant"], trec["paper"], len(trec["runs"])) == ("rand", 0.912, 2)
    assert (cr["dataset"], cr["paper"], len(cr["runs"])) == ("cr", 0.798, 3)
    row = next(line.split() for line in result.stdout.splitlines() if line.startswith("cr"))
    assert [row[2], *row[4:6]] == [
        f"{100 * cr['accuracy']:.1f}",
        "79.8",
        f"{100 * cr['accuracy'] - 79.8:+.1f}",
    ]


@pytest.fixture
def cluster(tmp_path_factory):
    """One worker with one thread, on loopback, with an empty cache and another working folder."""
    home = tmp_path_factory.mktemp("workers")
    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "env": {"SENTCNN_CACHE": str(home)},
    }
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster,
        cluster.get_client() as client,
    ):
        client.run(os.chdir, home)
        yield client
    assert not list(home.iterdir())


def test_a_cluster_runs_every_trial_and_gives_the_local_results(files, data, cluster):
    shutil.copy(files / "vectors.txt", "vectors.txt")
    flags = "data.tsv", "--vectors", "vectors.txt", *QUICK, "--extra-words", 2
    local = runs(*flags, "--jobs", 1)
    forget()

    def die_in_the_second_trial(marker):
        """Runs on the worker. Its nanny then starts another, which has the real Trial.run."""
        from sentcnn.jobs.bench.trial import Trial

        run_trial, finished = Trial.run, marker.with_name("one finished")

        def run_or_die(trial, threads):
            if finished.exists():
                marker.touch()
                os._exit(1)
            finished.touch()
            return run_trial(trial, threads)

        Trial.run = run_or_die

    cluster.run(die_in_the_second_trial, Path("died").absolute())
    assert runs(*flags, "--scheduler", cluster.scheduler.address, "--jobs", 1) == local
    assert Path("died").exists()
    assert "12 of 12 runs are already done" in run("bench", *flags).stderr


def test_a_cluster_knows_as_many_common_words_as_a_local_run(files, data, cluster):
    """They tell whether the vectors suit the texts, and so how a model of scores is trained."""
    rare = "".join(f"{made_up_word(number)}{' 0.5' * 20}\n" for number in range(100))
    Path("vectors.txt").write_text(rare + (files / "vectors.txt").read_text())
    texts, labels = data
    write_tsv("data.tsv", texts, [4.5 if label == "pos" else 1.5 for label in labels])
    flags = "bench", *ALONE, "--task=scores", "--vectors=vectors.txt", "--variant=non-static"
    flags += "--extra-words=0", "--no-ngrams"
    (local,) = run_json(*flags)["results"]
    forget()
    (remote,) = run_json(*flags, "--scheduler", cluster.scheduler.address)["results"]
    assert remote["mae"] == local["mae"]


def test_no_more_runs_are_under_way_than_asked_for():
    under_way, seen = [], []

    def call():
        under_way.append(None)
        seen.append(len(under_way))
        time.sleep(0.02)
        under_way.pop()

    with ThreadPoolExecutor(5) as threads:
        results = dict(run_side_by_side(threads, dict.fromkeys("abcde", call), lambda: 2))
    assert sorted(results) == list("abcde") and max(seen) == 2
