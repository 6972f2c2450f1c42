"""What the benchmarks share: data, timing and printing."""

import argparse
import os
import random
import re
import statistics
import string
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sentcnn.examples import DataSet, Examples
from sentcnn.files.layout import Layout
from sentcnn.jobs.bench.trial import outer_folds
from sentcnn.jobs.data import read_splits
from sentcnn.jobs.fetch import fetch
from sentcnn.resources.catalogue import DATASETS
from sentcnn.system.listener import QUIET

SENTCNN = [str(Path(sys.executable).with_name("sentcnn"))]
THREADS = 2
DRAWS = 3
LAYOUTS = {
    "goemotions": Layout(label_separator=","),
    "emobank": Layout(label_columns=("valence",), scores=True),
    "essays": Layout(label_columns=("metadata.score",), scores=True),
}


def make_parser(description: str | None, parts: Sequence[str] = ()) -> argparse.ArgumentParser:
    """The arguments that the scripts share."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="the data sets that docs/benchmarks.md lists")
    parser.add_argument("--vectors", default="word2vec", help="a fetched name or a file")
    if parts:
        parser.add_argument("--only", action="append", choices=parts)
    return parser


def load(name: str, folder: Path) -> DataSet:
    """The data set of this name in `folder`, or else the paper's, which is fetched."""
    start = f"{name}_" if "/" in name else f"{name}/"  # HINT3 has two sets in one folder
    train, dev, test = (
        next(map(str, folder.glob(f"{start}{part}.*")), None) for part in ("train", "dev", "test")
    )
    if train is None:
        assert name in DATASETS, f"{folder} has no {start}train file"
        fetch(train := name)
    return read_splits([train], dev, test, LAYOUTS.get(name, Layout()), (), QUIET)


def splits(data: DataSet) -> list[tuple[Examples, Examples]]:
    """The training and test rows that `sentcnn bench` uses."""
    return [(each.train, each.test) for each in ([data] if data.test else by_row(data, 10))]


def by_row(data: DataSet, folds: int) -> list[DataSet]:
    """Folds as the paper makes them, with no regard to copies."""
    return outer_folds("mr", data, folds, 0)


def draws(
    data: DataSet, rows: int | None = None, count: int = DRAWS
) -> list[tuple[Examples, Examples]]:
    """The first `count` folds, or a fixed split that often, with a random sample of `rows` each."""
    pairs = (splits(data) * count)[:count]
    return [
        (train.take(np.random.default_rng(seed).permutation(len(train))[:rows]), test)
        for seed, (train, test) in enumerate(pairs)
    ]


def scores_of(rows: Examples) -> np.ndarray:
    return np.array([float(label) for (label,) in rows.labels])


def in_lines(rows: Examples) -> Examples:
    """The rows without line breaks, for a file with a text on each line."""
    return Examples([" ".join(text.split()) for text in rows.texts], rows.labels)


def with_typos(text: str, count: int, rng: random.Random) -> str:
    """A letter is dropped, changed, added or swapped in `count` words of four or more letters."""
    words = list(re.finditer(r"\b[A-Za-z]{4,}\b", text))
    chosen = rng.sample(words, min(count, len(words)))
    for word in sorted(chosen, key=re.Match.start, reverse=True):
        at, letter = rng.randrange(word.start(), word.end() - 1), rng.choice(string.ascii_lowercase)
        first, second = text[at : at + 2]
        edit = rng.choice([second, letter + second, letter + first + second, second + first])
        text = text[:at] + edit + text[at + 2 :]
    return text


def word_source(name: str, vectors: str) -> dict[str, str]:
    """The arguments of `sentcnn.train` for a data set's words: English vectors do not suit nsmc."""
    return {"variant": "rand"} if name == "nsmc" else {"vectors": vectors}


def write_tsv(path: Path, examples: Examples) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.write("label\ttext\n")
        file.writelines(
            f"{row[0]}\t{text}\n" for text, row in zip(examples.texts, examples.labels, strict=True)
        )
    return path


def spliced(texts: Sequence[str], count: int) -> Iterator[tuple[int, str]]:
    """Different lines, each half of one text (given by number) and half of another."""
    words = [text.split() for text in texts]
    firsts = {
        " ".join(row[: len(row) // 2]): number for number, row in enumerate(words) if len(row) > 1
    }
    seconds = list(dict.fromkeys(" ".join(row[len(row) // 2 :]) for row in words))
    starts = list(firsts)
    for pair in (
        np.random.default_rng(0).choice(len(starts) * len(seconds), count, replace=False).tolist()
    ):
        first, second = divmod(pair, len(seconds))
        yield firsts[starts[first]], f"{starts[first]} {seconds[second]}"


def timed(work: Callable[[], Any]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def run(*command: Any, output: Any = subprocess.DEVNULL, input: bytes | None = None) -> bytes:
    arguments = list(map(str, command))
    done = subprocess.run(arguments, input=input, stdout=output, stderr=subprocess.PIPE)
    if done.returncode:
        sys.exit(f"{' '.join(arguments)} failed:\n{done.stderr.decode()}")
    return done.stdout


def peak_memory(*command: Any) -> tuple[float, float]:
    """A command's seconds, and its peak resident megabytes (on Linux)."""
    # A child's peak starts at its parent's size, so a small process has to be that parent.
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=-3);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    began = time.perf_counter()
    kilobytes = int(run(sys.executable, "-c", script, *command, output=subprocess.PIPE))
    return time.perf_counter() - began, kilobytes * 1024 / 1e6


def in_turn(repeats: int, contenders: dict[str, Callable[[], float]]) -> dict[str, np.ndarray]:
    """Each contender's figures, taken in turns so that a slow minute falls on all of them."""
    rounds = [[measure() for measure in contenders.values()] for _ in range(repeats)]
    return dict(zip(contenders, np.transpose(rounds), strict=True))


def show(name: str, values: Any, unit: str, note: str = "") -> None:
    """The median, then the least and the most."""
    median, least, most = (
        f"{f(values):,.{0 if min(values) >= 100 else 2}f}" for f in (statistics.median, min, max)
    )
    print(f"  {name:48}{median:>9} {unit:9}({least} to {most})  {note}".rstrip(), flush=True)


def run_parts(benchmark: object, names: Sequence[str]) -> None:
    """Call these methods of `benchmark`, each under its docstring as a heading."""
    for name in names:
        part = getattr(benchmark, name)
        print(part.__doc__, flush=True)
        part()


def pin_to_two_cores() -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])
