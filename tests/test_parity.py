"""Both engines against the textbook network: padded nn.Conv1d and dense torch.optim.Adadelta."""

import numpy as np
import pytest
import torch
from support import SIMD_LEVELS, simd_level
from torch import nn

from sentcnn.engines.choice import Batch, Hardware, make_engine
from sentcnn.engines.interface import make_scorer
from sentcnn.model.weights import Embedding, Layers
from sentcnn.settings import VARIANTS, make_settings
from sentcnn.text.packed import FIRST_WORD_ID, UNKNOWN_ID, Packed

WORDS, CLASSES = 40, 3
THREADS = {"native": 2, "torch": 1}
SHAPES = {
    "paper": {"widths": (3, 4, 5), "maps": 100, "vector_size": 300},
    "odd": {
        "widths": (1, 2, 7),
        "maps": 19,
        "vector_size": 37,
        "activation": "tanh",
        "max_norm": 0.4,
    },
    "regularised": {
        "widths": (2,),
        "maps": 1,
        "vector_size": 3,
        "weight_decay": 0.01,
        "vector_rate": 3,
    },
}


def close(actual, expected):
    expected = expected.detach().numpy() if isinstance(expected, torch.Tensor) else expected
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=2e-6)


class Textbook(nn.Module):
    def __init__(self, embedding, layers, multi_label, settings):
        super().__init__()
        self.settings, self.multi_label = settings, multi_label
        tables = [(embedding.vectors, not settings.trains_vectors), (embedding.frozen, True)]
        self.channels = nn.ModuleList(
            nn.Embedding.from_pretrained(torch.tensor(table), frozen)
            for table, frozen in tables
            if table is not None
        )
        self.convolutions = nn.ModuleList()
        biases = torch.tensor(layers.bias).split(layers.maps)
        for width, filters, bias in zip(layers.widths, layers.convolutions(), biases, strict=True):
            self.convolutions.append(
                nn.Conv1d(settings.vector_size, layers.maps, width, padding=width - 1)
            )
            self.convolutions[-1].weight.data, self.convolutions[-1].bias.data = (
                torch.tensor(filters),
                bias,
            )
        self.output = nn.Linear(1, 1)
        self.output.weight.data, self.output.bias.data = (
            torch.tensor(layers.output),
            torch.tensor(layers.output_bias),
        )
        groups = [
            {"params": module.parameters()}
            for module in (self.channels, self.convolutions, self.output)
        ]
        self.optimizer = torch.optim.Adadelta(groups, rho=settings.rho, eps=settings.epsilon)

    def forward(self, text, mask):
        ids, lengths = torch.tensor(text.padded()), torch.tensor(text.lengths)
        channels = [
            (channel(ids) * (ids >= FIRST_WORD_ID)[..., None]).mT for channel in self.channels
        ]
        features = []
        for convolution in self.convolutions:
            maps = sum(map(convolution, channels)) - (len(channels) - 1) * convolution.bias[:, None]
            maps = getattr(torch, self.settings.activation)(maps)
            outside = torch.arange(maps.shape[2]) >= lengths[:, None] + convolution.padding[0]
            features.append(maps.masked_fill(outside[:, None], -torch.inf).max(2).values)
        return self.output(torch.cat(features, 1) * torch.tensor(mask))

    def backward(self, batch):
        logits, targets = self(batch.text, batch.mask), torch.tensor(batch.targets)
        if self.multi_label:
            losses = nn.BCEWithLogitsLoss(reduction="none")(logits, targets).sum(1)
        else:
            losses = nn.CrossEntropyLoss(reduction="none")(logits, targets)
        self.optimizer.zero_grad()
        (loss := (losses * torch.tensor(batch.weights)).mean()).backward()
        return loss.item()

    def step(self, batch):
        loss, settings = self.backward(batch), self.settings
        rates = settings.vector_rate, settings.learning_rate, settings.learning_rate
        for group, rate in zip(self.optimizer.param_groups, rates, strict=True):
            group["lr"] = rate * batch.pace
        self.optimizer.step()
        for layer in self.convolutions:
            layer.weight.data *= 1 - batch.pace * settings.weight_decay
        self.output.weight.data.renorm_(2, 0, settings.max_norm)
        return loss

    def layers(self, part):
        """The layers as the engines lay them out; `part` is data or grad."""
        filters = [
            getattr(each.weight, part).permute(2, 0, 1).flatten(0, 1) for each in self.convolutions
        ]
        bias = [getattr(each.bias, part) for each in self.convolutions]
        return (
            torch.cat(filters),
            torch.cat(bias),
            getattr(self.output.weight, part),
            getattr(self.output.bias, part),
        )


