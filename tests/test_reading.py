"""Labelled files as people save them, and the mistakes that must not pass in silence."""

import gzip
import io
import json
import os
import subprocess
import sys
import threading

import pytest
from support import SHARED, needs_data

from sentcnn.errors import MissingExtraError, SentCNNError
from sentcnn.examples import MAX_TEXT_BYTES
from sentcnn.files.batches import BLOCK_BYTES
from sentcnn.files.labelled import read_labelled
from sentcnn.files.layout import Layout
from sentcnn.files.texts import read_texts
from sentcnn.system.listener import Listener

ROWS = [
    ("the soup was warm", "good"),
    ("our bread was stale", "bad"),
    ("what a lovely café", "good"),
    ("we waited an hour", "bad"),
]


def lines(pattern, rows=ROWS):
    return "".join(pattern.format(t=t, l=label, n=n) + "\n" for n, (t, label) in enumerate(rows))


class Notices(Listener):
    heard = ""

    def notice(self, message):
        self.heard += message + "\n"


@pytest.fixture
def notices():
    return Notices()


@pytest.fixture
def write(tmp_path):
    def write(content, name="data"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(write, notices):
    """Content or a path to (text, label, ...) rows. By default the file's name gives no hint."""

    def read(content, name="data", known=(), **layout):
        source = content if isinstance(content, os.PathLike) else write(content, name)
        examples = read_labelled(source, Layout(**layout), notices, known).train
        return [(t, *labels) for t, labels in zip(examples.texts, examples.labels, strict=True)]

    return read


SAME_ROWS = {
    "label first": lines("{l}\t{t}"),
    "label last": lines("{t}\t{l}"),
    "sentence, label": "sentence\tlabel\n" + lines("{t}\t{l}"),
    "id, document, label": "id\tdocument\tlabel\n" + lines("{n}\t{t}\t{l}"),
    "semicolons": "Text;Category\n" + lines("{t};{l}"),
    "commas": lines("{t},{l}"),
    "spaced commas": "text, label\n" + lines('"{t}", {l}'),
    "unfamiliar names": "Äußerung;Stimmung\n" + lines("{t};{l}"),
    "compound names": "review_id,reviewText,user_rating,2024\n" + lines("{n},{t},{l},7"),
    "pandas index": ",0,1\n" + lines("{n},{t},{l}"),
    "identifiers and dates": lines("ab{n}x\t2024-03-1{n}\t{t}\t{l}"),
    "constant column": lines("web\t{t}\t{l}"),
    "title": "Our reviews\n\ntext,label\n" + lines("{t},{l}"),
    "title of two cells": "Exported,today\n,\ntext,label\n" + lines("{t},{l}"),
    "title, unfamiliar names": "Umfrage;\n;\nÄußerung;Stimmung\n" + lines("{t};{l}"),
    "empty rows and columns": "text,label,,\n" + lines("{t},{l},,") + ",,,\n\n",
    "fastText": lines("__label__{l} {t}"),
    "fastText, tab": lines("__label__{l}\t{t}"),
    "fastText, last": lines("{t} __label__{l}"),
    "fastText, last, tab": lines("{t}\t__label__{l}"),
    "first word": lines("{l} {t}"),
    "JSON Lines": lines('{{"id": {n}, "text": "{t}", "label": "{l}"}}'),
    "JSON Lines, unfamiliar keys": lines('{{"y": "{l}", "x": "{t}"}}'),
    "byte-order mark": "\ufeff" + lines("{l}\t{t}"),
    "CRLF": lines("{t}\t{l}\r"),
    "CR": lines("{t}\t{l}").replace("\n", "\r"),
    "no last line end": lines("{t}\t{l}").rstrip(),
    "gzip": gzip.compress(lines("{t},{l}").encode()),
}


@pytest.mark.parametrize("form", SAME_ROWS)
def test_every_form_gives_the_same_rows(read, notices, form):
    assert read(SAME_ROWS[form]) == ROWS
    assert "with no text" not in notices.heard and "with no label" not in notices.heard


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            'pos\t"lovely stuff\nneg\tdull\nneg\ta 7" flop\n',
            [('"lovely stuff', "pos"), ("dull", "neg"), ('a 7" flop', "neg")],
        ),
        ('"she said ""no"""\t4\n', [('she said "no"', "4")]),
        (
            'text,label\r\n"late, cold\nand wet",bad\r\n"a ""real"" treat",good\r\n',
            [("late, cold\nand wet", "bad"), ('a "real" treat', "good")],
        ),
        ("1 a fine film\n0 a dull film\n", [("a fine film", "1"), ("a dull film", "0")]),
        ("1 fine , fun\n0 dull , long\n", [("fine , fun", "1"), ("dull , long", "0")]),
        ("good, fun;pos\nbad, dull;neg\n", [("good, fun", "pos"), ("bad, dull", "neg")]),
        (
            "label,text\nNone,null\nNA,nan\n007,a\n7,b\n",
            [("null", "None"), ("nan", "NA"), ("a", "007"), ("b", "7")],
        ),
        ("pos\ta\x85b\nneg\tc\u2028d\re\n", [("a\x85b", "pos"), ("c\u2028d\re", "neg")]),
        ("text,label\n<script>,[red]x\n=1+1,y\n", [("<script>", "[red]x"), ("=1+1", "y")]),
        ("0\tcomment\n1\ttext\n", [("comment", "0"), ("text", "1")]),
        ("x\ta fair review\ny\ta bad play\n", [("a fair review", "x"), ("a bad play", "y")]),
        ('{"text": "cut \\ud83d", "label": 1.0}\n', [("cut ?", "1")]),
    ],
)
def test_cells_are_read_exactly(read, content, expected):
    assert read(content) == expected


