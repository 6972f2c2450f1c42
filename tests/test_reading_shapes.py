"""What labelling tools, pandas and Hugging Face export: read as meant, or refused by name."""

import bz2
import csv
import gzip
import io
import json
import tarfile
import zipfile

import pandas as pd
import pytest
from test_reading import ROWS, lines, notices, read, write  # noqa: F401 (fixtures)

from sentcnn.errors import SentCNNError
from sentcnn.files.labelled import read_labelled
from sentcnn.files.layout import Layout
from sentcnn.files.texts import read_unlabelled

# ruff: noqa: F811 (a fixture is named again by each test that uses it)
TEXTS = [text for text, _ in ROWS]
OBJECTS = [{"text": text, "label": label} for text, label in ROWS]


def jsonl(objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def as_csv(cells, header=("text", "label")):
    out = io.StringIO()
    csv.writer(out).writerows([header, *zip(TEXTS, cells, strict=True)])
    return out.getvalue()


def zipped(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def labels_of(rows):
    return ["+".join(labels) for _, *labels in rows]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["[0, 0, 1]", "[1, 1, 0]", "[0, 0, 0]", ""], ["2", "0+1", ""]),
        (["[0.0, 1.0]", "[1.0, 0.0]"] * 2, ["1", "0"] * 2),
        (["[0. 1. 0.]", "[1. 0.\n 1.]", "[ True False False]", "[0 0 1]"], ["1", "0+2", "0", "2"]),
        (["[0, 1]", "[1]", "[0]", "[]"], ["0+1", "1", "0", ""]),
        (["[2 0]", "[1]", "[ 2 10]", "[np.int64(3), np.int64(1)]"], ["2+0", "1", "2+10", "3+1"]),
        (["['a', 'b']", "['a' 'b']", '["it\'s"]', "['x, y']"], ["a+b", "a+b", "it's", "x, y"]),
        (["('a', 'b')", "{'a'}", "[np.str_('b')]", "[]"], ["a+b", "a", "b", ""]),
        (["['a']", "['b']", "[]", "['a']"], ["a", "b", "a"]),
        (['{"choices": ["a", "b"]}', "a", "b", ""], ["a+b", "a", "b"]),
        (["{'a': 1.0, 'b': 0.0}", '{"a": true, "b": true}', "{'a': 0}", ""], ["a", "a+b", ""]),
        (["1", "1.0", "2.00", "-3.0"], ["1", "1", "2", "-3"]),
        (["1.0", "1.1", "1.10", "007"], ["1.0", "1.1", "1.10", "007"]),
        (["ok", "\uff4f\uff4b", "\uff11", "1"], ["ok", "ok", "1", "1"]),
        (["a", "#N/A", "#DIV/0!", "#1"], ["a", "#1"]),
        (["[red]", "(0, 5]", "(1, 5)", "[0-10]"], ["[red]", "(0, 5]", "(1, 5)", "[0-10]"]),
        (["'=x", "'-ve", "'-1'", "'tis"], ["=x", "-ve", "'-1'", "'tis"]),
    ],
    ids=str,
)
def test_a_label_is_a_value_not_its_printed_form(read, cells, expected):
    assert labels_of(read(as_csv(cells))) == expected


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("[0.2, 0.8]", "list of scores"),
        ('{"a": 0.2, "b": 0.8}', "scores other than 0 and 1"),
        ('{"id": 3, "name": "a"}', "nested object"),
        ('[[0, 4, "PER"]]', "is nested"),
        ("[0, 3, 0, 0]", "repeats a number"),
        ("[0 0 1 ... 0 0 0]", "cut short"),
    ],
)
def test_an_unclear_label_is_refused_with_its_line(read, cell, message):
    with pytest.raises(SentCNNError, match=f"line 3: the label .*{message}"):
        read(as_csv(["", cell, cell, cell]))


def test_a_separator_leaves_printed_lists_alone_and_drops_brackets(read):
    cells = ["['a', 'b']", "[a, b]", "[a]", "a,b"]
    assert labels_of(read(as_csv(cells), label_separator=",")) == ["a+b", "a+b", "a", "a+b"]


def test_the_models_spelling_of_a_label_wins(read):
    assert labels_of(read(as_csv(["1", "2.0"] * 2), known=["1.0", "2"])) == ["1.0", "2"] * 2
    assert labels_of(read(as_csv(["IT", "it"] * 2), known=["IT", "it"])) == ["IT", "it"] * 2


def test_doccanos_separator_is_suggested(read, notices):
    read(as_csv(["C#", "C", "F#", "C"]))
    assert "--label-separator" not in notices.heard
    read(as_csv(["a#b", "a", "b", "b"]))
    assert "--label-separator '#'" in notices.heard


