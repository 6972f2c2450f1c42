import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from support import (
    COMMAND,
    SMALL,
    TINY,
    fails,
    linux,
    made_up_word,
    posix,
    reviews,
    run,
    run_json,
    spawn,
    tagged,
    write_tsv,
)

import sentcnn
from sentcnn.core import native
from sentcnn.core.model.file import read_model
from sentcnn.core.settings import VARIANTS


def weights(path):
    model = read_model(Path(path))
    arrays = model.embedding.vectors, model.layers.filters, model.layers.output
    return model.labels, model.vocabulary.words, [array.tobytes() for array in arrays]


@pytest.mark.parametrize("engine", ["native", "torch"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_each_variant_learns(files, variant, engine):
    flags = f"--variant={variant}", f"--engine={engine}", f"--vectors={files}/vectors.txt"
    result = run_json("train", files / "train.tsv", *flags, "--epochs=25", *SMALL)
    assert (result["examples"], result["labels"], result["engine"]) == (400, ["neg", "pos"], engine)
    assert result["dev_accuracy"] >= 0.95
    assert [epoch["examples"] for epoch in result["epochs"]] == [360] * 25
    assert result["epochs"][-1]["loss"] < result["epochs"][0]["loss"]
    classifier, unseen_in_training = sentcnn.load("model.pt"), ["splendid", "dreadful"]
    assert classifier.predict(["lovely", "awful"]) == ["pos", "neg"]
    if variant == "rand":
        assert classifier.encode(unseen_in_training).tolist() == [[1], [1]]
    else:
        assert classifier.predict(unseen_in_training) == ["pos", "neg"]


def test_the_frozen_vectors_never_move(files):
    def vectors(variant, *flags):
        run(
            "train",
            files / "train.tsv",
            "--variant",
            variant,
            "--vectors",
            files / "vectors.txt",
            *flags,
            *SMALL,
        )
        return read_model(Path("model.pt")).embedding

    untrained, both = (
        vectors("non-static", "--vector-rate", 0, "--epochs", 1),
        vectors("multichannel"),
    )
    np.testing.assert_array_equal(vectors("static").vectors, untrained.vectors)
    np.testing.assert_array_equal(both.frozen, untrained.vectors)
    assert not np.array_equal(both.vectors, both.frozen)


def test_what_a_run_shows(files):
    result = run("train", files / "train.tsv", "--test", files / "test.tsv", "--epochs", 2, *SMALL)
    assert "400 rows, 2 classes: pos 200, neg 200" in result.stderr
    assert "sentcnn fetch e5" in result.stderr
    assert result.stderr.count(", loss ") == 1 and "epoch 1, loss" in result.stderr
    assert "\x1b" not in result.stderr
    dev, test, saved = result.stdout.splitlines()
    assert dev.startswith("dev accuracy") and "(majority baseline 50.0%)" in dev
    accuracy = run_json("evaluate", "model.pt", files / "test.tsv")["accuracy"]
    assert test.startswith(f"test accuracy {accuracy:.1%}")
    assert saved.startswith("Saved model.pt")


def test_the_best_epoch_is_kept_and_patience_stops_the_run(files):
    write_tsv("noisy.tsv", *reviews(300, noise=0.3))
    flags = "--dev", files / "test.tsv", "--recipe", "paper", "--epochs", 200, "--patience", 4
    result = run_json("train", "noisy.tsv", *flags, *SMALL)
    scores = [epoch["dev_accuracy"] for epoch in result["epochs"]]
    assert len(scores) == result["best_epoch"] + 4 < 200
    assert scores[result["best_epoch"] - 1] == max(scores) == result["dev_accuracy"]
    assert (
        run_json("evaluate", "model.pt", files / "test.tsv")["accuracy"] == result["dev_accuracy"]
    )


def test_given_dev_rows_are_never_trained_on(files):
    write_tsv("dev.tsv", ["good zebra", "bad zebra"], ["pos", "neg"])
    assert not run_json("train", files / "train.tsv", "--dev", "dev.tsv", "--epochs", 1, *SMALL)[
        "refitted"
    ]
    assert "zebra" not in read_model(Path("model.pt")).vocabulary.words


def test_refitting_learns_from_the_held_out_rows():
    texts, labels = reviews(100)
    texts = [f"{text} {made_up_word(row)}" for row, text in enumerate(texts)]
    for refit, known in ((False, 90), (True, 100)):
        ids = sentcnn.train(texts, labels, refit=refit, epochs=2, **TINY).encode(
            [made_up_word(row) for row in range(100)]
        )
        assert (ids > 1).sum() == known


def test_flags_win_over_the_recipe(files):
    flags = (
        "--widths",
        "1,2",
        "--activation",
        "tanh",
        "--label-smoothing",
        0,
        "--no-refit",
        "--epochs",
        3,
    )
    run("train", files / "train.tsv", "--recipe", "best", "--no-ngrams", *flags, *SMALL)
    model = read_model(Path("model.pt"))
    assert (model.layers.widths, model.layers.activation, model.linear) == ((1, 2), "tanh", None)
    assert (model.settings["label_smoothing"], model.training["refitted"]) == (0, False)


@pytest.mark.parametrize("engine", ["native", "torch"])
def test_one_seed_gives_the_same_weights_in_two_processes(files, engine):
    def start(name, seed):
        flags = "--engine", engine, "--seed", seed, "--epochs", 2, "--threads", 2, "--maps", 24
        return "train", files / "train.tsv", "-o", name, *flags

    other = spawn(*start("a.pt", 5))
    run(*start("b.pt", 5))
    run(*start("c.pt", 6))
    other.communicate()
    assert weights("a.pt") == weights("b.pt") != weights("c.pt")


def test_a_file_saved_another_way_gives_the_same_model():
    texts, labels = reviews(60)
    write_tsv("plain.tsv", texts, labels)
    rows = [
        f'{row};"{text}";{label.upper() if row == 7 else label} ;'
        for row, (text, label) in enumerate(zip(texts, labels, strict=True))
    ]
    Path("saved.csv").write_bytes(
        "\r\n".join(["\ufeffMy reviews;;;", ";;;", "Id;Text;Category;", *rows, ";;;"]).encode()
    )
    run("train", "plain.tsv", "-o", "a.pt", "--epochs", 1, *SMALL)
    run("train", "saved.csv", "-o", "b.pt", "--epochs", 1, *SMALL)
    run("train", "-", "-o", "c.pt", "--epochs", 1, *SMALL, input=Path("plain.tsv").read_bytes())
    assert weights("a.pt") == weights("b.pt") == weights("c.pt")


def test_the_data_check(files):
    texts, labels = reviews(200)
    extra = {"warm": "[red]x\x1b[2J", "one more": "rare", "two more": "rare", "good qqq qqq": "pos"}
    write_tsv("data.tsv", ["warm", *texts, *extra], ["pos", *labels, *extra.values()])
    write_tsv("test.tsv", [texts[0], "new"], ["pos", "other"])
    flags = "--test", "test.tsv", "--vectors", files / "vectors.txt", "--epochs", 1
    said = run("train", "data.tsv", *flags, *SMALL).stderr
    assert "cannot be scored: '[red]x\\x1b[2J'" in said and "\x1b" not in said
    assert "under 5 rows: 'rare'" in said
    assert "--class-weight balanced" in said
    assert "different labels: 'warm'" in said
    assert "1 of the 2 test texts are also in the training rows" in said
    assert "training lacks: 'other'" in said
    assert "without a vector: 'qqq'" in said


def test_vectors_that_cover_little_get_a_notice(files):
    write_tsv("korean.tsv", ["맛있다 good", "맛없다"] * 5, ["pos", "neg"] * 5)
    said = run(
        "train", "korean.tsv", "--vectors", files / "vectors.txt", "--epochs", 1, *SMALL
    ).stderr
    assert "1 of 5 words (20.0%)" in said and "cover little" in said


def test_a_sorted_file_has_every_class_in_dev():
    labels = [
        name for name, count in (("a", 40), ("b", 3), ("c", 2), ("d", 1)) for _ in range(count)
    ]
    write_tsv(
        "sorted.tsv", [f"{made_up_word(row)} {label}" for row, label in enumerate(labels)], labels
    )
    result = run_json("train", "sorted.tsv", "--epochs", 1, *SMALL)
    assert (result["labels"], result["dev_examples"]) == (["a", "b", "c", "d"], 4 + 1 + 1)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ("warm soup\ncold soup\n", "no labels"),
        ("pos\twarm soup\npos\tcold soup\n", "only one class"),
        (
            "label\ttext\n" + "".join(f"c{n}\tsoup number {n}\n" for n in range(50)),
            "50 different labels in 50 rows",
        ),
        (
            "label\ttext\n" + "".join(f"c{n // 2}\tsoup {n}\n" for n in range(20_002)),
            "limit of 10,000",
        ),
        ("pos\twarm soup\nneg\t" + "a " * 600_000, "limit of 1 MiB"),
    ],
    ids=lambda value: value[:12],
)
def test_unusable_data_is_refused(contents, cause):
    Path("data.tsv").write_text(contents)
    assert cause in fails("train", "data.tsv")
    assert not Path("model.pt").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-o", "missing/model.pt"], "cannot write missing/model.pt"),
        (["-o", "."], "not a regular file"),
        (["-o", "data.tsv"], "also an input"),
        (["--variant", "static"], "sentcnn fetch word2vec"),
        (["--device", "nonsense"], "device 'nonsense'"),
        (["--device", "cuda", "--engine", "native"], "CPU only"),
        (["--dev", "absent.tsv"], "absent.tsv does not exist"),
    ],
)
def test_mistakes_are_refused_before_training(flags, cause):
    write_tsv("data.tsv", *reviews(20))
    result = run("train", "data.tsv", *flags, code=1)
    assert cause in result.stderr.splitlines()[-1]
    assert "epoch" not in result.stderr


