"""Which models predict from a table of bytes, and how close its answers are."""

from dataclasses import replace

import numpy as np
import pytest
from support import TINY, reviews, run, simd_level

import sentcnn
from sentcnn.engines import make_scorer
from sentcnn.engines.bounds import choose_byte_units, measure_tap_bounds
from sentcnn.inference.predictor import Predictor
from sentcnn.model.file import read_model, write_model
from sentcnn.model.weights import Embedding, Layers
from sentcnn.text.packed import Packed


def network(widths=(1, 5), maps=37, size=20, words=300):
    """Random weights, and training texts that use only the first tenth of the words."""
    rng = np.random.default_rng(0)
    filters = len(widths) * maps
    shapes = (sum(widths) * maps, size), filters, (3, filters), 3
    layers = Layers(widths, "relu", *(rng.standard_normal(shape, np.float32) for shape in shapes))
    vectors = rng.standard_normal((words, size), np.float32)
    vectors[:2] = 0
    embedding = Embedding(vectors, None, np.zeros((0, size), np.int8), np.zeros(0, np.float32))
    tokens = Packed.from_lengths(rng.integers(2, words // 10, 200, np.int32), [4] * 50)
    return embedding, layers, tokens


def units_for(embedding, layers, tokens):
    tap_bounds = measure_tap_bounds(embedding, layers, threads=1, int8=True)
    return choose_byte_units(embedding, layers, tap_bounds, tokens)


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
    assert (sentcnn.load("model.pt")._model.byte_units is not None) == has_bytes


def test_no_text_saturates_a_sum(simd):
    """Each filter is shown the window that excites it most, and the one that excites it least."""
    embedding, layers, tokens = network()
    units = units_for(embedding, layers, tokens)
    projections = (embedding.vectors @ layers.filters.T)[:, layers.maps :].reshape(300, 5, -1)
    extremes = np.hstack([projections.argmax(axis=0), projections.argmin(axis=0)]).T
    texts = Packed.from_lengths(extremes.ravel().astype(np.int32), [0, *[5] * len(extremes)])

    scorer = make_scorer("native", embedding, layers, byte_units=units)
    exact = scorer.windows(texts)[0]
    assert np.median(exact.max(axis=0) / scorer.windows(tokens)[0].max(axis=0)) > 1.3
    half_a_unit_a_tap = 0.55 * units * np.repeat(layers.widths, layers.maps)
    assert (np.abs(scorer.features(texts) - exact) <= half_a_unit_a_tap).all()


def test_one_word_with_a_huge_vector_keeps_the_table_in_int16():
    embedding, layers, tokens = network()
    assert units_for(embedding, layers, tokens) is not None
    embedding.vectors[-1] *= 100
    assert units_for(embedding, layers, tokens) is None


@pytest.mark.parametrize("ngrams", [False, True])
def test_every_level_and_every_batch_gives_the_same_bits(simd, ngrams):
    model = sentcnn.train(*reviews(100), ngrams=ngrams, epochs=2, **TINY | {"maps": 70})._model
    tokens = model.vocabulary.encode([*reviews(50, seed=3)[0], "", "zzqv", "good " * 300])
    together = Predictor(model).logits(tokens)
    with simd_level("baseline"):
        alone = [Predictor(model).logits(tokens.span(row, row + 1))[0] for row in range(53)]
    assert model.byte_units is not None
    np.testing.assert_array_equal(together, alone)


def test_its_answers_are_near_those_of_int16(model):
    in_bytes = read_model(model)
    tokens = in_bytes.vocabulary.encode(reviews(300, seed=4)[0])
    rounded = Predictor(in_bytes).probabilities(tokens)
    fine = Predictor(replace(in_bytes, byte_units=None)).probabilities(tokens)
    assert 0 < np.abs(rounded - fine).max() < 0.01


def test_a_file_with_a_unit_of_zero_is_refused(model, tmp_path):
    good = read_model(model)
    write_model(replace(good, byte_units=0 * good.byte_units), tmp_path / "bad.pt")
    assert "damaged" in run("predict", "bad.pt", input="good", code=1).stderr
