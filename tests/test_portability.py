"""What depends on the system, tried with real processes and pipes. CI also runs these for Windows
and Arm, under emulators and without torch."""

import gzip
import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support import ROOT, SMALL, reviews, spawn, write_tsv

import sentcnn

RELEASED_MODELS = sorted((ROOT / "tests" / "fixtures").glob("*/*.pt"))
POSITIVE, NEGATIVE = "très bon", "悪い"  # Windows has no code page that holds both


def succeeds(*args, input=b"", **keywords):
    process = spawn(*args, **keywords)
    output, notices = process.communicate(input)
    assert process.returncode == 0, notices
    return output


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("portability") / "modèles 日本"
    folder.mkdir()
    texts, labels = reviews(200)
    labels = [POSITIVE if label == "pos" else NEGATIVE for label in labels]
    write_tsv(folder / "train.tsv", texts, labels)
    (folder / "model.pt").write_text("an older file")
    flags = "--variant", "rand", "--engine", "native", *SMALL, "--threads", 2, "--json"
    record = succeeds("train", folder / "train.tsv", "-o", folder / "model.pt", *flags)
    assert json.loads(record)["dev_accuracy"] > 0.9
    return folder / "model.pt"


def test_a_pipe_carries_utf8_and_line_feeds_whatever_the_locale(model):
    lines = "a lovely film 😀\r\nan awful \x1a plot\nquite good".encode()  # Ctrl-Z ends text mode
    output = succeeds(
        "predict", model, input=lines, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    labels = [line.split("\t")[0] for line in output.decode().split("\n")]
    assert labels == [POSITIVE, NEGATIVE, POSITIVE, ""] and b"\r" not in output


def test_worker_processes_answer_a_folder_and_a_second_run_replaces_what_changed(model):
    # So little input would not be worth starting processes for.
    script = (
        "from sentcnn.jobs.predict import pool; pool.MIN_BYTES_FOR_PROCESSES = 0;"
        "from sentcnn.cli import main; main()"
    )

    def predict():
        command = sys.executable, "-c", script, "predict", model, "in", "-o", "out"
        return json.loads(subprocess.check_output([*command, "--threads", "2", "--json"]))

    def labels(lines):
        return [json.loads(line)["label"] for line in lines.splitlines()]

    Path("in/été").mkdir(parents=True)
    Path("in/a.jsonl").write_bytes(b'{"text": "good"}\r\n{"text": "bad"}\r\n')
    Path("in/été/b.jsonl.gz").write_bytes(gzip.compress(b'{"text": "awful"}\n'))
    assert predict()["rows"] == 3
    assert labels(Path("out/a.jsonl").read_bytes()) == [POSITIVE, NEGATIVE]
    assert labels(gzip.decompress(Path("out/été/b.jsonl.gz").read_bytes())) == [NEGATIVE]

    Path("in/a.jsonl").write_bytes(b'{"text": "dull"}\n')
    assert predict()["skipped"] == 1
    assert labels(Path("out/a.jsonl").read_bytes()) == [NEGATIVE]


def test_a_report_keeps_its_labels_in_a_pipe(model):
    output = succeeds("inspect", model)
    assert POSITIVE.encode() in output and NEGATIVE.encode() in output and b"\r" not in output


def test_output_may_be_thrown_away(model):
    nowhere = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    succeeds("evaluate", model, model.with_name("train.tsv"), **nowhere)


def test_a_reader_that_stops_early_is_no_error(model):
    Path("texts.txt").write_text("a lovely film\n" * 50_000)
    with spawn("predict", model, "texts.txt") as process:
        assert process.stdout.readline().startswith(POSITIVE.encode())
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize(
    "path", RELEASED_MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_model_from_x86_64_linux_gives_its_recorded_labels(path):
    answers = json.loads(path.with_name("answers.json").read_bytes())
    classifier = sentcnn.load(path, engine="native")
    found, expected = classifier.predict(answers["texts"]), answers[path.stem]["predictions"]
    if path.stem == "scores":  # a text that the model cannot read has NaN
        expected = pytest.approx(expected, abs=1e-4, nan_ok=True)
    assert found == expected


def test_the_light_install_asks_for_what_the_package_does_but_the_three_large_ones():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    large = "gensim", "huggingface-hub", "torch"
    direct = (ROOT / "requirements-light.txt").read_text("utf-8").split("\n\n")[0].splitlines()[1:]
    assert direct == [each for each in project["dependencies"] if not each.startswith(large)]
