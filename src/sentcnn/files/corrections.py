"""Reads the tables that `review` wrote and a person corrected, and applies them to DATA.

A reviewed row with an old label replaces the row of DATA that it came from. Since it was written,
its text may have been edited, a spreadsheet may have rewritten its labels, and DATA may have moved
or gained lines. So a row is found by its file, line and text together, and is refused if they
leave a doubt.
"""

import os
import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from sentcnn.errors import SentCNNError
from sentcnn.examples import Examples, Labels, Provenance
from sentcnn.files.labels import labels_in_cells
from sentcnn.files.layout import NEEDED_IN_REVIEW, REVIEW_COLUMNS, review_name
from sentcnn.files.provenance import cells_of, label_keys
from sentcnn.files.spreadsheets import could_become
from sentcnn.files.table import WholeTable
from sentcnn.system.escaping import unescape_formula
from sentcnn.system.listener import Listener

MIN_SIMILARITY = 0.6  # of an edited text to its original, where nothing else vouches for its line
COMPARED_CHARACTERS = 1000


class Correction(NamedTuple):
    """A row of the table that `review` writes, as a person left it."""

    text: str
    labels: Labels | None  # None if the cell is empty
    old_labels: Labels | None  # None for a text that had no label
    file: str  # where the review found the row; "" and 0 if the table does not say
    line: int
    own_line: int  # in the table itself
    provenance: Provenance


def check_review(table: WholeTable) -> None:
    if missing := set(NEEDED_IN_REVIEW).difference(map(review_name, table.header.names)):
        raise SentCNNError(
            f"{table.name} is a review without its column {missing.pop()!r}. Put that column back."
        )


def read_corrections(
    table: WholeTable, labels: list[Labels | None], provenance: list[Provenance]
) -> list[Correction]:
    """The rows of a review. `labels` are those of its column `label`."""
    cells = {name: cells_of(table, name) for name in REVIEW_COLUMNS}
    old_labels = labels_in_cells(cells["old_label"], None, table.place, multi_label=True)
    corrections = []
    for row, own_line in enumerate(table.rows.lines):
        text, file = (unescape_formula(cells[name][row]) for name in ("text", "file"))
        # A spreadsheet may write line 1234 as `1,234` or `1234.0`.
        line = int(re.sub(r"[.,]0{1,2}$|\D", "", cells["line"][row])[:12] or 0)
        old = old_labels[cells["old_label"][row]]
        corrections.append(
            Correction(text, labels[row], old, file, line, own_line, provenance[row])
        )
    return corrections


def apply_reviews(
    train: Examples,
    reviews: dict[str, list[Correction]],
    unlabelled_groups: dict[str, str],
    known_labels: Sequence[str],
    listener: Listener,
    has_originals: bool,
) -> Examples:
    """`train` as corrected. Unless DATA `has_originals`, the reviews' rows stand alone."""
    dropped: set[str] = set()  # texts that an earlier review removed, and that a later may name
    for name in _in_order_of_writing(reviews):
        corrections = reviews[name]
        originals = _find_originals(train, corrections, name)
        for each in corrections:
            is_lost = each.old_labels is not None and each not in originals
            if is_lost and has_originals and text_key(each.text) not in dropped:
                raise _no_such_row(each, name)
        dropped.update(text_key(each.text) for each in originals if each.labels is None)
        restored = _restore_labels(train, known_labels, corrections, originals, name, listener)
        train = _apply(train, corrections, originals, restored, unlabelled_groups, name, listener)
    return train


def without_overruled(rows: Examples, listener: Listener) -> Examples:
    """`rows` without those that a model labelled, where a person has labelled the same text."""
    if rows.has_true_labels:
        return rows
    pairs = zip(map(text_key, rows.texts), rows.provenance, strict=True)
    keys = [(key, bool(each.model)) for key, each in pairs]
    own = {key for key, is_models in keys if not is_models}
    kept = [row for row, (key, is_models) in enumerate(keys) if not (is_models and key in own)]
    if overruled := len(rows) - len(kept):
        listener.notice(
            f"A person's label replaces a model's for the same text: {overruled:,} rows"
        )
    return rows.take(kept)


def _in_order_of_writing(reviews: dict[str, list[Correction]]) -> list[str]:
    """The reviews' names as given, except that each comes after those whose rows it corrects."""

    def corrects(name: str, other: str) -> bool:
        return name != other and any(_shared_path(each.file, other) for each in reviews[name])

    ordered, waiting = [], list(reviews)
    while waiting:
        ordered.append(min(waiting, key=lambda name: any(corrects(name, each) for each in waiting)))
        waiting.remove(ordered[-1])
    return ordered


