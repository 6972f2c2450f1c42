"""What a labeller is asked, and what it answers."""

import hashlib
import json
from dataclasses import astuple, dataclass
from typing import NamedTuple

from sentcnn.errors import SentCNNError
from sentcnn.files.labels import SCORE


@dataclass(frozen=True)
class Policy:
    names: dict[str, str]  # each with its description, which may be empty
    instructions: str = ""
    multi_label: bool = False

    def __post_init__(self) -> None:
        if len(self.names) < 2 and not self.multi_label:
            raise SentCNNError("--labels names one class. Add another, or pass --multi-label.")
        if self.is_rubric and not (self.instructions or any(self.names.values())):
            raise SentCNNError(
                "the numbers in --labels do not say what they mean. "
                "Put a tab and a description after each."
            )

    @property
    def is_rubric(self) -> bool:
        return not self.multi_label and all(map(SCORE.fullmatch, self.names))

    def signature(self, model: str) -> str:
        """The value of `labelled_by`. Users' files resume by it, so it must not change."""
        digest = hashlib.sha256(json.dumps(astuple(self), sort_keys=True).encode())
        return f"{model.strip().rstrip('/')} {digest.hexdigest()[:8]}"


class Answer(NamedTuple):
    label: str | list[str] | None
    fault: str = ""  # why there is no label, in words that follow a count


class Unanswered(SentCNNError):
    """One text could not be asked about. Others may fare better, and so may a later run."""
