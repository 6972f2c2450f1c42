"""Every speed and memory figure, each beside its peer in the same run, on two cores.

    python benchmarks/speed.py VECTORS [--data FOLDER] [--released PATH] [--only PART]...

It needs the `fasttext` program, benchmarks/requirements.txt and an otherwise idle machine.
"""

import argparse
import json
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from common import in_turn, peak_memory, pin_to_two_cores, show, timed
from workbench import OURS, OURS_WITH_AVX2, Workbench, fasttext_predict, predict, released_command

import sentcnn
from sentcnn.text.vocabulary import Vocabulary

USUAL_PARTS = ("training", "step", "prediction", "other_text", "start", "memory")
SLOW_PARTS = ("peers", "latency", "scale")


class Benchmark:
    """Each part is a method, and its docstring is its heading."""

    def __init__(self, bench: Workbench, arguments: argparse.Namespace) -> None:
        self.bench, self.rounds, self.taught = bench, arguments.rounds, arguments.taught
        self.released = released_command(arguments.released) if arguments.released else None
        self.has_nsmc = arguments.data is not None
        self.speeds: dict[str, float] = {}  # lines a second, for the chart

    def compare(
        self,
        contenders: dict[str, Callable[[], float]],
        pairs: dict[str, str],
        rounds: int | None = None,
    ) -> dict[str, np.ndarray]:
        """Time the contenders in turns. Show their seconds, and a ratio for each of `pairs`."""
        seconds = in_turn(rounds or self.rounds, contenders)
        for name, values in seconds.items():
            show(name, values, "s")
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
        self.compare(contenders, {"fast": "fastText", "default": "the release"})
        for name in ("fast", "default"):
            print(f"  the file of {name}: {bench.model(name).stat().st_size / 1e6:.1f} MB")

    def step(self) -> None:
        """The steps of one `default` epoch on those rows, at the paper's sizes"""
        from textbook import textbook_epoch

        bench = self.bench
        _, tokens = Vocabulary.from_texts("folded", bench.train.texts)
        targets = np.unique(bench.train.labels, return_inverse=True)[1].ravel()
        epoch = partial(bench.epoch, bench.train_file, "--vectors", bench.vectors)
        ours = {
            "native engine": epoch,
            "native engine, AVX2": partial(epoch, command=OURS_WITH_AVX2),
            "torch engine": partial(epoch, "--engine", "torch"),
        }
        textbook = {"textbook PyTorch": partial(textbook_epoch, tokens, targets)}
        self.compare(textbook | ours, dict.fromkeys(ours, "textbook PyTorch"))

    def prediction(self) -> None:
        """`predict` on English lines from held-out rows, whole process"""
        bench, lines = self.bench, self.bench.english
        models = {name: bench.model(name) for name in ("fast", "default", "best", "no vectors")}
        if self.taught:
            models["taught"] = self.taught
        ours = {name: partial(predict, model, lines) for name, model in models.items()}
        ours["fast, AVX2"] = partial(ours["fast"], command=OURS_WITH_AVX2)
        ours["fast, one thread"] = partial(ours["fast"], "--threads", 1)
        ours["fast, jsonl"] = partial(ours["fast"], "--format", "jsonl")
        peer = {"fastText": partial(fasttext_predict, bench.fasttext_model("mr"), lines)}
        seconds = self.compare(peer | ours, dict.fromkeys(ours, "fastText"))
        for name in ("fastText", *models):
            self.speeds[name] = bench.line_count / np.median(seconds[name])

    def other_text(self) -> None:
        """`predict` with `default` on lines with a typo, an identifier and a URL, and on nsmc
        without its spaces, which fastText gets already split into characters"""
        bench = self.bench
        contenders = {
            "fastText, noisy": partial(fasttext_predict, bench.fasttext_model("mr"), bench.noisy),
            "noisy": partial(predict, bench.model("default"), bench.noisy),
        }
        if self.has_nsmc:
            peer_model = bench.fasttext_model("nsmc")
            contenders["fastText, split"] = partial(fasttext_predict, peer_model, bench.characters)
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
        """The rest of the chart, one run each. The slow peers predict a sample, in this process"""
        from peers import FrozenEncoder, TfidfSvm

        bench = self.bench
        training = bench.train_sentcnn("paper")
        speed = bench.line_count / predict(bench.model("paper"), bench.english)
        results = {"paper": (training, speed)}
        for name, peer, count in (
            ("TF-IDF + SVM", TfidfSvm(), 20_000),
            ("frozen e5", FrozenEncoder("intfloat/e5-small-v2"), 2000),
        ):
            training = timed(partial(peer.fit, bench.train))
            sample = list(bench.read(bench.english, count))
            results[name] = training, len(sample) / timed(partial(peer.predict, sample))
        for name, (training, speed) in results.items():
            print(f"  {name:30} trains in {training:5.1f} s, and predicts {speed:9,.0f} lines/s")
            self.speeds[name] = speed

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
    add("--data", type=Path, help="the folder that holds nsmc/train.tsv and nsmc/test.tsv")
    add("--released", type=Path, help="an earlier release: its built source folder, or its Python")
    add("--taught", type=Path, help="a model of MR that was trained with --teacher")
    add("--only", action="append", choices=USUAL_PARTS + SLOW_PARTS, help="default: the first six")
    add("--rounds", type=int, default=3)
    add("--lines", type=int, default=1_000_000)
    add("--speeds", type=Path, help="a JSON file to add lines a second to, for chart.py")
    arguments = parser.parse_args()

    pin_to_two_cores()
    with tempfile.TemporaryDirectory() as folder:
        bench = Workbench(arguments.vectors, arguments.data, Path(folder), arguments.lines)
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
