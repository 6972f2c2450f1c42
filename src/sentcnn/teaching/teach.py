"""The way in to training with a teacher. Importing this loads no transformer library."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral

from sentcnn.errors import SentCNNError, import_extra
from sentcnn.model.model import Model
from sentcnn.reading.examples import Examples
from sentcnn.resources.interface import Vectors
from sentcnn.system.listener import Listener
from sentcnn.teaching.texts import excluding, sample
from sentcnn.training.job import Job

DEFAULT_TEACHER_TEXTS = 100_000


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

    @property
    def limit(self) -> int:
        return int(self.teacher_texts or DEFAULT_TEACHER_TEXTS)

    def sampled(self) -> "Teaching":
        """With as much of `unlabelled` as can be used, in a tuple that can be read again."""
        return replace(self, unlabelled=tuple(sample(excluding(self.unlabelled, ()), self.limit)))

    def without(self, texts: Iterable[str]) -> "Teaching":
        """Sampled, and with none of `texts` among the unlabelled ones: for dev or test texts."""
        return replace(self, unlabelled=excluding(self.unlabelled, texts)).sampled()


def teacher_vectors(teaching: Teaching, listener: Listener) -> Vectors:
    """Word vectors from the teacher's input embeddings."""
    import_extra("sentence_transformers", "teacher")
    from sentcnn.teaching.vectors import input_vectors

    return input_vectors(teaching.teacher, listener)


def teach(job: Job, teaching: Teaching, examples: Examples | None, dev: Examples | None) -> Model:
    """Train a CNN on a teacher's answers. Without `examples`, the teacher must be a classifier.

    The model's `training["teacher"]` has the teacher's `name`, its `dev_accuracy`, its `share` in
    the targets, the number of `texts` that it labelled, and the `dev_accuracy_without` a teacher.
    Without `examples` it has the `agreement` of teacher and student on held-out texts.
    """
    import_extra("sentence_transformers", "teacher")
    import torch

    from sentcnn.teaching.distil import distil
    from sentcnn.teaching.imitate import imitate
    from sentcnn.teaching.teacher import Teacher

    torch.set_num_threads(job.hardware.threads)
    teacher = Teacher(teaching.teacher, teaching.device, job.listener)
    taken = (examples.texts if examples else []) + (dev.texts if dev else [])
    pool = list(teaching.without(taken).unlabelled)
    if examples:
        return distil(job, teacher, examples, dev, pool, teaching.limit)
    return imitate(job, teacher, dev, pool, teaching.limit)
