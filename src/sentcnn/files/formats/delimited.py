"""CSV, TSV and their relatives. Lines with no delimiter are rows of one cell."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice, product, repeat, tee

from sentcnn.errors import SentCNNError
from sentcnn.files.batches import (
    SAMPLE_BYTES,
    CellBatch,
    Records,
    format_rows,
    in_groups,
    look_ahead,
    not_text,
)
from sentcnn.files.labels import normalise
from sentcnn.files.layout import SAMPLE_LINES, TEXT_NAMES, Layout, looks_like_label, majority
from sentcnn.files.source import Source
from sentcnn.system.listener import Listener

PLAIN = "plain lines"
QUOTED = r'"(?:[^"]|"")*+"'  # a cell as CSV quotes it
BACKSLASHED = r'"(?:[^"\\]|\\.)*+"'  # and as Spark does
# The delimiters that need no flag, the rarest in prose first.
USUAL_DELIMITERS = {"\t": "TSV", ";": "CSV with semicolons", ",": "CSV"}
UNUSUAL_DELIMITER = re.compile(r"\|+|:{2,}|[@^~\x01]")
QUOTED_CELL = re.compile(rf"(?<![^,;\t\n]) *{QUOTED}(?![^,;\t\n])")
BARE_WORD = re.compile(r"[^\s,;]+|[-+]?\d+,\d+")  # or a number with a decimal comma
BAD_BYTE = re.compile("[\udc80-\udcff]")
MIN_REGULARITY = 0.9  # the fraction of lines that a delimiter should cut into equally many cells
MAX_DAMAGED_LINES = 10  # among the first SAMPLE_LINES

Row = tuple[int, list[str], str]  # its first line's number, its cells, and its text as it came
Unparsed = tuple[int, SentCNNError, str]  # the same for a row that has no cells


def sample_lines(source: Source) -> tuple[list[str], Iterator[str]]:
    """The first lines that are not blank, and all the lines, with any CR that ends them.

    A byte that does not decode becomes half a surrogate pair, which marks its row.
    """

    def is_enough(first: list[str]) -> bool:
        is_large = len(first) > 1 and sum(map(len, first)) > SAMPLE_BYTES
        return is_large or len(first) == SAMPLE_LINES

    blocks = (batch.data.decode(errors="surrogateescape") for batch in source.line_batches())
    first, lines = look_ahead(chain.from_iterable(b.split("\n")[:-1] for b in blocks), is_enough)
    # A few rows may be damaged. In another encoding, few but the ASCII rows decode.
    bad = [number for number, line in enumerate(first, 1) if not _can_encode(line)]
    if len(bad) > max(MAX_DAMAGED_LINES, sum(not line.isascii() for line in first) - len(bad)):
        raise not_text(source.name, bad[0], source.encoding)
    return [line for line in without_cr(first) if line.strip()], lines


def read_delimited(
    sample: list[str], lines: Iterator[str], source: Source, layout: Layout, listener: Listener
) -> Records:
    """Records of delimited cells, or else of one plain line each."""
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
        cut = _cut(enumerate(lines, 1), "\t")
        rows = ((number, ["\t".join(cells)], record) for number, cells, record in cut)
        return Records(PLAIN, cell_batches(rows, source), better_delimiter=better)
    is_named_csv = source.suffix == ".csv" and len(delimiter) == 1 and delimiter != "\t"
    if delimiter in (",", ";", " ") or is_named_csv:
        _refuse_single_quotes(masked, delimiter, source.name)
        parsed = _csv_rows(lines, delimiter, source, listener)
        batches = cell_batches(parsed, source, partial(_restore_spaces, delimiter))
    elif delimiter == "\t":
        cut = _cut(_tsv_records(lines, masked, source.max_line_bytes), delimiter)
        batches = cell_batches(cut, source)
    else:
        cut = _rejoin_texts(_cut(enumerate(lines, 1), delimiter), sample, delimiter)
        batches = cell_batches(cut, source)
    format = USUAL_DELIMITERS.get(delimiter, f"{delimiter!r}-separated values")
    return Records(format, batches, delimiter=delimiter, better_delimiter=better)


def cell_batches(
    rows: Iterator[Row | Unparsed],
    source: Source,
    restore_spaces: Callable[[list[str], str], list[str]] | None = None,
) -> Iterator[CellBatch]:
    """The rows in batches. One that has no cells is blank, and has its fault."""
    for group in in_groups(rows, lambda row: len(row[2])):
        lines, parsed, records = zip(*group, strict=True)
        faults = {row: each for row, each in enumerate(parsed) if type(each) is not list}
        if faults:
            parsed = tuple([""] if row in faults else each for row, each in enumerate(parsed))
        batch = CellBatch(lines, parsed, records, restore_spaces)
        if not _can_encode("".join(records)):
            for row, record in enumerate(records):
                if bad_byte := BAD_BYTE.search(record):
                    line = lines[row] + record.count("\n", 0, bad_byte.start())
                    faults[row] = not_text(source.name, line, source.encoding, batch.original(row))
        batch.faults = faults
        yield batch


def _can_encode(text: str) -> bool:
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeError:
        return False


def without_cr(lines: Iterable[str]) -> Iterator[str]:
    return (line.rstrip("\r") for line in lines)


# Finding the delimiter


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


def join_quoted(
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
        span = list(without_cr(span))
        filled = [line for line in span if line.strip()]
        are_rows = majority(line.count("\t") == tabs and line[0] != "\t" for line in filled)
        return not are_rows and bool(row.fullmatch("\n".join(span)))

    return join_quoted(lines, is_one_record, max_size)


def _cut(records: Iterable[tuple[int, str]], delimiter: str) -> Iterator[Row]:
    """Each record's cells. Most TSV has no escapes, so only a wholly quoted cell is unquoted."""
    mark = re.escape(delimiter)
    cell = re.compile(f'{mark}(?: *"((?:[^"]|"")*+)" *(?={mark}|$)|(.*?)(?={mark}|$))')
    for number, record in records:
        line = "\n".join(without_cr(record.split("\n"))) if "\n" in record else record.rstrip("\r")
        if '"' in line:
            found = cell.findall(delimiter + line)
            cells = [quoted.replace('""', '"') or bare for quoted, bare in found]
        else:
            cells = line.split(delimiter)
        yield number, cells, record + "\n"


