"""How many threads to use."""

import os
from pathlib import Path

# A training step is a few milliseconds, and prediction's Python share is serial: more don't help.
MOST_THREADS = 8


def usable_cores() -> int:
    """The cores that this process may run on, within its container's quota.

    joblib.cpu_count() knows the same, but importing it would slow every `predict` down.
    """
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    limit = Path("/sys/fs/cgroup/cpu.max")
    quota, period = limit.read_text().split() if limit.exists() else ("max", "1")
    return cores if quota == "max" else min(cores, -(-int(quota) // int(period)))


def thread_count(wanted: int | None) -> int:
    return wanted or min(usable_cores(), MOST_THREADS)
