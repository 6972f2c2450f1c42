"""The classifiers that people would otherwise use. Each has `fit` and `predict`."""

import re
import subprocess
from pathlib import Path
from typing import Any, Self

import numpy as np
from common import THREADS, run
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from sentcnn.examples import Examples
from sentcnn.system.listener import QUIET
from sentcnn.teaching.teacher import Teacher

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TOKEN = r"\w+|[^\w\s]"  # both peers do better with one-letter words and punctuation as tokens


def tfidf(shortest: int = 2) -> Any:
    """Runs of 1 or 2 words, and of `shortest` to 4 characters."""
    return make_union(
        TfidfVectorizer(ngram_range=(1, 2), token_pattern=TOKEN, sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(shortest, 4), sublinear_tf=True),
    )


class TfidfSvm:
    def __init__(self, unspaced: bool = False) -> None:
        self._pipeline = make_pipeline(tfidf(1 if unspaced else 2), LinearSVC(C=0.5))

    def fit(self, examples: Examples) -> Self:
        self._pipeline.fit(examples.texts, [row[0] for row in examples.labels])
        return self

    def predict(self, texts: list[str]) -> list[str]:
        return self._pipeline.predict(texts).tolist()


class FastText:
    """The `fasttext` program, with bigrams in 200,000 buckets and no pretrained vectors."""

    def __init__(self, folder: Path, unspaced: bool = False) -> None:
        self._folder, self.model = folder, folder / "fasttext.bin"
        self._flags = (
            "-wordNgrams 2 -bucket 200000 -epoch 25 -lr 0.5" + " -minn 2 -maxn 4" * unspaced
        )

    def fit(self, examples: Examples) -> Self:
        self._labels = sorted({row[0] for row in examples.labels})
        shuffled = examples.take(np.random.default_rng(0).permutation(len(examples)))
        numbers = [self._labels.index(row[0]) for row in shuffled.labels]
        lines = (
            f"__label__{n} {_line(text)}" for n, text in zip(numbers, shuffled.texts, strict=True)
        )
        (data := self._folder / "fasttext.txt").write_text("".join(lines), "utf-8")
        files = "-input", data, "-output", self.model.with_suffix("")
        run("fasttext", "supervised", *files, *self._flags.split(), "-thread", THREADS)
        return self

    def predict(self, texts: list[str]) -> list[str]:
        lines = "".join(map(_line, texts)).encode()
        answers = run("fasttext", "predict", self.model, "-", input=lines, output=subprocess.PIPE)
        return [self._labels[int(answer.removeprefix(b"__label__"))] for answer in answers.split()]


def _line(text: str) -> str:
    return " ".join(re.findall(TOKEN, text.lower())) + "\n"


class FrozenEncoder:
    """A frozen sentence encoder under a logistic regression, whose C is cross-validated."""

    def __init__(self, name: str) -> None:
        self.embed = Teacher(name, "cpu", QUIET).vectors  # which shares the student's cache

    def fit(self, examples: Examples) -> Self:
        regression = GridSearchCV(
            LogisticRegression(max_iter=1000),
            {"C": [0.001, 0.01, 0.1, 1]},
            cv=KFold(3, shuffle=True, random_state=0),
        )
        self._head = make_pipeline(StandardScaler(), regression)
        self._head.fit(self.embed(examples.texts), [row[0] for row in examples.labels])
        return self

    def predict(self, texts: list[str]) -> list[str]:
        return self._head.predict(self.embed(texts)).tolist()


def accuracy(predicted: list[str], examples: Examples) -> float:
    return float(
        np.mean([(label,) == row for label, row in zip(predicted, examples.labels, strict=True)])
    )


def mean_accuracy(peer: Any, splits: list[tuple[Examples, Examples]]) -> float:
    return np.mean([accuracy(peer.fit(train).predict(test.texts), test) for train, test in splits])
