"""A trained model: everything that prediction needs, and the record of the run that made it."""

import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sentcnn.core.linear.term import LinearTerm
from sentcnn.core.model.record import RunRecord
from sentcnn.core.model.task import Task
from sentcnn.core.model.weights import Embedding, Layers
from sentcnn.core.text.familiarity import Familiarity, WordCounter
from sentcnn.core.text.passages import Passages
from sentcnn.core.text.vocabulary import Vocabulary

_LONG_NUMBER = re.compile(r"\d\d\d\d+")  # `re` finds this sooner than \d{4,}


@dataclass(frozen=True, kw_only=True)
class Model:
    """logits = (the network's logits + linear_weight * the linear term's) / temperature"""

    task: Task
    vocabulary: Vocabulary
    embedding: Embedding
    layers: Layers
    window_bounds: np.ndarray  # float32 [F]: the largest absolute sum of any window, by filter
    # float32 [T]: the largest absolute projection of any word. With it, the table is of bytes.
    tap_bounds: np.ndarray | None = None
    linear: LinearTerm | None = None
    linear_bias: float = 0.0  # is added to the linear term of a model of scores
    linear_weight: float = 0.0
    passages: Passages | None = None  # how a long text is cut; None reads every text whole
    temperature: float = 1.0
    threshold: float | None = None  # the least probability at which a label is given
    label_thresholds: np.ndarray | None = None  # float32 [C]: each label's own, in its place
    # Under a threshold, a text with no known token gets no label. Formats 1 and 2 answer it.
    needs_known_token: bool = False
    always_answers: bool = False  # a readable text gets its likeliest label, whatever the threshold
    familiarity: Familiarity | None = None  # what the dev rows were like; from format 4 on
    text_hashes: np.ndarray | None = None  # int32, sorted: of the texts that it was trained on
    layout: dict[str, Any] | None = None  # how its training file was read; see `Layout.with_saved`
    settings: dict[str, Any]  # as `inspect` shows them; only `precision` bears on an answer
    record: RunRecord

    @property
    def labels(self) -> list[str]:
        return self.task.labels

    @property
    def training(self) -> dict[str, Any]:
        """The record and the layout, as the file and `inspect` have them."""
        return self.record.to_json() | {"layout": self.layout}

    @cached_property
    def word_counter(self) -> WordCounter:
        return WordCounter(self.vocabulary)

    def was_trained_on(self, texts: Sequence[str]) -> np.ndarray:
        """bool [texts]. All false for a model of format 1, which does not record its texts."""
        stored = () if self.text_hashes is None else self.text_hashes
        format_2_hashes = _checksums(text.strip() for text in texts)
        return np.isin(hash_texts(texts), stored) | np.isin(format_2_hashes, stored)


def hash_texts(texts: Sequence[str]) -> np.ndarray:
    """int32 [texts]: a hash of each text, whatever its letter case and spacing.

    Long numbers are masked, or one could find a card number by trying each against the hash.
    """
    return _checksums("".join(_LONG_NUMBER.sub("#", text).casefold().split()) for text in texts)


def _checksums(texts: Iterable[str]) -> np.ndarray:
    checksums = [zlib.crc32(text.encode(errors="replace")) for text in texts]
    return np.array(checksums, np.uint32).view(np.int32)
