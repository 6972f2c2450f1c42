"""What `sentcnn review` is worth, on banking77.

python benchmarks/review.py FOLDER
"""

import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from common import DRAWS, SENTCNN, in_lines, load, make_parser, run, write_tsv
from peers import accuracy

import sentcnn
from sentcnn.examples import Examples

HEADER_LINES = 1


def review(*arguments: Any) -> dict[str, list[dict[str, Any]]]:
    return json.loads(run(*SENTCNN, "review", *arguments, "--json", output=subprocess.PIPE))


def wrong_labels(rows: Examples, vectors: str, scratch: Path) -> None:
    """Flip 5% of the labels, and count how many of them a list of a tenth of the rows has."""
    rng, classes, labels = np.random.default_rng(0), sorted(set(rows.labels)), list(rows.labels)
    flipped = rng.choice(len(rows), len(rows) // 20, replace=False)
    for row in flipped:
        others = [each for each in classes if each != labels[row]]
        labels[row] = others[rng.integers(len(others))]
    path = write_tsv(scratch / "flipped.tsv", Examples(rows.texts, labels))
    began = time.perf_counter()
    suspects = review(path, "--top", len(rows) // 10, "--vectors", vectors)["suspects"]
    seconds = time.perf_counter() - began
    found = np.isin(flipped, [each["line"] - HEADER_LINES - 1 for each in suspects]).mean()
    print(f"{found:.1%} of the flipped labels are in a list of {len(suspects):,}; {seconds:.0f} s")


def texts_to_label(rows: Examples, test: Examples, vectors: str, scratch: Path) -> None:
    """After 500 labels, label 300 rows that `review` chooses, or 300 random ones."""
    scores = []
    for seed in range(DRAWS):
        first, pool = np.split(np.random.default_rng(seed).permutation(len(rows)), [500])
        (inbox := scratch / "inbox.txt").write_text("\n".join(rows.take(pool).texts), "utf-8")
        path = write_tsv(scratch / "first.tsv", rows.take(first))
        listed = review(path, "--unlabelled", inbox, "--top", 300, "--vectors", vectors)["to_label"]
        for added in (pool[[each["line"] - 1 for each in listed]], pool[:300]):
            train = rows.take(np.concatenate([first, added]))
            labels = [label for (label,) in train.labels]
            classifier = sentcnn.train(train.texts, labels, vectors=vectors, seed=seed)
            scores.append(accuracy(classifier.predict(test.texts), test))
    chosen, random = np.mean(scores[::2]), np.mean(scores[1::2])
    print(f"500 rows and 300 chosen ones: {chosen:.1%}; with 300 random ones: {random:.1%}")


def main() -> None:
    arguments = make_parser(__doc__).parse_args()
    data = load("banking77", arguments.folder)
    rows = in_lines(data.train)
    with tempfile.TemporaryDirectory() as scratch:
        wrong_labels(rows, arguments.vectors, Path(scratch))
        texts_to_label(rows, data.test, arguments.vectors, Path(scratch))


if __name__ == "__main__":
    main()
