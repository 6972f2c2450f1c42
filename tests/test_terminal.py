"""What differs when the output is a terminal."""

import os
import re
from contextlib import suppress

import pytest
from support import SMALL, run, spawn

pty = pytest.importorskip("pty")


def in_terminal(*args, input=b"", code=0):
    ours, theirs = pty.openpty()
    process = spawn(*args, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    process.stdin.write(input)
    process.stdin.close()
    shown = b""
    with os.fdopen(ours, "rb", 0) as screen, suppress(OSError):  # how Linux ends it
        while more := screen.read(4096):
            shown += more
    assert process.wait() == code, shown
    return shown.decode()


def test_training_has_a_bar_and_no_line_for_an_epoch(files):
    command = "train", files / "train.tsv", "--epochs", 40, *SMALL
    shown, logged = in_terminal(*command), run(*command).stderr
    assert re.search(r"\r[^\r\n]*\d% .*left", shown)
    # A line that stays on the screen is what follows its last carriage return.
    kept = [line.rpartition("\r")[2] for line in shown.split("\r\n")]
    assert not [line for line in kept if "left" in line or re.search(r"epoch \d+, loss", line)]
    assert re.findall(r"epoch (\d+), loss", logged) == ["1"]
    assert "\x1b" not in logged


def test_a_message_wraps_at_spaces_and_keeps_a_long_path_whole(model):
    path = "a-long-folder/" * 8 + "absent.tsv"
    lines = in_terminal("evaluate", model, path, code=1).splitlines()
    assert path in lines and all(len(line) <= 80 for line in lines if line != path)


def test_deciding_phrases_are_coloured_and_the_texts_own_escapes_are_not_obeyed(model):
    shown = in_terminal("predict", model, "--explain", input=b"a lovely film \x1b[2J\n")
    assert re.search(r"\x1b\[32m\x1b\[1m\x1b\[4m[^\x1b]*lovely", shown)
    assert "\x1b[2J" not in shown
