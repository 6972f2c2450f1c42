"""Checking that the parts of a model from a file fit together, which a checksum cannot show."""

import numpy as np

from sentcnn.core.linear.term import LinearTerm
from sentcnn.core.model.model import Model
from sentcnn.core.model.task import Scores
from sentcnn.core.settings import ACTIVATIONS, MAX_WIDTH
from sentcnn.core.text.packed import FIRST_WORD_ID
from sentcnn.core.text.passages import RULES

MAX_NGRAM_TOKENS, MAX_BUCKETS = 8, 1 << 24


def check_consistent(model: Model) -> None:
    """Raise ValueError unless every part has its type, its shape and a value in range."""
    embedding, layers, vocabulary = model.embedding, model.layers, model.vocabulary
    _require(all(type(width) is int and 0 < width <= MAX_WIDTH for width in layers.widths))
    _require(all(type(label) is str for label in model.labels))
    _require(layers.activation in ACTIVATIONS)

    classes, size = len(model.labels), embedding.vectors.shape[1]
    filters, taps = len(layers.widths) * layers.maps, sum(layers.widths) * layers.maps
    extra_words = len(vocabulary) - vocabulary.first_extra_id
    if isinstance(model.task, Scores):
        scale = model.task.scale
        _require(classes == 1 and scale.deviation > 0 and scale.low <= scale.mean <= scale.high)
    else:
        _require(classes >= 2)
    if model.passages:
        length, longest, rule, prior = model.passages
        _require(type(length) is type(longest) is int and 0 < length <= longest and rule in RULES)
        _require(prior is None or (len(prior) == classes and 0 < min(prior) <= max(prior) <= 1))
    if familiarity := model.familiarity:
        _require(0 <= familiarity.min_share < 1 and familiarity.min_words >= 0)
        _require(np.shape([familiarity.means, familiarity.deviations]) == (2, 4))
    _require(filters > 0 and size > 0 and len(embedding.vectors) >= FIRST_WORD_ID)
    for channel in (embedding.vectors, embedding.frozen):
        if channel is not None:
            _require_array(channel, np.float16, vocabulary.first_extra_id, size)
    _require_array(embedding.extra, np.int8, extra_words, size)
    _require_array(embedding.extra_scales, np.float32, extra_words)
    _require_array(layers.filters, np.float32, taps, size)
    _require_array(layers.bias, np.float32, filters)
    _require_array(layers.output, np.float32, classes, filters)
    _require_array(layers.output_bias, np.float32, classes)
    _require_array(model.window_bounds, np.float32, filters)

    _require(model.temperature > 0 and model.linear_weight >= 0)
    _require(bool(np.isfinite(model.linear_bias)))
    _require(not model.task.multi_label if model.threshold is None else model.threshold >= 0)
    if model.tap_bounds is not None:
        _require_array(model.tap_bounds, np.float32, taps)
        _require(bool((model.tap_bounds >= 0).all()))
    if model.label_thresholds is not None:
        _require_array(model.label_thresholds, np.float32, classes)
    if vocabulary.counts is not None:
        _require_array(vocabulary.counts, np.int32, len(vocabulary.counts))
    if model.text_hashes is not None:
        _require_array(model.text_hashes, np.int32, len(model.text_hashes))
    if model.linear:
        _check_linear_term(model.linear, vocabulary.first_extra_id, classes)


def _check_linear_term(linear: LinearTerm, first_extra_id: int, classes: int) -> None:
    _require(type(linear.longest) is int and 0 < linear.longest <= MAX_NGRAM_TOKENS)
    _require(type(linear.bucket_count) is int and 0 < linear.bucket_count <= MAX_BUCKETS)
    _require(type(linear.counts_repeats) is bool)
    _require_array(linear.buckets, np.int32, len(linear.buckets))
    _require(bool(((linear.buckets >= 0) & (linear.buckets < linear.bucket_count)).all()))
    _require(bool((np.diff(linear.buckets) > 0).all()))
    _require_array(linear.intercept, np.float32, classes)
    rows = first_extra_id + len(linear.buckets)
    if linear.labels is None:
        _require_array(linear.weights, np.float16, rows, classes)
    else:
        _require_array(linear.weights, np.float16, rows, linear.labels.shape[1])
        _require_array(linear.labels, np.int16, *linear.weights.shape)
        _require(linear.labels.min() >= 0 and linear.labels.max() < classes)


def _require_array(array: np.ndarray, dtype: type, *shape: int) -> None:
    _require(array.dtype == dtype and array.shape == shape)
    if dtype is np.float32:  # the large float16 tables would take too long at every start
        _require(bool(np.isfinite(array).all()))


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError("parts that do not fit")
