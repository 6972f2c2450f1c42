import os
import signal

import numpy as np
import pytest
from hypothesis import settings
from support import SIMD_LEVELS, SMALL, TINY, reviews, run, simd_level, write_tsv, write_vectors

import sentcnn

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("few", settings.get_profile("seeded"), max_examples=12)  # for emulators
settings.load_profile("seeded")
os.environ["OMP_NUM_THREADS"] = "1"  # for torch, which is not yet imported: the networks are tiny
os.environ["HF_HUB_OFFLINE"] = "1"  # read once, when the hub's client is imported
# On a busy machine a Dask worker can take longer to restart than the 15 s that a cluster waits.
os.environ["DASK_DISTRIBUTED__DEPLOY__LOST_WORKER_TIMEOUT"] = "300s"
# A suite that is started in the background ignores Ctrl-C, and the commands it runs would too.
signal.signal(signal.SIGINT, signal.default_int_handler)


def isolate(patch, cache):
    """No test sees the user's cache, or any host but this one."""
    patch.setenv("SENTCNN_CACHE", str(cache))
    patch.setenv("SENTCNN_MIRROR", "http://127.0.0.1:9")
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        patch.delenv(name, raising=False)
        patch.delenv(name.upper(), raising=False)


@pytest.fixture(autouse=True)
def fresh_state(tmp_path_factory, tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path_factory.mktemp("cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=SIMD_LEVELS)
def simd(request):
    with simd_level(request.param):
        yield


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """A folder with train.tsv, test.tsv, vectors.txt and model.pt. Tests must not change it."""
    folder = tmp_path_factory.mktemp("files")
    write_tsv(folder / "train.tsv", *reviews(400, seed=1))
    write_tsv(folder / "test.tsv", *reviews(150, seed=2, noise=0.1))
    write_vectors(folder / "vectors.txt", np.random.default_rng(0))
    with pytest.MonkeyPatch.context() as patch:
        isolate(patch, folder / "cache")
        vectors = "--vectors", folder / "vectors.txt"
        run("train", folder / "train.tsv", *vectors, "-o", folder / "model.pt", *SMALL)
    return folder


@pytest.fixture
def model(files):
    return files / "model.pt"


@pytest.fixture(scope="session")
def with_ngrams(files):
    """A model of the best recipe whose linear term surely counts, since its network is so weak."""
    settings = TINY | {"maps": 1, "epochs": 3}
    classifier = sentcnn.train(*reviews(200), recipe="best", variant="rand", **settings)
    assert classifier._model.linear_weight > 0
    classifier.save(files / "best.pt")
    return files / "best.pt"
