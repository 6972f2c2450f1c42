"""A model as an ONNX graph, with what a caller needs to make its input beside it."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from sentcnn.core.inference.predictor import Predictor
from sentcnn.core.linear.ngrams import HASH_MODULUS, HASH_MULTIPLIER
from sentcnn.core.linear.term import LinearTerm
from sentcnn.core.model.model import Model
from sentcnn.core.model.task import Scores
from sentcnn.core.text.packed import PADDING_ID, UNKNOWN_ID
from sentcnn.core.text.passages import LEAD, SHRINK, SURENESS
from sentcnn.errors import SentCNNError, import_extra
from sentcnn.system.files import check_writable, replacing

MAX_BYTES = 2**31 - 2**20  # of one protocol buffer

# L is the padded length. Convolution pads each side, so a sentence has L + width - 1 windows.
_GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
sentcnn (int64[batch, length] ids) => (float[batch, {classes}] {answers}) {{
    texts = Pad(ids, one_more_row)  # a blank text, since some operators refuse an empty batch
    {cut}
    is_token = Greater(passages, padding)
    flat_present = Cast<to = 1>(is_token)
    present = Unsqueeze(flat_present, second_axis)  # [B, 1, L]
    rows = Gather(vectors, passages)
    words = Transpose<perm = [0, 2, 1]>(rows)  # [B, D, L]
    {widths}
    all_peaks = Concat<axis = 1>({peaks})
    any_token = ReduceMax<axes = [1]>(flat_present)
    peaks = Mul(all_peaks, any_token)  # an empty sentence has peaks of zero
    biased = Add(peaks, bias)
    features = {activation}(biased)
    network = Gemm<transB = 1>(features, output, output_bias)
    {linear}
    {mean}
    all_answers = {link}
    {answers} = Slice(all_answers, origin, before_last)
}}
"""
# As in text/passages.py. Each text gets K passages of P tokens, of which some are only padding.
_CUT = """
    id_is_token = Greater(texts, padding)
    token_flags = Cast<to = 7>(id_is_token)
    text_length = ReduceSum(token_flags, second_axis)  # [B, 1]
    real_flags = Cast<to = 1>(id_is_token)
    first_token = ArgMax<axis = 1>(real_flags)
    is_long = Greater(text_length, longest_whole)
    {count}
    max_count = ReduceMax<keepdims = 0>(count)
    place = Range(padding, max_count, one)  # [K]
    is_passage = Less(place, count)
    {spans}
    size = Where(is_passage, any_size, padding)  # [B, K]
    max_size = ReduceMax<keepdims = 0>(size)
    some_size = Max(max_size, one)
    step = Range(padding, some_size, one)  # [P]
    shifted = Add(start, first_token)
    starts = Unsqueeze(shifted, third_axis)
    sizes = Unsqueeze(size, third_axis)
    position = Add(starts, step)  # [B, K, P]
    is_inside = Less(step, sizes)
    safe_position = Where(is_inside, position, padding)
    flat_position = Flatten(safe_position)
    flat_ids = GatherElements<axis = 1>(texts, flat_position)
    cube = Shape(position)
    gathered = Reshape(flat_ids, cube)
    kept_ids = Where(is_inside, gathered, padding)
    passages = Flatten<axis = 2>(kept_ids)  # [B * K, P]
"""
_EQUAL_COUNT = """
    rounded_up = Add(text_length, half_passage)
    long_count = Div(rounded_up, passage_length)
    count = Where(is_long, long_count, one)  # [B, 1]
"""
_EQUAL_SPANS = """
    start_product = Mul(place, text_length)
    stop_product = Add(start_product, text_length)
    start = Div(start_product, count)  # [B, K]
    stop = Div(stop_product, count)
    any_size = Sub(stop, start)
"""
_SLIDING_COUNT = """
    excess = Sub(text_length, longest_whole)
    loss = Mul(excess, shrink)
    shrunk = Sub(longest_whole, loss)
    long_size = Max(shrunk, passage_length)
    any_size = Where(is_long, long_size, text_length)  # [B, 1]
    any_stride = Div(any_size, overlap)
    stride = Max(any_stride, one)
    last_start = Sub(text_length, any_size)
    beyond = Add(last_start, stride)
    rounded_up = Sub(beyond, one)
    steps = Div(rounded_up, stride)
    count = Add(steps, one)  # [B, 1]
"""
_SLIDING_SPANS = """
    start_product = Mul(place, last_start)
    some_steps = Max(steps, one)
    start = Div(start_product, some_steps)  # [B, K]
"""
_MEAN = """
    grid = Shape(start)
    by_text_shape = Concat<axis = 0>(grid, class_count)
    by_text = Reshape({logits}, by_text_shape)  # [B, K, C]
    {log_weight}
    masked_log_weight = Where(is_passage, log_weight, lowest)
    share = Softmax(masked_log_weight)  # [B, K]
    shares = Unsqueeze(share, third_axis)
    weighted = Mul(by_text, shares)
    text_logits = ReduceSum<keepdims = 0>(weighted, second_axis)
"""
_SUREST = """
    uncalibrated = Mul(network, temperature)
    log_probabilities = LogSoftmax(uncalibrated)
    passage_probabilities = Exp(log_probabilities)
    surprise = Sub(log_probabilities, log_prior)
    terms = Mul(passage_probabilities, surprise)
    flat_information = ReduceSum(terms, second_axis)
    information = Reshape(flat_information, grid)
    sure_part = Mul(information, sureness)
    real_start = Cast<to = 1>(start)
    whole_size = Max(any_size, one)
    real_size = Cast<to = 1>(whole_size)
    half_size = Mul(real_size, half)
    lateness = Div(real_start, half_size)
    earliness = Sub(unit, lateness)
    leading = Relu(earliness)
    lead_part = Mul(leading, lead)
    log_weight = Add(sure_part, lead_part)
"""
_WIDTH = """
    sums{n} = Conv<pads = [{pad}, {pad}]>(words, filters{n})
    tokens{n} = Conv<pads = [{pad}, {pad}]>(present, ones{n})
    touches{n} = Greater(tokens{n}, half)
    masked{n} = Where(touches{n}, sums{n}, lowest)
    peaks{n} = ReduceMax<axes = [2], keepdims = 0>(masked{n})
"""
# As in linear/ngrams.py. Ids that training never saw become 0, and so does all past the end.
_LINEAR = """
    is_word = Greater(passages, unknown)
    is_below_extra = Less(passages, first_extra_id)
    is_training_word = And(is_word, is_below_extra)
    rows0 = Where(is_training_word, passages, padding)
    least0 = Identity(rows0)
    code0 = Identity(rows0)
    {ngrams}
    found_rows = Concat<axis = 1>({rows})  # [B, longest * L]
    {repeats}
    row_weights = Gather(linear_weights, all_rows)
    {total}
    token_count = ReduceSum(counted, second_axis)
    some_tokens = Max(token_count, unit)
    root = Sqrt(some_tokens)
    with_intercept = Add(total, intercept)
    linear = Div(with_intercept, root)
    logits = Add(network, linear)
"""
_WITH_REPEATS = """
    all_rows = Identity(found_rows)
    counted = Identity(flat_present)
"""
_WITHOUT_REPEATS = """
    row_count = Shape<start = 1>(found_rows)
    sorted_rows, order = TopK(found_rows, row_count)
    delayed = Pad(sorted_rows, one_column_before)
    previous = Slice(delayed, origin, before_last, second_axis)
    is_repeat = Equal(sorted_rows, previous)
    all_rows = Where(is_repeat, padding, sorted_rows)
    is_row = Greater(all_rows, padding)
    is_below_ngrams = Less(all_rows, first_extra_id)
    is_counted = And(is_row, is_below_ngrams)
    counted = Cast<to = 1>(is_counted)
"""
_NGRAM = """
    padded{n} = Pad(rows0, pads{n})
    following{n} = Slice(padded{n}, offset{n}, far, second_axis)
    least{n} = Min(following{n}, least{shorter})
    valid{n} = Greater(least{n}, padding)
    raised{n} = Mul(code{shorter}, multiplier)
    summed{n} = Add(raised{n}, following{n})
    code{n} = Mod(summed{n}, modulus)
    bucket{n} = Mod(code{n}, bucket_count)
    found{n} = Gather(row_of_bucket, bucket{n})
    rows{n} = Where(valid{n}, found{n}, padding)
"""
_DENSE_TOTAL = "total = ReduceSum<keepdims = 0>(row_weights, second_axis)"
_SPARSE_TOTAL = """
    row_labels = Gather(linear_labels, all_rows)
    flat_labels = Flatten(row_labels)
    flat_weights = Flatten(row_weights)
    zeros = Sub(network, network)
    total = ScatterElements<axis = 1, reduction = "add">(zeros, flat_labels, flat_weights)
"""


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
        "word_counts": _as_list(model.vocabulary.counts),
        "repair_rule": model.vocabulary.repair_rule,
        "needs_known_token": model.needs_known_token,
        "always_answers": model.always_answers,
        "familiarity": model.familiarity and model.familiarity._asdict(),
        "trained_words": len(model.vocabulary.training_words),
        "label_thresholds": _as_list(model.label_thresholds),
    }
    graph = _graph(predictor).SerializeToString()
    with replacing(path) as graph_file, replacing(companion) as companion_file:
        graph_file.write(graph)
        companion_file.write(json.dumps(description, ensure_ascii=False).encode())
    return [path, companion]


