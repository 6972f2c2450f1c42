"""Which models predict from a table of bytes, and how close its answers are."""

from dataclasses import replace

import numpy as np
import pytest
from support import TINY, reviews, run, simd_level

import sentcnn
from sentcnn.core.engines import make_scorer
from sentcnn.core.engines.bounds import bytes_suffice, measure_tap_bounds, window_bounds_of
from sentcnn.core.inference.predictor import Predictor
from sentcnn.core.model.file import read_model, write_model
from sentcnn.core.model.weights import Embedding, Layers
from sentcnn.core.text.packed import Packed


def random_network(widths=(1, 5), maps=37, size=20, words=300):
    rng = np.random.default_rng(0)
    filters = len(widths) * maps
    shapes = (sum(widths) * maps, size), filters, (3, filters), 3
    layers = Layers(widths, "relu", *(rng.standard_normal(shape, np.float32) for shape in shapes))
    vectors = rng.standard_normal((words, size), np.float32)
    vectors[:2] = 0
    embedding = Embedding(vectors, None, np.zeros((0, size), np.int8), np.zeros(0, np.float32))
    return embedding, layers


def tap_bounds_of(embedding, layers):
    return measure_tap_bounds(embedding, layers, threads=1, int8=True)


@pytest.mark.parametrize(
    ("recipe", "engine", "has_bytes"),
    [
        ("fast", "native", True),
        ("default", "native", True),
        ("best", "native", True),
        ("paper", "native", False),
        ("fast", "torch", False),
    ],
)
def test_which_models_have_one(recipe, engine, has_bytes):
    classifier = sentcnn.train(*reviews(100), recipe=recipe, engine=engine, epochs=2, **TINY)
    classifier.save("model.pt")
    assert (sentcnn.load("model.pt")._model.tap_bounds is not None) == has_bytes


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("bias_scale", [0, 10, 100])
def test_no_text_loses_anything_to_saturation(simd, activation, bias_scale):
    """Each filter is shown the window that excites it most, the one that excites it least, and
    mixtures of the two."""
    embedding, layers = random_network()
    layers = replace(layers, activation=activation, bias=bias_scale * layers.bias)
    projections = (embedding.vectors @ layers.filters.T)[:, layers.maps :].reshape(300, 5, -1)
    best, worst = projections.argmax(axis=0), projections.argmin(axis=0)
    mixtures = [np.vstack([worst[:cut], best[cut:]]) for cut in range(6)]
    windows = np.hstack([*mixtures, np.vstack([best[:4], worst[4:]])]).T
    texts = Packed.from_lengths(windows.ravel().astype(np.int32), [0, *[5] * len(windows)])

    tap_bounds = tap_bounds_of(embedding, layers)
    scorer = make_scorer("native", embedding, layers, tap_bounds=tap_bounds)
    coarsest_units = 2 * window_bounds_of(layers, tap_bounds) / 250
    half_a_unit_a_tap = 0.52 * coarsest_units * np.repeat(layers.widths, layers.maps)
    assert (np.abs(scorer.features(texts) - scorer.windows(texts)[0]) <= half_a_unit_a_tap).all()


def test_one_word_with_a_huge_vector_keeps_the_table_in_int16(model):
    model = read_model(model)
    embedding, layers = model.embedding, model.layers
    tokens = model.vocabulary.encode(reviews(100)[0])
    assert bytes_suffice(embedding, layers, tap_bounds_of(embedding, layers), tokens)
    embedding.extra_scales[-1] *= 100
    assert not bytes_suffice(embedding, layers, tap_bounds_of(embedding, layers), tokens)


@pytest.mark.parametrize("ngrams", [False, True])
def test_every_level_and_every_batch_gives_the_same_bits(simd, ngrams):
    model = sentcnn.train(*reviews(100), ngrams=ngrams, epochs=2, **TINY | {"maps": 70})._model
    tokens = model.vocabulary.encode([*reviews(50, seed=3)[0], "", "zzqv", "good " * 300])
    together = Predictor(model).logits(tokens)
    with simd_level("baseline"):
        alone = [Predictor(model).logits(tokens.span(row, row + 1))[0] for row in range(53)]
    assert model.tap_bounds is not None
    np.testing.assert_array_equal(together, alone)


def test_its_answers_are_near_those_of_int16(model):
    in_bytes = read_model(model)
    texts = reviews(300, seed=4)[0]
    rounded = Predictor(in_bytes).probabilities(texts)
    fine = Predictor(replace(in_bytes, tap_bounds=None)).probabilities(texts)
    assert 0 < np.abs(rounded - fine).max() < 0.01


def test_a_file_with_negative_bounds_is_refused(model, tmp_path):
    good = read_model(model)
    write_model(replace(good, tap_bounds=-good.tap_bounds), tmp_path / "bad.pt")
    assert "damaged" in run("predict", "bad.pt", input="good", code=1).stderr
