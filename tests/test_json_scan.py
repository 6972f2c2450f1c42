"""The C scanner of JSON Lines, against Python's parser, which is the definition."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sentcnn.files.formats import json_rows

KEYS = st.sampled_from(["a", "b", "a.b", "", "é", "ab"])
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters())
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=5
)
ODD_ROWS = [
    *(
        rb'{"a": "%s"}' % text
        for text in (rb"\ud83d", rb"\ude00x", rb"\ud83d\u0041", rb"\u12", rb"\x")
    ),
    *(
        b'{"a": "plain text %s more text"}' % bad
        for bad in (b"\xe9", b"\xed\xa0\x80", b"\t", b"\0")
    ),
    *(
        b'{"b": %s, "a": "x"}' % n
        for n in (b"01", b"1.", b"-", b"1e", b"1E+2", b"tru", b"9" * 5000)
    ),
    *(b'{"a": "x", "a": null}', b'{"a": {"b": "x"}, "a": 1}', b'{"a.b": null, "a": {"b": "x"}}'),
    *(
        b'{"a": "x",}',
        b'{"a": "x"} x',
        b'{"a": [1,]}',
        b'["a"]',
        b'{"a": "x\\',
        b'{"a": "\\u',
        b"{",
    ),
    rb' { "\u0061" : "\"\\\/\b\f\n\r\t\u00E9\ud83d\ude00" } ' + b"\r",
    b'{"b": ' + b"[" * 300 + b"]" * 300 + b"}",
]


def read(rows, path):
    batch = json_rows.JsonBatch(range(1, len(rows) + 1), b"\n".join([*rows, b""]), "rows", None)
    utf8 = batch.encode_column([path], 0)
    return utf8, {row: str(error) for row, error in batch.faults.items()}, batch.own_keys()


def assert_agree(rows):
    for path in ("a", "a.b", "é.a.b"):
        found = read(rows, path)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(json_rows, "scan_json", None)
            assert found == read(rows, path)


def test_odd_rows_are_read_as_python_reads_them():
    assert_agree(ODD_ROWS)
    for row in ODD_ROWS:  # at the very end of the block
        assert_agree([row])


@settings(max_examples=40)
@given(
    st.lists(st.dictionaries(KEYS, VALUES), min_size=1, max_size=3),
    st.booleans(),
    st.randoms(use_true_random=True),
)
def test_any_row_and_any_damage_to_it_is_read_as_python_reads_it(objects, escaped, random):
    rows = [json.dumps(each, ensure_ascii=escaped).encode(errors="replace") for each in objects]
    for row in rows * 5:
        at = random.randrange(len(row))
        rows.append(
            row[:at] + random.choice([b"", b'"', b"\\", b"}", b",", b"\xc3"]) + row[at + 1 :]
        )
    assert_agree(rows)


def test_ordinary_rows_need_no_python():
    native = pytest.importorskip("sentcnn.files._scan")
    row = {"id": -1.5e9, "data": {"tags": [True, None, {}], "text": 'naïve "soup"\n😀' * 3}}
    lines = "".join(json.dumps(row, ensure_ascii=escaped) + "\n" for escaped in (True, False))
    texts = (row["data"]["text"].encode() + b"\xff") * 2
    assert native.scan_json(lines.encode(), b"data.text") == (texts, b"id\xffdata\xff")
