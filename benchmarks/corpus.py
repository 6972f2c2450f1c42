"""`predict -o` on a corpus: its memory, its gain from a second core, and its time by size.

python benchmarks/corpus.py DATA_FOLDER [--model MODEL] [--gigabytes 2] [--tiny-shards 10000]

It needs three times the corpus in free disk space, and two idle cores. For a quick run, pass
--gigabytes 0.1 --tiny-shards 500.
"""

import argparse
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path

import pyarrow.json
import pyarrow.parquet
from common import SENTCNN, load, peak_memory, pin_to_two_cores, run, write_tsv
from documents import all_sentences, documents

SHARDS = 16
DISTINCT_BYTES = 100_000_000  # then the documents come again. sentcnn remembers only words.
LONG_DOCUMENTS_BYTES = 100_000_000
TINY_ROWS = 5


def write_rows(path: Path, rows: Iterator[bytes], size: float) -> Path:
    """Rows of JSON, until the file has `size` bytes."""
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        while file.tell() < size:
            file.write(next(rows))
    return path


def joined(rows: Iterable[bytes], size: int) -> Iterator[bytes]:
    """Rows whose texts have just under `size` bytes."""
    texts, total = [], 0
    for row in rows:
        text = json.loads(row)["text"]
        if (total := total + len(text.encode()) + 1) > size:
            yield as_line({"text": " ".join(texts)})
            texts, total = [], len(text.encode()) + 1
        texts.append(text)


def as_line(row: dict[str, object]) -> bytes:
    return json.dumps(row, ensure_ascii=False).encode() + b"\n"


class Benchmark:
    def __init__(self, folder: Path, model: Path) -> None:
        self.output, self.model = folder / "output", model
        self.megabytes: list[float] = []

    def predict(self, name: str, inputs: list[Path], cores: int, again: bool = False) -> float:
        """Print and return the seconds of a whole run. With `again`, the last output stays."""
        if not again:
            shutil.rmtree(self.output, ignore_errors=True)
        os.sync()  # or this run would wait for the writing of the last
        flags = "-o", self.output, "--threads", cores
        seconds, megabytes = peak_memory(*SENTCNN, "predict", self.model, *inputs, *flags)
        self.megabytes.append(megabytes)
        where = f"{cores} core{'s' * (cores > 1)}"
        print(f"  {name:44}{where:9}{seconds:7.1f} s{megabytes:6.0f} MB", flush=True)
        return seconds

    def second_core(self, name: str, inputs: list[Path]) -> float:
        """Print the gain from a second core, and return the seconds on one."""
        one, two = (self.predict(name, inputs, cores) for cores in (1, 2))
        print(f"  two cores are {one / two:.2f} times as fast")
        return one


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of other data sets")
    parser.add_argument("--model", type=Path, help="default: `fast`, trained on MR")
    parser.add_argument("--gigabytes", type=float, default=2)
    parser.add_argument("--tiny-shards", type=int, default=10_000)
    arguments = parser.parse_args()
    pin_to_two_cores()
    size = arguments.gigabytes * 1e9
    distinct = documents(all_sentences(arguments.data), int(min(size / 4, DISTINCT_BYTES)))
    rows = cycle(list(map(as_line, distinct)))

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        model = arguments.model or folder / "model.pt"
        if not arguments.model:
            training = write_tsv(folder / "mr.tsv", load("mr").train)
            run(*SENTCNN, "train", training, "--recipe", "fast", "-o", model)
        bench = Benchmark(folder, model)

        print("Seconds by the clock, and the peak memory of the largest process")
        names = (folder / "shards" / f"{number}.jsonl" for number in range(SHARDS))
        shards = [write_rows(path, rows, size / SHARDS) for path in names]
        whole = bench.second_core(f"{size / 1e9:g} GB in {SHARDS} shards", shards)
        bench.predict("the same again, with nothing to do", shards, 2, again=True)
        seconds = {
            part: bench.predict(f"{part:.0%} of the shards", shards[: int(part * SHARDS)], 1)
            for part in (0.25, 0.5)
        } | {1: whole}
        rates = ", ".join(f"{each / part / size * 1e9:.1f}" for part, each in seconds.items())
        print(f"  seconds a GB on 25%, 50% and all: {rates}")
        shutil.rmtree(folder / "shards")

        large = write_rows(folder / "large.jsonl", rows, size)
        bench.second_core(f"{size / 1e9:g} GB in one file", [large])
        table = pyarrow.json.read_json(write_rows(large, rows, size / 4))
        pyarrow.parquet.write_table(table, folder / "large.parquet", row_group_size=len(table))
        bench.predict(f"{size / 4e6:g} MB in one Parquet row group", [folder / "large.parquet"], 2)
        long_size = min(size, LONG_DOCUMENTS_BYTES)
        write_rows(large, joined(rows, 1 << 20), long_size)
        bench.predict(f"{long_size / 1e6:g} MB in documents of 1 MiB", [large], 2)

        count = arguments.tiny_shards
        (tiny := folder / "tiny").mkdir()
        for number in range(count):
            (tiny / f"{number}.jsonl").write_bytes(b"".join(islice(rows, TINY_ROWS)))
        for cores in (1, 2):
            each = bench.predict(f"{count:,} shards of {TINY_ROWS} rows", [tiny], cores) / count
            print(f"  {1000 * each:.1f} ms a shard")
        print(f"The most memory of any process: {max(bench.megabytes):.0f} MB")
        write_rows(large, joined(rows, 32 << 20), long_size)
        bench.predict("documents at the limit of 32 MiB", [large], 2)


if __name__ == "__main__":
    main()
