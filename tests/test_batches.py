"""What each regulariser does to the batches, and what the loop makes of them."""

import numpy as np
import pytest
from support import TINY, reviews

import sentcnn
from sentcnn.core.model.task import SingleLabel
from sentcnn.core.text.packed import UNKNOWN_ID
from sentcnn.core.training.batches import minibatches
from sentcnn.core.training.plan import make_plan
from sentcnn.core.training.splits import Splitter
from sentcnn.core.training.training_set import Targets, with_hard_targets
from sentcnn.files.sequences import as_examples
from sentcnn.jobs.request import Request


def epochs(**settings):
    """Two epochs of four batches."""
    fixed = {"variant": "rand", "recipe": "paper", "epochs": 2, "batch_size": 500}
    job, examples = Request(fixed | settings).setup(), as_examples(*reviews(2000))
    plan = make_plan(job, SingleLabel(["neg", "pos"]), examples, has_dev=False, is_taught=False)
    rows = with_hard_targets(plan, Splitter(examples).all_rows())
    rng = plan.rng("batches")
    found = [batch for done in range(2) for batch in minibatches(rows, plan.settings, rng, done)]
    assert UNKNOWN_ID not in rows.tokens.ids  # word dropout works on copies
    return found


def test_annealing_lowers_the_rate_along_a_straight_line():
    assert [batch.rate_scale for batch in epochs()] == [1] * 8
    assert [8 * batch.rate_scale for batch in epochs(anneal=True)] == [8, 7, 6, 5, 4, 3, 2, 1]


@pytest.mark.parametrize("rate", [0, 0.2, 0.7])
def test_dropout_drops_its_share_of_the_features(rate):
    masks = np.concatenate([batch.dropout_mask for batch in epochs(dropout=rate)])
    assert set(np.unique(masks)) <= {0, 1}
    assert 1 - masks.mean() == pytest.approx(rate, abs=0.01)


@pytest.mark.parametrize("anneal", [False, True])
def test_word_dropout_makes_its_share_of_the_tokens_unknown(anneal):
    assert not any(UNKNOWN_ID in batch.tokens.ids for batch in epochs())
    for batch in epochs(word_dropout=0.4, anneal=anneal):
        unknown = np.mean(batch.tokens.ids == UNKNOWN_ID)
        assert unknown == pytest.approx(0.4 * batch.rate_scale, abs=0.04)


@pytest.mark.parametrize(("smoothing", "expected"), [(0, [0, 1]), (0.2, [0.1, 0.9])])
def test_label_smoothing_spreads_its_share_over_the_classes(smoothing, expected):
    for batch in epochs(label_smoothing=smoothing):
        np.testing.assert_allclose(np.sort(batch.targets), [expected] * 500, atol=1e-6)


def test_soft_targets_come_back_by_row():
    matrix = np.float32([[0.25, 0.75, 0], [0, 0, 0], [0, 0, 1]])
    targets = Targets.concatenate([Targets.from_matrix(matrix)] * 2)
    np.testing.assert_array_equal(targets.matrix(np.array([5, 1, 3])), matrix[[2, 1, 0]])


def test_prediction_scales_the_output_weights_by_the_keep_rate():
    # A tiny norm limit holds each class's weights at that length while they train.
    settings = {"recipe": "paper", "max_norm": 0.001, "epochs": 3, "dropout": 0.75}
    output = sentcnn.train(*reviews(200), **settings, **TINY)._model.layers.output
    np.testing.assert_allclose(np.linalg.norm(output, axis=1), 0.001 * 0.25, rtol=1e-4)
