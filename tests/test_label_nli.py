"""`sentcnn label` with an NLI model. The tiny one finds entailment where the cue words are warm."""

from pathlib import Path

import pytest
from support import fails, run, write_tsv
from tiny_transformers import write_classifier, write_encoder

import sentcnn


@pytest.fixture(scope="module")
def nli(tmp_path_factory):
    return write_classifier(tmp_path_factory.mktemp("nli"), ("not_entailment", "ENTAILMENT"))


def test_the_most_entailed_class_wins_even_after_a_text_that_is_cut(nli):
    Path("policy.txt").write_text("sad\tIt is dull.\nglad\tlovely\n")
    write_tsv("rows.tsv", ["the film", "the plot " * 100], ["glad", "glad"])
    result = run("label", "rows.tsv", "--labels", "policy.txt", "--model", nli, "-o", "labels.csv")
    assert "4 passes, on this machine. Texts that are cut to 32 tokens: 1" in result.stderr
    assert "100.0% of 2" in result.stdout


def test_several_labels_and_a_class_for_the_rest(nli):
    texts = ["good fine warm", "bad cold dull"]
    found = sentcnn.label(texts, ["red", "blue"], model=nli, multi_label=True)
    assert found == [["red", "blue"], []]
    assert sentcnn.label(texts, ["other", "red"], model=nli) == ["red", "other"]


def test_what_is_no_nli_model_or_needs_a_chat_model_is_refused(nli, tmp_path):
    Path("posts.txt").write_text("a film\n")
    Path("policy.txt").write_text("pos\nneg\n")
    Path("rubric.txt").write_text("1\tpoor\n2\n3\tfine\n")
    command = "label", "posts.txt", "--labels", "policy.txt", "-o", "labels.csv", "--model"
    for folder in write_classifier(tmp_path / "sentiment"), write_encoder(tmp_path / "encoder"):
        assert f"{folder} is no NLI model" in fails(*command, folder)
    message = fails(*command, "llama3")
    assert "'llama3'" in message and "add --url" in message and "teacher" not in message
    assert "Give a chat model" in fails(*command, nli, "--labels", "rubric.txt")
    assert "Give a chat model" in fails(*command, nli, "--instructions", "policy.txt")
    assert not Path("labels.csv").exists()
