"""The public Python face: `train`, `load`, and the Classifier that both return."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sentcnn.core.inference.drift import MIN_ROWS, Census
from sentcnn.core.inference.explanation import explain
from sentcnn.core.inference.predictor import Predictor, Reading
from sentcnn.core.model.file import model_from_bytes, model_to_bytes, read_model, write_model
from sentcnn.core.model.model import Model
from sentcnn.core.model.old_pickles import register_old_names
from sentcnn.core.text.packed import Packed
from sentcnn.errors import SentCNNError, import_dependency
from sentcnn.examples import DataSet
from sentcnn.files.sequences import as_examples, as_texts, each_text, with_groups, with_weights
from sentcnn.system.listener import LoggingListener

if TYPE_CHECKING:
    import torch

register_old_names()  # a pickle names this module before those


class Classifier:
    """A trained model. It pickles, and threads may share it."""

    def __init__(self, model: Model, engine: str = "auto") -> None:
        self._model = model
        self._engine = engine
        self._predictor = Predictor(model, engine, LoggingListener())

    @property
    def labels(self) -> list[str]:
        """The labels, in the order of `predict_proba`'s columns."""
        return list(self._model.labels)

    def predict(self, texts: Iterable[str]) -> list[Any]:
        """Each text's likeliest label, or None if that is under the threshold of `precision`.
        From a multi-label model, the list of labels that apply. From a model of scores, floats,
        with NaN for a text that it cannot read. It logs a warning if the texts as a whole are
        unlike the dev rows."""
        strings = as_texts(texts)
        reading = self._predictor.read(strings)
        if not self._model.task.has_labels:
            self._warn_of_drift(strings, reading, None)
            return self._predictor.rate(reading).scores.tolist()
        labels = self._model.labels
        decision = self._predictor.decide(reading)
        self._warn_of_drift(strings, reading, decision.confidences)
        if self._model.task.multi_label:
            answers = decision.answers
            rows = map(answers.row, range(answers.row_count))
            return [[labels[label] for label in sorted(row)] for row in rows]
        likeliest = zip(decision.candidates.ids.tolist(), decision.given.tolist(), strict=True)
        return [labels[label] if given else None for label, given in likeliest]

    def predict_proba(self, texts: Iterable[str]) -> np.ndarray:
        """float32 [texts, labels]. A row sums to 1 unless the model is multi-label."""
        if not self._model.task.has_labels:
            raise SentCNNError("a model of scores has no probabilities. Use predict().")
        return self._predictor.probabilities(as_texts(texts))

    def evaluate(self, texts: Iterable[str], labels: Iterable[Any]) -> dict[str, Any]:
        """Scores on labelled texts: the dict that `sentcnn evaluate --json` prints."""
        from sentcnn.jobs.evaluate.run import evaluate_examples

        examples = as_examples(texts, labels, self._model.task.known_labels)
        return evaluate_examples(self._predictor, examples, LoggingListener())

    def explain(self, texts: Iterable[str]) -> list[dict[str, Any]]:
        """For each text, its likeliest `label` and the `phrases` that make up that label's `logit`
        together with the `bias`. A phrase has `text`, `start`, `end` and `contribution`."""
        return [asdict(each) for each in explain(self._predictor, as_texts(texts))]

    def embed(self, texts: Iterable[str]) -> np.ndarray:
        """float32 [texts, filters]: the pooled features that the output layer reads."""
        return self._predictor.features(self._tokens(texts))

    def encode(self, texts: Iterable[str]) -> np.ndarray:
        """Token ids as int64 [texts, longest]: 0 pads on the right, and 1 is an unknown word."""
        return self._tokens(texts).padded()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. An existing file is replaced only by a whole new one."""
        write_model(self._model, Path(path))

    def to_torch(self) -> "torch.nn.Module":
        """A copy of the network, which turns `encode`'s ids into calibrated logits or scores."""
        import_dependency("torch", "to_torch()")
        from sentcnn.core.model.network import Network, PassageNetwork

        embedding = self._model.embedding
        ids = np.arange(len(embedding))
        vectors = embedding.channel(embedding.vectors, ids)
        frozen = None if embedding.frozen is None else embedding.channel(embedding.frozen, ids)
        weights = vectors, frozen, *self._predictor.on_answer_scale()
        if self._model.passages is None:
            return Network(*weights).eval()
        network = PassageNetwork(*weights)
        network.passages = self._model.passages
        network.temperature = self._model.temperature
        return network.eval()

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model file's bytes, which every later release can read."""
        return {"model_file": model_to_bytes(self._model), "engine": self._engine}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Classifier.__init__(self, model_from_bytes(state["model_file"]), state["engine"])

    def __repr__(self) -> str:
        words = len(self._model.vocabulary.words)
        return f"<Classifier of {len(self._model.labels)} labels, {words} words>"

    def _tokens(self, texts: Iterable[str]) -> Packed:
        return self._predictor.encode(as_texts(texts))

    def _warn_of_drift(
        self, texts: list[str], reading: Reading, confidences: np.ndarray | None
    ) -> None:
        if len(texts) < MIN_ROWS:  # a call for one text must stay quick
            return
        model = self._model
        census = Census.of(model, reading.counts, confidences, lambda at: [texts[n] for n in at])
        if warning := census.warning(model):
            LoggingListener().warning(warning)


