import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from wince.trainer.objectives import OBJECTIVES
from wince.trainer.objectives.base import Objective

SEEDS = st.integers(0, 2**32)


def pooled(levels, inside, temperature):
    """Each bag's pooled level, and the share of its gradient that each step gets."""
    levels = torch.tensor(np.array(levels, float), requires_grad=True)
    found = OBJECTIVES.load("mse", Objective)().pool(
        levels[..., None], torch.tensor(np.array(inside, bool)), temperature
    )[:, 0]
    return found.detach().numpy(), torch.autograd.grad(found.sum(), levels)[0].numpy()


def loss(kind, outputs, labels, weights=None):
    """The loss, and its slope at each output."""
    outputs, labels = (torch.tensor(np.array(values, float)) for values in (outputs, labels))
    weights = torch.full_like(labels, 1 / len(labels)) if weights is None else torch.tensor(np.array(weights, float))
    found = OBJECTIVES.load(kind, Objective)().compare(outputs.requires_grad_()[:, None], labels, weights)
    return found.item(), torch.autograd.grad(found, outputs)[0].numpy()


def test_soft_pooling_halves_a_steps_share_for_each_level_below_the_worst():
    """At a temperature of 1 / ln 2. No share is negative: a bag that scores too low pushes none of its steps down."""
    levels, shares = pooled([[1, 3, 2, 9], [9, 0, 4, 4]], [[1, 1, 1, 0], [0, 0, 1, 1]], 1 / math.log(2))
    np.testing.assert_allclose(levels, [(1 + 4 * 3 + 2 * 2) / 7, 4])
    np.testing.assert_allclose(shares, [[1 / 7, 4 / 7, 2 / 7, 0], [0, 0, 1 / 2, 1 / 2]])


def test_the_bare_maximum_teaches_only_the_worst_step_inside_the_bag():
    levels, shares = pooled([[-3, -1, -2, 9]], [[1, 1, 1, 0]], 0)
    assert levels.tolist() == [-1] and shares.tolist() == [[0, 1, 0, 0]]


@given(SEEDS)
def test_pooling_falls_from_the_maximum_to_the_mean_as_the_temperature_rises(seed):
    rng = np.random.default_rng(seed)
    levels, inside = rng.uniform(-2, 7, (3, 12)), rng.random((3, 12)) < 0.5
    inside[:, 0] = True
    found = np.array([pooled(levels, inside, temperature)[0] for temperature in (0, 1e-6, 0.3, 0.7, 3, 1e6)])
    np.testing.assert_allclose(found[:2], [levels.max(axis=1, where=inside, initial=-9)] * 2, atol=1e-4)
    np.testing.assert_allclose(found[-1], levels.mean(axis=1, where=inside), atol=1e-4)
    assert (np.diff(found, axis=0) < 1e-12).all()


@given(SEEDS)
def test_the_ccc_loss_is_one_less_lins_coefficient_and_a_weight_counts_as_repeats(seed):
    rng = np.random.default_rng(seed)
    labels, repeats = rng.uniform(0, 5, 10), rng.integers(1, 4, 10) * (np.arange(10) > 0)
    outputs = rng.uniform(-2, 2) * labels + rng.normal(rng.uniform(-2, 2), 1, 10)
    x, y = outputs.repeat(repeats), labels.repeat(repeats)
    lin = 2 * np.corrcoef(x, y)[0, 1] * x.std() * y.std() / (x.var() + y.var() + (x.mean() - y.mean()) ** 2)
    assert loss("ccc", outputs, labels, repeats / repeats.sum())[0] == pytest.approx(1 - lin, abs=1e-6)


@pytest.mark.parametrize(("outputs", "expected"), [([0, 2, 4], 0), ([2, 2, 2], 1), ([4, 2, 0], 2)])
def test_the_ccc_loss_runs_from_agreement_to_its_mirror(outputs, expected):
    assert loss("ccc", outputs, [0, 2, 4])[0] == pytest.approx(expected, abs=1e-6)


def test_the_ccc_loss_of_a_pain_free_batch_that_is_scored_as_such_is_zero():
    found, slopes = loss("ccc", [0, 0, 0], [0, 0, 0])
    assert found == 0 and not slopes.any()


def test_hubers_loss_is_the_weighted_pseudo_huber_loss_with_its_bend_at_half_a_level():
    """Errors of 3/8, -2/3 and 6/5 make right triangles of whole sides with 1/2."""
    found, slopes = loss("huber", [1 + 3 / 8, 2 - 2 / 3, 6 / 5, 4], [1, 2, 0, 4], [0.1, 0.2, 0.3, 0.4])
    assert found == pytest.approx(0.1 * (5 / 4 - 1) + 0.2 * (5 / 3 - 1) + 0.3 * (13 / 5 - 1))
    np.testing.assert_allclose(slopes, [0.1 * 2 * 3 / 5, -0.2 * 2 * 4 / 5, 0.3 * 2 * 12 / 13, 0])


@pytest.mark.parametrize(("kind", "best"), [("huber", 0.2), ("mse", 1.2)])
def test_a_face_in_doubt_gets_its_likeliest_score_from_huber_and_the_mean_from_mse(kind, best):
    scores = np.linspace(0, 4, 41)
    costs = [loss(kind, [score, score], [0, 4], [0.7, 0.3])[0] for score in scores]
    assert scores[np.argmin(costs)] == pytest.approx(best)
