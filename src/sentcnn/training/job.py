"""What a training run is given, apart from its rows."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sentcnn.engines.choice import Hardware
from sentcnn.model.model import Model
from sentcnn.resources.interface import Vectors
from sentcnn.settings import Settings
from sentcnn.system.listener import QUIET, Listener


class Task(NamedTuple):
    """What the model is to answer."""

    labels: list[str]
    multi_label: bool


@dataclass(frozen=True)
class Job:
    settings: Settings
    hardware: Hardware
    vectors: Vectors | None = None
    initial_model: Model | None = None  # training goes on from its weights
    listener: Listener = QUIET
    given: frozenset[str] = frozenset()  # the names of the settings that the user chose

    def with_settings(self, **changes: Any) -> "Job":
        return replace(self, settings=replace(self.settings, **changes))

    def with_defaults(self, **changes: Any) -> "Job":
        """Change those of the settings that the user did not choose."""
        return self.with_settings(**{name: changes[name] for name in changes.keys() - self.given})

    def rng(self, purpose: str) -> np.random.Generator:
        """A stream for each purpose, so variants share splits, starting values and batches."""
        return np.random.default_rng([self.settings.seed, *purpose.encode()])


class ProgressOnly(Listener):
    """For a lesser run within a job: it shows a bar named `task`, but no notices or epochs."""

    def __init__(self, listener: Listener, task: str, run: int = 0, runs: int = 1) -> None:
        """Several `runs`, numbered from 0, may share the bar."""
        self._listener = listener
        self._task = task
        self._run = run
        self._runs = runs

    def progress(self, task: str, done: int, total: int, *, in_bytes: bool = False) -> None:
        self._listener.progress(self._task, self._run * total + done, self._runs * total)
