"""Models of scores, and models of documents, beside TF-IDF.

python benchmarks/scores.py FOLDER [--only PART]...
"""

from pathlib import Path

import numpy as np
from common import DRAWS, load, make_parser, run_parts, scores_of
from peers import TfidfSvm, accuracy, tfidf
from scipy.stats import spearmanr
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import sentcnn
from sentcnn.examples import Examples

PARTS = ("emobank", "essays", "two_classes")
JOINED = 12


def as_two_classes(rows: Examples) -> Examples:
    return Examples(rows.texts, [("low" if score < 3.5 else "high",) for score in scores_of(rows)])


class Benchmark:
    """Each part is a method, and its docstring is its heading."""

    def __init__(self, vectors: str, folder: Path) -> None:
        self.folder = folder
        self.word_sources = {"with vectors": {"vectors": vectors}, "without": {"variant": "rand"}}

    def load(self, name: str) -> tuple[Examples, Examples]:
        data = load(name, self.folder)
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


def main() -> None:
    arguments = make_parser(__doc__, PARTS).parse_args()
    benchmark = Benchmark(arguments.vectors, arguments.folder)
    run_parts(benchmark, arguments.only or PARTS)


if __name__ == "__main__":
    main()
