"""Both engines against the definition: model/network.py, and dense torch.optim.Adadelta."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from support import SIMD_LEVELS, needs_gpu, simd_level
from torch import nn

from sentcnn.core.engines import Hardware, Minibatch, make_scorer, make_trainer
from sentcnn.core.engines.torch import MAX_POSITIONS, MAX_STORED_TOKENS
from sentcnn.core.model.network import Network
from sentcnn.core.model.task import classification
from sentcnn.core.model.weights import Embedding, Layers
from sentcnn.core.settings import VARIANTS, Settings
from sentcnn.core.text.packed import FIRST_WORD_ID, UNKNOWN_ID, Packed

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


class Textbook:
    """`model.network.Network` under torch's own loss and dense Adadelta."""

    def __init__(self, embedding, layers, task, settings):
        self.settings, self.multi_label = settings, task.multi_label
        self.network = network = Network(embedding.vectors, embedding.frozen, layers)
        self.vectors = network.vectors.weight.requires_grad_(settings.trains_vectors)
        dense = [*network.features.parameters(), network.output, network.output_bias]
        groups = [{"params": [self.vectors]}, {"params": dense}]
        self.optimizer = torch.optim.Adadelta(groups, rho=settings.rho, eps=settings.epsilon)

    def __call__(self, tokens, dropout_mask):
        return self.network(torch.tensor(tokens.padded()), torch.tensor(dropout_mask))

    def backward(self, batch):
        logits, targets = self(batch.tokens, batch.dropout_mask), torch.tensor(batch.targets)
        if self.multi_label:
            losses = nn.BCEWithLogitsLoss(reduction="none")(logits, targets).sum(1)
        else:
            losses = nn.CrossEntropyLoss(reduction="none")(logits, targets)
        self.optimizer.zero_grad()
        (loss := (losses * torch.tensor(batch.weights)).mean()).backward()
        return loss.item()

    def step(self, batch):
        loss, settings = self.backward(batch), self.settings
        if settings.trains_vectors:
            self.vectors.grad[UNKNOWN_ID] = 0
        rates = settings.vector_rate, settings.learning_rate
        for group, rate in zip(self.optimizer.param_groups, rates, strict=True):
            group["lr"] = rate * batch.rate_scale
        self.optimizer.step()
        for filters in self.network.features.filters:
            filters.data *= 1 - batch.rate_scale * settings.weight_decay
        self.network.output.data.renorm_(2, 0, settings.max_norm)
        return loss


def layers_of(network, part):
    """The layers as the engines lay them out; `part` is data or grad."""
    taps = [getattr(each, part).permute(2, 0, 1).flatten(0, 1) for each in network.features.filters]
    others = network.features.bias, network.output, network.output_bias
    return torch.cat(taps), *(getattr(each, part) for each in others)


