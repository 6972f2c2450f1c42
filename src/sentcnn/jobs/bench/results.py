"""The results that `bench` shows: those of finished runs, which the cache keeps, and Kim's."""

import json
import math

from sentcnn.core.inference.metrics import CLASS_MEASURES, SCORE_MEASURES
from sentcnn.jobs.workers import Results
from sentcnn.resources.cache import cache_folder
from sentcnn.system.files import replacing
from sentcnn.system.listener import QUIET, Listener

Figures = dict[str, float]  # each measure of the task, and "seconds"

# Table 2 of Kim (2014)
PAPER_ACCURACY = {  # rand, static, non-static, multichannel
    "mr": (0.761, 0.810, 0.815, 0.811),
    "sst1": (0.450, 0.455, 0.480, 0.474),
    "sst2": (0.827, 0.868, 0.872, 0.881),
    "subj": (0.896, 0.930, 0.934, 0.932),
    "trec": (0.912, 0.928, 0.936, 0.922),
    "cr": (0.798, 0.847, 0.843, 0.850),
    "mpqa": (0.834, 0.896, 0.895, 0.894),
}


def finished_run(key: str) -> Figures | None:
    """The result that the cache has for a trial's key, or None if it is missing or damaged."""
    try:
        entry = json.loads((cache_folder() / "bench" / f"{key}.json").read_bytes())
        names = SCORE_MEASURES if "mae" in entry else CLASS_MEASURES
        result = {name: entry[name] for name in (*names, "seconds")}
        is_valid = all(
            0 <= value < math.inf if name in ("seconds", "mae") else abs(value) <= 1
            for name, value in result.items()
        )
        return result if is_valid else None
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return None


def keeping(results: Results, listener: Listener) -> Results:
    """Pass each result on, and keep it in the cache. A full or read-only cache gets one warning."""
    folder = cache_folder() / "bench"
    for key, result in results:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with replacing(folder / f"{key}.json") as file:
                file.write(json.dumps(result).encode())
        except (OSError, ValueError) as error:
            listener.warning(f"Finished runs are not kept for next time: {error}")
            listener = QUIET
        yield key, result
