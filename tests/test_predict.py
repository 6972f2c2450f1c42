import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import COMMAND, TINY, fails, posix, reviews, run, spawn

import sentcnn
from sentcnn.core.engines import native as native_scorer
from sentcnn.files import source
from sentcnn.jobs.predict import stream


def answers(model, text, *flags):
    return run("predict", model, *flags, input=text).stdout.split("\n")[:-1]


def records(model, text, *flags):
    return [json.loads(line) for line in answers(model, text, "--format", "jsonl", *flags)]


def test_one_line_out_for_each_line_in(model):
    lines = answers(model, "good\n\n   \nodd\u2028one\nbad")
    assert [line[:4] for line in lines[:3] + lines[4:]] == ["pos\t", "", "", "neg\t"]
    assert lines[0] == f"pos\t{sentcnn.load(model).predict_proba(['good'])[0, 1]:.4f}"
    assert answers(model, "") == []


def test_line_ends_marks_and_encodings_do_not_change_the_answer(model):
    expected = answers(model, "fine film")
    for data in (b"fine film\n", b"fine film\r\n", b"\xef\xbb\xbffine film"):
        assert answers(model, data) == expected
    assert answers(model, "fine film\r\n".encode("utf-16"), "--encoding", "utf-16") == expected


def test_an_undecodable_line_is_answered_with_a_notice(model):
    result = run("predict", model, input=b"good\nbad caf\xe9\ngood\n")
    assert result.stdout.split()[::2] == ["pos", "neg", "pos"]
    assert "line 2" in result.stderr and "--encoding" in result.stderr


@pytest.mark.parametrize("threads", [1, 3])
def test_order_and_answers_survive_small_blocks_and_a_full_table(model, monkeypatch, threads):
    texts = [f"{text} é" for text in reviews(500)[0]]
    Path("a.txt").write_text("\n".join(texts[:200]), "utf-8")
    Path("b.txt").write_text("\n".join(texts[200:]), "utf-8")
    expected = answers(model, "\n".join(texts))
    monkeypatch.setattr(source, "BLOCK_BYTES", 137)
    monkeypatch.setattr(stream, "MAX_ROWS", 2)
    monkeypatch.setattr(native_scorer, "TABLE_BYTES", 4000)
    assert answers(model, "", "a.txt", "b.txt", "--threads", threads) == expected


@pytest.mark.parametrize(("engine", "tolerance"), [("native", 0), ("torch", 1e-6)])
def test_an_answer_does_not_depend_on_its_neighbours(model, engine, tolerance):
    texts = ["not bad", "meh", "", "very good " * 1000]
    together = sentcnn.load(model, engine=engine).predict_proba(texts)
    alone = [sentcnn.load(model, engine=engine).predict_proba([text])[0] for text in texts]
    np.testing.assert_allclose(together, alone, rtol=0, atol=tolerance)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_the_engines_agree(simd, activation):
    sentcnn.train(*reviews(200, noise=0.2), activation=activation, epochs=8).save("model.pt")
    texts = [*reviews(300, seed=9)[0], "", "zzqv", "good " * 300]
    native, torch = (
        sentcnn.load("model.pt", engine=name).predict_proba(texts) for name in ("native", "torch")
    )
    np.testing.assert_allclose(native, torch, atol=0.01)
    assert native.std() > 0.1


@pytest.mark.parametrize("threads", [1, 2])
def test_a_lone_line_is_answered_while_the_pipe_is_open(model, threads):
    with spawn("predict", model, "--threads", threads) as process:
        for text, label in ((b"good\n", b"pos"), (b"bad\n", b"neg")):
            process.stdin.write(text)
            process.stdin.flush()
            assert process.stdout.readline().startswith(label)
    assert process.returncode == 0


@posix
def test_a_closed_pipe_ends_it_quietly(model):
    pipeline = 'yes fine | "$@" | head -1'
    result = subprocess.run(
        ["sh", "-c", pipeline, "sh", *COMMAND, "predict", model], capture_output=True, timeout=60
    )
    assert result.stdout.startswith(b"pos\t") and not result.stderr


def test_only_what_is_needed_is_imported(model):
    def imported(*args):
        command = [sys.executable, "-X", "importtime", *COMMAND[1:], *args]
        log = subprocess.run(
            command, input="good", capture_output=True, text=True, check=True
        ).stderr
        return {line.split("|")[-1].strip().split(".")[0] for line in log.splitlines()}

    heavy = {"torch", "gensim", "scipy", "joblib", "rich", "numpy"}
    assert imported("predict", model) & heavy == {"numpy"}
    assert not imported("train", "--help") & heavy


def test_a_line_past_the_limit_is_refused_after_the_earlier_answers(model):
    assert len(answers(model, "a " * (1 << 20))) == 1
    for flags, limit in (((), 32), (("--explain",), 1)):
        lines = "good\n" + "é" * (limit << 19) + "!\nbad\n"
        result = run("predict", model, *flags, input=lines, code=1)
        assert result.stdout.startswith("pos") and result.stdout.count("\n") == 1
        assert f"line 2: over the limit of {limit} MiB" in result.stderr