def test_a_second_label_with_another_prefix_is_reported(read, notices):
    read("class__a class__b warm soup\nclass__b cold tea\nclass__a stale bread\n")
    assert "1 texts begin with a second label" in notices.heard and "'class__'" in notices.heard


def test_prodigys_rejected_rows_are_not_learnt(read, notices):
    answers = ["accept", "reject", "ignore", "accept"]
    rows = [each | {"answer": answer} for each, answer in zip(OBJECTS, answers, strict=True)]
    assert read(jsonl(rows)) == [ROWS[0], ROWS[3]]
    learnt = ["accept", "reject", "accept"]
    assert "skipped 2 rows (lines 2, 3) whose answer is reject" in notices.heard
    assert labels_of(read(jsonl(rows), label_columns=("answer",))) == learnt
    assert "skipped 1 row (line 3) whose answer is ignore" in notices.heard
    assert labels_of(read(jsonl([row | {"label": "food"} for row in rows] * 2))) == learnt * 2


SAME_ROWS = {
    "array": json.dumps(OBJECTS),
    "indented array": json.dumps(OBJECTS, indent=2),
    "array, a row a line": "[" + ",\r\n".join(map(json.dumps, OBJECTS)) + "]\r\n",
    "pandas": json.dumps({key: {n: o[key] for n, o in enumerate(OBJECTS)} for key in OBJECTS[0]}),
    "pandas by index": json.dumps(dict(enumerate(OBJECTS)), indent=1),
    "spaCy": jsonl(
        {"text": t, "cats": {"good": x == "good", "bad": x == "bad"}, "n": 1} for t, x in ROWS
    ),
    "Prodigy choices": jsonl(
        {"text": t, "options": [{"id": "good"}], "accept": [x], "answer": "accept"} for t, x in ROWS
    ),
    "doccano": jsonl({"id": 1, "data": t, "label": [x], "Comments": []} for t, x in ROWS),
    "zip": zipped({"a/rows.csv": lines("{t},{l}"), "__MACOSX/a/._rows.csv": "junk"}),
    "zip of JSON": zipped({"rows.json": json.dumps(OBJECTS)}),
}


@pytest.mark.parametrize("form", SAME_ROWS)
def test_every_export_gives_the_same_rows(read, form):
    assert read(SAME_ROWS[form]) == ROWS


def test_a_json_array_may_be_one_enormous_line(read):
    padded = [each | {"pad": 3 * 10**6 * "x"} for each in OBJECTS]
    assert read(json.dumps(padded), text_columns=("text",)) == ROWS


def test_rows_of_a_json_array_know_their_lines(write):
    examples = read_labelled(write(SAME_ROWS["indented array"])).train
    assert examples.lines == [2, 6, 10, 14]


@pytest.mark.parametrize("pattern", ["{t}|{l}", "{l} | {t}", "{t} .@{l}", "{n}:::{l}:::{t}"])
def test_another_delimiter_is_named_and_then_read(read, pattern):
    delimiter = next(mark for mark in ("|", "@", ":::") if mark in pattern)
    with pytest.raises(SentCNNError, match=f"Pass --delimiter '?[{delimiter}]+'?$"):
        read(lines(pattern))
    found = read(lines(pattern), delimiter=delimiter)
    assert [(text.removesuffix(" ."), label) for text, label in found] == ROWS


def test_a_text_may_hold_the_other_delimiter(read):
    content = lines("{t}@{l}") + '"Mail" ann@example.org@bad\n'
    assert read(content, delimiter="@") == [*ROWS, ('"Mail" ann@example.org', "bad")]
    content = "text|label\n" + lines("{t}|{l}") + '"a|\nb"|bad\n'
    assert read(content, "pandas.csv", delimiter="|") == [*ROWS, ("a|\nb", "bad")]


def test_a_mention_in_every_text_is_not_a_delimiter(read):
    assert read(lines("{n} @ann {t}"))[0] == ("@ann the soup was warm", "0")


def test_columns_of_zero_and_one(read):
    content = "text,rude,spam\na b,1,0\nc d,1.0,1\ne f,0,0\ng h,,\ni j,0,1\n"
    with pytest.raises(SentCNNError, match=r"give them all: --label-column rude --label-col"):
        read(content)
    flags = {"label_columns": ("rude", "3")}
    assert labels_of(read(content, **flags)) == ["rude", "rude+spam", "", "spam"]
    with pytest.raises(SentCNNError, match="line 7: column 'spam' holds '-1'"):
        read(content + "k l,0,-1\n", **flags)


