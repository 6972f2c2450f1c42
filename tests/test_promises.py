"""What earlier releases wrote still opens, and what they offered is still there.

Each folder in fixtures/ was written by the release of its name, from invented rows.
"""

import json
import pickle
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning
from support import ROOT, TINY, reviews, run, run_json, tagged, write_tsv
from tiny_transformers import write_classifier

import sentcnn
from sentcnn.cli import main
from sentcnn.resources import cache
from sentcnn.resources.vectors import open_vectors
from sentcnn.sklearn import SentCNNClassifier
from sentcnn.teaching.cache import EmbeddingCache

FIXTURES = ROOT / "tests" / "fixtures"
MODELS = sorted(FIXTURES.glob("*/*.pt"))
PICKLES = sorted(FIXTURES.glob("*/*.pickle"))


def recorded(path):
    return json.loads(path.read_text("utf-8"))


def release_and_name(path):
    return f"{path.parent.name}-{path.stem}"


def assert_answers(model, texts, expected):
    if "probabilities" in expected:
        assert list(model.predict(texts)) == expected["predictions"]
        np.testing.assert_allclose(model.predict_proba(texts), expected["probabilities"], atol=1e-4)
    else:
        np.testing.assert_allclose(model.predict(texts), expected["predictions"], atol=1e-4)


@pytest.mark.parametrize("path", MODELS, ids=release_and_name)
def test_a_released_model_gives_its_recorded_answers(path):
    answers = recorded(path.with_name("answers.json"))
    texts, expected = answers["texts"], answers[path.stem]
    sentcnn.load(path).save("saved-again.pt")
    for classifier in map(sentcnn.load, (path, "saved-again.pt")):
        assert classifier.labels == expected["labels"]
        assert classifier.encode(texts).tolist() == expected["ids"]
        assert_answers(classifier, texts, expected)
    flags = () if path.stem == "scores" else ("--top-k", 2, "--threshold", 0.4)
    assert run("predict", path, *flags, input="\n".join(texts)).stdout == expected["tsv"]
    assert "epoch" in run("inspect", path).stdout


@pytest.mark.parametrize("path", MODELS, ids=release_and_name)
def test_torch_gives_a_released_models_recorded_answers(path):
    answers = recorded(path.with_name("answers.json"))
    texts, expected = answers["texts"], answers[path.stem]
    # torch does not round as a table of bytes does, so such a model has a second set of answers.
    unrounded = expected.get("unrounded") or expected["probabilities"]
    classifier = sentcnn.load(path, engine="torch")
    network = classifier.to_torch()
    shapes = {name: list(tensor.shape) for name, tensor in network.state_dict().items()}
    assert list(shapes.items()) == list(expected["parameters"].items())
    logits = network(torch.tensor(expected["ids"])).detach()
    if path.stem == "scores":
        # The bare network neither clips a score, nor leaves out a text that the model cannot read.
        scores = logits.ravel().numpy().clip(np.nanmin(unrounded), np.nanmax(unrounded))
        found = classifier.predict(texts), np.where(np.isnan(unrounded), np.nan, scores)
    else:
        assert classifier.predict(texts) == expected["predictions"]
        probabilities = logits.sigmoid() if path.stem == "multi-label" else logits.softmax(1)
        found = classifier.predict_proba(texts), probabilities
    for each in found:
        np.testing.assert_allclose(each, unrounded, atol=1e-3)


def test_training_goes_on_from_a_model_of_format_1():
    write_tsv("more.tsv", *reviews(500))
    said = run("train", "more.tsv", "--init", FIXTURES / "0.1.0" / "best.pt", "--threads", 1).stderr
    assert "does not record its training rows" in said
    assert sentcnn.load("model.pt").predict(["good", "bad"]) == ["pos", "neg"]


@pytest.mark.parametrize("path", PICKLES, ids=release_and_name)
def test_a_released_pickle_of_an_estimator_opens(path):
    answers = recorded(path.with_name("answers.json"))
    texts, expected = answers["texts"], answers[path.stem]
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        estimator = pickle.loads(path.read_bytes())
    for each in (estimator, pickle.loads(pickle.dumps(estimator))):
        assert_answers(each, texts, expected)
    assert clone(estimator).get_params().keys() >= set(expected["parameters"])


def test_a_new_pickle_holds_the_model_file_and_no_inner_class(tmp_path):
    estimator = SentCNNClassifier(epochs=1, **TINY).fit(*reviews(40))
    estimator.classifier_.save("model.pt")
    pickled = pickle.dumps(estimator)
    assert (tmp_path / "model.pt").read_bytes() in pickled
    assert pickled.count(b"sentcnn.") == 2  # sentcnn.sklearn and sentcnn.classifier


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/flags.json")), ids=lambda p: p.parent.name)
def test_every_released_flag_and_choice_is_still_there(path):
    for name, flags in recorded(path).items():
        parameters = main.commands[name].params
        current = {flag: each for each in parameters for flag in each.opts + each.secondary_opts}
        for flag, choices in flags.items():
            assert set(choices) <= set(getattr(current[flag].type, "choices", ())), (name, flag)


