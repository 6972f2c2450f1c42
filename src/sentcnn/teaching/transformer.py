"""A teacher's network, loaded from its folder. No code from the folder runs."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from logging import CRITICAL
from pathlib import Path
from typing import Any

import numpy as np

from sentcnn.errors import SentCNNError, import_extra
from sentcnn.teaching.folder import EXAMPLE, first_sentence

MOST_TOKENS = 512  # of a text, whatever the model allows: attention's cost grows as their square
_MOST_CHARACTERS = 32 * MOST_TOKENS  # so that the tokenizer does not work through a whole book
_E5 = re.compile(r"(?<![a-z0-9])e5[-_]", re.IGNORECASE)  # these were trained with a prefix


class Transformer:
    """Texts in, a vector for each out: an encoder's embedding, or a classifier's logits."""

    labels: list[str] | None = None  # a classifier's
    multi_label = False
    prefix = ""  # goes before each text
    network: Any  # a `transformers.PreTrainedModel`
    tokenizer: Any
    most_tokens: int

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """float32 [texts, size], from one batch."""
        raise NotImplementedError

    def token_counts(self, texts: Sequence[str]) -> list[int]:
        """Each text's length in tokens; one more than `most_tokens` if it is not read whole."""
        tokens = self.tokenizer(
            self._inputs(texts), truncation=True, max_length=self.most_tokens + 1
        )
        return [len(ids) for ids in tokens["input_ids"]]

    def _inputs(self, texts: Sequence[str]) -> list[str]:
        # A tokenizer refuses half of a surrogate pair, which a Python string can hold.
        return [
            self.prefix + text[:_MOST_CHARACTERS].encode(errors="replace").decode()
            for text in texts
        ]


class SentenceEncoder(Transformer):
    def __init__(self, name: str, folder: Path, device: str) -> None:
        from sentence_transformers import SentenceTransformer

        self._model = SentenceTransformer(
            str(folder), device=device, local_files_only=True, trust_remote_code=False
        ).to(_number_format(device))
        self.network, self.tokenizer = self._model[0].auto_model, self._model.tokenizer
        self.most_tokens = min(MOST_TOKENS, self._model.max_seq_length or MOST_TOKENS)
        self._model.max_seq_length = self.most_tokens
        self.prefix = "query: " if _E5.search(name) else ""

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        embeddings: Any = self._model.encode(
            self._inputs(texts),
            batch_size=len(texts),
            convert_to_tensor=True,
            show_progress_bar=False,
        )
        return embeddings.float().cpu().numpy()


class TextClassifier(Transformer):
    def __init__(self, folder: Path, device: str) -> None:
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        options: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
        self.tokenizer = AutoTokenizer.from_pretrained(folder, **options)
        network, report = AutoModelForSequenceClassification.from_pretrained(
            folder, output_loading_info=True, **options
        )
        if report["missing_keys"]:  # they would be random
            raise ValueError(f"it has no weights for {min(report['missing_keys'])}")
        self.network = network.to(device, _number_format(device))
        config = network.config
        self.labels = [str(config.id2label[number]) for number in range(config.num_labels)]
        if len(set(self.labels)) < max(2, len(self.labels)) or config.problem_type == "regression":
            raise ValueError("it does not have two or more different labels")
        self.multi_label = config.problem_type == "multi_label_classification"
        positions = getattr(config, "max_position_embeddings", MOST_TOKENS)
        self.most_tokens = min(MOST_TOKENS, positions, self.tokenizer.model_max_length)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        import torch

        batch = self.tokenizer(
            self._inputs(texts),
            padding=True,
            truncation=True,
            max_length=self.most_tokens,
            return_tensors="pt",
        )
        with torch.inference_mode():
            return self.network(**batch.to(self.network.device)).logits.float().cpu().numpy()


def load_transformer(name: str, folder: Path, device: str) -> Transformer:
    """The model in `folder`, which the user called `name`, once it has read a trial batch."""
    import_extra("sentence_transformers", "teacher")
    try:
        with _without_library_messages():
            transformer = (
                TextClassifier(folder, device)
                if _is_classifier(folder)
                else SentenceEncoder(name, folder, device)
            )
            if len(transformer.tokenizer) <= len(transformer.tokenizer.all_special_tokens):
                raise ValueError("it has no tokenizer")  # transformers makes up an empty one
            transformer(["a", "a longer text"])
    except Exception as error:  # each kind of damage gives its own type, from several libraries
        raise SentCNNError(
            f"cannot load the teacher {name!r}: {first_sentence(error)}. Give a sentence encoder "
            f"such as {EXAMPLE} or a text classifier, whole and with no code of its own."
        ) from error
    return transformer


def _is_classifier(folder: Path) -> bool:
    if not (folder / "config.json").is_file():
        raise ValueError("it has no config.json")
    architectures = json.loads((folder / "config.json").read_bytes()).get("architectures") or ()
    return any(name.endswith("ForSequenceClassification") for name in architectures)


def _number_format(device: str) -> Any:
    """bfloat16 on a processor with instructions for it. On any other it is slower than float32."""
    import torch

    is_native = device == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if is_native else torch.float32


@contextmanager
def _without_library_messages() -> Iterator[None]:
    """Hide the bars and the reports of unused weights that loading prints."""
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity(CRITICAL)
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
