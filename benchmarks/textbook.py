"""The same network as it is usually written, in PyTorch and as an ONNX graph, and the timing
of a training step on it and on sentcnn's engines."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from common import THREADS
from torch import nn

from sentcnn.core.engines import Hardware, Minibatch, make_trainer
from sentcnn.core.model.model import Model
from sentcnn.core.model.task import SingleLabel
from sentcnn.core.model.weights import Embedding, Layers
from sentcnn.core.settings import Settings
from sentcnn.core.text.packed import Packed

WARM_UP_STEPS, STEPS = 5, 30


class Textbook(nn.Module):
    def __init__(self, words: int, classes: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, 300, padding_idx=0)
        nn.init.uniform_(self.embedding.weight[1:], -0.25, 0.25)
        self.convolutions = nn.ModuleList(
            nn.Conv1d(300, 100, width, padding=width - 1) for width in (3, 4, 5)
        )
        self.dropout, self.output = nn.Dropout(0.5), nn.Linear(300, classes)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        words = self.embedding(ids).mT
        peaks = [convolution(words).relu().max(2).values for convolution in self.convolutions]
        return self.output(self.dropout(torch.cat(peaks, 1)))


def textbook_step(text: Packed, labels: np.ndarray) -> float:
    """Processor milliseconds for a step. A batch is padded to its own longest row, untimed."""
    torch.set_num_threads(1)
    network = Textbook(int(text.ids.max()) + 1, int(labels.max()) + 1)
    optimizer = torch.optim.Adadelta(network.parameters(), rho=0.95, eps=1e-6)

    def step(batch: tuple[torch.Tensor, torch.Tensor]) -> None:
        ids, batch_labels = batch
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(ids), batch_labels).backward()
        optimizer.step()
        network.output.weight.data.renorm_(2, 0, 3)

    batches = [
        (torch.from_numpy(text.take(rows).padded()), torch.from_numpy(labels[rows]))
        for rows in batch_rows(len(labels))
    ]
    return milliseconds_each(step, batches)


def engine_step(engine: str, text: Packed, labels: np.ndarray) -> float:
    """The same for one of sentcnn's engines, with the int8 search of `default`."""
    rng, words, classes = np.random.default_rng(0), int(text.ids.max()) + 1, int(labels.max()) + 1

    def uniform(*shape: int) -> np.ndarray:
        return rng.uniform(-0.05, 0.05, shape).astype(np.float32)

    embedding = Embedding(uniform(words, 300), None, np.zeros((0, 300), np.int8), uniform(0))
    arrays = uniform(1200, 300), uniform(300), uniform(classes, 300), uniform(classes)
    task, settings = SingleLabel(list(map(str, range(classes)))), Settings(int8_search=True)
    trainer = make_trainer(
        embedding, Layers((3, 4, 5), "relu", *arrays), task, settings, Hardware(engine, "cpu", 1)
    )
    batches = [
        Minibatch(
            tokens=text.take(rows),
            targets=np.eye(classes, dtype=np.float32)[labels[rows]],
            weights=np.ones(len(rows), np.float32),
            dropout_mask=(uniform(len(rows), 300) > 0).astype(np.float32),
            rate_scale=1.0,
        )
        for rows in batch_rows(len(labels))
    ]
    return milliseconds_each(trainer.step, batches)


def batch_rows(row_count: int) -> np.ndarray:
    """The row numbers of the same random batches for every contender."""
    return np.random.default_rng(0).choice(row_count, (WARM_UP_STEPS + STEPS, 50), replace=False)


def milliseconds_each(step: Callable[[Any], Any], batches: list[Any]) -> float:
    for batch in batches[:WARM_UP_STEPS]:
        step(batch)
    began = time.process_time()
    for batch in batches[WARM_UP_STEPS:]:
        step(batch)
    return 1000 * (time.process_time() - began) / STEPS


def equal_length_batches(text: Packed, size: int = 128) -> list[np.ndarray]:
    """Sorted by length so well that no batch needs padding."""
    groups = [
        np.flatnonzero(text.lengths == length) for length in np.unique(text.lengths) if length
    ]
    return [
        text.take(rows).padded()
        for group in groups
        for rows in np.split(group, range(size, len(group), size))
    ]


def onnx_session(model: Model) -> onnxruntime.InferenceSession:
    """The model in the leanest graph: unlike `sentcnn export`'s, it has no padding mask."""
    layers = model.layers
    tensors = {
        "vectors": model.embedding.rows(np.arange(len(model.embedding))),
        "bias": layers.bias,
    }
    tensors |= {"output": layers.output, "output_bias": layers.output_bias}
    tensors |= {f"filters{n}": filters for n, filters in enumerate(layers.convolutions())}
    convolutions = "".join(
        f"sums{n} = Conv<pads = [{width - 1}, {width - 1}]>(words, filters{n})\n"
        f"peaks{n} = ReduceMax<axes = [2], keepdims = 0>(sums{n})\n"
        for n, width in enumerate(layers.widths)
    )
    graph = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        textbook (int64[batch, length] ids) => (float[batch, classes] probabilities) {{
            rows = Gather(vectors, ids)
            words = Transpose<perm = [0, 2, 1]>(rows)
            {convolutions}
            peaks = Concat<axis = 1>(peaks0, peaks1, peaks2)
            biased = Add(peaks, bias)
            features = Relu(biased)
            logits = Gemm<transB = 1>(features, output, output_bias)
            probabilities = Softmax(logits)
        }}""")
    graph.graph.initializer.extend(
        onnx.numpy_helper.from_array(tensors[name], name) for name in tensors
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    return onnxruntime.InferenceSession(graph.SerializeToString(), options)
