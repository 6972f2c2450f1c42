"""The settings that a recipe leaves to the data. docs/training.md gives the reason for each."""

import math
from collections.abc import Sequence
from typing import Any

from sentcnn.errors import SentCNNError
from sentcnn.settings import BY_DATA, Settings, flag_of
from sentcnn.text.tokenizers import TOKENIZERS
from sentcnn.training.initialization import token_index
from sentcnn.training.job import Job

FEW_ROWS = 2000  # under this, a tenth of the rows is too few to choose anything by
NARROW_SHAPE = {"widths": (1, 2), "maps": 300}
PAPER_SHAPE = {"widths": Settings.widths, "maps": Settings.maps}
USUAL_DROPOUT = {"dropout": 0.4, "word_dropout": 0.05}
HEAVY_DROPOUT = {"dropout": 0.6, "word_dropout": 0.15}  # for a handful of rows a class
EPOCH_SCALE = 1200
MANY_CLASSES = 10
LONG_TEXT = 100  # tokens
COMMON_WORDS = 20_000  # of the vectors. In their own language, these make most of any text.
LEAST_COMMON_SHARE = 0.8
_SAMPLE_ROWS = 200
_HOLD_OUT_SETTINGS = {"dev_fraction", "patience", "choose_by"}


def settle(job: Job, texts: Sequence[str], classes: int, has_dev: bool) -> Job:
    """The job with a value for each setting but `epochs`, which each network's own rows decide."""
    settings, few_rows = job.settings, len(texts) < FEW_ROWS
    wants_hold_out = has_dev or bool(job.given & _HOLD_OUT_SETTINGS)
    values: dict[str, Any] = {
        "cross_validate": few_rows and settings.refit and settings.anneal and not wants_hold_out,
        "ngrams": few_rows or not _network_suffices(job, texts),
        **(NARROW_SHAPE if few_rows and "widths" not in job.given else PAPER_SHAPE),
        **(HEAVY_DROPOUT if few_rows and classes > MANY_CLASSES else USUAL_DROPOUT),
    }
    job = job.with_settings(
        **{name: value for name, value in values.items() if getattr(settings, name) == BY_DATA}
    )
    _check_dev_settings(job, has_dev)
    return job


def epochs_for(settings: Settings, rows: int, classes: int) -> int:
    """The given number of epochs or, since few rows need many passes, one that suits the data."""
    if settings.epochs != BY_DATA:
        return settings.epochs
    hurry = 2 if settings.recipe == "fast" and classes <= MANY_CLASSES else 1
    return max(2, round(EPOCH_SCALE / hurry / math.sqrt(rows)))


def _network_suffices(job: Job, texts: Sequence[str]) -> bool:
    """It does on short texts in the language of its pretrained vectors."""
    if job.initial_model:
        return job.settings.variant != "rand" and job.initial_model.linear is None
    if job.vectors is None:
        return False
    tokenizer, sample = job.settings.tokenizer, texts[:: 1 + len(texts) // _SAMPLE_ROWS]
    tokens = [token for text in sample for token in TOKENIZERS[tokenizer](text[:10_000])]
    common = set(token_index(job.vectors, tokenizer).commonest(COMMON_WORDS)[0])
    words = [token for token in tokens if token[0].isalpha()]
    is_short = len(tokens) < LONG_TEXT * len(sample)
    return is_short and sum(word in common for word in words) >= LEAST_COMMON_SHARE * len(words)


def _check_dev_settings(job: Job, has_dev: bool) -> None:
    settings = job.settings
    if settings.precision and not (has_dev or settings.dev_fraction or settings.cross_validate):
        raise SentCNNError("--precision needs dev rows. Leave out --dev-fraction 0, or give --dev.")
    idle, reason = set[str](), ""
    if has_dev:
        idle, reason = {"dev_fraction", "refit", "cross_validate"}, "with --dev"
    elif settings.cross_validate:
        idle, reason = _HOLD_OUT_SETTINGS, "with --cross-validate"
    elif not settings.dev_fraction:
        idle, reason = {"patience", "choose_by", "refit"}, "without dev rows"
    for name in sorted(idle & job.given):
        if getattr(settings, name):
            job.listener.notice(f"{flag_of(name)} has no effect {reason}.")
