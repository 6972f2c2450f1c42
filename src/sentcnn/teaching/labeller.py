"""From a teacher's vectors to logits for the task, and how far to trust them."""

import heapq
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sentcnn.core.model.task import Scale, Scores, SingleLabel, Task, classification
from sentcnn.core.settings import Settings
from sentcnn.core.training.checks import check_task
from sentcnn.core.training.dev import DevSet
from sentcnn.core.training.plan import Plan, Setup
from sentcnn.core.training.training_set import Targets, row_weights
from sentcnn.errors import SentCNNError
from sentcnn.examples import Examples, Labels
from sentcnn.files.labels import match_labels
from sentcnn.system.listener import Listener, format_names
from sentcnn.teaching.head import Head, HeadRows, choose_penalty, fit_head
from sentcnn.teaching.names import Names
from sentcnn.teaching.refining import MAX_POOL_TEXTS, ROUNDS, head_from_names
from sentcnn.teaching.teacher import Teacher
from sentcnn.teaching.transformer import EXAMPLE

Labeller = Callable[[Sequence[str]], np.ndarray]  # texts -> float32 logits [texts, C]

SHARES = tuple(tenths / 10 for tenths in range(11))
SAME_LOSS = 1.0  # summed dev losses that differ by less are taken as equal
MAX_HEAD_ROWS = 40_000  # a linear head learns little from more
FEW_ROWS, FEW_ROWS_A_CLASS = 50, 5
FEW_ROWS_PENALTY = 100.0
NAME_WEIGHT = 2  # in rows, for a multi-label task
TYPICAL_TEXTS, TYPICAL_CHARACTERS = 3, 60
OWN_SCORES = Scores(["score"], Scale(0, 1, -math.inf, math.inf))  # a teacher's output as it is
_LABELS_SHOWN = 100
_TEXTS_AT_ONCE = 4096


def teachers_task(
    teacher: Teacher, rows: Examples, named: Collection[str], setup: Setup
) -> Task | None:
    """The task of the labelled rows and the `named` classes, or else a classifier's own."""
    transformer, initial = teacher.transformer, setup.initial_model
    is_scores = setup.options.get("task") == Scores.name
    if named and is_scores:
        raise SentCNNError("--labels names classes, and these are scores. Leave it out.")
    if named and initial:
        raise SentCNNError(
            "--labels cannot be used with --init, since guesses from names would overwrite what "
            "the model has learnt. Leave out --init, and give all the labelled rows as DATA."
        )
    if transformer.gives_scores:
        if named or setup.options.get("task", Scores.name) != Scores.name:
            raise SentCNNError(
                f"the teacher {teacher.name!r} gives scores, but the model would have classes. "
                f"Those need a text classifier, or a sentence encoder such as {EXAMPLE}."
            )
        if rows and not is_scores:
            raise SentCNNError(f"the teacher {teacher.name!r} gives scores. Add --task scores.")
        return check_task(rows, setup) if rows else OWN_SCORES
    if transformer.labels and (named or is_scores):
        flag = "--labels" if named else "--task scores"
        raise SentCNNError(
            f"the teacher {teacher.name!r} is a classifier with labels of its own. "
            f"{flag} needs a sentence encoder, such as {EXAMPLE}."
        )
    if rows:
        task = check_task(rows, setup, list(named))
    elif len(named) == 1:
        raise SentCNNError(
            f"--labels names one class ({format_names(named)}), and two are needed. "
            "Put each on a line of its own; `other` takes the texts that fit no class."
        )
    elif named:
        task = SingleLabel(list(named))
    elif transformer.labels:
        own = classification(sorted(transformer.labels), transformer.multi_label)
        task = initial.task if initial else own
    else:
        return None
    if transformer.labels:
        _output_columns(teacher, task)  # which refuses other labels than the task's
    return task


def are_few(rows: Examples, task: Task) -> bool:
    """Whether the rows are too few to choose anything by, where the classes have names."""
    return len(rows) < max(FEW_ROWS, FEW_ROWS_A_CLASS * len(task.labels))


