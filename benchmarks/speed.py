"""Every speed and memory figure, each beside its peer in the same run, on two cores.

    python benchmarks/speed.py VECTORS [--only PART]... [--chart FILE.svg]

It needs the `fasttext` program and benchmarks/requirements.txt, and an otherwise idle machine.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from chart import draw
from common import (
    SENTCNN,
    THREADS,
    in_turn,
    load,
    peak_memory,
    pin_to_two_cores,
    run,
    show,
    spliced,
    splits,
    timed,
    write_tsv,
)
from peers import FastText, MiniLm, TfidfSvm, mean_accuracy
from textbook import Textbook, equal_length_batches, onnx_session, textbook_epoch

import sentcnn
from sentcnn.reading.examples import Examples
from sentcnn.settings import RECIPES
from sentcnn.text.encoder import encode_growing

LINES = 1_000_000
SAMPLE = 20_000  # of the lines, for the slow peers
PARTS = ("training", "prediction", "start", "latency", "scale", "peers")


class Benchmark:
    def __init__(self, vectors: str, folder: Path, repeats: int, chart: Path | None) -> None:
        self.vectors, self.folder, self.repeats, self.chart = vectors, folder, repeats, chart
        self.folds = splits(load("mr"))
        self.train, _ = self.folds[0]
        self.data = write_tsv(folder / "mr.tsv", self.train)
        self.lines = self.write_lines(LINES)
        with self.lines.open(encoding="utf-8") as file:
            self.sample = [line.rstrip("\n") for line in islice(file, SAMPLE)]
        self.model = cache(self._model)
        self.fasttext = FastText(folder)
        self.fasttext_seconds = timed(lambda: self.fasttext.fit(self.train))

    def write_lines(self, count: int) -> Path:
        with (path := self.folder / f"lines-{count}.txt").open("w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for _, line in spliced(self.train.texts, count))
        return path

    def _model(self, recipe: str) -> tuple[Path, float]:
        """A model of MR, and the seconds that its whole `train` process took."""
        path = self.folder / f"{recipe}.pt"
        flags = "--vectors", self.vectors, "--recipe", recipe, "-o", path
        return path, timed(lambda: run(*SENTCNN, "train", self.data, *flags))

    def epoch(self, data: Path, *flags: object) -> float:
        """Seconds for one epoch's steps over all the rows."""
        usual = "--recipe=paper", "--epochs=1", "--dev-fraction=0", "--extra-words=0", "--json"
        command = *SENTCNN, "train", data, *usual, "-o", self.folder / "scratch.pt", *flags
        return json.loads(run(*command, output=subprocess.PIPE))["epochs"][0]["seconds"]

    def predict(self, recipe: str, *flags: object) -> float:
        model, _ = self.model(recipe)
        return timed(lambda: run(*SENTCNN, "predict", model, self.lines, *flags))

    def fasttext_predict(self) -> float:
        return timed(lambda: run("fasttext", "predict-prob", self.fasttext.model, self.lines))

    def training(self) -> None:
        """An epoch on 9,595 rows of MR, non-static, paper recipe"""
        _, text = encode_growing("unicode", self.train.texts)
        targets = np.unique(self.train.labels, return_inverse=True)[1].ravel()
        ours = partial(self.epoch, self.data, "--vectors", self.vectors)
        seconds = in_turn(
            self.repeats,
            {
                "textbook PyTorch": lambda: textbook_epoch(text, targets),
                "native engine": ours,
                "torch engine": partial(ours, "--engine", "torch"),
            },
        )
        for name, values in seconds.items():
            show(name, values, "s")
        for name, target in (("native engine", 25), ("torch engine", 3)):
            show(
                f"{name} against textbook",
                seconds["textbook PyTorch"] / seconds[name],
                "x",
                f"target {target}",
            )

    def prediction(self) -> None:
        """A million different lines, whole process. Conv1d and ONNX Runtime get ids, in process"""
        classifier = sentcnn.load(self.model("default")[0])
        batches = equal_length_batches(classifier._pack(self.sample))
        session = onnx_session(classifier._model)
        network = Textbook(len(classifier._model.embedding), 2).eval()
        torch.set_num_threads(THREADS)

        def per_million(work: Callable) -> float:
            with torch.inference_mode():
                work(batches[0])
                return timed(lambda: [work(batch) for batch in batches]) * LINES / SAMPLE

        seconds = in_turn(
            self.repeats,
            {
                "fastText": self.fasttext_predict,
                "default": partial(self.predict, "default"),
                "default, one thread": partial(self.predict, "default", "--threads", 1),
                "best": partial(self.predict, "best"),
                "best, one thread": partial(self.predict, "best", "--threads", 1),
                "ONNX Runtime": lambda: per_million(lambda ids: session.run(None, {"ids": ids})),
                "Conv1d": lambda: per_million(lambda ids: network(torch.from_numpy(ids))),
            },
        )
        for name, values in seconds.items():
            show(name, LINES / values, "lines/s")
        for ours, peer, target in (
            ("default", "fastText", 3),
            ("default, one thread", "fastText", 1.5),
            ("best", "fastText", 1),
            ("best, one thread", "fastText", 1),
            ("default", "ONNX Runtime", 30),
            ("default", "Conv1d", 30),
        ):
            show(f"{ours} against {peer}", seconds[peer] / seconds[ours], "x", f"target {target}")

    def start(self) -> None:
        """One line, from start to exit"""
        model, _ = self.model("default")
        seconds = in_turn(
            3 * self.repeats,
            {
                "import torch": lambda: timed(lambda: run(sys.executable, "-c", "import torch")),
                "sentcnn predict": lambda: timed(
                    lambda: run(*SENTCNN, "predict", model, input=b"it's a fine film.\n")
                ),
            },
        )
        for name, values in seconds.items():
            show(name, values, "s")
        show(
            "share", seconds["sentcnn predict"] / seconds["import torch"], "x", "target at most 0.2"
        )

    def latency(self) -> None:
        """One sentence a call in a warm process. ONNX Runtime gets ids"""
        classifier, texts = sentcnn.load(self.model("default")[0]), self.sample[:5000]
        classifier.predict(self.train.texts)
        session = onnx_session(classifier._model)
        ids = [classifier.encode([text]) for text in texts]
        seconds = in_turn(
            3 * self.repeats,
            {
                "ONNX Runtime": lambda: timed(
                    lambda: [session.run(None, {"ids": row}) for row in ids]
                ),
                "Classifier.predict": lambda: timed(
                    lambda: [classifier.predict([text]) for text in texts]
                ),
            },
        )
        for name, values in seconds.items():
            show(name, 1e6 * values / len(texts), "µs")
        show(
            "against ONNX Runtime",
            seconds["ONNX Runtime"] / seconds["Classifier.predict"],
            "x",
            "target 5",
        )

    def scale(self) -> None:
        """Ten times the rows, the words and the input; and sharing the cores"""
        for rows in (LINES // 10, LINES):
            numbers, texts = zip(*spliced(self.train.texts, rows), strict=True)
            data = write_tsv(
                self.folder / "many.tsv", Examples(list(texts), self.train.take(numbers).labels)
            )
            flags = "--recipe=paper", "--epochs=1", f"--vectors={self.vectors}"
            output = "-o", self.folder / "scratch.pt"
            seconds, megabytes = peak_memory(*SENTCNN, "train", data, *flags, *output)
            print(f"  train, one epoch of {rows:,} rows: {seconds:.1f} s, {megabytes:,.0f} MB")

        # Ten copies of MR, with the same words or each with its own. Common words stay shared,
        # or a batch would have twice the distinct words, which is another cost.
        common = set(encode_growing("whitespace", self.train.texts[::1000])[0])
        for name, copies in (("MR's words", [0] * 10), ("ten times the words", range(10))):
            texts = [
                " ".join(w if w in common else f"{w}{copy}" for w in text.split())
                for copy in copies
                for text in self.train.texts
            ]
            data = write_tsv(self.folder / "many.tsv", Examples(texts, self.train.labels * 10))
            step = self.epoch(data, "--variant", "rand", "--tokenizer", "whitespace") / (
                len(texts) / 50
            )
            print(
                f"  a step with {name} ({len(set(' '.join(texts).split())):,}): {1e3 * step:.2f} ms"
            )

        model, _ = self.model("default")
        words = np.array(sentcnn.load(model)._model.words, object)
        scattered = self.folder / "scattered.txt"
        scattered.write_text(
            "\n".join(map(" ".join, np.random.default_rng(0).choice(words, (30_000, 20)))), "utf-8"
        )
        for name, paths in (
            ("1,000,000 lines", [self.lines]),
            ("10,000,000 lines", [self.lines] * 10),
            ("every word that the model knows", [scattered]),
        ):
            seconds, megabytes = peak_memory(*SENTCNN, "predict", model, *paths)
            print(f"  predict, {name}: {seconds:.1f} s, {megabytes:,.0f} MB")

        def beside_busy_process(work: Callable) -> float:
            with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
                try:
                    return work()
                finally:
                    busy.kill()

        for name, work in (
            ("an epoch", partial(self.epoch, self.data, "--vectors", self.vectors)),
            ("predict", partial(self.predict, "default")),
        ):
            seconds = in_turn(
                self.repeats, {"alone": work, "shared": partial(beside_busy_process, work)}
            )
            show(
                f"{name} beside a process that takes a core",
                seconds["shared"] / seconds["alone"],
                "x as long",
            )

    def peers(self) -> None:
        """On MR, from text: accuracy over ten folds, training time and prediction speed"""
        seconds = {f"sentcnn {recipe}": self.model(recipe)[1] for recipe in RECIPES}
        work = {f"sentcnn {recipe}": partial(self.predict, recipe) for recipe in RECIPES}
        seconds["fastText"], work["fastText"] = self.fasttext_seconds, self.fasttext_predict
        speeds = {
            name: LINES / np.median(each) for name, each in in_turn(self.repeats, work).items()
        }
        peers = {"TF-IDF + SVM": TfidfSvm(), "MiniLM + logistic regression": MiniLm()}
        for (name, peer), count in zip(peers.items(), (SAMPLE, 2000), strict=True):
            seconds[name] = timed(partial(peer.fit, self.train))
            speeds[name] = count / timed(partial(peer.predict, self.sample[:count]))

        scores = {}
        for recipe in RECIPES:
            flags = "--recipe", recipe, "--variant=non-static", "--vectors", self.vectors, "--json"
            output = run(*SENTCNN, "bench", "mr", *flags, output=subprocess.PIPE)
            scores[f"sentcnn {recipe}"] = json.loads(output)["results"][0]["accuracy"]
        for name, peer in ({"fastText": self.fasttext} | peers).items():
            scores[name] = mean_accuracy(peer, self.folds)
        for name, score in scores.items():
            print(f"  {name:30}{score:7.1%}{seconds[name]:7.1f} s{speeds[name]:11,.0f} lines/s")
        if self.chart:
            draw({name: (speeds[name], score) for name, score in scores.items()}, self.chart)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors", help="300-dimensional word vectors: a fetched name or a file")
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--chart", type=Path)
    arguments = parser.parse_args()
    pin_to_two_cores()
    with tempfile.TemporaryDirectory() as folder:
        benchmark = Benchmark(arguments.vectors, Path(folder), arguments.repeats, arguments.chart)
        for name in arguments.only or PARTS:
            print(getattr(benchmark, name).__doc__, flush=True)
            getattr(benchmark, name)()


if __name__ == "__main__":
    main()
