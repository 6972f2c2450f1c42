"""Vector files in every format give the same store; bad ones give one clear error."""

import gzip
import io
import json
import os
import pickle
import shutil
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import run

from sentcnn.errors import SentCNNError
from sentcnn.resources import cache, store
from sentcnn.resources.vector_files import read_vectors
from sentcnn.resources.vectors import open_vectors
from sentcnn.system.listener import Listener

WORDS = ["the", "The", "Paris", "NASA", "New_York", "café", "7", "iPhone"]
VALUES = np.random.default_rng(0).normal(0, 0.4, (len(WORDS), 5)).astype(np.float32)


def as_text(words=WORDS, values=VALUES, header=True, end="\n"):
    lines = [f"{len(words)} {len(values[0])}"] if header else []
    lines += [" ".join([word, *map(str, row)]) for word, row in zip(words, values, strict=True)]
    return "".join(line + end for line in lines).encode(errors="surrogateescape")


def as_binary(words=WORDS, values=VALUES, end=b""):
    rows = (
        word.encode(errors="surrogateescape") + b" " + row.astype("<f4").tobytes() + end
        for word, row in zip(words, values, strict=True)
    )
    return f"{len(words)} {len(values[0])}\n".encode() + b"".join(rows)


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return buffer.getvalue()


def zip_with_field(offset, value):
    """A zip with one byte of its directory entry changed."""
    contents = bytearray(zipped({"a.vec": as_text()}))
    contents[contents.rindex(b"PK\x01\x02") + offset] = value
    return contents


def with_value(value):
    values = VALUES.copy()
    values[2, 3] = value
    return values


def assert_holds(vectors, words=WORDS, values=VALUES):
    assert (list(vectors.words()), len(vectors)) == (words, len(words))
    assert vectors.size == values.shape[1]
    taken = vectors.take(vectors.find(words))
    assert taken.dtype == np.float32
    np.testing.assert_allclose(taken, values * 0.15 / values.std(), rtol=1e-5)


@pytest.fixture
def write(tmp_path):
    def write(contents, name="vectors"):
        (tmp_path / name).write_bytes(contents)
        return tmp_path / name

    return write


SAME_VECTORS = {
    "header.vec": as_text(),
    "no-header.txt": as_text(header=False),
    "space-at-line-end.vec": as_text(end=" \n"),
    "no-header-space-at-line-end.txt": as_text(header=False, end=" \n"),
    "windows.txt": b"\xef\xbb\xbf" + as_text(end="\r\n"),
    "no-last-line-end.txt": as_text(header=False)[:-1],
    "blank-last-line.txt": as_text(header=False) + b"\n",
    "packed.bin": as_binary(),
    "newlines.bin": as_binary(end=b"\n"),
    "binary.gz": gzip.compress(as_binary()),
    "no-header.gz": gzip.compress(as_text(header=False)),
    "gzip-without-suffix.bin": gzip.compress(as_binary()),
    "unpacked-by-a-browser.gz": as_binary(),
    "crawl.vec.zip": zipped({"README": "Vectors.", "crawl.vec": as_text(end=" \n")}),
}


@pytest.mark.parametrize("name", SAME_VECTORS)
def test_every_format_gives_the_same_vectors(write, name):
    vectors = open_vectors(write(SAME_VECTORS[name], name))
    assert_holds(vectors)
    assert vectors.fingerprint == open_vectors(write(as_binary())).fingerprint


@pytest.fixture
def gensim():
    return pytest.importorskip("gensim.models", reason="gensim has no wheel for this Python")


@pytest.mark.parametrize("name", ["saved.kv", "saved.kv.gz"])
@pytest.mark.parametrize("separately", [[], ["vectors"]])
def test_gensim_save(gensim, tmp_path, name, separately):
    keyed = gensim.KeyedVectors(5)
    keyed.add_vectors(WORDS, VALUES)
    keyed.save(str(tmp_path / name), separately=separately)
    assert_holds(open_vectors(tmp_path / name))