class TeacherLabellers:
    """Gives the teacher's labeller for some training rows.

    A classifier is used as it is, and a teacher of scores is put on the scale of any rows. An
    encoder gets a head, fitted on any `names`, and on those of the rows that are among the
    `readable` texts. The first rows choose the penalty for all later heads.
    """

    def __init__(
        self,
        setup: Setup,
        task: Task,
        teacher: Teacher,
        readable: Collection[str],
        names: Names | None,
    ) -> None:
        # None of the settings that a head needs depends on the rows.
        self.plan = Plan(**vars(setup), task=task, settings=Settings(**setup.known_settings))
        self._teacher, self._names = teacher, names
        self._readable = set(readable)
        self._penalty: float | None = None

    def __call__(self, train: Examples, pool: Sequence[str] = (), rounds: int = ROUNDS) -> Labeller:
        """Names are refined, in `rounds`, on the first texts of `pool`."""
        teacher, task = self._teacher, self.plan.task
        if teacher.transformer.gives_scores:
            return self._scorer(train)
        if teacher.transformer.labels:
            columns = _output_columns(teacher, task)
            return lambda texts: teacher.vectors(texts)[:, columns]
        rows = self._head_rows(train)
        if self._names and are_few(train, task):
            penalty = FEW_ROWS_PENALTY
        else:
            penalty = self._penalty = self._penalty or choose_penalty(
                rows, self.plan.rng("penalty")
            )
        if self._names:
            head = self._head_with_names(self._names, rows, pool, penalty, rounds)
        else:
            head = fit_head(rows, penalty)
        return lambda texts: head.logits(teacher.vectors(texts))

    def _scorer(self, train: Examples) -> Labeller:
        """The teacher's output through the straight line that fits the rows, or else as it is."""
        origin, unit = self.plan.task.origin_and_unit
        slope, intercept = 1 / unit, -origin / unit
        if train:
            outputs, targets, weights, _ = self._head_rows(train)
            inputs, roots = np.hstack([outputs, np.ones_like(outputs)]), np.sqrt(weights)[:, None]
            slope, intercept = np.linalg.lstsq(roots * inputs, roots * targets, rcond=None)[0]
        return lambda texts: slope * self._teacher.vectors(texts) + intercept

    def _head_with_names(
        self, names: Names, rows: HeadRows, pool: Sequence[str], penalty: float, rounds: int
    ) -> Head:
        says_something = np.array(names.meanings, object) != ""
        spoken = self._teacher.vectors(names.texts)
        if rows.task.multi_label:  # texts do not fall into classes, so each name is just a row
            targets = np.eye(len(says_something), dtype=np.float32)[says_something]
            named = spoken, targets, np.full(len(spoken), NAME_WEIGHT, np.float32)
            embeddings, targets, weights = map(np.concatenate, zip(rows[:3], named, strict=True))
            return fit_head(HeadRows(embeddings, targets, weights, rows.task), penalty)
        vectors = np.zeros((len(says_something), spoken.shape[1]), np.float32)
        vectors[says_something] = spoken
        unlabelled = self._teacher.vectors(pool[:MAX_POOL_TEXTS])
        return head_from_names(vectors, rows.task.is_catch_all, unlabelled, rows, penalty, rounds)

    def _head_rows(self, train: Examples) -> HeadRows:
        plan = self.plan
        usable = np.flatnonzero([text in self._readable for text in train.texts])
        train = train.take(plan.rng("head").permutation(usable)[:MAX_HEAD_ROWS])
        if not (train or self._names):
            raise SentCNNError("the teacher is given too few training rows. Raise --teacher-texts.")
        targets = Targets.from_labels(plan.task, train.labels)
        return HeadRows(
            self._teacher.vectors(train.texts),
            targets.matrix(np.arange(len(train))),
            row_weights(train, targets.labels, plan.settings.class_weight),
            plan.task,
        )


def in_parts(texts: Sequence[str]) -> Iterator[tuple[np.ndarray, Sequence[str]]]:
    """Row numbers and their texts, few enough for a dense matrix of their logits."""
    for first in range(0, len(texts), _TEXTS_AT_ONCE):
        part = texts[first : first + _TEXTS_AT_ONCE]
        yield np.arange(first, first + len(part)), part


