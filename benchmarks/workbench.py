"""What the speed benchmarks time: the texts to predict, the models, and the commands."""

import compileall
import json
import random
import resource
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import islice
from pathlib import Path

import orjson
from common import load, run, spliced, splits, timed, with_typos, write_tsv
from documents import all_sentences, documents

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
DOCUMENT_BYTES_FOR_A_LINE = 200  # so that a million lines go with 200 MB of documents

# fastText's program reads no tables, so its Python module labels documents, many in each call.
FASTTEXT_ON_JSON_LINES = """
import itertools, sys, fasttext, orjson
model = fasttext.load_model(sys.argv[1])
with open(sys.argv[2], "rb") as file:
    while rows := [orjson.loads(line) for line in itertools.islice(file, 256)]:
        answers = model.predict([row["text"].replace("\\n", " ") for row in rows])
        for row, labels, probabilities in zip(rows, *answers):
            row.update(label=labels[0], probability=float(probabilities[0]))
            sys.stdout.buffer.write(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE))
"""
FASTTEXT_ON_PARQUET = """
import sys, fasttext, numpy as np, pyarrow as pa, pyarrow.parquet as pq
model, file = fasttext.load_model(sys.argv[1]), pq.ParquetFile(sys.argv[2])
added = [pa.field("label", pa.string()), pa.field("probability", pa.float32())]
schema = pa.schema([*file.schema_arrow, *added])
with pq.ParquetWriter(sys.argv[3], schema) as writer:
    for batch in file.iter_batches(2048, use_threads=False):
        labels, scores = model.predict([t.replace("\\n", " ") for t in batch["text"].to_pylist()])
        answers = [pa.array([row[0] for row in labels]), pa.array(np.concatenate(scores))]
        writer.write_batch(pa.record_batch([*batch.columns, *answers], schema=schema))
"""
# Finding where each word ends is the least that any classifier must do.
READ_AND_SPLIT = """
import sys, numpy as np
with open(sys.argv[1], "rb") as file:
    while block := file.read(1 << 18):
        np.flatnonzero(np.frombuffer(block, np.uint8) <= 32)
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
    rows = ["--text-column=text", "--format=jsonl"] if texts.suffix == ".jsonl" else []
    return [*program, "predict", model, texts, f"--threads={threads}", *rows, *flags]


def read_and_split(texts: Path) -> Command:
    return [sys.executable, "-c", READ_AND_SPLIT, texts]


def released_command(path: Path) -> list[str]:
    """How to run the release in a built source folder, or in another Python's environment."""
    if not path.is_dir():
        return ["env", "-u", "PYTHONPATH", str(path), "-m", "sentcnn"]
    source = path / "src" if (path / "src").is_dir() else path
    compileall.compile_dir(source, quiet=1)
    return ["env", f"PYTHONPATH={source}", *OURS]


def with_noise(lines: Iterable[str]) -> Iterator[str]:
    """Each line with a typo in a word of four or more letters, an identifier and a URL."""
    rng = random.Random(0)
    for line in lines:
        identifier = f"ORD-{rng.getrandbits(32):08x}"
        url = f"https://example.com/t/{rng.getrandbits(48):012x}?user={rng.getrandbits(20)}"
        yield f"{with_typos(line, 1, rng)} {identifier} {url}"


def without_spaces(text: str) -> str:
    return "".join(text.split())


def in_characters(text: str) -> str:
    return " ".join(without_spaces(text))


