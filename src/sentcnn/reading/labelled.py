"""Reads labelled texts from a file, a pipe or a folder, and accounts for every row."""

import codecs
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Any

from sentcnn.errors import SentCNNError
from sentcnn.reading import first_words
from sentcnn.reading.batches import (
    CellBatch,
    Records,
    check_length,
    count_filled,
    format_rows,
    join_texts,
)
from sentcnn.reading.columns import ChosenColumns, Column, choose_columns
from sentcnn.reading.examples import Correction, DataSet, Examples, SourcedText
from sentcnn.reading.folders import read_folder
from sentcnn.reading.header import Header, has_name, sample_rows
from sentcnn.reading.hints import TEXT_NAMES
from sentcnn.reading.label_values import Labels, normalise, without_point_zero
from sentcnn.reading.labels import (
    labels_in_cells,
    labels_in_indicators,
    merge_spellings,
    missing_numbers,
    name_classes,
    suggest_separator,
)
from sentcnn.reading.layout import NO_FLAGS, REVIEW_COLUMNS, Layout
from sentcnn.reading.parsers import read_records
from sentcnn.reading.parsers.delimited import PLAIN
from sentcnn.reading.parsers.json_rows import JsonRecords
from sentcnn.reading.source import open_source
from sentcnn.reading.table import Table, open_table
from sentcnn.system.escaping import unescape_formula
from sentcnn.system.listener import QUIET, Listener

PRODIGY_ANSWERS = {"accept", "reject", "ignore"}
NEEDED_IN_REVIEW = ("text", "label", "old_label")


def read_labelled(
    source: str | Path,
    layout: Layout = NO_FLAGS,
    listener: Listener = QUIET,
    known_labels: Sequence[str] = (),
    for_scoring: bool = False,
) -> DataSet:
    """Read one source. Its labelled rows are the result's `train`.

    `known_labels` help to find the label column, and give the classes their spellings.
    Rows that are `for_scoring` must have true labels, not ones that `predict` wrote.
    """
    if str(source) not in ("-", "") and Path(source).is_dir():
        if layout.group_column and not for_scoring:
            raise SentCNNError(
                f"{source} is a folder, which has no columns. Give a table, or drop --group-column."
            )
        return read_folder(Path(source), layout.encoding, known_labels, listener)
    known = set(map(normalise, known_labels))
    table, rows = _read_whole_table(source, layout, known, listener)
    name, records, header, columns = table.name, table.records, table.header, table.columns

    by_first_word = records.format == first_words.LABEL_SPACE_TEXT
    is_review = _is_review(header.names)
    flags = layout
    if is_review:
        flags = _review_layout(layout)
        if missing := set(NEEDED_IN_REVIEW).difference(map(_review_name, header.names)):
            raise SentCNNError(
                f"{name} is a review without its column {missing.pop()!r}. Put that column back."
            )
    if by_first_word:
        first_words.refuse_markup(columns[0], name)
        if not layout.label_columns:
            first_words.refuse_sentences(columns[0], known, name)
        if not layout.label_columns and not layout.text_columns:
            flags = replace(layout, label_columns=("1",))
    chosen = choose_columns(columns, header, flags, known, name, for_scoring)
    if is_review:
        chosen = replace(chosen, written_by_sentcnn=True)
    if chosen.labels_are_predictions:
        _report_predictions(chosen.labels[0], for_scoring, name, listener)
    _refuse_undecodable(records, chosen, layout, name)
    listener.notice(f"{name}: {header.description}; {chosen}")

    labels = _row_labels(rows, records, chosen, known_labels, name, listener)
    if not header.named:
        _note_possible_header(rows, labels, chosen, known_labels, name, listener)
    answers = _prodigy_answers(records, columns, chosen)
    data = _collect(rows, labels, chosen, answers, name, listener)
    examples = data.train
    if answers and len(set(examples.labels)) == 1:
        listener.notice(f"{name}: to learn accept against reject, pass --label-column answer")
    if is_review and not for_scoring:  # it may only remove rows, so it needs no labels
        return replace(data, corrections=_corrections(rows, labels, header, chosen, name))
    if not examples:
        raise SentCNNError(
            f"{name} has no row with both a text and a label ({chosen}). "
            "Fill them in, or choose other columns with --text-column and --label-column."
        )
    to_save = chosen.to_save
    if by_first_word:
        first_words.note_second_labels(examples, name, listener)
        # The two columns of such lines say nothing about the columns of a later table.
        to_save = replace(to_save, text_columns=(), label_columns=())
    return replace(data, layout=to_save.to_json())


