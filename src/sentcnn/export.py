"""A model as an ONNX graph, with what a caller needs to make its input beside it."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from sentcnn.atomic import check_writable, replacing
from sentcnn.classifier import Classifier, load
from sentcnn.errors import SentCNNError, import_extra
from sentcnn.text.packed import FIRST_WORD, PADDING, UNKNOWN

MOST_BYTES = 2**31 - 2**20  # of one protocol buffer

# L is the padded length. Convolution pads each side, so a sentence has L + width - 1 windows.
_GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
sentcnn (int64[batch, length] ids) => (float[batch, {classes}] probabilities) {{
    is_token = Greater(ids, padding)
    flat_present = Cast<to = 1>(is_token)
    present = Unsqueeze(flat_present, second_axis)  # [B, 1, L]
    rows = Gather(vectors, ids)
    words = Transpose<perm = [0, 2, 1]>(rows)  # [B, D, L]
    {widths}
    all_peaks = Concat<axis = 1>({peaks})
    any_token = ReduceMax<axes = [1]>(flat_present)
    peaks = Mul(all_peaks, any_token)  # an empty sentence has peaks of zero
    biased = Add(peaks, bias)
    features = {activation}(biased)
    logits = Gemm<transB = 1>(features, output, output_bias)
    probabilities = {squash}(logits)
}}
"""
_WIDTH = """
    sums{n} = Conv<pads = [{pad}, {pad}]>(words, filters{n})
    tokens{n} = Conv<pads = [{pad}, {pad}]>(present, ones{n})
    touches{n} = Greater(tokens{n}, half)
    masked{n} = Where(touches{n}, sums{n}, lowest)
    peaks{n} = ReduceMax<axes = [2], keepdims = 0>(masked{n})
"""


def export_onnx(model_path: Path, path: Path) -> list[Path]:
    """Write `path` and the JSON file beside it, and return both."""
    companion = path.with_suffix(".json")
    if companion == path:
        raise SentCNNError(f"{path} is where the vocabulary goes. Name the graph OUT.onnx.")
    for each in (path, companion):
        check_writable(each, inputs=[model_path])
    classifier = load(model_path)
    model = classifier._model
    description = {
        "labels": model.labels,
        "multi_label": model.multi_label,
        "threshold": model.threshold,
        "tokenizer": model.tokenizer,
        "padding_id": PADDING,
        "unknown_id": UNKNOWN,
        "vocabulary": {word: number for number, word in enumerate(model.words, FIRST_WORD)},
    }
    graph = _graph(classifier).SerializeToString()
    with replacing(path) as graph_file, replacing(companion) as companion_file:
        graph_file.write(graph)
        companion_file.write(json.dumps(description, ensure_ascii=False).encode())
    return [path, companion]


def _graph(classifier: Classifier) -> Any:
    onnx = import_extra("onnx", "onnx")
    model, layers = classifier._model, classifier._calibrated
    tensors = {
        "vectors": model.embedding.rows(np.arange(len(model.embedding))),
        "bias": layers.bias,
        "output": layers.output,
        "output_bias": layers.output_bias,
        "padding": np.array(PADDING, np.int64),
        "second_axis": np.array([1], np.int64),
        "half": np.array(0.5, np.float32),
        "lowest": np.array(-1e30, np.float32),
    }
    for n, filters in enumerate(layers.convolutions()):
        tensors[f"filters{n}"] = filters
        tensors[f"ones{n}"] = np.ones((1, 1, layers.widths[n]), np.float32)
    if sum(tensor.nbytes for tensor in tensors.values()) > MOST_BYTES:
        raise SentCNNError("an ONNX file holds 2 GB at most. Train with fewer --extra-words.")
    graph = onnx.parser.parse_model(
        _GRAPH.format(
            classes=len(model.labels),
            widths="".join(
                _WIDTH.format(n=n, pad=width - 1) for n, width in enumerate(layers.widths)
            ),
            peaks=", ".join(f"peaks{n}" for n in range(len(layers.widths))),
            activation=layers.activation.capitalize(),
            squash="Sigmoid" if model.multi_label else "Softmax",
        )
    )
    graph.graph.initializer.extend(
        onnx.numpy_helper.from_array(tensors[name], name) for name in tensors
    )
    return graph
