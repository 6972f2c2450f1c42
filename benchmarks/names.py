"""What the names of the classes are worth, alone and with labels that `review` chooses.

    python benchmarks/names.py FOLDER [--only PART]... [--quick]

Each model comes from `sentcnn train`, and is scored through `sentcnn predict` on test rows that
nothing else reads. The training texts are the unlabelled pool, and their labels play the person who
fills in a review. With --quick, the teacher labels no crops and the recipe is `fast`.
"""

import argparse
import csv
import io
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from common import DRAWS, SENTCNN, load, peak_memory, run, run_parts, splits, timed, write_tsv
from peers import MINILM, FrozenEncoder, accuracy

from sentcnn.core.model.task import in_words
from sentcnn.examples import Examples

NLI = "facebook/bart-large-mnli"
NLI_PAIRS = 1540  # of a text and a name, each of which is one pass of that model
ROUND = 100  # labels
TIMED_LINES = 100_000
DATA = ("banking77", "mr", "trec")
PARTS = ("no_labels", "chosen", "random", "peers", "large_pool")
LARGE_POOL = """
import numpy as np
from sentcnn.core.model.task import SingleLabel
from sentcnn.teaching.head import HeadRows
from sentcnn.teaching.refining import head_from_names

pool = np.random.default_rng(0).standard_normal((100_000, 384), np.float32)
rows = HeadRows(pool[:0], pool[:0, :77], pool[:0, 0], SingleLabel(list(map(str, range(77)))))
head_from_names(pool[:77], np.zeros(77, bool), pool, rows, 100).logits(pool)
"""


