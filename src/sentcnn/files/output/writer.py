"""What each format's writer is given, and how it names the fields that it adds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from sentcnn.errors import SentCNNError
from sentcnn.files.batches import Batch, Records
from sentcnn.files.source import Source

COUNT_FIELDS = ("tokens", "known_tokens", "repaired_tokens")
TYPED_PLACES = 6  # of a probability in JSON and Parquet


class Fields(NamedTuple):
    """What is added to each record."""

    labels: list[str]  # the model's, and last the empty one of an answer under its threshold
    score_places: int  # the decimal places of a score, or 0 if the answer is labels
    multi_label: bool
    top_k: int | None
    explain: bool
    name: str | None  # from --field

    @property
    def gives_score(self) -> bool:
        return self.score_places > 0

    @property
    def max_candidates(self) -> int:
        """The most labels that one answer has."""
        classes = len(self.labels) - 1
        return min(self.top_k or (classes if self.multi_label else 1), classes)

    def typed(self, counts: Sequence[str] = ()) -> list[str]:
        """Their usual names in JSON and Parquet, which can hold lists and objects."""
        lists = ["labels"] if self.multi_label or self.top_k else []
        answer = ["score"] if self.gives_score else ["label", "probability", *lists, *counts]
        return [*answer, "explanation"] if self.explain else answer


class Answers(NamedTuple):
    """The answers for B records. Each has one or more of N candidate labels, likeliest first.

    A score is its record's only candidate, in the place of a probability. The last three are empty
    unless the writer adds such fields.
    """

    bounds: np.ndarray  # [B + 1]: the candidates of record b are bounds[b] to bounds[b + 1] - 1
    rows: np.ndarray  # [N]: the record that each candidate belongs to
    labels: np.ndarray  # [N]: an index into `Fields.labels`
    values: np.ndarray  # [N]: probabilities in float32, or scores as they are written
    given: np.ndarray  # bool [N]: whether the candidate reaches its threshold
    is_blank: np.ndarray  # bool [B]: whether the text is only white space, or gets no score
    token_counts: Sequence[np.ndarray] = ()  # [B] for each of COUNT_FIELDS
    phrases: Sequence[str] = ()  # [B]: each explanation, as a cell that is safe to show
    explanations: Sequence[dict[str, Any]] = ()  # [B]: each one in full

    @property
    def is_first(self) -> np.ndarray:
        """bool [N]: whether a candidate is the first of its record."""
        return np.append(True, self.rows[1:] != self.rows[:-1])

    @property
    def is_last(self) -> np.ndarray:
        return np.append(self.rows[1:] != self.rows[:-1], True)


class InputFile(NamedTuple):
    """The file whose records are written back."""

    source: Source
    names: list[str]  # of its columns
    avoided: Collection[str]  # by the added fields. All the shards of a folder avoid the same.
    records: Records | None = None  # None for plain lines
    header_record: bytes = b""  # as it came


class Writer(ABC):
    """Turns one file's records and their answers into output. Threads may share it."""

    header = footer = b""
    separator = b""  # between the outputs of two batches

    def __init__(self, fields: Fields, file: InputFile, added: Sequence[str]) -> None:
        """`added` are the usual names of the fields. `names` gives the name that each one gets."""
        self.fields, self.file = fields, file
        avoided = self._comparable(file.avoided)
        self.names = {field: _name_of(field, fields.name, avoided) for field in added}
        self._check_is_free(file.names)

    def check(self, batch: Batch) -> None:  # noqa: B027 (most formats have fixed columns)
        """Refuse records that have the name of an added field."""

    @abstractmethod
    def format(self, batch: Any, answers: Answers) -> Any:
        """The output for the records of `batch`, of which there is at least one."""

    def pack(self, file: Any, output: Any) -> Any:
        """Any thread's share of writing an output of `format` to a `NewFile`."""
        return file.pack(output)

    @contextmanager
    def writing(self, file: Any) -> Iterator[Callable[[Any], None]]:
        """Give a function that takes the results of `pack` in order, and writes them."""
        separator = b""

        def write(packed: bytes) -> None:
            nonlocal separator
            file.write(separator)
            file.write_packed(packed)
            separator = self.separator

        file.write(self.header)
        yield write
        file.write(self.footer)

    def _check_is_free(self, own_names: Collection[str]) -> None:
        if both := self._comparable(own_names) & self._comparable(self.names.values()):
            raise SentCNNError(
                f"{self.file.source.name} already has a column {min(both)!r}. "
                "Give the answer another name with --field."
            )

    def _comparable(self, names: Collection[str]) -> set[str]:
        return {name.strip().lower() for name in names}  # as spreadsheets and SQL compare them


def interleave(*columns: Sequence[bytes | memoryview]) -> bytes:
    return b"".join(chain.from_iterable(zip(*columns, strict=True)))


def split_lines(data: bytes) -> list[bytes]:
    return data.split(b"\n")[:-1]


def _name_of(field: str, chosen: str | None, avoided: Collection[str]) -> str:
    """A field's name by `--field`, or else with as many prefixes as it needs to be free."""
    if chosen:
        return chosen if field in ("label", "score") else f"{chosen}_{field}"
    while field in avoided:
        field = f"predicted_{field}"
    return field