@pytest.mark.parametrize(("kind", "settings"), [("Word2Vec", {}), ("FastText", {"bucket": 50})])
def test_whole_gensim_model(gensim, tmp_path, kind, settings):
    model = getattr(gensim, kind)(
        [WORDS], vector_size=4, min_count=1, workers=1, epochs=1, **settings
    )
    model.save(str(tmp_path / "model"))
    assert_holds(open_vectors(tmp_path / "model"), model.wv.index_to_key, model.wv.vectors)


def test_gensim_save_without_its_array_file_names_it(gensim, tmp_path):
    keyed = gensim.KeyedVectors(5)
    keyed.add_vectors(WORDS, VALUES)
    keyed.save(str(tmp_path / "saved"), separately=["vectors"])
    (tmp_path / "saved.vectors.npy").unlink()
    with pytest.raises(SentCNNError, match=r"saved\.vectors\.npy"):
        open_vectors(tmp_path / "saved")


@pytest.mark.parametrize("encode", [as_text, as_binary])
def test_odd_words_load_and_the_first_of_a_repeated_word_wins(write, encode):
    words = ["a\xa0b", "caf\udcc3", "twice", "x\u2028y\x85", "twice", "last"]
    kept = ["a\xa0b", "caf\ufffd", "twice", "x\u2028y\x85", "last"]
    assert_holds(open_vectors(write(encode(words, VALUES[:6]))), kept, VALUES[[0, 1, 2, 3, 5]])


