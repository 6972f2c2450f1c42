"""Reads labelled texts from a file, a pipe or a folder, and accounts for every row."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from operator import itemgetter
from pathlib import Path
from typing import Any

from sentcnn.errors import SentCNNError
from sentcnn.examples import Correction, DataSet, Examples, Labels, SourcedText
from sentcnn.files import first_words
from sentcnn.files.batches import check_length, count_filled, join_texts
from sentcnn.files.columns import ChosenColumns, Column, choose_columns
from sentcnn.files.folders import holds_parts, read_folder
from sentcnn.files.formats.json_rows import JsonRecords
from sentcnn.files.header import has_name
from sentcnn.files.labels import (
    labels_in_cells,
    labels_in_indicators,
    merge_spellings,
    missing_numbers,
    name_classes,
    normalise,
    suggest_separator,
    without_point_zero,
)
from sentcnn.files.layout import (
    NEEDED_IN_REVIEW,
    NO_FLAGS,
    NUMBER,
    TEXT_NAMES,
    Layout,
    is_review,
    review_name,
)
from sentcnn.files.shards import is_folder
from sentcnn.files.whole_table import WholeTable, read_whole_table
from sentcnn.system.escaping import unescape_formula
from sentcnn.system.listener import QUIET, Listener

TOTALS = {"total", "total:", "grand total", "sum", "summe", "gesamt", "합계", "合计", "合計"}
PRODIGY_ANSWERS = {"accept", "reject", "ignore"}


def read_labelled(
    source: str | Path,
    layout: Layout = NO_FLAGS,
    listener: Listener = QUIET,
    known_labels: Sequence[str] = (),
    for_scoring: bool = False,
) -> DataSet:
    """Read one source. Its labelled rows are the result's `train`.

    `known_labels` help to find the label column, and give the classes their spellings.
    Rows that are only `for_scoring` need no groups, and may all have one label.
    """
    if is_folder(source) and not holds_parts(str(source)):
        if layout.group_column and not for_scoring:
            raise SentCNNError(
                f"{source} is a folder, which has no columns. Give a table, or drop --group-column."
            )
        return read_folder(Path(source), layout.encoding, known_labels, listener)
    known = set(map(normalise, known_labels))
    table = read_whole_table(source, layout, known, listener)
    name, header, columns = table.name, table.header, table.columns

    by_first_word = table.records.format == first_words.LABEL_SPACE_TEXT
    reviewed = is_review(header.names)
    flags = layout
    if reviewed:
        flags = layout.for_review()
        if missing := set(NEEDED_IN_REVIEW).difference(map(review_name, header.names)):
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
    if reviewed:
        chosen = replace(chosen, written_by_sentcnn=True)
    if chosen.labels_are_predictions:
        raise SentCNNError(
            f"{name}: {chosen.labels[0]} holds a model's predictions, and no other column has "
            "labels. Add the true labels, or name their column with --label-column."
        )
    _refuse_undecodable(table, chosen, layout)
    listener.notice(f"{name}: {header.description}; {chosen}")

    labels = _row_labels(table, chosen, known_labels, listener)
    if not header.named:
        _note_possible_header(table, labels, chosen, known_labels, listener)
    data = _collect(table, labels, chosen, listener)
    examples = data.train
    chosen_rows = _count_chosen(table, labels) if reviewed else 0
    if reviewed and not for_scoring:  # it may only remove rows, so it needs no labels
        corrections = _corrections(table, labels, chosen)
        return replace(data, chosen_rows=chosen_rows, corrections=corrections)
    if chosen_rows:
        listener.warning(
            f"{name}: review chose these rows, mostly for being hard, so a score or a threshold "
            "from them is biased. `sentcnn review --random` draws a sample to check by."
        )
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


def _refuse_undecodable(table: WholeTable, chosen: ChosenColumns, layout: Layout) -> None:
    for (file, records), column in product(table.parts.items(), chosen.texts + chosen.labels):
        if number := records.undecodable.get(column.name):
            raise SentCNNError(
                f"{file}, row {number}: {column} is not {layout.encoding or 'UTF-8'} text. "
                "If it is text at all, name its encoding with --encoding."
            )


def _row_labels(
    table: WholeTable, chosen: ChosenColumns, known_labels: Sequence[str], listener: Listener
) -> list[Labels | None]:
    """Each row's classes, or None if it has no label. Each distinct cell is worked out once."""
    name, records, rows = table.name, table.records, table.rows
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
        return table.place(cells.index(distinct[index]))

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
    table: WholeTable,
    labels: list[Labels | None],
    chosen: ChosenColumns,
    known_labels: Sequence[str],
    listener: Listener,
) -> None:
    """Point out a first row that was kept as data, though it could be a header."""
    rows = table.rows
    first = next(index for index, cells in enumerate(rows.cells) if count_filled(cells))
    name, number, cells = table.files[first], rows.lines[first], rows.cells[first]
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


