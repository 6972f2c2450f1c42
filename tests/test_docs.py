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
from mirror_server import MirrorServer
from support import ROOT, SHARED, needs_data, run, write_vectors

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


def test_the_command_reference_is_current():
    assert (
        shell(f"python '{ROOT}/docs/make_commands.py'") == (ROOT / "docs/commands.md").read_text()
    )


def test_the_tutorial_runs():
    shutil.copytree(ROOT / "examples", "examples")
    output = shell("".join(blocks("docs/tutorial.md", "sh")))
    assert re.search(r"^delivery\t0\.\d{4}$", output, re.MULTILINE)
    assert Path("labelled.csv").read_text().startswith("id,message,label,probability")
    assert "<svg" in Path("report.html").read_text("utf-8")


def test_the_python_examples_run():
    shutil.copytree(ROOT / "examples", "examples")
    names = {}
    exec("".join(blocks("docs/python.md", "python")), names)
    assert names["classifier"].predict(["my parcel is late"]) == ["delivery"]
    np.testing.assert_allclose(names["from_onnx"], names["logits"].softmax(1).detach(), atol=1e-3)


@needs_data
def test_the_readmes_commands_run(monkeypatch):
    (script,) = (block for block in blocks("README.md", "sh") if "sentcnn fetch word2vec" in block)
    write_vectors(Path("vectors.txt"), np.random.default_rng(0))
    run("fetch", "word2vec", "--from", "vectors.txt")  # in place of a 1.7 GB download
    Path("sents.txt").write_text("a wonderful , moving film\na dull , boring mess\n")
    with MirrorServer(SHARED / "mirror") as server:
        monkeypatch.setenv("SENTCNN_MIRROR", server.url)
        assert shell(script).split()[-4::2] == ["positive", "negative"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    ("words", "expected"), [("tr", "train"), ("train x --variant no", "non-static")]
)
def test_shell_completion(words, expected):
    asked = {"COMP_WORDS": f"sentcnn {words}", "COMP_CWORD": str(len(words.split()))}
    result = CliRunner().invoke(main, env=asked | {"_SENTCNN_COMPLETE": "bash_complete"})
    assert result.stdout == f"plain,{expected}\n"
