"""What a spreadsheet does to a cell of a CSV that it opens and saves."""

import re
from collections import Counter
from functools import lru_cache

from sentcnn.files.labels import spelling_key

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
NUMBER = re.compile(r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d{1,3})?)(%?)")
DATE_PART = rf"\d{{1,4}}(?!\d)|(?:{'|'.join(MONTHS)})[a-z]{{0,6}}"
DATE = re.compile(rf"(?:(?:{DATE_PART})[-/., ]{{0,2}}){{2,3}}")
MIDNIGHT = re.compile(r"[ t]0?0:00(:00)?$")


def could_become(original: str, saved: str) -> bool:
    """Whether a spreadsheet could save the cell `original` as `saved`.

    It makes `10` of `010`, `TRUE` of `true`, `3/1/2024` of `2024-03-01`, and `2-Jan` of `1-2`.
    """
    before, after = _value(original), _value(saved)
    if isinstance(before, Counter) and isinstance(after, Counter):
        # The locale decides the order of a date's parts, and a missing part is filled in. Two
        # different dates in one style are not that.
        is_restyled = _style(original) != _style(saved)
        return before <= after if is_restyled else spelling_key(original) == spelling_key(saved)
    return before == after


@lru_cache(1 << 15)
def _value(cell: str) -> str | Counter[int]:
    """A number in one spelling, the parts of a date, or else the text in one spelling."""
    text = MIDNIGHT.sub("", spelling_key(cell))
    if number := NUMBER.fullmatch(text):
        return f"{float(number[1].replace(',', '.')) / (100 if number[2] else 1):.15g}"
    if DATE.fullmatch(text):
        parts = re.findall(DATE_PART, text)
        return Counter(int(p) % 100 if p.isdecimal() else MONTHS.index(p[:3]) + 1 for p in parts)
    return text


def _style(date: str) -> str:
    """The marks between a date's parts, and where its year and its month's name stand."""
    return re.sub(r"[^\W\dY]+", "M", re.sub(r"\d+", "0", re.sub(r"\d{4}", "Y", date.lower())))
