"""What the speed benchmarks time: the texts to predict, the models, and the commands."""

import argparse
import compileall
import random
import resource
import shutil
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import islice
from pathlib import Path

import orjson
from common import load, run, spliced, splits, timed, write_tsv

import sentcnn
from sentcnn.examples import Examples
from sentcnn.system.files import replacing

ONE_THREAD = ["env", "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "RAYON_NUM_THREADS=1"]
OURS = [sys.executable, "-m", "sentcnn"]
OURS_WITH_AVX2 = [
    sys.executable,
    "-c",
    "from sentcnn.cli import main; from sentcnn.core.native import kernels\n"
    "assert kernels.use_level(1) == 1, 'this processor has no AVX2'; main()",
]
FASTTEXT_FLAGS = "-wordNgrams 2 -bucket 200000 -epoch 25 -lr 0.5 -thread 1"
TRAINING_DOCUMENTS, DOCUMENT_CLASSES = 500, 5

# fastText's program reads no tables, so its Python module labels documents, many in each call.
FASTTEXT_ON_JSON_LINES = """
import itertools, sys, fasttext, orjson
model, file, output = fasttext.load_model(sys.argv[1]), open(sys.argv[2], "rb"), sys.stdout.buffer
if sys.argv[2].endswith(".gz"):  # with the library and the level that sentcnn uses
    from isal import igzip
    file, output = igzip.open(file), igzip.open(sys.argv[3], "wb", compresslevel=1)
with file, output:
    while rows := [orjson.loads(line) for line in itertools.islice(file, 256)]:
        answers = model.predict([row["text"].replace("\\n", " ") for row in rows])
        for row, labels, probabilities in zip(rows, *answers):
            row.update(label=labels[0], probability=float(probabilities[0]))
        output.write(b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows))
"""

Command = list[object]


def processor_seconds(command: Command) -> float:
    """The user and system time of a whole process. Its libraries are held to one thread."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run(*ONE_THREAD, *command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def clock_seconds(*commands: Command) -> float:
    """The time until all these processes, started together, have ended."""
    with ThreadPoolExecutor(len(commands)) as pool:
        return timed(lambda: list(pool.map(lambda command: run(*ONE_THREAD, *command), commands)))


def predict(
    model: Path, texts: Path, *flags: object, threads: int = 1, program: list[str] = OURS
) -> Command:
    """JSON Lines are given back with the answers added, as the peer gives them."""
    rows = ["--format=jsonl"] if texts.suffix == ".jsonl" and "-o" not in flags else []
    return [*program, "predict", model, texts, f"--threads={threads}", *rows, *flags]


class Workbench:
    """Each file is made at its first use, and a later run finds it in `folder`.

    The rows that a model is trained on are called "mr" or "documents".
    """

    def __init__(self, given: argparse.Namespace) -> None:
        self.vectors, self.real_text, self.folder = given.vectors, given.real_text, given.work
        self._data, self._fasttext = given.folder, given.fasttext.resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        compileall.compile_dir(Path(sentcnn.__file__).parent, quiet=1)  # as pip would have

    # The texts

    def write(self, name: str, lines: Iterable[bytes]) -> Path:
        """A file of these lines, which have their ends. They are not read if it exists."""
        if not (path := self.folder / name).exists():
            with replacing(path) as file:
                file.writelines(lines)
        return path

    def halves(self, path: Path) -> list[Path]:
        """Two files, each with half of the lines."""
        half = sum(1 for _ in _lines_of(path)) // 2
        return [
            self.write(f"from-{start}-{path.name}", islice(_lines_of(path), start, stop))
            for start, stop in ((0, half), (half, None))
        ]

    def spliced_lines(self, count: int) -> Path:
        """From MR's held-out fold and from Subj, which brings many more words."""
        train, held_out = self._mr
        seen = set(train.texts)
        more = load("subj", self._data).train.texts
        texts = [text for text in [*held_out.texts, *more] if text not in seen]
        lines = (f"{line}\n".encode() for _, line in spliced(texts, count))
        return self.write(f"mr-{count}.txt", lines)

    def documents(self, copies: int) -> Path:
        return self.write(f"documents-{copies}.jsonl", _lines_of(self.real_text, copies))

    def real_lines(self, copies: int) -> Path:
        texts = (orjson.loads(row)["text"] for row in _lines_of(self.real_text, copies))
        lines = (text.removesuffix("\n").encode() + b"\n" for text in texts)
        return self.write(f"lines-{copies}.txt", lines)

    def gzipped(self, path: Path) -> Path:
        if not (packed := path.with_name(f"{path.name}.gz")).exists():
            with replacing(packed) as file:
                run("gzip", "--stdout", path, output=file)
        return packed

    def empty_output_folder(self) -> Path:
        """`predict -o` would skip a file that it has answered before."""
        shutil.rmtree(folder := self.folder / "output", ignore_errors=True)
        return folder

    # The models

    @cached_property
    def _mr(self) -> tuple[Examples, Examples]:
        return splits(load("mr", self._data))[0]

    def training_rows(self, name: str) -> Examples:
        """A document's class is the part of the file that it is in, and so roughly its source."""
        if name == "mr":
            return self._mr[0]
        rows = list(_lines_of(self.real_text))
        chosen = random.Random(0).sample(range(len(rows)), min(len(rows), TRAINING_DOCUMENTS))
        texts = [" ".join(orjson.loads(rows[at])["text"][:100_000].split()) for at in chosen]
        return Examples(texts, [(f"part{DOCUMENT_CLASSES * at // len(rows)}",) for at in chosen])

    def train_sentcnn(self, name: str, recipe: str, program: list[str] = OURS) -> Command:
        data = write_tsv(self.folder / f"{name}.tsv", self.training_rows(name))
        flags = f"--vectors={self.vectors}", f"--recipe={recipe}", "--threads=1"
        return [*program, "train", data, *flags, "-o", self.folder / f"{name}-{recipe}.pt"]

    def model(self, name: str, recipe: str) -> Path:
        if not (path := self.folder / f"{name}-{recipe}.pt").exists():
            run(*ONE_THREAD, *self.train_sentcnn(name, recipe))
        return path

    def train_fasttext(self, name: str) -> Command:
        rows = self.training_rows(name)
        pairs = zip(rows.labels, rows.texts, strict=True)
        lines = [f"__label__{labels[0]} {text}\n".encode() for labels, text in pairs]
        random.Random(0).shuffle(lines)
        data, output = self.write(f"fasttext-{name}.txt", lines), self.folder / f"fasttext-{name}"
        files = "-input", data, "-output", output
        return [self._fasttext, "supervised", *files, *FASTTEXT_FLAGS.split()]

    def fasttext(self, name: str, texts: Path) -> Command:
        """fastText's quickest way to label a file of this kind."""
        if not (model := self.folder / f"fasttext-{name}.bin").exists():
            run(*self.train_fasttext(name))
        if texts.suffix == ".txt":
            return [self._fasttext, "predict-prob", model, texts]
        output = self.folder / "fasttext.jsonl.gz"
        return [sys.executable, "-c", FASTTEXT_ON_JSON_LINES, model, texts, output]


def _lines_of(path: Path, copies: int = 1) -> Iterator[bytes]:
    for _ in range(copies):
        with path.open("rb") as file:
            yield from file