@pytest.mark.parametrize(
    "flags",
    [
        "--dropout 1",
        "--dropout nan",
        "--widths 3,x",
        "--widths 0",
        "--maps 0",
        "--seed -1",
        pytest.param(f"--seed {'9' * 401}", id="401 digits"),
        "--precision 1",
        "--encoding hex",
    ],
)
def test_a_bad_value_is_a_usage_error(flags):
    assert flags.split()[0] in run("train", "data.tsv", *flags.split(), code=2).stderr


@pytest.mark.parametrize("engine", ["native", "torch"])
def test_a_diverging_run_leaves_the_old_model(files, engine):
    Path("model.pt").write_text("old")
    assert "diverged" in fails(
        "train",
        files / "train.tsv",
        "--learning-rate",
        1e38,
        "--max-norm",
        0,
        "--engine",
        engine,
        *SMALL,
    )
    assert os.listdir() == ["model.pt"] and Path("model.pt").read_text() == "old"  # noqa: PTH208


def test_a_run_whose_only_step_overflows_is_not_saved(files):
    flags = "--epochs", 1, "--batch-size", 1000, "--learning-rate", 1e38, "--max-norm", 0
    for dev in ((), ("--dev-fraction", 0)):
        assert "diverged" in fails("train", files / "train.tsv", *flags, *dev, *SMALL)
    assert not Path("model.pt").exists()


