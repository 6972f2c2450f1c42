"""Speed and memory beside the peers, core for core: processor time, with one thread each.

    python benchmarks/speed.py VECTORS FASTTEXT DATA WORK [--only PART]...

It needs benchmarks/requirements.txt, and fastText 0.9.3, built as docs/benchmarks.md shows.
The texts and models are kept in WORK, so only the first run makes them. For a quick run, pass
--lines 50000 --rounds 1. The parts `two_cores`, `latency` and `scale` read the clock, and need two
idle cores.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from common import in_turn, peak_memory, pin_to_two_cores, run, show, timed
from workbench import (
    ONE_THREAD,
    OURS_WITH_AVX2,
    Command,
    Workbench,
    clock_seconds,
    predict,
    processor_seconds,
    read_and_split,
    released_command,
)

import sentcnn
from sentcnn.core.native import kernels
from sentcnn.core.text.vocabulary import Vocabulary

HERE = Path(__file__).parent
USUAL_PARTS = (
    *("lines", "unspaced", "documents", "parquet", "training"),
    *("two_cores", "stages", "model2vec", "start", "memory"),
)
OTHER_PARTS = ("other_text", "default_training", "step", "peers", "latency", "scale")
AVX2 = 1  # as `use_level` numbers it


class Benchmark:
    """Each part is a method, and its docstring is its heading."""

    def __init__(self, bench: Workbench, arguments: argparse.Namespace) -> None:
        self.bench, self.rounds = bench, arguments.rounds
        self.released = released_command(arguments.released) if arguments.released else None
        self.model2vec_python = arguments.model2vec_python
        self.speeds: dict[str, float] = {}  # lines per processor second, for the chart

    def compare(
        self,
        contenders: dict[str, Command | Callable[[], float]],
        rounds: int | None = None,
        unit: str = "s",
    ) -> dict[str, np.ndarray]:
        """Time the contenders in turns. Show their times, and how they compare with the first."""
        measures = {
            name: partial(processor_seconds, each) if isinstance(each, list) else each
            for name, each in contenders.items()
        }
        seconds = in_turn(rounds or self.rounds, measures)
        for name, values in seconds.items():
            show(name, values, unit)
        peer, *others = seconds
        for name in others:
            show(f"{name} against {peer}", seconds[peer] / seconds[name], "x")
        return seconds

    def ours(self, texts: Path, *names: str) -> dict[str, Command]:
        """`predict` with each model, and with two of them on AVX2 if the processor has more."""
        commands = {name: predict(self.bench.model(name), texts) for name in names}
        if kernels.use_level(-1) <= AVX2:
            print("  (this processor has nothing above AVX2, so no row is held to it)")
            return commands
        return commands | {
            f"{name}, AVX2": predict(self.bench.model(name), texts, program=OURS_WITH_AVX2)
            for name in names[:2]
        }

    def lines(self) -> None:
        """`predict` on English lines from held-out rows, whole process"""
        bench, lines = self.bench, self.bench.english
        names = "fast", "default", "best", "taught", "no vectors"
        seconds = self.compare(
            {"fastText": bench.fasttext(lines)}
            | self.ours(lines, *names)
            | {"reading and splitting": read_and_split(lines)}
        )
        for name in ("fastText", *names):
            self.speeds[name] = bench.line_count / np.median(seconds[name])

    def unspaced(self) -> None:
        """`fast` on nsmc without its spaces, which fastText gets already split into characters"""
        bench = self.bench
        peer = {"fastText": bench.fasttext(bench.characters, "nsmc")}
        self.compare(peer | self.ours(bench.unspaced, "nsmc"))

    def documents(self) -> None:
        """`predict` on documents, with JSON Lines in and out, whole process"""
        bench, documents = self.bench, self.bench.json_lines
        print(f"  {documents.stat().st_size / 1e6:.0f} MB")
        self.compare(
            {"fastText": bench.fasttext(documents)}
            | self.ours(documents, "fast", "default")
            | {"reading and splitting": read_and_split(documents)}
        )

    def parquet(self) -> None:
        """`predict` on the same documents, with Parquet in and out, whole process"""
        bench = self.bench

        def fast() -> float:
            output = bench.empty_output_folder()
            return processor_seconds(predict(bench.model("fast"), bench.parquet, "-o", output))

        self.compare({"fastText": bench.fasttext(bench.parquet), "fast": fast})

    def training(self, recipe: str = "fast") -> None:
        """`train --recipe fast` on 9,595 rows of MR, whole process, with the vectors cached"""
        bench = self.bench
        size = bench.model(recipe).stat().st_size  # the first run fills the cache
        ours = bench.train_sentcnn(recipe, bench.folder / "timed.pt")
        self.compare({"fastText": bench.train_fasttext("mr"), recipe: ours})
        print(f"  the file of {recipe}: {size / 1e6:.1f} MB")

    def two_cores(self) -> None:
        """By the clock: `predict` on two threads, against two fastText processes with half each"""
        bench = self.bench
        for texts in (bench.english, bench.json_lines):
            print(f"  {texts.name}:")
            peer = partial(clock_seconds, *map(bench.fasttext, bench.halves(texts)))
            ours = {
                name: partial(clock_seconds, predict(bench.model(name), texts, threads=2))
                for name in ("fast", "default")
            }
            self.compare({"fastText": peer} | ours)

    def stages(self) -> None:
        """Where the processor time of `predict` goes, one run each"""
        bench = self.bench
        for name, texts in (
            *((name, bench.english) for name in ("fast", "default", "best")),
            *((name, bench.json_lines) for name in ("fast", "default")),
            ("nsmc", bench.unspaced),
        ):
            command = predict(
                bench.model(name), texts, program=[sys.executable, HERE / "stages.py"]
            )
            done = subprocess.run(
                [*ONE_THREAD, *command],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                check=True,
            )
            print(f"  {name} on {texts.name}: {done.stderr.decode().splitlines()[-1]}", flush=True)

    def model2vec(self) -> None:
        """model2vec's classifier: one run on a tenth of the texts, times ten. It leaves out
        starting, reading and writing"""
        bench = self.bench
        lines = list(bench.read(bench.english))
        documents = [json.loads(line)["text"] for line in bench.read(bench.json_lines)]
        for name, texts in (("lines", lines), ("documents", documents)):
            sample = bench.write(f"a-tenth-of-the-{name}.json", map(json.dumps, [texts[::10]]))
            script = self.model2vec_python, HERE / "static_embeddings.py"
            files = bench.folder / "model2vec", bench.train_file, sample
            seconds = float(run(*ONE_THREAD, *script, *files, output=subprocess.PIPE).split()[-1])
            print(f"  {name}: {10 * seconds:.1f} s", flush=True)
            if name == "lines":
                self.speeds["model2vec"] = bench.line_count / (10 * seconds)

    def start(self) -> None:
        """`predict` on one line, from start to exit"""
        bench = self.bench
        line = bench.write("one.txt", ["it's a fine film."])
        for name in ("fast", "default"):
            contenders = {}
            if self.released:
                if not (model := bench.folder / f"{name}-released.pt").exists():
                    run(*bench.train_sentcnn(name, model, self.released))
                contenders["the release"] = predict(model, line, program=self.released)
            self.compare(contenders | {name: predict(bench.model(name), line)}, 3 * self.rounds)

    def memory(self) -> None:
        """The peak memory of `predict` on two threads, one run each"""
        bench = self.bench
        words = np.array(sentcnn.load(bench.model("best"))._model.vocabulary.words, object)
        drawn = np.random.default_rng(0).choice(words, (30_000, 20))
        every_word = bench.write("every-word.txt", map(" ".join, drawn))
        for name, texts, *flags in (
            ("fast", bench.english),
            ("default", bench.english),
            ("default", bench.json_lines),
            ("default", bench.parquet, "-o", bench.empty_output_folder()),
            ("best", every_word),  # fills the table of projections again and again
        ):
            _, megabytes = peak_memory(*predict(bench.model(name), texts, *flags, threads=2))
            print(f"  {name} on {texts.name}: {megabytes:,.0f} MB")

    def other_text(self) -> None:
        """`default` on lines that each have a typo, an identifier and a URL; then `fast` with the
        77 classes of banking77 on the English lines"""
        bench = self.bench
        self.compare({"fastText": bench.fasttext(bench.noisy)} | self.ours(bench.noisy, "default"))
        peer = {"fastText": bench.fasttext(bench.english, "banking77")}
        self.compare(peer | self.ours(bench.english, "banking77"))

    def default_training(self) -> None:
        """`train` with the default recipe, on the same terms as `fast`"""
        self.training("default")

    def step(self) -> None:
        """A training step on 50 of those rows, at the paper's sizes, in this process"""
        from textbook import engine_step, textbook_step

        bench = self.bench
        _, tokens = Vocabulary.from_texts("folded", bench.train.texts)
        labels = np.unique(bench.train.labels, return_inverse=True)[1].ravel()

        def with_avx2() -> float:
            assert kernels.use_level(AVX2) == AVX2, "this processor has no AVX2"
            milliseconds = engine_step("native", tokens, labels)
            kernels.use_level(-1)
            return milliseconds

        ours = {
            "native engine": partial(engine_step, "native", tokens, labels),
            "native engine, AVX2": with_avx2,
            "torch engine": partial(engine_step, "torch", tokens, labels),
        }
        textbook = {"textbook PyTorch": partial(textbook_step, tokens, labels)}
        self.compare(textbook | ours, unit="ms")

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
    add("data", type=Path, help="the folder of banking77, emobank, essays, goemotions and nsmc")
    add("work", type=Path, help="a folder to keep the texts and the models in")
    add("--released", type=Path, help="an earlier release: its built source folder, or its Python")
    add("--model2vec-python", default=sys.executable, help="one with model2vec[distill,train]")
    add("--only", action="append", choices=USUAL_PARTS + OTHER_PARTS, help="default: the first ten")
    add("--rounds", type=int, default=3)
    add("--lines", type=int, default=1_000_000, help="the documents have 200 bytes for each")
    add("--speeds", type=Path, help="a JSON file to add lines a second to, for chart.py")
    arguments = parser.parse_args()

    pin_to_two_cores()
    bench = Workbench(
        arguments.vectors, arguments.fasttext, arguments.data, arguments.work, arguments.lines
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
