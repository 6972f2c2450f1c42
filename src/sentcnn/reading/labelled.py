"""Reads labelled texts from a file, a pipe or a folder, and accounts for every row."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sentcnn.errors import SentCNNError
from sentcnn.reading.columns import Column, asked_column, choose_label, choose_text, make_columns
from sentcnn.reading.examples import Examples
from sentcnn.reading.folders import read_folder
from sentcnn.reading.formats import PLAIN, Row, Table, open_table, some_lines
from sentcnn.reading.header import filled, find_header, fit_rows, sample_rows
from sentcnn.reading.labels import resolve_labels
from sentcnn.reading.lines import check_length, display_name
from sentcnn.reading.words import SENTENCE_OPENERS, fold, looks_like_label
from sentcnn.system.listener import QUIET, Listener

LABEL_SPACE_TEXT = '"label text" lines'


@dataclass(frozen=True)
class Layout:
    """What the user says about a file. A column is a name, or a number from 1."""

    text_column: str | None = None
    label_column: str | None = None
    encoding: str | None = None
    label_separator: str | None = None


def read_labelled(
    source: str | Path,
    layout: Layout = Layout(),
    listener: Listener = QUIET,
    known_labels: Sequence[str] = (),
) -> Examples:
    """Read examples. `known_labels` help to find the label column, and give the spellings."""
    if str(source) not in ("-", "") and Path(source).is_dir():
        return read_folder(Path(source), layout.encoding, known_labels, listener)
    name, known = display_name(source), set(map(fold, known_labels))
    table = open_table(source, layout.encoding, listener)
    if table.format == PLAIN:
        split = ((number, [*line.split(None, 1), "", ""][:2]) for number, (line,) in table.rows)
        table = Table(LABEL_SPACE_TEXT, split)
    rows = [(number, cells[:]) for number, cells in table.rows]  # a copy drops spare room and JSON
    flags = layout.text_column, layout.label_column
    header = find_header(table, rows, flags, known, name, listener)
    if len(header.names) < 2:
        raise SentCNNError(f"{name} has one column, so no labels. Put them in a second column.")
    rows = list(fit_rows(table, header, rows[header.start :], name, listener))
    if not (sample := sample_rows(rows)):
        raise SentCNNError(f"{name} has a header but no rows. Check that it is the right file.")

    columns = make_columns(header, sample)
    if table.format == LABEL_SPACE_TEXT and layout.label_column is None:
        _check_first_words(columns[0], known, name)
        layout = replace(layout, text_column=layout.text_column or "2")
    text, label = _choose_columns(columns, layout, known, name)
    listener.notice(f"{name}: {header.description}; text in {text}, label in {label}")

    cells = Counter(row[label.index] for _, row in rows)
    classes = resolve_labels(cells, layout.label_separator, known_labels, name, listener)
    number, first = next(row for row in rows if filled(row[1]))
    cell = first[label.index]
    lone = cells[cell] == 1 and 2 * len(cells) <= len(rows) and fold(cell) not in known
    if lone and not header.named and filled(first) > 1:
        listener.notice(
            f"{name}: line {number} is read as data, though no other row has its label. "
            f"If it is a header, pass --label-column {cell.strip()!r}"
        )
    return _collect(rows, text, label, classes, name, listener)


def _choose_columns(
    columns: list[Column], layout: Layout, known: Collection[str], name: str
) -> tuple[Column, Column]:
    text = asked_column(columns, layout.text_column, "--text-column", name)
    label = asked_column(columns, layout.label_column, "--label-column", name)
    if text and text is label:
        raise SentCNNError(f"--text-column and --label-column both give {text}. Change one.")
    text = text or choose_text([c for c in columns if c is not label], known, name)
    return text, label or choose_label([c for c in columns if c is not text], known, name)


def _check_first_words(words: Column, known: Collection[str], name: str) -> None:
    """Plain sentences have first words too, but many different ones, and mostly little ones."""
    if words.holds(known) or words.mean(looks_like_label) > 0.9:
        return
    counts = Counter(words.values)
    lone = sum(count == 1 for count in counts.values())
    if lone > max(1, len(words.values) / 50) or words.mean(SENTENCE_OPENERS.__contains__) > 0.25:
        shown = ", ".join(repr(word[:20]) for word, _ in counts.most_common(3))
        raise SentCNNError(
            f"{name} seems to have no labels: its lines begin with ordinary words ({shown}). "
            "Write each as label<TAB>text, or pass --label-column 1 if the first word is the label."
        )


def _collect(
    rows: list[Row],
    text: Column,
    label: Column,
    classes: dict[str, tuple[str, ...]],
    name: str,
    listener: Listener,
) -> Examples:
    """Each row that is not blank becomes an example or is counted in a notice."""
    # Where rows list their labels, an empty list is an answer, not a gap.
    none_apply = "[]" if any(len(labels) > 1 for labels in classes.values()) else None
    headings = {cell for cell in classes if fold(cell) == fold(label.name)}
    examples = Examples([], [])
    skipped: defaultdict[str, list[int]] = defaultdict(list)
    for number, cells in rows:
        content, cell = cells[text.index].strip(), cells[label.index]
        if not content or not (classes[cell] or cell == none_apply):
            if filled(cells):
                skipped["with no label" if content else "with no text"].append(number)
        elif cell in headings and fold(content) == fold(text.name):  # files joined by `cat`
            skipped["repeating the header"].append(number)
        else:
            examples.texts.append(check_length(content, name, number))
            examples.labels.append(classes[cell])
    for reason, numbers in skipped.items():
        listener.notice(f"{name}: skipped {some_lines(numbers)} {reason}")
    if not examples:
        raise SentCNNError(
            f"{name} has no row with both a text in {text} and a label in {label}. "
            "Fill them in, or choose others with --text-column and --label-column."
        )
    return examples
