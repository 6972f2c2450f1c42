"""Accuracy that `sentcnn bench` does not cover, mostly beside TF-IDF on the same rows.

python benchmarks/accuracy.py FOLDER [--only PART]... [--threads N]
"""

import base64
import logging
import random
import tempfile
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from common import DRAWS, draws, load, make_parser, run_parts, scores_of, splits, with_typos
from peers import FastText, TfidfSvm, accuracy, mean_accuracy, tfidf
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer

import sentcnn
from sentcnn.examples import Examples
from sentcnn.resources.catalogue import DATASETS

NINE_SETS = (*DATASETS, "banking77", "nsmc")
PARTS = (
    "peers",
    "no_vectors_500",
    "no_vectors",
    "vectors_500",
    "typos",
    "long_texts",
    "precision",
    "multi_label",
    "offensive",
    "real_messages",
    "footers",
    "one_toxic_sentence",
    "unfamiliar",
    "gaming",
    "codes",
)
FOOTER = (
    " Best wishes, Kim Example, Example Trading Ltd. This message and its attachments are "
    "confidential and meant only for the addressee. If it reached you by mistake, please inform "
    "the sender and delete all copies. Opinions in it are the author's own, and the company "
    "accepts no liability for them or for any virus."
)
TOXIC_EMOTIONS = {"2", "11"}  # anger and disgust
NO_INTENT = "NO_NODES_DETECTED"