def test_a_network_too_large_for_memory_is_refused(files):
    flags = "--maps", 4096, "--widths", 64, "--vector-size", 4096
    assert "over the limit" in fails("train", files / "train.tsv", *flags)


@linux
def test_ten_thousand_classes_train_in_little_memory():
    rows = [(f"{made_up_word(n)} {filler}", f"c{n}") for n in range(10_000) for filler in "abc"]
    write_tsv("data.tsv", *zip(*rows, strict=True))
    # A child's peak starts at its parent's size, so a small process has to be that parent.
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)"
    )
    flags = ["--epochs=1", "--maps=8", "--vector-size=16", "--no-refit"]
    command = [sys.executable, "-c", script, *COMMAND, "train", "data.tsv", *flags]
    assert int(subprocess.run(command, capture_output=True, check=True).stdout.split()[-1]) < 700


@posix
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_ctrl_c_saves_the_best_model_and_a_kill_leaves_the_old_one(files, stop):
    Path("model.pt").write_text("old")
    with spawn("train", files / "train.tsv", "--epochs", 100_000, *SMALL) as process:
        next(line for line in process.stderr if b"epoch 1," in line)
        time.sleep(0.5)
        process.send_signal(getattr(signal, stop))
        said = process.stderr.read()
    if stop == "SIGKILL":
        assert Path("model.pt").read_text() == "old"
    else:
        assert process.returncode == 130 and b"Saved the best model so far" in said
        assert sentcnn.load("model.pt").predict(["good", "bad"]) == ["pos", "neg"]


@linux
@pytest.mark.parametrize("engine", ["native", "torch"])
def test_a_long_text_costs_memory_for_its_own_length(engine):
    script = f"""
import resource, sentcnn, torch
texts, labels = ["good " * 100_000] + ["good", "bad"] * 50, ["pos"] + ["pos", "neg"] * 50
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
settings = dict(epochs=1, maps=10, vector_size=40, dev_fraction=0, engine={engine!r})
model = sentcnn.train(texts, labels, **settings)
model.predict(texts)
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) // 1024)
"""
    megabytes = int(
        subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    )
    assert megabytes < 500  # padded, the batch's word vectors alone would take 800


