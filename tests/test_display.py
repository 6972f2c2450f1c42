"""Tables, progress outside a terminal, the library's bar and logger, and the help."""

import io
import logging
import re
import time
from collections import Counter
from contextlib import redirect_stdout
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from support import TINY, reviews, run

import sentcnn
from sentcnn.cli import main
from sentcnn.cli.display import Display, print_table
from sentcnn.system.listener import LoggingListener

WORD = st.one_of(
    st.text("abc_", min_size=1, max_size=48),
    st.text("맛있다", min_size=1, max_size=40),
    st.sampled_from(["[red]", "[/]", ":smile:", "1,000"]),
)
CELL = st.lists(WORD, max_size=5).map(" ".join)
EPOCH = {"epoch": 3, "loss": 0.25, "dev_accuracy": 0.815}


class Terminal(io.StringIO):
    def isatty(self):
        return True


def table_in_terminal(headers, rows, columns):
    with mock.patch.dict("os.environ", COLUMNS=str(columns)), redirect_stdout(Terminal()) as screen:
        print_table(headers, rows)
    return screen.getvalue().splitlines()


@pytest.fixture
def clock(monkeypatch):
    """A list whose one item is the time, in seconds."""
    now = [1000.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr("rich.console.monotonic", lambda: now[0])
    return now


@settings(max_examples=40)
@given(st.lists(st.tuples(CELL, CELL, CELL), min_size=1, max_size=3), st.sampled_from([5, 30, 80]))
def test_a_table_fits_the_terminal_and_loses_no_character(rows, columns):
    headers = ["true", "[b]", "text"]
    lines = table_in_terminal(headers, rows, columns)
    assert all(cell_len(line) <= max(columns, 30) for line in lines)
    written = "".join(cell for row in (headers, *rows) for cell in row)
    assert Counter(re.sub("[ ─]", "", "".join(lines))) == Counter(written.replace(" ", ""))


def test_numbers_go_right_and_text_wraps_in_its_own_column():
    rows = [["a", "7", "a long text that needs two lines"], ["b", "1,000", "short"]]
    header, _, first, wrapped, second = table_in_terminal(["label", "rows", "text"], rows, 36)
    assert first.index("7") + len("7") == second.index("1,000") + len("1,000")
    assert header.index("text") == first.index("a long") == len(wrapped) - len(wrapped.lstrip())


def test_a_table_shows_control_characters_and_does_not_obey_them(capsys):
    print_table(["\x1b[1m"], [["two\nlines \x1b[2J"]])
    header, _, row = capsys.readouterr().out.splitlines()
    assert (header, row) == (r"\x1b[1m", r"two\nlines \x1b[2J")


def test_a_log_gets_the_first_epoch_and_then_a_line_every_15_seconds(capsys, clock):
    with Display() as display:
        for second in range(40):
            display.progress("Training" if second < 20 else "Linear term", second, 100)
            if second < 20:
                display.epoch(EPOCH | {"epoch": second + 1}, "accuracy")
            clock[0] += 1
        display.progress("Linear term", 100, 100)
        clock[0] += 15
        display.progress("Downloading", 3_000_000, 9_000_000, in_bytes=True)
    assert capsys.readouterr().err.splitlines() == [
        "Training: 0%, epoch 1, loss 0.250, dev accuracy 81.5%",
        "Training: 15%, epoch 15, loss 0.250, dev accuracy 81.5%",
        "Linear term: 30%, epoch 20, loss 0.250, dev accuracy 81.5%",
        "Downloading: 3 of 9 MB",
    ]


def test_the_library_logs_notices_and_draws_nothing_unless_asked(caplog, capsys):
    with caplog.at_level(logging.INFO, "sentcnn"), LoggingListener() as listener:
        listener.notice("100% read")
        listener.progress("Training", 1, 4)
        listener.warning("no vectors")
    assert caplog.record_tuples == [
        ("sentcnn", logging.INFO, "100% read"),
        ("sentcnn", logging.WARNING, "no vectors"),
    ]
    assert capsys.readouterr() == ("", "")


def test_a_new_stage_relabels_the_bar_and_keeps_its_estimate(capsys, clock, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    with LoggingListener(progress=True) as listener:
        for done in (0, 10, 20):
            listener.progress("Training", done, 100)
            listener.progress("Training", done + 1, 100)  # too soon to be drawn
            clock[0] += 10
        listener.epoch(EPOCH, "accuracy")
        listener.progress("[b]Folds", 30, 100)
    *bars, _ = filter(None, capsys.readouterr().err.split("\r"))
    assert [re.search(r"\d+%", bar)[0] for bar in bars] == ["0%", "10%", "20%", "30%"]
    assert re.match(r"\[b\]Folds .* 01:10 left +epoch 3, loss 0.250, dev 81.5%", bars[-1])
    assert {cell_len(bar) for bar in bars} == {79}


@pytest.mark.parametrize("columns", [10, 40, 60])
def test_the_bar_is_one_line_in_a_narrow_terminal(capsys, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    with LoggingListener(progress=True) as listener:
        listener.epoch(EPOCH, "accuracy")
        listener.progress("A stage with a rather long name", 1, 4)
    bar, blank = filter(None, capsys.readouterr().err.split("\r"))
    assert "\n" not in bar and cell_len(bar) <= len(blank) < columns


def test_the_librarys_bar_suits_a_notebook_and_leaves_nothing_behind(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")  # as Jupyter sets it
    sentcnn.train(*reviews(60), variant="rand", epochs=2, progress=True, **TINY)
    shown = capsys.readouterr()
    *bars, erased, end = shown.err.split("\r")
    assert any("% " in bar for bar in bars) and not re.search("[\n\x1b]", shown.err)
    assert erased.isspace() and len(erased) >= max(map(len, bars))
    assert (end, shown.out) == ("", "")


def flags_in(page):
    """The flags that have an entry on a help page."""
    return re.findall(r"^  (?:-\w, )?(--[\w-]+)", page, re.MULTILINE)


@pytest.mark.parametrize("name", main.commands)
def test_help_is_short_and_help_all_has_every_flag(name):
    short, full = (run(name, flag).stdout for flag in ("--help", "--help-all"))
    options = [each for each in main.commands[name].params if each.param_type_name == "option"]
    assert len(set(flags_in(full))) == sum(not each.hidden for each in options)
    assert len(short.splitlines()) < 60
    if hidden := set(flags_in(full)) - set(flags_in(short)):
        assert short.endswith(f"{len(hidden)} more flags, run: sentcnn {name} --help-all\n")
    assert full.isascii() and not re.search(r"\w-$", full, re.MULTILINE)
