"""What the names of the classes are worth, alone and with labels that `review` chooses.

    python benchmarks/names.py FOLDER [--only PART]... [--teacher-texts N]

Each model comes from `sentcnn train`, and is scored through `sentcnn predict` on test rows that
nothing else reads. The training texts are the unlabelled pool, and their labels play the person who
fills in a review.
"""

import argparse
import csv
import io
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from common import SENTCNN, in_lines, load, make_parser, run, run_parts, splits, write_tsv
from peers import MINILM, FrozenEncoder, accuracy

from sentcnn.core.model.task import in_words

ROUNDS, ROUND = 5, 100  # of review, and the labels in each
PARTS = ("no_labels", "chosen", "random")


class Inbox:
    """A data set as a new user has it: a file of names and a file of texts, in `scratch`."""

    def __init__(self, name: str, given: argparse.Namespace, scratch: Path) -> None:
        self.rows, self.test = map(in_lines, splits(load(name, given.folder))[0])
        self.labels = sorted({label for (label,) in self.rows.labels})
        self._scratch, self._threads = scratch, ("--threads", given.threads)
        self._flags = (
            *("--labels", self._write("names.txt", self.labels), "--teacher", MINILM),
            *("--unlabelled", self._write("inbox.txt", self.rows.texts), *self._threads),
        )
        self._limit = "--teacher-texts", given.teacher_texts

    def score(self, *data: Path) -> float:
        """The test accuracy of a model of the names, the texts and any labelled `data`."""
        model = self._scratch / "model.pt"
        run(*SENTCNN, "train", *data, *self._flags, *self._limit, "-o", model)
        texts = self._write("texts.txt", self.test.texts)
        answers = run(*SENTCNN, "predict", model, texts, *self._threads, output=subprocess.PIPE)
        return accuracy([line.split("\t")[0] for line in answers.decode().splitlines()], self.test)

    def reviewed(self) -> list[Path]:
        """The tables of some rounds of `review`, filled in."""
        tables: list[Path] = []
        for number in range(ROUNDS):
            command = *SENTCNN, "review", *tables, *self._flags, "--top", ROUND
            written = run(*command, output=subprocess.PIPE).decode("utf-8-sig")
            rows = [row for row in csv.DictReader(io.StringIO(written)) if not row["old_label"]]
            tables.append(self._scratch / f"round{number}.csv")
            with tables[-1].open("w", encoding="utf-8", newline="") as file:
                writer = csv.DictWriter(file, rows[0])
                writer.writeheader()
                for row in rows:
                    writer.writerow(row | {"label": self.rows.labels[int(row["line"]) - 1][0]})
        return tables

    def random_rows(self, count: int) -> Path:
        rows = self.rows.take(np.random.default_rng(0).permutation(len(self.rows))[:count])
        return write_tsv(self._scratch / "random.tsv", rows)

    def _write(self, name: str, lines: list[str]) -> Path:
        (self._scratch / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
        return self._scratch / name


class Benchmark:
    """Each part is a method, and its docstring is its heading."""

    def __init__(self, given: argparse.Namespace, scratch: Path) -> None:
        self._given, self._scratch = given, scratch

    def _inbox(self, name: str) -> Inbox:
        return Inbox(name, self._given, self._scratch)

    def no_labels(self) -> None:
        """The names alone, beside the name whose embedding is nearest to the text's"""
        embed = FrozenEncoder(MINILM).embed
        for name in ("banking77", "mr"):
            inbox = self._inbox(name)
            likeness = embed(inbox.test.texts) @ embed(list(map(in_words, inbox.labels))).T
            peer = accuracy([inbox.labels[each] for each in likeness.argmax(axis=1)], inbox.test)
            print(f"  {name:10}{inbox.score():.1%}; the nearest name {peer:.1%}", flush=True)

    def chosen(self) -> None:
        """banking77, with the names and the labels that rounds of `review` choose"""
        inbox = self._inbox("banking77")
        print(f"  {ROUNDS * ROUND} labels: {inbox.score(*inbox.reviewed()):.1%}", flush=True)

    def random(self) -> None:
        """banking77, with the names and as many random labels"""
        inbox = self._inbox("banking77")
        print(f"  {inbox.score(inbox.random_rows(ROUNDS * ROUND)):.1%}", flush=True)


def main() -> None:
    parser = make_parser(__doc__, PARTS)
    parser.add_argument("--teacher-texts", type=int, default=20_000)
    parser.add_argument("--threads", type=int, default=2)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run_parts(Benchmark(given, Path(scratch)), given.only or PARTS)


if __name__ == "__main__":
    main()
