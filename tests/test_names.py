"""Starting from the names of the classes, and `review` with a teacher."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from support import fails, reviews, run, run_json, sentence, tagged, write_tsv
from tiny_transformers import KNOWN, write_classifier, write_encoder

import sentcnn
from sentcnn.core.model.task import SingleLabel, in_words
from sentcnn.errors import SentCNNError
from sentcnn.examples import Examples
from sentcnn.files.label_names import as_label_names, read_label_names
from sentcnn.files.layout import Layout
from sentcnn.system.listener import QUIET, LoggingListener
from sentcnn.teaching import neighbours, teacher
from sentcnn.teaching.head import HeadRows
from sentcnn.teaching.labeller import FEW_ROWS_PENALTY
from sentcnn.teaching.names import Names
from sentcnn.teaching.refining import head_from_names

QUICK = {"variant": "rand", "vector_size": 16, "maps": 10, "epochs": 8, "teacher_texts": 240}
QUICK |= {"threads": 1}
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in QUICK.items()]
NEW_TEXTS = ["the film was splendid", "a dreadful plot"]
CUES = KNOWN["pos"] + KNOWN["neg"]


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def named(encoder):
    """The flags for an inbox, and for two classes that their descriptions tell apart."""
    Path("names.txt").write_text("pos\tgood lovely\nneg\tbad dull\n")
    Path("inbox.txt").write_text("\n".join(inbox()))
    return "--labels", "names.txt", "--teacher", encoder, "--unlabelled", "inbox.txt"


def inbox(count=200):
    rng = np.random.default_rng(7)
    return [sentence(rng, [CUES[row % len(CUES)]]) for row in range(count)]


def truth(text):
    return "pos" if set(text.split()) & set(KNOWN["pos"]) else "neg"


def review_rows(*args):
    written = run("review", *args, "--threads", 1).stdout_bytes.decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(written)))


def fill_in(path, rows, blanks=0):
    with Path(path).open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows[:blanks])
        writer.writerows(row | {"label": truth(row["text"])} for row in rows[blanks:])


# The file, and what a name says


def read(data, encoding=None):
    Path("names.txt").write_bytes(data)
    return read_label_names("names.txt", Layout(encoding=encoding), QUIET)


def test_a_file_of_names_reads_as_editors_and_spreadsheets_save_it():
    expected = {"café": 'a "hot" drink, or so', "lost card": ""}
    text = 'label\tdescription\r\ncafé\t"a ""hot"" drink, or so"\r\n\r\n lost  card \t\r\n'
    assert read(text.encode("utf-8-sig")) == read(text.encode("utf-16")) == expected
    assert read(text.encode("cp1252"), "cp1252") == expected
    assert as_label_names([1.0, 2]) == {"1": "", "2": ""}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"spam\nham\nSpam\tagain\n", "line 3: 'Spam' repeats 'spam'"),
        (b"spam\n\tno name\n", "line 2: the name is blank"),
        (b"spam\ncaf\xe9\n", "line 2: not UTF-8"),
        (b"\n \n", "names no class"),
        (b'["spam", "ham"]', "not plain text"),
        (b"x" * 300, "line 1: a name may have"),
    ],
    ids=["repeat", "blank", "encoding", "empty", "json", "long"],
)
def test_a_bad_file_of_names_is_refused_with_its_line(data, message):
    with pytest.raises(SentCNNError, match=message):
        read(data)


@pytest.mark.parametrize("names", ["spam", [], ["a", "a"], ["a", None], [["a", "b"]], {"a": 1}])
def test_the_library_refuses_bad_names(names):
    with pytest.raises(SentCNNError, match="label_names"):
        as_label_names(names)


def test_names_are_read_as_words():
    spellings = "card_arrival", "LostCard", "ATMSupport", "TOP-UP.failed", "__label__sport"
    words = ["card arrival", "lost card", "atm support", "top up failed", "sport"]
    assert list(map(in_words, spellings)) == words


@pytest.mark.parametrize(
    "labels", [("0", "1"), ("LABEL_0", "LABEL_1"), ("A", "B"), ("queue1", "queue2"), ("1", "other")]
)
def test_names_that_say_nothing_leave_the_rows_to_teach_and_alone_are_refused(labels):
    task, described = SingleLabel(list(labels)), dict.fromkeys(labels, "")
    assert Names.of(task, described, Examples(["a", "b"], list(zip(labels))), QUIET) is None
    with pytest.raises(SentCNNError, match="say nothing"):
        Names.of(task, described, Examples([], []), QUIET)


# The labeller, on invented embeddings


def clusters(sizes, seed=0):
    """Embeddings around a centre for each class, their classes, and a poor name for each."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(len(sizes), 64))
    classes = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    points = centres[classes] + 1.5 * rng.normal(size=(len(classes), 64))
    names = centres + 2 * rng.normal(size=centres.shape)
    return points.astype(np.float32), classes, names.astype(np.float32)


