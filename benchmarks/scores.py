"""Models of scores, and models of documents, beside TF-IDF and fastText.

    python benchmarks/scores.py VECTORS FOLDER [--only PART]... [--fasttext PROGRAM]

FOLDER holds emobank/ and essays/, as docs/benchmarks.md describes.
"""

import argparse
import re
import tempfile
from pathlib import Path

import numpy as np
from common import DRAWS, SENTCNN, in_turn, run, run_parts, show, write_tsv
from peers import TOKEN, TfidfSvm, accuracy, tfidf
from scipy.stats import spearmanr
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from workbench import processor_seconds

import sentcnn
from sentcnn.examples import Examples
from sentcnn.files.layout import Layout
from sentcnn.jobs.data import read_splits
from sentcnn.system.listener import QUIET

PARTS = ("emobank", "essays", "two_classes", "training_time")
FILES = {"emobank": ("csv", "valence"), "essays": ("jsonl", "metadata.score")}
JOINED = 12


def scores_of(rows: Examples) -> np.ndarray:
    return np.array([float(label) for (label,) in rows.labels])


def as_two_classes(rows: Examples) -> Examples:
    return Examples(rows.texts, [("low" if score < 3.5 else "high",) for score in scores_of(rows)])


class Benchmark:
    """Each part is a method, and its docstring is its heading."""

    def __init__(self, vectors: str, folder: Path, fasttext: str) -> None:
        self.folder, self.vectors, self.fasttext = folder, vectors, fasttext
        self.word_sources = {"with vectors": {"vectors": vectors}, "without": {"variant": "rand"}}

    def load(self, name: str) -> tuple[Examples, Examples]:
        suffix, column = FILES[name]
        train, test = (str(self.folder / name / f"{part}.{suffix}") for part in ("train", "test"))
        layout = Layout(label_columns=(column,), scores=True)
        data = read_splits([train], None, test, layout, (), QUIET)
        return data.train, data.test

    def spearman(self, name: str) -> dict[str, list[sentcnn.Classifier]]:
        train, test = self.load(name)
        peer = make_pipeline(tfidf(), Ridge(alpha=1))
        predicted = peer.fit(train.texts, scores_of(train)).predict(test.texts)
        print(f"  TF-IDF + ridge: {spearmanr(predicted, scores_of(test))[0]:.3f}", flush=True)
        models = {}
        for source, keywords in self.word_sources.items():
            models[source] = [
                sentcnn.train(train.texts, scores_of(train), task="scores", seed=seed, **keywords)
                for seed in range(DRAWS)
            ]
            runs = [m.evaluate(test.texts, scores_of(test))["spearman"] for m in models[source]]
            print(f"  sentcnn {source}: {np.mean(runs):.3f} {np.round(runs, 3)}", flush=True)
        return models

    def emobank(self) -> None:
        """Spearman on emobank's test rows"""
        self.spearman("emobank")

    def essays(self) -> None:
        """Spearman on the test essays, and how far joining middling ones moves their score"""
        _, test = self.load("essays")
        middling = [
            text for text, score in zip(test.texts, scores_of(test), strict=True) if score == 3
        ]
        middling = middling[: len(middling) // JOINED * JOINED]
        joined = ["\n\n".join(group) for group in np.reshape(middling, (-1, JOINED))]
        for source, models in self.spearman("essays").items():
            shifts = [
                (np.mean(model.predict(joined)) - np.mean(model.predict(middling)))
                / np.std(model.predict(test.texts))
                for model in models
            ]
            print(f"  joined, {source}: {np.mean(shifts):+.2f} standard deviations of the answers")

    def two_classes(self) -> None:
        """Accuracy on the essays as two classes: under 3.5, and the rest"""
        train, test = map(as_two_classes, self.load("essays"))
        print(f"  TF-IDF + SVM: {accuracy(TfidfSvm().fit(train).predict(test.texts), test):.1%}")
        labels = [label for (label,) in train.labels]
        for source, keywords in self.word_sources.items():
            models = (sentcnn.train(train.texts, labels, seed=s, **keywords) for s in range(DRAWS))
            runs = [accuracy(model.predict(test.texts), test) for model in models]
            print(f"  sentcnn {source}: {np.mean(runs):.1%} {np.round(runs, 3)}", flush=True)

    def training_time(self) -> None:
        """Processor time to train on 600 essays as two classes, on one thread"""
        rows = as_two_classes(self.load("essays")[0].take(range(600)))
        rows = Examples([" ".join(text.split()) for text in rows.texts], rows.labels)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            lines = (
                f"__label__{label} {' '.join(re.findall(TOKEN, text.lower()))}\n"
                for text, (label,) in zip(rows.texts, rows.labels, strict=True)
            )
            (folder / "rows.txt").write_text("".join(lines), "utf-8")
            ours = *SENTCNN, "train", write_tsv(folder / "rows.tsv", rows), "--threads", 1
            ours += "--vectors", self.vectors, "-o", folder / "model.pt"
            theirs = self.fasttext, "supervised", "-input", folder / "rows.txt", "-thread", 1
            theirs += (
                "-output",
                folder / "peer",
                "-wordNgrams",
                2,
                "-bucket",
                200_000,
                "-epoch",
                100,
            )
            run(*ours)  # which caches the vectors
            seconds = in_turn(
                3,
                {
                    "sentcnn": lambda: processor_seconds([*ours]),
                    "fastText, with bigrams and 100 epochs": lambda: processor_seconds([*theirs]),
                },
            )
        for contender, values in seconds.items():
            show(contender, values, "s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--fasttext", default="fasttext", help="the program, of version 0.9.3")
    arguments = parser.parse_args()
    benchmark = Benchmark(arguments.vectors, arguments.folder, arguments.fasttext)
    run_parts(benchmark, arguments.only or PARTS)


if __name__ == "__main__":
    main()
