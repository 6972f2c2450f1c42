"""The trained linear term: what it learns, when it is kept, and that every path agrees on it."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from support import TINY, made_up_word, reviews, run, run_json, tagged, write_tsv

import sentcnn
from sentcnn.core.linear.fit import MAX_DENSE_CLASSES, naive_bayes_weights
from sentcnn.core.model.file import read_model

NO_NETWORK = TINY | {"variant": "rand", "learning_rate": 0, "vector_rate": 0, "epochs": 1}


def linear_scores(classifier, texts):
    return classifier._predictor.linear.logits(classifier._predictor.encode(texts))


def many_classes(count):
    rows = [(f"the {made_up_word(n)} {filler}", f"c{n}") for n in range(count) for filler in "abcd"]
    return [text for text, _ in rows], [label for _, label in rows]


def test_words_count_for_their_own_class_and_a_pair_can_overrule_them():
    texts = ["good", "bad", "not good", "not bad"] * 30
    rows = texts, ["pos", "neg", "neg", "pos"] * 30
    classifier = sentcnn.train(*rows, dev=rows, **NO_NETWORK)
    assert linear_scores(classifier, texts[:4]).argmax(axis=1).tolist() == [1, 0, 0, 1]
    assert classifier.predict(texts[:4]) == ["pos", "neg", "neg", "pos"]


def test_a_word_borrows_from_words_that_are_spelt_like_it():
    texts = ["refund", "refunds", "parcel", "parcels"] * 20 + ["refunded parcelled"] * 2
    labels = ["money", "money", "post", "post"] * 20 + ["money", "post"]
    classifier = sentcnn.train(texts, labels, **NO_NETWORK)
    assert classifier.predict(["refunded", "parcelled"]) == ["money", "post"]


def test_unknown_words_get_the_commonest_class():
    texts = [made_up_word(row) for row in range(100)] + ["good"] * 20 + ["bad"] * 20
    labels = ["usual"] * 100 + ["pos"] * 20 + ["neg"] * 20
    classifier = sentcnn.train(texts, labels, **NO_NETWORK)
    assert classifier.labels[linear_scores(classifier, ["zzqv"]).argmax()] == "usual"


def test_naive_bayes_weights_are_smoothed_log_ratios():
    # The units: the intercept, the unknown word, and two words.
    weights = naive_bayes_weights(np.array([[3.0, 0, 3, 1], [1, 0, 0, 1]]), np.array([3.0, 1]))
    ratios = [3.25 / 1.25, 1, (3.25 / 4.5) / (0.25 / 1.5), (1.25 / 4.5) / (1.25 / 1.5)]
    np.testing.assert_allclose(weights, np.log(ratios)[:, None] * [1, -1], atol=1e-12)


@pytest.mark.parametrize(
    "rows",
    [reviews(100), tagged(100), many_classes(20), many_classes(MAX_DENSE_CLASSES + 50)],
    ids=["two classes", "multi-label", "dense", "sparse"],
)
def test_predict_torch_onnx_and_explanations_agree(rows):
    sentcnn.train(*rows, dev=rows, **NO_NETWORK).save("model.pt")
    classifier, (texts, labels) = sentcnn.load("model.pt"), rows
    assert classifier.evaluate(texts, labels)["accuracy"] > 0.9

    texts = [*texts[::7], "", "zzqv the"]
    ids, expected = classifier.encode(texts), classifier.predict_proba(texts)
    run("export", "model.pt", "out.onnx")
    (found,) = onnxruntime.InferenceSession("out.onnx").run(None, {"ids": ids})
    np.testing.assert_allclose(found, expected, atol=1e-3)
    logits = classifier.to_torch()(torch.from_numpy(ids)).detach()
    found = logits.sigmoid() if isinstance(labels[0], list) else logits.softmax(1)
    np.testing.assert_allclose(found, expected, atol=1e-3)
    for row, each in enumerate(classifier.explain(texts)):
        total = each["bias"] + sum(phrase["contribution"] for phrase in each["phrases"])
        logit = logits[row, classifier.labels.index(each["label"])].item()
        assert total == pytest.approx(each["logit"]) == pytest.approx(logit, abs=0.01)


def test_without_dev_rows_the_term_still_has_a_say():
    write_tsv("data.tsv", *reviews(40))
    run("train", "data.tsv", "--recipe", "best", "--dev-fraction", 0, "--epochs", 1)
    assert read_model(Path("model.pt")).linear is not None
    assert run_json("inspect", "model.pt")["ngram_share"] > 0


def test_the_word_that_a_document_keeps_repeating_tells_its_topic():
    rng, topics = np.random.default_rng(0), [f"topic{letter * 3}" for letter in "abcdefgh"]
    rare_words = [made_up_word(number) for number in range(3000)]

    def documents():
        labels = topics * 4
        return [" ".join([topic] * 15 + [*rng.choice(rare_words, 150)]) for topic in labels], labels

    classifier = sentcnn.train(*documents(), dev_fraction=0, **NO_NETWORK)
    texts, labels = documents()
    assert [classifier.labels[n] for n in linear_scores(classifier, texts).argmax(1)] == labels


@pytest.mark.parametrize(("recipe", "maps"), [("default", 96), ("fast", 64)])
def test_documents_get_a_small_network_that_learns_from_few_of_them(recipe, maps):
    def documents(seed):
        texts, labels = reviews(2400, seed=seed)
        sides = {
            side: [t for t, label in zip(texts, labels, strict=True) if label == side]
            for side in ("pos", "neg")
        }
        return [
            " ".join(rows[at : at + 25]) for rows in sides.values() for at in range(0, 1000, 25)
        ], ["pos"] * 40 + ["neg"] * 40

    settings = {"recipe": recipe, "ngrams": False, "dev_fraction": 0, "vector_size": 20}
    sentcnn.train(*documents(0), threads=1, **settings).save("model.pt")
    chosen = read_model(Path("model.pt")).settings
    assert (tuple(chosen["widths"]), chosen["maps"]) == ((1, 2), maps)
    texts, labels = documents(1)
    assert sentcnn.load("model.pt").predict(texts) == labels
