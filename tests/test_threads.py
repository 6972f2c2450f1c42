"""The default number of threads respects a container's CPU quota."""

import os

import pytest

from sentcnn.system import threads


@pytest.mark.parametrize(
    ("quota", "cores"),
    [
        (None, 64),
        ("max 100000", 64),
        ("200000 100000", 2),
        ("250000 100000", 3),
        ("10000 100000", 1),
        ("9900000 100000", 64),
    ],
)
def test_a_quota_limits_the_default_but_not_what_is_asked_for(monkeypatch, tmp_path, quota, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    monkeypatch.setattr(threads, "CPU_QUOTA_FILE", tmp_path / "cpu.max")
    if quota:
        (tmp_path / "cpu.max").write_text(f"{quota}\n")
    assert threads.usable_cores() == cores
    assert threads.thread_count(None) == min(cores, 8)
    assert threads.thread_count(20) == 20
