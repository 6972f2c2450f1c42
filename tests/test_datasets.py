"""The seven data sets, read from their published bytes, against the paper's Table 1."""

import csv
from collections import Counter

import pytest
from mirror_server import MirrorServer
from support import SHARED, needs_data, run, run_json

from sentcnn.core.text.tokenizers import TOKENIZERS
from sentcnn.errors import SentCNNError
from sentcnn.files.datasets import load_dataset
from sentcnn.files.layout import Layout
from sentcnn.jobs.data import read_splits
from sentcnn.jobs.fetch import fetch
from sentcnn.resources.catalogue import DATASETS
from sentcnn.system.listener import QUIET

POLARITY = {"negative", "positive"}
GRADES = POLARITY | {"very negative", "neutral", "very positive"}
QUESTIONS = {"abbreviation", "description", "entity", "human", "location", "number"}


@pytest.fixture(scope="module")
def fetched(tmp_path_factory):
    """Each data set, and the folder that `fetch -o` wrote them to."""
    folder = tmp_path_factory.mktemp("datasets")
    with pytest.MonkeyPatch.context() as patch, MirrorServer(SHARED / "mirror") as server:
        patch.setenv("SENTCNN_CACHE", str(folder / "cache"))
        patch.setenv("SENTCNN_MIRROR", server.url)
        patch.setenv("no_proxy", "127.0.0.1")
        run("fetch", *DATASETS, "-o", str(folder / "out"))
        assert len(server.requests) == 7  # TREC has two files, and the two SSTs share one
        return {name: load_dataset(name) for name in DATASETS}, folder / "out"


@needs_data
@pytest.mark.parametrize(
    ("name", "counts", "without_text", "labels"),
    [
        ("mr", [10_662, None, None], 0, POLARITY),
        ("sst1", [156_817, 1101, 2210], 0, GRADES),
        ("sst2", [76_961, 872, 1821], 0, POLARITY),
        ("subj", [10_000, None, None], 0, {"subjective", "objective"}),
        ("trec", [5452, None, 500], 0, QUESTIONS),
        ("cr", [3775, None, None], 4, POLARITY),
        ("mpqa", [10_606, None, None], 3, POLARITY),
    ],
)
def test_rows_and_labels(fetched, name, counts, without_text, labels):
    data = fetched[0][name]
    assert [split and len(split) for split in (data.train, data.dev, data.test)] == counts
    assert data.train.texts.count("") == without_text
    assert {label for (label,) in data.train.labels} == labels


@needs_data
@pytest.mark.parametrize(
    ("name", "start", "label"),
    [
        ("mr", "simplistic , silly", "negative"),
        ("subj", "smart and alert", "subjective"),
        ("trec", "How did serfdom", "description"),
        ("cr", "weaknesses are minor", "negative"),
        ("mpqa", "complaining", "negative"),
        ("sst1", "the rock is destined", "positive"),
    ],
)
def test_labels_are_the_right_way_round(fetched, name, start, label):
    train = fetched[0][name].train
    assert (train.texts[0][: len(start)], train.labels[0]) == (start, (label,))


@needs_data
@pytest.mark.parametrize(
    ("name", "tokenizer", "types"),
    [
        ("mr", "paper", 18_765),
        ("sst1", "paper-unsplit", 17_836),
        ("subj", "paper", 21_323 - 1),
        ("trec", "paper-cased", 9592),
        ("cr", "paper", 5340 - 1),
        ("mpqa", "paper", 6246),
    ],
)
def test_word_types_are_the_papers_to_within_one(fetched, name, tokenizer, types):
    splits = filter(None, vars(fetched[0][name]).values())
    chunks = {chunk for split in splits for text in split.texts for chunk in text.split()}
    assert len(set(TOKENIZERS[tokenizer](" ".join(chunks)))) == types


@needs_data
def test_mr_is_decoded_as_cp1252(fetched):
    train = fetched[0]["mr"].train
    assert Counter(train.labels) == {("negative",): 5331, ("positive",): 5331}
    assert {"…", "é"} <= set("".join(train.texts))


@needs_data
def test_sst_phrases_are_distinct_in_pre_order_and_unescaped(fetched):
    texts = fetched[0]["sst1"].train.texts
    assert texts[1:4] == ["the rock", "the", "rock"]
    assert len(set(texts)) == len(texts)
    assert {"(", ")", "writer/director", "***"} <= set(texts)
    assert not any("\\" in text or "-lrb-" in text for text in texts)


@needs_data
def test_exported_files_read_back_as_the_same_rows(fetched):
    datasets, folder = fetched
    expected = {f"{name}.tsv": datasets[name].train for name in ("mr", "subj", "cr", "mpqa")}
    expected |= {"trec.train.tsv": datasets["trec"].train, "trec.test.tsv": datasets["trec"].test}
    for name in ("sst1", "sst2"):
        for split in ("train", "dev", "test"):
            expected[f"{name}.{split}.tsv"] = getattr(datasets[name], split)
    assert {path.name for path in folder.iterdir()} == set(expected)
    assert any(text.startswith('"') for text in datasets["mr"].train.texts)
    for name, examples in expected.items():
        with (folder / name).open(encoding="utf-8", newline="") as file:
            header, *rows = csv.reader(file, delimiter="\t", strict=True)
        assert header == ["label", "text"]
        assert [text for _, text in rows] == examples.texts
        assert [(label,) for label, _ in rows] == examples.labels


@needs_data
def test_a_file_altered_in_the_cache_is_fetched_again(tmp_path, monkeypatch):
    monkeypatch.setenv("SENTCNN_CACHE", str(tmp_path))
    monkeypatch.setenv("SENTCNN_MIRROR", (SHARED / "mirror").resolve().as_uri())
    fetch("cr")
    path = tmp_path / "downloads" / "custrev.all"
    path.write_bytes(b"1" + path.read_bytes()[1:])
    with pytest.raises(SentCNNError, match="sentcnn fetch cr"):
        load_dataset("cr")
    fetch("cr")
    assert load_dataset("cr").train.labels[0] == ("negative",)


def test_absent_and_unknown_sets():
    with pytest.raises(SentCNNError, match=r"Run: sentcnn fetch trec$"):
        load_dataset("trec")
    with pytest.raises(SentCNNError, match="mr, sst1, sst2, subj, trec, cr, mpqa"):
        read_splits(["word2vec"], None, None, Layout(), (), QUIET)


@needs_data
@pytest.mark.parametrize("recipe", ["paper", "best"])
def test_real_questions_are_learnt(fetched, recipe):
    train, test = (fetched[1] / f"trec.{part}.tsv" for part in ("train", "test"))
    result = run_json("train", train, "--test", test, "--recipe", recipe, "--epochs", 10)
    assert result["test_majority"] < 0.3 < 0.85 < result["test_accuracy"]
