"""Reads labelled texts from a file, a pipe or a folder, and accounts for every row."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, pairwise, product
from operator import itemgetter
from pathlib import Path
from typing import Any

from sentcnn.errors import SentCNNError
from sentcnn.examples import DataSet, Examples, Labels, Provenance, SourcedText
from sentcnn.files import first_words
from sentcnn.files.batches import check_length, count_filled, join_texts
from sentcnn.files.columns import (
    Column,
    check_texts,
    flagged_columns,
    guess_label,
    guess_text,
    list_columns,
    optional_group_column,
    saved_columns,
)
from sentcnn.files.corrections import Correction, check_review, read_corrections
from sentcnn.files.folders import holds_parts, read_folder
from sentcnn.files.formats.json_rows import JsonRecords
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
    LABEL_NAMES,
    NO_FLAGS,
    NUMBER,
    TEXT_NAMES,
    Layout,
    SavedLayout,
    has_name,
    is_named,
    is_review,
    review_name,
)
from sentcnn.files.parts import read_parts
from sentcnn.files.provenance import LABELLED_BY, read_provenance
from sentcnn.files.source import is_folder
from sentcnn.files.table import WholeTable, read_whole_table
from sentcnn.system.escaping import unescape_formula
from sentcnn.system.listener import QUIET, Listener

TOTALS = {"total", "total:", "grand total", "sum", "summe", "gesamt", "합계", "合计", "合計"}
PRODIGY_ANSWERS = {"accept", "reject", "ignore"}

# The columns that `predict` and `review` write
PREDICTED_LABEL = re.compile(r"(predicted_)*label|suggested")
PREDICTED_SCORE = re.compile(r"(predicted_)+score")
PROBABILITY = re.compile(r"(predicted_)*probability")
ADDED = re.compile(
    r"(predicted_)*((label|probability)(_\d+)?|labels|(known_|repaired_)?tokens|phrases|explanation)"
    r"|suggested"
)
FOUR_DECIMALS = re.compile(r"([01]\.\d{4}(, )?)+.{0,6}")  # a cell may be cut short in the sample


@dataclass(frozen=True)
class FileData(DataSet):
    """A data set as it was read, with what it takes to apply reviewed tables to it."""

    corrections: list[Correction] | None = None  # the rows of reviewed tables
    unlabelled_groups: dict[str, str] = field(default_factory=dict)  # text -> its row's group


def read_labelled(
    source: str | Path,
    layout: Layout = NO_FLAGS,
    listener: Listener = QUIET,
    known_labels: Sequence[str] = (),
    for_scoring: bool = False,
) -> FileData:
    """Read one source. Its labelled rows are the result's `train`.

    `known_labels` help to find the label column, and give the classes their spellings.
    Rows that are only `for_scoring` need no groups, and may all have one label.
    """
    if is_folder(source) and not holds_parts(str(source)):
        examples, unlabelled = read_folder(Path(source), layout.encoding, known_labels, listener)
        return FileData(examples, unlabelled=unlabelled)
    known = set(map(normalise, known_labels))
    read = read_parts if is_folder(source) else read_whole_table
    table = read(source, layout, known, listener)
    by_first_word = table.records.format == first_words.LABEL_SPACE_TEXT
    if reviewed := is_review(table.header.names):
        check_review(table)
        layout = layout.for_review()
    if by_first_word:
        first_words.refuse_markup(table.columns[0], table.name)
        if not layout.label_columns:
            first_words.refuse_sentences(table.columns[0], known, table.name)
        if not layout.label_columns and not layout.text_columns:
            layout = replace(layout, label_columns=("1",))

    reader = _RowReader(table, layout, known_labels, for_scoring, listener)
    _refuse_undecodable(table, reader.texts + reader.labels, layout)
    listener.notice(f"{table.name}: {table.header.description}; {reader.describe()}")
    reader.blank_repeated_headers()
    labels = reader.read_labels()
    provenance = read_provenance(table, labels, reader.saved.label_separator)
    data = reader.collect(labels, provenance)
    if reviewed and not for_scoring:  # it may only remove rows, so it needs no labels
        return replace(data, corrections=read_corrections(table, labels, provenance))
    if not data.train:
        raise SentCNNError(
            f"{table.name} has no row with both a text and a label ({reader.describe()}). "
            "Fill them in, or choose other columns with --text-column and --label-column."
        )
    saved = reader.saved
    if by_first_word:
        first_words.note_second_labels(data.train, table.name, listener)
        # The two columns of such lines say nothing about the columns of a later table.
        saved = replace(saved, text_columns=(), label_columns=())
    return replace(data, layout=saved.to_json())


class _RowReader:
    """Reads a table by the columns that the flags give, else those of training, else a guess."""

    def __init__(
        self,
        table: WholeTable,
        layout: Layout,
        known_labels: Sequence[str],
        for_scoring: bool,
        listener: Listener,
    ) -> None:
        self.table, self.known_labels, self.listener = table, known_labels, listener
        self.skipped: defaultdict[str, list[int]] = defaultdict(list)  # rows, by the reason
        name, columns, saved = table.name, table.columns, layout.saved
        known = set(map(normalise, known_labels))
        added = _added_columns(columns)
        given_texts, given_labels, groups = _given_columns(table, layout, added, for_scoring)
        taken = {*given_texts, *given_labels, *groups, *added}
        if LABELLED_BY in map(review_name, table.header.names):
            taken.update(c for c in columns if review_name(c.name) in (LABELLED_BY, "suggested"))
        free = [column for column in columns if column not in taken]
        if not given_texts and not free:
            raise SentCNNError(f"{name} has no column left for the texts. Check the flags.")
        self.texts = check_texts(given_texts or [guess_text(free, known, name, saved)], name)
        free = [column for column in free if column not in self.texts]
        layout = replace(layout, is_part=layout.is_part or for_scoring)
        self.labels = given_labels or [_true_label(free, added, layout, known, name)]
        self.group = groups[0] if groups else None
        self.is_own_output = bool(added) or is_review(table.header.names)

        def spelled(chosen: list[Column]) -> tuple[str, ...]:
            return tuple(c.name if table.header.named else str(c.index + 1) for c in chosen)

        self.saved = SavedLayout(
            text_columns=spelled(given_texts),
            label_columns=spelled(given_labels),
            delimiter=layout.delimiter or saved.delimiter,
            label_separator=layout.label_separator or saved.label_separator,
            header_names=spelled(self.texts + self.labels) if table.header.named else (),
            column_count=len(columns),
            group_column=spelled(groups)[0] if groups else None,
        )
        passed_over = [] if given_labels else [c for c in free if c not in self.labels]
        self.rivals = [column for column in passed_over if column.could_be_label]

    def describe(self) -> str:
        role = "labels" if len(self.labels) > 1 else "label"
        text = f"text in {list_columns(self.texts, ' and ')}, {role} in {list_columns(self.labels)}"
        if self.group:
            text += f", group in {self.group}"
        if rivals := sorted(self.rivals, key=lambda c: not is_named(c.name, LABEL_NAMES)):
            text += f"; --label-column could choose {list_columns(rivals[:5], ' or ')} instead"
        return text

    def blank_repeated_headers(self) -> None:
        """Files that were joined by `cat` have their header several times."""
        rows, text = self.table.rows.cells, self.texts[0]
        names = {column.index: normalise(column.name) for column in self.texts + self.labels}
        for row, cells in enumerate(rows):
            is_short = len(cells[text.index].strip()) <= len(text.name) + 1  # a quick first test
            if is_short and all(normalise(cells[index]) == name for index, name in names.items()):
                rows[row] = [""] * len(cells)
                self.skipped["repeating the header"].append(row)

    def read_labels(self) -> list[Labels | None]:
        """Each row's classes, or None if it has no label. Each distinct cell is worked out once."""
        table, known_labels = self.table, self.known_labels
        label_cells = itemgetter(*(column.index for column in self.labels))  # a cell, or a tuple
        cells: list[Any] = list(map(label_cells, table.rows.cells))
        distinct = list(dict.fromkeys(cells))

        def where(index: int) -> str:
            return table.place(cells.index(distinct[index]))

        separator, class_names = self.saved.label_separator, table.records.class_names
        meanings: dict[Any, Labels | None]
        if len(self.labels) > 1:
            meanings = labels_in_indicators(distinct, [c.name for c in self.labels], where)
        else:
            meanings = labels_in_cells(distinct, separator, where, self.is_own_output)
            meanings |= dict.fromkeys(missing_numbers(distinct, known_labels))
            if names := class_names.get(self.labels[0].name):
                meanings = name_classes(meanings, names, known_labels)
        labels = merge_spellings(
            list(map(meanings.get, cells)), known_labels, table.name, self.listener
        )
        if separator is None and len(self.labels) == 1 and not class_names:
            classes = {label for found in set(labels) for label in found or ()}
            suggest_separator(classes.union(known_labels), table.name, self.listener)
        if not table.header.named:
            self._note_possible_header(labels)
        return labels

    def _note_possible_header(self, labels: list[Labels | None]) -> None:
        """Point out a first row that was kept as data, though it could be a header."""
        rows = self.table.rows
        first = next(index for index, cells in enumerate(rows.cells) if count_filled(cells))
        text, label = (rows.cells[first][c.index].strip() for c in (self.texts[0], self.labels[0]))
        if not (found := labels[first]) or not text:
            return
        start = f"{self.table.files[first]}: line {rows.lines[first]} is read as data"
        is_lone = labels.count(found) == 1 and 2 * len(set(labels)) <= len(rows)
        if is_lone and found[0] not in self.known_labels:
            self.listener.notice(
                f"{start}, though no other row has its label. "
                f"If it is a header, pass --label-column {label!r}"
            )
        elif has_name([text], TEXT_NAMES):
            self.listener.notice(f"{start}. If it is a header, pass --text-column {text!r}")

    def collect(self, labels: list[Labels | None], provenance: list[Provenance]) -> FileData:
        """Each row that is not blank becomes an example or is counted in a notice."""
        data, skipped = FileData(Examples([], [])), self.skipped
        table, rows, answers = self.table, self.table.rows, _prodigy_answers(self.table)
        unwanted = ("ignore",) if answers in self.labels else ("reject", "ignore")
        texts = join_texts([rows.column(column.index) for column in self.texts])
        for row, (cells, cell, found) in enumerate(zip(rows.cells, texts, labels, strict=True)):
            name, number = table.files[row], rows.lines[row]
            text = unescape_formula(cell.strip()) if self.is_own_output else cell.strip()
            group = without_point_zero(cells[self.group.index].strip()) if self.group else ""
            if not text:
                if count_filled(cells):
                    skipped["with no text"].append(row)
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
                if self.group:
                    data.train.groups.append(group)
                data.train.provenance.extend(provenance[row : row + 1])
        for reason, positions in skipped.items():
            self.listener.notice(f"{table.name}: skipped {table.format_rows(positions)} {reason}")
        return data


