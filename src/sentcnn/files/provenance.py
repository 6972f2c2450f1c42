"""Tells the rows that a model labelled from those of a person, by the column `labelled_by`."""

from sentcnn.examples import Labels, Provenance
from sentcnn.files.labels import labels_in_cells, spelling_key
from sentcnn.files.layout import is_review, review_name
from sentcnn.files.table import WholeTable
from sentcnn.system.escaping import unescape_formula

LABELLED_BY = "labelled_by"


def read_provenance(
    table: WholeTable, labels: list[Labels | None], separator: str | None
) -> list[Provenance]:
    """One for each row, or none for a table that says nothing of it. `labels` are the rows' own.

    A label that is no longer the model's answer is a person's. Such corrections are part of a fair
    sample only beside at least as many answers that the person has marked as right.
    """
    reviewed = is_review(table.header.names)
    has_column = LABELLED_BY in map(review_name, table.header.names)
    if not (has_column or reviewed):
        return []
    models, old, suggested, probabilities = (
        cells_of(table, name) for name in (LABELLED_BY, "old_label", "suggested", "probability")
    )
    # Where `review` doubts a label, the suggestion is its own, and the labeller's is the old label.
    cells = [first or second for first, second in zip(old, suggested, strict=True)]
    has_answers = has_column and any(cells)
    answers = labels_in_cells(cells, separator, table.place, True) if has_answers else {}
    found, corrected, confirmed = [], [], 0
    for row, (label, cell, model) in enumerate(zip(labels, cells, models, strict=True)):
        # A random sample has no probabilities.
        is_picked = reviewed and bool(old[row] or probabilities[row])
        if has_answers and label is not None and (cell or model):
            if answers[cell] is None or label_keys(answers[cell]) != label_keys(label):
                corrected.append(row)
                model = ""
            elif not (model or is_picked):
                confirmed += 1
        found.append(Provenance(unescape_formula(model), is_picked))
    if sum(not found[row].is_picked for row in corrected) > confirmed:
        for row in corrected:
            found[row] = Provenance(is_picked=True)
    return found


def cells_of(table: WholeTable, name: str) -> list[str]:
    """A column of a review, which is empty if the person has deleted it."""
    found = [column.index for column in table.columns if review_name(column.name) == name]
    return [cells[found[-1]].strip() if found else "" for cells in table.rows.cells]


def label_keys(labels: Labels | None) -> set[str]:
    return set(map(spelling_key, labels or ()))