def _rejoin_texts(rows: Iterator[Row], sample: list[str], delimiter: str) -> Iterator[Row]:
    """In a file of `text@label` lines, a further `@` belongs to the text."""
    pairs = [line.split(delimiter) for line in sample if line.count(delimiter) == 1]
    if 2 * len(pairs) <= len(sample):
        yield from rows
        return
    first, last = ((len(set(side)), len("".join(side))) for side in zip(*pairs, strict=True))
    text_is_first = first > last  # texts vary more than labels, and are longer
    for number, cells, record in rows:
        if len(cells) > 2:
            cut = len(cells) - 1 if text_is_first else 1
            cells[:] = delimiter.join(cells[:cut]), delimiter.join(cells[cut:])
        yield number, cells, record


def _restore_spaces(delimiter: str, cells: list[str], record: str) -> list[str]:
    """A CSV row's `cells` with the spaces after each delimiter, which only its `record` has."""
    spaced = delimiter + " "
    if delimiter == " " or (delimiter + record).count(spaced) == "\n".join(cells).count(spaced):
        return cells
    # A cell is quoted, perhaps after spaces that are no part of it, or else is as written.
    mark = re.escape(delimiter)
    spaces = re.findall(f"{mark}(?: *{QUOTED}|( *)[^{mark}]*)", delimiter + record)
    return [before + cell for cell, before in zip(cells, chain(spaces, repeat("")), strict=False)]


def _without_backslashes(cell: re.Match[str]) -> str:
    """A cell that Spark has quoted, as CSV quotes it."""
    return re.sub(r'\\(["\\])', lambda escape: escape[1].replace('"', '""'), cell[0])


def _csv_rows(
    originals: Iterable[str], delimiter: str, source: Source, listener: Listener
) -> Iterator[Row | Unparsed]:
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
            if len(row_lines) > 1 or "field limit" in str(error):
                raise fault from error
            yield number, fault, row_lines[0]
        else:
            yield number, cells or [""], "".join(row_lines)
            if len(row_lines) > 1:
                multiline_rows.append(number)
        number += len(row_lines)
        row_lines.clear()
    if multiline_rows:  # two stray quotes look just like one cell of several lines
        where = format_rows(multiline_rows)
        listener.notice(f"{name}: a quoted cell spans several lines in {where}")
