"""A transformer behind its cache, with the time estimate and the progress of running it."""

import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from sentcnn.errors import SentCNNError
from sentcnn.resources.cache import embeddings_folder
from sentcnn.system.listener import Listener
from sentcnn.teaching.cache import EmbeddingCache
from sentcnn.teaching.transformer import load_transformer

CPU_BATCH_TOKENS = 1024  # a larger batch is no quicker, and Ctrl-C waits for it
GPU_BATCH_TOKENS = 16_384
_TEXTS_AT_ONCE = 1024  # to count the tokens of
_TIMED_BATCHES = 6


class Teacher:
    """Gives a vector for each text: an encoder's embedding, or a classifier's logits."""

    def __init__(self, name: str, device: str, listener: Listener) -> None:
        self.name, self._listener = name, listener
        self.transformer = load_transformer(name, device, listener)
        self._batch_tokens = CPU_BATCH_TOKENS if device == "cpu" else GPU_BATCH_TOKENS
        # Other files or another prefix give other vectors, so they get another cache.
        stem = re.sub(r"[^\w.-]", "_", Path(name).expanduser().resolve().name)[:64]
        fingerprint = self.transformer.fingerprint()
        self._cache = EmbeddingCache(embeddings_folder() / f"{stem}-{fingerprint}.sqlite")

    def announce(self, texts: Sequence[str]) -> None:
        """Say how long these texts should take, from the time of a few batches of them."""
        total = len(set(texts))
        lengths = self._lengths(self._cache.missing(texts))
        if not lengths:
            self._listener.notice(f"The teacher's {total:,} texts are all in the cache.")
            return
        batches = list(self._batches(lengths))
        timed = batches[:: -(-len(batches) // _TIMED_BATCHES)]
        began = time.perf_counter()
        for batch in timed:
            self._run(batch)
        seconds = (time.perf_counter() - began) * len(batches) / len(timed)
        self._listener.notice(
            f"The teacher reads {len(lengths):,} new texts of {total:,}, which should take "
            f"{readable_duration(seconds)}. A run that is stopped goes on from there next time."
        )
        limit = self.transformer.max_tokens
        if too_long := sum(length > limit for length in lengths.values()):
            self._listener.notice(
                f"The teacher reads only the first {limit:,} tokens of a text, and {too_long:,} "
                f"{'is' if too_long == 1 else 'are'} longer. The CNN reads them whole."
            )

    def embed(self, texts: Sequence[str]) -> None:
        """Put the texts' vectors in the cache."""
        batches = list(self._batches(self._lengths(self._cache.missing(texts))))
        for done, batch in enumerate(batches, 1):
            self._run(batch)
            self._listener.progress("Labelling", done, len(batches))

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        """float32 [texts, size], for texts that were embedded."""
        return self._cache.read(texts)

    def _run(self, batch: list[str]) -> None:
        vectors = self.transformer(batch)
        if not (np.abs(vectors) <= np.finfo(np.float16).max).all():
            raise SentCNNError(
                f"the teacher {self.name!r} gives numbers that are not finite. Try another model."
            )
        self._cache.add(batch, vectors)

    def _lengths(self, texts: list[str]) -> dict[str, int]:
        """Each text's length in the teacher's tokens."""
        lengths: dict[str, int] = {}
        for first in range(0, len(texts), _TEXTS_AT_ONCE):
            part = texts[first : first + _TEXTS_AT_ONCE]
            lengths.update(zip(part, self.transformer.token_counts(part), strict=True))
        return lengths

    def _batches(self, lengths: dict[str, int]) -> Iterator[list[str]]:
        """Texts of like length, so that little is padding, and as many tokens in each batch."""
        texts = sorted(lengths, key=lengths.__getitem__, reverse=True)
        first = 0
        while first < len(texts):
            count = max(1, self._batch_tokens // max(1, lengths[texts[first]]))
            yield texts[first : first + count]
            first += count


def readable_duration(seconds: float) -> str:
    if seconds < 90:
        return "under a minute" if seconds < 50 else "about a minute"
    minutes = seconds / 60
    return f"about {minutes:.0f} minutes" if minutes < 120 else f"about {minutes / 60:.0f} hours"
