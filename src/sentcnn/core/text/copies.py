"""Finding the texts that are copies or near-copies of each other, in time linear in their length.

Two texts are near-copies if they share most of their words, in much the same order. Letter case,
punctuation and rare numbers do not count. Words that very many texts have, such as those of a
signature, count for little.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from sentcnn.core.text.packed import FIRST_WORD_ID, PADDING_ID, Packed
from sentcnn.core.text.vocabulary import Vocabulary

MIN_SIMILARITY = 0.74  # of two near-copies
MIN_LEADER_SIMILARITY = 0.65  # of the leaders of two groups that join, which stops a chain
WORD_PAIR_LENIENCE = 1.33  # one changed word changes two pairs, so fewer pairs need to match
RARE_NUMBER_TEXTS = 5  # a token with a digit that fewer texts have is taken for an identifier

# MinHash proposes the pairs of texts to compare.
_HASHES, _MIN_EQUAL_HASHES = 16, 5
_MAX_PAIRS_PER_TEXT = 3
_TOKENS_AT_ONCE = 1 << 19

has_digit = re.compile(r"\d").search


def find_copies(texts: Sequence[str]) -> np.ndarray:
    """int64 [texts]: for each text, the position of the one that leads its group of copies."""
    if not texts:
        return np.zeros(0, np.int64)
    words = _words(texts)
    fingerprints = np.concatenate([_fingerprints(part) for part in words.parts(_TOKENS_AT_ONCE)])
    _, firsts, distinct_of_text = np.unique(fingerprints, return_index=True, return_inverse=True)
    return firsts[_join_near_copies(_Similarity(words.take(firsts)))][distinct_of_text]


def are_copies_of(texts: Sequence[str], others: Sequence[str]) -> np.ndarray:
    """bool [texts]: whether each is in a group of copies with any of the `others`."""
    if not (texts and others):
        return np.zeros(len(texts), bool)
    leaders = find_copies([*texts, *others])
    return np.isin(leaders[: len(texts)], leaders[len(texts) :])


def document_frequencies(tokens: Packed, id_count: int) -> np.ndarray:
    """[id_count]: how many rows have each id."""
    frequencies = np.zeros(id_count, np.int64)
    for part in tokens.parts(_TOKENS_AT_ONCE):
        frequencies += np.bincount(_cells(part, id_count) % id_count, minlength=id_count)
    return frequencies


def _cells(rows: Packed, id_count: int) -> np.ndarray:
    """row * id_count + id, sorted, for each row's distinct ids."""
    cells = np.sort(rows.row_of_id * id_count + rows.ids)
    return cells[np.diff(cells, prepend=-1) != 0]


def _words(texts: Sequence[str]) -> Packed:
    """Each text as PADDING_ID, which marks its edge, and then the ids of the words that count."""
    vocabulary, tokens = Vocabulary.from_texts("folded", texts)
    is_rare = document_frequencies(tokens, len(vocabulary))[FIRST_WORD_ID:] < RARE_NUMBER_TEXTS
    counts = [False] * FIRST_WORD_ID + [
        word[0].isalnum() and not (rare and has_digit(word))
        for word, rare in zip(vocabulary.words, is_rare.tolist(), strict=True)
    ]
    word_counts, parts = np.array(counts), []
    for part in tokens.parts(_TOKENS_AT_ONCE):
        rows, kept = part.row_of_id, word_counts[part.ids]
        # A text with no such word, a lone code perhaps, is compared as it is.
        kept |= (np.bincount(rows[kept], minlength=part.row_count) == 0)[rows]
        words = Packed.from_lengths(part.ids[kept], np.bincount(rows[kept], None, part.row_count))
        marked = np.insert(words.ids, words.bounds[:-1], PADDING_ID)
        parts.append(Packed.from_lengths(marked, words.lengths + 1))
    return Packed.concatenate(parts)


def _word_pairs(words: Packed) -> np.ndarray:
    """uint64: a hash of each word with the next. The next row's edge also ends this row."""
    ids = words.ids.astype(np.uint64)
    hashes = (ids << np.uint64(32) | np.roll(ids, -1)) * np.uint64(0x9E3779B97F4A7C15)
    return (hashes ^ hashes >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)


def _pair_ids(words: Packed) -> Packed:
    """Each row's word pairs as ids below 2**31, and one id that all the rows share.

    That one keeps a text of one word close to the same text with a word added.
    """
    ids = (_word_pairs(words) >> np.uint64(33)).astype(np.int32)
    return Packed.from_lengths(np.insert(ids, words.bounds[:-1], 0), words.lengths + 1)


def _fingerprints(words: Packed) -> np.ndarray:
    """uint64 [rows]: equal for texts with the same words in the same order."""
    return np.add.reduceat(_word_pairs(words), words.bounds[:-1])


