"""The model file, which docs/model-file.md describes."""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from sentcnn.errors import SentCNNError
from sentcnn.model.archive import read_archive
from sentcnn.model.trained import Model
from sentcnn.model.weights import Embedding, Layers
from sentcnn.settings import ACTIVATIONS, MOST_WIDTH
from sentcnn.system.files import replacing
from sentcnn.text.packed import FIRST_WORD_ID
from sentcnn.text.tokenizers import TOKENIZERS

VERSION = 1
_PLAIN = (
    "labels",
    "multi_label",
    "tokenizer",
    "ngram_share",
    "temperature",
    "threshold",
    "settings",
    "training",
)
_EMBEDDING = ("vectors", "frozen", "extra", "extra_scales")
_LAYERS = ("filters", "bias", "output", "output_bias")


def write_model(model: Model, path: Path) -> None:
    import torch

    arrays = {name: getattr(model.embedding, name) for name in _EMBEDDING}
    arrays |= {name: getattr(model.layers, name) for name in _LAYERS} | {
        "reach": model.reach,
        "ngrams": model.ngrams,
    }
    arrays = {name: array for name, array in arrays.items() if array is not None}
    plain = {
        "format": "sentcnn",
        "version": VERSION,
        "words": "\n".join(model.words),
        "widths": list(model.layers.widths),
        "activation": model.layers.activation,
        **{name: getattr(model, name) for name in _PLAIN},
    }
    plain = json.loads(json.dumps(plain))  # plain types only, whatever the caller passed
    tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    with replacing(path) as file:
        try:
            torch.save({**plain, "tensors": tensors, "checksum": _checksum(plain, arrays)}, file)
        except RuntimeError as error:  # how torch reports a failed write
            raise SentCNNError(f"cannot write {path}. Is its disk full?") from error


def read_model(path: Path) -> Model:
    remedy = "Copy or train it again."
    with path.open("rb") as file:
        if file.read(4) != b"PK\x03\x04":  # a file of another kind may be huge, or endless
            raise SentCNNError(f"{path} is not a sentcnn model. `sentcnn train` writes one.")
        try:
            plain = read_archive(file)
            ours, newer = plain["format"] == "sentcnn", plain["version"] > VERSION
        except Exception as error:  # zipfile and pickle have no one exception for bad bytes
            raise SentCNNError(
                f"{path} is cut short, damaged or not a sentcnn model. {remedy}"
            ) from error
    if ours and newer:
        raise SentCNNError(
            f"{path} is from a newer sentcnn: its format is {plain['version']}, and this one reads "
            f"up to {VERSION}. Run: pip install --upgrade sentcnn"
        )
    try:
        arrays, checksum = plain.pop("tensors"), plain.pop("checksum")
        if checksum != _checksum(plain, arrays):
            raise ValueError("wrong checksum")
        return _checked_model(plain, arrays)
    except Exception as error:
        raise SentCNNError(f"{path} was altered or damaged after it was saved. {remedy}") from error


def _checksum(plain: dict[str, Any], arrays: dict[str, np.ndarray]) -> int:
    checksum = zlib.crc32(json.dumps(plain, sort_keys=True).encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(np.ascontiguousarray(arrays[name]).data, checksum)
    return checksum


def _checked_model(plain: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
    """A right checksum rules out accidents; this makes sure that the parts fit together."""
    words = plain["words"].split("\n") if plain["words"] else []
    widths, labels = tuple(plain["widths"]), plain["labels"]
    (trained, size), filters = arrays["vectors"].shape, len(arrays["bias"])
    extra = FIRST_WORD_ID + len(words) - trained
    expected = {
        "vectors": ("<f2", (trained, size)),
        "frozen": ("<f2", (trained, size)),
        "extra": ("|i1", (extra, size)),
        "extra_scales": ("<f4", (extra,)),
        "filters": ("<f4", (sum(widths) * filters / len(widths), size)),
        "bias": ("<f4", (filters // len(widths) * len(widths),)),
        "output": ("<f4", (len(labels), filters)),
        "output_bias": ("<f4", (len(labels),)),
        "reach": ("<f4", (filters,)),
        "ngrams": ("<f2", (max(2, len(arrays.get("ngrams", ()))), len(labels))),
    }
    fits = (
        arrays.keys() | {"frozen", "ngrams"} == expected.keys()
        and all((array.dtype.str, array.shape) == expected[name] for name, array in arrays.items())
        and all(np.isfinite(arrays[name]).all() for name in (*_LAYERS, "reach"))
        and all(type(width) is int and 0 < width <= MOST_WIDTH for width in widths)
        and all(type(label) is str for label in labels)
        and min(trained, len(labels)) >= 2
        and plain["ngram_share"] >= 0
        and min(filters, size, plain["temperature"]) > 0
        and (plain["threshold"] > 0 if plain["multi_label"] else plain["threshold"] is None)
        and plain["tokenizer"] in TOKENIZERS
        and plain["activation"] in ACTIVATIONS
    )
    if not fits:
        raise ValueError("parts that do not fit")
    return Model(
        words=words,
        embedding=Embedding(
            arrays["vectors"], arrays.get("frozen"), arrays["extra"], arrays["extra_scales"]
        ),
        layers=Layers(widths, plain["activation"], *(arrays[name] for name in _LAYERS)),
        reach=arrays["reach"],
        ngrams=arrays.get("ngrams"),
        **{name: plain[name] for name in _PLAIN},
    )
