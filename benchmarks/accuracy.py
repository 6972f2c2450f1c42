"""Accuracy that `sentcnn bench` does not cover, mostly beside TF-IDF on the same rows.

    python benchmarks/accuracy.py VECTORS FOLDER [--only PART]... [--threads N]

FOLDER holds banking77/, nsmc/ and goemotions/, as docs/benchmarks.md describes.
"""

import argparse
import random
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from common import DRAWS, draws, load, run_parts, splits, with_typos
from peers import FastText, TfidfSvm, accuracy, mean_accuracy, tfidf
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer

import sentcnn
from sentcnn.reading.examples import Examples
from sentcnn.resources.catalogue import DATASETS

NINE_SETS = (*DATASETS, "banking77", "nsmc")
PARTS = (
    "peers",
    "no_vectors_500",
    "no_vectors",
    "vectors_500",
    "typos",
    "long_texts",
    "precision",
    "multi_label",
)


class Benchmark:
    """Each part is a method, and its docstring is its heading."""

    def __init__(self, vectors: str, folder: Path, threads: int | None) -> None:
        self.vectors, self.folder, self.threads = vectors, folder, threads

    def train(self, rows: Examples, seed: int, **settings: Any) -> sentcnn.Classifier:
        labels = [label for (label,) in rows.labels]
        return sentcnn.train(rows.texts, labels, seed=seed, threads=self.threads, **settings)

    def compare(self, name: str, pairs: list[tuple[Examples, Examples]], **settings: Any) -> None:
        scores = [
            accuracy(self.train(train, seed, **settings).predict(test.texts), test)
            for seed, (train, test) in enumerate(pairs)
        ]
        peer = mean_accuracy(TfidfSvm(name == "nsmc"), pairs)
        print(f"  {name:10} sentcnn {np.mean(scores):.2%}, TF-IDF {peer:.2%}", flush=True)

    def peers(self) -> None:
        """The peers on the splits of `sentcnn bench`, so on SST they too learn from phrases"""
        with tempfile.TemporaryDirectory() as scratch:
            for name in NINE_SETS:
                pairs = splits(load(name, self.folder))
                for peer in (TfidfSvm(name == "nsmc"), FastText(Path(scratch), name == "nsmc")):
                    score = mean_accuracy(peer, pairs)
                    print(f"  {name:10}{type(peer).__name__:10}{score:.1%}", flush=True)

    def no_vectors_500(self) -> None:
        """500 training rows and no word vectors"""
        for name in NINE_SETS:
            self.compare(name, draws(load(name, self.folder), 500), variant="rand")

    def no_vectors(self) -> None:
        """All the training rows and no word vectors"""
        for name in NINE_SETS:
            self.compare(name, draws(load(name, self.folder)), variant="rand")

    def vectors_500(self) -> None:
        """500 training rows, with word vectors"""
        for name in ("mr", "trec", "cr", "banking77"):
            self.compare(name, draws(load(name, self.folder), 500), vectors=self.vectors)

    def typos(self) -> None:
        """banking77 with word vectors, and with typos in each test text"""
        data = load("banking77", self.folder)
        peer, scores = TfidfSvm().fit(data.train), defaultdict(list)
        for seed in range(DRAWS):
            ours, rng = self.train(data.train, seed, vectors=self.vectors), random.Random(seed)
            for count in (0, 1, 2):
                texts = [with_typos(text, count, rng) for text in data.test.texts]
                scores[count].append([accuracy(m.predict(texts), data.test) for m in (ours, peer)])
        for count, rows in scores.items():
            print("  {} typos: sentcnn {:.2%}, TF-IDF {:.2%}".format(count, *np.mean(rows, axis=0)))

    def long_texts(self) -> None:
        """Texts of 200 words or more, joined from rows of one class; without, then with vectors"""
        for name in ("mr", "cr", "banking77"):
            pairs = [
                (joined(train, seed), joined(test, seed, passes=5))
                for seed, (train, test) in enumerate(draws(load(name, self.folder)))
            ]
            self.compare(name, pairs, variant="rand")
            self.compare(name, pairs, vectors=self.vectors)

    def precision(self) -> None:
        """banking77 with word vectors and a precision of 0.95"""
        data = load("banking77", self.folder)
        for seed in range(DRAWS):
            classifier = self.train(data.train, seed, vectors=self.vectors, precision=0.95)
            answers = zip(classifier.predict(data.test.texts), data.test.labels, strict=True)
            right = [(answer,) == labels for answer, labels in answers if answer is not None]
            coverage = len(right) / len(data.test)
            print(f"  precision {np.mean(right):.2%} at a coverage of {coverage:.2%}", flush=True)

    def multi_label(self) -> None:
        """goemotions with word vectors; each threshold is chosen on its dev file"""
        data = load("goemotions", self.folder)
        train, dev, test = data.train, data.dev, data.test
        binary = MultiLabelBinarizer().fit(train.labels).transform

        def report(name: str, runs: list[np.ndarray]) -> None:
            micro, macro = (
                np.mean([f1_score(binary(test.labels), answers, average=kind) for answers in runs])
                for kind in ("micro", "macro")
            )
            print(f"  {name:42}micro F1 {micro:.2%}, macro F1 {macro:.2%}", flush=True)

        settings = {"dev": (dev.texts, dev.labels), "vectors": self.vectors}
        ours = (
            sentcnn.train(train.texts, train.labels, seed=seed, threads=self.threads, **settings)
            for seed in range(DRAWS)
        )
        report("sentcnn", [binary(classifier.predict(test.texts)) for classifier in ours])

        vectorizer, truth, tried = tfidf(), binary(dev.labels), []
        features = vectorizer.fit_transform(train.texts)
        for strength in (1, 3):
            regression = LogisticRegression(C=strength, solver="liblinear", dual=True)
            peer = OneVsRestClassifier(regression).fit(features, binary(train.labels))
            probabilities = peer.predict_proba(vectorizer.transform(dev.texts))
            tried += [
                (f1_score(truth, probabilities >= threshold, average="micro"), threshold, peer)
                for threshold in np.arange(1, 50) / 50
            ]
        _, threshold, peer = max(tried, key=lambda each: each[0])
        answers = peer.predict_proba(vectorizer.transform(test.texts)) >= threshold
        report("TF-IDF + one-vs-rest logistic regression", [answers])


def joined(rows: Examples, seed: int, passes: int = 1) -> Examples:
    """Each pass shuffles the rows, and joins those of one class until they have 200 words."""
    rng, texts, labels = np.random.default_rng(seed), [], []
    for _ in range(passes):
        words = defaultdict(list)
        for row in rng.permutation(len(rows)):
            label = rows.labels[row]
            words[label] += rows.texts[row].split()
            if len(words[label]) >= 200:
                texts.append(" ".join(words.pop(label)))
                labels.append(label)
    return Examples(texts, labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    benchmark = Benchmark(arguments.vectors, arguments.folder, arguments.threads)
    run_parts(benchmark, arguments.only or PARTS)


if __name__ == "__main__":
    main()
