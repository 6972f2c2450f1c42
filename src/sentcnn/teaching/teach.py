"""The way in to training with a teacher. Importing this loads no transformer library."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain
from numbers import Integral
from typing import TYPE_CHECKING

from sentcnn.errors import SentCNNError, import_extra
from sentcnn.model.model import Model
from sentcnn.reading.examples import DataSet, Examples
from sentcnn.resources.interface import Vectors
from sentcnn.settings import DEFAULT_TEACHER_TEXTS
from sentcnn.system.listener import QUIET, Listener
from sentcnn.teaching.folder import EXAMPLE, find_folder, fingerprint
from sentcnn.teaching.texts import TeacherTexts, excluding, sample
from sentcnn.training.job import Job

if TYPE_CHECKING:
    from sentcnn.teaching.teacher import Teacher


@dataclass(frozen=True)
class Teaching:
    """What the user asks of a teacher."""

    teacher: str  # a folder, or a name on the Hugging Face hub
    unlabelled: Iterable[str] = ()  # of any size; it is read once
    teacher_texts: int | None = None  # the most texts that the teacher labels
    device: str = "cpu"

    def __post_init__(self) -> None:
        count = self.teacher_texts
        if count is not None and not (isinstance(count, Integral) and count >= 1):
            raise SentCNNError(f"teacher_texts must be a whole number of 1 or more, not {count!r}")

    @classmethod
    def asked_for(
        cls,
        teacher: str | os.PathLike[str] | None,
        unlabelled: Iterable[str] | None,
        teacher_texts: int | None,
        device: str = "cpu",
    ) -> "Teaching | None":
        """None without a `teacher`, in which case the rest must not be given either."""
        if teacher is not None:
            texts = () if unlabelled is None else unlabelled
            return cls(os.fspath(teacher), texts, teacher_texts, device)
        if unlabelled is not None or teacher_texts is not None:
            raise SentCNNError(
                "--unlabelled and --teacher-texts need a teacher to label the texts. "
                f"Add one, such as --teacher {EXAMPLE}"
            )
        return None

    @property
    def limit(self) -> int:
        return int(self.teacher_texts or DEFAULT_TEACHER_TEXTS)

    def without(self, texts: Iterable[str]) -> "Teaching":
        """With as much of `unlabelled` as can be used, in a tuple, and with none of `texts`."""
        usable = sample(excluding(self.unlabelled, texts), self.limit)
        return replace(self, unlabelled=tuple(usable))

    def for_data(self, data: DataSet) -> "Teaching":
        """With the rows of `data` that have no label, and none of the texts that have one."""
        unlabelled = chain(self.unlabelled, (row.text for row in data.unlabelled))
        labelled = (part.texts for part in (data.train, data.dev, data.test) if part)
        return replace(self, unlabelled=unlabelled).without(chain.from_iterable(labelled))

    def fingerprint(self) -> list[object]:
        """All that a result depends on. The name decides the prefix of the teacher's texts."""
        contents = fingerprint(find_folder(self.teacher, QUIET))
        return [self.teacher, contents, self.limit, list(self.unlabelled)]


def teacher_vectors(teaching: Teaching, listener: Listener) -> Vectors:
    """Word vectors from the teacher's input embeddings."""
    import_extra("sentence_transformers", "teacher")
    from sentcnn.teaching.vectors import input_vectors

    return input_vectors(teaching.teacher, listener)


def teach(job: Job, teaching: Teaching, examples: Examples, dev: Examples | None) -> Model:
    """Train a CNN on a teacher's answers. Without `examples`, the teacher must be a classifier.

    `teaching` comes from `for_data`. docs/teacher.md describes the model's `training["teacher"]`.
    """
    teacher = _load_teacher(job, teaching)
    from sentcnn.teaching.distil import distil
    from sentcnn.teaching.imitate import imitate

    if job.settings.recipe == "default":  # the linear term makes up for much of a student's loss
        job = job.with_defaults(ngrams=True)
    pool = list(teaching.unlabelled)
    if examples:
        return distil(job, teacher, examples, dev, pool, teaching.limit)
    return imitate(job, teacher, dev, pool, teaching.limit)


def label_ahead(job: Job, teaching: Teaching, examples: Examples) -> None:
    """Fill the teacher's cache once for several runs on parts of `examples`."""
    teacher = _load_teacher(job, teaching)
    texts = TeacherTexts.choose(examples.texts, list(teaching.unlabelled), teaching.limit).all
    teacher.announce(texts)
    teacher.embed(texts)


def _load_teacher(job: Job, teaching: Teaching) -> "Teacher":
    import_extra("sentence_transformers", "teacher")
    import torch

    from sentcnn.teaching.teacher import Teacher

    torch.set_num_threads(job.hardware.threads)
    return Teacher(teaching.teacher, teaching.device, job.listener)
