"""The threads that share a kernel's work. CI also runs these sanitized."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from sentcnn.core.native import kernels, product

LEFT, RIGHT = np.random.default_rng(0).random((2, 130, 130), np.float32)


@pytest.mark.parametrize("threads", [2, 5, 1000])
def test_helpers_give_the_same_bits_whether_awake_or_asleep(threads):
    team = kernels.new_team(threads)
    for call in range(60):
        if call % 10 == 0:
            time.sleep(0.005)
        np.testing.assert_array_equal(
            product(LEFT * call, RIGHT, team), product(LEFT * call, RIGHT)
        )


def test_two_callers_can_use_one_team_at_once():
    team, scales = kernels.new_team(3), range(100)
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda scale: product(LEFT * scale, RIGHT, team), scales))
    np.testing.assert_array_equal(results, [product(LEFT * scale, RIGHT) for scale in scales])


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="needs Linux's list of threads")
def test_helpers_end_with_their_team():
    def running():
        return set(Path("/proc/self/task").iterdir())

    before = running()
    team = kernels.new_team(4)
    helpers = running() - before
    assert len(helpers) == 3
    del team
    deadline = time.monotonic() + 30
    while helpers & running() and time.monotonic() < deadline:
        time.sleep(0.001)
    assert not helpers & running()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_works_without_the_helpers():
    team, expected = kernels.new_team(3), product(LEFT, RIGHT)
    child = os.fork()
    if child == 0:
        is_right = np.array_equal(product(LEFT, RIGHT, team), expected)
        del team
        os._exit(0 if is_right else 1)
    assert os.waitpid(child, 0)[1] == 0
