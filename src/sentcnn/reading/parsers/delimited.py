"""CSV, TSV and their relatives: finds the delimiter, and cuts lines at it."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import product

from sentcnn.errors import SentCNNError
from sentcnn.reading.hints import TEXT_NAMES, looks_like_label, most, normalise
from sentcnn.reading.layout import Layout
from sentcnn.reading.lines import MAX_LINE_BYTES
from sentcnn.reading.table import PLAIN, Row, Table, some_lines
from sentcnn.system.listener import Listener

# The delimiters that need no flag, the rarest in prose first.
USUAL_DELIMITERS = {"\t": "TSV", ";": "CSV with semicolons", ",": "CSV"}
UNUSUAL_DELIMITER = re.compile(r"\|+|:{2,}|[@^~\x01]")
QUOTED_CELL = re.compile(r'(?<![^,;\t\n]) *"(?:[^"]|"")*+"(?![^,;\t\n])')
BARE_WORD = re.compile(r"[^\s,;]+")
REGULAR = 0.9  # the share of lines that a delimiter should cut into equally many cells


def read_delimited(
    lines: Iterable[str],
    sample: list[str],
    suffix: str,
    layout: Layout,
    name: str,
    listener: Listener,
) -> Table:
    """A table of delimited cells, or of plain lines. `sample` is the first lines that have text."""
    # A quoted cell may hold any delimiter, so it is masked before delimiters are counted.
    masked = [line.strip(" ") for line in QUOTED_CELL.sub("x", "\n".join(sample)).split("\n")]
    delimiter = layout.delimiter or _saved_delimiter(masked, layout.saved.delimiter)
    unusual = None
    if delimiter is None:
        delimiter = _guess_delimiter(sample, masked, suffix)
        if delimiter is None or _regularity(masked, delimiter) < REGULAR:
            unusual = _unusual_delimiter(masked)

    is_spaced_csv = delimiter == " " and most('"' in (line[0], line[-1]) for line in sample)
    if delimiter is None or (delimiter == " " and not is_spaced_csv):
        rows = ((number, ["\t".join(cells)]) for number, cells in _line_rows(lines, "\t"))
        return Table(PLAIN, rows, suffix, unusual_delimiter=unusual)
    if delimiter in (",", ";", " ") or (
        suffix == ".csv" and len(delimiter) == 1 and delimiter != "\t"
    ):
        _refuse_single_quotes(masked, delimiter, name)
        csv_rows = _csv_rows(lines, delimiter, name, listener)
        return Table(_format_name(delimiter), csv_rows, suffix, delimiter, unusual)
    line_rows = _line_rows(lines, delimiter)
    if delimiter != "\t":
        line_rows = _rejoin_texts(line_rows, sample, delimiter)
    return Table(_format_name(delimiter), line_rows, suffix, delimiter, unusual)


def _format_name(delimiter: str) -> str:
    return USUAL_DELIMITERS.get(delimiter, f"{delimiter!r}-separated values")


def _regularity(lines: list[str], delimiter: str) -> float:
    """The share of lines that `delimiter` cuts into the same number of cells."""
    counts = Counter(line.count(delimiter) for line in lines if delimiter in line)
    return max(counts.values(), default=0) / len(lines)


def _fit(lines: list[str], delimiter: str) -> tuple[float, int]:
    """Higher is better. Of two equally regular delimiters, the right one cuts a label off."""
    rows = (line.split(delimiter) for line in lines)
    clean_cuts = sum(any(map(BARE_WORD.fullmatch, cells)) for cells in rows)
    return _regularity(lines, delimiter), clean_cuts


def _saved_delimiter(masked: list[str], saved: str | None) -> str | None:
    """The delimiter that training was given, if it fits this file as well as any usual one."""
    if saved is None or not most(saved in line for line in masked):
        return None
    rivals = [mark for mark in USUAL_DELIMITERS if _regularity(masked, mark) >= REGULAR]
    return saved if all(_fit(masked, saved) >= _fit(masked, mark) for mark in rivals) else None


def _guess_delimiter(sample: list[str], masked: list[str], suffix: str) -> str | None:
    """The usual delimiter that fits best, or None if those in the lines are only punctuation."""
    if suffix == ".tsv" and any("\t" in line for line in masked):
        return "\t"
    frequent = [mark for mark in USUAL_DELIMITERS if most(mark in line for line in masked)]
    if suffix == ".csv":
        return max(frequent or ",;", key=lambda mark: _fit(masked, mark))
    for line, mark in product(sample[:5], USUAL_DELIMITERS):  # a header such as `id,text`
        names = [normalise(cell).strip('"') for cell in line.split(mark)]
        if len(names) > 1 and TEXT_NAMES.intersection(names) and " " not in "".join(names):
            return mark
    if not frequent:
        return None
    best = max(frequent, key=lambda mark: _fit(masked, mark))
    if best == "\t" or most(re.search(best + r"\S", line) for line in masked):
        return best
    # Prose has a space after each comma, and so have some tables.
    first_words = (normalise(line.partition(" ")[0]) for line in masked)
    starts_with_label = most(looks_like_label(word) and best not in word for word in first_words)
    return best if _regularity(masked, best) > REGULAR and not starts_with_label else None


def _unusual_delimiter(masked: list[str]) -> str | None:
    """A mark such as `|` that cuts a column of labels off nearly every line."""
    for mark in list(dict.fromkeys(UNUSUAL_DELIMITER.findall("\n".join(masked[:5]))))[:10]:
        if _regularity(masked, mark) < REGULAR:
            continue
        rows = [line.split(mark) for line in masked if mark in line]
        if most(cells[0].endswith(" ") != cells[1].startswith(" ") for cells in rows):
            continue  # spaced on one side only, as in `pos @ann thanks`
        for column in zip(*rows, strict=False):
            cells = [cell.strip() for cell in column]
            repeats = 2 * len(set(cells)) <= len(cells)
            if most(cells) and (repeats or most(map(BARE_WORD.fullmatch, cells))):
                return mark
    return None


def _refuse_single_quotes(masked: list[str], delimiter: str, name: str) -> None:
    """Read as CSV, a text in single quotes would be cut wherever it holds the delimiter."""
    mark = re.escape(delimiter)
    quoted = re.compile(f"(?<![^{mark}])'[^'{mark}]*+{mark}[^']*+'(?![^{mark}])")
    as_given = {line.count(delimiter) for line in masked}
    as_meant = {quoted.sub("x", line).count(delimiter) for line in masked}
    if as_meant != as_given and len(as_meant) <= len(as_given):
        raise SentCNNError(
            f"{name} puts its cells in single quotes, but CSV uses double quotes. Convert it: "
            f'pandas.read_csv(FILE, sep="{delimiter}", quotechar="\'", header=None)'
            '.to_csv("new.csv", header=False, index=False)'
        )


def _line_rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """One row a line. Most TSV has no escapes, so only a wholly quoted cell counts as quoted."""
    mark = re.escape(delimiter)
    cell = re.compile(f'{mark}(?: *"((?:[^"]|"")*+)" *(?={mark}|$)|(.*?)(?={mark}|$))')
    for number, line in enumerate(lines, 1):
        if '"' in line:
            cells = cell.findall(delimiter + line)
            yield number, [quoted.replace('""', '"') or bare for quoted, bare in cells]
        else:
            yield number, line.split(delimiter)


def _rejoin_texts(rows: Iterator[Row], sample: list[str], delimiter: str) -> Iterator[Row]:
    """In a file of `text@label` lines, a further `@` belongs to the text."""
    pairs = [line.split(delimiter) for line in sample if line.count(delimiter) == 1]
    if 2 * len(pairs) <= len(sample):
        yield from rows
        return
    first, last = ((len(set(side)), len("".join(side))) for side in zip(*pairs, strict=True))
    text_is_first = first > last  # texts vary more than labels, and are longer
    for number, cells in rows:
        if len(cells) <= 2:
            yield number, cells
        elif text_is_first:
            yield number, [delimiter.join(cells[:-1]), cells[-1]]
        else:
            yield number, [cells[0], delimiter.join(cells[1:])]


def _csv_rows(lines: Iterable[str], delimiter: str, name: str, listener: Listener) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    ended = (line.rstrip(" ") + "\n" if line.endswith('" ') else line + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    multiline_rows = []
    try:
        for cells in reader:
            yield number, cells or [""]
            if reader.line_num > number:
                multiline_rows.append(number)
            number = reader.line_num + 1
    except csv.Error as error:
        raise SentCNNError(
            f"{name}, line {number}: not valid CSV ({str(error).partition(' - ')[0]}). Close each "
            "quote, double the quotes inside a cell, and quote cells that hold line breaks."
        ) from error
    if multiline_rows:  # two stray quotes look just like one cell of several lines
        where = some_lines(multiline_rows)
        listener.notice(f"{name}: a quoted cell spans several lines in {where}")
