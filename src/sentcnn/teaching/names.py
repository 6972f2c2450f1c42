"""What the names of the classes tell a teacher."""

from typing import NamedTuple

import regex

from sentcnn.core.model.task import Task, in_words
from sentcnn.errors import SentCNNError
from sentcnn.examples import Examples
from sentcnn.system.listener import Listener, format_names

# A name such as `0`, `B`, `LABEL_3` or `topic 12`, once it is in words
_PLACEHOLDER = regex.compile(
    r"((label|class|category|cat|cluster|group|topic|type|intent|tag)\b ?)?([a-z]\b)?[\P{L}]*"
)


class Names(NamedTuple):
    """A text for the teacher to read for each label, in order; "" where the name says nothing."""

    meanings: list[str]

    @classmethod
    def of(
        cls, task: Task, described: dict[str, str], rows: Examples, listener: Listener
    ) -> "Names | None":
        """None if there are no names, or if none says anything, so that the rows alone teach.

        A label of the `rows` that is not among the `described` is read by its own name.
        """
        if not described:
            return None
        if unlisted := [label for label in task.labels if label not in described]:
            listener.warning(
                f"The rows have labels that --labels lacks, which become classes too: "
                f"{format_names(unlisted)}"
            )
        meanings = {label: _meaning(label, described.get(label, "")) for label in task.labels}
        # `queue 1` and `queue 2` differ in nothing that a text could be like.
        stems = {label: regex.sub(r" (\d+|[a-z])$", "", text) for label, text in meanings.items()}
        says_something = [bool(text) for text in meanings.values()]
        if len(set(stems.values())) == 1 or task.is_catch_all[says_something].all():
            meanings = dict.fromkeys(meanings, "")

        with_rows = {label for row in set(rows.labels) for label in row}
        if unknown := [each for each in task.labels if not (meanings[each] or each in with_rows)]:
            raise SentCNNError(
                f"these names say nothing of their classes, which have no labelled rows: "
                f"{format_names(unknown)}. In --labels, put a tab and a description after each."
            )
        if not any(meanings.values()):
            listener.notice("The names in --labels say nothing, so only the rows teach.")
            return None
        return cls(list(meanings.values()))

    @property
    def texts(self) -> list[str]:
        return list(filter(None, self.meanings))


def _meaning(name: str, description: str) -> str:
    words = "" if _PLACEHOLDER.fullmatch(in_words(name)) else in_words(name)
    return ": ".join(filter(None, (words, description)))
