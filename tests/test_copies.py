"""Copies of a text, and the rows of a named group, stay on one side of every split."""

import csv

import numpy as np
import pytest
from support import SMALL, TINY, fails, made_up_word, reviews, run, run_json, write_tsv

import sentcnn
from sentcnn.core.text.copies import find_copies
from sentcnn.core.training.splits import Splitter
from sentcnn.files.sequences import as_examples, with_groups

EDITS = {
    "the same": lambda row, text: text,
    "capitals": lambda row, text: text.upper(),
    "a reply": lambda row, text: f"Re: {text}",
    "a reference": lambda row, text: f"{text} ref {10001 + row}",
    "a signature": lambda row, text: f"{text} Sent from my phone, with kind regards",
}
QUICK = ("--maps", 10, "--vector-size", 20, "--threads", 1, "--epochs", 10)


def noise(count, words=8, seed=0):
    """Texts that share hardly a word, with labels by chance."""
    rng = np.random.default_rng(seed)
    numbers = rng.integers(100, 100_000, (count, words))
    return [" ".join(map(made_up_word, row)) for row in numbers], list(
        rng.choice(["a", "b"], count)
    )


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("words", [6, 40])
def test_an_edited_copy_joins_its_original_and_no_other(edit, words):
    texts, _ = noise(200, words)
    leaders = find_copies(texts + [EDITS[edit](*each) for each in enumerate(texts)])
    assert leaders[:200].tolist() == leaders[200:].tolist() and len(set(leaders)) == 200


def test_one_word_with_a_prefix_is_a_copy_but_a_shared_signature_makes_none():
    words, _ = noise(200, 1)
    assert len(set(find_copies(words + [f"Re: {word}" for word in words]))) == len(set(words))
    signature = " ".join(map(made_up_word, range(50)))
    assert len(set(find_copies([f"{text} {signature}" for text in noise(200, 4)[0]]))) == 200


def test_a_chain_of_similar_texts_does_not_become_one_group():
    words = list(map(made_up_word, range(400)))
    leaders = find_copies([" ".join(words[first : first + 8]) for first in range(390)])
    assert 1 < np.bincount(leaders).max() <= 16


@pytest.mark.parametrize("flags", [(), ("--no-cross-validate",)], ids=["folds", "hold-out"])
def test_versions_of_texts_with_random_labels_score_by_chance(flags):
    texts, labels, rng = [], [], np.random.default_rng(1)
    for text, label in zip(*noise(150), strict=True):
        for _ in range(4):
            words = text.split()
            words[rng.integers(8)] = made_up_word(rng.integers(100))
            texts.append(" ".join(words))
            labels.append(label)
    write_tsv("data.tsv", texts, labels)
    result = run_json("train", "data.tsv", *QUICK, *flags)
    assert result["dev_examples"] >= 50 and result["dev_accuracy"] < 0.75
    (benched,) = run_json("bench", "data.tsv", "--folds", 2, "--jobs", 1, *QUICK, *flags)["results"]
    assert benched["accuracy"] < 0.65


def test_a_named_group_stays_on_one_side():
    """Each customer has a word of their own and one label, which tells nothing about others."""
    texts, _ = noise(400, 3)
    customers = [made_up_word(row % 80) for row in range(400)]
    labels = [("a", "b")[row % 80 < 40] for row in range(400)]
    texts = [f"{text} {customer}" for text, customer in zip(texts, customers, strict=True)]
    with open("data.csv", "w", newline="") as file:  # noqa: PTH123
        csv.writer(file).writerows(
            [("text", "label", "who"), *zip(texts, labels, customers, strict=True)]
        )
    assert run_json("train", "data.csv", *QUICK)["dev_accuracy"] > 0.9
    assert run_json("train", "data.csv", "--group-column", "who", *QUICK)["dev_accuracy"] < 0.7
    flags = "--group-column", "who", "--folds", 2, "--jobs", 1
    assert run_json("bench", "data.csv", *flags, *QUICK)["results"][0]["accuracy"] < 0.7
    sentcnn.train(texts, labels, groups=customers, epochs=10, **TINY).save("model.pt")
    assert run_json("inspect", "model.pt")["training"]["dev_accuracy"] < 0.75
    with pytest.raises(sentcnn.SentCNNError, match="groups must have one entry"):
        sentcnn.train(texts, labels, groups=customers[1:])


def test_a_text_that_every_customer_wrote_neither_joins_them_nor_is_scored():
    texts, labels = noise(300)
    texts[::3] = ["thanks"] * 100
    texts[4] = texts[1].upper()
    rows = with_groups(as_examples(texts, labels), [row // 3 for row in range(300)])
    folds = Splitter(rows).folds(5, np.random.default_rng(0))
    assert sum(len(fold.dev) for fold in folds) == 200 and len(folds) == 5
    for fold in folds:
        assert set(fold.dev.groups).isdisjoint(fold.train.groups)
        assert {*map(str.lower, fold.dev.texts)}.isdisjoint(map(str.lower, fold.train.texts))


def test_rows_that_are_all_copies_train_without_a_dev_score():
    write_tsv("data.tsv", ["good film", "bad plot"] * 20, ["pos", "neg"] * 20)
    result = run("train", "data.tsv", *SMALL)
    assert "none can serve as dev" in result.stderr and "accuracy" not in result.stdout
    assert "needs dev rows" in fails("train", "data.tsv", "--precision", 0.9)


def test_review_finds_a_wrong_label_that_is_there_three_times():
    texts, labels = reviews(200)
    texts = [
        f"{text} {made_up_word(row)} {made_up_word(500 + row)}" for row, text in enumerate(texts)
    ]
    labels[7] = "pos"
    write_tsv("data.tsv", texts + [texts[7]] * 2, labels + ["pos"] * 2)
    suspects = run_json("review", "data.tsv", "--top", 3, "--threads", 1)["suspects"]
    assert sorted(each["line"] for each in suspects) == [9, 202, 203]


def test_evaluate_knows_training_rows_in_another_case_or_spacing(model):
    texts, labels = reviews(400, seed=1)
    write_tsv("again.tsv", [text.upper().replace(" ", "  ") for text in texts], labels)
    assert run_json("evaluate", model, "again.tsv")["trained_on"] == 400