def test_text_columns_are_joined_in_the_order_given(read):
    content = "title,body,label\nHello,warm soup,a\n,cold tea,b\n,,b\n"
    expected = [("warm soup Hello", "a"), ("cold tea", "b")]
    assert read(content, text_columns=("body", "title")) == expected


def test_a_header_that_shares_a_name_with_a_class(read):
    rows = [(text, "urgent" if label == "bad" else "routine") for text, label in ROWS]
    content = "comments\tneeds_reply\turgent\n" + lines("{t}\tTrue\t{l}", rows)
    assert read(content, label_columns=("3",)) == rows
    for name in ("text", "label"):
        rows = [(text, name if label == "bad" else "image") for text, label in ROWS]
        assert read("text,label\n" + lines("{t},{l}", rows), known=[name, "image"]) == rows


def a_tar():
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("pos/1.txt"))
    return out.getvalue()


YAML = "nlu:\n" + lines("- intent: {l}\n  examples: |\n" + "    - {t}\n" * 9)
LABEL_STUDIO = [
    {"id": n, "file_upload": "a.csv", "data": {"text": t}, "annotations": [{"result": [x]}]}
    for n, (t, x) in enumerate(ROWS)
]
REFUSED = {
    "YAML": (YAML, "YAML"),
    "Markdown": (lines("## intent:{l}\n" + "- {t}\n" * 9), "Markdown list"),
    "ARFF": ("% notes\n\n@RELATION r\n@data\n" + lines("'{t}',{l}"), "Weka ARFF"),
    "XML": ('<?xml version="1.0"?>\n<rows/>', "is XML"),
    "single quotes": (lines("{l};{t}") + "bad;'late; cold'\n", "single quotes.*quotechar"),
    "rows under a key": (json.dumps({"version": "1", "data": OBJECTS}), "nested JSON.*'data'"),
    "intents": (json.dumps({"good": TEXTS, "bad": TEXTS}, indent=1), "nested JSON"),
    "Label Studio": (json.dumps(LABEL_STUDIO), "nested JSON.*JSON-MIN"),
    "nested text": (jsonl({"x": {"a": t}, "label": x} for t, x in ROWS), "nested JSON.*'x'"),
    "broken array": (SAME_ROWS["indented array"][:-20], "line 16: not valid JSON"),
    "deep": (jsonl(OBJECTS) + '{"a":' + "[" * 900 + "]" * 900 + "}", "line 5: JSON is nested"),
    "deeper": ('[{"a":' + "[" * 10**5, "line 1: JSON is nested"),
    "zip of two": (zipped({"train.csv": "", "test.csv": ""}), "zip of 2 files.*Unpack"),
    "damaged zip": (SAME_ROWS["zip"][:45] + b"junk" + SAME_ROWS["zip"][49:], "damaged"),
    "zip of gzip": (zipped({"rows.gz": gzip.compress(b"a,b")}), "gzip file inside"),
    "bzip2 of bzip2": (bz2.compress(bz2.compress(b"a,b")), "bzip2 file inside.*Unpack"),
    "tar": (a_tar(), "tar archive"),
    "header alone": ("id,comment_text,toxic,insult\n", "no rows"),
    "unfamiliar header alone": ("Äußerung;Stimmung\n", "no rows"),
}


@pytest.mark.parametrize("shape", REFUSED)
def test_what_is_not_read_is_named(read, shape):
    content, message = REFUSED[shape]
    with pytest.raises(SentCNNError, match=message) as refusal:
        read(content)
    assert "--" not in str(refusal.value)  # no flag would help


DOCUMENTS = [
    "one\n\ntwo",
    'say "hi"\n"bye"\n',
    "plain",
    "if x:\n\treturn",
    "a\tb\nc\nd\ne",
    "long\n" * 300,
]


@pytest.mark.parametrize("name", ["data", "data.tsv"])
@pytest.mark.parametrize(
    "columns", ["label text", "text label", "id text label", "text note label"]
)
def test_a_tsv_of_documents(write, columns, name):
    rows = [
        {"id": n, "text": f"{n} {text}", "note": "x\ny", "label": "ab"[n % 2]}
        for n, text in enumerate(DOCUMENTS)
    ]
    table = pd.DataFrame(rows)[columns.split()].to_csv(sep="\t", index=False)
    examples = read_labelled(write(table, name)).train
    assert examples.texts == [row["text"].strip() for row in rows]
    assert examples.labels == [(row["label"],) for row in rows]
    assert examples.lines[:2] == [2, 5 + ("note" in columns)]


