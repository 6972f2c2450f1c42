"""A model as an ONNX graph, from token ids to answers.

B is the number of texts, L their padded length, C the number of outputs, and K the most passages
that a text has. ONNX names its operators with capitals.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sentcnn.core.inference.predictor import Predictor
from sentcnn.core.linear.term import HASH_MODULUS, HASH_MULTIPLIER, LinearTerm
from sentcnn.core.model.task import Scores
from sentcnn.core.model.weights import Layers
from sentcnn.core.text.packed import PADDING_ID, UNKNOWN_ID
from sentcnn.core.text.passages import LEAD, SHRINK, SURENESS, Passages
from sentcnn.errors import SentCNNError, import_extra

MAX_BYTES = 2**31 - 2**20  # of one protocol buffer
FLOAT, INT64 = 1, 7  # ONNX's numbers for these types
LOWEST = -1e30
END = 2**62  # a slice that stops here takes all the rest


class Graph:
    """Collects nodes: `graph.Add(x, 1)` adds one, and returns the name of its output.

    An input that is no name becomes a constant, and a keyword becomes an attribute.
    """

    def __init__(self) -> None:
        self._onnx = import_extra("onnx", "onnx")
        self._nodes: list[Any] = []
        self._constants: dict[str, np.ndarray] = {}

    def __getattr__(self, operator: str) -> Callable[..., str]:
        def add_node(*inputs: Any, **attributes: Any) -> str:
            names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
            output = f"{operator}{len(self._nodes)}"
            outputs = [output, f"{output}_indices"] if operator == "TopK" else [output]
            self._nodes.append(self._onnx.helper.make_node(operator, names, outputs, **attributes))
            return output

        return add_node

    def constant(self, value: Any) -> str:
        """An array keeps its type. Plain numbers become int64 or float32."""
        if not isinstance(value, np.ndarray):
            value = np.array(value, np.float32 if isinstance(value, float) else np.int64)
        name = f"constant{len(self._constants)}"
        self._constants[name] = value
        return name

    def serialise(self, answers: str, name: str, width: int) -> bytes:
        """The file's contents. Its output is `answers` [B, `width`], under `name`."""
        if sum(array.nbytes for array in self._constants.values()) > MAX_BYTES:
            raise SentCNNError("an ONNX file holds 2 GB at most. Train with fewer --extra-words.")
        helper, as_tensor = self._onnx.helper, self._onnx.numpy_helper.from_array
        used = {key for node in self._nodes for key in node.input}
        graph = helper.make_graph(
            [*self._nodes, helper.make_node("Identity", [answers], [name])],
            "sentcnn",
            [helper.make_tensor_value_info("ids", INT64, ["batch", "length"])],
            [helper.make_tensor_value_info(name, FLOAT, ["batch", width])],
            [as_tensor(array, key) for key, array in self._constants.items() if key in used],
        )
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        return model.SerializeToString()


class _PassageSpans(NamedTuple):
    """Each text's passages. The fields name tensors that broadcast to [B, K]."""

    starts: str
    sizes: str
    exist: str  # bool: a text may have fewer than K


def onnx_file(predictor: Predictor) -> bytes:
    g, model, task = Graph(), predictor.model, predictor.model.task
    layers, linear = predictor.on_answer_scale()
    ids = g.Pad("ids", [0, 0, 1, 0])  # a blank text, since some operators refuse an empty batch
    if model.passages:
        spans = _spans(g, ids, model.passages)
        ids = _cut(g, ids, spans)
    vectors = model.embedding.rows(np.arange(len(model.embedding)))
    logits = network = _network(g, ids, vectors, layers)
    if linear:
        logits = g.Add(network, _linear_term(g, ids, linear, zeros=g.Sub(network, network)))
    if model.passages:
        log_weights = g.constant(1.0)
        if prior := model.passages.prior:
            log_weights = _sureness(g, g.Mul(network, float(model.temperature)), prior, spans)
        shares = g.Softmax(g.Where(spans.exist, log_weights, LOWEST))  # [B, K]
        by_text = g.Reshape(logits, g.Concat(g.Shape(spans.starts), [len(model.labels)], axis=0))
        logits = g.ReduceSum(g.Mul(by_text, g.Unsqueeze(shares, [2])), [1], keepdims=0)

    logits = g.Slice(logits, [0], [-1])  # less the blank text
    if isinstance(task, Scores):
        scores = g.Clip(logits, float(task.scale.low), float(task.scale.high))
        return g.serialise(scores, "scores", 1)
    link = g.Sigmoid if task.multi_label else g.Softmax
    return g.serialise(link(logits), "probabilities", len(model.labels))


def _is_token(g: Graph, ids: str, kind: int) -> str:
    return g.Cast(g.Greater(ids, PADDING_ID), to=kind)


def _network(g: Graph, ids: str, vectors: np.ndarray, layers: Layers) -> str:
    """The CNN's logits. Convolution pads each side, so a text has L + width - 1 windows."""
    words = g.Transpose(g.Gather(vectors, ids), perm=[0, 2, 1])  # [B, D, L]
    is_token = _is_token(g, ids, FLOAT)
    peaks = []
    for width, filters in zip(layers.widths, layers.convolutions(), strict=True):
        pads = [width - 1, width - 1]
        tokens = g.Conv(g.Unsqueeze(is_token, [1]), np.ones((1, 1, width), np.float32), pads=pads)
        sums = g.Where(g.Greater(tokens, 0.5), g.Conv(words, filters, pads=pads), LOWEST)
        peaks.append(g.ReduceMax(sums, axes=[2], keepdims=0))
    has_token = g.ReduceMax(is_token, axes=[1])  # an empty text has peaks of zero
    activation = getattr(g, layers.activation.capitalize())
    features = activation(g.Add(g.Mul(g.Concat(*peaks, axis=1), has_token), layers.bias))
    return g.Gemm(features, layers.output, layers.output_bias, transB=1)


