"""Speed and memory beside fastText, core for core: processor time, with one thread each.

    python benchmarks/speed.py FOLDER FASTTEXT REAL_TEXT.jsonl WORK [--only PART]...

It needs benchmarks/requirements.txt, and fastText 0.9.3, built as docs/benchmarks.md shows.
The texts and models are kept in WORK, so only the first run makes them. For a quick run, pass
--lines 50000 --copies 1 --rounds 1. The part `two_cores` reads the clock, and needs two idle cores.
"""

import argparse
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from pathlib import Path

import numpy as np
from common import in_turn, make_parser, peak_memory, pin_to_two_cores, run_parts, show
from workbench import (
    OURS,
    OURS_WITH_AVX2,
    Command,
    Workbench,
    clock_seconds,
    predict,
    processor_seconds,
)

from sentcnn.core.native import kernels
from sentcnn.core.text.vocabulary import Vocabulary

PARTS = ("documents", "real_lines", "lines", "gzip", "training", "step", "growth", "two_cores")
RECIPES = ("fast", "default")
AVX2 = 1  # as `use_level` numbers it
HAS_MORE_THAN_AVX2 = kernels.use_level(-1) > AVX2
PROGRAMS = {", AVX2": OURS_WITH_AVX2, "": OURS} if HAS_MORE_THAN_AVX2 else {"": OURS}
USUAL_PROGRAM = next(iter(PROGRAMS.values()))


class Benchmark:
    """Each part is a method, and its docstring is its heading."""

    def __init__(self, bench: Workbench, arguments: argparse.Namespace) -> None:
        self.bench, self.rounds = bench, arguments.rounds
        self.copies, self.line_count = arguments.copies, arguments.lines

    def compare(
        self, contenders: dict[str, Command | Callable[[], float]], unit: str = "s"
    ) -> None:
        """Time the contenders in turns. Show their times, and the ratios of the medians."""
        measures = {
            name: partial(processor_seconds, each) if isinstance(each, list) else each
            for name, each in contenders.items()
        }
        times = in_turn(self.rounds, measures)
        first = np.median(next(iter(times.values())))
        for name, values in times.items():
            show(name, values, unit, f"{first / np.median(values):.2f} times as fast")

    def predicting(self, name: str, texts: Path, recipes: tuple[str, ...] = RECIPES) -> None:
        print(f"  {texts.stat().st_size / 1e6:.0f} MB")
        ours = {
            recipe + level: predict(self.bench.model(name, recipe), texts, program=program)
            for recipe in recipes
            for level, program in PROGRAMS.items()
        }
        self.compare({"fastText": self.bench.fasttext(name, texts)} | ours)

    def documents(self) -> None:
        """`predict` on the real documents, with JSON Lines in and out"""
        self.predicting("documents", self.bench.documents(self.copies))

    def real_lines(self) -> None:
        """`predict` on the lines of those documents, with the models of MR"""
        self.predicting("mr", self.bench.real_lines(self.copies))

    def lines(self) -> None:
        """`predict` on lines that are spliced from held-out rows of MR and Subj"""
        self.predicting("mr", self.bench.spliced_lines(self.line_count), (*RECIPES, "best"))

    def gzip(self) -> None:
        """`predict -o` with `fast` on the real documents, plain and with gzip in and out"""
        bench = self.bench
        plain = bench.documents(self.copies)
        packed, model = bench.gzipped(plain), bench.model("documents", "fast")

        def ours(texts: Path) -> float:
            output = bench.empty_output_folder()
            return processor_seconds(predict(model, texts, "-o", output, program=USUAL_PROGRAM))

        peer = {"fastText, gzip": bench.fasttext("documents", packed)}
        self.compare(peer | {"gzip": partial(ours, packed), "plain": partial(ours, plain)})

    def training(self) -> None:
        """`train` on 9,595 rows of MR, with the vectors cached"""
        bench = self.bench
        bench.model("mr", "fast")  # the first run fills the cache
        ours = {
            f"fast{level}": bench.train_sentcnn("mr", "fast", program)
            for level, program in PROGRAMS.items()
        }
        ours["default"] = bench.train_sentcnn("mr", "default", USUAL_PROGRAM)
        self.compare({"fastText": bench.train_fasttext("mr")} | ours)

    def step(self) -> None:
        """A training step on 50 of those rows, at the paper's sizes, in this process"""
        from textbook import engine_step, textbook_step

        rows = self.bench.training_rows("mr")
        _, tokens = Vocabulary.from_texts("folded", rows.texts)
        labels = np.unique(rows.labels, return_inverse=True)[1].ravel()
        ours = {each: partial(engine_step, each, tokens, labels) for each in ("native", "torch")}
        self.compare({"textbook PyTorch": partial(textbook_step, tokens, labels)} | ours, "ms")

    def growth(self) -> None:
        """`predict` with `fast` on more and more of the real documents, one run each"""
        bench = self.bench
        model, documents = bench.model("documents", "fast"), bench.documents(self.copies)
        with bench.real_text.open("rb") as file:
            half = bench.real_text.stat().st_size / 2
            first_half = bench.write("half.jsonl", takewhile(lambda _: file.tell() < half, file))
        for files in ([first_half], [bench.real_text], [documents], [documents] * 4):
            command = predict(model, *files, program=USUAL_PROGRAM)
            size = sum(file.stat().st_size for file in files) / 1e6
            print(f"  {size:,.0f} MB: {processor_seconds(command):.1f} s", flush=True)

    def two_cores(self) -> None:
        """By the clock: `predict` on two threads, against two fastText processes with half each"""
        bench = self.bench
        for name, texts in (
            ("documents", bench.documents(self.copies)),
            ("mr", bench.spliced_lines(self.line_count)),
        ):
            halves = [bench.fasttext(name, half) for half in bench.halves(texts)]
            commands = {
                recipe: predict(bench.model(name, recipe), texts, threads=2, program=USUAL_PROGRAM)
                for recipe in RECIPES
            }
            ours = {recipe: partial(clock_seconds, each) for recipe, each in commands.items()}
            print(f"  {texts.name}:")
            self.compare({"fastText": partial(clock_seconds, *halves)} | ours)
            print(f"  default peaks at {peak_memory(*commands['default'])[1]:,.0f} MB")


def main() -> None:
    parser = make_parser(__doc__, PARTS)
    add = parser.add_argument
    add("fasttext", type=Path, help="the fastText 0.9.3 program")
    add("real_text", type=Path, help='real documents as JSON Lines, each with a "text"')
    add("work", type=Path, help="a folder to keep the texts and the models in")
    add("--rounds", type=int, default=3)
    add("--copies", type=int, default=4, help="how many times over the real documents are read")
    add("--lines", type=int, default=1_000_000, help="how many lines are spliced")
    arguments = parser.parse_args()

    pin_to_two_cores()
    run_parts(Benchmark(Workbench(arguments), arguments), arguments.only or PARTS)


if __name__ == "__main__":
    main()