@pytest.mark.parametrize("pattern", ["{l}\t{t}", "{t}\t{l}", "{l}\t{t}\n"])
def test_stray_quotes_in_a_tsv_join_no_lines(read, pattern):
    rows = [('"it was hot', "good"), *ROWS, ('it was 7"', "bad"), ('"so it', "bad"), ('is"', "bad")]
    assert read(lines(pattern, rows)) == rows


def test_sparks_backslashes_in_a_csv(read):
    cells = [r'"a \"real\" treat, C:\\x"', r'"7\""', r'"it ends in \"', r"C:\\x"]
    texts = ['a "real" treat, C:\\x', '7"', "it ends in \\", r"C:\\x"]
    content = "text,label\n" + "".join(f"{cell},a\n" for cell in cells)
    assert read(content) == [(text, "a") for text in texts]


@pytest.mark.parametrize("plain_rows", [0, 9])
def test_doccanos_fasttext(read, plain_rows):
    rows = [("late, cold", "bad"), ('a "real"\n\nfine\ntreat', "good"), *[ROWS[0]] * plain_rows]
    records = [f"__label__{label} {text} " for text, label in rows]
    records[0] += "__comment__is it bad?"
    assert read(pd.Series(records).to_csv(index=False, header=False)) == rows
    assert read('"__label__bad late, cold"  \n__label__good tea\n') == [rows[0], ("tea", "good")]


def test_a_title_does_not_beat_a_longer_text(read, write):
    content = "Title,Excerpt,Categ\n" + lines("Note {n},{t} all day,{l}")
    assert read(content, label_columns=("Categ",)) == [(f"{t} all day", x) for t, x in ROWS]
    with pytest.raises(SentCNNError, match=r"could be column 1 \('Title'\) or column 2"):
        read(content)
    assert (
        read("title,url,label\n" + lines("{t},https://example.org/{n}/" + "x" * 50 + ",{l}"))
        == ROWS
    )
    # A model that learnt from the titles alone goes on reading them.
    learnt = read_labelled(write("Title,Categ\n" + lines("{t},{l}"))).layout
    assert read_labelled(write(content), Layout().with_saved(learnt)).train.texts[0] == "Note 0"


@pytest.mark.parametrize("constant", ["type", "label"])
def test_a_column_of_one_value_is_not_the_label(read, write, constant):
    content = f"avis,texte,{constant}\n" + lines("{l},{t},web")
    assert read(content) == ROWS
    assert labels_of(read(content, is_part=True)) == ["web"] * 4
    assert read_labelled(write(content), for_scoring=True).train.labels == [("web",)] * 4


def test_other_columns_that_could_be_the_label_are_named(read, notices):
    content = "id,annotator,label,text,topic\n" + lines("{n},1,{l},{t},new {l}")
    assert read(content, label_columns=("label",)) == ROWS and "topic" not in notices.heard
    assert read(content) == ROWS
    assert "('label'); --label-column could choose column 5 ('topic') instead\n" in notices.heard


LISTS = {
    "tokens": jsonl({"text": t.split(), "label": x} for t, x in ROWS),
    "one row": jsonl([*OBJECTS, {"text": [101, 7], "label": "bad"}]),
    "messages": jsonl({"text": [{"role": "user", "content": t}], "label": x} for t, x in ROWS),
    "printed": pd.DataFrame({"text": t.split(), "label": x} for t, x in ROWS).to_csv(),
    "printed, long": pd.DataFrame({"text": t.split() * 40, "label": x} for t, x in ROWS).to_csv(),
}


@pytest.mark.parametrize("form", LISTS)
def test_a_text_that_is_a_list_is_refused(read, write, form):
    with pytest.raises(SentCNNError, match=r"the text in .* is a list"):
        read(LISTS[form], text_columns=("text",))
    with pytest.raises(SentCNNError, match=r"the text in .* is a list"):
        list(read_unlabelled([write(LISTS[form])], Layout(("text",))))


def test_a_text_may_begin_with_a_bracket(read):
    rows = [(f"['{text}'] said the cook", label) for text, label in ROWS]
    assert read(lines("{t}\t{l}", rows)) == rows


def test_signs_are_labels_though_they_look_like_a_list(read):
    assert labels_of(read("+ warm soup\n- cold tea\n" * 3)) == ["+", "-"] * 3


def test_new_keys_on_every_row_do_not_widen_the_table(read, write, notices):
    rows = [{"text": "warm soup", f"key {n}": n} for n in range(3000)] + OBJECTS
    assert read(jsonl(rows)) == ROWS
    assert "further ones do not become columns" in notices.heard
    assert read_labelled(write(jsonl(rows))).layout["column_count"] < 250


