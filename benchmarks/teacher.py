"""What a teacher gives, beside SetFit and the frozen teacher itself.

    python benchmarks/teacher.py FOLDER [--only PART]... [--data NAME]... [--chart docs/teacher.svg]

`cold` and `curve` have timings, so they need an otherwise idle machine.
"""

import argparse
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Self
from unittest import mock

import numpy as np
import torch
from common import DRAWS, draws, load, run_parts, splits, timed
from names import ROUND, Inbox
from peers import MINILM, FrozenEncoder, SetFit, TfidfSvm, accuracy, mean_accuracy

import sentcnn
from sentcnn.examples import Examples
from sentcnn.resources.catalogue import DATASETS
from sentcnn.system.listener import QUIET
from sentcnn.teaching.teacher import Teacher

E5 = "intfloat/e5-small-v2"
TEACHERS = {
    "banking77": MINILM,
    "nsmc": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
LABEL_COUNTS = (500, 2000, 10_003)
CHOSEN_COUNTS = (0, 100, 500)
CHOSEN = "sentcnn, names and chosen labels"
PARTS = ("all_labels", "few_labels", "frozen", "cold", "curve", "gap")


class Student:
    def __init__(self, name: str, unlabelled: list[str] | None, **settings: Any) -> None:
        self._settings = {"teacher": TEACHERS.get(name, E5), "unlabelled": unlabelled} | settings

    def fit(self, examples: Examples) -> Self:
        labels = [label for (label,) in examples.labels]
        self.predict = sentcnn.train(examples.texts, labels, **self._settings).predict
        return self


def labelled_and_not(rows: Examples, count: int) -> tuple[Examples, list[str]]:
    return rows.take(range(count)), rows.texts[count:]


@contextmanager
def empty_cache() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, SENTCNN_CACHE=cache):
        yield


