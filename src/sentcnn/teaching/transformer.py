"""Loading a teacher's network from a folder or the Hugging Face hub. None of its own code runs.

Importing this module loads no transformer library.
"""

import hashlib
import json
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from sentcnn.errors import SentCNNError, import_extra
from sentcnn.resources.catalogue import E5_REPOSITORY, E5_WEIGHTS
from sentcnn.resources.download import first_sentence
from sentcnn.system.listener import QUIET, Listener

EXAMPLE = E5_REPOSITORY  # the teacher that messages suggest
MAX_TOKENS = 512  # of a text, whatever the model allows: attention's cost grows as their square
MAX_CHARACTERS = 32 * MAX_TOKENS  # so that the tokenizer does not work through a whole book
# The e5 family was trained with these before its texts. The first is the one for classification.
E5_PREFIXES = ("query: ", "passage: ")
E5_NAME = re.compile(r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?", re.IGNORECASE)
# Users' embedding caches are named by a hash of these files, in this order, so it must not change.
HASHED_FILES = ("*.json", "*.txt", "*.model", "*.safetensors", "*pytorch_model*.bin")


class Transformer:
    """Texts in, a vector for each out: an encoder's embedding, or a classifier's logits."""

    labels: list[str] | None = None  # a classifier's
    multi_label = False
    gives_scores = False  # whether it is a classifier with one output
    prefix = ""  # goes before each text
    network: Any  # a `transformers.PreTrainedModel`
    tokenizer: Any
    max_tokens: int
    size: int  # of a vector
    file_hashes: list[bytes]  # the SHA-256 of each of the model's files

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """float32 [texts, size], from one batch."""
        raise NotImplementedError

    def fingerprint(self, with_prefix: bool = True) -> str:
        """A hash of all that the outputs depend on: the model's files and the prefix."""
        prefix = self.prefix.encode() if with_prefix else b""
        return hashlib.sha256(prefix + b"".join(self.file_hashes)).hexdigest()[:16]

    def token_counts(self, texts: Sequence[str]) -> list[int]:
        """Each text's length in tokens; one more than `max_tokens` if it is not read whole."""
        tokens = self.tokenizer(
            self._inputs(texts), truncation=True, max_length=self.max_tokens + 1
        )
        return [len(ids) for ids in tokens["input_ids"]]

    def _inputs(self, texts: Sequence[str]) -> list[str]:
        # A tokenizer refuses half of a surrogate pair, which a Python string can hold.
        return [
            self.prefix + text[:MAX_CHARACTERS].encode(errors="replace").decode() for text in texts
        ]


class SentenceEncoder(Transformer):
    """A model that sentence-transformers can load. `folder` is where its files are kept."""

    def __init__(self, source: str, folder: Path, device: str) -> None:
        from huggingface_hub import constants
        from sentence_transformers import SentenceTransformer

        # The cache is named, because SENTENCE_TRANSFORMERS_HOME would move it away from `folder`.
        self._model = SentenceTransformer(
            source, device=device, trust_remote_code=False, cache_folder=constants.HF_HUB_CACHE
        ).to(_dtype(device))
        self.network, self.tokenizer = self._model[0].auto_model, self._model.tokenizer
        # That library does not pass on which weights were missing, so ask transformers again.
        # The pooler feeds only a classifier's head, and many encoders are saved without it.
        _load_network(type(self.network), str(folder), optional=("pooler.",))
        self.max_tokens = self._model.max_seq_length = _max_tokens(self.network, self.tokenizer)
        self.file_hashes = _file_hashes(folder)
        # `encode` itself adds a default prompt, so a model that has one needs no prefix.
        has_prompt = self._model.prompts.get(self._model.default_prompt_name or "")
        if not has_prompt and self._is_e5(folder):
            self.prefix = E5_PREFIXES[0]

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        embeddings: Any = self._model.encode(
            self._inputs(texts),
            batch_size=len(texts),
            convert_to_tensor=True,
            show_progress_bar=False,
        )
        return embeddings.float().cpu().numpy()

    def _is_e5(self, folder: Path) -> bool:
        """Whether the model names e5's prefixes, or is or was tuned from a published e5.

        The published ones define no prompts: only their cards tell of the prefixes.
        """
        card_path = folder / "README.md"
        card = card_path.read_text("utf-8", errors="replace") if card_path.is_file() else ""
        origins = re.findall(r"^base_model:[\s-]*(\S+)", card, re.MULTILINE)
        origins.append(json.loads((folder / "config.json").read_bytes()).get("_name_or_path") or "")
        # The hub's cache has a model in models--OWNER--NAME/snapshots/COMMIT. That name is the
        # publisher's, but any other folder's name could be anything.
        origins += re.findall(r"models--[^/]+--([^/]+)/snapshots/\w+$", folder.as_posix())
        return (
            set(E5_PREFIXES) <= set(self._model.prompts.values())
            or all(re.search(f"[\"'`]{prefix}", card) for prefix in E5_PREFIXES)
            or any(E5_NAME.fullmatch(Path(origin).name) for origin in origins)
            or bytes.fromhex(E5_WEIGHTS.sha256) in self.file_hashes
        )


class TextClassifier(Transformer):
    """A model with a head for sequence classification. `folder` is where its files are kept."""

    def __init__(self, source: str, folder: Path, device: str) -> None:
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        network = _load_network(AutoModelForSequenceClassification, source)
        self.network = network.to(device, _dtype(device))
        self.tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        config = network.config
        self.labels = [str(config.id2label[number]) for number in range(config.num_labels)]
        self.gives_scores = len(self.labels) == 1
        if config.problem_type == "regression" and not self.gives_scores:
            raise ValueError("it gives several scores, and only one can be learnt")
        if len(set(self.labels)) < len(self.labels):
            raise ValueError("two of its labels have the same name")
        self.multi_label = config.problem_type == "multi_label_classification"
        self.max_tokens = _max_tokens(network, self.tokenizer)
        self.file_hashes = _file_hashes(folder)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        import torch

        batch = self.tokenizer(
            self._inputs(texts),
            padding=True,
            truncation=True,
            max_length=self.max_tokens,
            return_tensors="pt",
        )
        with torch.inference_mode():
            return self.network(**batch.to(self.network.device)).logits.float().cpu().numpy()


def load_transformer(name: str, device: str = "cpu", listener: Listener = QUIET) -> Transformer:
    """The model that `name`, a folder or a hub name, gives, once it has read a trial batch."""
    import_extra("sentence_transformers", "teacher")
    with _without_library_messages():
        source, folder = _locate(name, listener)
        try:
            kind = TextClassifier if _is_classifier(folder) else SentenceEncoder
            transformer = kind(source, folder, device)
            if len(transformer.tokenizer) <= len(transformer.tokenizer.all_special_tokens):
                raise ValueError("it has no tokenizer")  # transformers makes up an empty one
            transformer.size = transformer(["a", "a longer text"]).shape[1]
        except Exception as error:  # each kind of damage has its own type, in several libraries
            raise SentCNNError(
                f"cannot load the teacher {name!r}: {first_sentence(error)}. Give a sentence "
                f"encoder such as {EXAMPLE} or a text classifier, "
                "whole and with no code of its own."
            ) from error
    return transformer


def _locate(name: str, listener: Listener) -> tuple[str, Path]:
    """What to ask the libraries for, and the folder in which they find or put its files."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    path = Path(name).expanduser()
    if name and path.is_dir():
        return str(path), path
    if path.exists() or name.startswith((".", "/", "~")) or name.endswith("/"):
        raise SentCNNError(
            f"the teacher {name!r} is not a folder. "
            f"Give a model's folder, or a name on the Hugging Face hub such as {EXAMPLE}."
        )
    try:
        cached = try_to_load_from_cache(name, "config.json")
        if not isinstance(cached, str):
            listener.notice(f"Downloading the teacher {name} from the Hugging Face hub")
        elif not _hub_has(name):  # by name, the libraries would try again for several minutes
            return str(Path(cached).parent), Path(cached).parent
        return name, Path(hf_hub_download(name, "config.json")).parent
    except Exception as error:  # the client passes on those of its HTTP library too
        raise SentCNNError(
            f"the teacher {name!r} is not a folder, and could not be downloaded from the Hugging "
            f"Face hub ({first_sentence(error)}). Check the network and the name, which is like "
            f"{EXAMPLE}, or give a model's folder."
        ) from error


def _hub_has(name: str) -> bool:
    """Whether the hub can be reached and serves this model, by one request."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    try:
        get_hf_file_metadata(hf_hub_url(name, "config.json"))
    except Exception:  # the client passes on those of its HTTP library too
        return False
    return True


def _is_classifier(folder: Path) -> bool:
    if not (folder / "config.json").is_file():
        raise ValueError("it has no config.json")
    architectures = json.loads((folder / "config.json").read_bytes()).get("architectures") or ()
    return any(name.endswith("ForSequenceClassification") for name in architectures)


def _load_network(kind: Any, source: str, optional: tuple[str, ...] = ()) -> Any:
    """`kind.from_pretrained`, but refuses the weights that it would fill with random numbers.

    Those whose names begin with one of `optional` may be missing.
    """
    network, report = kind.from_pretrained(
        source, output_loading_info=True, trust_remote_code=False
    )
    if missing := [key for key in report["missing_keys"] if not key.startswith(optional)]:
        raise ValueError(f"it has no weights for {min(missing)}")
    return network


def _max_tokens(network: Any, tokenizer: Any) -> int:
    """The most tokens of a text that the tokenizer, the network and MAX_TOKENS all allow."""
    positions = getattr(network.config, "max_position_embeddings", -1)
    table = getattr(getattr(network.base_model, "embeddings", None), "position_embeddings", None)
    if (padding_index := getattr(table, "padding_idx", None)) is not None:
        positions -= padding_index + 1  # RoBERTa and its kin count positions from after that index
    limits = (MAX_TOKENS, positions, tokenizer.model_max_length)
    return min(limit for limit in limits if limit > 0)  # XLNet gives -1 for no limit


def _file_hashes(folder: Path) -> list[bytes]:
    """The SHA-256 of each of a model's files, with those of its modules such as `1_Pooling`."""
    hashes = []
    for pattern in HASHED_FILES:
        for path in sorted([*folder.glob(pattern), *folder.glob(f"[0-9]_*/{pattern}")]):
            with path.open("rb") as file:
                hashes.append(hashlib.file_digest(file, "sha256").digest())
    return hashes


def _dtype(device: str) -> Any:
    """bfloat16 on a processor with instructions for it. On any other it is slower than float32."""
    import torch

    is_native = device == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if is_native else torch.float32


@contextmanager
def _without_library_messages() -> Iterator[None]:
    """Hide the bars, the advice and the reports of unused weights that loading prints."""
    from transformers.utils import logging as bars

    loggers = map(logging.getLogger, ("huggingface_hub", "sentence_transformers", "transformers"))
    levels, had_bars = {logger: logger.level for logger in loggers}, bars.is_progress_bar_enabled()
    for logger in levels:
        logger.setLevel(logging.CRITICAL)
    bars.disable_progress_bar()
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
        if had_bars:
            bars.enable_progress_bar()
