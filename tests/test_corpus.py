"""`predict` on files and folders: scores, cuts, `-o`, bad rows and going on after a stop."""

import bz2
import csv
import datetime
import gzip
import itertools
import json
import lzma
import os
import re
import subprocess
import sys
import threading
import time
import zipfile
from collections import Counter
from importlib import import_module
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import TINY, fails, posix, reviews, run, run_json, spawn, tagged

import sentcnn
from sentcnn.cli.display import Display
from sentcnn.core.inference.predictor import Predictor
from sentcnn.files import source
from sentcnn.files.compression import ZSTD_MODULE
from sentcnn.files.texts import read_unlabelled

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

    for path in Path("in").iterdir():  # too many rows to sample them all
        path.write_bytes(20 * path.read_bytes())
    first, again = (summary(score_model, "in", "-o", out, "--keep-top", 0.1) for out in "xy")
    assert first == again and first["kept"] == pytest.approx(12_000, rel=0.05)
    assert read("x/a.tsv") == b"text\tscore\n"

    opened, open_path = [], Path.open
    monkeypatch.setattr(
        Path, "open", lambda path, *a, **k: opened.append(path.name) or open_path(path, *a, **k)
    )
    result = run("predict", score_model, "in", "-o", "x", "--keep-top", 0.1)
    assert f"{first['threshold']} or more" in result.stderr and "3 already done" in result.stdout
    assert "a.txt" in opened and "c.txt" not in opened  # the folder recalls the cut


@pytest.mark.parametrize("task", ["scores", "label"])
def test_keep_top_does_not_tie_where_scores_are_clipped_or_rounded(model, score_model, task):
    rng = np.random.default_rng(0)
    cues = (rng.choice(["good", "lovely", "fine", "warm", "film"], 30) for _ in range(200))
    write("in.txt", [" ".join(words) for words in cues])
    flags = [score_model] if task == "scores" else [model, "--score=pos"]
    assert lines(*flags, "in.txt", "--keep-top", 1) == (every := lines(*flags, "in.txt"))
    assert Counter(every)[max(every, key=float)] > 10
    assert 4 <= len(lines(*flags, "in.txt", "--keep-top", 0.02)) <= 7


FOREIGN = [f"der Zug fährt heute wieder nicht zum Bahnhof Nummer {n}" for n in range(30)]


@pytest.mark.parametrize("task", ["scores", "label", "precision"])
def test_a_text_that_the_model_cannot_read_gets_no_answer(model, score_model, task):
    flags = [score_model] if task == "scores" else [model, "--score=pos"]
    if task == "precision":
        sentcnn.train(*reviews(400), variant="rand", epochs=6, precision=0.8, **TINY).save("p.pt")
        flags = ["p.pt", "--top-k=2"]
    texts = [text for pair in zip(FOREIGN, TEXTS, strict=False) for text in pair]
    rows = [json.dumps({"text": text}) for text in [*texts, " "]]
    write("in.jsonl", [*rows, "{bad"])
    printed = run("predict", *flags, input="\n".join([*texts, " "]))
    assert not any(line.split("\t")[0] for line in printed.stdout.splitlines()[::2])
    assert "cannot read 30 of the texts" in printed.stderr

    for skipped in (0, 1):
        found = summary(*flags, "in.jsonl", "-o", "out", "--explain")
        figures = [found[key] for key in ("skipped", "rows", "kept", "errors", "unanswered")]
        assert figures == [skipped, 62, 30, 1, 31]
    run("predict", *flags, write("alone.jsonl", rows[1::2]), "-o", "alone", "--explain")
    assert read("out/in.jsonl") == read("alone/alone.jsonl")
    aside = read(".out.sentcnn/_errors/in.jsonl.unanswered").decode().splitlines()
    assert aside == [f"in.jsonl\t{n + 1}\tunanswered\t{rows[n]}" for n in range(0, 61, 2)]


@pytest.mark.parametrize("flags", [(), ("-o", "out")])
def test_a_run_ends_with_one_warning_if_its_texts_are_unlike_the_dev_rows(model, flags):
    for number in range(6):  # each is too short to tell
        write(f"usual/{number}.txt", TEXTS[number::6])
        write(
            f"html/h{number}.txt", [f"<div><span>{text}</span></div>" for text in TEXTS[number::6]]
        )
    assert "unlike" not in run("predict", model, "usual", *flags).stderr
    said = run("predict", model, "html", *flags).stderr
    assert said.count("unlike") == 1 and "'span'" in said.splitlines()[-1]


# Rows come back as they were


@pytest.mark.parametrize("suffix", ["", *CODECS])
def test_json_comes_back_byte_for_byte_in_its_compression(model, monkeypatch, suffix):
    monkeypatch.setattr(source, "BLOCK_BYTES", 1000)
    rows = [
        *ROWS,
        '{ "text" : "\\u0067ood", "n": 1.50, "x": NaN } \r',
        '{"text": null}',
        '{"text": ""}',
    ]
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


