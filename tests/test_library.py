"""The Python interface, the scikit-learn estimator and the ONNX export."""

import json
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MultiLabelBinarizer
from support import TINY, fails, reviews, run, run_json, tagged, write_tsv

import sentcnn
from sentcnn.core.settings import RECIPES, VARIANTS
from sentcnn.sklearn import SentCNNClassifier

TEXTS, LABELS = reviews(120)


def test_lists_arrays_and_columns_give_one_model_in_silence(capfd):
    index = range(500, 380, -1)
    kinds = list, np.array, lambda values: pd.Series(values, index), iter
    found = [
        sentcnn.train(kind(TEXTS), kind(LABELS), epochs=2, **TINY).predict_proba(kind(TEXTS))
        for kind in kinds
    ]
    assert all(np.array_equal(found[0], each) for each in found)
    np.testing.assert_allclose(found[0].sum(axis=1), 1, rtol=1e-6)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("texts", "labels", "settings", "cause"),
    [
        ("one text", ["a"], {}, "flat sequence"),
        (pd.DataFrame({"text": TEXTS}), LABELS, {}, "flat sequence"),
        (["a", np.nan], ["x", "y"], {}, r"texts\[1\] is nan"),
        (["a", "b"], ["x", None], {}, r"labels\[1\] is missing"),
        (["a", "b"], pd.Series([1, pd.NA], dtype="Int64"), {}, r"labels\[1\] is missing"),
        (["a", "b"], ["x"], {}, "2 texts but 1 labels"),
        ([], [], {}, "no rows"),
        (TEXTS, LABELS, {"epochs": 1.5}, "whole number"),
        (TEXTS, LABELS, {"recipe": "quick"}, "paper, default, best"),
        (["", " "], ["x", "y"], {}, "finds no word"),
    ],
)
def test_bad_arguments_are_named(texts, labels, settings, cause):
    with pytest.raises(sentcnn.SentCNNError, match=cause):
        sentcnn.train(texts, labels, **settings)


def test_an_unknown_setting_is_a_type_error():
    with pytest.raises(TypeError, match="'epoch'"):
        sentcnn.train(TEXTS, LABELS, epoch=3)


def test_encode_and_the_torch_module(model):
    classifier = sentcnn.load(model)
    ids = classifier.encode(["good zzqv film", "good", ""])
    assert ids.dtype == np.int64 and (ids > 1).tolist() == [[1, 0, 1], [1, 0, 0], [0, 0, 0]]
    assert (ids[0, 1], ids[1, 1]) == (1, 0)
    logits = classifier.to_torch()(torch.from_numpy(classifier.encode(TEXTS)))
    np.testing.assert_allclose(
        logits.softmax(1).detach(), classifier.predict_proba(TEXTS), atol=0.01
    )
    assert classifier.predict([]) == [] and classifier.predict_proba([]).shape == (0, 2)


def test_a_classifier_pickles_and_is_shared_between_threads(with_ngrams):
    batches = [[f"{text} new{part}" for text in TEXTS[part::16]] for part in range(16)] * 8
    expected = list(map(sentcnn.load(with_ngrams).predict_proba, batches))
    shared = pickle.loads(pickle.dumps(sentcnn.load(with_ngrams)))
    with ThreadPoolExecutor(8) as threads:
        assert all(map(np.array_equal, threads.map(shared.predict_proba, batches), expected))


@pytest.mark.parametrize("names", [("neg", "pos"), (10, 2), (False, True), (-1.0, 1.0)])
def test_the_estimator_gives_labels_back_in_their_type(names):
    y = np.array([names[label == "pos"] for label in LABELS])
    estimator = SentCNNClassifier(**TINY).fit(TEXTS, y)
    predicted = estimator.predict(["bad", "good"])
    assert predicted.dtype == y.dtype and predicted.tolist() == list(names)
    assert estimator.classes_[estimator.predict_proba(["good"]).argmax()] == names[1]