def write_folder(write, files):
    for name, content in files.items():
        path = write("", "set/.hidden").parent / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    return write("", "set/.hidden").parent


def test_a_folder_a_class(write, notices):
    files = {"pos/1.txt": "warm\nsoup\n", "pos/2.txt": " ", "neg/1": "cold", "unsup/0.txt": "tea"}
    folder = write_folder(write, files | {"urls_pos.txt": "x", "README": "y"})
    data = read_labelled(folder, Layout(), notices)
    assert (data.train.texts, data.train.labels) == (["cold", "warm\nsoup"], [("neg",), ("pos",)])
    assert data.train.origin(1) == (str(folder / "pos" / "1.txt"), 1)
    assert [each.text for each in data.unlabelled] == ["tea"]
    assert "urls_pos.txt" in notices.heard and "1 file with no text" in notices.heard


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"train/pos/1.txt": "a", "test/pos/1.txt": "b"}, "holds splits"),
        ({"pos/old/1.txt": "a", "neg/1.txt": "b"}, r"the folder pos.old\. Move it out"),
        ({"pos.txt": "a", "neg.txt": "b", "old/pos.txt": "c"}, r"the folder old\. Move it out"),
        ({"all/pos/1.txt": "a", "all/neg/1.txt": "b"}, "Name the folder that has the classes"),
        (dict.fromkeys(["xaa", "xab"], jsonl(OBJECTS)), "labels of their own"),
        ({"a/rows.csv": "a,b", "b/rows.csv": "c,d"}, "Name the labelled files"),
        ({"a_labels.txt": lines("{l}"), "a_text.txt": lines("{t}")}, "parallel files.*paste"),
        ({"y.txt": "0\n1\n1\n0\n", "x.txt": lines("{t}")}, "parallel files"),
        ({"pos_train.txt": "a", "pos_test.txt": "b"}, "named for a split"),
        (dict.fromkeys(["a.txt", "b.txt"], lines("{l}\t{t}") * 2), "labels of their own"),
        ({f"doc{n}.txt": text for n, text in enumerate(TEXTS)}, "a file for each text"),
    ],
)
def test_other_folders_are_refused(read, write, files, message):
    with pytest.raises(SentCNNError, match=message):
        read(write_folder(write, files))


def test_excels_escapes_and_errors(read, tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [["text", "label"], ["warm_x000D_\nsoup", "good"], ["cold tea", "#N/A"]]:
        book.active.append(row)
    book.save(path := tmp_path / "book.xlsx")
    assert read(path) == [("warm\nsoup", "good")]
    assert read(zipped({"book.xlsx": path.read_bytes()})) == [("warm\nsoup", "good")]


@pytest.fixture
def parquet_file(tmp_path):
    parquet, arrow = pytest.importorskip("pyarrow.parquet"), pytest.importorskip("pyarrow")

    def parquet_file(columns, features=None):
        metadata = features and {"huggingface": json.dumps({"info": {"features": features}})}
        parquet.write_table(arrow.table(columns, metadata=metadata), tmp_path / "rows.parquet")
        return tmp_path / "rows.parquet"

    return parquet_file


def test_hugging_faces_class_names(read, parquet_file):
    classes = {"names": ["bad", "good"], "_type": "ClassLabel"}
    path = parquet_file({"text": TEXTS, "label": [1, 0, 1, -1]}, {"label": classes})
    assert read(path) == read(path, known=["bad", "good"]) == ROWS[:3]
    assert labels_of(read(path, known=["0", "1"])) == ["1", "0", "1"]
    lists = {"text": TEXTS, "labels": [[1], [0, 1], [], [0]]}
    path = parquet_file(lists, {"labels": {"feature": classes, "_type": "Sequence"}})
    assert labels_of(read(path)) == ["good", "bad+good", "", "bad"]


def test_parquet_types_that_python_lacks(read, parquet_file):
    arrow = pytest.importorskip("pyarrow")
    columns = {
        "text": [text.encode() for text in TEXTS],
        "label": [label.encode() for _, label in ROWS],
        "at": arrow.array([1, 2, 3, 4], arrow.timestamp("ns")),
        "far": arrow.array([2**50] * 4, arrow.timestamp("ms")),
        "image": [b"\xff\xd8"] * 4,
    }
    assert read(parquet_file(columns)) == ROWS
    path = parquet_file(columns | {"text": [text.encode("cp1252") for text in TEXTS]})
    with pytest.raises(SentCNNError, match=r"row 3.*--encoding"):
        read(path)
    assert read(path, encoding="cp1252") == ROWS
