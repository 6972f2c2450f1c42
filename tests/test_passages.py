"""Long texts: no answer steps or drifts with length, and every path reads them alike."""

import numpy as np
import onnxruntime
import pytest
import torch
from support import CUES, ROOT, TINY, made_up_word, reviews, run, sentence

import sentcnn
from sentcnn.core.text.packed import Packed
from sentcnn.core.text.passages import Passages, over_passages

TEAMS = {"billing": "invoice", "delivery": "parcel", "account": "password", "repairs": "broken"}


def tickets(count, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.choice(list(TEAMS), count).tolist()
    return [sentence(rng, [TEAMS[label]]) for label in labels], labels


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model for each way to read a long text."""
    folder, settings = tmp_path_factory.mktemp("passages"), TINY | {"ngrams": True}
    texts, labels = reviews(200)
    scores = [
        {"pos": 4, "neg": 2}[label] + len(text) / 50
        for text, label in zip(texts, labels, strict=True)
    ]
    sentcnn.train(texts, labels, **settings).save(folder / "whole.pt")
    sentcnn.train(texts, scores, task="scores", **settings).save(folder / "mean.pt")
    sentcnn.train(*tickets(300), **settings).save(folder / "surest.pt")
    sentcnn.load(ROOT / "tests/fixtures/0.3.0/precision.pt").save(folder / "equal.pt")
    return folder


@pytest.fixture
def path(folder):
    return folder / "whole.pt"


def test_passages_shrink_as_their_text_grows_and_cover_it():
    lengths = np.array([0, 64, 65, 70, 90])
    cut = Passages(20, 64, "mean").cut(lengths)
    assert cut.texts.tolist() == [0, 1, 2, 2, 3, 3, 4, 4, 4, 4, 4]
    assert cut.sizes.tolist() == [0, 64, 62, 62, 52, 52, 20, 20, 20, 20, 20]
    assert cut.offsets.tolist() == [0, 0, 0, 3, 0, 18, 0, 17, 35, 52, 70]
    assert Passages(20, 64).cut(lengths[:4]).sizes.tolist() == [0, 64, 21, 22, 22, 17, 18, 17, 18]


def test_neither_fragments_nor_one_huge_text_set_the_length():
    assert Passages.suiting(np.array([2] * 600 + [100] * 400 + [10**6]))[:2] == (100, 100)


def test_a_longer_text_of_the_same_kind_gets_the_same_score(folder):
    texts, _ = reviews(3000, seed=1)
    short, long = sentcnn.load(folder / "mean.pt").predict([" ".join(texts[:60]), " ".join(texts)])
    assert 2.5 < long < 4.5 and long == pytest.approx(short, abs=0.2)


@pytest.mark.parametrize(("name", "cue"), [("whole", "awful"), ("surest", "parcel")])
def test_the_first_sentence_decides_at_every_length(folder, name, cue):
    classifier = sentcnn.load(folder / f"{name}.pt")
    texts = [f"the {cue} was" + " quite a story" * count for count in range(60)]
    assert set(classifier.predict(texts)) == {"neg" if name == "whole" else "delivery"}
    assert np.abs(np.diff(classifier.predict_proba(texts), axis=0)).max() < 0.05


def test_one_sentence_among_many_is_found(folder):
    text = "the story " * 50 + "{} " + "a film " * 50
    assert sentcnn.load(folder / "whole.pt").predict(map(text.format, CUES["neg"])) == ["neg"] * 4
    assert sentcnn.load(folder / "surest.pt").predict(map(text.format, TEAMS.values())) == [*TEAMS]


def test_a_footer_with_another_classs_words_does_not_outvote_the_request(folder):
    texts, labels = tickets(40, seed=1)
    footer = " it is a story and the film was" + " the password is quite a plot" * 6
    assert sentcnn.load(folder / "surest.pt").predict([text + footer for text in texts]) == labels


def test_repeating_a_sentence_adds_nothing_to_a_documents_score():
    rng = np.random.default_rng(0)
    words = [made_up_word(number) for number in range(300)]
    counts = rng.integers(0, 30, 150)
    documents = [
        " ".join([*rng.choice(words[:40], n), *rng.choice(words[40:], 150)]) for n in counts
    ]
    classifier = sentcnn.train(documents, counts, task="scores", **TINY)
    assert classifier._model.linear_weight > 0
    good = " ".join(words[:5] + words[40:50])
    once, repeated = classifier.predict([good, " ".join([good] * 10)])
    assert repeated < once + 0.1 * counts.std()


@pytest.mark.parametrize("name", ["whole", "mean", "surest", "equal"])
def test_every_path_reads_a_long_text_alike(folder, name):
    path, sentences = folder / f"{name}.pt", reviews(40, seed=1)[0] + tickets(40, seed=1)[0]
    sentences = np.random.default_rng(0).permutation(sentences).tolist()
    texts = [" ".join(sentences[:15]), "good", " ".join(sentences[15:]), "a parcel " * 6, "the"]
    classifier, on_torch = sentcnn.load(path), sentcnn.load(path, engine="torch")
    assert (classifier._model.passages or [0, 0, "whole"])[2] == name

    def answers(classifier, texts):
        if name == "mean":
            return np.array(classifier.predict(texts))[:, None]
        return classifier.predict_proba(texts)

    expected, ids = answers(classifier, texts), classifier.encode(texts)
    np.testing.assert_array_equal(answers(classifier, texts[2:3]), expected[2:3])
    np.testing.assert_allclose(answers(on_torch, texts), expected, atol=0.03)
    logits = classifier.to_torch()(torch.from_numpy(ids)).detach()
    exact = logits if name == "mean" else logits.softmax(1)
    np.testing.assert_allclose(exact, answers(on_torch, texts), atol=1e-3)
    run("export", path, "out.onnx")
    graph = onnxruntime.InferenceSession("out.onnx")
    np.testing.assert_allclose(graph.run(None, {"ids": ids})[0], exact, atol=1e-3)
    assert graph.run(None, {"ids": classifier.encode([])})[0].shape == (0, len(classifier.labels))
    explanations = classifier.explain(texts)
    for text, row, each in zip(texts, logits, explanations, strict=True):
        assert each["logit"] == pytest.approx(row.max().item(), abs=1e-3)
        assert all(text[p["start"] : p["end"]] == p["text"] for p in each["phrases"])
    assert max(phrase["end"] for phrase in explanations[2]["phrases"]) > 0.3 * len(texts[2])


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
        return np.array([[sum(part.row(row))] for row in range(part.row_count)], np.float32), None

    means = over_passages(Passages(4, 8), tokens, sums, 10, 1)
    counts = [{40: 10, 9: 2}.get(length, 1) for length in lengths]
    assert means[:, 0].tolist() == [sum(tokens.row(n)) / count for n, count in enumerate(counts)]
    assert max(sizes) <= 10
