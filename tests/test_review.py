import csv
import io
import json
from pathlib import Path

import pytest
from support import (
    FILLER,
    ROOT,
    SMALL,
    fails,
    made_up_word,
    reviews,
    run,
    run_json,
    tagged,
    write_tsv,
)

import sentcnn

FLIPPED = (3, 50, 121)
OTHER = {"pos": "neg", "neg": "pos"}


@pytest.fixture
def data():
    texts, labels = reviews(200)
    texts = [f"{text} number {row}" for row, text in enumerate(texts)]
    texts[FLIPPED[0]] = '=SUM(A1) "bad", awful café'
    for row in FLIPPED:
        labels[row] = OTHER[labels[row]]
    write_tsv("data.tsv", texts, labels)
    return texts, labels


def test_flipped_labels_come_first_with_their_file_and_line(data):
    texts, labels = data
    result = run_json("review", "data.tsv", "--top", 3, "--threads", 1)
    assert result["to_label"] == []
    found = {each.pop("line"): each for each in result["suspects"]}
    assert found.keys() == {row + 2 for row in FLIPPED}  # the header is line 1
    for row in FLIPPED:
        assert found[row + 2].pop("probability") > 0.5
        expected = {"text": texts[row], "label": labels[row], "suggested": OTHER[labels[row]]}
        assert found[row + 2] == {"file": "data.tsv", **expected}


def test_the_texts_to_label_are_doubtful_new_and_not_near_copies(data):
    copies = [f"where is my parcel {number}?" for number in range(30)]
    pool = [*reviews(100, seed=9)[0], *copies, data[0][0]]
    Path("inbox.txt").write_text("\n".join(pool))
    result = run_json("review", "data.tsv", "--unlabelled", "inbox.txt", "--top", 6, "--threads", 1)
    chosen = [each["text"] for each in result["to_label"]]
    assert len(chosen) == 6 and set(chosen[:3]) & set(copies)  # no word of theirs is known
    assert len(set(chosen) & set(copies)) == 1 and data[0][0] not in chosen
    for each in result["to_label"]:
        assert list(each) == ["file", "line", "text", "suggested", "probability"]
        assert (each["file"], pool[each["line"] - 1]) == ("inbox.txt", each["text"])


def test_the_csv_holds_no_formula_and_trains_once_corrected(data):
    Path("inbox.txt").write_text("an odd ending\nmusic everywhere\n")
    flags = "--unlabelled", "inbox.txt", "--top", 3, "--threads", 1
    written = run("review", "data.tsv", *flags).stdout_bytes
    assert written.startswith(b"\xef\xbb\xbf")
    rows = list(csv.DictReader(io.StringIO(written.decode("utf-8-sig"))))
    assert len(rows) == 5 and not any(row["text"].startswith("=") for row in rows)
    for row in rows:
        if row["label"]:
            row["label"] = row["suggested"]
        elif row["text"] == "an odd ending":
            row["label"] = "neg"
    with Path("review.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)

    assert run_json("train", "data.tsv", "review.csv", *SMALL)["examples"] == 201
    assert sentcnn.load("model.pt").predict([data[0][FLIPPED[0]]]) == ["neg"]
    left = run_json("review", "data.tsv", "review.csv", "--threads", 1)["suspects"]
    assert {each["text"] for each in left} <= {"an odd ending"}  # its words are in no other row


def test_a_wrong_label_among_several_is_found():
    texts, labels = tagged(300)
    texts[10], labels[10] = f"red {FILLER[0]}", ["blue", "red"]
    write_tsv("tags.tsv", texts, map(",".join, labels))
    first = run_json("review", "tags.tsv", "--label-separator", ",", "--threads", 1)["suspects"][0]
    assert (first["line"], first["label"], first["suggested"]) == (12, ["blue", "red"], ["red"])


def test_too_little_to_review():
    write_tsv("one.tsv", ["good", "fine"], ["pos", "pos"])
    assert "only one class" in fails("review", "one.tsv")
    write_tsv("two.tsv", ["good", "bad"], ["pos", "neg"])
    assert run_json("review", "two.tsv") == {"suspects": [], "to_label": []}


def test_a_model_that_is_too_weak_suspects_no_label():
    write_tsv("noise.tsv", *reviews(200, noise=0.5))
    result = run("review", "noise.tsv", "--json", "--threads", 1)
    assert json.loads(result.stdout)["suspects"] == [] and "too weak" in result.stderr


def test_few_rows_of_many_classes_are_hardly_suspected():
    result = run("review", ROOT / "examples/helpdesk/labelled.csv", "--json", "--threads", 1)
    assert len(json.loads(result.stdout)["suspects"]) <= 2


def test_the_examples_right_labels_are_hardly_suspected():
    assert len(run_json("review", ROOT / "examples/tickets.csv", "--threads", 1)["suspects"]) <= 4


def test_flipped_labels_are_found_when_each_text_is_there_three_times():
    texts, labels = reviews(200)
    texts = [
        f"{text} {made_up_word(row)} {made_up_word(999 - row)}" for row, text in enumerate(texts)
    ]
    flipped = range(0, 200, 21)
    for row in flipped:
        labels[row] = OTHER[labels[row]]
    write_tsv("thrice.tsv", texts * 3, labels * 3)
    suspects = run_json("review", "thrice.tsv", "--threads", 1)["suspects"]
    assert {each["text"] for each in suspects} == {texts[row] for row in flipped}
