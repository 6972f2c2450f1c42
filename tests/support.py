"""Invented data, and ways to run the command. Like conftest.py, it must work without torch."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from sentcnn.cli import main
from sentcnn.core.native import kernels

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared" / "data"
needs_data = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data sets are not here")
# pytest evaluates this condition in the test's own module, which imports torch.
needs_gpu = pytest.mark.skipif("not torch.cuda.is_available()", reason="there is no CUDA device")
posix = pytest.mark.skipif(sys.platform == "win32", reason="uses a POSIX shell, signals or modes")
linux = pytest.mark.skipif(sys.platform != "linux", reason="measures memory as Linux does")

COMMAND = [sys.executable, "-m", "sentcnn"]
# Both train one network, not one for each fold: a patience asks for one dev set.
SMALL = ("--maps", "10", "--vector-size", "20", "--threads", "1", "--no-cross-validate")
TINY = {"maps": 10, "vector_size": 20, "threads": 1, "patience": 0}
# On Arm, the first two stand for NEON and for NEON with the dot product.
SIMD_LEVELS = ["baseline", "AVX2", "AVX-512", "AVX-512 VNNI"]

CUES = {"pos": ["good", "lovely", "fine", "warm"], "neg": ["bad", "dull", "cold", "awful"]}
UNSEEN_CUES = {"pos": "splendid", "neg": "dreadful"}  # in the vectors, never in the rows
FILLER = ["the", "a", "film", "plot", "was", "is", "and", "quite", "cast", "story", "it", "very"]


@contextmanager
def simd_level(name):
    level = SIMD_LEVELS.index(name)
    try:
        if kernels.use_level(level) != level:
            pytest.skip(f"this processor has no {name}")
        yield
    finally:
        kernels.use_level(len(SIMD_LEVELS) - 1)


def run(*args, input=None, code=0):
    """The real command, in this process."""
    result = CliRunner().invoke(main, list(map(str, args)), input=input, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def run_json(*args, **keywords):
    return json.loads(run(*args, "--json", **keywords).stdout)


def fails(*args, **keywords):
    """The one line that a failing command ends on."""
    result = run(*args, code=1, **keywords)
    errors = [line for line in result.stderr.splitlines() if line.startswith("Error: ")]
    assert errors == result.stderr.splitlines()[-1:], result.stderr
    return errors[0]


def spawn(*args, **keywords):
    """The real command, in a process of its own."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*COMMAND, *map(str, args)], **pipes | keywords)


def made_up_word(number):
    """A different word for each number. It has no digit, and is no typo of another."""
    return "".join("bcdfghjklm"[int(digit)] * 2 + "o" for digit in str(number))


def sentence(rng, cues):
    words = [*rng.choice(FILLER, rng.integers(0, 9)), *cues]
    return " ".join(rng.permutation(words))


def reviews(count, seed=0, noise=0.0):
    """Texts whose label one word decides, but for a share of `noise`."""
    rng = np.random.default_rng(seed)
    meant = [("pos", "neg")[row % 2] for row in range(count)]
    texts = [sentence(rng, [rng.choice(CUES[label])]) for label in meant]
    other = {"pos": "neg", "neg": "pos"}
    return texts, [other[label] if rng.random() < noise else label for label in meant]


def tagged(count, seed=0):
    """Multi-label rows: each label is a word of the text."""
    rng = np.random.default_rng(seed)
    tags = ["red", "green", "blue", "grey"]
    labels = [sorted(map(str, rng.choice(tags, rng.integers(1, 3), False))) for _ in range(count)]
    return [sentence(rng, row) for row in labels], labels


def write_tsv(path, texts, labels):
    rows = "".join(f"{label}\t{text}\n" for text, label in zip(texts, labels, strict=True))
    Path(path).write_text("label\ttext\n" + rows, "utf-8")
    return path


def write_vectors(path, rng):
    """Cues of one class lie close together."""
    vectors = {word: rng.normal(size=20) for word in [*FILLER, "Paris", "ice_cream"]}
    for label, cues in CUES.items():
        centre = rng.normal(size=20)
        vectors |= {
            word: centre + 0.2 * rng.normal(size=20) for word in [*cues, UNSEEN_CUES[label]]
        }
    path.write_text("".join(f"{word} {' '.join(map(str, row))}\n" for word, row in vectors.items()))
