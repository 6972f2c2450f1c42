"""What each part of a recipe is worth, measured on dev rows.

    python benchmarks/ablation.py FOLDER [--data NAME]... [--try 'dropout=0.3 maps=200']...

A data set's score is on its own dev rows or, without any, on a quarter of its training rows (those
of the first fold, where it is cross-validated). The model never sees the scored rows.
"""

import ast
import time
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from common import by_row, load, make_parser, splits, word_source

import sentcnn
from sentcnn.core.settings import Settings
from sentcnn.examples import DataSet

DATA = ("mr", "trec", "cr", "mpqa", "banking77", "nsmc")


def paper(*names: str) -> dict[str, Any]:
    return {name: getattr(Settings, name) for name in names}


CHANGES = {
    "`paper`": {"recipe": "paper"},
    "`default`": {},
    "`best`: with the linear term": {"recipe": "best"},
    "`default` with the paper's epsilon and rates": paper(
        "epsilon", "learning_rate", "vector_rate"
    ),
    "with its starting ranges": paper("word_range", "filter_range", "output_range"),
    "without annealing": paper("anneal"),
    "without weight decay": paper("weight_decay"),
    "without word dropout, at dropout 0.5": paper("word_dropout", "dropout"),
    "without label smoothing": paper("label_smoothing"),
    "without the refit": paper("refit"),
    "without the int8 search": paper("int8_search"),
}


def score(name: str, folder: Path, vectors: str, settings: dict[str, Any]) -> tuple[float, ...]:
    """Accuracy; log loss, which is the steadier of the two; and the seconds of training."""
    data = load(name, folder)
    fold = by_row(DataSet(splits(data)[0][0]), 4)[0]
    train, scored = (data.train, data.dev) if data.dev else (fold.train, fold.test)
    source = word_source(name, vectors)
    labels = [label for (label,) in train.labels]
    began = time.perf_counter()
    classifier = sentcnn.train(train.texts, labels, threads=1, **source | settings)
    seconds = time.perf_counter() - began
    probabilities = classifier.predict_proba(scored.texts)
    truth = np.array([classifier.labels.index(row[0]) for row in scored.labels])
    loss = -np.log(probabilities[np.arange(len(truth)), truth]).mean()
    return 100 * (probabilities.argmax(axis=1) == truth).mean(), loss, seconds


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--data", action="append")
    parser.add_argument(
        "--try", dest="tries", action="append", default=[], help="settings to try instead"
    )
    arguments = parser.parse_args()
    names = arguments.data or DATA
    changes = {
        line: {pair.split("=")[0]: ast.literal_eval(pair.split("=")[1]) for pair in line.split()}
        for line in arguments.tries
    } or CHANGES
    calls = (
        joblib.delayed(score)(name, arguments.folder, arguments.vectors, settings)
        for settings in changes.values()
        for name in names
    )
    results = joblib.Parallel(-1, return_as="generator", batch_size=1)(calls)
    print("|", " | ".join(["", *names, "mean", "mean log loss", "time"]), "|")
    for change in changes:
        accuracies, losses, seconds = zip(*(next(results) for _ in names), strict=True)
        cells = [f"{each:.1f}" for each in (*accuracies, np.mean(accuracies))]
        cells += [f"{np.mean(losses):.3f}", f"{sum(seconds):.0f} s"]
        print("|", " | ".join([change, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
