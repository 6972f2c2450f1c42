"""Recognises the columns that sentcnn itself adds to a table, which are never the truth."""

import re
from itertools import pairwise

from sentcnn.reading.columns import Column

PREDICTED_LABEL = re.compile(r"(predicted_)*label|suggested")
PROBABILITY = re.compile(r"(predicted_)*probability")
ADDED = re.compile(
    r"(predicted_)*((label|probability)(_\d+)?|labels|(known_)?tokens|phrases|explanation)"
    r"|suggested"
)
FOUR_DECIMALS = re.compile(r"([01]\.\d{4}(, )?)+.{0,6}")  # a cell may be cut short in the sample


def added_columns(columns: list[Column]) -> list[Column]:
    """The columns that `predict` or `review` added, with the predicted label first."""
    counts_tokens = any(column.name.endswith("known_tokens") for column in columns)  # as JSON does
    for label, probability in pairwise(columns):
        if not (PREDICTED_LABEL.fullmatch(label.name) and PROBABILITY.fullmatch(probability.name)):
            continue
        # Other people's files have a `label` and a `probability` too.
        if label.name != "label" or counts_tokens or probability.matches(FOUR_DECIMALS):
            return [column for column in columns[label.index :] if ADDED.fullmatch(column.name)]
    return []