def load(path: str | os.PathLike[str], *, engine: str = "auto") -> Classifier:
    """Open a model file. `engine` is `auto`, `native` or `torch`."""
    return Classifier(read_model(Path(path)), engine)


def train(
    texts: Iterable[str] = (),
    labels: Iterable[Any] = (),
    *,
    dev: tuple[Iterable[str], Iterable[Any]] | None = None,
    vectors: str | os.PathLike[str] | None = None,
    init: Classifier | str | os.PathLike[str] | None = None,
    label_names: Iterable[Any] | Mapping[Any, str] | None = None,
    teacher: str | os.PathLike[str] | None = None,
    unlabelled: Iterable[str] | None = None,
    teacher_texts: int | None = None,
    sample_weight: Iterable[float] | None = None,
    groups: Iterable[Any] | None = None,
    progress: bool = False,
    engine: str = "auto",
    device: str = "cpu",
    threads: int | None = None,
    **settings: Any,
) -> Classifier:
    """Train a classifier.

    `labels` has a label for each text, or for a multi-label task a list of them. `dev` is a pair of
    texts and labels to use instead of held-out rows. `vectors` is a file or a fetched name, and
    `init` a model to go on from; with `dev` and no `texts`, it is only calibrated on those rows.
    A `teacher` also labels the `unlabelled` texts; if it is a text classifier, or has `label_names`
    to go by, `texts` and `labels` may be left out. `label_names` is a list of the classes, or a
    dict of their descriptions. `groups` has a value for each text, such as its customer, and equal
    ones stay on one side of the dev split. `progress` shows a bar.
    Each flag of `sentcnn train` that sets up the model is a keyword: `recipe="fast"`,
    `task="scores"`, `precision=0.95`.

    Notices go to the logger named `sentcnn`.
    """
    # A program that only predicts need not wait for these.
    from sentcnn.core.inference.verdict import run_shortfalls
    from sentcnn.files.label_names import as_label_names
    from sentcnn.jobs.request import Request, train_as_asked

    initial_model = None
    if init is not None:
        initial_model = init._model if isinstance(init, Classifier) else read_model(Path(init))
    names = {} if label_names is None else as_label_names(label_names)
    known = [*(initial_model.task.known_labels if initial_model else ()), *names]
    examples = as_examples(texts, labels, known)
    if groups is not None:
        examples = with_groups(examples, groups)
    if sample_weight is not None:
        examples = with_weights(examples, sample_weight)
    dev_examples = dev and as_examples(*dev, sorted(set(known).union(*examples.labels)))
    pool = None if unlabelled is None else each_text(unlabelled, "unlabelled")
    with LoggingListener(progress) as listener:
        request = Request(
            settings, listener, vectors, teacher, teacher_texts, engine, device, threads
        )
        teaching = request.teaching(pool, names)
        setup = request.setup(initial_model, has_rows=bool(examples))
        model = train_as_asked(setup, DataSet(examples, dev_examples), teaching).model
        for sentence in run_shortfalls(model):
            listener.warning(sentence)
    return Classifier(model, setup.hardware.engine)
