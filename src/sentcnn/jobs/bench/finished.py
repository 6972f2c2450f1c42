"""The results of finished runs. The cache keeps them, so that no run is repeated."""

import json
import math

from sentcnn.inference.metrics import MEASURES
from sentcnn.resources.cache import cache_folder
from sentcnn.system.files import replacing
from sentcnn.system.listener import Listener

Result = dict[str, float]  # each of MEASURES, and "seconds"


class FinishedRuns:
    """Results by a trial's key. A cache that is damaged, full or read-only loses none of them."""

    def __init__(self, listener: Listener) -> None:
        self._folder = cache_folder() / "bench"
        self._listener = listener
        self._results: dict[str, Result] = {}
        self._has_warned = False

    def __contains__(self, key: str) -> bool:
        if key not in self._results and (result := self._read(key)):
            self._results[key] = result
        return key in self._results

    def __getitem__(self, key: str) -> Result:
        return self._results[key]

    def add(self, key: str, result: Result) -> None:
        self._results[key] = result
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with replacing(self._folder / f"{key}.json") as file:
                file.write(json.dumps(result).encode())
        except (OSError, ValueError) as error:
            if not self._has_warned:
                self._listener.warning(f"Finished runs are not kept for next time: {error}")
            self._has_warned = True

    def _read(self, key: str) -> Result | None:
        try:
            entry = json.loads((self._folder / f"{key}.json").read_bytes())
            result = {name: entry[name] for name in (*MEASURES, "seconds")}
            in_range = all(0 <= result[name] <= 1 for name in MEASURES)
            return result if in_range and 0 <= result["seconds"] < math.inf else None
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            return None
