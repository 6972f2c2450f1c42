"""Putting many lines of output together at once, with no Python for each line.

A column of N pieces of text is uint8 [width, N]: each piece's UTF-8, filled up with GAP.
"""

from collections.abc import Sequence

import numpy as np

GAP = np.uint8(0xFF)  # a byte that UTF-8 never uses


def strings(texts: Sequence[str]) -> np.ndarray:
    encoded = [text.encode(errors="replace") for text in texts]
    width = max(map(len, encoded))
    filled = b"".join(text.ljust(width, GAP.tobytes()) for text in encoded)
    return np.frombuffer(filled, np.uint8).reshape(len(texts), width).T.copy()


def constant(text: str) -> np.ndarray:
    """One piece, which `mask` and `join` repeat as often as they need."""
    return np.frombuffer(text.encode(), np.uint8)[:, None]


def mask(where: np.ndarray, column: np.ndarray) -> np.ndarray:
    """`column`, with its pieces emptied except `where` (bool [N])."""
    return column | (~where * GAP)


def integers(values: np.ndarray) -> np.ndarray:
    """Whole numbers from 0."""
    column = _digits(values, len(str(int(values.max()))))
    for place in range(len(column) - 1):
        column[place] = mask(values >= 10 ** (len(column) - 1 - place), column[place])
    return column


def decimals(probabilities: np.ndarray, places: int, trim_zeros: bool = False) -> np.ndarray:
    """float32 from 0 to 1, rounded as `format` does. `trim_zeros` leaves at least one decimal."""
    scaled = np.rint(probabilities.astype(np.float64) * 10**places)  # the product is exact
    column = _digits(scaled, 1 + places)
    if trim_zeros:
        needed = np.zeros(len(scaled), bool)
        for place in range(places, 1, -1):
            needed |= column[place] != ord("0")
            column[place] = mask(needed, column[place])
    return stack([column[:1], constant("."), column[1:]])


def numbers(values: np.ndarray, places: int) -> np.ndarray:
    """float64 of either sign, which are already rounded to `places`."""
    fractions, wholes = np.modf(np.abs(values))
    digits = _digits(np.rint(fractions * 10.0**places), places)
    return stack([mask(values < 0, constant("-")), integers(wholes), constant("."), digits])


def stack(columns: Sequence[np.ndarray]) -> np.ndarray:
    """One column, whose pieces are those of `columns` side by side."""
    count = max(column.shape[1] for column in columns)
    stacked = np.empty((sum(map(len, columns)), count), np.uint8)
    start = 0
    for column in columns:
        stacked[start : start + len(column)] = column
        start += len(column)
    return stacked


def join(columns: Sequence[np.ndarray]) -> bytes:
    """Each column's first piece, then each one's second, and so on."""
    return stack(columns).T.tobytes().translate(None, GAP.tobytes())


def _digits(values: np.ndarray, width: int) -> np.ndarray:
    column = np.empty((width, len(values)), np.uint8)
    rest: np.ndarray = values.astype(np.uint32 if width < 10 else np.uint64)
    for place in reversed(range(width)):
        tens = rest // 10
        column[place] = rest - 10 * tens + ord("0")
        rest = tens
    return column
