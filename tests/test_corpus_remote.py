"""`predict` with an S3 server and a Dask cluster on loopback, and the filter for datatrove."""

import json
import os
import runpy
from contextlib import ExitStack
from pathlib import Path

import distributed
import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import ROOT, fails, run
from test_corpus import FOREIGN, ROWS, TEXTS, contents, objects, summary, write

import sentcnn
from sentcnn.jobs.predict import pool

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}


@pytest.fixture
def shards():
    for number in range(6):
        write(f"in/day={number % 2}/{number}.jsonl.zst", [*ROWS[number::6], "{bad"])
    pq.write_table(pa.table({"text": TEXTS}), "in/rest.parquet")


@pytest.fixture
def s3(monkeypatch):
    """A server of this test's own. Given keys and an endpoint, the client looks nowhere else."""
    pytest.importorskip("s3fs")
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "testing")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    monkeypatch.setitem(fsspec.config.conf, "s3", {"endpoint_url": endpoint})
    yield (system := fsspec.filesystem("s3"))
    system.clear_instance_cache()
    server.stop()


def test_a_corpus_in_s3_gives_what_one_on_a_disk_does(model, shards, s3):
    s3.mkdir("corpus")
    s3.put("in/", "corpus/in/", recursive=True)
    s3.pipe_file("corpus/in/_SUCCESS", b"")
    flags = "--score", "pos", "--keep-top", 0.25
    remote = "s3://corpus/in/", "-o", "s3://corpus/out", *flags
    expected = summary(model, "in", "-o", "local", *flags)
    assert summary(model, *remote) == expected and 0 < expected["kept"] < 60
    s3.get("corpus/out/", "fetched/", recursive=True)
    assert contents("fetched") == contents("local")
    assert not s3.glob("corpus/out/**/*.tmp")

    assert summary(model, *remote) == expected | {"skipped": 7}
    s3.pipe_file("corpus/out/rest.parquet", b"mine")
    assert "did not write" in fails("predict", model, *remote)
    printed = run("predict", model, "s3://corpus/in/rest.parquet").stdout
    assert printed == run("predict", model, "in/rest.parquet").stdout
    s3.pipe_file("corpus/a::b.parquet", Path("in/rest.parquet").read_bytes())
    assert run("predict", model, "s3://corpus/a::b.parquet").stdout == printed
    assert "hunter2" not in fails("predict", model, "s3://key:hunter2@corpus/in/rest.parquet")
    assert "does not exist" in fails("predict", model, "s3://corpus/absent.jsonl")


def test_a_cluster_that_loses_a_worker_gives_the_local_bytes(model, shards, tmp_path_factory):
    def die_in_one_shard(marker):
        """Runs on each worker. One dies with its output written, but not yet under its name."""
        from sentcnn.files.output.folder import Draft

        publish = Draft.publish

        def publish_or_die(draft, receipt):
            if receipt.input.endswith("3.jsonl.zst") and not marker.exists():
                marker.touch()
                os._exit(1)
            publish(draft, receipt)

        Draft.publish = publish_or_die

    flags = "--score", "pos", "--keep-top", 0.5
    expected = summary(model, "in", "-o", "local", *flags)
    with (
        distributed.LocalCluster(n_workers=2, **LOOPBACK) as cluster,
        cluster.get_client() as client,
    ):
        client.run(os.chdir, tmp_path_factory.mktemp("workers"))
        client.run(die_in_one_shard, Path("died").absolute())
        assert (
            summary(model, "in", "-o", "out", *flags, "--scheduler", client.scheduler.address)
            == expected
        )
        assert not any(name.startswith("sentcnn") for name in cluster.scheduler.worker_plugins)
    assert Path("died").exists() and contents("out") == contents("local")


@pytest.mark.parametrize("workers", ["processes", "cluster"])
def test_workers_report_unanswered_rows_and_drift_as_one_process_does(model, monkeypatch, workers):
    for number in range(6):  # each is too short to tell
        html = [f"<div><span>{text}</span></div>" for text in TEXTS[number::6]]
        write(f"in/{number}.txt", [*html, *FOREIGN[number::6]])
    arguments = "predict", model, "in", "--score=pos", "--json"
    alone = run(*arguments, "-o", "alone", "--threads=1")
    assert json.loads(alone.stdout)["unanswered"] >= 30 and alone.stderr.count("unlike") == 1

    monkeypatch.setattr(pool, "MIN_BYTES_FOR_PROCESSES", 0)
    with ExitStack() as stack:
        flag = "--threads=2"
        if workers == "cluster":
            cluster = stack.enter_context(distributed.LocalCluster(n_workers=1, **LOOPBACK))
            flag = f"--scheduler={cluster.scheduler_address}"
        monkeypatch.delattr("sentcnn.core.inference.predictor.Predictor.read")  # only workers can
        shared = run(*arguments, "-o", "out", flag)
    assert (shared.stdout, shared.stderr) == (alone.stdout, alone.stderr)
    assert contents("out") == contents("alone")
    assert contents(".out.sentcnn/_errors") == contents(".alone.sentcnn/_errors")


def test_the_filter_runs_in_a_datatrove_pipeline(model):
    pytest.importorskip("datatrove")
    write(
        "in/a.jsonl.gz", [json.dumps({"id": str(n), "text": text}) for n, text in enumerate(TEXTS)]
    )
    runpy.run_path(str(ROOT / "examples" / "datatrove_filter.py"))["main"](
        str(model), "in", "out", "0.5", "pos"
    )
    scores = sentcnn.load(model).predict_proba(TEXTS)[:, 1].tolist()
    kept = [(row["text"], row["metadata"]["score"]) for row in objects("out/00000.jsonl.gz")]
    assert kept == [each for each in zip(TEXTS, scores, strict=True) if each[1] >= 0.5]
    assert len(kept) == 30
