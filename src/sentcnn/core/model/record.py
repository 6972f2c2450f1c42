"""The record of the run that made a model."""

from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self


@dataclass(frozen=True)
class HeldOutScores:
    """How a model does on dev or test rows. What was not measured is None.

    The accuracy and the F1s of a single-label model are those of its likeliest labels. Coverage,
    precision and the weakest labels are those of the answers that pass its thresholds. An answer
    of a catch-all class is no part of the precision, since nobody acts on it.
    """

    examples: int = 0
    majority: float | None = None  # the accuracy of always giving the commonest answer
    accuracy: float | None = None
    agreement: float | None = None  # in place of the accuracy or Spearman, on a model's labels
    macro_f1: float | None = None
    micro_f1: float | None = None
    spearman: float | None = None
    mae: float | None = None  # the mean absolute error of a model of scores
    baseline_mae: float | None = None  # that of always giving the median
    coverage: float | None = None
    precision: float | None = None
    answers: int = 0  # that the precision counts
    weakest_labels: list[dict[str, Any]] | None = None  # each a label, its precision and recall
    missed_labels: list[str] | None = None  # the rare ones that most of their rows do not get
    no_class: int = 0  # rows that have a label, and none of the model's
    accuracy_in_classes: float | None = None  # on the other rows
    unreadable: int = 0  # rows that get no answer because the model cannot read them

    @property
    def share_right(self) -> float | None:
        """The accuracy or the agreement, whichever was measured."""
        return self.accuracy if self.agreement is None else self.agreement

    def as_agreement(self) -> Self:
        """For labels that a model gave. Nothing is left that could pass for being right."""
        names = "accuracy", "accuracy_in_classes", "macro_f1", "micro_f1", "precision"
        unknown: dict[str, Any] = dict.fromkeys((*names, "spearman", "mae", "baseline_mae"))
        agreement = self.spearman if self.share_right is None else self.share_right
        return replace(self, agreement=agreement, **unknown)

    def meets(self, precision_target: float) -> bool | None:
        """None without a target, or without answers that could be checked."""
        if not precision_target or self.coverage is None or self.agreement is not None:
            return None
        return (self.precision or 0) >= precision_target

    def to_json(self, part: str) -> dict[str, Any]:
        return {f"{part}_{name}": value for name, value in asdict(self).items()}


@dataclass(frozen=True)
class TeacherRecord:
    """A teacher's part in a model. docs/teacher.md explains each field."""

    name: str
    share: float = 0.0
    texts: int = 0
    dev_accuracy: float | None = None
    dev_accuracy_without: float | None = None
    agreement: float | None = None
    dev_spearman: float | None = None
    dev_spearman_without: float | None = None
    test_accuracy: float | None = None
    test_spearman: float | None = None


@dataclass(frozen=True)
class RunRecord:
    """What happened in training. docs/training.md explains each field."""

    engine: str
    examples: int
    epochs: list[dict[str, Any]]
    best_epoch: int
    measure: str
    refitted: bool = False
    folds: int | None = None
    dev: HeldOutScores = field(default_factory=HeldOutScores)
    teacher: TeacherRecord | None = None

    def to_json(self) -> dict[str, Any]:
        record = asdict(self)
        del record["dev"]
        return record | self.dev.to_json("dev")

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        """The reverse of `to_json`. A field that an earlier release lacked gets its default."""

        def stored(kind: Any, prefix: str = "") -> dict[str, Any]:
            names = (each.name for each in fields(kind))
            return {name: record[prefix + name] for name in names if prefix + name in record}

        dev = HeldOutScores(**stored(HeldOutScores, "dev_"))
        teacher = record.get("teacher") and TeacherRecord(**record["teacher"])
        nested: dict[str, Any] = {"dev": dev, "teacher": teacher}
        return cls(**stored(cls) | nested)
