"""How many threads to use."""

import math
import os
from pathlib import Path

# More do not help: a training step takes milliseconds, and part of prediction is serial Python.
MAX_THREADS = 8
# It holds the CPU time allowed in each period, or "max", and then the length of the period.
CPU_QUOTA_FILE = Path("/sys/fs/cgroup/cpu.max")


def usable_cores() -> int:
    """The number of cores that this process may run on, within its container's quota.

    joblib.cpu_count() knows the same, but importing it would slow every `predict` down.
    """
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    quota, period = CPU_QUOTA_FILE.read_text().split() if CPU_QUOTA_FILE.exists() else ("max", "1")
    return cores if quota == "max" else min(cores, math.ceil(int(quota) / int(period)))


def thread_count(wanted: int | None) -> int:
    """The number of threads that the user asked for, or else the default."""
    return wanted or min(usable_cores(), MAX_THREADS)
