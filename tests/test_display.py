"""Tables that fit a terminal, the progress bar, and the library's logger."""

import logging
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from sentcnn.cli.tables import table_lines
from sentcnn.system import progress
from sentcnn.system.log import LoggingListener

WORD = st.one_of(
    st.text("abc_", min_size=1, max_size=48), st.text("맛있다", min_size=1, max_size=8)
)
CELL = st.lists(WORD, max_size=5).map(" ".join)


@given(st.lists(st.tuples(CELL, CELL, CELL), min_size=1, max_size=3))
def test_a_table_fits_80_columns_with_every_word_whole(rows):
    lines = table_lines(["true", "predicted", "text"], rows, 80, must_fit=True)
    assert all(cell_len(line) <= 80 for line in lines)
    words = {word for row in rows for cell in row for word in cell.split()}
    assert words <= {word for line in lines for word in line.split()}


def test_numbers_go_right_and_text_wraps_in_its_own_column():
    rows = [["a", "7", "a long text that needs two lines"], ["b", "1,000", "这碗面很香" * 3]]
    assert table_lines(["label", "rows", "text"], rows, 36, must_fit=True) == [
        "label    rows   text",
        "─" * 36,
        "a           7   a long text that",
        "                needs two lines",
        "b       1,000   这碗面很香这碗面很香",
        "                这碗面很香",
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


def test_the_bar_needs_no_terminal_and_leaves_nothing_behind(capsys, monkeypatch):
    clock = iter([0, 0.01, 30])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with LoggingListener(progress=True) as listener:
        for done in (0, 1, 2):  # the second comes too soon to be drawn
            listener.progress("Training", done, 8)
    shown = capsys.readouterr()
    _, first, second, erased, end = shown.err.split("\r")
    assert first == f"Training {'─' * 24}   0%  0:00:00"
    assert second == f"Training {'━' * 6}{'─' * 18}  25%  0:00:30, 0:01:30 left"
    assert (erased, end, shown.out) == (" " * len(second), "", "")
