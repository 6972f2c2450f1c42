"""Writing a model's ONNX graph, and beside it what a caller needs to make its input."""

import json
from pathlib import Path

import numpy as np

from sentcnn.core.inference.predictor import Predictor
from sentcnn.core.text.packed import PADDING_ID, UNKNOWN_ID
from sentcnn.errors import SentCNNError
from sentcnn.jobs.onnx_graph import onnx_file
from sentcnn.system.files import check_writable, replacing


def export_onnx(model_path: Path, path: Path) -> list[Path]:
    """Write `path` and the JSON file beside it, and return both."""
    companion = path.with_suffix(".json")
    if companion == path:
        raise SentCNNError(f"{path} is where the vocabulary goes. Name the graph OUT.onnx.")
    check_writable(path, [model_path])
    check_writable(companion, [model_path], replaceable=_is_earlier_export)
    predictor = Predictor.load(model_path)
    model = predictor.model
    description = {
        **model.task.to_json(),
        "threshold": model.threshold,
        "tokenizer": model.vocabulary.tokenizer,
        "padding_id": PADDING_ID,
        "unknown_id": UNKNOWN_ID,
        "vocabulary": model.vocabulary.ids,
        "word_counts": model.vocabulary.counts,
        "repair_rule": model.vocabulary.repair_rule,
        "needs_known_token": model.needs_known_token,
        "always_answers": model.always_answers,
        "familiarity": model.familiarity and model.familiarity._asdict(),
        "trained_words": len(model.vocabulary.training_words),
        "label_thresholds": model.label_thresholds,
    }
    graph = onnx_file(predictor)
    text = json.dumps(description, ensure_ascii=False, default=np.ndarray.tolist)
    with replacing(path) as graph_file, replacing(companion) as companion_file:
        graph_file.write(graph)
        companion_file.write(text.encode())
    return [path, companion]


def _is_earlier_export(path: Path) -> bool:
    try:
        contents = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        return False
    return isinstance(contents, dict) and {"vocabulary", "padding_id"} <= contents.keys()
