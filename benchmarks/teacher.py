"""What a teacher gives its student.

python benchmarks/teacher.py FOLDER [--only PART]... [--data NAME]... [--teacher-texts N]
"""

import argparse
from typing import Any, Self

import numpy as np
from common import draws, load, make_parser, run_parts, word_source
from peers import MINILM, FrozenEncoder, TfidfSvm, accuracy

import sentcnn
from sentcnn.examples import Examples
from sentcnn.teaching.texts import without_copies

ENCODERS = {
    "mr": "intfloat/e5-small-v2",
    "banking77": MINILM,
    "nsmc": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
FEW_LABELS = 500
CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
POOLS = (500, 2000, 8000)
TEXTS_AND_CROPS = 4  # that the classifier reads, for each text of a pool
PARTS = ("few_labels", "all_labels", "growing_pool")


class Sentcnn:
    """`sentcnn.train` with these settings, in the shape of a peer."""

    def __init__(self, **settings: Any) -> None:
        self._settings = settings

    def fit(self, examples: Examples) -> Self:
        labels = [label for (label,) in examples.labels]
        self.predict = sentcnn.train(examples.texts, labels, **self._settings).predict
        return self


class Benchmark:
    """Each part is a method, and its docstring is its heading."""

    def __init__(self, given: argparse.Namespace) -> None:
        self._given = given

    def _compare(self, labels: int | None) -> None:
        given = self._given
        for name in given.data or ENCODERS:
            [(rows, test)] = draws(load(name, given.folder), count=1)
            count = min(labels or len(rows), len(rows))
            student = Sentcnn(
                teacher=ENCODERS[name],
                unlabelled=rows.texts[count:] or None,
                teacher_texts=given.teacher_texts,
                threads=given.threads,
            )
            for title, model in (
                ("the student", student),
                ("the frozen teacher", FrozenEncoder(ENCODERS[name])),
                ("no teacher", Sentcnn(threads=given.threads, **word_source(name, given.vectors))),
                ("TF-IDF + SVM", TfidfSvm(name == "nsmc")),
            ):
                score = accuracy(model.fit(rows.take(range(count))).predict(test.texts), test)
                print(f"  {name:10}{title:20}{score:.1%}", flush=True)

    def few_labels(self) -> None:
        """500 labels, and the other training rows as the pool"""
        self._compare(FEW_LABELS)

    def all_labels(self) -> None:
        """All the labels, and no further text"""
        self._compare(None)

    def growing_pool(self) -> None:
        """A classifier's student on SST-2's test rows, with no label and a pool from MR"""
        from transformers import pipeline

        given = self._given
        test = load("sst2", given.folder).test

        def score(answers: list[str]) -> float:
            return accuracy([answer.lower() for answer in answers], test)

        answers = pipeline("text-classification", CLASSIFIER, device="cpu")(test.texts)
        teacher = score([answer["label"] for answer in answers])
        print(f"  the teacher: {teacher:.1%}", flush=True)
        texts = without_copies(load("mr", given.folder).train.texts, test.texts)
        texts = np.random.default_rng(0).permutation(texts).tolist()
        for pool in (texts[:size] for size in POOLS):
            student = sentcnn.train(
                teacher=CLASSIFIER,
                unlabelled=pool,
                teacher_texts=TEXTS_AND_CROPS * len(pool),
                vectors=given.vectors,
                threads=given.threads,
            )
            ours = score(student.predict(test.texts))
            print(f"  {len(pool):,} texts: {ours:.1%}, or {ours / teacher:.0%} of that", flush=True)


def main() -> None:
    parser = make_parser(__doc__, PARTS)
    parser.add_argument("--data", action="append", choices=list(ENCODERS))
    parser.add_argument("--teacher-texts", type=int, default=20_000)
    parser.add_argument("--threads", type=int, default=2)
    given = parser.parse_args()
    run_parts(Benchmark(given), given.only or PARTS)


if __name__ == "__main__":
    main()
