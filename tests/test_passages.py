"""Long texts are read in passages, so that length alone does not move an answer."""

import numpy as np
import onnxruntime
import pytest
import torch
from support import TINY, made_up_word, reviews, run

import sentcnn
from sentcnn.text.packed import Packed
from sentcnn.text.passages import Passages, mean_over_passages


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("passages") / "model.pt"
    sentcnn.train(*reviews(200), **TINY | {"ngrams": True}).save(path)
    return path


def test_passages_are_equal_and_short_texts_stay_whole():
    tokens = Packed.from_lengths(np.arange(180, dtype=np.int32), [0, 64, 70, 46])
    rows, texts = Passages(20, 64).cut(tokens)
    assert rows.lengths.tolist() == [0, 64, 17, 18, 17, 18, 46]
    assert texts.tolist() == [0, 1, 2, 2, 2, 2, 3]


def test_neither_fragments_nor_one_huge_text_set_the_length():
    assert Passages.suiting(np.array([2] * 600 + [100] * 400 + [10**6])) == (100, 100)


def test_a_longer_text_of_the_same_kind_gets_the_same_answer(path):
    classifier = sentcnn.load(path)
    texts, labels = reviews(3000, seed=1)
    by_label = {
        name: [t for t, label in zip(texts, labels, strict=True) if label == name]
        for name in ("pos", "neg")
    }
    mixed = [
        " ".join(row)
        for row in zip(by_label["pos"], by_label["pos"][1:], by_label["neg"], strict=False)
    ]
    short, long = classifier.predict_proba([" ".join(mixed[:30]), " ".join(mixed)])[:, 1]
    assert 0.02 < long < 0.98 and long == pytest.approx(short, abs=0.1)


def test_every_path_reads_a_long_text_alike(path):
    classifier, sentences = sentcnn.load(path), reviews(60, seed=1)[0]
    texts = [" ".join(sentences[:15]), "good", " ".join(sentences[15:]), ""]
    expected, ids = classifier.predict_proba(texts), classifier.encode(texts)
    np.testing.assert_array_equal(classifier.predict_proba(texts[2:3]), expected[2:3])
    np.testing.assert_allclose(
        sentcnn.load(path, engine="torch").predict_proba(texts), expected, atol=0.02
    )
    logits = classifier.to_torch()(torch.from_numpy(ids)).detach()
    np.testing.assert_allclose(logits.softmax(1), expected, atol=0.02)
    run("export", path, "out.onnx")
    (found,) = onnxruntime.InferenceSession("out.onnx").run(None, {"ids": ids})
    np.testing.assert_allclose(found, logits.softmax(1), atol=1e-4)
    for text, row, each in zip(texts, logits, classifier.explain(texts), strict=True):
        assert each["logit"] == pytest.approx(row.max().item(), abs=1e-3)
        assert all(text[p["start"] : p["end"]] == p["text"] for p in each["phrases"])
    assert max(phrase["end"] for phrase in classifier.explain(texts)[2]["phrases"]) > 0.9 * len(
        texts[2]
    )


def test_the_tokens_decide_the_epochs_and_whether_to_cross_validate():
    texts, labels = reviews(100)
    documents = [" ".join([text] * 200) + f" {made_up_word(row)}" for row, text in enumerate(texts)]
    short, long = (
        sentcnn.train(each, labels, maps=2, vector_size=4, threads=1)._model
        for each in (texts, documents)
    )
    assert (short.record.folds, long.record.folds) == (5, None)
    assert long.settings["epochs"] < short.settings["epochs"] / 4


def test_the_papers_recipe_reads_every_text_whole():
    assert sentcnn.train(*reviews(40), **TINY | {"recipe": "paper"})._model.passages is None


def test_the_library_answers_a_text_as_long_as_predict_does(path):
    classifier, long_text = sentcnn.load(path), "a lovely film " * 100_000
    assert classifier.predict([long_text]) == ["pos"]
    with pytest.raises(sentcnn.SentCNNError, match="limit of 1 MiB"):
        classifier.explain([long_text])
    with pytest.raises(sentcnn.SentCNNError, match=r"text 2 .* 32 MiB"):
        classifier.predict(["good", long_text * 30])


@pytest.mark.parametrize("lengths", [[3, 0, 8, 5], [3, 40, 0, 8, 9, 2]])
def test_the_mean_does_not_depend_on_how_the_passages_are_split_into_parts(lengths):
    tokens = Packed.from_lengths(np.arange(sum(lengths), dtype=np.int32), lengths)
    sizes = []

    def sums(part):
        sizes.append(len(part.ids))
        return np.array([[sum(part.row(row))] for row in range(part.row_count)], np.float32)

    means = mean_over_passages(Passages(4, 8), tokens, sums, lambda rows: rows.parts(10, 1))
    counts = [{40: 10, 9: 2}.get(length, 1) for length in lengths]
    assert means[:, 0].tolist() == [sum(tokens.row(n)) / count for n, count in enumerate(counts)]
    assert max(sizes) <= 10