def test_the_estimator_in_scikit_learns_tools():
    estimator = SentCNNClassifier(settings={"word_dropout": 0}, **TINY)
    assert clone(estimator).get_params() == estimator.get_params()
    with pytest.raises(NotFittedError):
        estimator.predict(["good"])
    pipeline = make_pipeline(FunctionTransformer(lambda table: table[["text"]]), estimator)
    assert cross_val_score(pipeline, pd.DataFrame({"text": TEXTS}), LABELS, cv=2).min() > 0.9
    search = GridSearchCV(estimator, {"learning_rate": [0, 3]}, cv=2, scoring="neg_log_loss").fit(
        TEXTS, LABELS
    )
    assert search.best_params_ == {"learning_rate": 3}
    texts, labels = tagged(300)
    matrix = MultiLabelBinarizer().fit_transform(labels)
    assert clone(estimator).set_params(maps=30).fit(texts, matrix).score(texts, matrix) > 0.9


def test_the_estimator_suits_scikit_learns_scorers():
    estimator = SentCNNClassifier(**TINY)
    probabilities = estimator.fit(TEXTS, LABELS).predict_proba(TEXTS)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-12)
    texts, labels = tagged(200)
    two_columns = np.array([["red" in row, "blue" in row] for row in labels], int)
    assert cross_val_score(estimator, texts, two_columns, cv=2, scoring="roc_auc").min() > 0.9


@pytest.mark.parametrize("heavy", ["pos", "neg"])
def test_the_heavier_rows_win(heavy):
    texts, labels = ["so so"] * 100, ["pos", "neg"] * 50
    weights = [9 if label == heavy else 1 for label in labels]
    estimator = SentCNNClassifier(**TINY).fit(texts, labels, sample_weight=weights)
    assert estimator.predict(["so so"]).tolist() == [heavy]
    for bad in (weights[1:], [-1, *weights[1:]], [np.nan] * 100, [0] * 100):
        with pytest.raises(sentcnn.SentCNNError, match="sample_weight"):
            estimator.fit(texts, labels, sample_weight=bad)


def test_evaluate_explain_and_embed_agree_with_the_commands(model):
    classifier, (texts, labels) = sentcnn.load(model), reviews(60, seed=4, noise=0.2)
    write_tsv("data.tsv", texts, labels)
    assert classifier.evaluate(texts, labels) == run_json("evaluate", model, "data.tsv")

    (explanation,) = classifier.explain(["The plot was awful"])
    strongest = explanation["phrases"][0]
    assert explanation["label"] == "neg" and "awful" in strongest["text"]
    assert "The plot was awful"[strongest["start"] : strongest["end"]] == strongest["text"]

    network = classifier.to_torch()
    logits = torch.from_numpy(classifier.embed(texts)) @ network.output.T + network.output_bias
    assert logits.argmax(1).tolist() == classifier.predict_proba(texts).argmax(1).tolist()


def check_export(path, texts):
    run("export", path, "out.onnx")
    classifier, session = sentcnn.load(path), onnxruntime.InferenceSession("out.onnx")
    for batch in (texts, texts[:1], [""]):
        (found,) = session.run(["probabilities"], {"ids": classifier.encode(batch)})
        np.testing.assert_allclose(found, classifier.predict_proba(batch), atol=0.01)


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("variant", VARIANTS)
def test_onnx_equals_predict(files, variant, recipe):
    texts, labels = reviews(200, noise=0.2)
    texts = [f"{text}, it's number {row % 31}!" for row, text in enumerate(texts)]
    settings = {"variant": variant, "recipe": recipe, "vectors": files / "vectors.txt", "epochs": 3}
    sentcnn.train(texts[::2], labels[::2], **settings, **TINY).save("model.pt")
    check_export("model.pt", ["splendid", "", *texts[:200]])


def test_onnx_for_ngrams_tanh_and_several_labels(with_ngrams):
    check_export(with_ngrams, ["zzqv good film", "", "bad", *TEXTS])
    sentcnn.train(*tagged(100), activation="tanh", widths=(1, 6), **TINY).save("model.pt")
    check_export("model.pt", tagged(30, seed=1)[0])
    beside = json.loads(Path("out.json").read_text("utf-8"))
    assert (beside["labels"], beside["tokenizer"]) == (
        ["blue", "green", "grey", "red"],
        "folded-emoji",
    )
    assert beside["vocabulary"]["red"] == sentcnn.load("model.pt").encode(["red"]).item()


def test_a_missing_extra_gives_its_install_command(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "pip install 'sentcnn[onnx]'" in fails("export", model, "out.onnx")
    assert not list(Path().iterdir())
