"""What is asked of a model, and its answers for one batch of records."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sentcnn.core.inference.drift import Census
from sentcnn.core.inference.explanation import Explanation, explain
from sentcnn.core.inference.predictor import Predictor, Rating, Reading
from sentcnn.core.model.task import Scores
from sentcnn.core.text.vocabulary import Encoded
from sentcnn.errors import SentCNNError
from sentcnn.examples import MAX_DOCUMENT_BYTES, MAX_TEXT_BYTES
from sentcnn.files.batches import Batch
from sentcnn.files.layout import Layout, SavedLayout
from sentcnn.files.output.writer import Answers, Fields, Writer
from sentcnn.files.shards import Shard
from sentcnn.files.texts import Texts, read_texts
from sentcnn.jobs.inspect import scored_label
from sentcnn.system.escaping import escape_formula, printable
from sentcnn.system.listener import Listener

SCORE_DIGITS = 7  # as many as a float32 has


@dataclass(frozen=True)
class Flags:
    """The flags that shape the answers."""

    top_k: int | None = None
    threshold: float | None = None
    explain: bool = False
    score: str | None = None  # the label whose probability is the score
    field: str | None = None
    keep_above: float | None = None  # a score of just this much is kept too
    keep_below: float | None = None
    keep_top: float | None = None  # a fraction of the rows, which `keep_above` is then set for
    # That cut before scores are clipped and rounded. It is not in the repr, which old records hash.
    unbounded_cut: float | None = dataclasses.field(default=None, repr=False)

    @property
    def filters(self) -> bool:
        return (self.keep_above, self.keep_below, self.keep_top) != (None, None, None)


@dataclass(frozen=True)
class Question:
    """How every shard is read and answered. It travels to the workers, and holds no model."""

    flags: Flags
    fields: Fields
    score_output: int  # which of the model's outputs the score is
    layout: Layout
    first: SavedLayout | None = None  # the columns of the first table
    partitions: Sequence[str] = ()  # the columns that the names of folders give
    highlight: Callable[[str, bool], str] | None = None  # marks a phrase, in favour or against
    sets_aside: bool = False  # the records that have a fault or get no answer, as a folder does

    def read(self, shard: Shard, listener: Listener) -> Texts:
        # An explanation has a phrase for most words, so it takes far more memory than its text.
        limit = MAX_TEXT_BYTES if self.flags.explain else MAX_DOCUMENT_BYTES
        return read_texts(shard.path, self.layout, listener, self.first, limit, self.sets_aside)


def ask(predictor: Predictor, flags: Flags, layout: Layout) -> Question:
    """The question that the flags put, unless the model cannot answer it."""
    labels, task = predictor.model.labels, predictor.model.task
    places = score_output = 0
    if flags.score is not None:
        places, score_output = SCORE_DIGITS - 1, scored_label(predictor.model, flags.score)
    elif isinstance(task, Scores):
        largest = max(-task.scale.low, task.scale.high)
        places = max(1, SCORE_DIGITS - 1 - math.floor(math.log10(largest)))
    if places and (flags.top_k or flags.threshold is not None):
        flag = "--top-k" if flags.top_k else "--threshold"
        raise SentCNNError(
            f"{flag} chooses labels, but the answer is a score. "
            "Drop it, or choose rows with --keep-above, --keep-below or --keep-top."
        )
    if flags.filters and not places:
        raise SentCNNError(
            "--keep-above, --keep-below and --keep-top need a score. "
            f"Name the label whose probability it is, as in --score {labels[-1]}"
        )
    multi_label = task.multi_label and not places
    fields = Fields([*labels, ""], places, multi_label, flags.top_k, flags.explain, flags.field)
    return Question(flags, fields, score_output, layout.with_saved(predictor.model.layout))


def answer(
    predictor: Predictor,
    question: Question,
    writer: Writer,
    texts: Texts,
    batch: Batch,
    is_first: bool,
) -> tuple[Batch, Answers, list[int], Census]:
    """The records that are kept, their answers, the positions of the unanswered, and a census.

    The census takes more samples of a batch that `is_first` in its file.
    """
    flags, model, sets_aside = question.flags, predictor.model, question.sets_aside
    encoded, is_blank = _encode(predictor, texts, batch)
    reading = predictor.read(encoded)
    if question.fields.gives_score:
        rating = _rate(predictor, question, reading, is_blank)
        is_unanswered, confidences = np.isnan(rating.scores), rating.confidences
        is_kept = _passes(flags, rating) & ~(is_unanswered & sets_aside)
        scores, no_score = np.nan_to_num(rating.scores[is_kept]), is_unanswered[is_kept]
        bounds = np.arange(len(scores) + 1)
        explained = np.full(len(scores), question.score_output)
        answers = Answers(bounds, bounds[:-1], explained, scores, ~no_score, no_score)
    else:
        rule = predictor.rule(flags.top_k, flags.threshold)
        candidates, probabilities, given = decision = predictor.decide(reading, rule)
        is_unanswered = ~reading.is_readable & bool(rule.needs_readable_text and model.familiarity)
        is_kept, confidences = ~(is_unanswered & sets_aside), decision.confidences
        if not is_kept.all():  # an output folder has no token counts, so those may stay whole
            stays = is_kept[candidates.row_of_id]
            candidates = candidates.take(np.flatnonzero(is_kept))
            probabilities, given = probabilities[stays], given[stays]
        labels, rows = np.where(given, candidates.ids, len(model.labels)), candidates.row_of_id
        answers = Answers(candidates.bounds, rows, labels, probabilities, given, is_blank[is_kept])
        if "tokens" in writer.names:
            tokens, _, _, unknown, repaired = reading.counts
            answers = answers._replace(token_counts=[tokens, tokens - unknown - repaired, repaired])
        explained = candidates.ids[candidates.bounds[:-1]]
    kept = batch if is_kept.all() else batch.take(np.flatnonzero(is_kept).tolist())
    if flags.explain and kept:
        strings = texts.texts(kept)
        found = explain(predictor, strings, explained.tolist())
        if "phrases" in writer.names:
            phrases = map(partial(_phrases, question), found, strings)
            answers = answers._replace(phrases=list(phrases))
        else:
            answers = answers._replace(explanations=list(map(dataclasses.asdict, found)))
    census = Census.of(model, reading.counts, confidences, partial(texts.openings, batch), is_first)
    unanswered = np.flatnonzero(is_unanswered & (sets_aside | ~is_blank)).tolist()
    return kept, answers, unanswered, census


def rating_of(predictor: Predictor, question: Question, texts: Texts, batch: Batch) -> Rating:
    encoded, is_blank = _encode(predictor, texts, batch)
    return _rate(predictor, question, predictor.read(encoded), is_blank)


def _rate(
    predictor: Predictor, question: Question, reading: Reading, is_blank: np.ndarray
) -> Rating:
    """In float64, and NaN for a blank text. Scores are rounded, so a cut meets what is shown."""
    scores, unbounded, confidences = predictor.rate(reading, question.score_output)
    scores, unbounded = np.where(is_blank, np.nan, np.array([scores, unbounded], np.float64))
    return Rating(scores.round(question.fields.score_places), unbounded, confidences)


def _encode(predictor: Predictor, texts: Texts, batch: Batch) -> tuple[Encoded, np.ndarray]:
    """The records' tokens, and bool [B]: whether each text is blank."""
    utf8 = texts.utf8(batch)
    encoded = predictor.model.vocabulary.encode_lines(utf8, batch.text_end)
    is_blank = encoded.packed.lengths == 0
    if rows := np.flatnonzero(is_blank).tolist():  # a text with no token may still have marks
        strings = utf8.split(batch.text_end)
        is_blank[rows] = [not strings[row].decode().strip() for row in rows]
    return encoded, is_blank


def _phrases(question: Question, explanation: Explanation, text: str) -> str:
    """The phrases that decided a label, or raised and lowered a score: listed, or in the text."""
    both_ways, highlight = question.fields.gives_score, question.highlight
    if highlight:
        return "".join(
            highlight(printable(part), phrase.contribution > 0) if phrase else printable(part)
            for part, phrase in explanation.mark(text, both_ways)
        )
    phrases = explanation.deciding() + (explanation.lowering() if both_ways else [])
    listed = "; ".join(f"{each.text} ({each.contribution:+.2f})" for each in phrases)
    return escape_formula(printable(listed))


def _passes(flags: Flags, rating: Rating) -> np.ndarray:
    """bool [B]. A text without a score passes no cut."""
    if flags.unbounded_cut is not None:
        return rating.unbounded >= flags.unbounded_cut
    low = -np.inf if flags.keep_above is None else flags.keep_above
    high = np.inf if flags.keep_below is None else flags.keep_below
    return ((low <= rating.scores) & (rating.scores < high)) | (not flags.filters)