BAD_FILES = {
    "cut binary": (as_binary()[:-3], "cut short"),
    "cut text, at a line end": (as_text().rsplit(b"\n", 2)[0], "cut short"),
    "cut text, after one number": (as_text().rsplit(b" ", 4)[0], "cut short.*has 1 numbers"),
    "cut text, no header": (as_text(header=False).rsplit(b" ", 2)[0], "cut short.*row 8"),
    "cut gzip": (gzip.compress(as_binary())[:-20], "cut short"),
    "altered gzip": (gzip.compress(as_binary())[:-8] + bytes(8), "damaged.*CRC"),
    "cut zip": (zipped({"a.vec": as_text()})[:-30], "damaged or cut short"),
    "zip of several": (zipped({"50d.txt": "a 1", "100d.txt": "a 1"}), "zip of 2 files"),
    "zip with a password": (zip_with_field(8, 1), "password"),
    "Deflate64 zip": (zip_with_field(10, 9), "unusual compression"),
    "NaN, binary": (as_binary(values=with_value(np.nan)), "'Paris' holds NaN"),
    "NaN, text": (as_text(values=with_value(np.nan)), "'Paris' holds NaN"),
    "too large for float32": (b"a 1 1e99\n", "'a' holds NaN or infinity"),
    "not a number": (b"2 2\na 1 2\nb 1 x\n", "could not convert.*'x'"),
    "wrong size in header": (as_text().replace(b"8 5", b"8 4", 1), "has 5 numbers, not 4"),
    "random bytes": (np.random.default_rng(0).bytes(100_000), "neither a 'rows size' header"),
    "labelled texts": (b"pos\ta fine film\n", "neither a 'rows size' header"),
    "another pickle": (pickle.dumps({"the": [1.0]}), "neither a 'rows size' header"),
    "empty": (b"", "neither a 'rows size' header"),
    "no rows": (b"0 300\n", "no vectors"),
    "all zero": (as_text(values=VALUES * 0), "numbers are the same"),
    "fastText model": (b"\xba\x16\x4f\x2f" + bytes(100), r"the \.vec file"),
    "10^12 rows": (b"1000000000000" + as_binary()[1:], "header.*1,000,000,000,000 rows"),
    "10^12 rows, gzip": (gzip.compress(b"1000000000000" + as_text()[1:]), "header is wrong"),
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_bad_file_gets_a_quick_error_and_leaves_nothing(write, case):
    contents, cause = BAD_FILES[case]
    path, start = write(contents), time.process_time()
    with pytest.raises(SentCNNError, match=cause) as caught:
        open_vectors(path)
    assert time.process_time() - start < 2
    assert str(path) in str(caught.value)
    assert "\n" not in str(caught.value)
    assert list((cache.cache_folder() / "vectors").iterdir()) == []


def test_find_tries_the_token_as_it_is_then_other_cases(write):
    vectors = open_vectors(write(as_binary()))
    tokens = ["The", "THE", "paris", "nasa", "iPhone", "iphone", "CAFÉ", "", "\ud800", "the"]
    rows = vectors.find(tokens)
    assert (rows.tolist(), rows.dtype) == ([1, 0, 2, 3, 7, -1, 5, -1, -1, 0], np.int64)
    assert vectors.take(vectors.find([])).shape == (0, 5)
    with pytest.raises(IndexError):
        vectors.take(rows)


def test_many_rows_in_any_order_with_the_scale_of_the_commonest(write, monkeypatch):
    monkeypatch.setattr(store, "SCALE_ROWS", 1000)
    monkeypatch.setattr(store, "BLOCK_VALUES", 400)
    rng = np.random.default_rng(1)
    values = rng.normal(size=(5000, 4)).astype(np.float32)
    values[1000:] *= 10
    vectors = open_vectors(write(as_binary([f"w{row}" for row in range(5000)], values)))
    rows = rng.integers(5000, size=3000)
    assert vectors.find([f"w{row}" for row in rows]).tolist() == rows.tolist()
    expected = values[rows] * 0.15 / values[:1000].std()
    np.testing.assert_allclose(vectors.take(rows), expected, rtol=1e-5)


def test_second_use_imports_neither_the_file_nor_gensim(write):
    path = write(as_binary())
    open_vectors(path)
    script = (
        "import sys; from sentcnn.resources.vectors import open_vectors;"
        "print(open_vectors(sys.argv[1]).find(['paris']), 'gensim' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, path]).strip() == b"[2] False"


def test_changed_file_is_imported_again_and_its_old_store_goes(write):
    old = open_vectors(write(as_binary()))
    path = write(as_binary(values=-VALUES))
    os.utime(path, (1, 1))  # two writes can fall within one tick of the file system's clock
    new = open_vectors(path)
    assert_holds(new, values=-VALUES)
    assert new.fingerprint != old.fingerprint
    assert list(new.folder.parent.iterdir()) == [new.folder]


@pytest.mark.parametrize("name", ["vectors.f32", "words.txt", "index.u64", "store.json"])
def test_damaged_store_is_rebuilt(write, name):
    path = write(as_binary())
    os.truncate(open_vectors(path).folder / name, 10)
    assert_holds(open_vectors(path))


def test_store_of_a_killed_import_is_not_used(write):
    path = write(as_binary())
    folder = open_vectors(path).folder
    (folder / "vectors.f32").write_bytes(bytes(VALUES.nbytes))
    folder.rename(cache.partial_path(folder))
    assert_holds(open_vectors(path))
    assert list(folder.parent.iterdir()) == [folder]


def test_users_at_once_share_one_import(write):
    path, notices = write(as_binary()), []

    class Slow(Listener):
        def notice(self, message):
            notices.append(message.split()[0])
            time.sleep(0.1)

    with ThreadPoolExecutor(3) as pool:
        for vectors in pool.map(lambda _: open_vectors(path, Slow()), range(3)):
            assert_holds(vectors)
    assert notices.count("Importing") == 1


def test_version_1_store_opens_and_a_newer_one_is_refused():
    # Written out byte by byte: this is what users' caches hold, whatever the writer does later.
    files = {
        "vectors.f32": bytes.fromhex("0000803f 00000040 00004040 00008040"),
        "words.txt": b"good\nbad\n",
        "index.u64": bytes.fromhex(
            "07878fd8745bb530 a7e04811f6f31c53 0000000000000000 0100000000000000"
        ),
    }
    description = {"version": 1, "count": 2, "size": 2, "scale": 0.5, "fingerprint": "f"}
    description |= {"source": "a.vec", "lengths": {name: len(files[name]) for name in files}}
    folder = cache.cache_folder() / "vectors" / "glove"
    folder.mkdir(parents=True)
    for name, contents in (files | {"store.json": json.dumps(description).encode()}).items():
        (folder / name).write_bytes(contents)
    vectors = open_vectors("glove")
    assert vectors.take(vectors.find(["bad", "good"])).tolist() == [[1.5, 2], [0.5, 1]]

    (folder / "store.json").write_text(json.dumps(description | {"version": 2}))
    with pytest.raises(SentCNNError, match="newer sentcnn"):
        open_vectors("glove")


def test_a_file_wins_over_a_name_but_a_folder_does_not(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(as_binary(), "word2vec")
    assert_holds(open_vectors("word2vec"))
    (tmp_path / "glove").mkdir()
    with pytest.raises(SentCNNError, match=r"Run: sentcnn fetch glove .* sentcnn fetch e5"):
        open_vectors("glove")


def test_what_is_neither_file_nor_name_is_refused(tmp_path):
    with pytest.raises(SentCNNError, match=r"does not exist.*word2vec, glove, fasttext"):
        open_vectors("http://127.0.0.1:1/vectors.bin")
    with pytest.raises(SentCNNError, match="not a regular file"):
        open_vectors(tmp_path)


def test_import_checks_disk_space_first(write, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=VALUES.nbytes - 1)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(SentCNNError, match=r"^importing vectors needs.*SENTCNN_CACHE"):
        open_vectors(write(as_binary()))


NUMBERS = st.one_of(
    st.from_regex(r"-?[0-9]{0,3}\.[0-9]{1,6}", fullmatch=True),
    st.from_regex(r"[-+]?[0-9]{0,9}\.?[0-9]{0,12}(e-[0-9])?", fullmatch=True),
    st.sampled_from(["-0.000", ".-5", "1.2.3", "1.5\t", "1._5"]),
)


@given(st.lists(st.tuples(NUMBERS, NUMBERS), min_size=1, max_size=3))
def test_numbers_are_parsed_to_the_bits_that_float_gives(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "numbers.vec"
    lines = [f"{len(rows) + 1} 2", "first 0.5 0.5", *(" ".join(["word", *row]) for row in rows)]
    path.write_text("\n".join(lines))
    parsed = (vector for _, vector in read_vectors(path, Listener()))
    try:
        expected = np.array([list(map(float, row)) for row in rows], np.float32)
    except ValueError:
        with pytest.raises(ValueError):
            list(parsed)
    else:
        assert np.array(list(parsed)[1:], np.float32).tobytes() == expected.tobytes()


def test_a_large_text_file_may_have_a_few_rows_fewer_than_its_header_says(write):
    rows = b"".join(b"w%d 0.5 %d.0\n" % (row, row) for row in range(5995))
    path = write(zipped({"crawl.vec": b"6000 2\n" + rows}))
    assert "5,995 rows, although" in run("fetch", "fasttext", "--from", path).stderr
    assert len(open_vectors("fasttext")) == 5995
    with pytest.raises(SentCNNError, match="cut short"):
        open_vectors(write(b"6010 2\n" + rows))


def test_only_a_gensim_save_needs_gensim(write, monkeypatch):
    start_of_a_save = b"\x80\x02cgensim.models.keyedvectors\nKeyedVectors\n"
    for module in ("gensim", "gensim.utils"):
        monkeypatch.setitem(sys.modules, module, None)
    assert_holds(open_vectors(write(as_binary())))
    assert_holds(open_vectors(write(as_text(), "text")))
    with pytest.raises(SentCNNError, match=r"gensim save, needs gensim.*pip install gensim.*3\.14"):
        open_vectors(write(start_of_a_save, "saved"))