class Workbench:
    """Each file is made at its first use, and a later run finds it in `folder`."""

    def __init__(
        self, vectors: str, fasttext: Path, data_folder: Path, folder: Path, lines: int
    ) -> None:
        self.vectors, self.folder, self.line_count = vectors, folder, lines
        self._fasttext, self._data_folder = fasttext.resolve(), data_folder
        self._texts_folder = folder / f"{lines}-lines"
        self._texts_folder.mkdir(parents=True, exist_ok=True)
        compileall.compile_dir(Path(sentcnn.__file__).parent, quiet=1)  # as pip would have
        self.train, self._held_out = splits(load("mr"))[0]
        self.train_file = write_tsv(folder / "mr.tsv", self.train)

    # The texts

    def write(self, name: str, lines: Iterable[str]) -> Path:
        """A file of these lines. They are not read if it exists."""
        if not (path := self._texts_folder / name).exists():
            with replacing(path) as file:
                file.writelines(f"{line}\n".encode() for line in lines)
        return path

    @staticmethod
    def read(path: Path, count: int | None = None) -> Iterator[str]:
        with path.open(encoding="utf-8", newline="\n") as file:
            yield from (line.removesuffix("\n") for line in islice(file, count))

    def halves(self, path: Path) -> list[Path]:
        """Every other line of a file, and the rest."""
        return [
            self.write(f"half-{half}-{path.name}", islice(self.read(path), half, None, 2))
            for half in (0, 1)
        ]

    @cached_property
    def english(self) -> Path:
        """From MR's held-out fold and from Subj, which brings many more words."""
        seen = set(self.train.texts)
        texts = [*self._held_out.texts, *load("subj").train.texts]
        unseen = [text for text in texts if text not in seen]
        return self.write("english.txt", (line for _, line in spliced(unseen, self.line_count)))

    @cached_property
    def noisy(self) -> Path:
        return self.write("noisy.txt", with_noise(self.read(self.english)))

    @cached_property
    def unspaced(self) -> Path:
        lines = spliced(load("nsmc", self._data_folder).test.texts, self.line_count)
        return self.write("unspaced.txt", (without_spaces(line) for _, line in lines))

    @cached_property
    def characters(self) -> Path:
        return self.write("characters.txt", map(in_characters, self.read(self.unspaced)))

    @cached_property
    def json_lines(self) -> Path:
        def lines() -> Iterator[str]:
            size = self.line_count * DOCUMENT_BYTES_FOR_A_LINE
            for row in documents(all_sentences(self._data_folder), size):
                yield orjson.dumps(row).decode()

        return self.write("documents.jsonl", lines())

    @cached_property
    def parquet(self) -> Path:
        """The same documents, in row groups of about 20 MB, with pyarrow's default compression."""
        from pyarrow import json, parquet

        if not (path := self.json_lines.with_suffix(".parquet")).exists():
            with replacing(path) as file:
                parquet.write_table(json.read_json(self.json_lines), file, row_group_size=5000)
        return path

    def empty_output_folder(self) -> Path:
        """`predict -o` would skip a file that it has answered before."""
        shutil.rmtree(folder := self.folder / "output", ignore_errors=True)
        return folder

    # The models

    def train_sentcnn(self, name: str, output: Path, program: list[str] = OURS) -> Command:
        """`name` is a recipe, "no vectors", "taught", "nsmc" or "banking77"."""
        data, flags = self.train_file, [f"--vectors={self.vectors}"]
        if name == "nsmc":
            data = write_tsv(self.folder / "nsmc.tsv", self._nsmc_rows())
            flags = ["--recipe=fast", "--variant=rand"]
        elif name == "banking77":
            data = self._data_folder / "banking77" / "train.csv"
            flags.append("--recipe=fast")
        elif name == "no vectors":
            flags = ["--variant=rand"]
        elif name == "taught":  # a teacher's further texts would not change the model's shape
            flags += ["--teacher=sentence-transformers/all-MiniLM-L6-v2", "--teacher-texts=10000"]
        else:
            flags.append(f"--recipe={name}")
        return [*program, "train", data, *flags, "--threads=1", "-o", output]

    def model(self, name: str) -> Path:
        if not (path := self.folder / f"{name}.pt").exists():
            run(*ONE_THREAD, *self.train_sentcnn(name, path))
        return path

    def train_fasttext(self, name: str) -> Command:
        """On "mr", on "banking77", or on "nsmc" split into characters."""
        examples = self.train if name == "mr" else load(name, self._data_folder).train
        texts = map(in_characters if name == "nsmc" else _on_one_line, examples.texts)
        rows = zip(examples.labels, texts, strict=True)
        lines = [f"__label__{labels[0]} {text}" for labels, text in rows]
        random.Random(0).shuffle(lines)
        data, output = self.write(f"fasttext-{name}.txt", lines), self.folder / f"fasttext-{name}"
        files = "-input", data, "-output", output
        return [self._fasttext, "supervised", *files, *FASTTEXT_FLAGS.split()]

    def _nsmc_rows(self) -> Examples:
        rows = load("nsmc", self._data_folder).train
        return Examples(list(map(without_spaces, rows.texts)), rows.labels)

    # The timings

    def epoch(self, data: Path, *flags: object) -> float:
        """Wall-clock seconds for the steps of one `default` epoch, at the paper's sizes."""
        sizes = "--widths=3,4,5", "--maps=100", "--batch-size=50"
        once = "--epochs=1", "--dev-fraction=0", "--extra-words=0", "-o", self.folder / "epoch.pt"
        report = run(*OURS, "train", data, *sizes, *once, *flags, "--json", output=subprocess.PIPE)
        return json.loads(report)["epochs"][0]["seconds"]

    def fasttext(self, texts: Path, name: str = "mr") -> Command:
        """fastText's quickest way to label a file of this kind, with its model of `name`."""
        if not (model := self.folder / f"fasttext-{name}.bin").exists():
            run(*self.train_fasttext(name))
        if texts.suffix == ".jsonl":
            return [sys.executable, "-c", FASTTEXT_ON_JSON_LINES, model, texts]
        if texts.suffix == ".parquet":
            output = self.folder / "fasttext.parquet"
            return [sys.executable, "-c", FASTTEXT_ON_PARQUET, model, texts, output]
        return [self._fasttext, "predict-prob", model, texts]


def _on_one_line(text: str) -> str:
    return " ".join(text.split())
