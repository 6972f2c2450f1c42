"""Texts that a model cannot read get no score, and a run that is unlike the dev rows is told so."""

import base64
import math
from pathlib import Path

import numpy as np
import pytest
from support import TINY, made_up_word, run

import sentcnn
from sentcnn.core import native

WORDS = [made_up_word(number) for number in range(400)]
FOREIGN = [f"{word}x{word}" for word in WORDS]


def pages(count, seed, length=120, unknown=0.0):
    """Texts of which a share is `unknown`, and scores that the first fifty words raise."""
    rng, texts, scores = np.random.default_rng(seed), [], []
    for good in rng.integers(0, length // 4 + 1, count):
        words = rng.permutation(
            [*rng.choice(WORDS[:50], good), *rng.choice(WORDS[50:], length - good)]
        )
        words = np.where(rng.random(length) < unknown, rng.choice(FOREIGN, length), words)
        texts.append(" ".join(words) + " .")
        scores.append(good / 6)
    return texts, scores


@pytest.fixture(scope="module")
def scorer(tmp_path_factory):
    path = tmp_path_factory.mktemp("familiarity") / "scorer.pt"
    sentcnn.train(*pages(300, 0), task="scores", **TINY | {"epochs": 2}).save(path)
    return path


@pytest.mark.parametrize("is_built", [True, False])
def test_junk_gets_no_score_and_another_subject_does(scorer, is_built, monkeypatch):
    monkeypatch.setattr(native, "BUILT", is_built)
    junk = [
        " ".join(FOREIGN[:80]),
        pages(1, 1, unknown=0.8)[0][0],
        base64.b64encode(np.random.default_rng(0).bytes(900)).decode(),
        ". " * 40,
        " ".join(WORDS[:3]),
        "",
    ]
    readable = pages(20, 1, unknown=0.35)[0] + pages(20, 1, length=12, unknown=0.15)[0]
    scores = sentcnn.load(scorer).predict(junk + readable)
    assert list(map(math.isnan, scores)) == [True] * len(junk) + [False] * len(readable)
    lines = run("predict", scorer, input="\n".join(junk + readable)).stdout.splitlines()
    assert [bool(line) for line in lines] == [False] * len(junk) + [True] * len(readable)


def test_repairs_do_not_make_another_language_readable():
    texts, scores = pages(300, 0, length=20)
    classifier = sentcnn.train(texts, scores, task="scores", **TINY | {"epochs": 2})
    misspelt = " ".join(word + "e" for word in WORDS[100:120])
    assert (classifier.encode([misspelt]) > 1).all()
    assert math.isnan(classifier.predict([misspelt])[0])


@pytest.mark.parametrize("precision", [0, 0.7])
def test_only_a_precision_target_withholds_a_label(precision):
    texts, scores = pages(300, 0, length=20)
    labels = [score > 0.4 for score in scores]
    classifier = sentcnn.train(texts, labels, precision=precision, **TINY)
    (answer,) = classifier.predict([" ".join(WORDS[:8] + FOREIGN[:40])])
    assert (answer is None) == bool(precision)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({}, None),
        ({"unknown": 0.1}, "knows 9"),
        ({"length": 400}, "usual length is 400 words, against 120"),
        ({"length": 30}, "usual length is 30 words"),
    ],
)
def test_one_warning_says_how_the_input_differs(scorer, change, cause):
    said = run("predict", scorer, input="\n".join(pages(200, 2, **change)[0])).stderr
    assert said.count("unlike") == bool(cause) and (cause or "") in said


def test_the_warning_names_the_markup(scorer, caplog):
    markup = "<div class=note><span style=bold>{}</span></div>"
    sentcnn.load(scorer).predict(map(markup.format, pages(50, 2)[0]))
    assert "'div'" in caplog.text and "'span'" in caplog.text


def test_cross_validation_counts_the_same_words_as_known_as_the_model_does(caplog):
    """The vectors have far more words than count as known, and the texts use them all."""
    rng, words = np.random.default_rng(0), [made_up_word(number) for number in range(9000)]
    rows = (f"{word} {' '.join(map(str, rng.integers(9, size=4)))}\n" for word in words)
    Path("vectors.txt").write_text("".join(rows))
    texts = [" ".join(rng.choice(words, 10)) for _ in range(300)]
    settings = {"vectors": "vectors.txt", "maps": 2, "epochs": 1, "threads": 1}
    classifier = sentcnn.train(texts[:100], ["a", "b"] * 50, **settings)
    assert classifier._model.record.folds == 5
    classifier.predict(texts[100:])
    assert "the model knows" not in caplog.text
