"""A model with one output as a teacher of scores."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import fails, reviews, run, run_json, write_tsv
from tiny_transformers import write_classifier, write_scorer

import sentcnn
from sentcnn.system.listener import QUIET
from sentcnn.teaching.teacher import Teacher

QUICK = ("--maps", 10, "--threads", 1, "--epochs", 10, "--teacher-texts", 400)
POOL = reviews(200, seed=3)[0]
TEXTS, LABELS = reviews(40, seed=5)
STARS = [{"pos": 5, "neg": 1}[label] for label in LABELS]


@pytest.fixture(scope="module")
def scorer(tmp_path_factory):
    return write_scorer(tmp_path_factory.mktemp("scorer"))


@pytest.fixture(autouse=True)
def a_pool_and_some_stars(fresh_state):
    Path("pool.txt").write_text("\n".join(POOL))
    write_tsv("stars.tsv", TEXTS, STARS)


def own_scores(scorer, texts):
    return Teacher(str(scorer), "cpu", QUIET).vectors(texts)[:, 0]


@pytest.mark.parametrize("engine", ["native", "torch"])
def test_a_pool_alone_gives_the_teachers_scale(scorer, engine):
    flags = "--teacher", scorer, "--unlabelled", "pool.txt", "--engine", engine, *QUICK
    result = run_json("train", *flags)
    taught = own_scores(scorer, POOL)
    assert (result["scale"]["low"], result["scale"]["high"]) == (taught.min(), taught.max())
    assert result["dev_agreement"] == result["teacher"]["agreement"] > 0.7
    assert result["dev_accuracy"] is result["dev_spearman"] is None
    errors = sentcnn.load("model.pt").predict(TEXTS) - own_scores(scorer, TEXTS)
    assert np.abs(errors).mean() < taught.std() / 3


def test_the_test_rows_score_the_teacher_too(scorer):
    flags = "--teacher", scorer, "--unlabelled", "pool.txt", "--test", "stars.tsv", *QUICK
    shown = run("train", *flags).stdout
    assert "teacher: test Spearman -0.8" in shown and "dev agreement with the teacher" in shown
    assert "accuracy" not in shown and "dev Spearman" not in shown


def test_labelled_rows_put_the_teacher_on_their_scale(scorer):
    flags = "--task", "scores", "--teacher", scorer, "--unlabelled", "pool.txt", *QUICK
    result = run_json("train", "stars.tsv", *flags, "--variant", "rand", "--test", "stars.tsv")
    assert (result["scale"]["low"], result["scale"]["high"]) == (1, 5)
    assert result["teacher"]["share"] > 0 and result["test_mae"] < 0.5
    assert min(result["teacher"][f"{part}_spearman"] for part in ("dev", "test")) > 0.8


def test_the_library_takes_one_and_goes_on_from_its_student(scorer):
    options = {"teacher": scorer, "teacher_texts": 300, "epochs": 10, "threads": 1}
    first = sentcnn.train(unlabelled=POOL[:100], maps=10, **options)
    second = sentcnn.train(unlabelled=POOL[100:], init=first, **options)
    for model in (first, second):
        good, bad = model.predict(["a good film", "a bad film"])
        assert 15 < good < 19 and 21 < bad < 25


def test_review_suggests_the_teachers_scores(scorer):
    chosen = run_json("review", "--teacher", scorer, "--unlabelled", "pool.txt")["to_label"]
    expected = own_scores(scorer, [row["text"] for row in chosen])
    assert chosen and [row["suggested"] for row in chosen] == pytest.approx(expected, abs=0.01)


def test_what_cannot_work_is_refused(scorer):
    write_tsv("classes.tsv", TEXTS, LABELS)
    Path("names.txt").write_text("good\nbad\n")
    for flags, remedy in (
        (["stars.tsv"], "Add --task scores"),
        (["--task", "classes"], "would have classes"),
        (["--labels", "names.txt"], "would have classes"),
        (["--dev", "stars.tsv"], "Give them as --test"),
        (["--test", "classes.tsv"], "a score must be one number"),
        (["--precision", 0.9], "is for classes"),
    ):
        assert remedy in fails("train", "--teacher", scorer, "--unlabelled", "pool.txt", *flags)
    config = write_classifier(Path("two")) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"problem_type": "regression"}))
    assert "several scores" in fails("train", "--teacher", "two", "--unlabelled", "pool.txt")
