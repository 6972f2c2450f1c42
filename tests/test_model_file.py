import dataclasses
import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from support import ROOT, fails, run

import sentcnn
from sentcnn.model.file import read_model, write_model

FIXTURES = ROOT / "tests" / "fixtures"


def test_a_model_of_format_1_gives_its_recorded_answers():
    recorded = json.loads((FIXTURES / "format-1.json").read_text("utf-8"))
    for engine in ("native", "torch"):
        classifier = sentcnn.load(FIXTURES / "format-1.pt", engine=engine)
        assert classifier.labels == recorded["labels"]
        np.testing.assert_allclose(
            classifier.predict_proba(recorded["texts"]), recorded["probabilities"], atol=1e-3
        )
    assert "multichannel" in run("inspect", FIXTURES / "format-1.pt").stdout


def test_torch_opens_it_as_plain_data(model):
    contents = torch.load(model, weights_only=True)
    assert (contents["version"], contents["labels"]) == (1, ["neg", "pos"])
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
        (lambda saved: saved.update(version=2), "newer sentcnn"),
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


def test_parts_that_do_not_fit_are_refused_despite_a_right_checksum(model):
    good = read_model(model)
    for change in (
        {"words": [*good.words, "one-too-many"]},
        {"labels": ["a", "b", "c"]},
        {"layers": dataclasses.replace(good.layers, widths=(3, 4, 6))},
        {"layers": dataclasses.replace(good.layers, widths=(-3, 10, 5))},
        {"reach": good.reach * np.nan},
        {"ngrams": np.zeros((1, 2), np.float16)},
        {"temperature": 0},
    ):
        write_model(dataclasses.replace(good, **change), Path("odd.pt"))
        assert "altered" in fails("predict", "odd.pt", input="good")


def test_a_failed_save_leaves_the_old_file(model, monkeypatch):
    def fill_the_disk(contents, file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    Path("kept.pt").write_text("old")
    monkeypatch.setattr(torch, "save", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        sentcnn.load(model).save("kept.pt")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("kept.pt", "old")]
