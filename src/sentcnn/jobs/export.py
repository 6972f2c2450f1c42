"""A model as an ONNX graph, with what a caller needs to make its input beside it."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from sentcnn.classifier import Classifier, load
from sentcnn.errors import SentCNNError, import_extra
from sentcnn.model.ngrams import LONGEST, MODULUS, MULTIPLIER, NGrams
from sentcnn.system.files import check_writable, replacing
from sentcnn.text.packed import FIRST_WORD_ID, PADDING_ID, UNKNOWN_ID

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
    network = Gemm<transB = 1>(features, output, output_bias)
    {ngrams}
    probabilities = {squash}({logits})
}}
"""
_WIDTH = """
    sums{n} = Conv<pads = [{pad}, {pad}]>(words, filters{n})
    tokens{n} = Conv<pads = [{pad}, {pad}]>(present, ones{n})
    touches{n} = Greater(tokens{n}, half)
    masked{n} = Where(touches{n}, sums{n}, lowest)
    peaks{n} = ReduceMax<axes = [2], keepdims = 0>(masked{n})
"""
# As in model/ngrams.py. Ids that training never saw become 0, and so does all past the end.
_NGRAMS = """
    is_word = Greater(ids, unknown)
    is_trained = Less(ids, trained)
    is_seen = And(is_word, is_trained)
    seen = Where(is_seen, ids, padding)
    {runs}
    total = Sum({totals})
    token_count = ReduceSum(flat_present, second_axis)
    some_tokens = Max(token_count, unit)
    root = Sqrt(some_tokens)
    counted = Div(total, root)
    logits = Add(network, counted)
"""
_RUN = """
    padded{n} = Pad(seen, pads{n})
    following{n} = Slice(padded{n}, offset{n}, far, second_axis)
    least{n} = Min(following{n}, {least})
    whole{n} = Greater(least{n}, padding)
    raised{n} = Mul({code}, multiplier)
    summed{n} = Add(raised{n}, following{n})
    code{n} = Mod(summed{n}, modulus)
    remainder{n} = Mod(code{n}, real_buckets)
    hashed{n} = Add(remainder{n}, one)
    bucket{n} = Where(whole{n}, hashed{n}, padding)
    runs{n} = Gather(ngram_weights, bucket{n})
    total{n} = ReduceSum<keepdims = 0>(runs{n}, second_axis)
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
        "padding_id": PADDING_ID,
        "unknown_id": UNKNOWN_ID,
        "vocabulary": {word: number for number, word in enumerate(model.words, FIRST_WORD_ID)},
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
        "padding": np.array(PADDING_ID, np.int64),
        "second_axis": np.array([1], np.int64),
        "half": np.array(0.5, np.float32),
        "lowest": np.array(-1e30, np.float32),
    }
    for n, filters in enumerate(layers.convolutions()):
        tensors[f"filters{n}"] = filters
        tensors[f"ones{n}"] = np.ones((1, 1, layers.widths[n]), np.float32)
    ngrams = _ngram_nodes(classifier._ngrams, tensors) if classifier._ngrams else ""
    if sum(tensor.nbytes for tensor in tensors.values()) > MOST_BYTES:
        raise SentCNNError("an ONNX file holds 2 GB at most. Train with fewer --extra-words.")
    graph = onnx.parser.parse_model(
        _GRAPH.format(
            classes=len(model.labels),
            ngrams=ngrams,
            logits="logits" if ngrams else "network",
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


def _ngram_nodes(ngrams: NGrams, tensors: dict[str, np.ndarray]) -> str:
    """The nodes' text. Their constants are added to `tensors`."""
    integers = {
        "unknown": UNKNOWN_ID,
        "trained": ngrams.trained,
        "multiplier": MULTIPLIER,
        "modulus": MODULUS,
        "real_buckets": len(ngrams.weights) - 1,
        "one": 1,
        "far": [2**62],
        **{f"offset{n}": [n] for n in range(LONGEST)},
        **{f"pads{n}": [0, 0, 0, n] for n in range(LONGEST)},
    }
    tensors |= {name: np.array(value, np.int64) for name, value in integers.items()}
    tensors |= {"ngram_weights": ngrams.weights, "unit": np.array(1, np.float32)}
    runs = (
        _RUN.format(
            n=n, least=f"least{n - 1}" if n else "one", code=f"code{n - 1}" if n else "padding"
        )
        for n in range(LONGEST)
    )
    return _NGRAMS.format(runs="".join(runs), totals=", ".join(f"total{n}" for n in range(LONGEST)))
