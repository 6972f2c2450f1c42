"""Several files at once, the layout that a model recalls, unlabelled texts, labels from Python."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from test_reading import ROWS, lines, notices, write  # noqa: F401 (fixtures)

from sentcnn.errors import SentCNNError
from sentcnn.files.batches import BLOCK_BYTES
from sentcnn.files.layout import Layout, SavedLayout
from sentcnn.files.sequences import as_examples
from sentcnn.files.texts import read_texts, read_unlabelled
from sentcnn.jobs.data import read_held_out, read_splits
from sentcnn.system.listener import QUIET

# ruff: noqa: F811 (a fixture is named again by each test that uses it)
TEXTS = [text for text, _ in ROWS]
LABELS = [(label,) for _, label in ROWS]
TICKETS = "title|body|tags|team\n" + lines("Hi|{t}|{l};food|desk {n}")
TICKET_FLAGS = Layout(("title", "2"), ("tags",), delimiter="|", label_separator=";")


def training_rows(*paths, layout=None, listener=QUIET):
    return read_splits(list(map(str, paths)), None, None, layout or Layout(), (), listener)


def as_a_model_keeps_it(data):
    return Layout().with_saved(json.loads(json.dumps(data.layout)))


def held_out(path, layout=None, labels=("bad", "good")):
    return read_held_out(str(path), "test", layout or Layout(), labels, QUIET)


def test_rows_of_several_files_know_where_they_came_from(write):
    first = write("x,y,z\n" + lines("{t},{l},on {t}") + "so so,,on\n", "first.csv")
    second = write("\nGood\tfine tea\nbad\tcold tea\n", "second.tsv")
    data = training_rows(first, second, layout=Layout(("x",), ("y",)))
    assert data.train.texts == [*TEXTS, "fine tea", "cold tea"]
    assert data.train.labels == [*LABELS, ("good",), ("bad",)]
    taken = data.train.take([4, 0])
    assert [taken.origin(0), taken.origin(1)] == [(str(second), 2), (str(first), 2)]
    assert data.unlabelled == [("so so", str(first), 6)]
    with pytest.raises(SentCNNError, match="given twice"):
        training_rows(first, first, layout=Layout(("x",), ("y",)))


def test_each_of_several_files_may_hold_one_class(write):
    files = [write("text,label,day\n" + lines("{t}," + x + ",{l}"), f"{x}.csv") for x in "ab"]
    assert training_rows(*files).train.labels == [("a",)] * 4 + [("b",)] * 4


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_a_reviewed_table_corrects_the_other_files(write, order):
    rows = [*ROWS, ("=warm  tea", "good"), ROWS[0]]
    original = write(("body|kind\n" + lines("{t}|{l}", rows)).encode("cp1252"), "data.txt")
    reviewed = write(
        "\ufefftext;label;old_label;suggested;probability;file;line\n"
        "'=warm tea;bad;good;bad;0.9;data.txt;6\n"  # corrected
        "the soup was warm;good;good;bad;0.8;data.txt;2\n"  # left as it was
        "our bread was stale;;bad;good;0.7;data.txt;3\n"  # dropped
        "a new café;'-odd;;good;0.5;inbox.txt;1\n"
        "not looked at;;;good;0.5;inbox.txt;2\n",
        "reviewed.csv",
    )
    layout = Layout(("1",), ("kind",), delimiter="|", encoding="cp1252")
    data = training_rows(*[original, reviewed][order], layout=layout)
    expected = [*ROWS[2:], ROWS[0], ("=warm tea", "bad"), ROWS[0], ("a new café", "-odd")]
    assert [(t, *x) for t, x in zip(data.train.texts, data.train.labels, strict=True)] == expected
    assert data.layout["label_columns"] == ["kind"]


def test_a_reviewed_table_needs_labels_only_when_it_is_alone(write):
    reviewed = write("text,label,old_label,suggested,probability\ntea,,,good,0.5\n", "reviewed")
    assert len(training_rows(write(lines("{t},{l}")), reviewed).train) == len(ROWS)
    with pytest.raises(SentCNNError, match="no row has a label yet"):
        training_rows(reviewed)


def test_trainings_flags_apply_to_a_file_with_the_same_columns(write):
    data = training_rows(write(TICKETS), layout=TICKET_FLAGS)
    saved = as_a_model_keeps_it(data)
    assert data.train.texts[0] == "Hi the soup was warm"
    moved = "team|tags|body|title\n" + lines("desk {n}|{l};food|{t}|Hi")
    assert held_out(write(moved), saved) == data.train
    other = held_out(write("text,label\n" + lines("{t},{l}")), saved)
    assert (other.texts, other.labels) == (TEXTS, LABELS)
    flags_win = Layout(("body",), saved=saved.saved)
    assert held_out(write(TICKETS), flags_win).texts == TEXTS


def test_numbered_columns_apply_only_to_a_file_of_the_same_width(write):
    table = write(lines("{t}\t{t} today\t{l}"))
    saved = as_a_model_keeps_it(training_rows(table, layout=Layout(("1",))))
    assert held_out(table, saved).texts == TEXTS
    assert held_out(write(lines("{l}\t{t}")), saved).texts == TEXTS


@pytest.mark.parametrize("data", [None, 7, {"text_columns": "x", "delimiter": 1, "later": 2}])
def test_a_faulty_saved_layout_is_no_layout(data):
    assert SavedLayout.from_json(data) == SavedLayout()


def test_predict_reads_a_table_only_if_it_has_trainings_columns(write):
    saved = as_a_model_keeps_it(training_rows(write(TICKETS), layout=TICKET_FLAGS))
    for content in (
        "body|title\nsoup|Hi\n",
        "title,body\nHi,soup\n",
        '{"title":"Hi","body":"soup"}',
    ):
        columns = read_texts(write(content), saved)
        (batch,) = columns.batches
        assert columns.texts(batch) == ["Hi soup"]
    for content in ("title\nbody\n", "a|b|c|d\ne|f|g|h\n", "warm, soup\n", "", "\n"):
        columns = read_texts(write(content), saved)
        batches = columns.batches
        assert not columns.is_table
        assert b"".join(batch.data for batch in batches) == content.encode()
    with pytest.raises(SentCNNError, match="line 2: not a JSON object"):  # and not plain lines
        list(read_texts(write('{"title":"Hi","body":"soup"}\n{"title"\n'), saved).batches)


def test_json_rows_keep_their_own_text(write):
    for content in ('{"text": "a", "n": 1e400}\n' * 2, '[{"text": "a",\n "n": 1e400}]'):
        columns = read_texts(write(content), Layout(("text",)))
        (batch,) = columns.batches
        assert batch.rows(columns.names)[0] == ["a", "1e400"]
        assert batch.json_lines(columns.names).decode()[0] == '{"text": "a", "n": 1e400}'


PREDICTED = {
    "label": "id,text,label,probability\n" + lines("{n},{t},good,0.9000"),
    "top two": "text,label,probability,label_2\n" + lines("{t},good,0.9000,bad"),
    "JSON": lines('{{"text": "{t}", "label": "good", "probability": 0.9, "known_tokens": 4}}'),
}


@pytest.mark.parametrize("form", PREDICTED)
def test_predictions_are_not_taken_for_the_truth(write, form):
    path = write(PREDICTED[form])
    with pytest.raises(SentCNNError, match=r"holds a model's predictions.*--label-column"):
        held_out(path, Layout(saved=SavedLayout(label_columns=("label",), header_names=("x",))))
    assert held_out(path, Layout(label_columns=("label",))).labels == [("good",)] * 4
    with pytest.raises(SentCNNError, match="holds a model's predictions"):
        training_rows(path)


@pytest.mark.parametrize(
    "content",
    [
        "text,team,label,probability\n" + lines("{t},{l},good,0.9000"),
        "text,label,predicted_label,probability\n" + lines("{t},{l},good,0.9000"),
        "text,label,probability\n" + lines("{t},{l},0.66"),  # not what sentcnn writes
    ],
)
def test_true_labels_are_found_beside_predictions(write, content):
    assert held_out(write(content)).labels == LABELS


@pytest.mark.parametrize(
    ("name", "content", "first_line"),
    [
        ("inbox.txt", lines("{t}"), 1),
        ("inbox.csv", "text\n" + lines("{t}"), 2),
        ("inbox", "id,body\n" + lines("{n},{t}"), 2),
        ("inbox.csv", lines("{n},{t}"), 1),
        ("inbox", lines("{n}\t{t}"), 1),
        ("inbox", lines('{{"id": {n}, "body": "{t}"}}'), 1),
        ("inbox", gzip.compress(lines("__label__{l} {t}").encode(), mtime=0), 1),
        ("inbox", "title|body\n" + lines("|{t}"), 2),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_unlabelled_texts_come_from_lines_or_tables(write, name, content, first_line):
    path = write(content, name)
    expected = [(text, str(path), line) for line, text in enumerate(TEXTS, first_line)]
    assert list(read_unlabelled([path], Layout(("title", "body"), delimiter="|"))) == expected


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("inbox.txt", ["hello, my card is lost", "well, where is it", "thanks,bye"]),
        ("inbox.txt", ["question", '"late" again; why', "1,000 times", "a@b|c"]),
        ("inbox.csv", ["late, cold", "fine", "warm, soft, sweet", "dull"]),
    ],
)
def test_a_line_with_commas_is_one_text(write, name, texts):
    path = write("\n\n".join(texts), name)
    assert [each.text for each in read_unlabelled([path], Layout(("2",), delimiter="|"))] == texts


@pytest.mark.parametrize("start", [b"", b"id,text\n"])
def test_unlabelled_texts_stream(write, start):
    texts = read_unlabelled([write(start + b"1,warm soup\n" * BLOCK_BYTES + b"\xff")])
    assert next(texts).text.endswith("warm soup")  # the bad byte is still far ahead


MATRIX = np.array([[0, 1], [1, 1]])


@pytest.mark.parametrize(
    ("labels", "expected", "multi_label"),
    [
        ([b"pos", b"neg"], "pos neg", False),
        (np.array([b"pos", b"neg"]), "pos neg", False),
        ([0, 1.0], "0 1", False),
        (["1.0", "2.0"], "1.0 2.0", False),
        (["1.0", 1], "1 1", False),
        ([True, False], "True False", False),
        (torch.tensor([3, 4]), "3 4", False),
        (list(torch.tensor([3.0, 4.0])), "3 4", False),
        (np.array([["a"], ["b"]]), "a b", False),
        (pd.DataFrame({"y": ["a", "b"]}), "a b", False),
        ([("a",), ("b",)], "a b", False),
        ([("0", "1"), ("2", "0")], "0+1 0+2", True),
        (np.eye(2), "0 1", False),
        ([["a"], ["b"]], "a b", True),
        (MATRIX, "1 0+1", True),
        (MATRIX.astype(bool).tolist(), "1 0+1", True),
        (torch.tensor(MATRIX), "1 0+1", True),
        (scipy.sparse.csr_matrix(MATRIX), "1 0+1", True),
        (pd.DataFrame(MATRIX, columns=["a", "b"]), "b a+b", True),
        ([{"a": 0, "b": 1}, {"a": 1.0, "b": True}], "b a+b", True),
        (pd.Series(["['b']", "['b', 'a']"]), "b a+b", True),
    ],
    ids=lambda value: " ".join(str(value).split())[:30],
)
def test_labels_from_python_are_the_classes_meant(labels, expected, multi_label):
    examples = as_examples(["warm soup", "cold tea"], labels)
    assert " ".join("+".join(row) for row in examples.labels) == expected
    assert examples.multi_label == examples.take([0, 1]).multi_label == multi_label


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("ab", "one entry for each text"),
        ({"a": 0, "b": 1}, "one entry for each text"),
        (["a", b"\xff"], r"labels\[1\].*not UTF-8"),
        (["a", ["b", None]], r"labels\[1\] is missing"),
        (["a", float("nan")], r"labels\[1\] is missing"),
        (np.array([[0.2, 0.8], [0.6, 0.4]]), r"labels\[0\].*scores"),
        ([[0, 0, 1], [1, 1]], "equally long"),
        (np.zeros((2, 2, 2)), "nested"),
        ([[np.zeros((2, 2))], [{"a": np.zeros(2)}]], "nested"),
    ],
    ids=lambda value: " ".join(str(value).split())[:30],
)
def test_unclear_labels_from_python_are_refused(labels, message):
    with pytest.raises(SentCNNError, match=message):
        as_examples(["warm soup", "cold tea"], labels)


def test_python_labels_take_a_models_spelling_of_a_number():
    assert as_examples(["a", "b"], [0, 1.0], ["0.0", "1.0"]).labels == [("0.0",), ("1.0",)]


def test_rows_that_all_have_the_same_labels_are_refused(write):
    orders = [["good", "bad"], ["bad", "good"]] * 2  # as a zero-shot tool ranks them
    rows = (json.dumps({"text": t, "labels": x}) for t, x in zip(TEXTS, orders, strict=True))
    with pytest.raises(SentCNNError, match="no label tells the rows apart"):
        training_rows(write("\n".join(rows)))
    with pytest.raises(SentCNNError, match="no label tells the rows apart"):
        as_examples(TEXTS, orders)
    assert len(as_examples(TEXTS, orders, known_labels=["bad", "good", "odd"])) == len(TEXTS)


@pytest.mark.parametrize(
    ("content", "column"),
    [
        ("category,body,kind\n" + lines("c{n},{t},{l}"), "Category"),
        ("text,body,kind\n" + lines("c{n},{t},{l}"), "text"),
        (lines("{t}\t{l}\t c{n}"), "3"),
    ],
)
def test_the_group_column_is_neither_the_text_nor_the_label(write, content, column):
    data = training_rows(write(content), layout=Layout(group_column=column))
    assert (data.train.texts, data.train.labels) == (TEXTS, LABELS)
    assert data.train.groups == ["c0", "c1", "c2", "c3"]
    assert held_out(write(content), as_a_model_keeps_it(data)) == data.train


def test_only_data_must_have_the_group_column(write):
    path, layout = write("text,label\n" + lines("{t},{l}")), Layout(group_column="customer")
    with pytest.raises(SentCNNError, match=r"no column 'customer'.*--group-column"):
        training_rows(path, layout=layout)
    with pytest.raises(SentCNNError, match=r"no columns.*--group-column"):
        training_rows(write("fine\n", "set/good.txt").parent, layout=layout)
    with pytest.raises(SentCNNError, match="--label-column and --group-column both give"):
        training_rows(path, layout=Layout(label_columns=("2",), group_column="label"))
    assert (held_out(path, layout).texts, held_out(path, layout).groups) == (TEXTS, [])
    for content in ("id,body\n" + lines("{n},{t}"), "text,body\n" + lines("c{n},{t}")):
        found = read_unlabelled([write(content)], Layout(group_column="text"))
        assert [each.text for each in found] == TEXTS


@pytest.mark.parametrize("content", ['id,"te"xt\n1,soup\n2,tea\n', 'id,"te"xt\n1,"so"up\n\n'])
def test_a_header_that_cannot_be_read_is_named_rather_than_a_missing_column(write, content):
    with pytest.raises(SentCNNError, match="line 1: not valid CSV"):
        read_texts(write(content, "rows.csv"), Layout(("text",)))
