"""What a teacher gives: a vector for each text, through its cache, and word vectors."""

import functools
import math
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from sentcnn.core.training.plan import Setup
from sentcnn.errors import SentCNNError, import_extra
from sentcnn.examples import DataSet
from sentcnn.resources.cache import embeddings_folder
from sentcnn.resources.pieces import MAX_WORD_LENGTH, PieceVectors, split_into_pieces
from sentcnn.system.listener import Listener
from sentcnn.teaching.cache import EmbeddingCache
from sentcnn.teaching.texts import excluding, sample, without_copies
from sentcnn.teaching.transformer import load_transformer

CPU_BATCH_TOKENS = 1024  # a larger batch is no quicker, and Ctrl-C waits for it
GPU_BATCH_TOKENS = 16_384
_TEXTS_PER_COUNT = 1024  # whose tokens are counted in one call
_TIMED_BATCHES = 6  # for the estimate of the time


@dataclass(frozen=True)
class Teaching:
    """What a run asks of a teacher."""

    teacher: str  # a folder, or a name on the Hugging Face hub
    unlabelled: Iterable[str]  # of any size; it is read once
    max_texts: int  # that the teacher labels
    device: str
    label_names: dict[str, str]  # each class's description, which may be empty

    def load_teacher(self, setup: Setup) -> "Teacher":
        import_extra("sentence_transformers", "teacher")
        import_extra("torch", "teacher").set_num_threads(setup.hardware.threads)
        return Teacher(self.teacher, self.device, setup.listener)

    def sample_pool(self, data: DataSet) -> list[str]:
        """Up to `max_texts` of the unlabelled texts, and of the rows of `data` with no label.

        None is a labelled text, or a near-copy of a dev or test text.
        """
        held_out = [text for part in (data.dev, data.test) if part for text in part.texts]
        texts = chain(self.unlabelled, (row.text for row in data.unlabelled))
        pool = sample(excluding(texts, chain(data.train.texts, held_out)), self.max_texts)
        return without_copies(pool, held_out)


class Teacher:
    """Gives a vector for each text: an encoder's embedding, or a classifier's logits.

    `name` is a folder or a name on the Hugging Face hub. Each vector that is computed goes through
    `cache.add`, and no text that is in `cache` is computed again.
    """

    def __init__(self, name: str, device: str, listener: Listener) -> None:
        self.name, self._listener = name, listener
        self._tokens_read = self._tokens_announced = 0
        self.transformer = load_transformer(name, device, listener)
        self._batch_tokens = CPU_BATCH_TOKENS if device == "cpu" else GPU_BATCH_TOKENS
        # Other files or another prefix give other vectors, so they get another cache.
        stem = re.sub(r"[^\w.-]", "_", Path(name).expanduser().resolve().name)[:64]
        fingerprint = self.transformer.fingerprint()
        self.cache = EmbeddingCache(embeddings_folder() / f"{stem}-{fingerprint}.sqlite")

    def announce(self, texts: Sequence[str]) -> None:
        """Say how long these texts should take, from the time of a few batches of them.

        They are the whole of the progress bar, however many calls of `embed` they come in.
        """
        total = len(set(texts))
        lengths = self._lengths(self.cache.missing(texts))
        if not lengths:
            self._listener.notice(f"The teacher's {total:,} texts are all in the cache.")
            return
        batches = list(self._batches(lengths))
        timed = batches[:: math.ceil(len(batches) / _TIMED_BATCHES)]
        self._tokens_announced = sum(lengths.values())
        self._tokens_read = sum(lengths[text] for batch in timed for text in batch)
        began = time.perf_counter()
        for batch in timed:
            self._run(batch)
        seconds = (time.perf_counter() - began) * len(batches) / len(timed)
        self._listener.notice(
            f"The teacher reads {len(lengths):,} of {total:,} texts, which should take "
            f"{_readable_duration(seconds)}. A run that is stopped goes on from there next time."
        )
        limit = self.transformer.max_tokens
        if too_long := sum(length > limit for length in lengths.values()):
            self._listener.notice(
                f"The teacher reads only the first {limit:,} tokens of a text, and {too_long:,} "
                f"{'is' if too_long == 1 else 'are'} longer. The CNN reads them whole."
            )

    def embed(self, texts: Sequence[str]) -> None:
        """Compute and cache the vectors of those texts that have none yet."""
        lengths = self._lengths(self.cache.missing(texts))
        for batch in self._batches(lengths):
            self._run(batch)
            self._tokens_read += sum(lengths[text] for text in batch)
            total = max(1, self._tokens_read, self._tokens_announced)
            self._listener.progress("Labelling", self._tokens_read, total)

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        """float32 [texts, size]"""
        if not texts:
            return np.zeros((0, self.transformer.size), np.float32)
        while (vectors := self.cache.read(texts)) is None:
            self.embed(texts)
        return vectors

    def _run(self, batch: list[str]) -> None:
        """Compute and cache one batch's vectors."""
        vectors = self.transformer(batch)
        if not (np.abs(vectors) <= np.finfo(np.float16).max).all():
            raise SentCNNError(
                f"the teacher {self.name!r} gives numbers that are not finite. Try another model."
            )
        self.cache.add(batch, vectors)

    def _lengths(self, texts: list[str]) -> dict[str, int]:
        """Each text's length in the teacher's tokens."""
        lengths: dict[str, int] = {}
        for first in range(0, len(texts), _TEXTS_PER_COUNT):
            part = texts[first : first + _TEXTS_PER_COUNT]
            lengths.update(zip(part, self.transformer.token_counts(part), strict=True))
        return lengths

    def _batches(self, lengths: dict[str, int]) -> Iterator[list[str]]:
        """Batches of about equal tokens. A batch's texts are of like length, to save padding."""
        texts = sorted(lengths, key=lengths.__getitem__, reverse=True)
        first = 0
        while first < len(texts):
            count = max(1, self._batch_tokens // max(1, lengths[texts[first]]))
            yield texts[first : first + count]
            first += count


def input_vectors(name: str, listener: Listener) -> PieceVectors:
    """Word vectors from the input embeddings of the teacher `name`."""
    transformer = load_transformer(name, "cpu", listener)
    tokenizer = transformer.tokenizer
    table = transformer.network.get_input_embeddings().weight.detach().float().numpy()
    tokenize = functools.partial(_piece_ids, tokenizer)
    split = functools.partial(split_into_pieces, tokenize, set(tokenizer.all_special_ids))
    ids = sorted(tokenizer.get_vocab().values())  # roughly the commonest first
    spellings = [spelling.strip() for spelling in tokenizer.batch_decode([[each] for each in ids])]
    # A piece is a whole word if its spelling splits into that piece alone.
    words = [
        spelling
        for piece, spelling, pieces in zip(ids, spellings, split(spellings), strict=True)
        if pieces == [piece]
    ]
    return PieceVectors(table, split, words, transformer.fingerprint(with_prefix=False))


def _piece_ids(tokenizer: Any, words: list[str]) -> list[list[int]]:
    # The space makes byte-level tokenizers spell a word as they do within a sentence.
    spaced = [" " + word[:MAX_WORD_LENGTH] for word in words]
    return tokenizer(spaced, add_special_tokens=False, verbose=False)["input_ids"]


def _readable_duration(seconds: float) -> str:
    if seconds < 90:
        return "under a minute" if seconds < 50 else "about a minute"
    minutes = seconds / 60
    return f"about {minutes:.0f} minutes" if minutes < 120 else f"about {minutes / 60:.0f} hours"
