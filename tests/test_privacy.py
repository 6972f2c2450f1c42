"""What a model file, and its export, give away of the training text."""

import json
from pathlib import Path

import pytest
from support import SMALL, TINY, reviews, run, write_tsv

import sentcnn
from sentcnn.model.file import read_model

SECRET = "my card 4111111111111111 has password hunter2x zebra apple"


def training_words(path="model.pt"):
    return read_model(Path(path)).vocabulary.training_words


@pytest.mark.parametrize("recipe", ["default", "fast", "paper"])
@pytest.mark.parametrize("flags", [(), ("--no-cross-validate",)], ids=["folds", "refitted"])
def test_words_are_stored_in_alphabetical_order(recipe, flags):
    texts, labels = reviews(60)
    write_tsv("data.tsv", [SECRET, *texts], ["pos", *labels])
    run("train", "data.tsv", "--recipe", recipe, "--epochs", 1, *SMALL[:-1], *flags)
    run("export", "model.pt", "out.onnx")
    exported = list(json.loads(Path("out.json").read_text())["vocabulary"])
    assert exported == training_words() == sorted(exported) and "good" in exported


def test_a_rare_token_with_a_digit_is_not_stored_even_if_its_text_repeats():
    texts, labels = reviews(100)
    texts = [f"{text} order{row} mp3" for row, text in enumerate(texts)]
    write_tsv("data.tsv", [SECRET] * 6 + texts, ["pos"] * 6 + labels)
    run("train", "data.tsv", "--epochs", 1, *SMALL)
    assert [word for word in training_words() if not word.isalpha()] == ["mp3"]
    assert not any(secret in Path("model.pt").read_bytes() for secret in (b"41111111", b"hunter2x"))


def test_the_stored_hashes_cannot_confirm_a_card_number():
    texts, labels = reviews(40)
    hashes = [
        sentcnn.train(
            [f"my card is {card}", *texts], ["pos", *labels], epochs=1, **TINY
        )._model.text_hashes.tolist()
        for card in ("4111 1111 1111 1111", "5500 0000 0000 0004")
    ]
    assert hashes[0] == hashes[1]


def test_texts_of_nothing_but_rare_numbers_still_train():
    classifier = sentcnn.train([f"x{row}" for row in range(40)], ["a", "a", "a", "b"] * 10)
    assert classifier.predict(["x1"]) == ["a"]


def test_a_word_is_not_read_as_its_opposite():
    texts = ["a powerful drama", "worth it", "no fault", "a dull plot"] * 5
    classifier = sentcnn.train(texts, ["pos", "pos", "pos", "neg"] * 5, epochs=1, **TINY)
    assert classifier.encode(["powerless worthless faultless"]).tolist() == [[1, 1, 1]]
    assert classifier.encode(["powerfull"]) == classifier.encode(["powerful"])