class _Similarity:
    """Compares distinct texts, each given by its row in `words`."""

    def __init__(self, words: Packed) -> None:
        self.words = words
        frequencies = document_frequencies(words, int(words.ids.max()) + 1)
        # A word in up to a twentieth of the texts counts fully, and one in all of them not at all.
        fractions = np.maximum(frequencies, 1) / (words.row_count + 20)
        self._weights = np.minimum(1, np.log(fractions) / np.log(1 / 20)) ** 2
        self._weights[PADDING_ID] = 1e-9

    def of(self, pairs: np.ndarray) -> np.ndarray:
        """[pairs]: the weighted Dice overlap of two texts' words; less if their order differs."""
        similarities = [np.zeros(0)]
        for left, right in self._sides(pairs):
            by_order = WORD_PAIR_LENIENCE * _dice(_pair_ids(left), _pair_ids(right), 1 << 31, None)
            by_words = _dice(left, right, len(self._weights), self._weights)
            similarities.append(np.minimum(by_words, by_order))
        return np.concatenate(similarities)

    def likely_pairs(self) -> np.ndarray:
        """[pairs, 2]: texts that are neighbours when sorted by some of their MinHash values."""
        hashes, count = self._min_hashes(), self.words.row_count
        codes, agreements = [], []
        for first in range(_HASHES):
            key = np.ascontiguousarray(np.roll(hashes, -first, axis=1)[:, :4]).view(np.uint64)
            order = np.argsort(key.ravel(), kind="stable")
            ordered = hashes[order]
            agreement = np.count_nonzero(ordered[1:] == ordered[:-1], axis=1)
            close = np.flatnonzero(agreement >= _MIN_EQUAL_HASHES)
            left, right = order[close], order[close + 1]
            codes.append(np.minimum(left, right) * count + np.maximum(left, right))
            agreements.append(agreement[close].astype(np.int8))
        distinct, firsts = np.unique(np.concatenate(codes), return_index=True)
        best = np.argsort(-np.concatenate(agreements)[firsts], kind="stable")
        return np.stack(np.divmod(distinct[best[: _MAX_PAIRS_PER_TEXT * count]], count), axis=1)

    def _min_hashes(self) -> np.ndarray:
        """uint16 [texts, hashes]. Two texts share a value as often as their words overlap."""
        rng, words = np.random.default_rng(0), self.words
        hashes = np.empty((words.row_count, _HASHES), np.uint16)
        for column in hashes.T:
            # In a race of exponential clocks, a word wins in proportion to its weight.
            times = (rng.exponential(size=len(self._weights)) / self._weights).astype(np.float32)
            winners = np.minimum.reduceat(times.take(words.ids), words.bounds[:-1])
            column[:] = winners.view(np.uint32) & 0xFFFF
        return hashes

    def _sides(self, pairs: np.ndarray) -> Iterator[tuple[Packed, Packed]]:
        """The words of the first and of the second texts, for a bounded number of pairs at once."""
        batch_of_pair = self.words.lengths[pairs].sum(axis=1).cumsum() // _TOKENS_AT_ONCE
        for batch in np.split(pairs, 1 + np.flatnonzero(np.diff(batch_of_pair))):
            yield self.words.take(batch[:, 0]), self.words.take(batch[:, 1])


def _dice(left: Packed, right: Packed, id_count: int, weights: np.ndarray | None) -> np.ndarray:
    """[rows]: twice the weight of the ids that both sides have, over the weight of each side's."""
    cells = np.sort(
        np.concatenate([_cells(left, id_count), _cells(right, id_count)]), kind="stable"
    )
    rows, ids = np.divmod(cells, id_count)
    masses = np.ones(len(ids)) if weights is None else weights[ids]
    is_shared = np.diff(cells, prepend=-1) == 0
    return 2 * np.bincount(rows, masses * is_shared) / np.bincount(rows, masses)


def _join_near_copies(similarity: _Similarity) -> np.ndarray:
    """Each text's leader. Groups join along the closest pairs first, if their leaders are alike."""
    leaders = np.arange(similarity.words.row_count)
    pairs = similarity.likely_pairs()
    closeness = similarity.of(pairs)
    order = np.argsort(-closeness, kind="stable")
    pairs = pairs[order[closeness[order] >= MIN_SIMILARITY]]
    while len(pairs):
        # In one round a leader takes in other groups or is taken in, never both.
        new_leaders, takers = np.arange(len(leaders)), set[int]()
        for taker, taken in pairs.tolist():
            if taken in takers:
                taker, taken = taken, taker
            if taken not in takers and new_leaders[taker] == taker and new_leaders[taken] == taken:
                new_leaders[taken] = taker
                takers.add(taker)
        leaders, pairs = new_leaders[leaders], new_leaders[pairs]
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        pairs = pairs[similarity.of(pairs) >= MIN_LEADER_SIMILARITY]
    return leaders
