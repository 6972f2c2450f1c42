"""Formats of lines: CSV, TSV and their relatives, fastText's format, and plain lines."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, product, repeat, tee
from typing import Self

from sentcnn.errors import SentCNNError
from sentcnn.files.batches import (
    BadRow,
    CellBatch,
    Records,
    Row,
    can_encode,
    cell_batches,
    first_lines,
    format_rows,
    in_groups,
    not_text,
    to_cell,
)
from sentcnn.files.labels import normalise
from sentcnn.files.layout import SAMPLE_LINES, TEXT_NAMES, Layout, looks_like_label, majority
from sentcnn.files.source import Source
from sentcnn.system.listener import Listener

PLAIN = "plain lines"
FASTTEXT_LINE = re.compile(r"^\s*__label__[^\s,;]+(?:\s|$)|(?:(?<![,;])\s|\t)__label__\S+\s*$")
FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S*)\s*")
DOCCANO_COMMENT = re.compile(r"(?s)\s__comment__.*")
QUOTED = r'"(?:[^"]|"")*+"'  # a cell as CSV quotes it
BACKSLASHED = r'"(?:[^"\\]|\\.)*+"'  # and as Spark does
# The delimiters that need no flag, the rarest in prose first.
USUAL_DELIMITERS = {"\t": "TSV", ";": "CSV with semicolons", ",": "CSV"}
UNUSUAL_DELIMITER = re.compile(r"\|+|:{2,}|[@^~\x01]")
QUOTED_CELL = re.compile(rf"(?<![^,;\t\n]) *{QUOTED}(?![^,;\t\n])")
BARE_WORD = re.compile(r"[^\s,;]+|[-+]?\d+,\d+")  # or a number with a decimal comma
MIN_REGULARITY = 0.9  # the fraction of lines that a delimiter should cut into equally many cells
MAX_DAMAGED_LINES = 10  # among the first SAMPLE_LINES

Record = tuple[int, list[str], str]  # a row's first line number, its cells, and its text as it came


def read_lines(source: Source, layout: Layout, listener: Listener) -> Records:
    """Records in fastText's format, of delimited cells, or else of one plain line each."""
    head, originals = first_lines(source.lines(keep_cr=True), SAMPLE_LINES)
    _refuse_other_encoding(head, source)
    lines = _without_cr(originals)
    sample = [line for line in _without_cr(head) if line.strip()]
    if is_fasttext(sample):
        return Records("fastText", cell_batches(_fasttext_rows(lines)), names=["label", "text"])

    # A quoted cell may hold any delimiter, so it is masked before delimiters are counted.
    masked = [line.strip(" ") for line in QUOTED_CELL.sub("x", "\n".join(sample)).split("\n")]
    delimiter = layout.delimiter or _saved_delimiter(masked, layout.saved.delimiter)
    better = None
    if delimiter is None:
        delimiter = _guess_delimiter(sample, masked, source.suffix)
        if delimiter is None or _regularity(masked, delimiter) < MIN_REGULARITY:
            better = _unusual_delimiter(masked)

    is_spaced_csv = delimiter == " " and majority('"' in (line[0], line[-1]) for line in sample)
    if delimiter is None or (delimiter == " " and not is_spaced_csv):
        rows = (
            (number, ["\t".join(cells)]) for number, cells in _line_rows(enumerate(lines, 1), "\t")
        )
        return Records(PLAIN, cell_batches(rows), better_delimiter=better)
    batches: Iterator[CellBatch]
    is_named_csv = source.suffix == ".csv" and len(delimiter) == 1 and delimiter != "\t"
    if delimiter in (",", ";", " ") or is_named_csv:
        _refuse_single_quotes(masked, delimiter, source.name)
        batches = CsvBatch.of(_csv_rows(originals, delimiter, source, listener), delimiter)
    else:
        to_parse, originals = tee(originals)
        lines = _without_cr(to_parse)
        if delimiter == "\t":
            cut = _line_rows(_tsv_records(lines, masked, source.max_line_bytes), delimiter)
        else:
            cut = _rejoin_texts(_line_rows(enumerate(lines, 1), delimiter), sample, delimiter)
        batches = DelimitedBatch.of(_with_records(cut, originals), delimiter)
    return Records(_format_name(delimiter), batches, delimiter=delimiter, better_delimiter=better)


