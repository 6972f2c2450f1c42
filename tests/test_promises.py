"""What earlier releases wrote still opens, and what they offered is still there.

Each folder in fixtures/ was written by the release of its name, from invented rows.
"""

import json
import pickle
import warnings

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning
from support import ROOT, TINY, reviews, run, write_tsv

import sentcnn
from sentcnn.cli import main
from sentcnn.sklearn import SentCNNClassifier

FIXTURES = ROOT / "tests" / "fixtures"
MODELS = sorted(FIXTURES.glob("*/*.pt"))


def recorded(path):
    return json.loads(path.read_text("utf-8"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_model_gives_its_recorded_answers(path):
    answers = recorded(path.with_name("answers.json"))
    texts, expected = answers["texts"], answers[path.stem]
    sentcnn.load(path).save("saved-again.pt")
    for classifier, tolerance in (
        (sentcnn.load(path), 1e-4),
        (sentcnn.load("saved-again.pt"), 1e-4),
        (sentcnn.load(path, engine="torch"), 1e-3),
    ):
        assert classifier.labels == expected["labels"]
        assert classifier.encode(texts).tolist() == expected["ids"]
        assert classifier.predict(texts) == expected["predictions"]
        found = classifier.predict_proba(texts)
        np.testing.assert_allclose(found, expected["probabilities"], atol=tolerance)
    flags = "--top-k", 2, "--threshold", 0.4
    assert run("predict", path, *flags, input="\n".join(texts)).stdout == expected["tsv"]
    assert "temperature" in run("inspect", path).stdout

    network = classifier.to_torch()
    shapes = {name: list(tensor.shape) for name, tensor in network.state_dict().items()}
    assert list(shapes.items()) == list(expected["parameters"].items())
    logits = network(torch.tensor(expected["ids"])).detach()
    found = logits.sigmoid() if path.stem == "multi-label" else logits.softmax(1)
    np.testing.assert_allclose(found, expected["probabilities"], atol=1e-3)


def test_training_goes_on_from_a_model_of_format_1():
    write_tsv("more.tsv", *reviews(60))
    said = run("train", "more.tsv", "--init", FIXTURES / "0.1.0" / "best.pt", "--threads", 1).stderr
    assert "does not record its training rows" in said
    assert sentcnn.load("model.pt").predict(["good", "bad"]) == ["pos", "neg"]


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/*.pickle")), ids=lambda p: p.parent.name)
def test_a_released_pickle_of_the_estimator_opens(path):
    answers = recorded(path.with_name("answers.json"))
    texts, expected = answers["texts"], answers["estimator"]
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        estimator = pickle.loads(path.read_bytes())
    for each in (estimator, pickle.loads(pickle.dumps(estimator))):
        assert each.predict(texts).tolist() == expected["predictions"]
        np.testing.assert_allclose(each.predict_proba(texts), expected["probabilities"], atol=1e-4)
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


def test_every_released_json_key_is_still_there():
    texts, labels = reviews(60)
    write_tsv("a.tsv", [*texts, texts[0]], [*labels, "neg"])  # so that there is a mistake to list
    for command, shape in recorded(FIXTURES / "0.1.0" / "json-keys.json").items():
        output = json.loads(run(*command.split(), input="good film").stdout)
        if "confusion" in shape:  # its inner keys are labels
            shape["confusion"] = {}
        assert_has_shape(output, shape, command)
