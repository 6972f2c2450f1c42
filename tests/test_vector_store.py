"""A store that is damaged is never trained on, and one that sentcnn 0.1 wrote still opens."""

import shutil
from pathlib import Path

import pytest
from support import SMALL, fails, run

from sentcnn.errors import SentCNNError
from sentcnn.resources import cache, store
from sentcnn.resources.vectors import open_vectors

# Written by sentcnn 0.1 from SOURCE. RELEASED_VECTORS is what that release read back from it.
RELEASED_STORE = Path(__file__).parent / "fixtures" / "store-0.1"
SOURCE = "4 3\ngood 0.5 1.25 -2.0\nbad -0.5 -1.25 2.0\nParis 0.1 0.2 0.3\ncafé 3e-1 -0.0 7\n"
TOKENS = ["good", "bad", "paris", "café"]
RELEASED_VECTORS = [
    [0.03482595458626747, 0.08706488460302353, -0.13930381834506989],
    [-0.03482595458626747, -0.08706488460302353, 0.13930381834506989],
    [0.006965191103518009, 0.013930382207036018, 0.020895574241876602],
    [0.020895574241876602, -0.0, 0.4875633716583252],
]
DAMAGE = {
    "zeros": lambda contents: bytes(len(contents)),
    "ones": lambda contents: b"\xff" * len(contents),
    "cut short": lambda contents: contents[:-4],
    "one bit": lambda contents: bytes([contents[0] ^ 1]) + contents[1:],
}


@pytest.fixture
def released():
    """The released store, cached as glove."""
    shutil.copytree(RELEASED_STORE, cache.store_path("glove"))


def damage(path, kind):
    path.write_bytes(DAMAGE[kind](path.read_bytes()))


def read_all(source):
    vectors = open_vectors(source)
    return vectors.take(vectors.find(TOKENS)).tolist()


def test_released_store_gives_the_same_vectors_as_then_and_as_a_new_import(released):
    Path("tiny.vec").write_text(SOURCE, "utf-8")
    assert read_all("glove") == RELEASED_VECTORS == read_all("tiny.vec")
    assert open_vectors("glove").fingerprint == open_vectors("tiny.vec").fingerprint


@pytest.mark.parametrize("kind", DAMAGE)
@pytest.mark.parametrize("name", ["vectors.f32", "words.txt", "index.u64", store.CHECKSUMS])
def test_damage_is_refused_and_fetching_mends_it(name, kind):
    Path("tiny.vec").write_text(SOURCE, "utf-8")
    run("fetch", "glove", "--from", "tiny.vec")
    damage(cache.store_path("glove") / name, kind)
    with pytest.raises(SentCNNError, match=r"(damaged|not in the cache).*sentcnn fetch glove"):
        read_all("glove")
    run("fetch", "glove", "--from", "tiny.vec")
    assert read_all("glove") == RELEASED_VECTORS


def test_a_changed_scale_is_noticed_and_the_file_is_imported_again():
    Path("tiny.vec").write_text(SOURCE, "utf-8")
    header = open_vectors("tiny.vec").folder / "store.json"
    header.write_text(header.read_text().replace('"scale": 0.', '"scale": 9.'))
    assert read_all("tiny.vec") == RELEASED_VECTORS


def test_training_stops_at_damaged_rows_and_the_next_run_imports_them_again(files):
    command = "train", files / "train.tsv", "--vectors", files / "vectors.txt", "--epochs", 1
    damage(open_vectors(files / "vectors.txt").folder / "vectors.f32", "zeros")
    assert "damaged" in fails(*command, *SMALL)
    assert not Path("model.pt").exists()
    assert "Importing" in run(*command, *SMALL).stderr
