"""Measure the word2vec path at its true size, on a generated file of the same format.

    python benchmarks/full_size_vectors.py SCRATCH [--data mr.tsv]

SCRATCH needs 7.5 GB while this runs, and keeps a 3.7 GB cache. A second run reuses that cache and
skips the import. Each step is a process of its own, so its peak memory is its own. Unix only.
"""

import argparse
import gzip
import itertools
import os
import random
import re
import string
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

SIZE = 300
SENTCNN = [sys.executable, "-m", "sentcnn"]
# What training asks of the store: the rows of its own words, and of the commonest other ones.
VECTOR_WORK = """
import sys, time
from sentcnn.resources.derived import TokenIndex
from sentcnn.resources.vectors import open_vectors
from sentcnn.core.text.tokenizers import TOKENIZERS
own = open(sys.argv[1], encoding="utf-8").read().split()
start = time.perf_counter()
vectors = open_vectors("word2vec")
opened = time.perf_counter()
index = TokenIndex(vectors, "unicode", TOKENIZERS["unicode"])
rows = index.find(own)
count = len(vectors.take(rows[rows >= 0]))
count += len(vectors.take(index.commonest(100_000, without=set(own))[1]))
end = time.perf_counter()
print(f"opened and checked in {opened - start:.3f} s; read {count:,} rows in {end - opened:.2f} s")
"""
TEXT_ROWS = 100_000


def invented_word(row):
    """Half are lower-case words; the rest are Capitalised, UPPER or Joined_Phrases."""
    number, word = row + 26**4, ""
    while number:
        number, letter = divmod(number, 26)
        word += string.ascii_lowercase[letter]
    if row % 2 == 0:
        return word
    return {1: word.title(), 3: word.upper()}.get(row % 8, f"{word}_{word[::-1]}".title())


def generate(path, rows, real_words):
    """The data's own words are strewn over the whole file: the worst case for reading them."""
    rng = random.Random(0)
    placed = dict(zip(rng.sample(range(rows), len(real_words)), real_words, strict=True))
    pool = np.random.default_rng(0).normal(0, 0.15, (4099, SIZE)).astype("<f4")
    vectors = itertools.cycle([vector.tobytes() for vector in pool])
    # Level 0 is valid gzip and takes seconds to write where real compression takes minutes.
    with gzip.open(path, "wb", compresslevel=0) as file:
        file.write(f"{rows} {SIZE}\n".encode())
        for first in range(0, rows, 10_000):
            block = range(first, min(first + 10_000, rows))
            words = (placed.get(row) or invented_word(row) for row in block)
            file.write(b"".join(word.encode() + b" " + next(vectors) for word in words))


def generate_text(path):
    """A .vec file with four decimals, as fastText's are."""
    pool = np.random.default_rng(0).normal(0, 0.15, (499, SIZE))
    lines = itertools.cycle([" ".join(f"{value:.4f}" for value in row) for row in pool])
    with path.open("w") as file:
        file.write(f"{TEXT_ROWS} {SIZE}\n")
        file.writelines(f"{invented_word(row)} {next(lines)} \n" for row in range(TEXT_ROWS))


def measure(name, command):
    start = time.perf_counter()
    process = subprocess.Popen(command)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{name} failed")
    peak_gb = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    print(
        f"{name}: {time.perf_counter() - start:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s "
        f"of CPU, peak memory {peak_gb:.2f} GB",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scratch", type=Path, help="a folder, used as SENTCNN_CACHE")
    parser.add_argument("--data", type=Path, help="a labelled file to train on for one epoch")
    parser.add_argument("--rows", type=int, default=3_000_000)
    options = parser.parse_args()
    scratch, rows = options.scratch, options.rows
    scratch.mkdir(parents=True, exist_ok=True)
    os.environ["SENTCNN_CACHE"] = str(scratch)

    if not (scratch / "vectors" / "word2vec").exists():
        text = options.data.read_text(encoding="utf-8") if options.data else ""
        archive = scratch / "generated.bin.gz"
        try:
            generate(archive, rows, sorted(set(re.findall(r"\w+", text.lower()))))
            measure("import", [*SENTCNN, "fetch", "word2vec", "--from", archive])
        finally:
            archive.unlink(missing_ok=True)

    text_file = scratch / "generated.vec"
    try:
        generate_text(text_file)
        command = [*SENTCNN, "fetch", "fasttext", "--force", "--from", text_file]
        measure(f"import of {TEXT_ROWS:,} rows of text", command)
    finally:
        text_file.unlink(missing_ok=True)

    # 20,000 tokens from all over the file: some need another letter case, some are absent.
    tokens = scratch / "tokens.txt"
    chosen = random.Random(1).choices(range(rows), k=20_000)
    tokens.write_text(" ".join(invented_word(row).lower() for row in chosen))
    for name in ("vector work", "vector work again"):  # the first lists the common words
        measure(name, [sys.executable, "-c", VECTOR_WORK, tokens])
    if options.data:
        train = ["train", options.data, "--epochs", "1", "-o", scratch / "model.pt"]
        measure("train", [*SENTCNN, *train])


if __name__ == "__main__":
    main()
