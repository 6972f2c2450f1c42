"""The results that `bench` shows: those of finished runs, which the cache keeps, and Kim's."""

import json
import math

from sentcnn.core.inference.metrics import CLASS_MEASURES, SCORE_MEASURES
from sentcnn.core.settings import VARIANTS
from sentcnn.resources.cache import cache_folder
from sentcnn.system.files import replacing
from sentcnn.system.listener import Listener

Figures = dict[str, float]  # each measure of the task, and "seconds"

# Table 2 of Kim (2014), in percent.
_PAPER_ACCURACY = {  # rand, static, non-static, multichannel
    "mr": (76.1, 81.0, 81.5, 81.1),
    "sst1": (45.0, 45.5, 48.0, 47.4),
    "sst2": (82.7, 86.8, 87.2, 88.1),
    "subj": (89.6, 93.0, 93.4, 93.2),
    "trec": (91.2, 92.8, 93.6, 92.2),
    "cr": (79.8, 84.7, 84.3, 85.0),
    "mpqa": (83.4, 89.6, 89.5, 89.4),
}
_PAPER_TOKENIZERS = {"trec": "paper-cased", "sst1": "paper-unsplit", "sst2": "paper-unsplit"}


def published_accuracy(dataset: str, variant: str) -> float:
    """The paper's accuracy on one of its data sets, as a fraction."""
    return round(_PAPER_ACCURACY[dataset][VARIANTS.index(variant)] / 100, 3)


def paper_tokenizer(dataset: str) -> str:
    """The name of the tokenizer that matches the paper's on this data set."""
    return _PAPER_TOKENIZERS.get(dataset, "paper")


class FinishedRuns:
    """Results by their trials' keys, kept in the cache so that no run is repeated.

    They are also held in memory, so a damaged, full or read-only cache does not stop `bench`.
    """

    def __init__(self, listener: Listener) -> None:
        self._folder = cache_folder() / "bench"
        self._listener = listener
        self._results: dict[str, Figures] = {}
        self._has_warned = False

    def __contains__(self, key: str) -> bool:
        if key not in self._results and (result := self._read(key)):
            self._results[key] = result
        return key in self._results

    def __getitem__(self, key: str) -> Figures:
        return self._results[key]

    def add(self, key: str, result: Figures) -> None:
        self._results[key] = result
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with replacing(self._folder / f"{key}.json") as file:
                file.write(json.dumps(result).encode())
        except (OSError, ValueError) as error:
            if not self._has_warned:
                self._listener.warning(f"Finished runs are not kept for next time: {error}")
            self._has_warned = True

    def _read(self, key: str) -> Figures | None:
        """The cached result, or None if it is missing or damaged."""
        try:
            entry = json.loads((self._folder / f"{key}.json").read_bytes())
            names = SCORE_MEASURES if "mae" in entry else CLASS_MEASURES
            result = {name: entry[name] for name in (*names, "seconds")}
            is_valid = all(
                0 <= value < math.inf if name in ("seconds", "mae") else abs(value) <= 1
                for name, value in result.items()
            )
            return result if is_valid else None
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            return None