@pytest.mark.parametrize(
    ("content", "layout", "message"),
    [
        ("title,body,label\n" + lines("on {t},{t},{l}"), {}, r"'title'.*'body'.*--text-column"),
        (lines("{t}\t{t} today\t{l}"), {}, "column 1 or column 2.*--text-column"),
        (lines("{t}\t{l}\tx{l}"), {}, "column 2 or column 3.*--label-column"),
        ("id,date,label\n" + lines("{n},2024-03-1{n},{l}"), {}, "no column of texts"),
        ("text,label\n" + lines("{t},"), {}, "no row with both"),
        ("id,text,label\n" + lines("{n},,{l}"), {}, "no row with both"),
        ("text,label\n" + lines("{t},{l}"), {"text_columns": ("x",)}, "no column 'x'.*'text'"),
        (lines("{t},{l}"), {"label_columns": ("3",)}, "no column '3'"),
        (lines("{t},{l}"), {"label_columns": ("1",), "text_columns": ("1",)}, "both give column 1"),
        ("warm soup\ncold soup\n", {}, "no labels"),
        ("the soup was cold\nI liked it\n" * 50, {}, r"no labels.*label<TAB>text\.$"),
        ("x warm\ny cold\n" * 20 + "a b\nc d\n", {}, "no labels.*--label-column 1"),
        ('text,label\nfine,a\n"open,b\nmore,a\n', {}, "line 3: not valid CSV"),
        ('text,label\n"open,b\n"shut",a\nfine,a\n', {}, "line 2: not valid CSV"),
        ("text,label\nfine,a\nlate, cold,b\nok,a\n", {}, "line 3: 3 cells"),
        ("text,label,,\nfine,a,,\nlate, cold,b,,\nok,a,,\n", {}, "line 3: 5 cells"),
        (lines("{l}\t{t}") + "bad\tone\ttwo\n", {}, "line 5: 3 cells"),
        ('{"text": "a", "label": "b"}\n{"text": \n', {}, "line 2: not a JSON object"),
        (b"neg\tdull\npos\ta caf\xe9 tale\n", {}, "data, line 2.*--encoding"),
        (lines("{l}\t{t}").encode("utf-16"), {}, "data, line 1.*--encoding"),
        ("pos\tfine\n".encode("utf-16-le"), {}, "data, line 1.*--encoding"),
        (b"neg\tdull\npos\t\x81\n", {"encoding": "cp1252"}, "data, line 2: not cp1252"),
        (b'[{"text": "a", "label": "b"},\n{"text": "\xe9"}]', {}, "data, line 2.*--encoding"),
        (gzip.compress(b"pos\tfine\n")[:-5], {}, "damaged gzip"),
        ("\n \n", {}, "no rows"),
        ("text,label\n", {}, "no rows"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_mistakes_get_their_cause(read, content, layout, message):
    with pytest.raises(SentCNNError, match=message):
        read(content, **layout)


def test_a_csv_of_plain_sentences_has_no_labels(read):
    with pytest.raises(SentCNNError, match="one column, so no labels"):
        read("warm soup\nlate, cold tea\nstale bread\n", "data.csv")


def test_a_missing_file_is_named(read, tmp_path):
    with pytest.raises(SentCNNError, match=r"cannot read .*absent"):
        read(tmp_path / "absent")


@pytest.mark.parametrize(
    "text", ["é" * (MAX_TEXT_BYTES // 2 + 1), "x" * 9 * MAX_TEXT_BYTES], ids=len
)
def test_an_enormous_text_is_refused(read, text):
    with pytest.raises(SentCNNError, match="data, line 5: over the limit"):
        read(lines("{l}\t{t}") + f"bad\t{text}\n")


def test_lines_are_counted_across_blocks(read):
    count = BLOCK_BYTES // 4
    with pytest.raises(SentCNNError, match=f"line {count + 1}:"):
        read("pos\t맛\r\n".encode() * count + b"neg\t\xff\n")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be"])
def test_a_named_encoding(read, encoding):
    assert read(lines("{l}\t{t}").encode(encoding), encoding=encoding) == ROWS


def test_the_locale_does_not_matter_and_nothing_heavy_is_imported(write):
    code = (
        "import sys; from sentcnn.files import labelled, texts;"
        "assert labelled.read_labelled('-').train.texts[2].endswith('caf\\xe9');"
        "assert not {'torch', 'pandas'} & set(sys.modules)"
    )
    env = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run([sys.executable, "-c", code], input=SAME_ROWS["gzip"], env=env)
    assert done.returncode == 0


def test_standard_input_stays_open(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(lines("{l}\t{t}").encode())))
    assert len(read_labelled("-").train) == len(ROWS)
    assert not sys.stdin.closed


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe(read, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[SAME_ROWS["gzip"]], daemon=True).start()
    assert read(pipe) == ROWS


def test_flags_choose_columns_by_name_or_number(read, notices):
    content = "Kurz,Lang,Art\n" + lines("on {t},{t},{l}")
    assert read(content, text_columns=("lang",)) == ROWS
    assert read(content, text_columns=("2",), label_columns=("Art",)) == ROWS
    assert "header on line 1; text in column 2 ('Lang'), label in column 3 ('Art')" in notices.heard


def test_a_column_of_labels_is_no_text_whatever_its_name(read):
    rows = [(text, "pos" if label == "good" else "neg") for text, label in ROWS]
    assert read("feedback,post\n" + lines("{l},{t}", rows)) == rows


def test_an_open_choice_ends_in_a_flag_that_settles_it(read):
    content = "id,first draft,last draft,label\n" + lines("{n},{t},{t} today,{l}")
    with pytest.raises(SentCNNError, match="as in --text-column 'first draft'"):
        read(content)
    assert read(content, text_columns=("first draft",)) == ROWS


def test_a_flag_vouches_for_first_words(read):
    assert read("who Ann\nwhen noon\n", label_columns=("1",)) == [("Ann", "who"), ("noon", "when")]


def test_every_skipped_row_is_counted(read, notices):
    content = "Reviews\ntext,label\n" + lines("{t},{l}") + ",good\n ,bad\nalone\ntext,label\n"
    assert read(content) == ROWS
    for part in (
        "skipped 1 row (line 1) above the header",
        "skipped 2 rows (lines 7, 8) with no text",
        "skipped 1 row (line 9) with no label",
        "fewer than 2 cells in 1 row (line 9)",
        "skipped 1 row (line 10) repeating the header",
    ):
        assert part in notices.heard


def test_stray_quotes_that_join_lines_are_reported(read, notices):
    assert read('text,label\n"fine,a\na 7",b\n') == [("fine,a\na 7", "b")]
    assert "spans several lines in 1 row (line 2)" in notices.heard


def test_a_rare_class_on_the_first_line_is_kept(read, notices):
    rows = [("it was neither here nor there", "meh"), *ROWS * 2]
    assert read(lines("{t}\t{l}", rows)) == rows
    assert "If it is a header, pass --label-column 'meh'" in notices.heard


def test_long_labels_and_short_texts_sorted_by_label(read):
    rows = [(f"w{n % 900}", f"a rather long label {n // 2500}") for n in range(5000)]
    assert read(lines("{l}\t{t}", rows)) == rows
    assert read(lines("{t}\t{l}\tweb", rows)) == rows


def test_label_spellings_merge_into_the_commonest(read, notices):
    spellings = ["Lost Card", "lost card", "lost card ", " lost card"]
    rows = [(text, label) for (text, _), label in zip(ROWS, spellings, strict=True)]
    assert {label for _, label in read(lines("{l}\t{t}", rows))} == {"lost card"}
    assert "'Lost Card' as 'lost card', 'lost card ' as 'lost card'" in notices.heard
    for order in (rows[:2], rows[1::-1]):
        assert {label for _, label in read("label\ttext\n" + lines("{l}\t{t}", order))} == {
            "Lost Card"
        }


def test_known_labels_give_the_column_and_the_spelling(read):
    known = ["Lost card", "refund"]
    assert read("hi\tlost card\n", known=known) == [("hi", "Lost card")]
    assert read("refund me please\n", known=known) == [("me please", "refund")]
    assert read("hi\tnew\nyo\trefund\nok\trefund\n", known=known)[0] == ("hi", "new")


def test_several_labels(read, notices):
    expected = [("warm soup", "a", "b"), ("cold tea", "b")]
    assert read("__label__a __label__b warm soup\n__label__b cold tea __label__b\n") == expected
    table = "warm soup\ta, b\ncold tea\tb\n"
    assert read(table, label_separator=",") == expected
    assert "--label-separator" not in notices.heard
    assert read(table) == [("warm soup", "a, b"), ("cold tea", "b")]
    assert "--label-separator ," in notices.heard
    rows = [*expected, ("no label applies",)]
    assert read("\n".join(json.dumps({"text": t, "tags": tags}) for t, *tags in rows)) == rows


@pytest.mark.parametrize("pattern", ["rt-polarity.{}", "{}.txt"])
def test_one_file_a_class(read, write, notices, pattern):
    write("fine, fun\n\n1 of the best\n", "set/" + pattern.format("pos"))
    write("dull\n", "set/" + pattern.format("neg"))
    write("junk", "set/.DS_Store")
    folder = write("About these files", "set/README.md").parent
    assert read(folder) == [("dull", "neg"), ("fine, fun", "pos"), ("1 of the best", "pos")]
    assert "skipped README.md" in notices.heard
    write("text,label\n", "set/train.csv")
    with pytest.raises(SentCNNError, match=r"holds train\.csv"):
        read(folder)


def test_a_workbook(read, notices, tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Tickets")
    for row in [["Survey"], [], ["Text", "Stars"], ["warm soup", 5], [404, 1.0, "a note"]]:
        sheet.append(row)
    book.save(path := tmp_path / "book.xlsx")
    assert read(path) == [("warm soup", "5"), ("404", "1")]
    assert "read only sheet 'Tickets' of 2" in notices.heard
    with pytest.raises(SentCNNError, match=r"not a readable \.xlsx"):
        read(path.read_bytes()[:200])


def test_parquet(read, tmp_path):
    parquet, arrow = pytest.importorskip("pyarrow.parquet"), pytest.importorskip("pyarrow")
    columns = {"text": ["warm soup", None, "cold tea"], "labels": [[0, 2], [1], [1]]}
    parquet.write_table(arrow.table(columns), path := tmp_path / "rows.parquet")
    assert read(path) == [("warm soup", "0", "2"), ("cold tea", "1")]
    with pytest.raises(SentCNNError, match="damaged Parquet"):
        read(path.read_bytes()[:100])


def test_a_missing_extra_is_named(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(MissingExtraError, match=r"sentcnn\[tables\]"):
        read(b"PAR1\x15")


def read_text_table(path, column):
    """The columns' names, each row's cells as they would be written back, and each row's text."""
    columns = read_texts(path, Layout(text_columns=(column,)))
    batches = columns.batches
    batches = list(batches)
    rows = [row for batch in batches for row in batch.original_rows(columns.names)]
    return columns.names, rows, [text for batch in batches for text in columns.texts(batch)]


def test_a_text_table_keeps_rows_without_text(write):
    names, rows, texts = read_text_table(write('Export\nid,Body\n1,"a, b"\n2,\n\n3\n'), "body")
    assert (names, texts) == (["id", "Body"], ["a, b", "", ""])
    assert rows == [["1", "a, b"], ["2", ""], ["3", ""]]


def test_a_text_table_without_a_header(write):
    names, rows, _ = read_text_table(write("7\twarm soup\n8\tcold tea\n"), "2")
    assert (names, rows) == (["column 1", "column 2"], [["7", "warm soup"], ["8", "cold tea"]])


@pytest.mark.parametrize("name", ["data", "data.csv", "data.tsv"])
def test_a_text_table_of_one_column(write, name):
    _, rows, _ = read_text_table(write('text\n"late, cold"\n\nfine\n', name), "text")
    assert rows == [["late, cold"], [""], ["fine"]]


def test_a_csv_row_keeps_its_spaces(write):
    content = 'id,text,note\n 1,  warm soup ,"a, b"\n2, "cold, ""iced"", tea",  x\n3," a\n, b"\n'
    assert read_text_table(write(content, "data.csv"), "text")[1] == [
        [" 1", "  warm soup ", "a, b"],
        ["2", 'cold, "iced", tea', "  x"],
        ["3", " a\n, b", ""],
    ]


def test_json_rows_keep_their_bytes_and_lines(write):
    records = [b'{"text":"soup",  "at": {"x": [1.50, null]}}'] * 2500 + [b' {"late": "\\u00e9"}']
    path = write(b"\n \n".join(records))
    batches = list(read_texts(path, Layout(("text",))).batches)
    assert b"".join(batch.data for batch in batches).splitlines() == records
    assert [line for batch in batches for line in batch.lines] == list(range(1, 5002, 2))
    _, rows, _ = read_text_table(path, "text")
    assert (rows[0], rows[-1]) == (["soup", '{"x": [1.5, null]}'], ["", ""])


def test_parquet_rows_keep_their_types(tmp_path):
    parquet, arrow = pytest.importorskip("pyarrow.parquet"), pytest.importorskip("pyarrow")
    table = arrow.table({"text": ["a", None, "c"], "at": [{"x": 1}, None, {"x": 3}]})
    parquet.write_table(table, path := tmp_path / "rows")
    columns = read_texts(path, Layout())
    (batch,) = columns.batches
    assert columns.texts(batch) == ["a", "", "c"]
    assert batch.take([2, 0]).arrow_batch.to_pylist() == table.take([2, 0]).to_pylist()
    assert [part.lines for part in batch.split(2)] == [[1, 2], [3]]


def test_a_text_table_streams(write):
    path = write(b"id,text\n" + b"1,soup\n" * BLOCK_BYTES + b"\xff")
    columns = read_texts(path, Layout(("text",)))
    batches = columns.batches
    assert columns.texts(next(batches))[0] == "soup"  # the bad byte is still far ahead


@needs_data
@pytest.mark.parametrize(
    ("file", "layout", "rows", "classes"),
    [
        ("mr.tsv", {}, 10662, 2),
        ("banking77/train.csv", {}, 10003, 77),
        ("banking77/test.csv", {}, 3080, 77),
        ("nsmc/train.tsv", {}, 20000, 2),
        ("goemotions/train.tsv", {"label_separator": ","}, 43410, 28),
        ("goemotions/dev.tsv", {}, 5426, 296),
        ("mirror/rt-polarity.all", {"encoding": "cp1252"}, 10662, 2),
        ("mirror/subj.all", {"encoding": "cp1252"}, 10000, 2),
        ("mirror/custrev.all", {"encoding": "cp1252"}, 3775 - 4, 2),
        ("mirror/mpqa.all", {"encoding": "cp1252"}, 10606 - 3, 2),
    ],
)
def test_real_data_sets(read, file, layout, rows, classes):
    found = read(SHARED / file, **layout)
    assert (len(found), len({label for row in found for label in row[1:]})) == (rows, classes)