def _read_whole_table(
    path: str | Path, layout: Layout, known: Collection[str], listener: Listener
) -> tuple[Table, CellBatch]:
    """The table, and all the rows below its header."""
    source = open_source(path, layout.encoding)
    layout = _parsing_layout(source.head, layout)
    name, source.encoding = source.name, layout.encoding
    source.check_limits()
    records = read_records(source, layout, listener)
    if mark := records.better_delimiter:
        typed = shlex.quote(mark) if mark.isprintable() else f"${mark!r}"
        raise SentCNNError(
            f"{name} seems to have {mark!r} between its cells. Pass --delimiter {typed}"
        )
    rows = CellBatch()
    for batch in records.inspect_all():
        rows.extend(CellBatch(batch.lines, map(list.copy, batch.cells)))  # copies take less room
    if records.format == PLAIN:
        records.format = first_words.LABEL_SPACE_TEXT
        rows.cells = [first_words.split_first_word(line) for (line,) in rows.cells]
    table = open_table(records, name, layout, listener, known, rows)
    if len(table.columns) < 2 and not records.nested:
        raise SentCNNError(
            f"{name} has one column, so no labels. Put them in a second column"
            + (", or check --delimiter." if layout.delimiter else ".")
        )
    rows = CellBatch()
    for fitted in table.batches:
        rows.extend(CellBatch(fitted.lines, fitted.rows(table.names)))
    sample = sample_rows(rows.cells)
    is_lone_header = len(sample) == 1 and not table.header.named and _are_names(sample[0], known)
    if not sample or is_lone_header:
        raise SentCNNError(f"{name} has a header but no rows. Check that it is the right file.")
    return table, rows


def _are_names(cells: list[str], known: Collection[str]) -> bool:
    """Whether a file's only row is a header. There are no other rows to compare it with."""
    if any(normalise(cell) in known for cell in cells):
        return False
    return has_name(cells, TEXT_NAMES) or all(cell.strip().isidentifier() for cell in cells)


def _report_predictions(column: Column, for_scoring: bool, name: str, listener: Listener) -> None:
    finding = f"{name}: {column} holds a model's predictions, and no other column has labels."
    if for_scoring:
        raise SentCNNError(
            f"{finding} Add the true labels, or name their column with --label-column."
        )
    listener.notice(f"{finding} They are taken as true.")


def _refuse_undecodable(records: Records, chosen: ChosenColumns, layout: Layout, name: str) -> None:
    for column in chosen.texts + chosen.labels:
        if number := records.undecodable.get(column.name):
            raise SentCNNError(
                f"{name}, row {number}: {column} is not {layout.encoding or 'UTF-8'} text. "
                "If it is text at all, name its encoding with --encoding."
            )


def _row_labels(
    rows: CellBatch,
    records: Records,
    chosen: ChosenColumns,
    known_labels: Sequence[str],
    name: str,
    listener: Listener,
) -> list[Labels | None]:
    """Each row's classes, or None if it has no label. Each distinct cell is worked out once."""
    label_cells = itemgetter(*(column.index for column in chosen.labels))  # a cell, or a tuple
    cells: list[Any] = list(map(label_cells, rows.cells))
    counts = Counter(cells)
    # A header that comes again in files joined by `cat` must not count as a value.
    heading = label_cells({column.index: column.name for column in chosen.labels})
    repeats_header = heading in counts and all(
        _is_header(row, chosen) for row in rows.cells if label_cells(row) == heading
    )
    distinct = [cell for cell in counts if not (repeats_header and cell == heading)]

    def where(index: int) -> str:
        return f"{name}, line {rows.lines[cells.index(distinct[index])]}"

    separator = chosen.to_save.label_separator
    labels: dict[Any, Labels | None]
    if len(chosen.labels) > 1:
        labels = labels_in_indicators(distinct, [column.name for column in chosen.labels], where)
    else:
        labels = labels_in_cells(distinct, separator, where, chosen.written_by_sentcnn)
        labels |= dict.fromkeys(missing_numbers(distinct, known_labels))
        if class_names := records.class_names.get(chosen.labels[0].name):
            labels = name_classes(labels, class_names, known_labels)
    labels = merge_spellings(labels, counts, known_labels, name, listener)
    if separator is None and len(chosen.labels) == 1 and not records.class_names:
        classes = {label for found in labels.values() for label in found or ()}
        suggest_separator(classes.union(known_labels), name, listener)
    return [labels.get(cell) for cell in cells]


def _is_header(cells: list[str], chosen: ChosenColumns) -> bool:
    columns = chosen.texts + chosen.labels
    return all(normalise(cells[column.index]) == normalise(column.name) for column in columns)


