"""`predict` on files and folders: scores, cuts, `-o`, bad rows and going on after a stop."""

import bz2
import csv
import datetime
import gzip
import json
import lzma
import os
import re
import subprocess
import sys
import time
import zipfile
from importlib import import_module
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import TINY, fails, reviews, run, run_json, tagged

import sentcnn
from sentcnn.jobs.predict import corpus, folder, stream
from sentcnn.reading import source
from sentcnn.reading.compression import ZSTD_MODULE
from sentcnn.reading.shards import Shard
from sentcnn.reading.texts import read_unlabelled
from sentcnn.system.listener import Listener

TEXTS, LABELS = reviews(60, seed=5)
ROWS = [
    json.dumps({"id": n, "text": f"{text} é"}, ensure_ascii=False) for n, text in enumerate(TEXTS)
]
CODECS = {".gz": gzip, ".zst": import_module(ZSTD_MODULE), ".bz2": bz2, ".xz": lzma}


def write(name, content):
    """Lines or bytes, compressed as the name says."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    data = content if isinstance(content, bytes) else "".join(f"{x}\n" for x in content).encode()
    path.write_bytes(CODECS[path.suffix].compress(data) if path.suffix in CODECS else data)
    return path


def read(name):
    path = Path(name)
    return (
        CODECS[path.suffix].decompress(path.read_bytes())
        if path.suffix in CODECS
        else path.read_bytes()
    )


def objects(name):
    return list(map(json.loads, read(name).splitlines()))


def contents(root):
    files = (path for path in Path(root).rglob("*") if path.is_file())
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}


def lines(model, *arguments, **keywords):
    return run("predict", model, *arguments, **keywords).stdout.splitlines()


def summary(model, *arguments, code=0):
    return run_json("predict", model, *arguments, code=code)


@pytest.fixture(scope="module")
def score_model(tmp_path_factory):
    texts, labels = reviews(200)
    scores = [
        (40 if label == "pos" else -10) + len(t) / 9 for t, label in zip(texts, labels, strict=True)
    ]
    path = tmp_path_factory.mktemp("scores") / "model.pt"
    sentcnn.train(texts, scores, task="scores", variant="rand", epochs=6, **TINY).save(path)
    return path


# Reading


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *((f"texts.txt{suffix}", TEXTS) for suffix in CODECS),
        ("rows.jsonl.gz", [json.dumps({"note": "awful bad", "text": text}) for text in TEXTS]),
        ("part-0", [json.dumps({"note": "awful bad", "body": text}) for text in TEXTS]),
        ("rows.csv", ["label,text", *(f"awful,{text}" for text in TEXTS)]),
        ("rows.txt", [f"__label__awful {text}" for text in TEXTS]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_named_file_gives_the_answers_for_its_texts(model, name, content):
    assert lines(model, write(name, content)) == lines(model, input="\n".join(TEXTS))


def test_standard_input_stays_a_text_on_each_line(model):
    assert json.loads(lines(model, "--format=jsonl", input='{"text": "good"}')[0])["tokens"] > 1


def test_the_text_column_is_chosen_once_and_empty_shards_are_passed(model):
    write("in/0.csv", [])
    write("in/1.csv", ["id,body"])
    write("in/2.csv", ["id,body", "1,good", "2,bad"])
    write("in/3.csv", ["text,body,id", "bad,good,3"])
    assert [line[:3] for line in lines(model, "in")] == ["pos", "neg", "pos"]
    assert [each.text for each in read_unlabelled(["in"])] == ["good", "bad", "good"]
    write("in/4.csv", ["id,text", "4,good"])
    assert "4.csv has no column 'body'" in fails("predict", model, "in")
    assert summary(model, "in", "-o", "out", code=1)["failed"] == 1
    assert (read("out/0.csv"), read("out/1.csv")) == (b"", b"id,body,label,probability\n")


@pytest.mark.parametrize("key", ["label", "url"])
def test_a_table_without_texts_gets_a_question(model, key):
    write("a.jsonl", [json.dumps({"id": n, key: f"http://a/{n}"}) for n in range(9)])
    assert "--text-column" in fails("predict", model, "a.jsonl")


def test_parts_without_a_header_and_a_zip_keep_all_their_rows(model):
    write("in/0.csv", [f"{n},{text}" for n, text in enumerate(TEXTS)])
    write("in/1.csv", ["id,good", *(f"{n},{text} film" for n, text in enumerate(TEXTS))])
    with zipfile.ZipFile("in/2.zip", "w") as archive:
        archive.write("in/0.csv", "rows.csv")
    assert summary(model, "in", "-o", "out")["kept"] == 181
    assert read("out/2.csv") == read("out/0.csv") and read("out/1.csv").startswith(b"id,good,pos,")


def test_a_text_that_is_a_list_is_refused(model):
    write("chat.jsonl", [json.dumps({"messages": [{"content": text}]}) for text in TEXTS])
    assert "is a list" in fails("predict", model, "chat.jsonl", "--text-column", "messages")


@pytest.mark.parametrize("name", ["rows.json.gz", "rows.csv", "rows.parquet"])
def test_a_text_may_be_far_longer_than_a_block(model, name):
    texts = ["good " * 500_000, "bad"]
    if name.endswith("parquet"):
        pq.write_table(pa.table({"text": texts}), name)
    else:
        write(name, ["text", *texts] if "csv" in name else [json.dumps({"text": t}) for t in texts])
    assert [line[:3] for line in lines(model, name)] == ["pos", "neg"]


def test_an_endless_line_is_refused_at_the_limit(model):
    Path("rows.jsonl.gz").write_bytes(
        gzip.compress(b'{"text": "') + gzip.compress(b"a" * 10**7) * 500
    )
    assert "line 1: over the limit of 32 MiB" in fails("predict", model, "rows.jsonl.gz")


# Scores


def test_a_score_is_one_number_in_every_format(model):
    expected = sentcnn.load(model).predict_proba(["good", "bad"])[:, 0]
    tsv, jsonl, table = (
        lines(model, "--score", "neg", "--format", name, input="good\n\nbad")
        for name in ("tsv", "jsonl", "csv")
    )
    first, second = (f"{score:.6f}" for score in expected)
    assert tsv == [first, "", second]
    assert jsonl == [f'{{"score": {first}}}', "", f'{{"score": {second}}}']
    assert table == ["text,score", f"good,{first}", ",", f"bad,{second}"]


def test_a_model_of_scores_needs_no_flag(score_model):
    scores = list(map(float, lines(score_model, input="\n".join(TEXTS))))
    assert scores == pytest.approx(sentcnn.load(score_model).predict(TEXTS), abs=1e-4)
    assert min(scores) < 0 < max(scores)
    phrases = lines(score_model, "--explain", input="good " + "the film " * 4 + "bad")[0]
    assert re.search(r"good[^;]*\(\+.*bad[^;]*\(-", phrases)
    for flag in ("--score=pos", "--top-k=2", "--threshold=0"):
        assert flag.partition("=")[0] in fails("predict", score_model, flag, input="good")


@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        ("--score other", 1, "one of: 'neg', 'pos'"),
        ("--keep-above 0.5", 1, "need a score"),
        ("--score pos --keep-top 0.1", 1, "standard input"),
        ("-o out", 1, "standard input"),
        ("absent.txt -o out", 1, "absent.txt"),
        ("--keep-top 0", 2, "--keep-top"),
        ("--keep-above nan", 2, "finite"),
        ("--keep-above 0.5 --keep-below 0.2", 2, "no row"),
        ("-o out --format csv", 2, "--format"),
        ("--json", 2, "-o"),
        ("--scheduler tcp://127.0.0.1:9", 2, "-o"),
    ],
)
def test_flags_that_cannot_work_are_refused(model, flags, code, cause):
    assert cause in run("predict", model, *flags.split(), input="good", code=code).stderr
    assert not Path("out").exists()


def test_a_cut_parts_the_rows_by_the_scores_that_are_shown(model):
    write("in.jsonl", [*ROWS, '{"id": 60, "text": " "}'])
    flags = "in.jsonl", "--score", "pos", "--format", "jsonl"
    every = list(map(json.loads, lines(model, *flags)))
    assert every.pop()["score"] is None
    cut = sorted(row["score"] for row in every)[20]
    for flag, is_kept in (("--keep-above", cut.__le__), ("--keep-below", cut.__gt__)):
        kept = map(json.loads, lines(model, *flags, flag, cut))
        assert list(kept) == [row for row in every if is_kept(row["score"])]


def test_keep_top_takes_one_cut_from_all_over_all_the_shards(score_model, monkeypatch):
    texts = reviews(6000, seed=7)[0]
    scores = np.array(sentcnn.load(score_model).predict(texts))
    rising = [texts[row] for row in scores.argsort()]
    for name, part in (("a", rising[:500]), ("b", rising[500:1000]), ("c", rising[1000:])):
        write(f"in/{name}.txt", part)
    exact = summary(score_model, "in", "-o", "exact", "--keep-top", 0.1)
    assert exact["threshold"] == pytest.approx(np.sort(scores)[-600], abs=1e-4)
    assert len(lines(score_model, "in", "--keep-top", 0.1)) == exact["kept"] >= 600

    monkeypatch.setattr(corpus, "MAX_SAMPLE_ROWS", 1500)
    monkeypatch.setattr(source, "BLOCK_BYTES", 5000)
    first, again = (summary(score_model, "in", "-o", out, "--keep-top", 0.1) for out in "xy")
    assert first == again and first["threshold"] != exact["threshold"]
    assert first["kept"] == pytest.approx(600, abs=150) and read("x/a.tsv") == b"text\tscore\n"
    monkeypatch.setattr(corpus, "_sample", None)  # the folder recalls the cut
    result = run("predict", score_model, "in", "-o", "x", "--keep-top", 0.1)
    assert f"{first['threshold']} or more" in result.stderr and "3 already done" in result.stdout


# Rows come back as they were


@pytest.mark.parametrize("suffix", ["", *CODECS])
def test_json_comes_back_byte_for_byte_in_its_compression(model, monkeypatch, suffix):
    monkeypatch.setattr(stream, "MAX_ROWS", 25)
    rows = [*ROWS, '{ "text" : "\\u0067ood", "n": 1.50, "x": NaN } \r', '{"text": null}', "{ }"]
    write(f"in/deep/a.jsonl{suffix}", rows)
    write(f"in/empty.jsonl{suffix}", [])
    found = summary(model, "in", "-o", "out", "--field", "tone", "--threads", 2)
    expected = {"files": 2, "skipped": 0, "failed": 0, "rows": 63, "kept": 63, "errors": 0}
    assert found == expected | {"unanswered": 0, "threshold": None}
    output = read(f"out/deep/a.jsonl{suffix}").decode()
    added = r'(, )?"tone": "\w*", "tone_probability": [\w.]+'
    assert re.subn(added, "", output) == ("\n".join([*rows, ""]), 63)
    assert [row["tone"] for row in objects(f"out/deep/a.jsonl{suffix}")] == [*LABELS, "pos", "", ""]
    assert read(f"out/empty.jsonl{suffix}") == b""


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("a.csv", ["\ufeff,Text,n\r", '0,  good ,"=1"\r', '1,"bad\r\n""film""\n",2\r']),
        ("a.csv", ["id;text", "0;good, very", '"1";bad']),
        ("a.tsv", ["text\tn", 'good "film\t"0"', "bad\t 1 "]),
    ],
)
def test_a_delimited_row_comes_back_as_it_came(model, name, rows):
    run("predict", model, write(name, rows), "-o", "out")
    added = rb"([,;\t])(label\1probability|(pos|neg)\1\d\.\d{4})"
    assert re.subn(added, b"", read(f"out/{name}")) == (read(name), 3)


def test_a_short_row_is_filled_so_that_its_answer_is_in_its_column(model):
    run("predict", model, write("a.csv", ["text,n", "good", "bad,1,,"]), "-o", "out", "--score=pos")
    rows = list(csv.reader(read("out/a.csv").decode().splitlines()))
    assert [row[:-1] for row in rows] == [["text", "n"], ["good", ""], ["bad", "1"]]


def test_lines_become_tsv_and_excel_csv_and_an_array_stays_one(model, monkeypatch):
    monkeypatch.setattr(stream, "MAX_ROWS", 1)
    texts = ['good\t"film"', "", "@bad"]
    write("in/a.txt.gz", texts)
    pytest.importorskip("pandas").DataFrame({"text": texts, "n": 1}).to_excel(
        "in/b.xlsx", index=False
    )
    write("in/c.json", [json.dumps([{"text": text} for text in texts], indent=1)])
    run("predict", model, "in", "-o", "out", "--top-k", 2, "--explain")
    for name, delimiter in (("a.tsv.gz", "\t"), ("b.csv", ",")):
        rows = list(csv.DictReader(read(f"out/{name}").decode().splitlines(), delimiter=delimiter))
        assert [(row["text"], row["label"], row["label_2"]) for row in rows] == [
            (texts[0], "pos", "neg"),
            ("", "", ""),
            ("@bad", "neg", "pos"),
        ]
        assert "good" in rows[0]["phrases"]
    array = json.loads(read("out/c.json"))
    assert [(row["text"], row["label"]) for row in array] == list(
        zip(texts, ["pos", "", "neg"], strict=True)
    )
    assert list(array[0]) == ["text", "label", "probability", "labels", "explanation"]


TYPED = pa.table(
    {
        "id": pa.array([1, None, 3], pa.int16()),
        "page": [{"body": "good", "n": 1.5}, None, {"body": "bad", "n": float("inf")}],
        "tags": [["a"], [], None],
        "kind": pa.array(["x", "y", "x"]).dictionary_encode(),
        "day": [datetime.date(2020, 1, day) for day in (1, 2, 3)],
        "score": [b"\xff", b"ok", None],
    },
    metadata={"source": "test"},
)


def test_parquet_keeps_its_schema_and_its_compression(model):
    pq.write_table(TYPED, "a.parquet", compression="zstd", row_group_size=2)
    flags = "a.parquet", "--text-column", "page.body"
    run("predict", model, *flags, "-o", "all", "--top-k", 2, "--explain")
    table = pq.read_table("all/a.parquet")
    assert table.select(TYPED.column_names).equals(pq.read_table("a.parquet"), check_metadata=True)
    assert pq.read_metadata("all/a.parquet").row_group(0).column(0).compression == "ZSTD"
    assert table["label"].to_pylist() == ["pos", "", "neg"]

    printed = list(
        map(json.loads, lines(model, *flags, "--format=jsonl", "--top-k=2", "--explain"))
    )
    for field in ("probability", "labels", "explanation"):
        assert [each or None for each in table[field].to_pylist()] == [
            r.get(field) for r in printed
        ]
    own = [1, {"body": "good", "n": 1.5}, ["a"], "x", "2020-01-01", "/w=="]
    assert list(printed[0].values())[:7] == [*own, "pos"] and printed[1]["id"] is None

    for cut, ids in ((0.5, [3]), (2, [])):
        run("predict", model, *flags, "-o", "kept", "--score", "neg", "--keep-above", cut)
        table = pq.read_table("kept/a.parquet")
        assert (table["id"].to_pylist(), table.column_names[-1]) == (ids, "predicted_score")


def test_several_labels_a_text_are_written_alike_in_each_format():
    texts, labels = tagged(120)
    classifier = sentcnn.train(texts, labels, epochs=8, **TINY)
    classifier.save("model.pt")
    write("in/a.jsonl", [json.dumps({"text": text}) for text in texts])
    pq.write_table(pa.table({"text": texts}), "in/b.parquet")
    run("predict", "model.pt", "in", "-o", "out")
    rows = objects("out/a.jsonl")
    assert rows == pq.read_table("out/b.parquet").to_pylist()
    assert [sorted(each["label"] for each in row["labels"]) for row in rows] == classifier.predict(
        texts
    )


def test_the_answer_has_one_name_in_all_the_shards_and_replaces_nothing(model):
    write("in/a.jsonl", ROWS)
    write("in/b.jsonl", [*ROWS, '{"text": "good", "label": "mine"}'])
    assert "b.jsonl already has a column 'label'" in fails("predict", model, "in", "-o", "out")
    assert "'id'" in fails("predict", model, "in", "-o", "out", "--field", "id")
    assert summary(model, "in", "-o", "out", "--field", "guess")["kept"] == 121


# Faults

GOOD_ROWS = {
    "a.jsonl": [row.encode() for row in ROWS],
    "a.csv": [b"id,text", *(b"%d,%s" % (n, text.encode()) for n, text in enumerate(TEXTS))],
}


@pytest.mark.parametrize(
    ("name", "bad"),
    [
        ("a.jsonl", b'{"id": 50, "text": "cut'),
        ("a.jsonl", b'{"id": 50, "text": "caf\xe9"}'),
        ("a.jsonl", b'{"id": 50, "text": ["a", "list"]}'),
        ("a.csv", b"50,caf\xe9"),
        ("a.csv", b"50,one,too many"),
        ("a.csv", b'50,"a"stray'),
    ],
)
def test_a_bad_row_is_set_aside_or_ends_the_stream_after_the_rows_before_it(model, name, bad):
    rows = list(GOOD_ROWS[name])
    rows[-10] = bad
    line = len(rows) - 9
    write(name, b"\n".join(rows))
    result = run("predict", model, name, code=1)
    assert [each[:3] for each in result.stdout.splitlines()] == LABELS[:50]
    assert f"{name}, line {line}: " in result.stderr

    found = summary(model, name, "-o", "out")
    assert (found["rows"], found["kept"], found["errors"]) == (60, 59, 1)
    file, number, _, original = read(f".out.sentcnn/_errors/{name}.txt").split(b"\t")
    assert (file.decode(), int(number), original) == (name, line, bad + b"\n")
    write(name, b"\n".join(GOOD_ROWS[name]))
    assert summary(model, name, "-o", "out")["kept"] == 60 and not contents(".out.sentcnn/_errors")


@pytest.mark.parametrize("name", GOOD_ROWS)
def test_a_damaged_shard_fails_alone_and_replaces_nothing(model, name):
    whole = write(f"in/{name}.gz", b"\n".join(GOOD_ROWS[name])).read_bytes()
    write(f"in/z{name}", b"\n".join(GOOD_ROWS[name]))
    run("predict", model, "in", "-o", "out")
    before = contents("out")
    Path(f"in/{name}.gz").write_bytes(whole[: len(whole) * 3 // 4])
    found = summary(model, "in", "-o", "out", code=1)
    assert (found["failed"], found["skipped"], found["rows"]) == (1, 1, 60)
    assert contents("out") == before
    assert summary(model, "in", "-o", "new", code=1) and list(contents("new")) == [f"z{name}"]

    result = run("predict", model, f"in/{name}.gz", code=1)
    answers = [each[:3] for each in result.stdout.splitlines()]
    assert len(answers) > 20 and answers == LABELS[: len(answers)]
    assert "cut short" in result.stderr


# Nothing is lost, and nothing is done twice


@pytest.fixture
def shards():
    for name in "abc":
        write(f"in/{name}.jsonl.gz", [*ROWS, "{bad"])


def test_a_second_run_does_only_what_has_changed(model, with_ngrams, shards):
    def skipped(*arguments):
        found = summary(*arguments, "in", "-o", "out")
        assert (found["rows"], found["errors"]) == (183, 3)
        return found["skipped"]

    assert [skipped(model), skipped(model, "--threads", 1)] == [0, 3]
    write("in/b.jsonl.gz", ["{bad", *ROWS[::-1]])
    assert skipped(model) == 2 and objects("out/b.jsonl.gz")[0]["id"] == 59
    Path("out/c.jsonl.gz").unlink()
    Path("out/a.jsonl.gz").write_bytes(b"")  # as after a power cut
    assert skipped(model) == 1
    assert [skipped(model, "--top-k", 2), skipped(with_ngrams, "--top-k", 2)] == [0, 0]
    before = contents("out")
    assert "no column 'typo'" in fails("predict", model, "in", "-o", "out", "--text-column=typo")
    assert contents("out") == before


def test_no_file_of_the_users_is_replaced(model, shards):
    write("out/a.jsonl.gz", ["mine"])
    assert "did not write" in fails("predict", model, "in", "-o", "out")
    edited = Path("out/b.jsonl.gz").read_bytes()[::-1]
    Path("out/b.jsonl.gz").write_bytes(edited)
    assert summary(model, "in", "-o", "out", "--score", "pos", code=1)["failed"] == 2
    assert (read("out/a.jsonl.gz"), Path("out/b.jsonl.gz").read_bytes()) == (b"mine\n", edited)

    write("other/a.jsonl.gz", ROWS)
    before = contents(".")
    for arguments, cause in [
        ("in -o in", "within"),
        ("in -o in/scored", "within"),
        ("out/c.jsonl.gz -o out", "holds the input"),
        ("in other -o both", "would both be written"),
    ]:
        assert cause in fails("predict", model, *arguments.split())
    assert contents(".") == before


class Killed(BaseException):
    pass


def test_after_a_kill_at_any_step_a_run_gives_the_bytes_of_an_unbroken_one(model, monkeypatch):
    write("in.jsonl", [*ROWS, "{bad"])
    run("predict", model, "in.jsonl", "-o", "whole", "--score", "neg")
    enter = folder.Folder.naming_errors  # every step on the folder passes through it

    for last_step in range(1, 100):
        out = f"out{last_step}"
        run("predict", model, "in.jsonl", "-o", out, "--score", "pos")  # of the very same size
        old, steps = read(f"{out}/in.jsonl"), iter(range(last_step))

        def step(*arguments, steps=steps):
            if next(steps, None) is None:
                raise Killed
            return enter(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(folder.Folder, "naming_errors", step)
            patch.setattr(folder.NewFile, "discard", lambda file: file._file.close())
            try:
                run("predict", model, "in.jsonl", "-o", out, "--score", "neg")
                break
            except Killed:
                assert contents(out).get("in.jsonl") in (None, old, read("whole/in.jsonl"))
        run("predict", model, "in.jsonl", "-o", out, "--score", "neg")
        assert contents(out) == contents("whole")
    assert 15 < last_step < 99


ALWAYS_IN_PROCESSES = """
from sentcnn.cli import main
from sentcnn.jobs.predict import corpus

