"""Shuffled, stratified splits into training and dev rows, which keep each group on one side.

A group is a text with its copies, or the rows that the user gave one name. A model that had seen
part of a group would find the rest too easy. But texts whose label follows from a code are not
copies for sharing it: new texts will have the same codes.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sentcnn.core.model.model import hash_texts
from sentcnn.core.text.codes import find_codes
from sentcnn.core.text.copies import find_copies, has_digit
from sentcnn.examples import Examples

FOLDS = 5
MAX_DEV_ROWS = 10_000  # more would slow each epoch's check and hardly sharpen it
MAX_JOINED_FRACTION = 0.1  # of the rows, in named groups that are joined for sharing a text
LONG_LINE = 500  # characters; a longer text with no copy is not searched for codes


class Split(NamedTuple):
    train: Examples
    dev: Examples
    train_groups: np.ndarray  # int64 [training rows], in which copies with a code are together too
    train_hashes: np.ndarray  # int32 [training rows]: of their texts
    # bool [dev rows]: one row for each text with its copies, if training has none of them
    is_independent: np.ndarray
    codes: frozenset[str]  # the numbers that decide labels


class Splitter:
    """Makes the splits of some rows. Each group is numbered by its first row."""

    def __init__(
        self,
        rows: Examples,
        is_learnt: np.ndarray | None = None,
        copies: np.ndarray | None = None,
        strata: Sequence[tuple[str, ...]] | None = None,
    ) -> None:
        """`is_learnt` marks the rows that an initial model knows. Their groups are never dev.

        `copies` has a number for each row, equal for copies. By default they are searched for.
        `strata` take the place of the rows' labels, if those are not classes.
        """
        self._rows = rows
        self._hashes = hash_texts(rows.texts)
        self._classes = strata or rows.labels
        copies = _first_rows(find_copies(rows.texts) if copies is None else copies)
        self._copies, self._codes = _part_coded_rows(copies, rows.texts, self._classes)
        self._groups = _join_groups(self._copies, rows.groups)
        self._whole_groups = _join_groups(copies, rows.groups) if self._codes else self._groups
        self._sizes = np.bincount(self._groups, minlength=len(rows))
        self._is_scored = np.isin(np.arange(len(rows)), rows.rows_to_score())
        self._may_be_dev = np.isin(np.arange(len(rows)), self._groups[self._is_scored])  # by group
        # Where a person checked only some rows, more of those are held out, for as large a dev set.
        self.scored_share = float(self._sizes[self._may_be_dev].sum() / max(1, len(rows)))
        if is_learnt is not None:
            self._may_be_dev[self._groups[is_learnt]] = False

    def all_rows(self) -> Split:
        """A split with no dev rows."""
        rows, none = self._rows, np.zeros(0, bool)
        return Split(rows, rows.take([]), self._whole_groups, self._hashes, none, self._codes)

    def with_dev(self, dev: Examples) -> Split:
        """All the rows for training, beside the user's own `dev` rows."""
        texts, labels = [*self._rows.texts, *dev.texts], [*self._rows.labels, *dev.labels]
        copies, _ = _part_coded_rows(find_copies(texts), texts, labels)
        is_first = copies == np.arange(len(copies))
        return self.all_rows()._replace(dev=dev, is_independent=is_first[len(self._rows) :])

    def hold_out(self, fraction: float, rng: np.random.Generator) -> Split:
        """Hold out about `fraction` of each class that has two groups or more."""
        if not fraction:
            return self.all_rows()
        fraction = min(fraction, MAX_DEV_ROWS / len(self._rows)) / self.scored_share
        held_out: list[int] = []
        for groups in self._strata(rng):
            eligible = groups[self._may_be_dev[groups]]
            sizes = self._sizes[eligible]
            room, chosen = max(1, round(fraction * sizes.sum())), []
            for group, size in zip(eligible.tolist(), sizes.tolist(), strict=True):
                if size <= room:
                    chosen.append(group)
                    room -= size
            smallest = eligible[np.argsort(sizes, kind="stable")[:1]].tolist()
            held_out += (chosen or smallest)[: len(groups) - 1]
        return self._split(np.isin(self._groups, held_out))

    def folds(
        self, count: int, rng: np.random.Generator, *, every_row: bool = False
    ) -> list[Split]:
        """Up to `count` splits, whose dev rows are in turn all the rows that can be scored fairly.

        A class of one group is always trained on, unless `every_row` is to be scored.
        """
        strata = [each for each in self._strata(rng) if every_row or len(each) > 1]
        by_size = [each[np.argsort(-self._sizes[each], kind="stable")] for each in strata]
        groups = np.concatenate([np.zeros(0, np.int64), *by_size])
        groups = groups[self._may_be_dev[groups]]
        fold_of_group = np.full(len(self._rows), -1)
        fold_of_group[groups] = np.arange(len(groups)) % count
        splits = [self._split(fold_of_group[self._groups] == fold) for fold in range(count)]
        return [split for split in splits if split.dev and split.train]

    def _strata(self, rng: np.random.Generator) -> list[np.ndarray]:
        """The shuffled groups of each class. A multi-label row goes with its first label.

        Named groups with several classes are a stratum of their own.
        """
        labels, groups = self._classes, self._groups.tolist()
        stratum = {group: labels[group][:1] for group in groups}
        for row, name in enumerate(self._rows.groups):
            if name and labels[row][:1] != labels[groups[row]][:1]:
                stratum[groups[row]] = ("", "mixed")
        members = defaultdict(list)
        for group, key in stratum.items():
            members[key].append(group)
        return [rng.permutation(members[key]) for key in sorted(members)]

    def _split(self, is_held_out: np.ndarray) -> Split:
        """A held-out row that has a copy in another group on the training side is not scored."""
        train = np.flatnonzero(~is_held_out)
        held_out = np.flatnonzero(is_held_out & self._is_scored)
        dev = held_out[~np.isin(self._copies[held_out], self._copies[train])]
        is_independent = _first_rows(self._copies[dev]) == np.arange(len(dev))
        rows, groups, hashes = self._rows, self._whole_groups[train], self._hashes[train]
        return Split(rows.take(train), rows.take(dev), groups, hashes, is_independent, self._codes)