def _spans(g: Graph, ids: str, passages: Passages) -> _PassageSpans:
    """As `Passages.cut`."""
    lengths = g.ReduceSum(_is_token(g, ids, INT64), [1])  # [B, 1]
    is_long = g.Greater(lengths, passages.longest)
    if passages.rule == "equal":
        counts = g.Where(is_long, g.Div(g.Add(lengths, passages.length // 2), passages.length), 1)
        places = g.Range(0, g.ReduceMax(counts, keepdims=0), 1)  # [K]
        starts, stops = (g.Div(g.Mul(at, lengths), counts) for at in (places, g.Add(places, 1)))
        return _PassageSpans(starts, g.Sub(stops, starts), g.Less(places, counts))
    shrunk = g.Sub(passages.longest, g.Mul(g.Sub(lengths, passages.longest), SHRINK))
    sizes = g.Where(is_long, g.Max(shrunk, passages.length), lengths)
    strides = g.Max(g.Div(sizes, 2 if passages.rule == "surest" else 1), 1)
    last_starts = g.Sub(lengths, sizes)
    steps = g.Div(g.Add(last_starts, g.Sub(strides, 1)), strides)
    counts = g.Add(steps, 1)
    places = g.Range(0, g.ReduceMax(counts, keepdims=0), 1)
    return _PassageSpans(
        g.Div(g.Mul(places, last_starts), g.Max(steps, 1)), sizes, g.Less(places, counts)
    )


def _cut(g: Graph, ids: str, spans: _PassageSpans) -> str:
    """The ids of the passages, [B * K, P], where the longest has P tokens."""
    sizes = g.Where(spans.exist, spans.sizes, 0)
    steps = g.Range(0, g.Max(g.ReduceMax(sizes, keepdims=0), 1), 1)  # [P]
    first_token = g.ArgMax(_is_token(g, ids, FLOAT), axis=1)  # padding may come before the text
    positions = g.Add(g.Unsqueeze(g.Add(spans.starts, first_token), [2]), steps)  # [B, K, P]
    is_inside = g.Less(steps, g.Unsqueeze(sizes, [2]))
    gathered = g.GatherElements(ids, g.Flatten(g.Where(is_inside, positions, 0)), axis=1)
    return g.Flatten(
        g.Where(is_inside, g.Reshape(gathered, g.Shape(positions)), PADDING_ID), axis=2
    )


def _sureness(g: Graph, logits: str, prior: list[float], spans: _PassageSpans) -> str:
    """[B, K]: the logarithms of `Passages.weights`, for the uncalibrated `logits` [B * K, C]."""
    log_probabilities = g.LogSoftmax(logits)
    terms = g.Mul(
        g.Exp(log_probabilities), g.Sub(log_probabilities, np.log(prior).astype(np.float32))
    )
    information = g.Reshape(g.ReduceSum(terms, [1]), g.Shape(spans.starts))
    half_sizes = g.Mul(g.Cast(g.Max(spans.sizes, 1), to=FLOAT), 0.5)
    leading = g.Relu(g.Sub(1.0, g.Div(g.Cast(spans.starts, to=FLOAT), half_sizes)))
    return g.Add(g.Mul(information, SURENESS), g.Mul(leading, LEAD))


def _linear_term(g: Graph, ids: str, linear: LinearTerm, zeros: str) -> str:
    """The term's logits, which have the shape of `zeros`."""
    rows = _linear_rows(g, ids, linear)
    is_counted = _is_token(g, ids, FLOAT)
    if not linear.counts_repeats:
        rows = g.TopK(rows, g.Shape(rows, start=1))  # which sorts them
        previous = g.Slice(g.Pad(rows, [0, 1, 0, 0]), [0], [-1], [1])
        rows = g.Where(g.Equal(rows, previous), 0, rows)
        is_word = g.And(g.Greater(rows, 0), g.Less(rows, linear.first_extra_id))
        is_counted = g.Cast(is_word, to=FLOAT)
    weights = g.Gather(linear.weights, rows)
    if linear.labels is None:
        total = g.ReduceSum(weights, [1], keepdims=0)
    else:
        labels = g.Flatten(g.Gather(linear.labels.astype(np.int32), rows))
        total = g.ScatterElements(zeros, labels, g.Flatten(weights), axis=1, reduction="add")
    return g.Div(g.Add(total, linear.intercept), g.Sqrt(g.Max(g.ReduceSum(is_counted, [1]), 1.0)))


def _linear_rows(g: Graph, ids: str, linear: LinearTerm) -> str:
    """[B, longest * L]: the row of each word and n-gram in the weights, as in linear/ngrams.py.

    Ids that training never saw become 0, and so does all past the end.
    """
    is_training_word = g.And(g.Greater(ids, UNKNOWN_ID), g.Less(ids, linear.first_extra_id))
    words = least = code = g.Where(is_training_word, ids, 0)
    rows, row_of_bucket = [words], g.constant(linear.row_of_bucket.astype(np.int64))
    for offset in range(1, linear.longest):
        following = g.Slice(g.Pad(words, [0, 0, 0, offset]), [offset], [END], [1])
        least = g.Min(following, least)
        code = g.Mod(g.Add(g.Mul(code, HASH_MULTIPLIER), following), HASH_MODULUS)
        found = g.Gather(row_of_bucket, g.Mod(code, linear.bucket_count))
        rows.append(g.Where(g.Greater(least, 0), found, 0))
    return g.Concat(*rows, axis=1)
