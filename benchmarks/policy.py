"""From a written policy to a model, with no true label.

    python benchmarks/policy.py FOLDER [--only NAME]... [--count N] [--model NAME] [--url URL]

`sentcnn label` labels a sample of the training texts, and `sentcnn train` learns from those rows,
with a teacher and the training texts as its pool. The same run with the sample's true labels stands
beside it. Both are scored on test rows that nothing else reads: MR's first fold, and `offensive`'s.
The labeller is scored on the texts that it labelled.
"""

import argparse
import csv
import json
import resource
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from common import SENTCNN, in_lines, load, make_parser, run, splits, write_tsv
from sklearn.metrics import accuracy_score, f1_score

# Each policy is the bare names of the classes. Macro F1, which judges `offensive`, counts each
# class the same, and so must training.
DATA = {"mr": (), "offensive": ("--class-weight", "balanced")}
TEACHER = "intfloat/e5-small-v2"


def measured(*command: Any) -> tuple[dict[str, Any], float]:
    """What a command prints with --json, and its processor seconds."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    printed = run(*SENTCNN, *command, "--json", output=subprocess.PIPE)
    return json.loads(printed), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def show(title: str, accuracy: float, macro_f1: float, seconds: float) -> None:
    figures = f"accuracy {accuracy:.1%}, macro F1 {macro_f1:.1%}"
    print(f"  {title:28}{figures}, {seconds:.0f} s of processor time", flush=True)


def measure(name: str, given: argparse.Namespace, scratch: Path) -> None:
    train, test = map(in_lines, splits(load(name, given.folder))[0])
    pool, policy, labels = (
        scratch / f"{name}-{end}" for end in ("pool.txt", "policy.txt", "a.csv")
    )
    pool.write_text("".join(f"{text}\n" for text in train.texts), "utf-8")
    policy.write_text("".join(f"{label}\n" for (label,) in sorted(set(train.labels))), "utf-8")
    labeller = [f"--{flag}={value}" for flag in ("model", "url") if (value := vars(given)[flag])]
    report, seconds = measured(
        "label", pool, "--labels", policy, "--count", given.count, *labeller, "-o", labels
    )
    print(f"{name}: {report['texts']:,} texts, by {report['labelled_by']}", flush=True)
    with labels.open(encoding="utf-8-sig", newline="") as file:
        answers = {int(row["line"]) - 1: row["label"] for row in csv.DictReader(file)}
    sample = train.take(answers)
    pair = [label for (label,) in sample.labels], list(answers.values())
    macro_f1 = f1_score(*pair, labels=sorted(set(pair[0])), average="macro")
    show("the labeller", accuracy_score(*pair), macro_f1, seconds)

    model, test_file = scratch / "model.pt", write_tsv(scratch / f"{name}-test.tsv", test)
    flags = "--teacher", TEACHER, "--unlabelled", pool, "--teacher-texts", given.teacher_texts
    true_labels = write_tsv(scratch / f"{name}-true.tsv", sample)
    for title, rows in (
        ("the CNN from its labels", labels),
        ("the CNN from true labels", true_labels),
    ):
        _, seconds = measured(
            "train", rows, *flags, *DATA[name], "--threads", given.threads, "-o", model
        )
        scores, _ = measured("evaluate", model, test_file)
        show(title, scores["accuracy"], scores["macro_f1"], seconds)


def main() -> None:
    parser = make_parser(__doc__, list(DATA))
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--model")
    parser.add_argument("--url")
    parser.add_argument("--teacher-texts", type=int, default=12_000)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--keep", type=Path, help="a folder for the labels, so that a run resumes")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in given.only or DATA:
            measure(name, given, given.keep or Path(scratch))


if __name__ == "__main__":
    main()