def accuracy(points, classes, names, rows=0, catch_all=None, pool=None):
    task = SingleLabel(list(map(str, range(len(names)))))
    targets = np.eye(len(names), dtype=np.float32)[classes[:rows]]
    labelled = HeadRows(points[:rows], targets, np.ones(rows, np.float32), task)
    is_catch_all = np.arange(len(names)) == catch_all
    head = head_from_names(names, is_catch_all, points[rows:pool], labelled, FEW_ROWS_PENALTY)
    return np.mean(head.logits(points[-200:]).argmax(axis=1) == classes[-200:])


@pytest.mark.parametrize("sizes", [[100] * 6, [300, 150, 80, 40, 20, 10]], ids=["even", "uneven"])
def test_the_pool_improves_on_the_nearest_name_and_the_first_rows_do_no_harm(sizes):
    points, classes, names = clusters(sizes)
    alone = accuracy(points, classes, names)
    assert alone > np.mean((points[-200:] @ names.T).argmax(axis=1) == classes[-200:]) + 0.05
    assert min(accuracy(points, classes, names, rows) for rows in (1, 3, 10)) > alone - 0.02


def test_rows_overrule_misleading_names_and_stand_in_for_a_silent_one():
    points, classes, names = clusters([100] * 4)
    names[:2], names[2] = names[[1, 0]], 0
    assert accuracy(points, classes, names, rows=60) > 0.9


@pytest.mark.parametrize("pool", [1, 2, 9])
def test_a_tiny_pool_leaves_the_nearest_name(pool):
    assert accuracy(*clusters([100] * 4), pool=pool) > 0.7


def test_a_catch_all_class_takes_the_texts_that_fit_no_name():
    points, classes, names = clusters([150, 150, 150, 100])
    rng = np.random.default_rng(1)
    points[classes == 3], names[3] = 1.8 * rng.normal(size=(100, 64)), rng.normal(size=64)
    assert accuracy(points, classes, names, catch_all=3) > 0.9


def test_one_topic_leaves_the_other_clusters_to_the_catch_all():
    points, classes, names = clusters([100] * 6)
    names[0] = (names[0] + 2 * points[classes == 0].mean(axis=0)) / 3
    names[1] = np.random.default_rng(1).normal(size=64)
    assert accuracy(points, classes.clip(max=1), names[:2], catch_all=1) > 0.9  # 5/6 are others


def test_representatives_cover_each_cluster_that_has_weight_in_any_number_of_batches(monkeypatch):
    points, classes, _ = clusters([200, 100, 40, 100])
    weights = (classes < 3).astype(np.float32)
    assert sorted(classes[neighbours.representatives(points, weights, 3)]) == [0, 1, 2]
    monkeypatch.setattr(neighbours, "MAX_BATCH_ROWS", 100)
    assert len(set(neighbours.representatives(points, weights, 13))) == 13


# The commands


def test_names_alone_train_a_model_and_claim_no_accuracy(named):
    result = run("train", *named, *FLAGS)
    assert sentcnn.load("model.pt").predict(NEW_TEXTS) == ["pos", "neg"]
    assert "agreement with the teacher" in result.stdout and "accuracy" not in result.output
    assert result.stdout.startswith("Nothing has been checked")
    for label in KNOWN:
        (line,) = [each for each in result.stderr.splitlines() if each.startswith(f"  {label} ")]
        _, count, typical = line.split(maxsplit=2)
        assert 70 < int(count) < 120 and set(map(truth, typical.split(" | "))) == {label}
    record = run_json("inspect", "model.pt")["training"]
    assert record["examples"] == 0 and record["teacher"]["agreement"] > 0.9
    assert {each["dev_accuracy"] for each in [record, *record["epochs"]]} == {None}


def test_dev_rows_give_names_a_true_score_and_a_threshold(named):
    assert "--dev" in fails("train", *named, "--precision", 0.8)
    write_tsv("dev.tsv", *reviews(40))
    result = run_json("train", *named, *FLAGS, "--dev", "dev.tsv", "--precision", 0.8)
    assert result["dev_examples"] == 40 and result["threshold"] is not None
    assert min(result["dev_accuracy"], result["teacher"]["dev_accuracy"]) > 0.9


def test_a_named_class_needs_no_rows_and_each_stages_bar_only_moves_forwards(encoder, monkeypatch):
    shown = []
    monkeypatch.setattr(teacher, "CPU_BATCH_TOKENS", 200)
    monkeypatch.setattr(
        LoggingListener,
        "progress",
        lambda _, task, done, total, **__: shown.append((done / total, task)),
    )
    names = {"pos": "good lovely", "neg": "bad dull"}
    for texts, labels in (["a good film", "warm"], ["pos", "pos"]), reviews(60):
        shown.clear()
        pool = [f"{text} {len(texts) // 60 * 'it'}" for text in inbox()]  # new to the cache
        classifier = sentcnn.train(
            texts, labels, label_names=names, teacher=encoder, unlabelled=pool, patience=0, **QUICK
        )
        assert classifier.predict(NEW_TEXTS) == ["pos", "neg"]
        for stage in ("Labelling", "Training"):
            fractions = [fraction for fraction, name in shown if name == stage]
            runs = np.split(fractions, 1 + np.flatnonzero(np.equal(fractions, 1)))
            assert len(runs[0]) > 1 and all((np.diff(each) >= 0).all() for each in runs)