def _given_columns(
    table: WholeTable, layout: Layout, added: list[Column], for_scoring: bool
) -> tuple[list[Column], list[Column], list[Column]]:
    """The text, label and group columns of the flags, or else of training if they are free."""
    name, columns, saved = table.name, table.columns, layout.saved
    texts = flagged_columns(columns, layout.text_columns, "--text-column", name)
    labels = flagged_columns(columns, layout.label_columns, "--label-column", name)
    if layout.group_column and not for_scoring:
        groups = flagged_columns(columns, [layout.group_column], "--group-column", name)
    else:
        groups = [c for c in optional_group_column(columns, layout) if c not in texts + labels]
    flagged = {"--text-column": texts, "--label-column": labels, "--group-column": groups}
    for first, second in combinations(flagged, 2):
        if both := [column for column in flagged[first] if column in flagged[second]]:
            raise SentCNNError(f"{first} and {second} both give {both[0]}. Change one.")

    def recalled(values: Sequence[str]) -> list[Column]:
        found = saved_columns(columns, values, saved)
        return found if set(found).isdisjoint(texts + labels + groups + added) else []

    texts = texts or recalled(saved.text_columns)
    labels = labels or recalled(saved.label_columns)
    return texts, labels, groups


def _true_label(
    free: list[Column], added: list[Column], layout: Layout, known: set[str], name: str
) -> Column:
    """The likeliest of the `free` columns. Beside a model's answers, an `id` will not do."""
    if added:
        wants_scores = layout.scores or PREDICTED_SCORE.fullmatch(added[0].name)
        scores = [c for c in free if wants_scores and c.has_scores]
        free = [c for c in free if is_named(c.name, LABEL_NAMES) or c.holds(known) or c in scores]
        if not free:
            raise SentCNNError(
                f"{name}: {added[0]} holds a model's predictions, and no other column has "
                "labels. Add the true labels, or name their column with --label-column."
            )
    if not free:
        raise SentCNNError(f"{name} has no column left for the labels. Check the flags.")
    return guess_label(free, layout, known, name)