def answers(task: Task, texts: Sequence[str], labeller: Labeller) -> list[Labels]:
    return [row for _, part in in_parts(texts) for row in hard_answers(task, labeller(part))]


def hard_answers(task: Task, logits: np.ndarray) -> list[Labels]:
    if not task.has_labels:
        return [(str(score),) for score in task.scores(logits).tolist()]
    ids = task.hard_labels(task.link(logits))
    return [tuple(task.labels[label] for label in ids.row(row)) for row in range(len(logits))]


def note_classes(task: Task, texts: Sequence[str], labeller: Labeller, listener: Listener) -> None:
    """Show how many of the texts each class gets, and its surest, so that a bad name is seen."""
    found: list[list[tuple[float, str]]] = [[] for _ in task.labels]
    for _, part in in_parts(texts):
        logits = labeller(part)
        ids = task.hard_labels(task.link(logits))
        for row, label in zip(ids.row_of_id, ids.ids, strict=True):
            found[label].append((logits[row, label], part[row]))
    listener.notice(f"How the teacher sorts the {len(texts):,} unlabelled texts, with examples:")
    width = min(TYPICAL_CHARACTERS, max(map(len, task.labels)))
    for name, members in zip(task.labels, found, strict=True):
        typical = (_shortened(text) for _, text in heapq.nlargest(TYPICAL_TEXTS, members))
        listener.notice(f"  {name:{width}} {len(members):6,}  {' | '.join(typical)}".rstrip())
    if empty := [name for name, members in zip(task.labels, found, strict=True) if not members]:
        listener.warning(
            f"No unlabelled text seems to be {format_names(empty)}. If some are, describe "
            "those classes in --labels, or label a few rows."
        )


def _shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= TYPICAL_CHARACTERS else text[: TYPICAL_CHARACTERS - 3] + "..."


def _output_columns(teacher: Teacher, task: Task) -> list[int]:
    """The classifier's output for each of the task's labels. They may differ in case alone."""
    labels = teacher.transformer.labels or []
    matches = match_labels(task.labels, labels)
    if len(matches) < len(task.labels) or sorted(matches.values()) != sorted(labels):
        raise SentCNNError(
            f"the teacher's labels are {format_names(sorted(labels), _LABELS_SHOWN)}, but the "
            f"model's would be {format_names(sorted(task.labels), _LABELS_SHOWN)}. Rename them in "
            "the data or in id2label of the teacher's config.json, or use a sentence encoder as "
            "the teacher."
        )
    if teacher.transformer.multi_label != task.multi_label:
        counts = "one label", "any number of labels"
        raise SentCNNError(
            f"the teacher gives a text {counts[not task.multi_label]}, but the model would give "
            f"{counts[task.multi_label]}. Use a sentence encoder as the teacher."
        )
    return [labels.index(matches[label]) for label in task.labels]


class Blend(NamedTuple):
    """Calibrated logits as a weighted sum of the teacher's and those of the CNN trained alone."""

    share: float  # the teacher's, from 0 to 1
    teacher_weight: float
    cnn_weight: float

    @classmethod
    def best(cls, dev: DevSet, teacher_logits: np.ndarray, cnn_logits: np.ndarray) -> "Blend":
        """The blend with the least dev loss. The CNN's logits must be calibrated already."""
        scale = 1 / dev.best_temperature(teacher_logits)

        def blended(share: float) -> np.ndarray:
            return share * scale * teacher_logits + (1 - share) * cnn_logits

        losses = {share: dev.calibrated_loss(blended(share)) for share in SHARES}
        # If either will do alone, it is used alone; if both, the teacher, which knows more words.
        best = min(SHARES, key=losses.__getitem__)
        share = next(each for each in (1.0, 0.0, best) if losses[each] < losses[best] + SAME_LOSS)
        temperature = dev.best_temperature(blended(share))
        return cls(share, share * scale / temperature, (1 - share) / temperature)

    def labeller(self, teacher: Labeller, cnn: Labeller) -> Labeller:
        return lambda texts: self.teacher_weight * teacher(texts) + self.cnn_weight * cnn(texts)
