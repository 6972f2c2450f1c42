"""The table that `review` writes, after a person and a spreadsheet have had it."""

from pathlib import Path

import pytest

from sentcnn.errors import SentCNNError
from sentcnn.files.layout import Layout
from sentcnn.jobs.data import read_splits
from sentcnn.system.listener import QUIET

TEXTS = [
    "the parcel is late",
    "I was charged twice",
    "reset my password",
    "no courier came today",
    "where is our invoice",
    "cannot log in",
]
HEADER = "\ufefftext,label,old_label,suggested,probability,file,line\r\n"  # as 0.2.0 wrote it


def write_data(labels="abcabc", name="data.csv", texts=TEXTS):
    """Row n of `texts` is on line n + 2, and its customer is `cn`."""
    rows = zip(texts, labels, strict=True)
    lines = (f"{text},{label},c{n}\n" for n, (text, label) in enumerate(rows))
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("text,label,customer\n" + "".join(lines))


def write_review(*rows, name="review.csv", file="data.csv"):
    """Each row is a text, its new label, its old label and its line."""
    lines = (f'{text},"{new}","{old}",,0.9,{file},{line}\r\n' for text, new, old, line in rows)
    Path(name).write_text(HEADER + "".join(lines), "utf-8")


def joined(*names, layout=None):
    names = names or ("data.csv", "review.csv")
    return read_splits(names, None, None, layout or Layout(), (), QUIET).train


def rows_of(examples):
    return sorted((t, *x) for t, x in zip(examples.texts, examples.labels, strict=True))


def table(labels, texts=TEXTS):
    return sorted(zip(texts, labels, strict=True))


@pytest.mark.parametrize(
    ("classes", "rewritten"),
    [
        (["010", "002", "001"], ["10", "2", "1"]),
        (["1.0", "1.50", "2.0"], ["1", "1,5", "2"]),
        (["true", "false", "unsure"], ["TRUE", "FALSE", "unsure"]),
        (["+1", "-1", "1e3"], ["1", "-1", "1.00E+03"]),
        (["10%", "25%", "50%"], ["0.1", "0.25", "0.5"]),
        (["2024-03-01", "2024-04-01", "2024-05-01"], ["3/1/2024", "4/1/2024", "5/1/2024"]),
        (["2024-03-01", "2024-04-01", "2024-05-01"], ["01.03.24", "01.04.24", "01.05.24"]),
        (["1-2", "3-5", "6-10"], ["2-Jan", "5-Mar", "2026-06-10 00:00:00"]),
    ],
    ids=str,
)
def test_labels_that_a_spreadsheet_rewrote_are_datas_own(classes, rewritten):
    (a, b, c), (new_a, new_b, new_c) = classes, rewritten
    write_data(classes * 2)
    write_review(
        (TEXTS[3], new_c, new_a, 5),  # the rows have been sorted, too
        (TEXTS[1], new_b, new_b, 3),
        (TEXTS[0], new_b, new_a, 2),
        ("a new text", new_a, "", 1),
    )
    assert rows_of(joined()) == table([b, b, c, c, b, c, a], [*TEXTS, "a new text"])


def test_a_rewritten_label_that_fits_two_classes_is_refused():
    write_data(["1.1", "1.10", "007"] * 2)
    write_review((TEXTS[2], "1.1", "7", 4))
    with pytest.raises(SentCNNError, match=r"review.csv, line 2: .*'1.1' or '1.10'"):
        joined()
    write_review((TEXTS[2], "1.1", "007", 4), (TEXTS[1], "1.10", "1.10", 3))  # saved as text
    assert rows_of(joined()) == table(["1.1", "1.10", "1.1", "1.1", "1.10", "007"])


def test_a_new_class_stays_new():
    write_data(["2024-01-04", "2024-02-01", "7"] * 2)
    write_review((TEXTS[0], "2024-04-01", "2024-01-04", 2), (TEXTS[2], "8", "7", 4))
    assert joined().labels[-2:] == [("2024-04-01",), ("8",)]


@pytest.mark.parametrize("file", ["data.csv", r"C:\old\data.csv", "../away/data.csv"])
def test_an_edited_text_replaces_its_row(file):
    write_data()
    write_review(("I was charged twice!!", "a", "b", 3), file=file)
    assert rows_of(joined()) == table("aacabc", [TEXTS[0], "I was charged twice!!", *TEXTS[2:]])


