import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import distributed
import numpy as np
import pytest
from mirror_server import MirrorServer
from support import ROOT, SHARED, needs_data, reviews, run, run_json, spawn, write_tsv

import sentcnn
from sentcnn.reading.examples import as_examples
from sentcnn.settings import VARIANTS
from sentcnn.training.splits import assign_folds

QUICK = ("--maps", 10, "--vector-size", 20, "--folds", 3, "--epochs", 3)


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

    texts, labels = map(np.array, data)
    held_out = assign_folds(as_examples(*data), 3, np.random.default_rng(0)) == 1
    assert held_out.sum() == 50
    sentcnn.train(
        texts[~held_out], labels[~held_out], vectors=files / "vectors.txt", maps=10, epochs=3
    ).save("model.pt")
    predicted = run("predict", "model.pt", input="\n".join(texts[held_out])).stdout.split()[::2]
    assert np.mean(labels[held_out] == predicted) == together["non-static"][1]


def test_finished_folds_survive_an_interruption(data):
    flags = "data.tsv", *QUICK, "--folds", 10, "--epochs", 30, "--jobs", 1
    with spawn("bench", *flags) as process:
        while not finished() and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(signal.SIGINT)
    kept = {path: path.stat().st_mtime_ns for path in finished()}
    assert process.returncode == 130 and 0 < len(kept) < 10
    assert f"{len(kept)} of 10 runs are already done" in run("bench", *flags).stderr
    assert len(finished()) == 10 and all(path.stat().st_mtime_ns == kept[path] for path in kept)
    write_tsv("data.tsv", *reviews(30))
    assert "already done" not in run("bench", *flags).stderr


@needs_data
def test_it_fetches_data_sets_and_compares_with_the_paper(monkeypatch):
    flags = "trec", "cr", "--recipe", "paper", "--seeds", 2, "--jobs", 1, *QUICK, "--epochs", 1
    with MirrorServer(SHARED / "mirror") as server:
        monkeypatch.setenv("SENTCNN_MIRROR", server.url)
        result = run("bench", *flags)
    assert "sentcnn fetch word2vec" in result.stderr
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
    """Two worker processes on loopback, with an empty cache and another working folder."""
    home = tmp_path_factory.mktemp("workers")
    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "env": {"SENTCNN_CACHE": str(home)},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        cluster.get_client() as client,
    ):
        client.run(os.chdir, home)
        yield client
    assert not list(home.iterdir())


def test_a_cluster_gives_the_local_results_though_a_worker_is_killed(files, data, cluster, model):
    shutil.copy(files / "vectors.txt", "vectors.txt")
    flags = "data.tsv", "--vectors", "vectors.txt", *QUICK, "--epochs", 25, "--extra-words", 2
    local = runs(*flags, "--jobs", 1)
    forget()
    victim = next(iter(cluster.run(os.getpid).values()))
    with spawn("bench", *flags, "--scheduler", cluster.scheduler.address) as process:
        while not finished() and process.poll() is None:
            time.sleep(0.005)
        os.kill(victim, signal.SIGKILL)
        assert len(finished()) < 12
        said = process.communicate()[1]
    assert process.returncode == 0, said
    assert len(finished()) == 12 and runs(*flags) == local

    Path("parts").mkdir()
    for part in range(4):
        Path(f"parts/{part}.csv").write_text("\n".join(["text", *data[0][part::4]]))
    script = ROOT / "examples" / "score_with_dask.py"
    paths = model, Path("parts/*.csv").absolute(), Path("scored").absolute()
    subprocess.run([sys.executable, script, cluster.scheduler.address, *paths], check=True)
    rows = [
        line.split(",")
        for path in Path("scored").iterdir()
        for line in path.read_text().splitlines()[1:]
    ]
    assert sorted(row[0] for row in rows) == sorted(data[0])
    assert [row[1] for row in rows] == sentcnn.load(model).predict([row[0] for row in rows])