def test_without_the_extension_the_torch_engine_runs_and_says_so(files, monkeypatch):
    expected = sentcnn.load(files / "model.pt").predict_proba(["a warm film"]).max()
    monkeypatch.setattr(native, "BUILT", False)
    monkeypatch.delattr(native, "kernels")
    assert "slower torch engine" in run("train", files / "train.tsv", "--epochs", 1, *SMALL).stderr
    result = run("predict", files / "model.pt", input="a warm film\n")
    assert "slower torch engine" in result.stderr
    assert float(result.stdout.split()[1]) == pytest.approx(expected, abs=0.01)
    assert "not built" in fails("predict", "model.pt", "--engine", "native")


@pytest.mark.parametrize(("engine", "recipe"), [("native", "best"), ("torch", "default")])
def test_multi_label(engine, recipe):
    texts, labels = tagged(500)
    lines = [
        " ".join([*(f"__label__{label}" for label in row), text])
        for text, row in zip(texts, labels, strict=True)
    ]
    Path("tagged.txt").write_text("\n".join(lines))
    result = run_json(
        "train", "tagged.txt", "--engine", engine, "--recipe", recipe, *SMALL, "--maps", 30
    )
    assert result["multi_label"] and result["measure"] == "micro_f1"
    assert min(result["dev_micro_f1"], result["dev_macro_f1"]) > 0.95
    assert sentcnn.load("model.pt").predict(["red and blue", "a grey plot"]) == [
        ["blue", "red"],
        ["grey"],
    ]
    assert sorted(run("predict", "model.pt", input="red and blue").stdout.split()[::2]) == [
        "blue",
        "red",
    ]


def test_balanced_weights_favour_the_rare_class():
    # "maybe" marks every rare row, but still comes with the common label twice as often.
    write_tsv(
        "data.tsv", ["plain text"] * 340 + ["maybe text"] * 60, ["common"] * 380 + ["rare"] * 20
    )
    for flags, measure, label in (
        ((), "accuracy", "common"),
        (("--class-weight", "balanced"), "macro_f1", "rare"),
    ):
        assert run_json("train", "data.tsv", *flags, *SMALL)["measure"] == measure
        assert sentcnn.load("model.pt").predict(["maybe text", "plain text"]) == [label, "common"]


def test_init_goes_on_with_new_words_and_labels(files, model):
    texts, labels = reviews(100, seed=3)
    write_tsv("more.tsv", texts + ["a middling film", "so middling"] * 25, labels + ["meh"] * 50)
    assert run_json("train", "more.tsv", "--init", model)["labels"] == ["neg", "pos", "meh"]
    assert sentcnn.load("model.pt").predict(["middling", "splendid", "awful"]) == [
        "meh",
        "pos",
        "neg",
    ]
    assert "--maps" in fails("train", "more.tsv", "--init", model, "--maps", 11)


def test_init_takes_no_dev_row_that_the_first_model_learnt(files, model):
    write_tsv("new.tsv", [f"good {made_up_word(row)}" for row in range(20)], ["pos"] * 20)
    flags = "--init", model, "--epochs", 1, "--threads", 1
    assert run_json("train", files / "train.tsv", "new.tsv", *flags)["dev_examples"] == 20
    assert "none can serve as dev" in run("train", files / "train.tsv", *flags).stderr


def test_init_can_drop_the_extra_words(files, model):
    run("train", files / "train.tsv", "--init", model, "--extra-words", 0, "--epochs", 1)
    assert "splendid" in read_model(model).vocabulary.extra_words
    assert read_model(Path("model.pt")).vocabulary.extra_words == []


def test_init_starts_from_the_saved_weights(model):
    still = {
        "learning_rate": 0,
        "vector_rate": 0,
        "weight_decay": 0,
        "max_norm": 0,
        "dev_fraction": 0,
    }
    before, texts = sentcnn.load(model), ["a lovely plot", "dreadful cast", "ice"]
    after = sentcnn.train(["splendid film"] * 3, ["pos"] * 3, init=before, epochs=1, **still)
    logits = [
        np.diff(np.log(each.predict_proba(texts))) * each._model.temperature
        for each in (before, after)
    ]
    np.testing.assert_allclose(*logits, atol=0.03)
