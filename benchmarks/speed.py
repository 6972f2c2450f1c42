"""Speed and memory beside the peers, core for core: processor time, with one thread each.

    python benchmarks/speed.py VECTORS FASTTEXT [--data FOLDER] [--released PATH] [--only PART]...

It needs benchmarks/requirements.txt, and fastText 0.9.3, which docs/speed.md shows how to build.
The parts `latency` and `scale` differ: they read the clock, and need two idle cores.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from common import in_turn, peak_memory, pin_to_two_cores, show, timed
from workbench import OURS, OURS_WITH_AVX2, Workbench, predict, released_command

import sentcnn
from sentcnn.text.vocabulary import Vocabulary

USUAL_PARTS = ("training", "step", "lines", "documents", "other_text", "start", "memory")
SLOW_PARTS = ("peers", "latency", "scale")


class Benchmark:
    """Each part is a method, and its docstring is its heading."""

    def __init__(self, bench: Workbench, arguments: argparse.Namespace) -> None:
        self.bench, self.rounds, self.taught = bench, arguments.rounds, arguments.taught
        self.released = released_command(arguments.released) if arguments.released else None
        self.has_nsmc = arguments.data is not None
        self.speeds: dict[str, float] = {}  # lines per processor second, for the chart

    def compare(
        self,
        contenders: dict[str, Callable[[], float]],
        pairs: dict[str, str],
        rounds: int | None = None,
        unit: str = "s",
    ) -> dict[str, np.ndarray]:
        """Time the contenders in turns. Show their times, and a ratio for each of `pairs`."""
        seconds = in_turn(rounds or self.rounds, contenders)
        for name, values in seconds.items():
            show(name, values, unit)
        for ours, peer in pairs.items():
            if ours in seconds and peer in seconds:
                show(f"{ours} against {peer}", seconds[peer] / seconds[ours], "x")
        return seconds

    def training(self) -> None:
        """`train` on 9,595 rows of MR, whole process, with the vectors cached"""
        bench = self.bench
        bench.train_sentcnn("fast")  # the first run fills the cache
        contenders = {
            "fastText": partial(bench.train_fasttext, bench.fasttext_file),
            "fast": partial(bench.train_sentcnn, "fast"),
            "default": partial(bench.train_sentcnn, "default"),
        }
        if self.released:
            contenders["the release"] = partial(bench.train_sentcnn, "default", self.released)
        self.compare(contenders, {"fast": "fastText", "default": "fastText"})
        for name in ("fast", "default"):
            print(f"  the file of {name}: {bench.model(name).stat().st_size / 1e6:.1f} MB")

    def step(self) -> None:
        """A training step on 50 of those rows, at the paper's sizes, in this process"""
        from textbook import engine_step, textbook_step

        from sentcnn.native import kernels

        bench = self.bench
        _, tokens = Vocabulary.from_texts("folded", bench.train.texts)
        labels = np.unique(bench.train.labels, return_inverse=True)[1].ravel()

        def with_avx2() -> float:
            assert kernels.use_level(1) == 1, "this processor has no AVX2"
            milliseconds = engine_step("native", tokens, labels)
            kernels.use_level(-1)
            return milliseconds

        ours = {
            "native engine": partial(engine_step, "native", tokens, labels),
            "native engine, AVX2": with_avx2,
            "torch engine": partial(engine_step, "torch", tokens, labels),
        }
        textbook = {"textbook PyTorch": partial(textbook_step, tokens, labels)}
        self.compare(textbook | ours, dict.fromkeys(ours, "textbook PyTorch"), unit="ms")

    def lines(self) -> None:
        """`predict` on English lines from held-out rows, whole process"""
        bench, lines = self.bench, self.bench.english
        models = {name: bench.model(name) for name in ("fast", "default", "best", "no vectors")}
        if self.taught:
            models["taught"] = self.taught
        ours = {name: partial(predict, model, lines) for name, model in models.items()}
        ours["fast, AVX2"] = partial(ours["fast"], command=OURS_WITH_AVX2)
        ours["fast, jsonl"] = partial(ours["fast"], "--format", "jsonl")
        peer = {"fastText": partial(bench.fasttext_on_lines, bench.fasttext_model("mr"), lines)}
        seconds = self.compare(peer | ours, dict.fromkeys(ours, "fastText"))
        for name in ("fastText", *models):
            self.speeds[name] = bench.line_count / np.median(seconds[name])

    def documents(self) -> None:
        """`predict` on documents, with JSON Lines in and out, whole process"""
        bench, flags = self.bench, ("--text-column=text", "--format=jsonl")
        for name, apostrophe in (("in ASCII", "'"), ("with curly apostrophes", "\u2019")):
            documents = bench.documents(apostrophe)
            ours = {
                recipe: partial(predict, bench.model(recipe), documents, *flags)
                for recipe in ("fast", "default")
            }
            peer = partial(bench.fasttext_on_documents, bench.fasttext_model("mr"), documents)
            print(f"  {documents.stat().st_size / 1e6:.0f} MB {name}:")
            self.compare({"fastText": peer} | ours, dict.fromkeys(ours, "fastText"))

    def other_text(self) -> None:
        """`predict` with `default` on lines with a typo, an identifier and a URL, and on nsmc
        without its spaces, which fastText gets already split into characters"""
        bench = self.bench
        contenders = {
            "fastText, noisy": partial(
                bench.fasttext_on_lines, bench.fasttext_model("mr"), bench.noisy
            ),
            "noisy": partial(predict, bench.model("default"), bench.noisy),
        }
        if self.has_nsmc:
            peer_model = bench.fasttext_model("nsmc")
            contenders["fastText, split"] = partial(
                bench.fasttext_on_lines, peer_model, bench.characters
            )
            contenders["unspaced"] = partial(predict, bench.model("nsmc"), bench.unspaced)
        self.compare(contenders, {"noisy": "fastText, noisy", "unspaced": "fastText, split"})

    def start(self) -> None:
        """`predict` on one line, from start to exit"""
        bench = self.bench
        line = bench.write("one.txt", ["it's a fine film."])
        contenders = {
            name: partial(predict, bench.model(name), line) for name in ("fast", "default")
        }
        if self.released:
            if not (model := bench.folder / "default-other.pt").exists():
                bench.train_sentcnn("default", self.released)
            contenders["the release"] = partial(predict, model, line, command=self.released)
        self.compare(contenders, {"default": "the release"}, rounds=5 * self.rounds)

    def memory(self) -> None:
        """The peak memory of `predict`, one run each"""
        bench = self.bench
        words = np.array(sentcnn.load(bench.model("best"))._model.vocabulary.words, object)
        drawn = np.random.default_rng(0).choice(words, (30_000, 20))
        every_word = bench.write("every-word.txt", map(" ".join, drawn))
        for name, lines in (
            ("fast", bench.english),
            ("default", bench.english),
            ("default", bench.noisy),
            ("best", every_word),  # fills the table of projections again and again
        ):
            _, megabytes = peak_memory(*OURS, "predict", bench.model(name), lines)
            print(f"  {name} on {lines.name}: {megabytes:,.0f} MB")

    def peers(self) -> None:
        """The slow peers of the chart, one run each on a sample of the lines, in this process"""
        import torch
        from peers import FrozenEncoder, TfidfSvm

        torch.set_num_threads(1)
        bench = self.bench
        few_rows = bench.train.take(np.arange(0, len(bench.train), 100))  # enough for a head
        for name, peer, count in (
            ("TF-IDF + SVM", TfidfSvm().fit(bench.train), 20_000),
            ("frozen e5", FrozenEncoder("intfloat/e5-small-v2").fit(few_rows), 500),
        ):
            sample = list(bench.read(bench.english, count))
            began = time.process_time()
            peer.predict(sample)
            self.speeds[name] = len(sample) / (time.process_time() - began)
            print(f"  {name:30} {self.speeds[name]:9,.0f} lines a second")

    def latency(self) -> None:
        """The `default` network in a warm process, beside runtimes that are given ids"""
        from in_process import compare_runtimes

        compare_runtimes(self.bench, self.rounds)

    def scale(self) -> None:
        """Ten times the rows, the words and the input; and sharing the cores"""
        from scale import measure_scale

        measure_scale(self.bench, self.rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("vectors", help="300-dimensional word vectors: a fetched name or a file")
    add("fasttext", type=Path, help="the fastText 0.9.3 program")
    add("--data", type=Path, help="the folder that holds nsmc/train.tsv and nsmc/test.tsv")
    add("--released", type=Path, help="an earlier release: its built source folder, or its Python")
    add("--taught", type=Path, help="a model of MR that was trained with --teacher")
    add(
        "--only", action="append", choices=USUAL_PARTS + SLOW_PARTS, help="default: the first seven"
    )
    add("--rounds", type=int, default=3)
    add("--lines", type=int, default=1_000_000)
    add("--speeds", type=Path, help="a JSON file to add lines a second to, for chart.py")
    arguments = parser.parse_args()

    pin_to_two_cores()
    with tempfile.TemporaryDirectory() as folder:
        bench = Workbench(
            arguments.vectors, arguments.fasttext, arguments.data, Path(folder), arguments.lines
        )
        benchmark = Benchmark(bench, arguments)
        if arguments.speeds and arguments.speeds.exists():
            benchmark.speeds = json.loads(arguments.speeds.read_text())
        for name in arguments.only or USUAL_PARTS:
            part = getattr(benchmark, name)
            print(" ".join(part.__doc__.split()), flush=True)
            print(f"  (this part took {timed(part):.0f} s)", flush=True)
            if arguments.speeds:
                arguments.speeds.write_text(json.dumps(benchmark.speeds, indent=2))


if __name__ == "__main__":
    main()