class Inbox:
    """A data set as a new user has it: a file of names and a file of texts, in `scratch`."""

    def __init__(
        self, name: str, folder: Path, scratch: Path, threads: int, quick: bool = False
    ) -> None:
        def in_lines(rows: Examples) -> Examples:
            return Examples([" ".join(text.split()) for text in rows.texts], rows.labels)

        self.rows, self.test = map(in_lines, splits(load(name, folder))[0])
        self.labels = sorted({label for (label,) in self.rows.labels})
        self._scratch, self._threads = scratch, ("--threads", threads)
        self._flags = (
            *("--labels", self._write("names.txt", self.labels), "--teacher", MINILM),
            *("--unlabelled", self._write("inbox.txt", self.rows.texts), *self._threads),
        )
        self._quick = ("--teacher-texts", len(self.rows), "--recipe", "fast") * quick

    def score(self, *data: Path) -> float:
        """The test accuracy of a model of the names, the texts and any labelled `data`."""
        model = self._scratch / "model.pt"
        run(*SENTCNN, "train", *data, *self._flags, *self._quick, "-o", model)
        return accuracy(self.predict(self.test.texts), self.test)

    def predict(self, texts: list[str]) -> list[str]:
        """The answers of the latest model."""
        files = self._scratch / "model.pt", self._write("texts.txt", texts)
        answers = run(*SENTCNN, "predict", *files, *self._threads, output=subprocess.PIPE)
        return [line.partition("\t")[0] for line in answers.decode().splitlines()]

    def rounds(self, count: int) -> Iterator[list[Path]]:
        """After each round of `review`, all the tables so far, filled in."""
        tables: list[Path] = []
        for number in range(1, count + 1):
            command = *SENTCNN, "review", *tables, *self._flags, "--top", ROUND
            written = run(*command, output=subprocess.PIPE).decode("utf-8-sig")
            rows = [row for row in csv.DictReader(io.StringIO(written)) if not row["old_label"]]
            tables.append(self._scratch / f"round{number}.csv")
            with tables[-1].open("w", encoding="utf-8", newline="") as file:
                writer = csv.DictWriter(file, rows[0])
                writer.writeheader()
                for row in rows:
                    writer.writerow(row | {"label": self.rows.labels[int(row["line"]) - 1][0]})
            yield list(tables)

    def random_rows(self, count: int, seed: int) -> Path:
        rows = self.rows.take(np.random.default_rng(seed).permutation(len(self.rows))[:count])
        return write_tsv(self._scratch / "random.tsv", rows)

    def _write(self, name: str, lines: list[str]) -> Path:
        (self._scratch / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
        return self._scratch / name


class Benchmark:
    """Each part is a method, and its docstring is its heading."""

    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self._arguments, self._scratch = arguments, scratch
        self._names = arguments.data or DATA

    def _inbox(self, name: str) -> Inbox:
        given = self._arguments
        return Inbox(name, given.folder, self._scratch, given.threads, given.quick)

    def no_labels(self) -> None:
        """The names alone. The speed is that of the whole `predict` process"""
        for name in self._names:
            inbox = self._inbox(name)
            score, lines = inbox.score(), np.resize(inbox.test.texts, TIMED_LINES).tolist()
            speed = len(lines) / timed(lambda: inbox.predict(lines))  # noqa: B023
            print(f"  {name:10}{score:.1%}, {speed:,.0f} lines/s", flush=True)

    def chosen(self) -> None:
        """banking77, with the names and the labels that rounds of `review` choose"""
        inbox = self._inbox("banking77")
        began = time.perf_counter()
        rounds = list(inbox.rounds(5))
        print(f"  a round takes {(time.perf_counter() - began) / len(rounds):.0f} s", flush=True)
        for tables in rounds[0], rounds[-1]:
            print(f"  {ROUND * len(tables)} labels: {inbox.score(*tables):.1%}", flush=True)

    def random(self) -> None:
        """banking77, with the names and 500 random labels"""
        inbox, scores = self._inbox("banking77"), []
        for seed in range(DRAWS):
            scores.append(inbox.score(inbox.random_rows(500, seed)))
            print(f"  draw {seed + 1}: {scores[-1]:.1%}", flush=True)
        print(f"  mean: {np.mean(scores):.1%}", flush=True)

    def large_pool(self) -> None:
        """Refining 77 names on a pool of 100,000 random embeddings, in a process of its own"""
        seconds, megabytes = peak_memory(sys.executable, "-c", LARGE_POOL)
        print(f"  {seconds:.0f} s, {megabytes:,.0f} MB", flush=True)

    def peers(self) -> None:
        """Other ways to use names alone. The speeds leave out loading the model"""
        from transformers import pipeline

        encoder, nli = FrozenEncoder(), pipeline("zero-shot-classification", NLI, device="cpu")

        def nearest_name(texts: list[str], names: list[str]) -> Any:
            return (encoder.embed(texts) @ encoder.embed(names).T).argmax(axis=1)

        def entailed(texts: list[str], names: list[str]) -> Any:
            return [names.index(each["labels"][0]) for each in nli(texts, names, batch_size=16)]

        for name in self._names:
            inbox = self._inbox(name)
            count = min(200, NLI_PAIRS // len(inbox.labels)) // (10 if self._arguments.quick else 1)
            sample = inbox.test.take(np.random.default_rng(0).permutation(len(inbox.test))[:count])
            _show_peer(f"{name}, the nearest name", nearest_name, inbox.labels, inbox.test)
            _show_peer(f"{name}, zero-shot NLI", entailed, inbox.labels, sample)


def _show_peer(title: str, choose: Callable, labels: list[str], test: Examples) -> None:
    began = time.perf_counter()
    numbers = choose(test.texts, list(map(in_words, labels)))
    speed = len(test) / (time.perf_counter() - began)
    score = accuracy([labels[number] for number in numbers], test)
    print(f"  {title:30}{score:.1%} of {len(test):,} rows, {speed:,.2f} lines/s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--data", action="append", help="only these sets, with no labels or peers")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(arguments, Path(scratch))
        run_parts(benchmark, arguments.only or PARTS)


if __name__ == "__main__":
    main()