def make_case(variant, shape, multi_label=False):
    settings = Settings(variant=variant, **SHAPES[shape])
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

    def batch(rate_scale=1.0):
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
        return Minibatch(text, targets, 1 + uniform(0.5, len(rows)), mask, rate_scale)

    return (
        embedding,
        Layers(settings.widths, settings.activation, *arrays),
        classification(list(map(str, range(CLASSES))), multi_label),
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
    features, _ = make_scorer(engine, embedding, layers).windows(batch.tokens)
    close(layers.logits(features * batch.dropout_mask), textbook(batch.tokens, batch.dropout_mask))

    trainer = make_trainer(*start, Hardware(engine, "cpu", THREADS[engine]))
    if engine == "native":
        loss, (ids, d_words, *dense) = trainer.gradients(batch)
    else:
        loss, ids, d_words = trainer.gradients(batch)
        dense = layers_of(trainer.network, "grad")
    close(loss, textbook.backward(batch))
    for actual, expected in zip(dense, layers_of(textbook.network, "grad"), strict=True):
        close(actual, expected)
    if settings.trains_vectors:
        close(d_words[1:], textbook.vectors.grad[ids[1:]])  # the first is UNKNOWN_ID


@cases
def test_weights_after_a_run_of_steps(engine, variant, shape, multi_label):
    start, make_batch = make_case(variant, shape, multi_label)
    embedding, before = start[0], start[0].rows(np.arange(WORDS))
    trainer, textbook = (
        make_trainer(*start, Hardware(engine, "cpu", THREADS[engine])),
        Textbook(*start),
    )
    for step in range(12):
        batch = make_batch(rate_scale=1 - step / 20)
        close(trainer.step(batch), textbook.step(batch))
    vectors, layers = trainer.weights()
    close(vectors, textbook.vectors)
    ours = layers.filters, layers.bias, layers.output, layers.output_bias
    for actual, expected in zip(ours, layers_of(textbook.network, "data"), strict=True):
        close(actual, expected)
    assert np.array_equal(vectors, embedding.vectors) == (variant == "static")
    assert not vectors[:FIRST_WORD_ID].any()
    np.testing.assert_array_equal(embedding.rows(np.arange(WORDS)), before)  # both channels


def long_batch(settings):
    """Texts over several slices, with short and empty ones. Random words surround each cut."""
    rng = np.random.default_rng(0)
    lengths = [3, MAX_STORED_TOKENS + 1, 0, MAX_POSITIONS, MAX_POSITIONS + 2, 700, 700, 700, 1]
    rows = []
    for length in lengths:
        is_near_cut = (np.arange(length) + 3) % MAX_POSITIONS < 6
        rows.append(np.where(is_near_cut, rng.integers(FIRST_WORD_ID, WORDS, length), UNKNOWN_ID))
    tokens = Packed.from_lengths(np.concatenate(rows).astype(np.int32), lengths)
    targets = rng.dirichlet([0.3] * CLASSES, len(rows)).astype(np.float32)
    mask = np.ones((len(rows), len(settings.widths) * settings.maps), np.float32)
    return Minibatch(tokens, targets, np.ones(len(rows), np.float32), mask, 1.0)


def test_torch_gives_a_long_text_in_slices_the_result_of_the_whole():
    start, _ = make_case("multichannel", "odd")
    (embedding, layers, _, settings), textbook = start, Textbook(*start)
    batch = long_batch(settings)
    features, starts = make_scorer("torch", embedding, layers).windows(batch.tokens)
    close(layers.logits(features), textbook(batch.tokens, batch.dropout_mask))
    _, native_starts = make_scorer("native", embedding, layers).windows(batch.tokens)
    has_tokens = batch.tokens.lengths > 0
    np.testing.assert_array_equal(starts[has_tokens], native_starts[has_tokens])

    trainer = make_trainer(*start, Hardware("torch", "cpu", 1))
    for _ in range(2):
        close(trainer.step(batch), textbook.step(batch))
    close(trainer.weights()[0], textbook.vectors)


def trainer_and_batches(int8_search, threads=2):
    (*start, settings), make_batch = make_case("non-static", "paper")
    settings = replace(settings, int8_search=int8_search)
    return make_trainer(*start, settings, Hardware("native", "cpu", threads)), make_batch


def bits_after_some_steps(int8_search, threads=2):
    trainer, make_batch = trainer_and_batches(int8_search, threads)
    losses = [trainer.step(make_batch()) for _ in range(4)]
    vectors, layers = trainer.weights()
    return losses, vectors.tobytes(), layers.filters.tobytes()


@pytest.mark.parametrize("int8_search", [False, True])
def test_the_native_step_does_not_depend_on_the_threads(int8_search):
    assert bits_after_some_steps(int8_search, 1) == bits_after_some_steps(int8_search, 3)


@pytest.mark.parametrize("int8_search", [False, True])
@pytest.mark.parametrize("level", SIMD_LEVELS[2:])
def test_avx512_gives_the_bits_of_avx2(level, int8_search):
    with simd_level(level):
        wide = bits_after_some_steps(int8_search)
    with simd_level("AVX2"):
        assert bits_after_some_steps(int8_search) == wide


def test_the_int8_search_gives_nearly_the_same_gradients():
    exact_trainer, make_batch = trainer_and_batches(int8_search=False)
    rounding_trainer, _ = trainer_and_batches(int8_search=True)
    batch = make_batch()
    exact_loss, (_, *exact_gradients) = exact_trainer.gradients(batch)
    loss, (_, *gradients) = rounding_trainer.gradients(batch)
    assert 0 < abs(loss - exact_loss) < 0.01 * exact_loss
    for rounded, exact in zip(gradients, exact_gradients, strict=True):
        cosine = np.vdot(rounded, exact) / np.linalg.norm(rounded) / np.linalg.norm(exact)
        assert cosine > 0.97  # a close race between two windows can go the other way


@needs_gpu
@cases
def test_a_gpu_takes_the_same_steps(variant, shape, multi_label):
    start, make_batch = make_case(variant, shape, multi_label)
    trainer, textbook = make_trainer(*start, Hardware("torch", "cuda", 1)), Textbook(*start)
    for batch in [make_batch() for _ in range(5)]:
        close(trainer.step(batch), textbook.step(batch))
    vectors, layers = trainer.weights()
    close(vectors, textbook.vectors)
    embedding = replace(start[0], vectors=vectors)
    features, _ = make_scorer("torch", embedding, layers, device="cuda").windows(batch.tokens)
    close(layers.logits(features * batch.dropout_mask), textbook(batch.tokens, batch.dropout_mask))