def _prodigy_answers(table: WholeTable) -> Column | None:
    """The column in which Prodigy says whether a row's label was accepted."""
    if not isinstance(table.records, JsonRecords):
        return None
    for column in table.columns:
        if column.name == "answer" and column.values and PRODIGY_ANSWERS.issuperset(column.values):
            return column
    return None


def _is_total(row: int, labels: list[Labels | None]) -> bool:
    """Whether `row` is the last with a label, and that is a number that no other row has."""
    found = labels[row]
    is_last = not any(labels[later] for later in range(row + 1, len(labels)))
    return is_last and bool(NUMBER.fullmatch(" ".join(found or ()))) and labels.count(found) == 1


def _collect(
    table: WholeTable, labels: list[Labels | None], chosen: ChosenColumns, listener: Listener
) -> DataSet:
    """Each row that is not blank becomes an example or is counted in a notice."""
    data = DataSet(Examples([], []))
    skipped: defaultdict[str, list[int]] = defaultdict(list)
    rows, answers = table.rows, _prodigy_answers(table)
    unwanted = ("ignore",) if answers in chosen.labels else ("reject", "ignore")
    text_heading = normalise(" ".join(column.name for column in chosen.texts))
    texts = join_texts([rows.column((), column.index) for column in chosen.texts])
    for row, (cells, cell, found) in enumerate(zip(rows.cells, texts, labels, strict=True)):
        name, number = table.files[row], rows.lines[row]
        text = cell.strip()
        if chosen.written_by_sentcnn:
            text = unescape_formula(text)
        group = without_point_zero(cells[chosen.group.index].strip()) if chosen.group else ""
        if not text:
            if count_filled(cells):
                skipped["with no text"].append(row)
        elif len(text) <= len(text_heading) + 1 and _is_header(cells, chosen):
            skipped["repeating the header"].append(row)
        elif found is None:
            skipped["with no label"].append(row)
            data.unlabelled.append(SourcedText(check_length(text, name, number), name, number))
            if group:
                data.unlabelled_groups[text] = group
        elif text[:20].casefold() in TOTALS and _is_total(row, labels):
            skipped["with a spreadsheet's total"].append(row)
        elif answers and cells[answers.index] in unwanted:
            skipped[f"whose answer is {' or '.join(unwanted)}"].append(row)
        else:
            data.train.append(check_length(text, name, number), found, name, number)
            if chosen.group:
                data.train.groups.append(group)
    for reason, positions in skipped.items():
        listener.notice(f"{table.name}: skipped {table.format_rows(positions)} {reason}")
    return data


def _count_chosen(table: WholeTable, labels: list[Labels | None]) -> int:
    """The newly labelled rows of a review that have a probability, which a random sample lacks."""
    names = list(map(review_name, table.header.names))
    rows = (dict(zip(names, cells, strict=True)) for cells in table.rows.cells)
    return sum(
        found is not None and bool(row.get("probability")) and not row["old_label"]
        for row, found in zip(rows, labels, strict=True)
    )


def _corrections(
    table: WholeTable, labels: list[Labels | None], chosen: ChosenColumns
) -> list[Correction]:
    """The rows of a review. `labels` are those of its column `label`."""
    names = list(map(review_name, table.header.names))
    rows = table.rows
    named = [dict(zip(names, cells, strict=True)) for cells in rows.cells]
    old_cells = [row["old_label"] for row in named]
    old_labels = labels_in_cells(old_cells, None, table.place, multi_label=True)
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
