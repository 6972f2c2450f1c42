"""A teacher's files: finding or downloading them, and a name for their contents."""

import hashlib
from pathlib import Path

from sentcnn.errors import SentCNNError, import_extra
from sentcnn.system.listener import Listener

EXAMPLE = "intfloat/e5-small-v2"
# A model is its settings, its tokenizer and its weights. Python files are never fetched.
_SETTINGS = ("*.json", "*.txt", "*.model")
_WEIGHTS = ("*.safetensors", "*pytorch_model*.bin")  # in order of preference
_OTHER_RUNTIMES = ("onnx/*", "openvino/*", "coreml/*")


def find_folder(name: str, listener: Listener) -> Path:
    """The folder that `name` is or, for a name on the Hugging Face hub, its downloaded copy."""
    path = Path(name).expanduser()
    if name and path.is_dir():
        return path
    if path.exists() or name.startswith((".", "/", "~")) or name.endswith("/"):
        raise SentCNNError(
            f"the teacher {name!r} is not a folder. "
            f"Give a model's folder, or a name on the Hugging Face hub such as {EXAMPLE}."
        )
    return _download(name, listener)


def _download(name: str, listener: Listener) -> Path:
    """Without a network, the hub's client gives the copy that it already has."""
    hub = import_extra("huggingface_hub", "teacher")
    try:
        if not isinstance(hub.try_to_load_from_cache(name, "config.json"), str):
            listener.notice(f"Downloading the teacher {name} from the Hugging Face hub")
        for weights in _WEIGHTS:
            patterns = {"allow_patterns": [*_SETTINGS, weights], "ignore_patterns": _OTHER_RUNTIMES}
            with hub.utils.disable_progress_bars():
                folder = Path(hub.snapshot_download(name, **patterns))
            if any(folder.rglob(weights)):
                break
    except Exception as error:  # the client passes on those of its HTTP library too
        raise SentCNNError(
            f"the teacher {name!r} is not a folder, and could not be downloaded from the Hugging "
            f"Face hub ({first_sentence(error)}). Check the network and the name, which is like "
            f"{EXAMPLE}, or give a model's folder."
        ) from error
    return folder


def fingerprint(folder: Path, prefix: str = "") -> str:
    """A hash of a `prefix` and the model's files, with those of modules such as `1_Pooling`."""
    digest = hashlib.sha256(prefix.encode())
    for pattern in (*_SETTINGS, *_WEIGHTS):
        for path in sorted([*folder.glob(pattern), *folder.glob(f"[0-9]_*/{pattern}")]):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def first_sentence(error: Exception) -> str:
    """The start of another library's message, which may run to many lines."""
    line = str(error).strip().partition("\n")[0]
    return line.partition(". ")[0].rstrip(".")[:200] or type(error).__name__