def _added_columns(columns: list[Column]) -> list[Column]:
    """The columns that `predict` or `review` added, which are not the truth. The label is first."""
    counts_tokens = any(column.name.endswith("known_tokens") for column in columns)  # as JSON does
    for label, probability in pairwise(columns):
        if probability.name == f"{label.name}_probability" and probability.matches(FOUR_DECIMALS):
            return [c for c in columns if c is label or c.name.startswith(f"{label.name}_")]
        if not (PREDICTED_LABEL.fullmatch(label.name) and PROBABILITY.fullmatch(probability.name)):
            continue
        # Other people's files have a `label` and a `probability` too.
        if label.name != "label" or counts_tokens or probability.matches(FOUR_DECIMALS):
            return [column for column in columns[label.index :] if ADDED.fullmatch(column.name)]
    return [column for column in columns if PREDICTED_SCORE.fullmatch(column.name)]


def _refuse_undecodable(table: WholeTable, columns: list[Column], layout: Layout) -> None:
    for (file, records), column in product(table.parts.items(), columns):
        if number := records.undecodable.get(column.name):
            raise SentCNNError(
                f"{file}, row {number}: {column} is not {layout.encoding or 'UTF-8'} text. "
                "If it is text at all, name its encoding with --encoding."
            )


def _prodigy_answers(table: WholeTable) -> Column | None:
    """The column in which Prodigy says whether a row's label was accepted."""
    answers = [c for c in table.columns if c.name == "answer" and c.values]
    is_prodigy = answers and PRODIGY_ANSWERS.issuperset(answers[0].values)
    return answers[0] if is_prodigy and isinstance(table.records, JsonRecords) else None


def _is_total(row: int, labels: list[Labels | None]) -> bool:
    """Whether `row` is the last with a label, and that is a number that no other row has."""
    found = labels[row]
    is_last = not any(labels[later] for later in range(row + 1, len(labels)))
    return is_last and bool(NUMBER.fullmatch(" ".join(found or ()))) and labels.count(found) == 1
