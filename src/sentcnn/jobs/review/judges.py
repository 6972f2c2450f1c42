"""The models that a review goes by: a quick CNN, or a head on a teacher's embeddings."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sentcnn.core.inference.predictor import Predictor
from sentcnn.core.model.task import Task
from sentcnn.core.training.dev import DevSet
from sentcnn.core.training.pipeline import BestSoFar, train_model
from sentcnn.core.training.plan import Setup
from sentcnn.core.training.splits import FOLDS, Splitter
from sentcnn.examples import DataSet, Examples
from sentcnn.teaching.labeller import (
    Labeller,
    TeacherLabellers,
    note_classes,
    teachers_task,
)
from sentcnn.teaching.names import Names
from sentcnn.teaching.teacher import Teaching


class Judge(NamedTuple):
    """With neither rows nor names, there are only features. Without rows, there is no `dev`."""

    features: Callable[[Sequence[str]], np.ndarray]  # by which texts are alike
    task: Task | None = None
    labeller: Labeller | None = None  # suggests labels for the unlabelled texts
    doubter: Labeller | None = None  # its margins say which are worth labelling
    dev: DevSet | None = None  # the labelled rows that could be held out
    dev_logits: np.ndarray = np.zeros(0)  # for those, out of fold and calibrated


def network_judge(setup: Setup, data: DataSet) -> Judge:
    validation = train_model(setup, data, BestSoFar())
    predictor = Predictor(validation.model, setup.hardware.engine)
    return Judge(
        lambda texts: predictor.features(predictor.encode(texts)),
        validation.model.task,
        predictor.logits_of,
        predictor.logits_of,
        validation.dev,
        validation.logits,
    )


def teacher_judge(setup: Setup, teaching: Teaching, rows: Examples, pool: list[str]) -> Judge:
    teacher = teaching.load_teacher(setup)
    task = teachers_task(teacher, rows, teaching.label_names, setup)
    names = Names.of(task, teaching.label_names, rows, setup.listener) if task else None
    texts = rows.texts + pool + (names.texts if names else [])
    teacher.announce(texts)
    teacher.embed(texts)
    if task is None:
        return Judge(teacher.vectors)

    labellers = TeacherLabellers(setup, task, teacher, rows.texts, names)
    plan = labellers.plan
    # Refining makes a head sure of whole clusters, and so hides those that have the wrong name.
    labeller = doubter = labellers(rows, pool, rounds=0)
    if names and pool:
        labeller = labellers(rows, pool)
        note_classes(task, pool, labeller, setup.listener)
    splits = Splitter(rows, strata=task.strata(rows.labels)).folds(FOLDS, plan.rng("split"))
    if not splits:
        return Judge(teacher.vectors, task, labeller, doubter)
    # The folds' heads are not refined on the pool, which would take most of a round's time.
    devs = [DevSet(split.dev, split.is_independent, plan) for split in splits]
    logits = np.concatenate([labellers(split.train)(split.dev.texts) for split in splits])
    dev = DevSet.concatenate(devs, plan)
    return Judge(
        teacher.vectors, task, labeller, doubter, dev, logits / dev.best_temperature(logits)
    )
