"""speed.py's `scale` part: ten times the rows, the words and the input; and sharing the cores."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial

from common import in_turn, peak_memory, run, show, spliced, timed, write_tsv
from workbench import OURS, Workbench

from sentcnn.examples import Examples


def measure_scale(bench: Workbench, rounds: int) -> None:
    more_rows(bench)
    more_words(bench)
    more_input(bench)
    shared_cores(bench, rounds)


def more_rows(bench: Workbench) -> None:
    for rows in (bench.line_count // 10, bench.line_count):
        numbers, texts = zip(*spliced(bench.train.texts, rows), strict=True)
        examples = Examples(list(texts), bench.train.take(numbers).labels)
        data = write_tsv(bench.folder / "many.tsv", examples)
        flags = "--recipe=paper", "--epochs=1", f"--vectors={bench.vectors}"
        seconds, megabytes = peak_memory(
            *OURS, "train", data, *flags, "-o", data.with_suffix(".pt")
        )
        print(f"  train, one epoch of {rows:,} rows: {seconds:.1f} s, {megabytes:,.0f} MB")


def more_words(bench: Workbench) -> None:
    """Ten copies of MR, with the same words or each with its own. Common words stay shared, or a
    batch would have twice the distinct words, which is another cost."""
    common = set(" ".join(bench.train.texts[::1000]).split())
    for copies in ([0] * 10, range(10)):
        texts = [
            " ".join(word if word in common else f"{word}{copy}" for word in text.split())
            for copy in copies
            for text in bench.train.texts
        ]
        data = write_tsv(bench.folder / "many.tsv", Examples(texts, bench.train.labels * 10))
        seconds = bench.epoch(data, "--variant", "rand", "--tokenizer", "whitespace")
        words = len(set(" ".join(texts).split()))
        print(f"  a step with {words:,} words: {1e3 * seconds / (len(texts) / 50):.2f} ms")


def more_input(bench: Workbench) -> None:
    for copies in (1, 10):
        files = [bench.english] * copies
        seconds, megabytes = peak_memory(*OURS, "predict", bench.model("default"), *files)
        print(
            f"  predict, {copies * bench.line_count:,} lines: {seconds:.1f} s, {megabytes:,.0f} MB"
        )


def shared_cores(bench: Workbench, rounds: int) -> None:
    def beside_busy_process(work: Callable[[], float]) -> float:
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            try:
                return work()
            finally:
                busy.kill()

    predict = partial(run, *OURS, "predict", bench.model("default"), bench.english)
    for name, work in (
        ("an epoch", partial(bench.epoch, bench.train_file, "--vectors", bench.vectors)),
        ("predict", partial(timed, predict)),
    ):
        seconds = in_turn(rounds, {"alone": work, "shared": partial(beside_busy_process, work)})
        ratios = seconds["shared"] / seconds["alone"]
        show(f"{name} beside a process that takes a core", ratios, "x as long")
