"""Turning the contents of an earlier model file into today's format, with the same answers."""

from typing import Any

import numpy as np

from sentcnn.core.model.task import classification
from sentcnn.core.text.packed import FIRST_WORD_ID

Contents = tuple[dict[str, Any], dict[str, Any]]  # a file's fields, and its tensors by name


def upgrade(fields: dict[str, Any], arrays: dict[str, Any]) -> Contents:
    """The contents of a file of any format, as today's format has them."""
    if fields["version"] == 1:
        fields, arrays = _from_format_1(fields, arrays)
    if fields["version"] == 2:
        fields, arrays = _from_format_2(fields, arrays)
    if fields["version"] == 3:
        fields = _from_format_3(fields)
    return fields, arrays


def _from_format_3(fields: dict[str, Any]) -> dict[str, Any]:
    return fields | {
        "repair_rule": "stems" if fields["repair_by_stem"] else "edits",
        "familiarity": None,
        "always_answers": False,
        "ngram_counts_repeats": True,
        "version": 4,
    }


def _from_format_2(fields: dict[str, Any], arrays: dict[str, Any]) -> Contents:
    task = classification(fields["labels"], fields["multi_label"])
    added = {"task": task.name, "repair_by_stem": True, "needs_known_token": False}
    return fields | added | {"passages": None, "linear_bias": 0.0, "version": 3}, arrays


def _from_format_1(fields: dict[str, Any], arrays: dict[str, Any]) -> Contents:
    """Format 1 keeps words and n-grams in one table, in which bucket b is row 1 + b."""
    fields, arrays = fields | {"version": 2}, arrays | {"window_bounds": arrays["reach"]}
    if arrays.get("ngrams") is not None:
        by_bucket = arrays["ngrams"][1:]
        word_rows = by_bucket[np.arange(len(arrays["vectors"])) % len(by_bucket)]
        word_rows[:FIRST_WORD_ID] = 0
        buckets = np.flatnonzero(by_bucket.any(axis=1)).astype(np.int32)
        fields |= {"ngram_bucket_count": len(by_bucket), "ngram_longest": 3}
        arrays["ngram_weights"] = np.concatenate([word_rows, by_bucket[buckets]])
        arrays["ngram_buckets"] = buckets
        arrays["ngram_intercept"] = np.zeros(by_bucket.shape[1], np.float32)
    return fields, arrays
