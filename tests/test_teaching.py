"""Training with a teacher, through the commands and from Python."""

import json
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from support import (
    SMALL,
    TINY,
    fails,
    reviews,
    run,
    run_json,
    sentence,
    tagged,
    write_tsv,
)
from tiny_transformers import KNOWN, MAX_TOKENS, write_classifier, write_encoder

import sentcnn
from sentcnn.core.model.file import read_model
from sentcnn.core.model.task import SingleLabel, classification
from sentcnn.core.training.dev import DevSet
from sentcnn.core.training.plan import make_plan
from sentcnn.core.training.splits import Splitter
from sentcnn.examples import Examples
from sentcnn.jobs.request import Request
from sentcnn.sklearn import SentCNNClassifier
from sentcnn.teaching.cache import EmbeddingCache
from sentcnn.teaching.head import HeadRows, choose_penalty
from sentcnn.teaching.lesson import is_worse
from sentcnn.teaching.student import (
    SOURCE_WEIGHT,
    TEMPERATURE,
    TRUE_LABEL_WEIGHT,
    with_soft_targets,
)
from sentcnn.teaching.texts import TeacherTexts, crops_of, sample

QUICK = ("--maps", 10, "--threads", 1, "--epochs", 20)
WEAK_NETWORK = ("--variant", "rand", "--maps", 1, "--epochs", 1, "--threads", 1)
SCENE = "by a lake at dawn"
AFFIXES = ("", ""), ("Re: ", ""), ("", " ref 10001"), ("", " again")
ONLY_TAUGHT = ["the film was splendid", "a dreadful plot"]  # no labelled row has these cues


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return write_classifier(tmp_path_factory.mktemp("classifier"))


def inbox(count=300):
    rng = np.random.default_rng(7)
    cues = KNOWN["pos"] + KNOWN["neg"]
    return [sentence(rng, [cues[row % len(cues)]]) for row in range(count)]


@pytest.fixture(autouse=True)
def few_labels_and_an_inbox(fresh_state):
    write_tsv("few.tsv", *reviews(40))
    Path("inbox.txt").write_text("\n".join(inbox()))


@pytest.fixture
def texts_read(monkeypatch):
    """Every text that a teacher embeds and caches."""
    texts, add = [], EmbeddingCache.add

    def recording(cache, batch, vectors):
        add(cache, batch, vectors)
        texts.extend(batch)

    monkeypatch.setattr(EmbeddingCache, "add", recording)
    return texts


def plan_for(task):
    rows = Examples(["a b"], [("z",)])
    return make_plan(
        Request({"variant": "rand"}).setup(), task, rows, has_dev=False, is_taught=True
    )


@pytest.mark.parametrize("flags", [(), ("--engine", "torch"), ("--recipe", "fast")], ids=str)
def test_the_student_learns_words_that_only_the_teacher_knows(encoder, flags):
    teaching = "--teacher", encoder, "--unlabeled", "inbox.txt", "--teacher-texts", 600
    result = run_json("train", "few.tsv", *teaching, "--variant", "rand", *SMALL, *flags)
    teacher = result["teacher"]
    assert (teacher["name"], teacher["texts"]) == (str(encoder), 600)
    assert teacher["share"] > 0 and teacher["dev_accuracy"] == 1
    assert result["examples"] == 40
    answers = run("predict", "model.pt", input="\n".join(ONLY_TAUGHT)).stdout.split()
    assert answers[::2] == ["pos", "neg"] and min(map(float, answers[1::2])) > 0.7
    assert str(encoder) in run("inspect", "model.pt").stdout.replace("\n", "").replace(" ", "")


def test_a_run_says_how_long_it_takes_and_what_each_scored(encoder):
    Path("inbox.txt").write_text("good " * MAX_TOKENS)
    result = run("train", "few.tsv", "--teacher", encoder, "--unlabelled", "inbox.txt", *QUICK)
    assert "should take under a minute" in result.stderr
    assert f"first {MAX_TOKENS} tokens of a text, and 1 is longer" in result.stderr
    assert "5-fold" in result.stderr
    record = run_json("inspect", "model.pt")["training"]
    assert f"\ndev accuracy {record['dev_accuracy']:.1%}" in result.stdout
    assert result.stdout.startswith("teacher: dev accuracy 100.0%, the CNN alone")
    model = read_model(Path("model.pt"))
    assert (model.settings["variant"], model.settings["vector_size"]) == ("non-static", 16)
    assert "splendid" in model.vocabulary.words  # from the teacher's word vectors


