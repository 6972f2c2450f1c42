import dataclasses
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from support import fails

import sentcnn
from sentcnn.core.model.file import read_model, write_model
from sentcnn.core.model.task import SingleLabel
from sentcnn.core.text.vocabulary import Vocabulary


def test_torch_opens_it_as_plain_data(model):
    contents = torch.load(model, weights_only=True)
    assert (contents["version"], contents["labels"]) == (4, ["neg", "pos"])
    np.testing.assert_array_equal(contents["tensors"]["filters"], read_model(model).layers.filters)


def test_a_cut_or_changed_byte_is_refused_or_harmless(model):
    whole, expected = (
        model.read_bytes(),
        sentcnn.load(model).predict_proba(["good", "splendid plot"]),
    )
    for length in (0, 3, 100, len(whole) // 2, len(whole) - 1):
        Path("cut.pt").write_bytes(whole[:length])
        assert "cut.pt" in fails("predict", "cut.pt")
    refused = 0
    for at in range(0, len(whole), 53):
        Path("changed.pt").write_bytes(whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :])
        try:
            found = sentcnn.load("changed.pt").predict_proba(["good", "splendid plot"])
        except sentcnn.SentCNNError:
            refused += 1
        else:
            np.testing.assert_array_equal(found, expected)  # padding, or a field that nothing reads
    assert refused > 0.8 * len(whole) / 53


class Trap:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda saved: saved.update(version=5), "newer sentcnn"),
        (lambda saved: saved.update(labels=["pos", "neg"]), "altered"),
        (lambda saved: saved["tensors"]["output"].mul_(2), "altered"),
        (
            lambda saved: saved["tensors"].update(filters=saved["tensors"]["filters"].view(20, -1)),
            "altered",
        ),
        (lambda saved: saved.pop("format"), "not a sentcnn model"),
        (lambda saved: saved.update(training=Trap()), "not a sentcnn model"),
    ],
)
def test_other_files_are_refused_and_nothing_in_them_runs(model, change, cause):
    saved = torch.load(model, weights_only=True)
    change(saved)
    torch.save(saved, "other.pt")
    assert cause in fails("predict", "other.pt", input="good")
    assert not Path("ran").exists()


def test_parts_that_do_not_fit_are_refused_despite_a_right_checksum(with_ngrams):
    good = read_model(with_ngrams)
    linear = good.linear
    for change in (
        {"vocabulary": Vocabulary("unicode", [*good.vocabulary.words, "one-too-many"])},
        {"task": SingleLabel(["a", "b", "c"])},
        {"layers": dataclasses.replace(good.layers, widths=(3, 4, 6))},
        {"layers": dataclasses.replace(good.layers, widths=(-3, 10, 5))},
        {"window_bounds": good.window_bounds * np.nan},
        {"linear": dataclasses.replace(linear, weights=linear.weights[1:])},
        {"linear": dataclasses.replace(linear, longest=99)},
        {"linear": dataclasses.replace(linear, labels=np.full(linear.weights.shape, 2, np.int16))},
        {"label_thresholds": np.ones(3, np.float32)},
        {"temperature": 0},
    ):
        write_model(dataclasses.replace(good, **change), Path("odd.pt"))
        assert "altered" in fails("predict", "odd.pt", input="good")


def test_a_failed_save_names_the_path_and_leaves_the_old_file(model):
    resource = pytest.importorskip("resource")
    classifier, limits = sentcnn.load(model), resource.getrlimit(resource.RLIMIT_FSIZE)
    Path("kept.pt").write_text("old")
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))  # as if the disk were full
    try:
        with pytest.raises(sentcnn.SentCNNError, match=r"cannot write kept\.pt"):
            classifier.save("kept.pt")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("kept.pt", "old")]


def test_a_missing_file_is_both_our_error_and_pythons():
    with pytest.raises(sentcnn.SentCNNError, match=r"absent\.pt") as raised:
        sentcnn.load("absent.pt")
    assert isinstance(raised.value, FileNotFoundError) and raised.value.filename == "absent.pt"
