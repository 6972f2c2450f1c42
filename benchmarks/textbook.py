"""The same network as it is usually written, in PyTorch and as an ONNX graph."""

import time

import numpy as np
import onnx
import onnxruntime
import torch
from common import THREADS
from torch import nn

from sentcnn.model.model import Model
from sentcnn.text.packed import Packed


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


def textbook_epoch(text: Packed, targets: np.ndarray) -> float:
    """Seconds for an epoch. A batch is padded only to its own longest sentence, before timing."""
    torch.set_num_threads(THREADS)
    network = Textbook(int(text.ids.max()) + 1, int(targets.max()) + 1)
    optimizer = torch.optim.Adadelta(network.parameters(), rho=0.95, eps=1e-6)
    order = np.random.default_rng(0).permutation(len(targets))
    batches = [
        (torch.from_numpy(text.take(rows).padded()), torch.from_numpy(targets[rows]))
        for rows in np.split(order, range(50, len(order), 50))
    ]
    began = 0.0
    for step, (ids, truth) in enumerate(batches[:3] + batches):
        began = time.perf_counter() if step == 3 else began  # after a warm-up
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(ids), truth).backward()
        optimizer.step()
        network.output.weight.data.renorm_(2, 0, 3)
    return time.perf_counter() - began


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
