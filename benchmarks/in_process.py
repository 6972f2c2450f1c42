"""speed.py's `latency` part: sentcnn from text, beside other runtimes that are given ids."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from common import THREADS, in_turn, show, timed
from textbook import Textbook, equal_length_batches, onnx_session
from workbench import Workbench

import sentcnn


def seconds_for(work: Callable[[Any], Any], inputs: Sequence[Any]) -> float:
    with torch.inference_mode():
        work(inputs[0])  # a warm-up
        return timed(lambda: [work(each) for each in inputs])


def compare_runtimes(bench: Workbench, rounds: int) -> None:
    classifier = sentcnn.load(bench.model("default"))
    model = classifier._model
    texts = list(bench.read(bench.english, 10_000))
    classifier.predict(texts)  # so that its words are projected
    session = onnx_session(model)
    network = Textbook(len(model.vocabulary), len(model.labels)).eval()
    torch.set_num_threads(THREADS)

    def onnx(ids: Any) -> Any:
        return session.run(None, {"ids": ids})

    batches = equal_length_batches(model.vocabulary.encode(texts))
    in_batches = {
        "sentcnn": partial(seconds_for, classifier.predict, [texts]),
        "ONNX Runtime": partial(seconds_for, onnx, batches),
        "Conv1d": partial(seconds_for, network, list(map(torch.from_numpy, batches))),
    }
    singly = {
        "sentcnn": partial(seconds_for, classifier.predict, [[text] for text in texts]),
        "ONNX Runtime": partial(seconds_for, onnx, [classifier.encode([text]) for text in texts]),
    }
    for way, contenders in (("in batches", in_batches), ("one text a call", singly)):
        seconds = in_turn(rounds, contenders)
        for name, values in seconds.items():
            show(f"{way}: {name}", 1e6 * values / len(texts), "µs a text")
            if name != "sentcnn":
                show(f"{way}: sentcnn against {name}", values / seconds["sentcnn"], "x")