def _refuse_other_encoding(head: list[str], source: Source) -> None:
    """A few damaged rows can be set aside. In another encoding, few but the ASCII rows decode."""
    bad = [number for number, line in enumerate(head, 1) if not can_encode(line)]
    if len(bad) > max(MAX_DAMAGED_LINES, sum(not line.isascii() for line in head) - len(bad)):
        raise not_text(source.name, bad[0], source.encoding)


def _without_cr(lines: Iterable[str]) -> Iterator[str]:
    return (line.rstrip("\r") for line in lines)


def is_fasttext(sample: list[str]) -> bool:
    """Whether most lines begin or end with a word that begins with `__label__`."""
    return majority(FASTTEXT_LINE.search(line) for _, line in _fasttext_records(sample))


def _fasttext_records(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Doccano writes each record as a CSV cell, so it quotes some, and those may span lines."""
    quoted = re.compile(rf'(?="__label__){QUOTED}\s*')

    def is_one_record(span: list[str]) -> bool:
        return bool(quoted.fullmatch("\n".join(span))) and not any(
            map(FASTTEXT_LINE.search, span[1:])
        )

    for number, record in _join_quoted(lines, is_one_record):
        is_quoted = quoted.fullmatch(record)
        yield number, record.rstrip()[1:-1].replace('""', '"') if is_quoted else record


def _fasttext_rows(lines: Iterable[str]) -> Iterator[Row]:
    for number, line in _fasttext_records(lines):
        parts = FASTTEXT_LABEL.split(line)  # text, label, text, ...
        labels = parts[1::2]
        label_cell = to_cell(labels) if len(labels) > 1 else "".join(labels)
        yield number, [label_cell, DOCCANO_COMMENT.sub("", "".join(parts[::2]))]


# Finding the delimiter


def _format_name(delimiter: str) -> str:
    return USUAL_DELIMITERS.get(delimiter, f"{delimiter!r}-separated values")


def _regularity(lines: list[str], delimiter: str) -> float:
    """The fraction of lines that `delimiter` cuts into the same number of cells."""
    counts = Counter(line.count(delimiter) for line in lines if delimiter in line)
    return max(counts.values(), default=0) / len(lines)


def _fit(lines: list[str], delimiter: str) -> tuple[float, int]:
    """Higher is better. Of two equally regular delimiters, the right one cuts a label off."""
    rows = (line.split(delimiter) for line in lines)
    clean_cuts = sum(any(map(BARE_WORD.fullmatch, cells)) for cells in rows)
    return _regularity(lines, delimiter), clean_cuts


def _saved_delimiter(masked: list[str], saved: str | None) -> str | None:
    """The delimiter that training was given, if it fits this file as well as any usual one."""
    if saved is None or not majority(saved in line for line in masked):
        return None
    rivals = [mark for mark in USUAL_DELIMITERS if _regularity(masked, mark) >= MIN_REGULARITY]
    return saved if all(_fit(masked, saved) >= _fit(masked, mark) for mark in rivals) else None


def _guess_delimiter(sample: list[str], masked: list[str], suffix: str) -> str | None:
    """The usual delimiter that fits best, or None if those in the lines are only punctuation."""
    if suffix == ".tsv" and any("\t" in line for line in masked):
        return "\t"
    frequent = [mark for mark in USUAL_DELIMITERS if majority(mark in line for line in masked)]
    if suffix == ".csv":
        return max(frequent or ",;", key=lambda mark: _fit(masked, mark))
    for line, mark in product(sample[:5], USUAL_DELIMITERS):  # a header such as `id,text`
        names = [normalise(cell).strip('"') for cell in line.split(mark)]
        if len(names) > 1 and TEXT_NAMES.intersection(names) and " " not in "".join(names):
            return mark
    if not frequent:
        return None
    best = max(frequent, key=lambda mark: _fit(masked, mark))
    if best == "\t" or majority(re.search(best + r"\S", line) for line in masked):
        return best
    # Prose has a space after each comma, and so have some tables.
    first_words = (normalise(line.partition(" ")[0]) for line in masked)
    starts_with_label = majority(
        looks_like_label(word) and best not in word for word in first_words
    )
    return best if _regularity(masked, best) > MIN_REGULARITY and not starts_with_label else None


def _unusual_delimiter(masked: list[str]) -> str | None:
    """A mark such as `|` that cuts a column of labels off nearly every line."""
    for mark in list(dict.fromkeys(UNUSUAL_DELIMITER.findall("\n".join(masked[:5]))))[:10]:
        if _regularity(masked, mark) < MIN_REGULARITY:
            continue
        rows = [line.split(mark) for line in masked if mark in line]
        if majority(cells[0].endswith(" ") != cells[1].startswith(" ") for cells in rows):
            continue  # spaced on one side only, as in `pos @ann thanks`
        for column in zip(*rows, strict=False):
            cells = [cell.strip() for cell in column]
            repeats = 2 * len(set(cells)) <= len(cells)
            if majority(cells) and (repeats or majority(map(BARE_WORD.fullmatch, cells))):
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


# Cutting lines into cells


def _join_quoted(
    lines: Iterable[str], is_one_record: Callable[[list[str]], bool], max_size: int = 8 << 20
) -> Iterator[tuple[int, str]]:
    """Each record and its first line's number, in a format where a quote may be mere text.

    The lines from one with an unpaired quote to the next such are joined if `is_one_record`.
    """
    (numbered,) = tee(enumerate(lines, 1), 1)
    for number, line in numbered:
        span, size = [line], len(line)
        if line.count('"') % 2 and (line.startswith('"') or '\t"' in line):
            for _, following in tee(numbered)[1]:  # this looks ahead without using lines up
                span.append(following)
                size += len(following) + 1
                if following.count('"') % 2 or size > max_size:
                    break
        if len(span) > 1 and is_one_record(span):
            yield number, "\n".join([line, *(rest for _, rest in islice(numbered, len(span) - 1))])
        else:
            yield number, line


def _tsv_records(
    lines: Iterable[str], masked: list[str], max_size: int
) -> Iterator[tuple[int, str]]:
    """A quoted cell spans lines if together they make a row, and most do not make one alone."""
    counts = Counter(line.count("\t") for line in masked if "\t" in line)
    tabs = max(counts, key=counts.__getitem__, default=0)
    cell = f'(?:{QUOTED}|[^\t\n"]*+)'
    row = re.compile(f"{cell}(?:\t{cell}){{{tabs}}}")

    def is_one_record(span: list[str]) -> bool:
        filled = [line for line in span if line.strip()]
        are_rows = majority(line.count("\t") == tabs and line[0] != "\t" for line in filled)
        return not are_rows and bool(row.fullmatch("\n".join(span)))

    return _join_quoted(lines, is_one_record, max_size)


def _line_rows(records: Iterable[tuple[int, str]], delimiter: str) -> Iterator[Row]:
    """Each record's cells. Most TSV has no escapes, so only a wholly quoted cell is unquoted."""
    mark = re.escape(delimiter)
    cell = re.compile(f'{mark}(?: *"((?:[^"]|"")*+)" *(?={mark}|$)|(.*?)(?={mark}|$))')
    for number, line in records:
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


def _with_records(rows: Iterator[Row], originals: Iterator[str]) -> Iterator[Record]:
    """A row has one line, and another for each line break in its cells."""
    for number, cells in rows:
        lines = islice(originals, 1 + "".join(cells).count("\n"))
        yield number, cells, "\n".join(lines) + "\n"


class DelimitedBatch(CellBatch):
    """Rows of cells, with their `records`: each one's text as it came, with its line end."""

    def __init__(
        self,
        lines: Iterable[int],
        cells: Iterable[list[str]],
        records: Sequence[str],
        delimiter: str,
    ) -> None:
        super().__init__(lines, cells)
        self.records, self.delimiter = records, delimiter
        self.widths = list(map(len, self.cells))  # before the rows are fitted to the header

    @classmethod
    def of(cls, rows: Iterator[Record], delimiter: str) -> Iterator[Self]:
        for group in in_groups(rows, lambda row: len(row[2])):
            numbers, cells, records = zip(*group, strict=True)
            yield cls(numbers, cells, records, delimiter)

    def take(self, rows: Sequence[int]) -> Self:
        part, records = super().take(rows), [self.records[row] for row in rows]
        taken = type(self)(part.lines, part.cells, records, self.delimiter)
        taken.widths = [self.widths[row] for row in rows]
        return taken

    def original(self, row: int) -> bytes:
        return self.records[row].encode(errors="surrogateescape")


class CsvBatch(DelimitedBatch):
    """Rows of a CSV. Their `cells` lack the spaces after a delimiter, and `records` have them."""

    def original_rows(self, names: Sequence[str]) -> list[list[str]]:
        return list(map(self._with_spaces, self.cells, self.records))

    def _with_spaces(self, cells: list[str], record: str) -> list[str]:
        spaced = self.delimiter + " "
        inside_cells = "\n".join(cells).count(spaced)
        if self.delimiter == " " or (self.delimiter + record).count(spaced) == inside_cells:
            return cells
        # A cell is quoted, perhaps after spaces that are no part of it, or else is as written.
        mark = re.escape(self.delimiter)
        pattern = f'{mark}(?: *"(?:[^"]|"")*+"|( *)[^{mark}]*)'
        spaces = chain(re.findall(pattern, self.delimiter + record), repeat(""))
        return [before + cell for cell, before in zip(cells, spaces, strict=False)]


def _without_backslashes(cell: re.Match[str]) -> str:
    """A cell that Spark has quoted, as CSV quotes it."""
    return re.sub(r'\\(["\\])', lambda escape: escape[1].replace('"', '""'), cell[0])


def _csv_rows(
    originals: Iterable[str], delimiter: str, source: Source, listener: Listener
) -> Iterator[Record]:
    name = source.name
    row_lines: list[str] = []
    mark = re.escape(delimiter)
    cells_of = (f'(?: *{quoted} *|[^"{mark}]*+)' for quoted in (QUOTED, BACKSLASHED))
    usual_row, spark_row = (re.compile(f"{cell}(?:{mark}{cell})*+") for cell in cells_of)

    def ended_lines() -> Iterator[str]:
        for original in originals:
            row_lines.append(original + "\n")
            line = original.rstrip("\r")
            may_be_sparks = '\\"' in line and len(row_lines) == 1
            if may_be_sparks and spark_row.fullmatch(line) and not usual_row.fullmatch(line):
                yield re.sub(BACKSLASHED, _without_backslashes, line) + "\n"
            else:
                yield (line.rstrip(" ") if line.endswith('" ') else line) + "\n"

    csv.field_size_limit(max(csv.field_size_limit(), source.max_line_bytes))
    reader = csv.reader(ended_lines(), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    multiline_rows = []
    while True:
        try:
            if (cells := next(reader, None)) is None:
                break
        except csv.Error as error:
            fault = SentCNNError(
                f"{name}, line {number}: not valid CSV ({str(error).partition(' - ')[0]}). Close "
                "each quote, double the quotes inside a cell, and quote cells that hold line "
                "breaks."
            )
            # An open quote may have taken any number of rows, and a long cell's rest is no row.
            if not source.set_aside or len(row_lines) > 1 or "field limit" in str(error):
                raise fault from error
            record = "".join(row_lines).encode(errors="surrogateescape")
            source.set_aside(BadRow(number, record, fault))
        else:
            yield number, cells or [""], "".join(row_lines)
            if len(row_lines) > 1:
                multiline_rows.append(number)
        number += len(row_lines)
        row_lines.clear()
    if multiline_rows:  # two stray quotes look just like one cell of several lines
        where = format_rows(multiline_rows)
        listener.notice(f"{name}: a quoted cell spans several lines in {where}")
