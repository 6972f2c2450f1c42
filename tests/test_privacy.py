"""What a model file, and its export, give away of the training text."""

import json
import random
from pathlib import Path

import pytest
from support import SMALL, TINY, reviews, run, run_json, write_tsv

import sentcnn
from sentcnn.core.model.file import read_model
from sentcnn.core.text.copies import has_digit
from sentcnn.core.training.splits import Splitter
from sentcnn.files.sequences import as_examples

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


def failed_jobs(rows_a_code, seed, codes=40):
    """Lines that differ in a job's number and an error's code, which alone tells the team."""
    jobs = iter(random.Random(seed).sample(range(1000, 10_000), codes * rows_a_code))
    numbers = [*range(codes)] * rows_a_code
    texts = [f"Job {next(jobs)} failed with error E{1000 + code}" for code in numbers]
    return texts, [f"team {'abcde'[code % 5]}" for code in numbers]


@pytest.mark.parametrize("rows_a_code", [5, 10, 19, 20])
def test_codes_that_decide_the_label_are_learnt_and_scored(rows_a_code):
    write_tsv("data.tsv", *failed_jobs(rows_a_code, 0))
    write_tsv("test.tsv", *failed_jobs(2, 1))
    result = run_json("train", "data.tsv", "--epochs", 10, *SMALL)
    assert result["dev_accuracy"] > 0.9
    assert run_json("evaluate", "model.pt", "test.tsv")["accuracy"] == 1
    assert [word for word in training_words() if word.isdigit()] == []


def test_dev_rows_with_known_codes_are_no_copies():
    split = Splitter(as_examples(*failed_jobs(10, 0))).with_dev(as_examples(*failed_jobs(1, 1)))
    assert split.is_independent.all()


@pytest.mark.parametrize("copies", [5, 19, 20, 40])
def test_one_customers_numbers_stay_out_however_often_the_ticket_is_copied(copies):
    texts, labels = failed_jobs(5, 0)
    for copy in range(copies):
        texts += [
            f"Ticket {70000 + copy}: card 4929 1881 7345 6021 and order 48213, call 555-0199",
            f"Ticket {80000 + copy}: order A77120 went to two queues",
            "Job 31337 failed with error E1000",
            *(f"Ticket {90000 + copy}: block {card}" for card in ("5500 1234", "3400 9876")),
        ]
        labels += ["team a", f"team {'ab'[copy % 2]}", "team a", "team a", "team b"]
    model = sentcnn.train(texts, labels, epochs=1, cross_validate=False, **TINY)._model
    numbers = {word for word in model.vocabulary.words if has_digit(word)}
    assert numbers == {f"e{code}" for code in range(1000, 1040)}


def test_it_is_said_when_many_tokens_are_left_out():
    texts = [f"about {'V' * (row % 2)}{70000 + row}" for row in range(60)]
    write_tsv("data.tsv", texts, ["order", "voucher"] * 30)
    assert "50% of the tokens are left out" in run("train", "data.tsv", *SMALL).stderr
    write_tsv("data.tsv", *reviews(60))
    assert "left out" not in run("train", "data.tsv", *SMALL).stderr
