"""The documents say what the product does."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from support import ROOT, posix, reviews, run, write_tsv, write_vectors
from tiny_transformers import write_encoder

from sentcnn.cli import main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def this_environment(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def shell(script):
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@posix
def test_the_command_reference_is_current():
    assert (
        shell(f"python '{ROOT}/docs/make_commands.py'") == (ROOT / "docs/commands.md").read_text()
    )


@pytest.fixture
def with_tiny_teacher(tmp_path_factory):
    """A function that puts a tiny teacher's folder in the place of the hub's e5."""
    folder = write_encoder(tmp_path_factory.mktemp("teacher"))
    return lambda script: script.replace("intfloat/e5-small-v2", str(folder))


@posix
def test_the_tutorial_runs(with_tiny_teacher):
    shutil.copytree(ROOT / "examples", "examples")
    output = shell(with_tiny_teacher("".join(blocks("docs/tutorial.md", "sh"))))
    assert re.search(r"^delivery\t[01]\.\d{4}\t", output, re.MULTILINE)
    assert Path("routed.csv").read_text().startswith("id,message,label,probability")
    assert "<svg" in Path("report.html").read_text("utf-8")


def test_the_python_examples_run():
    shutil.copytree(ROOT / "examples", "examples")
    names = {}
    exec("".join(blocks("docs/python.md", "python")), names)
    assert names["classifier"].predict(["my parcel is late"]) == ["delivery"]
    np.testing.assert_allclose(names["from_onnx"], names["logits"].softmax(1).detach(), atol=1e-3)


@posix
def test_the_readmes_commands_run(with_tiny_teacher):
    """On invented rows and vectors, in place of all that they download."""
    scripts = [block for block in blocks("README.md", "sh") if "sentcnn train" in block]
    lines = [line for line in "".join(scripts).splitlines() if "sentcnn fetch" not in line]
    write_vectors(Path("vectors.txt"), np.random.default_rng(0))
    run("fetch", "word2vec", "--from", "vectors.txt")
    for name in ("mr.tsv", "tickets.tsv"):
        write_tsv(name, *reviews(100))
    Path("inbox.txt").write_text("\n".join(reviews(50, seed=1)[0]))
    for name in ("sents.txt", "new.txt"):
        Path(name).write_text("a lovely film\na dull plot\n")
    output = shell(with_tiny_teacher("\n".join(lines)))
    assert re.findall(r"^(pos|neg)\t", output, re.MULTILINE) == ["pos", "neg"] * 2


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