def _part_coded_rows(
    copies: np.ndarray, texts: Sequence[str], labels: Sequence[tuple[str, ...]]
) -> tuple[np.ndarray, frozenset[str]]:
    """Each row's first copy, where a text with a code has only exact copies; and the codes."""
    is_short = np.array([len(text) < LONG_LINE for text in texts], bool)
    may_be_template = (np.bincount(copies)[copies] > 1) | is_short
    rows = [row for row in np.flatnonzero(may_be_template).tolist() if has_digit(texts[row])]
    codes = find_codes([texts[row] for row in rows], [labels[row] for row in rows])
    copies, firsts = copies.copy(), dict[tuple[int, str], int]()
    for row in (rows[at] for at in codes):
        copies[row] = firsts.setdefault((copies[row], texts[row]), len(texts) + row)
    return _first_rows(copies), frozenset(codes.values())


def _first_rows(keys: np.ndarray) -> np.ndarray:
    """int64 [rows]: for each row, the first one with an equal key."""
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[inverse]


def _join_groups(copies: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Each row's group, from the names of the groups and the first row of each text's copies.

    Groups that share a text are joined, but only up to a size: if many customers have written
    "thanks", they must not become one group.
    """
    if not names:
        return copies
    first_row: dict[str, int] = {}
    parents = [first_row.setdefault(name, row) if name else row for row, name in enumerate(names)]
    sizes = np.bincount(parents, minlength=len(parents)).tolist()

    def root(row: int) -> int:
        while parents[row] != row:
            parents[row] = parents[parents[row]]
            row = parents[row]
        return row

    for row, first_copy in enumerate(copies.tolist()):
        kept, joined = sorted((root(row), root(first_copy)))
        is_small = sizes[kept] + sizes[joined] <= MAX_JOINED_FRACTION * len(names)
        if kept != joined and (is_small or not names[row]):
            parents[joined] = kept
            sizes[kept] += sizes[joined]
    return np.array([root(row) for row in range(len(names))])
