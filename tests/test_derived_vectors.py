"""Vectors composed from word pieces, vectors reduced by PCA, and the list of common tokens."""

import errno
import hashlib
import os
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from mirror_server import COMMIT, MirrorServer
from safetensors.numpy import save
from support import fails, run

import sentcnn
from sentcnn.resources import cache, derived
from sentcnn.resources.catalogue import VECTORS, RemoteFile
from sentcnn.resources.derived import TokenIndex, reduced
from sentcnn.resources.pieces import BERT_EMBEDDINGS
from sentcnn.resources.vectors import open_vectors

PIECES = ["[PAD]", "[UNK]", "[", "'", "面", "the", "film", "love", "good", "cafe", "s"]
PIECES += ["##ly", "##s", "##l", "##y"]
TABLE = np.random.default_rng(0).normal(3, 2, (len(PIECES), 6)).astype("<f4")


@pytest.fixture
def e5(monkeypatch):
    """A mirror with a tiny model in the place of e5. Returns its folder."""
    contents = {
        "model.safetensors": save({"other": TABLE[0], BERT_EMBEDDINGS: TABLE}),
        "vocab.txt": "".join(f"{piece}\n" for piece in PIECES).encode(),
    }
    folder = Path("mirror").absolute()
    folder.mkdir()
    files = []
    for name, data in contents.items():
        (folder / name).write_bytes(data)
        digest = hashlib.sha256(data).hexdigest()
        files.append(RemoteFile(f"someone/tiny/{COMMIT}/{name}", len(data), digest, on_hub=True))
    entry = replace(VECTORS["e5"], files=tuple(files), words=len(PIECES), size=6)
    monkeypatch.setitem(VECTORS, "e5", entry)
    monkeypatch.setenv("SENTCNN_MIRROR", folder.as_uri())
    return folder


def store_of(words, values):
    lines = (f"{word} {' '.join(map(str, row))}\n" for word, row in zip(words, values, strict=True))
    Path("own.vec").write_text("".join(lines), "utf-8")
    return open_vectors("own.vec")


def test_e5_composes_a_word_from_its_centred_pieces(e5):
    run("fetch", "e5")
    assert not any(cache.cache_folder().glob("downloads/*"))
    vectors = open_vectors("e5")
    assert list(vectors.words()) == ["[", "'", "面", "the", "film", "love", "good", "cafe", "s"]
    rows = vectors.find(["film", "lovely", "zebra", "lovelys"])
    centred = TABLE - TABLE.mean(axis=0)
    piece = dict(zip(PIECES, centred * 0.15 / centred.std(), strict=True))
    expected = [
        piece["film"],
        (piece["love"] + piece["##ly"]) / 2**0.5,
        (piece["love"] + piece["##ly"] + piece["##s"]) / 3**0.5,
    ]
    assert rows[2] == -1
    for copy in (vectors, pickle.loads(pickle.dumps(vectors))):
        np.testing.assert_allclose(copy.take(rows[rows >= 0]), expected, atol=1e-5)
    assert vectors.take([]).shape == (0, 6)


def test_e5_comes_once_from_hf_endpoint_and_needs_no_transformer_library(e5, monkeypatch):
    """In a process of its own, because the hub's client reads its variables when it is imported."""
    script = """if True:
        import pickle, sys
        sys.modules.update(dict.fromkeys(["torch", "gensim", "transformers", "scipy"]))
        from sentcnn.jobs import fetch
        from sentcnn.resources.vectors import open_vectors
        fetch.VECTORS["e5"] = pickle.load(sys.stdin.buffer)
        fetch.fetch("e5")
        fetch.remove("e5")
        fetch.fetch("e5")
        print(len(open_vectors("e5")))
    """
    monkeypatch.delenv("SENTCNN_MIRROR")
    with MirrorServer(e5) as hub:
        variables = {"HF_ENDPOINT": hub.url, "HF_HUB_OFFLINE": "0", "no_proxy": "127.0.0.1"}
        variables |= {"HF_HOME": "home", "HF_HUB_CACHE": "hub", "HF_HUB_DISABLE_TELEMETRY": "1"}
        output = subprocess.check_output(
            [sys.executable, "-c", script],
            input=pickle.dumps(VECTORS["e5"]),
            env=os.environ | variables,
        )
    names = "model.safetensors", "vocab.txt"
    assert hub.requests == [(f"/someone/tiny/resolve/{COMMIT}/{name}", 0) for name in names]
    assert int(output) == 9


def test_a_wrong_or_missing_file_in_the_hubs_cache_is_refused(e5, monkeypatch):
    monkeypatch.delenv("SENTCNN_MIRROR")  # the hub's client is offline in the tests
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "hub")
    assert "HF_ENDPOINT" in fails("fetch", "e5")
    snapshot = Path("hub/models--someone--tiny/snapshots", COMMIT)
    snapshot.mkdir(parents=True)
    (snapshot / "model.safetensors").write_bytes(save({BERT_EMBEDDINGS: -TABLE}))
    assert "SHA-256" in fails("fetch", "e5")
    assert not cache.is_cached("e5")