class Benchmark:
    """Each part is a method, and its docstring is its heading."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.folder, self.chart = arguments.folder, arguments.chart
        self.hardware = {"threads": arguments.threads, "device": arguments.device}
        self.names, self.runs = arguments.data, arguments.runs

    def _students(self, name: str, count: int | None) -> None:
        scores = []
        for seed, (rows, test) in enumerate(draws(load(name, self.folder), count=self.runs)):
            train, unlabelled = labelled_and_not(rows, count or len(rows))
            student = Student(name, unlabelled, seed=seed, **self.hardware).fit(train)
            scores.append(accuracy(student.predict(test.texts), test))
        each = ", ".join(f"{score:.1%}" for score in scores)
        print(f"  {name:10}{np.mean(scores):.2%}  ({each})", flush=True)

    def all_labels(self) -> None:
        """The student, with all the labels and no further text"""
        for name in self.names or (*DATASETS, *TEACHERS):
            self._students(name, None)

    def few_labels(self) -> None:
        """The student, with 500 labels and the other rows unlabelled"""
        for name in self.names or ("mr", "banking77"):
            self._students(name, 500)

    def frozen(self) -> None:
        """The frozen teacher itself, on the ten folds of MR"""
        data, encoder = load("mr"), FrozenEncoder(E5)
        embeddings = dict(zip(data.train.texts, encoder.embed(data.train.texts), strict=True))
        encoder.embed = lambda texts: np.stack([embeddings[text] for text in texts])
        print(f"  mr        {mean_accuracy(encoder, splits(data)):.2%}", flush=True)

    def gap(self) -> None:
        """500 labels: no teacher, the frozen teacher, and its student with 5,000 more texts"""
        for name in self.names or ("nsmc",):
            rows, test = draws(load(name, self.folder))[0]
            frozen = FrozenEncoder(TEACHERS.get(name, E5))
            frozen.embed = Teacher(TEACHERS.get(name, E5), "cpu", QUIET).vectors  # which caches
            for seed in range(self.runs):  # each has other labelled rows, and the same pool
                train = rows.take(range(500 * seed, 500 * (seed + 1)))
                student = partial(Student, name, seed=seed, **self.hardware)
                for title, model in (
                    ("no teacher", student(None, teacher=None, variant="rand")),
                    ("the frozen teacher", frozen),
                    ("the student", student(rows.texts[-5000:], teacher_texts=10_000)),
                ):
                    score = accuracy(model.fit(train).predict(test.texts), test)
                    print(f"  {name:10}{title:20}{score:.1%}", flush=True)

    def cold(self) -> None:
        """Training on the first fold of MR with an empty cache, and then again"""
        rows, test = splits(load("mr"))[0]
        student = Student("mr", [], **self.hardware)
        with empty_cache():
            first, again = (timed(partial(student.fit, rows)) for _ in range(2))
        score = accuracy(student.predict(test.texts), test)
        print(f"  {first:.0f} s, then {again:.0f} s; {score:.1%}", flush=True)

    def _contenders(self, unlabelled: list[str]) -> dict:
        return {
            "sentcnn, taught": Student("banking77", unlabelled, **self.hardware),
            "SetFit": SetFit(),
            "the frozen teacher": FrozenEncoder(),
            "TF-IDF + SVM": TfidfSvm(),
        }

    def curve(self) -> None:
        """banking77 by the number of labels: one draw, in this process. The cache starts empty"""
        rows, test = draws(load("banking77", self.folder))[0]
        curves = defaultdict(dict)
        with empty_cache():
            for count in LABEL_COUNTS:
                train, unlabelled = labelled_and_not(rows, count)
                for name, model in self._contenders(unlabelled).items():
                    training = timed(partial(model.fit, train))
                    began = time.perf_counter()
                    answers = model.predict(test.texts)
                    speed = len(test) / (time.perf_counter() - began)
                    curves[name][count] = 100 * accuracy(answers, test)
                    print(
                        f"  {count:6,} labels: {name:20}{curves[name][count]:.1f}%, trains in "
                        f"{training:.1f} s, predicts {speed:,.0f} lines/s",
                        flush=True,
                    )
            curves[CHOSEN] = dict(self._chosen())
        if self.chart:
            draw(curves, self.chart)

    def _chosen(self) -> Iterator[tuple[int, float]]:
        """Each count of labels that `review` chose, with the accuracy that the commands give."""
        with tempfile.TemporaryDirectory() as scratch:
            inbox = Inbox("banking77", self.folder, Path(scratch), self.hardware["threads"])
            for tables in chain([[]], inbox.rounds(max(CHOSEN_COUNTS) // ROUND)):
                if (count := ROUND * len(tables)) in CHOSEN_COUNTS:
                    score = 100 * inbox.score(*tables)
                    print(f"  {count:6,} labels: {CHOSEN} {score:.1f}%", flush=True)
                    yield count, score


def draw(curves: dict[str, dict[int, float]], path: Path) -> None:
    from matplotlib import pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "font.size": 10})
    figure, axes = pyplot.subplots(figsize=(7, 4), layout="constrained")
    for name, accuracies in curves.items():
        axes.plot(list(accuracies), list(accuracies.values()), marker="o", label=name)
    axes.set_xscale("symlog", linthresh=ROUND, linscale=0.4)  # which has a place for 0
    axes.set(xlabel="labelled rows (log scale)", ylabel="accuracy on banking77 (%)")
    counts = sorted({*CHOSEN_COUNTS, *LABEL_COUNTS})
    axes.set_xticks(counts, [f"{count:,}" for count in counts])
    axes.minorticks_off()
    axes.grid(color="#e4e4e4")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--data", action="append", help="only these data sets")
    parser.add_argument("--runs", type=int, default=DRAWS, help="folds or seeds for each data set")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--device", default="cpu", help="for the student's teacher")
    parser.add_argument("--float32", action="store_true", help="as if there were no bfloat16")
    parser.add_argument("--chart", type=Path)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    if arguments.float32:
        mock.patch("torch.cpu._is_avx512_bf16_supported", return_value=False).start()
    benchmark = Benchmark(arguments)
    run_parts(benchmark, arguments.only or PARTS)


if __name__ == "__main__":
    main()