def assert_has_shape(value, shape, where):
    if isinstance(shape, dict):
        for key, inner in shape.items():
            assert_has_shape(value[key], inner, f"{where} {key}")
    elif isinstance(shape, list):
        assert isinstance(value, list) and (value or not shape), where
        for inner in shape:
            assert_has_shape(value[0], inner, where)
    elif shape is not None:
        assert isinstance(value, {"bool": bool, "number": int | float, "string": str}[shape]), where


def write_inputs():
    """The files that the commands in json-keys.json read."""
    texts, labels = reviews(60)
    write_tsv("a.tsv", [*texts, texts[0]], [*labels, "neg"])  # so that there is a mistake to list
    texts, labels = reviews(300)
    write_tsv("flipped.tsv", texts, [*labels[:4], "neg", *labels[5:]])  # and a suspect
    write_tsv("opposite.tsv", texts, labels[::-1])  # for a model that surely answers otherwise
    texts, labels = tagged(60)
    write_tsv("tags.tsv", texts, map(json.dumps, labels))
    Path("pool.txt").write_text("\n".join(reviews(80, seed=3)[0]))
    shutil.copytree(FIXTURES / "0.2.0" / "encoder", "encoder")
    write_classifier(Path("classifier"))
    write_classifier(Path("nli"), ("not_entailment", "entailment"))
    texts, labels = reviews(100)
    write_tsv("rated.tsv", texts, [{"pos": 4.5, "neg": 1.5}[label] for label in labels])
    Path("names.txt").write_text("good\nbad\n")


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("*/json-keys.json")), ids=lambda path: path.parent.name
)
def test_every_released_json_key_is_still_there(path):
    write_inputs()
    for command, shape in recorded(path).items():
        output = json.loads(run(*command.split(), input="good film").stdout)
        if "confusion" in shape:  # its inner keys are labels
            shape["confusion"] = {}
        if "passages" in shape:  # it may be null, and is for a new model of two classes
            shape["passages"] = None
        if "imitated.pt" in command:  # agreement with a teacher is no longer given as a dev score
            shape = {k: None if k.startswith(("dev_", "epochs")) else v for k, v in shape.items()}
        assert_has_shape(output, shape, command)


@pytest.mark.parametrize("name", ["encoder", "e5-tiny"])
def test_a_taught_run_finds_its_texts_in_a_released_embedding_cache(name, monkeypatch):
    released, embedded = FIXTURES / "0.2.0", []
    shutil.copytree(released / "embeddings", cache.embeddings_folder())
    shutil.copytree(released / "encoder", name)
    if name == "e5-tiny":  # its texts were cached with e5's prefix
        Path(name, "README.md").write_text('Begin each text with "query: " or "passage: ".')
    monkeypatch.setattr(EmbeddingCache, "add", lambda self, texts, vectors: embedded.extend(texts))
    flags = "--teacher", name, "--teacher-texts", 24, "--maps", 4, "--epochs", 2, "--threads", 1
    teacher = run_json("train", released / "taught.tsv", *flags, "--no-cross-validate")["teacher"]
    assert (embedded, teacher["texts"], teacher["dev_accuracy"]) == ([], 24, 1)


def test_a_released_store_of_e5_gives_the_same_vectors():
    shutil.copytree(FIXTURES / "0.2.0" / "e5", cache.store_path("e5"))
    expected, vectors = recorded(FIXTURES / "0.2.0" / "e5.json"), open_vectors("e5")
    assert list(vectors.words()) == expected["words"]
    assert vectors.fingerprint == expected["fingerprint"]
    rows = vectors.find(list(expected["vectors"]))
    for row, vector in zip(rows, expected["vectors"].values(), strict=True):
        found = None if row < 0 else vectors.take([row])[0].tolist()
        assert found == pytest.approx(vector, abs=1e-7)


def test_a_released_review_corrects_the_rows_that_it_lists():
    """Of the two suspects in rows.csv, one is corrected and one dropped. One text gets a label."""
    shutil.copy(FIXTURES / "0.2.0" / "rows.csv", "rows.csv")
    table = (FIXTURES / "0.2.0" / "review.csv").read_bytes()
    for listed, edited in (
        (b"'=film lovely,neg,", b"'=film lovely,pos,"),
        (b"bad quite,pos,", b"bad quite,,"),
        (b"the film good,,", b"the film good,pos,"),
    ):
        assert listed in table
        table = table.replace(listed, edited)
    Path("review.csv").write_bytes(table)
    flags = "--maps", 4, "--vector-size", 6, "--epochs", 1, "--threads", 1, "--cross-validate"
    result = run_json("train", "rows.csv", "review.csv", *flags)
    assert (result["examples"], result["dev_majority"]) == (100, 0.51)  # it was 50 of each