def _note_possible_header(
    rows: CellBatch,
    labels: list[Labels | None],
    chosen: ChosenColumns,
    known_labels: Sequence[str],
    name: str,
    listener: Listener,
) -> None:
    """Point out a first row that was kept as data, though it could be a header."""
    first = next(index for index, cells in enumerate(rows.cells) if count_filled(cells))
    number, cells = rows.lines[first], rows.cells[first]
    found = labels[first]
    text = cells[chosen.texts[0].index].strip()
    if not found or not text:
        return
    is_lone = labels.count(found) == 1 and 2 * len(set(labels)) <= len(rows)
    if is_lone and found[0] not in known_labels:
        listener.notice(
            f"{name}: line {number} is read as data, though no other row has its label. "
            f"If it is a header, pass --label-column {cells[chosen.labels[0].index].strip()!r}"
        )
    elif has_name([text], TEXT_NAMES):
        listener.notice(
            f"{name}: line {number} is read as data. If it is a header, pass --text-column {text!r}"
        )


def _prodigy_answers(
    records: Records, columns: list[Column], chosen: ChosenColumns
) -> Column | None:
    """The column in which Prodigy says whether a row's label was accepted."""
    if not isinstance(records, JsonRecords):
        return None
    for column in columns:
        is_verdict = column.values and PRODIGY_ANSWERS.issuperset(column.values)
        if column.name == "answer" and is_verdict and column not in chosen.labels:
            return column
    return None


def _collect(
    rows: CellBatch,
    labels: list[Labels | None],
    chosen: ChosenColumns,
    answers: Column | None,
    name: str,
    listener: Listener,
) -> DataSet:
    """Each row that is not blank becomes an example or is counted in a notice."""
    data = DataSet(Examples([], []))
    skipped: defaultdict[str, list[int]] = defaultdict(list)
    text_heading = normalise(" ".join(column.name for column in chosen.texts))
    texts = join_texts([rows.column((), column.index) for column in chosen.texts])
    for number, cells, cell, found in zip(rows.lines, rows.cells, texts, labels, strict=True):
        text = cell.strip()
        if chosen.written_by_sentcnn:
            text = unescape_formula(text)
        group = without_point_zero(cells[chosen.group.index].strip()) if chosen.group else ""
        if not text:
            if count_filled(cells):
                skipped["with no text"].append(number)
        elif len(text) <= len(text_heading) + 1 and _is_header(cells, chosen):
            skipped["repeating the header"].append(number)
        elif found is None:
            skipped["with no label"].append(number)
            data.unlabelled.append(SourcedText(check_length(text, name, number), name, number))
            if group:
                data.unlabelled_groups[text] = group
        elif answers and cells[answers.index] in ("reject", "ignore"):
            skipped["whose answer is reject or ignore, not accept"].append(number)
        else:
            data.train.append(check_length(text, name, number), found, name, number)
            if chosen.group:
                data.train.groups.append(group)
    for reason, numbers in skipped.items():
        listener.notice(f"{name}: skipped {format_rows(numbers)} {reason}")
    return data


# The table that `review` writes


def _is_review(names: Iterable[str]) -> bool:
    """Whether a header has the columns that a review needs, or all but one of those it is given."""
    names = set(names)
    missing = set(REVIEW_COLUMNS).difference(map(_review_name, names))
    return names.issuperset(NEEDED_IN_REVIEW) or len(missing) <= 1


def _review_name(name: str) -> str:
    return normalise(name).replace(" ", "_")


def _parsing_layout(first_block: bytes, layout: Layout) -> Layout:
    """`layout`, less the flags that were meant for other files if this one is a review."""
    first_line = first_block[:1000].partition(b"\n")[0].decode("ascii", "ignore")
    if not _is_review(re.split(r'[,;\t"\r]', first_line)):
        return layout
    encoding = None if first_block.startswith(codecs.BOM_UTF8) else layout.encoding
    return replace(_review_layout(layout), encoding=encoding)


def _review_layout(layout: Layout) -> Layout:
    """The layout of a review, whatever `layout` says of other files' columns."""
    separator = layout.label_separator or layout.saved.label_separator
    return Layout(("text",), ("label",), label_separator=separator, encoding=layout.encoding)


def _corrections(
    rows: CellBatch, labels: list[Labels | None], header: Header, chosen: ChosenColumns, name: str
) -> list[Correction]:
    """The rows of a review. `labels` are those of its column `label`."""
    names = list(map(_review_name, header.names))
    named = [dict(zip(names, cells, strict=True)) for cells in rows.cells]
    old_cells = [row["old_label"] for row in named]
    old_labels = labels_in_cells(
        old_cells, None, lambda at: f"{name}, line {rows.lines[at]}", multi_label=True
    )
    corrections = []
    for number, cells, row, new in zip(rows.lines, rows.cells, named, labels, strict=True):
        if _is_header(cells, chosen):
            continue
        text, file = (unescape_formula(row.get(key, "").strip()) for key in ("text", "file"))
        # A spreadsheet may write line 1234 as `1,234` or `1234.0`.
        digits = re.sub(r"[.,]0{1,2}$|\D", "", row.get("line", ""))[:12]
        old = old_labels[row["old_label"]]
        corrections.append(Correction(text, new, old, file, int(digits or 0), number))
    return corrections