def test_a_missing_file_is_named(model):
    assert "absent.txt" in fails("predict", model, "absent.txt")
    assert "absent.pt" in fails("predict", "absent.pt")


def test_top_k_and_threshold(model):
    best, first, other, second = answers(model, "good", "--top-k", 5)[0].split("\t")
    assert (best, other) == ("pos", "neg") and float(first) + float(second) == pytest.approx(
        1, abs=2e-4
    )
    assert answers(model, "good", "--top-k", 2, "--threshold", 0.5) == [f"pos\t{first}\t\t{second}"]
    assert answers(model, "good", "--threshold", 1) == [f"\t{first}"]
    assert [each["label"] for each in records(model, "good", "--top-k", 2)[0]["labels"]] == [
        "pos",
        "neg",
    ]


def test_jsonl_shows_how_many_words_were_known(model):
    unknown, known = records(model, "zzqv wxxk\ngood wxxk")
    assert (unknown["tokens"], unknown["known_tokens"], known["known_tokens"]) == (2, 0, 1)
    assert known["label"] == "pos" and 0.5 < known["probability"] <= 1


def test_a_table_comes_back_with_answers_and_no_formulas(model):
    Path("in.csv").write_text('id,text,label\n-7,"good,\nfine",x\n=1+1,@bad,y\n3,,z\n')
    output = run("predict", model, "in.csv", "--text-column", "text", "--format", "csv").stdout
    rows = list(csv.reader(io.StringIO(output)))
    assert rows[0] == ["id", "text", "label", "predicted_label", "probability"]
    assert [row[:4] for row in rows[1:]] == [
        ["-7", "good,\nfine", "x", "pos"],
        ["'=1+1", "'@bad", "y", "neg"],
        ["3", "", "z", ""],
    ]


def test_json_rows_keep_their_types(model):
    rows = [
        {"id": 1, "body": "good", "tags": {"a": [1.5]}},
        {"id": None, "body": "bad", "late": True},
    ]
    found = records(model, "\n".join(map(json.dumps, rows)), "--text-column", "body")
    assert [{key: each[key] for key in row} for row, each in zip(rows, found, strict=True)] == rows
    assert [each["label"] for each in found] == ["pos", "neg"]


def test_labels_stay_with_their_probabilities_and_stay_text():
    labels = ["zebra", "10", "2", "apple", "=1+1", "-1", "a\tb\x1b[2J"]
    texts = [f"word{number}" for number in range(len(labels))]
    sentcnn.train(texts * 20, labels * 20, **TINY).save("model.pt")
    assert [each["label"] for each in records("model.pt", "\n".join(texts))] == labels
    shown = [line.split("\t")[0] for line in answers("model.pt", "\n".join(texts))]
    assert shown == [*labels[:4], "'=1+1", "-1", "a\\tb\\x1b[2J"]


@pytest.mark.parametrize("engine", ["native", "torch"])
@pytest.mark.parametrize("recipe", ["default", "best"])
def test_an_explanation_adds_up_to_the_logit(with_ngrams, model, engine, recipe):
    import torch

    path = with_ngrams if recipe == "best" else model
    texts = ["The plot was… LOVELY, isn’t it", "awful", "zzqv", "\u200b", "the cast " * 9 + "bad"]
    classifier = sentcnn.load(path)
    logits = classifier.to_torch()(torch.tensor(classifier.encode(texts))).detach()
    found = records(path, "\n".join(texts), "--explain", "--engine", engine)
    for text, record, row in zip(texts, found, logits, strict=True):
        explanation = record["explanation"]
        total = explanation["bias"] + sum(
            phrase["contribution"] for phrase in explanation["phrases"]
        )
        assert total == pytest.approx(explanation["logit"], abs=1e-6)
        assert total == pytest.approx(
            row[classifier.labels.index(record["label"])].item(), abs=1e-4
        )
        assert all(
            text[phrase["start"] : phrase["end"]] == phrase["text"]
            for phrase in explanation["phrases"]
        )
    assert "LOVELY" in found[0]["explanation"]["phrases"][0]["text"]
    assert "bad (+" in answers(path, texts[-1], "--explain")[0].split("\t")[2]


FORKS_WHILE_PREDICTING = """
import os, signal, sys, threading
import sentcnn

classifier = sentcnn.load(sys.argv[1])
texts = [f"it's a good film {number}'s" for number in range(20_000)]

def keep_predicting():
    while True:
        classifier.predict(texts)

threading.Thread(target=keep_predicting, daemon=True).start()
statuses = []
for _ in range(8):
    if not (child := os.fork()):
        signal.alarm(10)
        os._exit(classifier.predict(["isn't it bad é"]) != ["neg"])
    statuses.append(os.waitpid(child, 0)[1])
os._exit(any(statuses))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
def test_a_child_forked_while_another_thread_predicts_can_predict(with_ngrams):
    subprocess.run([sys.executable, "-c", FORKS_WHILE_PREDICTING, with_ngrams], check=True)