def _as_list(array: np.ndarray | None) -> list[float] | None:
    return None if array is None else array.tolist()


def _is_earlier_export(path: Path) -> bool:
    try:
        contents = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        return False
    return isinstance(contents, dict) and {"vocabulary", "padding_id"} <= contents.keys()


def _graph(predictor: Predictor) -> Any:
    onnx = import_extra("onnx", "onnx")
    model, task = predictor.model, predictor.model.task
    layers, linear_term = predictor.on_answer_scale()
    tensors = {
        "vectors": model.embedding.rows(np.arange(len(model.embedding))),
        "bias": layers.bias,
        "output": layers.output,
        "output_bias": layers.output_bias,
        "padding": np.array(PADDING_ID, np.int64),
        "second_axis": np.array([1], np.int64),
        "one_more_row": np.array([0, 0, 1, 0], np.int64),
        "origin": np.array([0], np.int64),
        "before_last": np.array([-1], np.int64),
        "half": np.array(0.5, np.float32),
        "unit": np.array(1, np.float32),
        "lowest": np.array(-1e30, np.float32),
    }
    for n, filters in enumerate(layers.convolutions()):
        tensors[f"filters{n}"] = filters
        tensors[f"ones{n}"] = np.ones((1, 1, layers.widths[n]), np.float32)
    linear = _linear_nodes(linear_term, tensors) if linear_term else ""
    cut, mean = _passage_nodes(model, "logits" if linear else "network", tensors)
    answers, link = (
        "probabilities",
        "Sigmoid(text_logits)" if task.multi_label else "Softmax(text_logits)",
    )
    if isinstance(task, Scores):
        answers, link = "scores", "Clip(text_logits, low, high)"
        tensors |= {
            name: np.array(getattr(task.scale, name), np.float32) for name in ("low", "high")
        }
    if sum(tensor.nbytes for tensor in tensors.values()) > MAX_BYTES:
        raise SentCNNError("an ONNX file holds 2 GB at most. Train with fewer --extra-words.")
    graph = onnx.parser.parse_model(
        _GRAPH.format(
            classes=len(model.labels),
            linear=linear,
            cut=cut,
            mean=mean,
            answers=answers,
            widths="".join(
                _WIDTH.format(n=n, pad=width - 1) for n, width in enumerate(layers.widths)
            ),
            peaks=", ".join(f"peaks{n}" for n in range(len(layers.widths))),
            activation=layers.activation.capitalize(),
            link=link,
        )
    )
    used = {name for node in graph.graph.node for name in node.input}
    graph.graph.initializer.extend(
        onnx.numpy_helper.from_array(tensors[name], name) for name in tensors if name in used
    )
    return graph


