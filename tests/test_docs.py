"""The documents say what the product does."""

import csv
import gzip
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from support import ROOT, posix, reviews, run, run_json, write_tsv, write_vectors
from tiny_transformers import SIGNAL, write_classifier, write_encoder
from transformers import BertConfig, BertForSequenceClassification, BertModel, BertTokenizerFast

import sentcnn
from sentcnn.cli import main

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(autouse=True)
def in_a_clone(fresh_state, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    shutil.copytree(ROOT / "examples", "examples")


def read(page):
    return (ROOT / page).read_text("utf-8")


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def shell(script):
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def follow(script):
    """Run each command, and return all that they print.

    A plain `sentcnn` command runs in this process, which has imported the teacher's libraries.
    """
    printed = ""
    for command in re.sub(r"\\\n|(?<=\|)\n", "", script).splitlines():
        match shlex.split(command, comments=True):
            case ["cd", folder]:
                os.chdir(folder)
            case ["sentcnn", *arguments, ">", file]:
                result = run(*arguments)
                Path(file).write_bytes(result.stdout_bytes)
                printed += result.stderr
            case ["sentcnn", *arguments]:
                printed += run(*arguments).output
            case _:
                printed += shell(command)
    return printed


def steps(text):
    """The text of each numbered step of a tutorial, by its number."""
    found = re.findall(r"^## (\d)\. (.*?)(?=^## |\Z)", text, re.MULTILINE | re.DOTALL)
    return {int(number): step for number, step in found}


def take(step):
    """Run a step's commands, check that they print what the step shows, and return it all."""
    printed = follow("".join(blocks(step, "sh")))
    for shown in blocks(step, "console"):
        assert shown in printed
    return printed


def table(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def rows_of(folder):
    shards = sorted(Path(folder).glob("*.jsonl.gz"))
    return [line for shard in shards for line in gzip.decompress(shard.read_bytes()).splitlines()]


def write_entailer(folder):
    """An NLI model for which a text entails a hypothesis if their cue words point the same way."""
    write_classifier(folder, ("not_entailment", "entailment"))
    network = BertForSequenceClassification.from_pretrained(folder).requires_grad_(False)
    pooler = network.bert.pooler.dense
    pooler.weight[:2], pooler.bias[:2] = torch.stack([SIGNAL, -SIGNAL]) / 4, -1
    network.classifier.weight.zero_()[1, :2] = 1
    network.save_pretrained(folder)
    return folder


@posix
def test_the_policy_tutorial():
    """On invented reviews and tiny models, so it holds the steps and not the figures."""
    page = read("docs/tutorial.md").replace("sentcnn fetch mr -o .\n", "")
    for real, stand_in in {
        "negative": "bad",
        "positive": "good",
        "intfloat/e5-small-v2": str(write_encoder(Path("teacher"))),
        "sentcnn label ": f"sentcnn label --model {write_entailer(Path('nli'))} ",
        "--count 600": "--count 200",
        "--teacher-texts 12000": "--teacher-texts 1000 --threads 1 --maps 10",
    }.items():
        assert real in page
        page = page.replace(real, stand_in)
    step = steps(page)
    assert list(step) == [1, 2, 3, 4, 5, 6]
    texts, labels = reviews(2000)
    rows = sorted(zip(labels, texts, strict=True), key=lambda row: row[0])
    names = {"neg": "bad", "pos": "good"}
    lines = ["label\ttext", *(f"{names[label]}\t{text}" for label, text in rows)]
    Path("mr.tsv").write_text("\n".join(lines) + "\n")

    take(step[1])
    parts = [Path(name).read_text().splitlines() for name in ("test.tsv", "checked.tsv")]
    assert list(map(len, parts)) == [200, 200]
    assert "100.0% of 100" in take(step[2])
    assert "agreement" in take(step[3]).lower()
    assert len(table("labels.csv")) == 200
    take(step[4])
    assert run_json("evaluate", "model.pt", "test.tsv")["accuracy"] > 0.9
    take(step[5])
    scores = run_json("evaluate", "careful.pt", "test.tsv")
    assert scores["meets_target"] and 0.5 < scores["coverage"] < 1

    texts, labels = reviews(500, seed=1)
    truth = {f"{text} , by #{row}": names[labels[row]] for row, text in enumerate(texts)}
    Path("new.txt").write_text("\n".join(truth) + "\n")
    *before, after = blocks(step[6], "sh")
    assert "unlike the model's dev rows" in follow("".join(before))
    assert all(row["label"] for row in table("more.csv"))
    with Path("sample.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *sample = csv.reader(file)
    with Path("sample.csv").open("w", encoding="utf-8", newline="") as file:
        filled_in = ([text, truth[text], *rest] for text, _, *rest in sample)
        csv.writer(file).writerows([header, *filled_in])
    follow(after)
    again = run("predict", "careful.pt", "new.txt")
    assert "unlike" not in again.stderr and again.stdout.count("good") > 100


@posix
def test_the_corpus_tutorial():
    step = steps(read("docs/tutorial-corpus.md"))
    assert list(step) == [1, 2, 3, 4, 5, 6]
    take(step[1])
    assert "600 rows, with scores from 0 to 5" in take(step[2])

    printed = take(step[3])
    scores = run_json("evaluate", "quality.pt", "held-out.jsonl")
    assert scores["examples"] == 200 and scores["trained_on"] == 0
    assert scores["spearman"] > 0.9 and scores["mae"] < scores["baseline_mae"] / 2
    assert "<svg" in Path("report.html").read_text("utf-8")
    phrases = re.findall(r"[\t;] ?([^;\t]+) \(([+-])\d", printed.splitlines()[-1])
    sentences = {
        "+": "This lesson explains how tides behave.",
        "-": "Click here for amazing deals!",
    }
    assert {sign for _, sign in phrases} == {"+", "-"}
    assert [phrase for phrase, sign in phrases if phrase not in sentences[sign]] == []

    take(step[4])
    pages = [row for row in rows_of("crawl") if row.endswith(b"}")]
    scored = rows_of("scored")
    assert [re.sub(rb', "quality": [\d.]+', b"", row) for row in scored] == pages
    (error,) = Path(".scored.sentcnn/_errors").iterdir()
    assert error.read_text().startswith("part-2.jsonl.gz\t501\tnot a JSON object")

    cut = float(re.search(r"Keeping the scores of ([\d.]+) or more", take(step[5]))[1])
    best = [json.loads(row)["id"] for row in rows_of("best")]
    assert best == [row["id"] for row in map(json.loads, scored) if row["quality"] >= cut]
    assert 190 <= len(best) <= 210

    before = Path("best/part-3.jsonl.gz").read_bytes()
    take(step[6])
    assert Path("best/part-3.jsonl.gz").read_bytes() == before


def write_keyword_encoder(folder, rows):
    """An encoder with no layers. A word's vector says which labels its `rows` have."""
    labels = sorted({label for _, label in rows})
    counts = defaultdict(lambda: torch.zeros(len(labels)))
    for text, label in rows:
        for word in set(re.findall(r"\w+", text.lower())):
            counts[word][labels.index(label)] += 1
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(counts)]
    sizes = {"vocab_size": len(pieces), "hidden_size": 8, "num_attention_heads": 1}
    network = BertModel(BertConfig(num_hidden_layers=0, **sizes)).requires_grad_(False)
    for layer in network.embeddings.children():
        if isinstance(layer, torch.nn.Embedding):
            layer.weight.zero_()
    vectors = network.embeddings.word_embeddings.weight
    vectors[:, -1] = 1  # a constant, so that the layer norm keeps a telling word the longer
    for number, piece in enumerate(pieces):
        vectors[number, : len(labels)] = (counts[piece] / (1 + counts[piece].sum())) ** 2
    network.save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(pieces))
    BertTokenizerFast.from_pretrained(folder).save_pretrained(folder)
    return folder


@pytest.fixture
def teacher():
    """A stand-in that knows the tutorial's words. `.ci/teacher` asks for the real one instead."""
    if os.environ.get("TUTORIAL_HAS_MINILM"):
        return MINILM
    folder = Path("examples/helpdesk")
    lines = (folder / "teams.txt").read_text().splitlines()
    rows = [(line, line.split()[0]) for line in lines] * 5 + [("here job application", "other")] * 9
    for file in folder.glob("*.csv"):
        rows += [(row["text"], row.get("label") or row["team"]) for row in table(file)]
    return str(write_keyword_encoder(Path("teacher").absolute(), rows))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@posix
def test_the_inbox_tutorial(teacher):
    page = read("docs/tutorial-inbox.md")
    if teacher != MINILM:  # fewer crops, for a quicker test
        page = page.replace("sentcnn train", "sentcnn train --teacher-texts 2000 --threads 1")
    step = steps(page.replace(MINILM, teacher).replace("8000", str(free_port())))
    assert list(step) == [1, 2, 3, 4, 5, 6]
    take(step[1])
    inbox = Path("inbox.txt").read_text().splitlines()

    printed = take(step[2])
    counts = dict(re.findall(r"^  (\w+) +(\d+)  .* \| .* \| ", printed, re.MULTILINE))
    assert list(counts) == ["account", "billing", "delivery", "repairs", "returns", "other"]
    assert sum(map(int, counts.values())) == len(inbox)
    found = re.search(r"test accuracy ([\d.]+)% \(majority baseline ([\d.]+)%", printed)
    assert float(found[1]) > 3 * float(found[2])
    assert [line.split("\t")[0] for line in printed.splitlines()[-2:]] == ["delivery", "other"]

    take(step[3])
    offered, filled_in = table("to-label.csv"), table("round1.csv")
    assert len(offered) == len(filled_in) == 50
    assert all(row["text"] in inbox and row["suggested"] and not row["label"] for row in offered)
    bell = "The driver never rang the bell."
    (corrected,) = (row for row in filled_in if row["text"] == bell)
    assert (corrected["suggested"], corrected["label"]) == ("repairs", "delivery")
    if teacher == MINILM:  # another processor's rounding may choose a few other texts
        assert len({row["text"] for row in offered} & {row["text"] for row in filled_in}) >= 35
        assert sentcnn.load("first.pt").predict([bell]) == ["repairs"]

    take(step[4])
    drawn, sample = (
        [row["text"] for row in table(name)] for name in ("to-check.csv", "sample.csv")
    )
    assert drawn == sample and not {row["text"] for row in filled_in} & set(sample)

    printed = take(step[5])
    assert "cannot be reached" not in printed
    assert "do not show that the models differ" in printed
    assert run("predict", "router.pt", "--threshold", 0, input=bell).stdout.startswith("delivery")
    scores = run_json("evaluate", "router.pt", "test.csv")
    assert scores["trained_on"] == 0
    assert 0.5 < scores["coverage"] < 1 and scores["precision"] >= 0.9

    (script,) = blocks(step[6], "sh")
    printed = shell(f"trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n{script}")
    _, reply = printed.split('{"status": "ok"}')
    parcel, job, nonsense = (each["label"] for each in json.loads(reply)["answers"])
    assert (parcel, nonsense) == ("delivery", None)
    assert job == "other" or (job is None and teacher != MINILM)


@posix
def test_the_readmes_commands_run(capsys):
    """On invented rows, vectors and a tiny teacher, in place of all that they download."""
    write_vectors(Path("vectors.txt"), np.random.default_rng(0))
    run("fetch", "word2vec", "--from", "vectors.txt")
    write_tsv("mr.tsv", *reviews(100))
    rows = zip(*reviews(100), strict=True)
    Path("tickets.csv").write_text("text,team\n" + "".join(f"{','.join(row)}\n" for row in rows))
    Path("new.csv").write_text("id,text\n1,a lovely warm film\n2,zzz\n")
    Path("policy.txt").write_text("good\nbad\n")
    Path("posts.txt").write_text("\n".join(reviews(50, seed=1)[0]))
    quality = {"pos": 4.5, "neg": 0.5}
    pages = [
        json.dumps({"text": text, "metadata": {"quality": quality[label]}}) + "\n"
        for text, label in zip(*reviews(100, seed=2), strict=True)
    ]
    Path("crawl").mkdir()
    for name in ("sample.jsonl", "crawl/pages.jsonl"):
        Path(name).write_text("".join(pages))

    readme = read("README.md").replace("intfloat/e5-small-v2", str(write_encoder(Path("teacher"))))
    readme = readme.replace(
        "sentcnn label ", f"sentcnn label --model {write_entailer(Path('nli'))} "
    )
    script = "".join(block for block in blocks(readme, "sh") if "sentcnn train" in block)
    printed = follow(re.sub(r"sentcnn fetch .*\n", "", script))
    assert re.search(r"^pos\t[01]\.\d{4}$", printed, re.MULTILINE)
    assert [row["label"] for row in table("routed.csv")] == ["pos", ""]
    assert sentcnn.load("model.pt").predict(["a lovely film", "a dull plot"]) == ["pos", "neg"]
    assert sentcnn.load("policy.pt").labels == ["bad", "good"]
    best = Path("best/pages.jsonl").read_text().splitlines()
    assert {json.loads(row)["metadata"]["quality"] for row in best} == {4.5}
    capsys.readouterr()
    exec("".join(blocks(readme, "python")), {})
    assert capsys.readouterr().out == "['pos']\n"


def test_the_python_examples_run():
    names = {}
    exec("".join(blocks(read("docs/python.md"), "python")), names)
    assert names["classifier"].predict(["my parcel is late"]) == ["delivery"]
    late, locked_out = names["regressor"].predict(["my parcel is late", "I forgot my password"])
    assert late < 2 < locked_out
    np.testing.assert_allclose(names["from_onnx"], names["logits"].softmax(1).detach(), atol=1e-3)


@posix
def test_the_command_reference_is_current():
    assert shell(f"python '{ROOT}/docs/make_commands.py'") == read("docs/commands.md")


def anchors(page):
    """The names that GitHub gives to a page's headings."""
    prose = re.sub("```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)", page.read_text("utf-8"))
    assert [link for link in links if not leads_somewhere(link, page)] == []


@posix
@pytest.mark.parametrize(
    ("words", "expected"), [("tr", "train"), ("train x --variant no", "non-static")]
)
def test_shell_completion(words, expected):
    asked = {"COMP_WORDS": f"sentcnn {words}", "COMP_CWORD": str(len(words.split()))}
    result = CliRunner().invoke(main, env=asked | {"_SENTCNN_COMPLETE": "bash_complete"})
    assert result.stdout == f"plain,{expected}\n"