def test_lines_become_tsv_and_excel_csv_and_an_array_stays_one(model):
    texts = ['good\t"film"', "", "@bad"]
    write("in/a.txt.gz", texts)
    pytest.importorskip("pandas").DataFrame({"text": texts, "n": 1}).to_excel(
        "in/b.xlsx", index=False
    )
    write("in/c.json", [json.dumps([{"text": text} for text in 30 * texts], indent=1)])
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
    assert [(row["text"], row["label"]) for row in array] == 30 * list(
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


# It runs the command once for each folder out1, out2, ..., and kills it at that change to the disk.
KILL_AT_EACH_STEP = """
import itertools, os, shutil, sys
from sentcnn.cli import main

def die_at_step(event, details):
    global left
    if event in ("os.rename", "os.remove") or (event == "open" and details[1] == "w"):
        if not (left := left - 1):
            os._exit(9)

main([*sys.argv[1:], "-o", "warm"], standalone_mode=False)  # it imports all that a run needs
for left in itertools.count(1):
    shutil.copytree("old", f"out{left}")
    shutil.copytree(".old.sentcnn", f".out{left}.sentcnn")
    if not os.fork():
        sys.addaudithook(die_at_step)
        main([*sys.argv[1:], "-o", f"out{left}"])
    if os.waitstatus_to_exitcode(os.wait()[1]) != 9:
        break
"""


@posix
def test_after_a_kill_at_any_step_a_run_gives_the_bytes_of_an_unbroken_one(model):
    write("in.jsonl", [*ROWS, "{bad"])
    arguments = "predict", model, "in.jsonl", "--threads=1"
    run(*arguments, "-o", "old", "--score=pos")  # of the very same size
    run(*arguments, "-o", "whole", "--score=neg")
    subprocess.run([sys.executable, "-c", KILL_AT_EACH_STEP, *arguments, "--score=neg"], check=True)
    killed = sorted(Path().glob("out*"))
    assert len(killed) > 8
    assert {read(out / "in.jsonl") for out in killed} == {
        read(f"{name}/in.jsonl") for name in ("old", "whole")
    }
    for out in killed:
        run(*arguments, "-o", out, "--score=neg")
        assert contents(out) == contents("whole")
        assert contents(f".{out}.sentcnn") == contents(".whole.sentcnn")


def test_processes_that_are_killed_and_started_again_give_one_threads_bytes(model):
    padded = json.dumps({"text": "good", "pad": "." * 800_000})  # to be worth processes
    for number in range(60):
        write(f"in/{number % 3}/{number}.jsonl", [*ROWS[number:], padded])
    arguments = "in", "-o", "out", "--threads", "2"
    with spawn("predict", model, *arguments) as process:
        while not list(Path("out").glob("*/*.jsonl")) and process.poll() is None:
            time.sleep(0.002)
        process.kill()
        process.communicate()  # this ends when the workers have, too
    assert 0 < summary(model, *arguments)["skipped"] < 60
    run("predict", model, "in", "-o", "one", "--threads", 1)
    assert contents("out") == contents("one")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes")
def test_a_pipe_in_a_folder_is_refused_and_not_waited_for(model, shards):
    os.mkfifo("in/pipe.jsonl")
    assert "pipe.jsonl" in fails("predict", model, "in", "-o", "out")


def test_one_bar_counts_the_bytes_and_rows_of_all_the_shards(model, monkeypatch):
    sizes = [write(f"in/{n}.txt", TEXTS[: 60 - 20 * n]).stat().st_size for n in range(3)]
    shown, clock = [], itertools.count()
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: next(clock))
        patch.setattr(Display, "progress", lambda _, *figures, **unit: shown.append(figures))
        run("predict", model, "in", "-o", "out", "--threads", 1)
    rates, done, totals = zip(*shown, strict=True)
    assert sorted(done) == list(done) and set(done) == set(itertools.accumulate(sizes))
    assert set(totals) == {sum(sizes)} and re.fullmatch(r"[1-9]\d* rows/s", rates[0])


def test_one_large_file_is_shared_among_threads_and_moves_the_bar(model, monkeypatch):
    size = write("in.txt", 200 * TEXTS).stat().st_size
    shown, clock, both = set(), itertools.count(), threading.Barrier(2, timeout=20)
    first_two, plain_read = iter([both.wait] * 2), Predictor.read
    with monkeypatch.context() as patch:
        patch.setattr(source, "BLOCK_BYTES", size // 8)
        patch.setattr(
            Predictor, "read", lambda *given: (next(first_two, int)(), plain_read(*given))[1]
        )
        patch.setattr(time, "monotonic", lambda: next(clock))
        patch.setattr(Display, "progress", lambda _, rate, done, total, **unit: shown.add(done))
        assert summary(model, "in.txt", "-o", "out", "--threads", 2)["kept"] == 12_000
    assert len(shown) > 4 and max(shown) == size
