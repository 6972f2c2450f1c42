"""A trained model: texts in, probabilities out. It needs neither torch nor gensim."""

import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sentcnn.engines.interface import TOKENS_AT_ONCE, make_scorer
from sentcnn.model.file import read_model, write_model
from sentcnn.model.ngrams import NGrams
from sentcnn.model.trained import Model, to_probabilities
from sentcnn.native import choose_engine
from sentcnn.reading.examples import as_texts
from sentcnn.system.listener import QUIET, Listener
from sentcnn.text.encoder import Encoder
from sentcnn.text.packed import Packed

if TYPE_CHECKING:
    import torch


class Classifier:
    """What `sentcnn.train` and `sentcnn.load` return. It pickles, and threads may share it."""

    def __init__(self, model: Model, engine: str = "auto") -> None:
        self._model, self._engine = model, engine
        self._pack = Encoder.for_words(model.tokenizer, model.words)
        engine = choose_engine(engine, "cpu", QUIET)
        self._scorer = make_scorer(engine, model.embedding, model.layers, model.reach)
        self._calibrated = dataclasses.replace(
            model.layers,
            output=model.layers.output / model.temperature,
            output_bias=model.layers.output_bias / model.temperature,
        )
        self._ngrams = None
        if model.ngrams is not None and model.ngram_share:
            weights = model.ngrams * np.float32(model.ngram_share / model.temperature)
            self._ngrams = NGrams(weights, len(model.embedding.vectors))

    @property
    def labels(self) -> list[str]:
        """The labels, in the order of `predict_proba`'s columns."""
        return list(self._model.labels)

    def predict(self, texts: Iterable[str]) -> list[Any]:
        """Each text's likeliest label; from a multi-label model, the list of labels that apply."""
        labels, threshold = self._model.labels, self._model.threshold
        if threshold is None:
            best = self._logits(self._pack(as_texts(texts))).argmax(axis=1)
            return [labels[column] for column in best.tolist()]
        applies = self.predict_proba(texts) >= threshold
        return [[labels[column] for column in np.flatnonzero(row)] for row in applies]

    def predict_proba(self, texts: Iterable[str]) -> np.ndarray:
        """float32 [texts, labels]. A row sums to 1 unless the model is multi-label."""
        return self._probabilities(self._pack(as_texts(texts)))

    def encode(self, texts: Iterable[str]) -> np.ndarray:
        """Token ids as int64 [texts, longest]: 0 pads on the right, and 1 is an unknown word."""
        return self._pack(as_texts(texts)).padded()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. An existing file is replaced only by a whole new one."""
        write_model(self._model, Path(path))

    def to_torch(self) -> "torch.nn.Module":
        """A copy of the network, which turns `encode`'s ids into calibrated logits."""
        from sentcnn.model.network import Network

        embedding = self._model.embedding
        ids = np.arange(len(embedding))
        frozen = None if embedding.frozen is None else embedding.channel(embedding.frozen, ids)
        vectors = embedding.channel(embedding.vectors, ids)
        return Network(vectors, frozen, self._calibrated, self._ngrams).eval()

    def __reduce__(self) -> tuple[Any, ...]:
        return Classifier, (self._model, self._engine)

    def __repr__(self) -> str:
        return f"<Classifier of {len(self._model.labels)} labels, {len(self._model.words)} words>"

    def _logits(self, packed: Packed) -> np.ndarray:
        logits = []
        for part in packed.parts(TOKENS_AT_ONCE):
            logits.append(self._calibrated.logits(self._scorer.features(part)))
            if self._ngrams:
                logits[-1] += self._ngrams.logits(part)
        return logits[0] if len(logits) == 1 else np.concatenate(logits)

    def _probabilities(self, packed: Packed) -> np.ndarray:
        return to_probabilities(self._logits(packed), self._model.multi_label)


def load(
    path: str | os.PathLike[str], *, engine: str = "auto", _listener: Listener = QUIET
) -> Classifier:
    """Open a model file. `engine` is `auto`, `native` or `torch`."""
    model = read_model(Path(path))
    choose_engine(engine, "cpu", _listener)
    return Classifier(model, engine)