def _passage_nodes(model: Model, logits: str, tensors: dict[str, np.ndarray]) -> tuple[str, str]:
    """The nodes that cut texts, and those that average `logits`. Constants go in `tensors`."""
    if model.passages is None:
        return "passages = Identity(texts)", f"text_logits = Identity({logits})"
    length, longest, rule, prior = model.passages
    integers = {
        "one": 1,
        "third_axis": [2],
        "class_count": [len(model.labels)],
        "passage_length": length,
        "half_passage": length // 2,
        "longest_whole": longest,
        "shrink": SHRINK,
        "overlap": 2 if rule == "surest" else 1,
    }
    reals = {
        "temperature": model.temperature,
        "log_prior": np.log(prior or 1),
        "sureness": SURENESS,
        "lead": LEAD,
    }
    tensors |= {name: np.array(value, np.int64) for name, value in integers.items()}
    tensors |= {name: np.array(value, np.float32) for name, value in reals.items()}
    cut = _CUT.format(count=_SLIDING_COUNT, spans=_SLIDING_SPANS)
    if rule == "equal":
        cut = _CUT.format(count=_EQUAL_COUNT, spans=_EQUAL_SPANS)
    log_weight = _SUREST if prior else "log_weight = Identity(unit)"
    return cut, _MEAN.format(logits=logits, log_weight=log_weight)


def _linear_nodes(linear: LinearTerm, tensors: dict[str, np.ndarray]) -> str:
    """The nodes' text. Their constants are added to `tensors`."""
    offsets = range(1, linear.longest)
    integers = {
        "unknown": UNKNOWN_ID,
        "first_extra_id": linear.first_extra_id,
        "multiplier": HASH_MULTIPLIER,
        "modulus": HASH_MODULUS,
        "bucket_count": linear.bucket_count,
        "row_of_bucket": linear.row_of_bucket,
        "far": [2**62],
        "one_column_before": [0, 1, 0, 0],
        **{f"offset{n}": [n] for n in offsets},
        **{f"pads{n}": [0, 0, 0, n] for n in offsets},
    }
    tensors |= {name: np.array(value, np.int64) for name, value in integers.items()}
    tensors |= {"linear_weights": linear.weights, "intercept": linear.intercept}
    if linear.labels is not None:
        tensors["linear_labels"] = linear.labels.astype(np.int32)
    return _LINEAR.format(
        ngrams="".join(_NGRAM.format(n=n, shorter=n - 1) for n in offsets),
        rows=", ".join(f"rows{n}" for n in range(linear.longest)),
        repeats=_WITH_REPEATS if linear.counts_repeats else _WITHOUT_REPEATS,
        total=_DENSE_TOTAL if linear.labels is None else _SPARSE_TOTAL,
    )
