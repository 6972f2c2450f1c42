"""Parsing lines of decimal numbers quickly, to exactly the values that `float` gives."""

import numpy as np
from numpy.typing import NDArray

MOST_DIGITS = 15  # float64 holds such an integer exactly, so one division rounds correctly
POWERS_OF_TEN = np.array([10**power for power in range(MOST_DIGITS + 1)], np.float64)
SPACE, POINT, MINUS, ZERO = b" .-0"


def parse_rows(lines: list[bytes], size: int) -> NDArray[np.float32]:
    """[lines, size] from lines of `size` numbers with one space between them, or a ValueError."""
    if not all(lines):  # loadtxt would skip such a line
        raise ValueError("a row has no numbers")
    rows = np.empty((len(lines), size), np.float32)
    plain = [at for at, line in enumerate(lines) if b"e" not in line and line.count(b".") == size]
    try:
        rows[plain] = _parse_as_integers([lines[at] for at in plain], size)
    except ValueError:
        plain = []
    if others := sorted(set(range(len(lines))).difference(plain)):
        rows[others] = _load([lines[at] for at in others], size, np.float32)
    return rows


def _parse_as_integers(lines: list[bytes], size: int) -> NDArray[np.float64]:
    """Reads -0.125 as -125 / 1000, because NumPy parses integers four times as fast.

    Raises ValueError unless every number is short and has one point, with a digit after it.
    """
    text = np.frombuffer(b" ".join([b"", *lines, b""]), np.uint8)
    spaces, points = np.flatnonzero(text == SPACE), np.flatnonzero(text == POINT)
    starts, ends = spaces[:-1] + 1, spaces[1:]
    if not (
        0 < len(points) == len(starts)
        and ((starts <= points) & (points < ends) & (ends - starts <= MOST_DIGITS + 1)).all()
        and (text[points + 1] - ZERO < 10).all()
        and (text[ends - 1] - ZERO < 10).all()
    ):
        raise ValueError("the numbers are not all plain decimals")
    integers = _load([line.replace(b".", b"") for line in lines], size, np.int64).ravel()
    values = integers / POWERS_OF_TEN[ends - points - 1]
    zeros = np.flatnonzero(integers == 0)
    values[zeros[text[starts[zeros]] == MINUS]] = -0.0
    return values.reshape(-1, size)


def _load(lines: list[bytes], size: int, dtype: type) -> np.ndarray:
    rows: np.ndarray = np.loadtxt(lines, dtype, comments=None, delimiter=" ", encoding="latin-1")
    return rows.reshape(len(lines), size)
