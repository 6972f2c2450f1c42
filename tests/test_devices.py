"""A torch device: its check before any work is done, and runs on a GPU where there is one."""

from pathlib import Path

import pytest
import torch
from support import SMALL, fails, needs_gpu, reviews, run, run_json, write_tsv
from tiny_transformers import write_classifier, write_encoder

from sentcnn.core.model.file import read_model


def test_a_device_that_torch_lacks_is_refused():
    data = write_tsv("data.tsv", *reviews(20))
    device = "cuda" if torch.backends.mps.is_available() else "mps"
    assert f"cannot use the device '{device}'" in fails(
        "train", data, "--variant", "rand", "--device", device
    )


def train_on_gpu(*flags):
    """The record of a run, which must have used the GPU's memory and saved a sound model."""
    data, test = write_tsv("data.tsv", *reviews(300)), write_tsv("test.tsv", *reviews(100, seed=1))
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.max_memory_allocated()
    run("train", data, "--device", "cuda", "--variant", "rand", *SMALL, *flags)
    assert torch.cuda.max_memory_allocated() - before > 20_000  # more than the check takes
    assert run_json("evaluate", "model.pt", test)["accuracy"] > 0.95
    return read_model(Path("model.pt")).training


@needs_gpu
def test_a_model_from_a_gpu_predicts_on_the_cpu():
    assert train_on_gpu()["engine"] == "torch"


@needs_gpu
@pytest.mark.parametrize("write_teacher", [write_encoder, write_classifier])
@pytest.mark.parametrize(("flag", "engine"), [("auto", "native"), ("torch", "torch")])
def test_a_teacher_runs_on_a_gpu_beside_either_engine(tmp_path, write_teacher, flag, engine):
    record = train_on_gpu("--teacher", write_teacher(tmp_path / "teacher"), "--engine", flag)
    assert (record["engine"], record["teacher"]["dev_accuracy"]) == (engine, 1)
