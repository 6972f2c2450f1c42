"""The line reader that `predict` and the data files share."""

import gzip
import io
import itertools
import os
import random
import sys
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sentcnn.errors import SentCNNError
from sentcnn.examples import MAX_DOCUMENT_BYTES
from sentcnn.files import source
from sentcnn.files.batches import is_utf8
from sentcnn.files.layout import Layout
from sentcnn.files.texts import read_texts
from sentcnn.system.listener import QUIET, Listener


class Notices(Listener):
    def __init__(self):
        self.heard = []

    def notice(self, message):
        self.heard.append(message)


def read_line_blocks(path, encoding=None, listener=QUIET):
    batches = read_texts(path, Layout(encoding=encoding), listener).batches
    for batch in batches:
        yield batch.data


def read(content, encoding=None, listener=QUIET, block_bytes=source.BLOCK_BYTES):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        patch.setattr(source, "BLOCK_BYTES", block_bytes)
        blocks = list(read_line_blocks("-", encoding, listener))
    return [line for block in blocks for line in block.decode().split("\n")[:-1]]


@settings(max_examples=150)
@given(
    pieces=st.lists(st.sampled_from([b"a", b"\n", b"\r", b"\xff", b"\xeb", "맛\u2028".encode()])),
    block_bytes=st.integers(1, 9),
    pack=st.sampled_from([bytes, gzip.compress]),
)
def test_lines_do_not_depend_on_how_the_bytes_arrive(pieces, block_bytes, pack):
    content = b"".join(pieces)
    text = content.decode(errors="replace")
    expected = [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n") if text]
    assert read(pack(b"\xef\xbb\xbf" + content), block_bytes=block_bytes) == expected


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "cp949", "utf-8-sig"])
def test_other_encodings_come_out_as_utf8(encoding):
    assert read("맛\r\n\nfine".encode(encoding), encoding, block_bytes=3) == ["맛", "", "fine"]


@pytest.mark.parametrize("encoding", [None, "cp949", "cp1252"])
def test_bad_bytes_get_one_notice_that_names_their_line(encoding):
    notices = Notices()
    lines = read(b"fine\nok\n\x81\nmore\n\x81\n", encoding, notices, block_bytes=12)
    assert lines == ["fine", "ok", "\ufffd", "more", "\ufffd"]
    assert notices.heard == ["standard input, line 3: undecodable bytes. Does it need --encoding?"]


@pytest.mark.parametrize(
    "content",
    ["fine\n".encode("utf-16-le"), "맛있다".encode("utf-16"), random.Random(0).randbytes(2000)],
    ids=["zeros", "a mark", "noise"],
)
def test_what_is_not_text_is_refused(content):
    with pytest.raises(SentCNNError, match=r"line 1: not UTF-8 text.*--encoding"):
        read(content)


def test_a_replacement_character_in_the_text_is_not_a_bad_byte():
    notices = Notices()
    assert read("caf\ufffd\n".encode(), listener=notices) == ["caf\ufffd"]
    assert not notices.heard


@pytest.mark.parametrize("content", ["fine\n".encode("utf-16-le"), b"a\xd8b\xd8"])
def test_utf16_without_a_byte_order_mark_is_explained(content):
    with pytest.raises(SentCNNError, match=r"byte-order mark.*--encoding utf-16-le"):
        read(content, "utf-16")


def test_a_closed_standard_input_is_explained(monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    with pytest.raises(SentCNNError, match="standard input is closed"):
        next(read_line_blocks("-"))


def test_a_line_over_the_limit_comes_after_the_lines_before_it(tmp_path):
    path = tmp_path / "long"
    path.write_bytes(b"x" * MAX_DOCUMENT_BYTES + b"\r\n" + b"y" * (MAX_DOCUMENT_BYTES + 1) + b"\n")
    blocks = read_line_blocks(path)
    assert next(blocks) == b"x" * MAX_DOCUMENT_BYTES + b"\n"
    with pytest.raises(SentCNNError, match=r"line 2: .*32 MiB"):
        next(blocks)


def test_a_lone_line_arrives_while_the_pipe_is_open(monkeypatch):
    reading_end, writing_end = os.pipe()
    with os.fdopen(reading_end) as stdin, os.fdopen(writing_end, "wb", buffering=0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        watchdog = threading.Timer(20, pipe.close)  # a reader that waits would hang the suite
        watchdog.start()
        blocks = read_line_blocks("-")
        for line in (b"\n", b"fine film\n"):
            pipe.write(line)
            assert next(blocks) == line
            assert not pipe.closed
        watchdog.cancel()


def test_the_check_of_utf8_agrees_with_decoding():
    edges = b"\x00\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5\xff"
    for size in range(5):
        for data in map(bytes, itertools.product(edges, repeat=size)):
            is_valid = data.decode(errors="ignore").encode() == data
            assert is_utf8(data) == is_valid, data
            assert is_utf8(b"a" * 14 + data + b"a" * 40) == is_valid, data