def _apply(
    examples: Examples,
    corrections: list[Correction],
    originals: dict[Correction, int],
    restored: dict[str, str],
    unlabelled_groups: dict[str, str],
    name: str,
    listener: Listener,
) -> Examples:
    """`examples` without the `originals`, and with each of the `corrections` that has a label."""
    added = Examples([], [])
    for each in corrections:
        if each.labels is None or not each.text:
            continue
        row = originals.get(each)
        labels = tuple(restored.get(label, label) for label in each.labels)
        if row is not None and each.labels == each.old_labels and _had_labels(each, examples, row):
            labels = examples.labels[row]  # the person left the cell alone
        added.append(each.text, labels, name, each.own_line)
        original = examples.provenance[row] if examples.provenance and row is not None else None
        if row is None or (original and original.model):
            added.provenance.append(each.provenance)
        else:  # mending a person's label does not make the row any less of a sample
            added.provenance.append(original or Provenance())
        if examples.groups:
            group = unlabelled_groups.get(each.text, "") if row is None else examples.groups[row]
            added.groups.append(group)

    replaced = set(originals.values())
    edited = sum(text_key(c.text) != text_key(examples.texts[r]) for c, r in originals.items())
    moved = sum(each.line not in (0, examples.lines[row]) for each, row in originals.items())
    kind = "reviewed rows" if added.has_true_labels else "rows"
    listener.notice(
        f"{name}: {kind} added: {len(added):,}; earlier rows replaced: {len(replaced):,}"
        + (f"; texts edited: {edited:,}" if edited else "")
        + (f"; found on other lines: {moved:,}" if moved else "")
    )
    kept = examples.take(row for row in range(len(examples)) if row not in replaced)
    kept.extend(added)
    return kept


def _no_such_row(correction: Correction, name: str) -> SentCNNError:
    place = f" (it was in {correction.file}, line {correction.line})" if correction.file else ""
    return SentCNNError(
        f"{name}, line {correction.own_line}: {correction.text[:40]!r} corrects no row of DATA"
        f"{place}. Give that file as DATA too, or put the text back as DATA has it. "
        "To add it as a new row, empty its old_label."
    )


# Finding the rows that are replaced


class _Anchor(NamedTuple):
    """A reviewed row that was found by its text. It shows where the lines near it have gone."""

    line: int  # as the review has it
    file: str  # where it is now
    shift: int  # how many lines it has moved down


def _find_originals(
    examples: Examples, corrections: list[Correction], name: str
) -> dict[Correction, int]:
    """The row of `examples` that each correction replaces, for those that surely have one."""
    replacing = [each for each in corrections if each.old_labels is not None]
    found = _find_by_text(examples, replacing)
    _refuse_lone_moves(examples, found, name)
    return found | _find_by_line(examples, [each for each in replacing if each not in found], found)


def _refuse_lone_moves(examples: Examples, found: dict[Correction, int], name: str) -> None:
    """Refuse a row that seems to have moved while later ones stayed, if a similar text is at its
    line. Its text may have been edited into that of another row."""
    stayed = {each: row for each, row in found.items() if examples.lines[row] == each.line}
    last_line = max((each.line for each in stayed), default=0)
    moved = [each for each in found if each not in stayed and each.line < last_line]
    for each, row in _find_by_line(examples, moved, stayed).items():
        if row not in found.values() and are_similar(examples.texts[row], each.text):
            raise SentCNNError(
                f"{name}, line {each.own_line}: {each.text[:40]!r} could correct line {each.line} "
                f"or line {examples.lines[found[each]]} of {examples.files[found[each]]}. "
                "Give it the text and the line that DATA has for the row that is meant."
            )


def _find_by_text(examples: Examples, corrections: list[Correction]) -> dict[Correction, int]:
    """Among the rows with a correction's text, its old label, file and line decide."""
    copies: dict[str, dict[int, None]] = {text_key(each.text): {} for each in corrections}
    rows_at_line = defaultdict(list)
    for row, text in enumerate(examples.texts):
        if (key := text_key(text)) in copies:
            copies[key][row] = None
            rows_at_line[examples.lines[row]].append(row)

    found = {}
    for may_have_moved in (False, True):  # the rows that are still in place are claimed first
        for each in corrections:
            free = copies[text_key(each.text)]
            nearby = free if may_have_moved else rows_at_line[each.line]
            candidates = [] if each in found else [row for row in nearby if row in free]
            fitting = [row for row in candidates if _had_labels(each, examples, row)]
            if not fitting and may_have_moved:  # the label has been changed since the review
                in_place = [row for row in candidates if examples.lines[row] == each.line]
                fitting = candidates if len(candidates) == 1 else in_place
            if fitting:
                found[each] = max(fitting, key=lambda r: _shared_path(each.file, examples.files[r]))
                del free[found[each]]
    return found


