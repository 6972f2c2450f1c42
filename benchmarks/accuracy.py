"""Accuracy that `sentcnn bench` does not cover: peers, few rows, calibration, multi-label.

    python benchmarks/accuracy.py VECTORS FOLDER [--only PART]...

FOLDER holds banking77/, nsmc/ and goemotions/, as docs/results.md describes.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from common import SENTCNN, load, run, splits, word_source, write_tsv
from peers import FastText, TfidfSvm, accuracy, mean_accuracy, tfidf
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer

import sentcnn
from sentcnn.inference.predictor import Predictor
from sentcnn.jobs.bench.trial import split_rows
from sentcnn.jobs.evaluate.evaluation import Evaluation
from sentcnn.resources.catalogue import DATASETS
from sentcnn.settings import RECIPES


def peers(vectors: str, folder: Path, scratch: Path) -> None:
    """The peers on the splits of `sentcnn bench`, so on SST they too learn from phrases"""
    for name in (*DATASETS, "banking77", "nsmc"):
        pairs = splits(load(name, folder))
        for peer in (TfidfSvm(name == "nsmc"), FastText(scratch, name == "nsmc")):
            score = mean_accuracy(peer, pairs)
            print(f"  {name:10}{type(peer).__name__:10}{score:.1%}", flush=True)


def few_rows(vectors: str, folder: Path, scratch: Path) -> None:
    """400 training rows, drawn three times from the first split"""
    for name in ("mr", "trec", "cr", "banking77", "nsmc"):
        rows, test = splits(load(name, folder))[0]
        draws = [rows.take(np.random.default_rng(n).permutation(len(rows))[:400]) for n in range(3)]
        source = word_source(name, vectors)
        for recipe in RECIPES:
            models = (sentcnn.train(d.texts, d.labels, recipe=recipe, **source) for d in draws)
            score = np.mean([accuracy(model.predict(test.texts), test) for model in models])
            print(f"  {name:10}{recipe:10}{score:.1%}", flush=True)
        score = mean_accuracy(TfidfSvm(name == "nsmc"), [(draw, test) for draw in draws])
        print(f"  {name:10}{'TfidfSvm':10}{score:.1%}", flush=True)


def held_out(vectors: str, folder: Path, scratch: Path) -> None:
    """The default recipe through the commands: a random fifth held out, or the test file"""
    for name in ("mr", "mpqa", "banking77"):
        data, model = load(name, folder), scratch / "model.pt"
        train, test = split_rows(data, None if data.test else (0, 5), seed=1)
        path = folder / name / "train.csv" if data.test else write_tsv(scratch / "train.tsv", train)
        run(*SENTCNN, "train", path, "--vectors", vectors, "-o", model)
        lines = "".join(" ".join(text.split()) + "\n" for text in test.texts).encode()
        answers = run(*SENTCNN, "predict", model, input=lines, output=subprocess.PIPE).decode()
        score = accuracy([line.split("\t")[0] for line in answers.splitlines()], test)
        error = Evaluation(Predictor.load(model), test).calibration_error()
        size = model.stat().st_size / 1e6
        print(
            f"  {name:10}accuracy {score:.1%}, calibration error {error:.3f}, {size:.0f} MB",
            flush=True,
        )


def multi_label(vectors: str, folder: Path, scratch: Path) -> None:
    """goemotions, with each threshold chosen on its dev file"""
    data = load("goemotions", folder)
    train, dev, test = data.train, data.dev, data.test
    binary = MultiLabelBinarizer().fit(train.labels).transform

    def report(name: str, answers: np.ndarray) -> None:
        micro, macro = (
            f1_score(binary(test.labels), answers, average=kind) for kind in ("micro", "macro")
        )
        print(f"  {name:42}micro F1 {micro:.1%}, macro F1 {macro:.1%}", flush=True)

    classifier = sentcnn.train(
        train.texts, train.labels, dev=(dev.texts, dev.labels), vectors=vectors
    )
    report("sentcnn default", binary(classifier.predict(test.texts)))

    vectorizer, truth, tried = tfidf(), binary(dev.labels), []
    features = vectorizer.fit_transform(train.texts)
    for strength in (1, 3):
        peer = OneVsRestClassifier(LogisticRegression(C=strength, solver="liblinear", dual=True))
        probabilities = peer.fit(features, binary(train.labels)).predict_proba(
            vectorizer.transform(dev.texts)
        )
        tried += [
            (f1_score(truth, probabilities >= p, average="micro"), p, peer)
            for p in np.arange(1, 50) / 50
        ]
    _, threshold, peer = max(tried, key=lambda each: each[0])
    report(
        "TF-IDF + one-vs-rest logistic regression",
        peer.predict_proba(vectorizer.transform(test.texts)) >= threshold,
    )


def main() -> None:
    parts = {part.__name__: part for part in (peers, few_rows, held_out, multi_label)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", action="append", choices=parts)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.only or parts:
            print(parts[name].__doc__, flush=True)
            parts[name](arguments.vectors, arguments.folder, Path(scratch))


if __name__ == "__main__":
    main()