@pytest.mark.parametrize("file", ["data.csv", "its_old_name.csv", "standard input"])
def test_the_rows_around_it_vouch_for_a_text_that_was_written_anew(file):
    write_data()
    write_review(("[removed]", "a", "b", 3), (TEXTS[4], "b", "b", 6), file=file)
    assert rows_of(joined()) == table("aacabc", [TEXTS[0], "[removed]", *TEXTS[2:]])


def test_rows_are_found_after_datas_lines_have_shifted():
    write_data("babcabc", texts=["hello", *TEXTS])
    write_review((TEXTS[0], "c", "a", 2), ("I was charged 2x", "a", "b", 3), (TEXTS[3], "", "a", 5))
    texts = ["hello", TEXTS[0], "I was charged 2x", TEXTS[2], *TEXTS[4:]]
    assert rows_of(joined()) == table("bcacbc", texts)


@pytest.mark.parametrize(
    "rows",
    [
        [("not in the data", "a", "b", 99)],
        [("not in the data", "a", "b", 3)],  # its row was deleted, and another took the line
        [("I was charged twice!!", "a", "c", 3)],
        [
            ("I was charged once", "a", "b", 3),
            (TEXTS[4], "b", "b", 7),
        ],  # deleted, as later rows show
        [(TEXTS[1], "a", "b", 3), (TEXTS[1], "c", "b", 3)],
    ],
)
def test_a_row_that_matches_none_is_refused(rows):
    write_data()
    write_review(*rows)
    with pytest.raises(SentCNNError, match=r"review.csv, line \d: .*no row of DATA.*data.csv"):
        joined()


def test_of_equal_texts_the_one_at_the_file_and_line_is_replaced():
    for folder in ("x", "y"):
        write_data("aab", f"{folder}/data.csv", ["same", "same", "other"])
    write_review(("same", "b", "a", 3), file="/moved/y/data.csv")
    examples = joined("x/data.csv", "y/data.csv", "review.csv")
    kept = [examples.origin(row) for row in range(len(examples))]
    assert len(kept) == 6 and ("y/data.csv", 3) not in kept


@pytest.mark.parametrize("order", [("review.csv", "again.csv"), ("again.csv", "review.csv")])
def test_a_later_round_corrects_an_earlier_one(order):
    write_data()
    write_review((TEXTS[0], "b", "a", 2), ("a new text", "a", "", 1))
    second_round = (TEXTS[0], "c", "b", 2), ("a newer text", "b", "a", 3)
    write_review(*second_round, name="again.csv", file="review.csv")
    assert rows_of(joined("data.csv", *order)) == table("cbcabcb", [*TEXTS, "a newer text"])


def test_two_reviews_may_name_the_same_rows():
    write_data()
    write_review((TEXTS[0], "b", "a", 2), (TEXTS[5], "", "c", 7))
    write_review((TEXTS[0], "c", "a", 2), (TEXTS[5], "", "c", 7), name="again.csv")
    assert rows_of(joined("data.csv", "review.csv", "again.csv")) == table("cbcab", TEXTS[:5])


def test_a_reviewed_row_keeps_its_group():
    write_data([*"abcab", ""])
    write_review((TEXTS[1], "a", "b", 3), (TEXTS[5], "c", "", 7), ("a new text", "a", "", 1))
    examples = joined(layout=Layout(group_column="customer"))
    expected = {text: f"c{n}" for n, text in enumerate(TEXTS)} | {"a new text": ""}
    assert dict(zip(examples.texts, examples.groups, strict=True)) == expected


def test_a_review_is_known_by_its_columns_however_they_are_written():
    write_data()
    header = "Text,Label,Old Label,Suggested,Probability,File,Line\n"
    Path("review.csv").write_text(f"{header}{TEXTS[0]},b,a,b,0.9,data.csv,2.0\n")
    assert rows_of(joined()) == table("bbcabc")
    header = "text,label,suggested,probability,file,line\n"
    Path("review.csv").write_text(f"{header}{TEXTS[0]},b,b,0.9,data.csv,2\n")
    with pytest.raises(SentCNNError, match="review without its column 'old_label'"):
        joined()


def test_a_text_that_was_edited_into_another_rows_does_not_replace_that_row():
    write_data("abaa", texts=["teh parcel is late", TEXTS[1], TEXTS[2], "the parcel is late"])
    write_review(("the parcel is late", "b", "a", 2), (TEXTS[1], "b", "b", 3))
    with pytest.raises(SentCNNError, match=r"line 2: .*could correct line 2 or line 5 of data.csv"):
        joined()