def _find_by_line(
    examples: Examples, edited: list[Correction], found: dict[Correction, int]
) -> dict[Correction, int]:
    """The rows at the lines of corrections whose texts were edited.

    The rows that were `found` by their texts show whether lines have shifted. If those above and
    below have moved alike, the line is sure. With none below, the text must still be similar.
    """
    if not edited:
        return {}
    anchors: defaultdict[str, list[_Anchor]] = defaultdict(list)
    for each, row in sorted(found.items(), key=lambda item: item[0].line):
        file, line = examples.origin(row)
        anchors[each.file].append(_Anchor(each.line, file, line - each.line))
    rows_at = defaultdict(list)  # JSON may have several rows on a line
    for row in set(range(len(examples))).difference(found.values()):
        rows_at[examples.origin(row)].append(row)
    files = list(dict.fromkeys(examples.files))

    originals = {}
    for each in edited:
        known = anchors[each.file]
        if not (file := known[0].file if known else _same_file(each.file, files)):
            continue
        position = bisect(known, each.line, key=lambda anchor: anchor.line)
        above = known[position - 1] if position else _Anchor(0, file, 0)
        below = known[position] if position < len(known) else None
        if below and (below.file, below.shift) != (above.file, above.shift):
            continue
        rows = rows_at[above.file, each.line + above.shift]
        fitting = [row for row in rows if _had_labels(each, examples, row)]
        if not below or len(rows) > 1:
            fitting = [row for row in fitting if are_similar(examples.texts[row], each.text)]
        if len(fitting) == 1:
            originals[each] = fitting[0]
            rows.remove(fitting[0])
    return originals


def text_key(text: str) -> str:
    return " ".join(unescape_formula(text).split())


def are_similar(original: str, edited: str) -> bool:
    first, second = (text[:COMPARED_CHARACTERS].casefold() for text in (original, edited))
    similarity = SequenceMatcher(None, first, second, autojunk=False).ratio()
    return similarity >= MIN_SIMILARITY or first in second or could_become(original, edited)


def _had_labels(correction: Correction, examples: Examples, row: int) -> bool:
    """Whether a row's labels are a correction's old ones."""
    labels, old = examples.labels[row], correction.old_labels or ()
    if len(labels) == len(old) == 1:
        return could_become(labels[0], old[0])
    return label_keys(labels) == label_keys(old)


def _same_file(path: str, files: list[str]) -> str:
    """The one of `files` whose path ends most like `path`, or "" if there is no such one."""
    longest = max((_shared_path(path, file) for file in files), default=0)
    best = [file for file in files if _shared_path(path, file) == longest]
    return best[0] if longest and len(best) == 1 else ""


def _shared_path(first: str, second: str) -> int:
    """How many parts two paths share at their ends: 2 for `a/b/c.csv` and `b\\c.csv`."""
    parts_from_end = [re.split(r"[/\\]", path)[::-1] for path in (first, second)]
    return len(os.path.commonprefix(parts_from_end))  # noqa: RUF071 (these are lists of parts)


# Undoing what a spreadsheet did to the labels


def _restore_labels(
    examples: Examples,
    known_labels: Sequence[str],
    corrections: list[Correction],
    originals: dict[Correction, int],
    name: str,
    listener: Listener,
) -> dict[str, str]:
    """The class that each new label means, where a spreadsheet has rewritten it."""
    classes = sorted(set(known_labels).union(*set(examples.labels)))
    # An old label shows what the spreadsheet made of its row's label.
    was_rewritten = any(
        _had_labels(each, examples, row)
        and label_keys(each.old_labels) != label_keys(examples.labels[row])
        for each, row in originals.items()
    )
    meanings: dict[str, str] = {}
    for each in corrections:
        if not each.labels or len(each.labels) > 1 or each.labels == each.old_labels:
            continue  # a spreadsheet leaves a list alone
        label = each.labels[0]
        if label in meanings or (label in classes and not was_rewritten):
            continue
        fitting = [known for known in classes if could_become(known, label)]
        if len(fitting) > 1:
            raise SentCNNError(
                f"{name}, line {each.own_line}: the label {label!r} could be "
                f"{' or '.join(map(repr, fitting[:3]))}, as a spreadsheet rewrites them. "
                "Import the review's columns as text, and correct it again."
            )
        meanings[label] = fitting[0] if fitting else label  # or it is a new class
    if shown := [f"{label!r} as {meant!r}" for label, meant in meanings.items() if label != meant]:
        listener.notice(f"{name}: labels as DATA spells them: read {', '.join(shown[:5])}")
    return meanings