corpus.MIN_BYTES_FOR_PROCESSES = 0
main()
"""


def test_processes_that_are_killed_and_started_again_give_one_threads_bytes(model, monkeypatch):
    for number in range(60):
        write(f"in/{number % 3}/{number}.jsonl", ROWS[number:])
    arguments = "in", "-o", "out", "--threads", "2"
    command = [sys.executable, "-c", ALWAYS_IN_PROCESSES, "predict", model, *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while not list(Path("out").glob("*/*.jsonl")) and process.poll() is None:
            time.sleep(0.002)
        process.kill()
        process.communicate()  # this ends when the workers have, too
    monkeypatch.setattr(corpus, "MIN_BYTES_FOR_PROCESSES", 0)
    assert summary(model, *arguments)["skipped"] > 0
    run("predict", model, "in", "-o", "one", "--threads", 1)
    assert contents("out") == contents("one")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes")
def test_a_pipe_in_a_folder_is_refused_and_not_waited_for(model, shards):
    os.mkfifo("in/pipe.jsonl")
    assert "pipe.jsonl" in fails("predict", model, "in", "-o", "out")


def test_one_bar_counts_the_bytes_and_rows_of_all_the_shards(monkeypatch):
    class Bar(Listener):
        def progress(self, task, done, total, *, in_bytes=False):
            shown.append((task, done, total))

    shown, clock = [], iter(range(0, 100, 2))
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: next(clock))
        progress = stream.Progress([Shard("", "", size, "") for size in (100, 300)], Bar())
        for report in [(0, 50, 10), (1, 300, 30), (1, 200, 20)]:
            progress.update(*report)
        progress.finish()
    assert shown == [
        ("5 rows/s", 50, 400),
        ("10 rows/s", 350, 400),
        ("7 rows/s", 350, 400),
        ("", 400, 400),
    ]