def test_a_useless_teacher_changes_nothing(tmp_path):
    blind = write_encoder(tmp_path / "blind", knows_cues=False)
    write_tsv("data.tsv", *reviews(300, noise=0.1))
    flags = "data.tsv", "--variant", "rand", *SMALL
    run("train", *flags, "-o", "alone.pt")
    result = run_json("train", *flags, "--teacher", blind, "--unlabelled", "inbox.txt")
    assert result["teacher"]["share"] == 0 and result["teacher"]["dev_accuracy"] < 0.7
    taught, alone = (sentcnn.load(path).predict_proba(inbox()) for path in ("model.pt", "alone.pt"))
    np.testing.assert_array_equal(taught, alone)


@pytest.mark.parametrize("choose_by", ["loss", "score"])
@pytest.mark.parametrize(
    ("rows", "mistakes", "rejected"), [(16, 1, False), (16, 8, True), (160, 1, True)]
)
def test_a_few_dev_rows_reject_a_student_only_beyond_chance(choose_by, rows, mistakes, rejected):
    examples = Examples(["text"] * rows, [("x",), ("y",)] * (rows // 2))
    dev = DevSet(examples, np.ones(rows, bool), plan_for(SingleLabel(["x", "y"])))
    rival, student = dev.targets.copy(), dev.targets.copy()
    student[:mistakes] = 1 - student[:mistakes]
    assert is_worse(dev, student, rival, choose_by) == rejected
    assert not is_worse(dev, rival, student, choose_by)


def test_dev_and_test_texts_shape_nothing(encoder):
    write_tsv("dev.tsv", [f"good zebra {SCENE}", "bad zebra film"] * 5, ["pos", "neg"] * 5)
    write_tsv("test.tsv", [f"good okapi {SCENE}"], ["pos"])
    animals = "zebra", "okapi"
    pool = [f"{start}Good {animal}  {SCENE}{end}" for animal in animals for start, end in AFFIXES]
    pool += [f"the {word} tapir" for word in ("plot of a", "warm", "cast was very")]
    Path("inbox.txt").write_text("\n".join(pool))
    flags = "--dev", "dev.tsv", "--test", "test.tsv", "--unlabelled", "inbox.txt"
    assert run_json("train", "few.tsv", "--teacher", encoder, *flags, *QUICK)["teacher"]["share"]
    words = set(read_model(Path("model.pt")).vocabulary.words)
    assert words & {"zebra", "okapi", "tapir"} == {"tapir"}


def test_rows_without_a_label_are_taught(encoder, texts_read):
    with Path("few.tsv").open("a") as file:
        file.write("\ta splendid story\n")
    run("train", "few.tsv", "--teacher", encoder, *QUICK)
    assert "a splendid story" in texts_read


def test_no_text_is_read_twice_even_after_an_interruption(encoder, texts_read, monkeypatch):
    command = "train", "few.tsv", "--teacher", encoder, "--unlabelled", "inbox.txt", *QUICK
    add = EmbeddingCache.add

    def interrupted(cache, batch, vectors):
        if len(texts_read) > 400:
            raise KeyboardInterrupt
        add(cache, batch, vectors)

    with monkeypatch.context() as patch:
        patch.setattr(EmbeddingCache, "add", interrupted)
        run(*command, code=130)
    before = len(texts_read)
    total = run_json(*command)["teacher"]["texts"]
    assert 400 < before < total == len(texts_read) == len(set(texts_read))
    assert "all in the cache" in run(*command, "--seed", 1).stderr
    assert len(texts_read) == total


def test_a_classifier_teaches_without_any_labelled_row(classifier):
    result = run_json("train", "--teacher", classifier, "--unlabelled", "inbox.txt", *QUICK)
    assert result["labels"] == ["neg", "pos"] and result["teacher"]["agreement"] > 0.9
    assert result["dev_agreement"] == result["teacher"]["agreement"] > result["dev_majority"]
    assert result["dev_accuracy"] is result["epochs"][0]["dev_accuracy"] is None
    assert sentcnn.load("model.pt").predict(ONLY_TAUGHT) == ["pos", "neg"]
    assert "--unlabelled" in fails("train", "--teacher", classifier)
    Path("same.txt").write_text("good\nGood\n")
    assert "Give more" in fails("train", "--teacher", classifier, "--unlabelled", "same.txt")


def test_a_classifiers_student_gets_a_linear_term_too(classifier):
    run("train", "--teacher", classifier, "--unlabelled", "inbox.txt", *WEAK_NETWORK)
    assert read_model(Path("model.pt")).linear_weight > 0


def test_a_classifiers_labels_must_be_the_datas(tmp_path):
    other = write_classifier(tmp_path / "other", labels=("cold", "hot"))
    message = fails("train", "few.tsv", "--teacher", other)
    assert "'cold', 'hot'" in message and "'neg', 'pos'" in message
    capitals = write_classifier(tmp_path / "capitals", labels=("NEG", "POS"))
    assert run_json("train", "few.tsv", "--teacher", capitals, *QUICK)["teacher"]["share"] > 0


def test_an_encoder_needs_labelled_rows(encoder):
    assert "no labels of its own" in fails(
        "train", "--teacher", encoder, "--unlabelled", "inbox.txt"
    )


@pytest.mark.parametrize("missing", ["config.json", "model.safetensors"])
def test_a_folder_that_is_no_model_loses_nothing(encoder, missing):
    shutil.copytree(encoder, "broken", ignore=shutil.ignore_patterns(missing))
    Path("model.pt").write_text("old")
    assert "cannot load the teacher 'broken'" in fails("train", "few.tsv", "--teacher", "broken")
    assert Path("model.pt").read_text() == "old"


def test_a_models_own_code_never_runs(encoder):
    shutil.copytree(encoder, "custom")
    config = json.loads(Path("custom/config.json").read_text())
    config |= {"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModel": "own.M"}}
    Path("custom/config.json").write_text(json.dumps(config))
    Path("custom/own.py").write_text("open('ran', 'w')")
    assert "no code of its own" in fails("train", "few.tsv", "--teacher", "custom")
    assert not Path("ran").exists()


def test_other_mistakes_get_one_line(encoder, monkeypatch):
    assert "is not a folder" in fails("train", "few.tsv", "--teacher", "./absent")
    assert "could not be downloaded" in fails("train", "few.tsv", "--teacher", "no/such-model")
    assert "need a teacher" in fails("train", "few.tsv", "--unlabelled", "inbox.txt")
    teaching = "--teacher", encoder, "--unlabelled", "inbox.txt"
    assert "also an input" in fails("train", "few.tsv", *teaching, "-o", "inbox.txt")
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    assert "pip install 'sentcnn[teacher]'" in fails("train", "few.tsv", *teaching)


def test_multi_label_rows_and_an_initial_model_take_a_teacher(encoder):
    texts, labels = tagged(150)
    settings = {"teacher": encoder, "maps": 20, "threads": 1, "patience": 0}
    first = sentcnn.train(texts, labels, unlabelled=tagged(200, seed=1)[0], **settings)
    assert first.predict(["red and blue"]) == [["blue", "red"]]
    second = sentcnn.train(*tagged(150, seed=2), init=first, **settings)
    assert second.predict(["a grey plot"]) == [["grey"]]


def test_the_estimator_takes_a_teacher_and_its_pickle_needs_none(encoder, tmp_path):
    shutil.copytree(encoder, "teacher")
    estimator = SentCNNClassifier(teacher="teacher", unlabelled=inbox(), variant="rand", **TINY)
    pickled = pickle.dumps(estimator.fit(*reviews(40)))
    shutil.rmtree("teacher")
    assert pickle.loads(pickled).predict(ONLY_TAUGHT).tolist() == ["pos", "neg"]


def test_bench_reads_each_text_once_for_all_folds(encoder, texts_read):
    flags = "--teacher", encoder, "--unlabelled", "inbox.txt", "--folds", 2, "--jobs", 1
    (result,) = run_json("bench", "few.tsv", *flags, *QUICK)["results"]
    assert result["accuracy"] > 0.9 and len(result["runs"]) == 2
    assert len(texts_read) == len(set(texts_read)) > 300


def test_a_sample_ignores_order_and_a_smaller_one_is_the_start_of_a_larger():
    texts = [f"text {number}" for number in range(1000)]
    assert sample(iter(texts * 2), 10) == sample(reversed(texts), 100)[:10]


@pytest.mark.parametrize(("words", "space"), [("abcdefghi", " "), ("这部电影真的很好看", "")])
def test_crops_keep_some_of_their_texts_words_in_order_in_any_script(words, space):
    text = space.join(words)
    crops = crops_of(text)
    for crop in crops:
        assert crop == space.join(word for word in words if word in crop)
        assert crop not in ("", text)
    assert all(crop in text for crop in crops[::2])
    assert not all(crop in text for crop in crops[1::2])
    assert crops_of(space.join(words[:2])) == []


def test_the_crops_of_a_long_text_are_short():
    assert max(len(crop.split()) for crop in crops_of("word " * 5000)) <= 24


def student_rows(multi_label, logits):
    """A student's set from one labelled row, unlabelled texts and a crop of each kind."""
    texts = TeacherTexts(["a b"], ["c d", "e f"], {"a": "a b", "c": "c d"})
    task, train = classification(["x", "y", "z"], multi_label), Examples(["a b"], [("z",)])

    def labeller(texts):
        return TEMPERATURE * np.array([logits.get(text, [0, 0, 0]) for text in texts], np.float32)

    return with_soft_targets(plan_for(task), Splitter(train).all_rows(), texts, labeller)


@pytest.mark.parametrize("with_rows", [False, True])
def test_the_test_rows_score_the_teacher_too(with_rows):
    texts, labels = reviews(40, seed=5)
    labels[:10] = [{"pos": "neg", "neg": "pos"}[label] for label in labels[:10]]
    Path("pool.txt").write_text("\n".join(reviews(60, seed=3)[0]))
    write = write_encoder if with_rows else write_classifier
    flags = "--teacher", write(Path("teacher")), "--unlabelled", "pool.txt", "--teacher-texts", 200
    flags += "--test", write_tsv("test.tsv", texts, labels), "--no-cross-validate", *WEAK_NETWORK
    shown = run("train", *[write_tsv("rows.tsv", *reviews(60))] * with_rows, *flags).stdout
    (line,) = [each for each in shown.splitlines() if each.startswith("teacher:")]
    assert "test accuracy 75.0%" in line and "Nothing has been checked" not in shown
    assert ("dev accuracy" in shown) == with_rows != ("dev agreement" in shown)


def test_targets_mix_the_teachers_answer_with_the_true_label_or_the_source():
    answers = np.array([[0.2, 0.2, 0.6], [0.8, 0.1, 0.1], [1 / 3] * 3])
    rows = student_rows(False, {"a b": np.log(answers[0]), "c d": np.log(answers[1])})
    labelled = np.average([[0, 0, 1], answers[0]], 0, [TRUE_LABEL_WEIGHT, 1 - TRUE_LABEL_WEIGHT])
    crops = [SOURCE_WEIGHT * each + (1 - SOURCE_WEIGHT) / 3 for each in (labelled, answers[1])]
    expected = [labelled, *answers[1:], *crops]
    np.testing.assert_allclose(rows.targets.matrix(np.arange(len(rows))), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("multi_label", "odds", "labels", "weights"),
    [
        (False, ([1, 7, 2], [5, 1, 4]), [[2], [1], [0]], [1, 0.5, 0.1]),
        (True, ([9, 4, 1 / 9], [1 / 3, 1 / 9, 1 / 9]), [[2], [0, 1], []], [1, 0.6, 0.5]),
    ],
)
def test_the_linear_term_gets_the_teachers_surer_guesses_and_no_crops(
    multi_label, odds, labels, weights
):
    truth = student_rows(multi_label, {"c d": np.log(odds[0]), "e f": np.log(odds[1])}).hard_labels
    assert [truth.labels.row(row) for row in range(truth.labels.row_count)] == labels
    np.testing.assert_allclose(truth.weights, weights, rtol=1e-5)


def test_the_linear_term_learns_from_unlabelled_texts(encoder):
    run("train", "few.tsv", "--teacher", encoder, "--unlabelled", "inbox.txt", *WEAK_NETWORK)
    model = read_model(Path("model.pt"))
    logits = model.linear.scaled(1).logits(model.vocabulary.encode(["splendid", "dreadful"]))
    assert logits[0, 1] > 0.5 and logits[1, 0] > 0.5
    assert not model.was_trained_on(["a splendid film", *inbox()[4::5]]).any()


def test_a_split_keeps_no_crop_of_its_dev_rows():
    train, dev = ["a b c d e"], ["v w x y z"]
    kept = TeacherTexts.choose(train + dev, ["k l m n"], limit=100).for_split(train, dev)
    assert set("".join(kept.all)) == set("abcde klmn")


def test_a_taught_models_threshold_rests_on_all_the_rows(encoder):
    flags = "--teacher", encoder, "--unlabelled", "inbox.txt", "--teacher-texts", 400, *QUICK
    result = run_json("train", "few.tsv", *flags, "--variant", "rand", "--precision", 0.8)
    assert result["teacher"]["share"] > 0 and (result["folds"], result["dev_examples"]) == (5, 40)
    plain = run_json("train", "few.tsv", *flags, "--variant", "rand")["teacher"]
    assert result["teacher"]["dev_accuracy_without"] == plain["dev_accuracy_without"]


def test_a_rare_word_of_the_pool_alone_is_not_stored(encoder):
    with Path("inbox.txt").open("a") as file:
        file.write("\nmy good password is swordfish\nRe: my good password is swordfish" * 2)
    run("train", "few.tsv", "--teacher", encoder, "--unlabelled", "inbox.txt", *WEAK_NETWORK)
    words = read_model(Path("model.pt")).vocabulary.words
    assert "splendid" in words and "swordfish" not in words


def test_a_rare_word_of_the_pool_is_learnt_if_the_vectors_list_it_anyway(classifier):
    with Path("inbox.txt").open("a") as file:
        file.write("\na good red swordfish")
    flags = "--teacher-texts", 400, "--maps", 1, "--epochs", 1, "--dev-fraction", 0
    run("train", "--teacher", classifier, "--unlabelled", "inbox.txt", *flags, "--threads", 1)
    words = read_model(Path("model.pt")).vocabulary.training_words
    assert "red" in words and "swordfish" not in words


def test_a_multi_label_classifier_teaches(tmp_path):
    folder = write_classifier(tmp_path / "tagger")
    config = json.loads((folder / "config.json").read_text())
    config["problem_type"] = "multi_label_classification"
    (folder / "config.json").write_text(json.dumps(config))
    result = run_json("train", "--teacher", folder, "--unlabelled", "inbox.txt", *QUICK)
    assert result["task"] == "multi-label" and result["teacher"]["agreement"] > 0.9
    assert sentcnn.load("model.pt").predict(ONLY_TAUGHT) == [["pos"], ["neg"]]


def test_noisier_embeddings_get_a_heavier_penalty():
    rng = np.random.default_rng(0)
    targets = np.eye(2, dtype=np.float32)[rng.integers(2, size=200)]

    def penalty(signal):
        embeddings = rng.normal(size=(200, 60)) * np.geomspace(1, 30, 60)
        embeddings[:, 0] += signal * targets[:, 0]
        task, weights = SingleLabel(["x", "y"]), np.ones(200, np.float32)
        return choose_penalty(HeadRows(embeddings.astype(np.float32), targets, weights, task), rng)

    embeddings = (rng.normal(size=(200, 60)) + 0.4 * targets[:, :1]).astype(np.float32)
    rows = HeadRows(embeddings, targets, np.ones(200, np.float32), SingleLabel(["x", "y"]))
    assert choose_penalty(rows, rng) > penalty(signal=8)