def test_multi_label_rows_take_names_and_a_label_that_they_lack_is_pointed_out(encoder):
    texts, labels = tagged(80)
    write_tsv("tags.tsv", texts, map(",".join, labels))
    Path("names.txt").write_text("red\ngreen\nblue\nwarm\n")
    flags = "--labels", "names.txt", "--teacher", encoder, "--label-separator", ","
    result = run("train", "tags.tsv", *flags, *FLAGS, "--no-cross-validate", "--json")
    assert "--labels lacks, which become classes too: 'grey'" in result.stderr
    assert "little is learnt of 'warm'" in result.stderr
    assert json.loads(result.stdout)["labels"] == ["red", "green", "blue", "warm", "grey"]
    assert sentcnn.load("model.pt").predict(["the blue film"]) == [["blue"]]


def test_what_names_cannot_do_is_refused_by_name(named, model, tmp_path):
    for command in ("train", "review"):
        assert "needs a teacher" in fails(command, *named[:2], *named[4:])
        assert "--unlabelled" in fails(command, *named[:4])
        assert "these are scores" in fails(command, *named, "--task", "scores")
    assert "cannot be used with --init" in fails("train", *named, "--init", model)
    classifier = write_classifier(tmp_path / "classifier")
    assert "needs a sentence encoder" in fails("review", *named, "--teacher", classifier)
    Path("names.txt").write_text("pos, neg\n")
    assert "names one class" in fails("review", *named)


def test_rounds_of_review_offer_no_text_twice_and_their_dev_score_is_called_biased(named):
    first = review_rows(*named, "--top", 30)
    assert len(first) == 30 and all(row["suggested"] == truth(row["text"]) for row in first)
    fill_in("round1.csv", first, blanks=3)
    few = run_json("train", "round1.csv", *named, *FLAGS)
    assert (few["examples"], few["dev_accuracy"], few["dev_is_biased"]) == (27, None, False)

    second = review_rows("round1.csv", *named, "--top", 30)
    fill_in("round2.csv", second)
    check = review_rows("round1.csv", "round2.csv", *named[4:], "--random", "--top", 20)
    fill_in("check.csv", check)
    assert len({row["text"] for row in first + second + check}) == 80
    assert {row["suggested"] for row in check} == {""}

    rounds = "round1.csv", "round2.csv", *named, *FLAGS, "--no-cross-validate"
    assert "are biased" in run("train", *rounds).stdout
    assert "biased" not in run("evaluate", "model.pt", "check.csv").output
    assert "biased" in run("evaluate", "model.pt", "round2.csv").stderr


def test_a_teacher_with_no_names_and_no_rows_offers_varied_texts(named):
    rows = review_rows(*named[2:], "--top", 4)
    assert {truth(row["text"]) for row in rows} == {"pos", "neg"}
    assert {row["suggested"] + row["probability"] for row in rows} == {""}


def test_a_teacher_finds_a_wrong_label_on_a_word_that_no_other_row_has(encoder):
    texts, labels = reviews(60)
    write_tsv("data.tsv", ["quite splendid", *texts], ["neg", *labels])
    rows = review_rows("data.tsv", "--teacher", encoder)
    assert [(row["line"], row["suggested"]) for row in rows] == [("2", "pos")]


# Scores


def write_rated(count):
    texts, labels = reviews(count)
    noise = np.random.default_rng(0).normal(0, 0.1, count)
    scores = np.where(np.array(labels) == "pos", 4, 1) + noise
    write_tsv("rated.tsv", texts, [f"{score:.2f}" for score in scores])


def test_a_teacher_teaches_scores_on_their_own_scale(named):
    write_rated(60)
    flags = "--task", "scores", *named[2:], *FLAGS, "--no-cross-validate", "--dev-fraction", 0.3
    assert run("train", "rated.tsv", *flags).stdout.startswith("teacher: dev Spearman 0.")
    np.testing.assert_allclose(sentcnn.load("model.pt").predict(NEW_TEXTS), [4, 1], atol=0.6)


@pytest.mark.parametrize("with_teacher", [False, True])
def test_the_suspects_among_scores_are_the_largest_errors(named, with_teacher):
    write_rated(100)
    with Path("rated.tsv").open("a") as file:
        file.write("0.5\tthe cast was quite warm\n6.5\tthe story is very dull\n")
    flags = "--task", "scores", *named[2 if with_teacher else 4 :], "--top", 2, "--threads", 1
    result = run_json("review", "rated.tsv", *flags)
    assert [each["line"] for each in result["suspects"]] == [103, 102]
    assert result["suspects"][0]["suggested"] == pytest.approx(1, abs=0.6)
    assert len(result["to_label"]) == 2
