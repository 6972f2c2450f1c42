"""What differs when the output is a terminal."""

import os
import re
from contextlib import suppress

import pytest
from support import SMALL, run, spawn

pty = pytest.importorskip("pty")


def in_terminal(*args, input=b""):
    ours, theirs = pty.openpty()
    process = spawn(*args, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    process.stdin.write(input)
    process.stdin.close()
    shown = b""
    with os.fdopen(ours, "rb", 0) as screen, suppress(OSError):  # how Linux ends it
        while more := screen.read(4096):
            shown += more
    assert process.wait() == 0, shown
    return shown.decode()


def test_training_has_a_bar_and_thins_out_many_epochs(files):
    command = "train", files / "train.tsv", "--epochs", 40, *SMALL
    shown, logged = in_terminal(*command), run(*command).stderr
    assert re.search(r"Training .*%.*\d:\d\d:\d\d", shown)
    assert re.findall(r"epoch +(\d+)  loss", shown) == [*map(str, range(1, 26)), "30", "40"]
    assert len(re.findall(r"^epoch", logged, re.MULTILINE)) == 40
    assert "\x1b" not in logged


def test_deciding_phrases_are_coloured_and_the_texts_own_escapes_are_not_obeyed(model):
    shown = in_terminal("predict", model, "--explain", input=b"a lovely film \x1b[2J\n")
    assert re.search(r"\x1b\[32m\x1b\[1m\x1b\[4m[^\x1b]*lovely", shown)
    assert "\x1b[2J" not in shown
