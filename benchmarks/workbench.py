"""What the speed benchmarks time: the lines to predict, the models, and the commands."""

import compileall
import json
import random
import resource
import subprocess
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

from common import load, run, spliced, splits, with_typos, write_tsv

import sentcnn
from sentcnn.reading.examples import Examples

OURS = [sys.executable, "-m", "sentcnn"]
OURS_WITH_AVX2 = [
    sys.executable,
    "-c",
    "from sentcnn.cli import main; from sentcnn.native import kernels\n"
    "assert kernels.use_level(1) == 1, 'this processor has no AVX2'; main()",
]
FASTTEXT_FLAGS = "-wordNgrams 2 -bucket 200000 -epoch 25 -lr 0.5 -thread 1"
LINES_IN_A_DOCUMENT = 20

# fastText's program reads no JSON, so its Python module labels documents, many in each call.
FASTTEXT_ON_DOCUMENTS = """
import itertools, sys, fasttext, orjson
model = fasttext.load_model(sys.argv[1])
with open(sys.argv[2], "rb") as file:
    while rows := [orjson.loads(line) for line in itertools.islice(file, 256)]:
        answers = model.predict([row["text"].replace("\\n", " ") for row in rows])
        for row, labels, probabilities in zip(rows, *answers):
            row.update(label=labels[0], probability=float(probabilities[0]))
            sys.stdout.buffer.write(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE))
"""


def processor_seconds(*command: object) -> float:
    """The user and system time of a whole process. NumPy's BLAS is held to one thread."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run("env", "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", *command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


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
    """Each file is made at its first use. No model is trained on a row that is timed."""

    def __init__(
        self, vectors: str, fasttext: Path, data_folder: Path | None, folder: Path, lines: int
    ) -> None:
        self.vectors, self.folder, self.line_count = vectors, folder, lines
        self._fasttext, self._data_folder = fasttext.resolve(), data_folder
        compileall.compile_dir(Path(sentcnn.__file__).parent, quiet=1)  # as pip would have
        self.train, self._held_out = splits(load("mr"))[0]
        self.train_file = write_tsv(folder / "mr.tsv", self.train)
        self.fasttext_file = self._write_for_fasttext("mr", self.train)

    # The lines

    def write(self, name: str, lines: Iterable[str]) -> Path:
        with (path := self.folder / name).open("w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines)
        return path

    @staticmethod
    def read(path: Path, count: int | None = None) -> Iterator[str]:
        with path.open(encoding="utf-8", newline="\n") as file:
            yield from (line.removesuffix("\n") for line in islice(file, count))

    @cached_property
    def english(self) -> Path:
        """From MR's held-out fold and from Subj, which brings many more words."""
        seen = set(self.train.texts)
        texts = [*self._held_out.texts, *load("subj").train.texts]
        unseen = [text for text in texts if text not in seen]
        return self.write("english.txt", (line for _, line in spliced(unseen, self.line_count)))

    def documents(self, apostrophe: str) -> Path:
        """JSON Lines in UTF-8: half of the English lines, joined, and with this apostrophe."""
        lines = self.read(self.english, self.line_count // 2)
        texts = [line.replace("'", apostrophe) for line in lines]
        rows = (
            {"id": start, "text": "\n".join(texts[start : start + LINES_IN_A_DOCUMENT])}
            for start in range(0, len(texts), LINES_IN_A_DOCUMENT)
        )
        escapes = apostrophe.isascii()
        return self.write(
            "documents.jsonl", (json.dumps(row, ensure_ascii=escapes) for row in rows)
        )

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

    # The models

    def train_sentcnn(self, name: str, command: list[str] = OURS) -> float:
        """Processor seconds of `train` on one thread, for a recipe, "no vectors" or "nsmc"."""
        if name == "nsmc":
            data = write_tsv(self.folder / "nsmc.tsv", self._nsmc_rows())
            arguments = data, "--variant", "rand"
        elif name == "no vectors":
            arguments = self.train_file, "--variant", "rand"
        else:
            arguments = self.train_file, "--recipe", name, "--vectors", self.vectors
        output = self.folder / (f"{name}.pt" if command == OURS else f"{name}-other.pt")
        return processor_seconds(*command, "train", *arguments, "--threads=1", "-o", output)

    def model(self, name: str) -> Path:
        if not (path := self.folder / f"{name}.pt").exists():
            self.train_sentcnn(name)
        return path

    def train_fasttext(self, data: Path) -> float:
        files = "-input", data, "-output", data.with_suffix("")
        return processor_seconds(self._fasttext, "supervised", *files, *FASTTEXT_FLAGS.split())

    def fasttext_model(self, name: str) -> Path:
        """Of "mr", or of "nsmc" split into characters."""
        if not (path := self.folder / f"fasttext-{name}.bin").exists():
            data = self.fasttext_file
            if name == "nsmc":
                rows = self._nsmc_rows()
                split = Examples(list(map(in_characters, rows.texts)), rows.labels)
                data = self._write_for_fasttext(name, split)
            self.train_fasttext(data)
        return path

    def _nsmc_rows(self) -> Examples:
        rows = load("nsmc", self._data_folder).train
        return Examples(list(map(without_spaces, rows.texts)), rows.labels)

    def _write_for_fasttext(self, name: str, examples: Examples) -> Path:
        rows = zip(examples.labels, examples.texts, strict=True)
        lines = [f"__label__{labels[0]} {text}" for labels, text in rows]
        random.Random(0).shuffle(lines)
        return self.write(f"fasttext-{name}.txt", lines)

    # The timings

    def epoch(self, data: Path, *flags: object) -> float:
        """Wall-clock seconds for the steps of one `default` epoch, at the paper's sizes."""
        sizes = "--widths=3,4,5", "--maps=100", "--batch-size=50"
        once = "--epochs=1", "--dev-fraction=0", "--extra-words=0", "-o", self.folder / "epoch.pt"
        report = run(*OURS, "train", data, *sizes, *once, *flags, "--json", output=subprocess.PIPE)
        return json.loads(report)["epochs"][0]["seconds"]

    def fasttext_on_lines(self, model: Path, lines: Path) -> float:
        return processor_seconds(self._fasttext, "predict-prob", model, lines)

    def fasttext_on_documents(self, model: Path, documents: Path) -> float:
        return processor_seconds(sys.executable, "-c", FASTTEXT_ON_DOCUMENTS, model, documents)


def predict(model: Path, texts: Path, *flags: object, command: list[str] = OURS) -> float:
    """Processor seconds of `predict` on one thread."""
    return processor_seconds(*command, "predict", model, texts, "--threads=1", *flags)
