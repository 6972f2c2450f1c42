"""The model file, which docs/formats.md describes."""

import io
import json
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from sentcnn.core.linear.term import LinearTerm
from sentcnn.core.model import old_formats
from sentcnn.core.model.archive import read_archive, write_archive
from sentcnn.core.model.consistency import check_consistent
from sentcnn.core.model.model import Model
from sentcnn.core.model.record import RunRecord
from sentcnn.core.model.task import task_from_json
from sentcnn.core.model.weights import Embedding, Layers
from sentcnn.core.text.familiarity import Familiarity
from sentcnn.core.text.packed import FIRST_WORD_ID
from sentcnn.core.text.passages import Passages
from sentcnn.core.text.vocabulary import Vocabulary
from sentcnn.errors import FileError, MissingFileError, SentCNNError
from sentcnn.system.files import replacing

VERSION = 4
# What is stored under the name that it has in Model, Embedding or Layers
_MODEL_FIELDS = ("linear_bias", "temperature", "threshold", "settings")
_MODEL_ARRAYS = ("window_bounds", "tap_bounds", "label_thresholds", "text_hashes")
_EMBEDDING_ARRAYS = ("vectors", "frozen", "extra", "extra_scales")
_LAYERS_ARRAYS = ("filters", "bias", "output", "output_bias")
# What is stored under its name in LinearTerm, with `ngram_` before it
_LINEAR_FIELDS = ("bucket_count", "longest", "counts_repeats")
_LINEAR_ARRAYS = ("weights", "intercept", "labels", "buckets")


def write_model(model: Model, path: Path) -> None:
    """An existing file is replaced only by a whole new one."""
    with replacing(path) as file:
        _write(model, file)


def read_model(path: Path) -> Model:
    try:
        file = path.open("rb")
    except FileNotFoundError as error:
        raise MissingFileError(
            f"{path} does not exist. `sentcnn train` writes one.", path, error.errno
        ) from error
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}", path, error.errno) from error
    with file:
        if file.read(4) != b"PK\x03\x04":  # a file of another kind may be huge, or endless
            raise SentCNNError(f"{path} is not a sentcnn model. `sentcnn train` writes one.")
        file.seek(0)
        contents = np.fromfile(file, np.uint8).data  # in huge pages, so quicker than `read`
        return _read(file, contents, str(path))


def model_to_bytes(model: Model) -> bytes:
    file = io.BytesIO()
    _write(model, file)
    return file.getvalue()


def model_from_bytes(contents: bytes) -> Model:
    return _read(io.BytesIO(contents), memoryview(contents), "the pickled model")


def _write(model: Model, file: BinaryIO) -> None:
    fields = {
        "format": "sentcnn",
        "version": VERSION,
        **model.task.to_json(),
        "passages": model.passages,
        "repair_rule": model.vocabulary.repair_rule,
        "needs_known_token": model.needs_known_token,
        "always_answers": model.always_answers,
        "familiarity": model.familiarity and model.familiarity._asdict(),
        "training": model.training,
        "tokenizer": model.vocabulary.tokenizer,
        "words": "\n".join(model.vocabulary.words),
        "widths": model.layers.widths,
        "activation": model.layers.activation,
        "ngram_share": model.linear_weight,
        **{name: getattr(model, name) for name in _MODEL_FIELDS},
    }
    arrays = {name: getattr(model, name) for name in _MODEL_ARRAYS}
    arrays |= {name: getattr(model.embedding, name) for name in _EMBEDDING_ARRAYS}
    arrays |= {name: getattr(model.layers, name) for name in _LAYERS_ARRAYS}
    arrays["word_counts"] = model.vocabulary.counts
    if linear := model.linear:
        fields |= {f"ngram_{name}": getattr(linear, name) for name in _LINEAR_FIELDS}
        arrays |= {f"ngram_{name}": getattr(linear, name) for name in _LINEAR_ARRAYS}
    fields = json.loads(json.dumps(fields))  # plain types only, whatever the caller passed
    arrays = {name: array for name, array in arrays.items() if array is not None}
    write_archive(file, fields | {"checksum": _checksum(fields, arrays)}, arrays)


def _read(file: BinaryIO, contents: memoryview, name: str) -> Model:
    remedy = "Copy or train it again."
    try:
        fields = read_archive(file, contents)
        is_newer = fields["format"] == "sentcnn" and fields["version"] > VERSION
    except Exception as error:  # zipfile and pickle have no one exception for bad bytes
        raise SentCNNError(
            f"{name} is cut short, damaged or not a sentcnn model. {remedy}"
        ) from error
    if is_newer:
        raise SentCNNError(
            f"{name} is from a newer sentcnn: its format is {fields['version']}, and this one "
            f"reads up to {VERSION}. Run: pip install --upgrade sentcnn"
        )
    try:
        arrays = fields.pop("tensors")
        if fields.pop("checksum") != _checksum(fields, arrays):
            raise ValueError("wrong checksum")
        model = assemble(*old_formats.upgrade(fields, arrays))
        check_consistent(model)
    except Exception as error:
        raise SentCNNError(f"{name} was altered or damaged after it was saved. {remedy}") from error
    return model


def assemble(fields: dict[str, Any], arrays: dict[str, Any]) -> Model:
    """The model that a file of today's format holds in its `fields` and its tensors."""
    words = fields["words"].split("\n") if fields["words"] else []
    embedding = Embedding(*map(arrays.get, _EMBEDDING_ARRAYS))  # type: ignore[arg-type]
    layers = Layers(
        tuple(fields["widths"]), fields["activation"], *(arrays[name] for name in _LAYERS_ARRAYS)
    )
    linear = None
    if "ngram_weights" in arrays:
        parts: dict[str, Any] = {name: arrays.get(f"ngram_{name}") for name in _LINEAR_ARRAYS}
        linear = LinearTerm(**parts | {name: fields[f"ngram_{name}"] for name in _LINEAR_FIELDS})
    split = len(embedding.vectors) - FIRST_WORD_ID
    vocabulary = Vocabulary(
        fields["tokenizer"],
        words[:split],
        words[split:],
        arrays.get("word_counts"),
        fields["repair_rule"],
    )
    return Model(
        task=task_from_json(fields),
        passages=Passages(*fields["passages"]) if fields["passages"] else None,
        vocabulary=vocabulary,
        embedding=embedding,
        layers=layers,
        linear=linear,
        linear_weight=fields["ngram_share"],
        needs_known_token=bool(fields["needs_known_token"]),
        always_answers=bool(fields["always_answers"]),
        familiarity=fields["familiarity"] and Familiarity(**fields["familiarity"]),
        layout=fields["training"].get("layout"),
        record=RunRecord.from_json(fields["training"]),
        **{name: fields[name] for name in _MODEL_FIELDS},
        **{name: arrays[name] for name in _MODEL_ARRAYS if name in arrays},
    )


def _checksum(fields: dict[str, Any], arrays: dict[str, np.ndarray]) -> int:
    checksum = zlib.crc32(json.dumps(fields, sort_keys=True).encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(np.ascontiguousarray(arrays[name]).data, checksum)
    return checksum