def make_case(variant, shape, multi_label=False):
    settings = make_settings({"recipe": "paper", "variant": variant, **SHAPES[shape]})
    rng = np.random.default_rng(VARIANTS.index(variant))

    def uniform(bound, *size):
        return rng.uniform(-bound, bound, size).astype(np.float32)

    size, filters = settings.vector_size, len(settings.widths) * settings.maps
    vectors, frozen = uniform(0.25, 2, WORDS, size) * (np.arange(WORDS) >= FIRST_WORD_ID)[:, None]
    embedding = Embedding(
        vectors,
        frozen if variant == "multichannel" else None,
        np.zeros((0, size), "i1"),
        uniform(1, 0),
    )
    taps = sum(settings.widths) * settings.maps
    arrays = (
        uniform(0.05, taps, size),
        uniform(0.05, filters),
        uniform(0.1, CLASSES, filters),
        uniform(0.1, CLASSES),
    )

    def batch(pace=1.0):
        # Few words, so rows sit out steps. One-word sentences, and repeats that tie in the max.
        some = rng.choice(np.arange(FIRST_WORD_ID, WORDS), 9)
        rows = [
            some[:1],
            [some[1]] * 12,
            [some[2], some[3]] * 8,
            [UNKNOWN_ID],
            [some[4], UNKNOWN_ID, some[5]],
        ]
        rows += [rng.choice(some, length) for length in (2, 5, 11)]
        text = Packed(np.concatenate(rows).astype(np.int32), np.cumsum([0, *map(len, rows)]))
        targets = rng.dirichlet([0.3] * CLASSES, len(rows)).astype(np.float32)
        mask = (rng.random((len(rows), filters)) < 0.5).astype(np.float32)
        return Batch(text, targets, 1 + uniform(0.5, len(rows)), mask, pace)

    return (
        embedding,
        Layers(settings.widths, settings.activation, *arrays),
        multi_label,
        settings,
    ), batch


@pytest.fixture(params=[*SIMD_LEVELS, "torch"])
def engine(request):
    if request.param == "torch":
        yield "torch"
    else:
        with simd_level(request.param):
            yield "native"


def cases(test):
    test = pytest.mark.parametrize("variant", VARIANTS)(test)
    return pytest.mark.parametrize(
        ("shape", "multi_label"),
        [("paper", False), ("odd", True), ("odd", False), ("regularised", False)],
    )(test)


@cases
def test_logits_loss_and_gradients(engine, variant, shape, multi_label):
    start, make_batch = make_case(variant, shape, multi_label)
    (embedding, layers, _, settings), batch, textbook = start, make_batch(), Textbook(*start)
    features, _ = make_scorer(engine, embedding, layers).windows(batch.text)
    close(layers.logits(features * batch.mask), textbook(batch.text, batch.mask))

    trainer = make_engine(*start, Hardware(engine, "cpu", THREADS[engine]))
    if engine == "native":
        loss, (ids, d_words, *dense) = trainer.gradients(batch)
    else:
        loss, ids, d_words = trainer.gradients(batch)
        network = trainer.network
        taps = torch.cat(
            [each.grad.permute(2, 0, 1).flatten(0, 1) for each in network.features.filters]
        )
        dense = taps, network.features.bias.grad, network.output.grad, network.output_bias.grad
    close(loss, textbook.backward(batch))
    for actual, expected in zip(dense, textbook.layers("grad"), strict=True):
        close(actual, expected)
    if settings.trains_vectors:
        close(d_words[1:], textbook.channels[0].weight.grad[ids[1:]])  # the first is UNKNOWN_ID


@cases
def test_weights_after_a_run_of_steps(engine, variant, shape, multi_label):
    start, make_batch = make_case(variant, shape, multi_label)
    embedding, before = start[0], start[0].rows(np.arange(WORDS))
    trainer, textbook = (
        make_engine(*start, Hardware(engine, "cpu", THREADS[engine])),
        Textbook(*start),
    )
    for step in range(12):
        batch = make_batch(pace=1 - step / 20)
        close(trainer.step(batch), textbook.step(batch))
    vectors, layers = trainer.weights()
    close(vectors, textbook.channels[0].weight)
    ours = layers.filters, layers.bias, layers.output, layers.output_bias
    for actual, expected in zip(ours, textbook.layers("data"), strict=True):
        close(actual, expected)
    assert np.array_equal(vectors, embedding.vectors) == (variant == "static")
    assert not vectors[:FIRST_WORD_ID].any()
    np.testing.assert_array_equal(embedding.rows(np.arange(WORDS)), before)  # both channels


def bits_after_some_steps(threads):
    start, make_batch = make_case("non-static", "paper")
    trainer = make_engine(*start, Hardware("native", "cpu", threads))
    losses = [trainer.step(make_batch()) for _ in range(4)]
    vectors, layers = trainer.weights()
    return losses, vectors.tobytes(), layers.filters.tobytes()


def test_the_native_step_does_not_depend_on_the_threads():
    assert bits_after_some_steps(threads=1) == bits_after_some_steps(threads=3)


def test_avx512_gives_the_bits_of_avx2():
    with simd_level("AVX-512"):
        wide = bits_after_some_steps(threads=2)
    with simd_level("AVX2"):
        assert bits_after_some_steps(threads=2) == wide