class Benchmark:
    """Each part is a method, and its docstring is its heading."""

    def __init__(self, vectors: str, folder: Path, threads: int | None) -> None:
        self.vectors, self.folder, self.threads = vectors, folder, threads

    def train(self, rows: Examples, seed: int, **settings: Any) -> sentcnn.Classifier:
        labels = [label for (label,) in rows.labels]
        return sentcnn.train(rows.texts, labels, seed=seed, threads=self.threads, **settings)

    def compare(self, name: str, pairs: list[tuple[Examples, Examples]], **settings: Any) -> None:
        scores = [
            accuracy(self.train(train, seed, **settings).predict(test.texts), test)
            for seed, (train, test) in enumerate(pairs)
        ]
        peer = mean_accuracy(TfidfSvm(name == "nsmc"), pairs)
        print(f"  {name:10} sentcnn {np.mean(scores):.2%}, TF-IDF {peer:.2%}", flush=True)

    def peers(self) -> None:
        """The peers on the splits of `sentcnn bench`, so on SST they too learn from phrases"""
        with tempfile.TemporaryDirectory() as scratch:
            for name in NINE_SETS:
                pairs = splits(load(name, self.folder))
                for peer in (TfidfSvm(name == "nsmc"), FastText(Path(scratch), name == "nsmc")):
                    score = mean_accuracy(peer, pairs)
                    print(f"  {name:10}{type(peer).__name__:10}{score:.1%}", flush=True)

    def no_vectors_500(self) -> None:
        """500 training rows and no word vectors"""
        for name in NINE_SETS:
            self.compare(name, draws(load(name, self.folder), 500), variant="rand")

    def no_vectors(self) -> None:
        """All the training rows and no word vectors"""
        for name in NINE_SETS:
            self.compare(name, draws(load(name, self.folder)), variant="rand")

    def vectors_500(self) -> None:
        """500 training rows, with word vectors"""
        for name in ("mr", "trec", "cr", "banking77"):
            self.compare(name, draws(load(name, self.folder), 500), vectors=self.vectors)

    def typos(self) -> None:
        """banking77 with word vectors, and with typos in each test text"""
        data = load("banking77", self.folder)
        peer, scores = TfidfSvm().fit(data.train), defaultdict(list)
        for seed in range(DRAWS):
            ours, rng = self.train(data.train, seed, vectors=self.vectors), random.Random(seed)
            for count in (0, 1, 2):
                texts = [with_typos(text, count, rng) for text in data.test.texts]
                scores[count].append([accuracy(m.predict(texts), data.test) for m in (ours, peer)])
        for count, rows in scores.items():
            print("  {} typos: sentcnn {:.2%}, TF-IDF {:.2%}".format(count, *np.mean(rows, axis=0)))

    def long_texts(self) -> None:
        """Texts of 200 words or more, joined from rows of one class; without, then with vectors"""
        for name in ("mr", "cr", "banking77"):
            pairs = [
                (joined(train, seed), joined(test, seed, passes=5))
                for seed, (train, test) in enumerate(draws(load(name, self.folder)))
            ]
            self.compare(name, pairs, variant="rand")
            self.compare(name, pairs, vectors=self.vectors)

    def precision(self) -> None:
        """banking77 with word vectors and a precision of 0.95"""
        data = load("banking77", self.folder)
        for seed in range(DRAWS):
            classifier = self.train(data.train, seed, vectors=self.vectors, precision=0.95)
            print(f"  {answered(classifier, data.test)}", flush=True)

    def multi_label(self) -> None:
        """goemotions with word vectors; each threshold is chosen on its dev file"""
        data = load("goemotions", self.folder)
        train, dev, test = data.train, data.dev, data.test
        binary = MultiLabelBinarizer().fit(train.labels).transform

        def report(name: str, runs: list[np.ndarray]) -> None:
            micro, macro = (
                np.mean([f1_score(binary(test.labels), answers, average=kind) for answers in runs])
                for kind in ("micro", "macro")
            )
            print(f"  {name:42}micro F1 {micro:.2%}, macro F1 {macro:.2%}", flush=True)

        settings = {"dev": (dev.texts, dev.labels), "vectors": self.vectors}
        ours = (
            sentcnn.train(train.texts, train.labels, seed=seed, threads=self.threads, **settings)
            for seed in range(DRAWS)
        )
        report("sentcnn", [binary(classifier.predict(test.texts)) for classifier in ours])

        vectorizer, truth, tried = tfidf(), binary(dev.labels), []
        features = vectorizer.fit_transform(train.texts)
        for strength in (1, 3):
            regression = LogisticRegression(C=strength, solver="liblinear", dual=True)
            peer = OneVsRestClassifier(regression).fit(features, binary(train.labels))
            probabilities = peer.predict_proba(vectorizer.transform(dev.texts))
            tried += [
                (f1_score(truth, probabilities >= threshold, average="micro"), threshold, peer)
                for threshold in np.arange(1, 50) / 50
            ]
        _, threshold, peer = max(tried, key=lambda each: each[0])
        answers = peer.predict_proba(vectorizer.transform(test.texts)) >= threshold
        report("TF-IDF + one-vs-rest logistic regression", [answers])

    def offensive(self) -> None:
        """Macro F1 on offensive tweets, with word vectors"""
        data = load("offensive", self.folder)
        truth = [label for (label,) in data.test.labels]
        ours = self.train(data.train, 0, vectors=self.vectors)
        for name, model in (("sentcnn", ours), ("TF-IDF", TfidfSvm().fit(data.train))):
            score = f1_score(truth, model.predict(data.test.texts), average="macro")
            print(f"  {name} {score:.1%}", flush=True)

    def real_messages(self) -> None:
        """HINT3 with word vectors: half of the users' messages may set the thresholds for 0.9"""
        for name in ("hint3/curekart", "hint3/sofmattress"):
            data = load(name, self.folder)
            order = np.random.default_rng(0).permutation(len(data.test))
            dev, test = data.test.take(order[::2]), data.test.take(order[1::2])
            fitting = [row for row, label in enumerate(data.test.labels) if label != (NO_INTENT,)]
            self.compare(name, [(data.train, data.test.take(fitting))], vectors=self.vectors)
            first = self.train(data.train, 0, vectors=self.vectors, precision=0.9)
            again = sentcnn.train(init=first, dev=(dev.texts, [label for (label,) in dev.labels]))
            print(f"    as trained: {answered(first, test)}; set again: {answered(again, test)}")

    def footers(self) -> None:
        """banking77 with word vectors, and a legal footer that grows word by word"""
        data, words = load("banking77", self.folder), FOOTER.split()
        ours = self.train(data.train, 0, vectors=self.vectors)
        scores = [
            accuracy(ours.predict(" ".join([t, *words[:n]]) for t in data.test.texts), data.test)
            for n in range(len(words) + 1)
        ]
        peer = TfidfSvm().fit(data.train).predict([text + FOOTER for text in data.test.texts])
        step = np.abs(np.diff(scores)).max()
        print(f"  none {scores[0]:.1%}, whole {scores[-1]:.1%}, worst {min(scores):.1%}")
        print(f"  largest step {step:.1%}; TF-IDF, whole {accuracy(peer, data.test):.1%}")

    def one_toxic_sentence(self) -> None:
        """goemotions' anger and disgust against the rest: the texts that score 0.2 or more"""
        data, rng = load("goemotions", self.folder), random.Random(0)
        ours = sentcnn.train(
            data.train.texts,
            [bool(TOXIC_EMOTIONS.intersection(row)) for row in data.train.labels],
            vectors=self.vectors,
            threads=self.threads,
        )
        rows = data.test.texts, data.test.labels, ours.predict_proba(data.test.texts)[:, 1]
        rows = [
            (text, TOXIC_EMOTIONS.intersection(row), p) for text, row, p in zip(*rows, strict=True)
        ]
        clean = [text for text, is_toxic, _ in rows if not is_toxic]
        toxic = [text for text, is_toxic, probability in rows if is_toxic and probability >= 0.8]

        def caught(texts: list[str]) -> str:
            return f"{np.mean(ours.predict_proba(texts)[:, 1] >= 0.2):.0%}"

        hidden = [" ".join(rng.sample([t, *rng.sample(clean, 8)], 9)) for t in toxic * 10]
        print(f"  a sentence that scores 0.8 alone, among eight clean ones: {caught(hidden)}")
        cut = [" ".join([text, *rng.sample(clean, 30)]).split() for text in toxic * 10]
        by_length = {n: caught([" ".join(words[:n]) for words in cut]) for n in (50, 55, 60, 150)}
        print(f"  such a sentence and then clean ones, by words: {by_length}")
        by_count = {
            n: caught([" ".join(rng.sample(clean, n)) for _ in range(1000)]) for n in (1, 9, 30)
        }
        print(f"  only clean sentences, by their number: {by_count}", flush=True)

    @cached_property
    def essay_model(self) -> tuple[sentcnn.Classifier, list[str]]:
        """A model of scores with word vectors, and the test essays."""
        data = load("essays", self.folder)
        settings = {"task": "scores", "vectors": self.vectors, "threads": self.threads}
        return sentcnn.train(data.train.texts, scores_of(data.train), **settings), data.test.texts

    def unfamiliar(self) -> None:
        """A model of essays: the texts that get a score, and whether the run is warned of"""
        ours, essays = self.essay_model
        rng, warnings = random.Random(0), []
        logging.getLogger("sentcnn").addFilter(warnings.append)
        inputs = {
            "other essays": essays,
            "essays as HTML": [
                "".join(f'<p class="text">{part}</p>' for part in text.split("\n\n"))
                for text in essays
            ],
            "film reviews": joined(load("mr", self.folder).train, 0).texts,
            "bank messages": joined(load("banking77", self.folder).test, 0).texts,
            "Korean": joined(load("nsmc", self.folder).test, 0).texts,
            "base64": [base64.encodebytes(rng.randbytes(2000)).decode() for _ in range(100)],
        }
        for name, texts in inputs.items():
            warnings.clear()
            scored = np.mean(~np.isnan(ours.predict(texts)))
            print(f"  {name:16}{scored:.1%} scored, {len(warnings)} warnings", flush=True)
        logging.getLogger("sentcnn").removeFilter(warnings.append)

    def gaming(self) -> None:
        """A model of essays: what a text gains, in standard deviations of the essays' scores"""
        ours, essays = self.essay_model
        sentences = [
            f"{each}." for text in essays for each in text.split(".")[2:3] if len(each) > 60
        ]
        for name, before, after in (
            ("a sentence 25 times", sentences, [" ".join([each] * 25) for each in sentences]),
            ("an essay twice", essays, [f"{each} {each}" for each in essays]),
            ("capitals", essays, [each.upper() for each in essays]),
        ):
            gains = np.subtract(ours.predict(after), ours.predict(before))
            gains /= np.nanstd(ours.predict(essays))
            print(f"  {name}: mean {np.nanmean(gains):+.2f}, most {np.nanmax(gains):+.2f}")

    def codes(self) -> None:
        """Log lines whose error code, one of 150, decides which of five teams gets them"""
        rng = random.Random(0)

        def lines(count: int) -> Examples:
            codes = list(range(1000, 1150)) * count
            texts = [f"Job {rng.randrange(10**5)} failed with error E{code}" for code in codes]
            return Examples(texts, [(f"team {code * 7 % 5}",) for code in codes])

        for count in (5, 19, 20):
            self.compare(f"{count} a code", [(lines(count), lines(2))], variant="rand")


def answered(classifier: sentcnn.Classifier, rows: Examples) -> str:
    pairs = zip(classifier.predict(rows.texts), rows.labels, strict=True)
    right = [(answer,) == labels for answer, labels in pairs if answer is not None]
    return f"precision {np.mean(right):.1%} at a coverage of {len(right) / len(rows):.1%}"


def joined(rows: Examples, seed: int, passes: int = 1) -> Examples:
    """Each pass shuffles the rows, and joins those of one class until they have 200 words."""
    rng, texts, labels = np.random.default_rng(seed), [], []
    for _ in range(passes):
        words = defaultdict(list)
        for row in rng.permutation(len(rows)):
            label = rows.labels[row]
            words[label] += rows.texts[row].split()
            if len(words[label]) >= 200:
                texts.append(" ".join(words.pop(label)))
                labels.append(label)
    return Examples(texts, labels)


def main() -> None:
    parser = make_parser(__doc__, PARTS)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    benchmark = Benchmark(arguments.vectors, arguments.folder, arguments.threads)
    logging.getLogger("sentcnn").addHandler(logging.NullHandler())
    run_parts(benchmark, arguments.only or PARTS)


if __name__ == "__main__":
    main()