def test_e5_from_a_folder_trains(e5, files):
    run("fetch", "e5", "--from", e5)
    run("train", files / "train.tsv", "--vectors", "e5", "--maps", 8, "--epochs", 1, "--threads", 1)
    assert sentcnn.load("model.pt").labels == ["neg", "pos"]


@pytest.mark.parametrize(
    ("name", "length", "cause"),
    [
        ("model.safetensors", 20, "not a float BERT model"),
        ("model.safetensors", -4, "cut short"),
        ("vocab.txt", 11, "each line of vocab.txt"),
    ],
)
def test_e5_from_damaged_files_is_refused(e5, name, length, cause):
    (e5 / name).write_bytes((e5 / name).read_bytes()[:length])
    assert cause in fails("fetch", "e5", "--from", e5)
    assert not cache.is_cached("e5")


def test_teachers_embeddings_are_listed_and_removed():
    cache.embeddings_folder().mkdir()
    (cache.embeddings_folder() / "my-bert-0123456789abcdef.sqlite").write_bytes(bytes(200_000))
    (line,) = [line for line in run("fetch").stdout.splitlines() if line.startswith("embeddings")]
    assert "my-bert " in line and "0.2 MB" in line
    assert "freeing 0.2 MB" in run("fetch", "--remove", "embeddings").stderr
    assert not cache.embeddings_folder().exists()


def test_reduction_keeps_the_distances_of_vectors_that_lie_in_a_plane():
    rng = np.random.default_rng(0)
    plane = rng.normal(size=(200, 2)) * [3, 1]
    axes = np.linalg.qr(rng.normal(size=(7, 2)))[0].T
    vectors = store_of([f"w{row}" for row in range(200)], plane @ axes + 5)
    small = pickle.loads(pickle.dumps(reduced(vectors, 2)))
    taken = small.take(small.find(list(vectors.words())))
    centred = plane - plane.mean(axis=0)
    centred *= 0.15 / centred.std()
    np.testing.assert_allclose(taken @ taken.T, centred @ centred.T, atol=1e-4)
    assert (small.size, taken.dtype) == (2, np.float32)
    assert small.fingerprint != vectors.fingerprint
    assert reduced(vectors, 7) is vectors


def test_reduction_is_fitted_once_unless_damaged_and_goes_with_its_source(e5):
    class Notices(list):
        notice = list.append

    run("fetch", "e5")
    notices, taken = Notices(), []
    for damaged in (False, False, True):
        if damaged:
            path = cache.store_path("e5") / "pca-3.npz"
            path.write_bytes(path.read_bytes()[:-600] + bytes(600))
        small = reduced(open_vectors("e5"), 3, notices)
        taken.append(small.take(small.find(["lovely"])).tolist())
    assert len(notices) == 2 and taken[0] == taken[1] == taken[2]
    run("fetch", "--remove", "e5")
    assert not any(cache.cache_folder().glob("vectors/*"))


WORDS = ["The", "New_York", "the", "iPhone", "Straße", "film", "Paris", "plot"]


def lower(word):
    return word.lower().split("_")


def folded(word):
    return word.casefold().split("_")


@pytest.mark.parametrize("step", [2, 1000])
def test_commonest_tokens_are_the_same_from_the_cache(monkeypatch, step):
    monkeypatch.setattr(derived, "LISTING_STEP", step)
    vectors = store_of(WORDS, np.eye(8))
    for tokenize in (lower, None):  # the second round cannot tokenize
        for count, without, expected in [
            (1, (), {"the": 2}),
            (3, {"the"}, {"straße": 4, "film": 5}),  # iphone has no row
            (99, {"film"}, {"the": 2, "straße": 4, "paris": 6, "plot": 7}),
            (0, (), {}),
        ]:
            tokens, rows = TokenIndex(vectors, "lower", tokenize).commonest(count, without)
            assert list(zip(tokens, rows.tolist(), strict=True)) == list(expected.items())


def test_a_respelt_token_gets_the_row_of_its_source_word():
    index = TokenIndex(store_of(WORDS, np.eye(8)), "folded", folded, normalizes=True)
    assert index.find(["strasse", "the", "absent"]).tolist() == [4, 2, -1]
    tokens, rows = index.commonest(3)
    assert (tokens, rows.tolist()) == (["the", "iphone", "strasse"], [2, 3, 4])


def test_a_change_to_the_tokenizers_outdates_the_cached_tokens(monkeypatch):
    vectors = store_of(WORDS, np.eye(8))
    TokenIndex(vectors, "lower", lower).commonest(2)
    monkeypatch.setattr(derived, "code_fingerprint", lambda subpackage: "later")
    assert TokenIndex(vectors, "lower", str.split).commonest(2)[0] == ["The", "New_York"]


def test_a_read_only_cache_only_costs_time(monkeypatch):
    def refuse(path, *arguments, **options):
        raise OSError(errno.EROFS, "Read-only file system", str(path))

    vectors = store_of(WORDS, np.eye(8))
    monkeypatch.setattr(Path, "touch", refuse)  # root could write whatever the mode
    assert TokenIndex(reduced(vectors, 2), "lower", lower).commonest(1)[0] == ["the"]
    assert not any(vectors.folder.glob("*.npz"))
