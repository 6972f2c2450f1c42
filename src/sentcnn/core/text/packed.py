"""Rows of ids, end to end with no padding: the tokens of sentences, or the labels of examples."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sentcnn.core import native

# Both have a zero vector. An unknown token counts towards a sentence's length; padding does not.
PADDING_ID, UNKNOWN_ID = 0, 1
FIRST_WORD_ID = 2


class Packed(NamedTuple):
    """Row b is `ids[bounds[b] : bounds[b + 1]]`."""

    ids: np.ndarray  # int32 [all ids]
    bounds: np.ndarray  # int64 [B + 1]

    @classmethod
    def from_lengths(cls, ids: np.ndarray, lengths: np.ndarray | Sequence[int]) -> "Packed":
        bounds = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=bounds[1:])
        return cls(ids, bounds)

    @classmethod
    def concatenate(cls, parts: Sequence["Packed"]) -> "Packed":
        ids = np.concatenate([part.ids for part in parts])
        return cls.from_lengths(ids, np.concatenate([part.lengths for part in parts]))

    @property
    def row_count(self) -> int:
        return len(self.bounds) - 1

    @property
    def lengths(self) -> np.ndarray:
        return self.bounds[1:] - self.bounds[:-1]

    @property
    def row_of_id(self) -> np.ndarray:
        """For each entry of `ids`, the row that it is in."""
        return np.repeat(np.arange(self.row_count), self.lengths)

    def row(self, row: int) -> list[int]:
        return self.ids[self.bounds[row] : self.bounds[row + 1]].tolist()

    def positions(self, rows: np.ndarray) -> "Packed":
        """The chosen rows, with each id's position in `ids` in place of the id."""
        return _runs(self.bounds[rows], self.bounds[rows + 1] - self.bounds[rows])

    def take(self, rows: np.ndarray) -> "Packed":
        """A copy of the rows with these numbers."""
        return self.gather(self.bounds[rows], self.bounds[rows + 1] - self.bounds[rows])

    def gather(self, starts: np.ndarray, lengths: np.ndarray) -> "Packed":
        """A row for each run of `ids` with one of these `starts` and `lengths`."""
        if native.BUILT and self.ids.dtype == np.int32:
            runs = Packed.from_lengths(np.empty(lengths.sum(), np.int32), lengths)
            native.kernels.gather(np.ascontiguousarray(self.ids), *runs, starts.astype(np.int64))
            return runs
        positions, bounds = _runs(starts, lengths)
        return Packed(self.ids[positions], bounds)

    def span(self, start: int, stop: int) -> "Packed":
        """Rows `start` to `stop` - 1, as a view of these ids."""
        bounds = self.bounds[start : stop + 1]
        return Packed(self.ids[bounds[0] : bounds[-1]], bounds - bounds[0])

    def parts(self, size: int, row_cost: int = 8) -> Iterator["Packed"]:
        """Split the rows, in order, into batches of at most `size` ids. A longer row is alone.

        Each row counts as `row_cost` more ids, because its results take memory too.
        """
        if len(self.ids) + row_cost * self.row_count <= size:
            yield self
            return
        costs = self.bounds + row_cost * np.arange(len(self.bounds))
        start = 0
        while start < self.row_count:
            stop = max(start + 1, int(np.searchsorted(costs, costs[start] + size, "right")) - 1)
            yield self.span(start, stop)
            start = stop

    def distinct(self) -> tuple[np.ndarray, "Packed"]:
        """The distinct ids [U], sorted, and these rows as positions in that list."""
        ids, positions = np.unique(self.ids, return_inverse=True)
        return ids, Packed(positions.astype(np.int32), self.bounds)

    def padded(self) -> np.ndarray:
        """int64 [B, longest], filled up with PADDING_ID on the right."""
        present = np.arange(self.lengths.max(initial=1)) < self.lengths[:, None]
        ids = np.full(present.shape, PADDING_ID, np.int64)
        ids[present] = self.ids
        return ids


def _runs(starts: np.ndarray, lengths: np.ndarray) -> Packed:
    """Rows of consecutive numbers."""
    bounds = np.zeros(len(starts) + 1, np.int64)
    np.cumsum(lengths, out=bounds[1:])
    return Packed(np.repeat(starts - bounds[:-1], lengths) + np.arange(bounds[-1]), bounds)
