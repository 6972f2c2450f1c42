"""The same network as it is usually written in PyTorch, and the timing of a training step on it and
on sentcnn's engines."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

from sentcnn.core.engines import Hardware, Minibatch, make_trainer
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
    return np.random.default_rng(0).integers(row_count, size=(WARM_UP_STEPS + STEPS, 50))


def milliseconds_each(step: Callable[[Any], Any], batches: list[Any]) -> float:
    for batch in batches[:WARM_UP_STEPS]:
        step(batch)
    began = time.process_time()
    for batch in batches[WARM_UP_STEPS:]:
        step(batch)
    return 1000 * (time.process_time() - began) / STEPS
