import copy

import numpy as np
import pytest
import torch
from torch import nn

from wince.trainer.config.settings import load_config
from wince.trainer.training.engine import make_optimizer
from wince.trainer.training.muon import orthogonalised

RATE, DECAY = 0.05, 0.3
SETTINGS = load_config("small", [f"optimizer.lr={RATE}", f"optimizer.weight_decay={DECAY}"]).optimizer


def by_singular_values(matrix):
    """Jordan's five Newton-Schulz steps, as the polynomial that they apply to each singular value."""
    u, values, vt = np.linalg.svd(matrix, full_matrices=False)
    values = values / np.linalg.norm(values)
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    return u * values @ vt


def layers():
    """Two wide filters of one shape, which are stepped as one batch, a tall one, and a matrix."""
    torch.manual_seed(0)
    wide = [nn.Conv3d(3, 4, (1, 3, 3)) for _ in range(2)]
    return nn.ModuleList([*wide, nn.Conv1d(2, 9, 1), nn.Linear(5, 3)]).double()


def give_gradients(model, seed):
    generator = torch.Generator().manual_seed(seed)
    for number, weight in enumerate(model.parameters()):
        weight.grad = torch.randn(weight.shape, generator=generator, dtype=weight.dtype) * 10 ** (number % 3 - 1)
    return [weight.grad.numpy().copy() for weight in model.parameters()]


def test_filters_take_muons_steps_and_the_rest_take_adamws():
    model = layers()
    optimizer = make_optimizer(model, SETTINGS)
    weights = [weight.detach().numpy().copy() for weight in model.parameters()]
    first, second = ([np.zeros_like(weight) for weight in weights] for _ in range(2))
    for step in (1, 2, 3):
        gradients = give_gradients(model, step)
        for group in optimizer.param_groups:
            group["lr"] = rate = RATE / step
        optimizer.step()
        for i, (gradient, found) in enumerate(zip(gradients, model.parameters(), strict=True)):
            if gradient.ndim > 2:
                first[i] = 0.9 * first[i] + gradient
                nesterov = (gradient + 0.9 * first[i]).reshape(len(gradient), -1)
                update = 0.2 * np.sqrt(max(nesterov.shape)) * by_singular_values(nesterov).reshape(gradient.shape)
            else:
                first[i], second[i] = 0.9 * first[i] + 0.1 * gradient, 0.999 * second[i] + 0.001 * gradient**2
                update = first[i] / (1 - 0.9**step) / (np.sqrt(second[i] / (1 - 0.999**step)) + 1e-5)
            weights[i] = weights[i] * (1 - rate * DECAY * (gradient.ndim > 1)) - rate * update
            np.testing.assert_allclose(found.detach(), weights[i], atol=1e-7)


@pytest.mark.parametrize("shape", [(6, 40), (40, 6)])
def test_singular_values_that_differ_thirtyfold_all_come_near_one(shape):
    u, _, vt = np.linalg.svd(np.random.default_rng(0).normal(size=shape), full_matrices=False)
    (found,) = orthogonalised(torch.tensor(u * np.geomspace(1e-4, 3e-3, 6) @ vt)[None]).numpy()
    np.testing.assert_allclose(u.T @ found @ vt.T, np.eye(6), atol=0.33)


def test_a_filter_with_a_zero_gradient_only_decays_and_one_with_none_stays():
    model = layers()
    before = copy.deepcopy(model)
    model[0].weight.grad = torch.zeros_like(model[0].weight)
    make_optimizer(model, SETTINGS).step()
    torch.testing.assert_close(model[0].weight, before[0].weight * (1 - RATE * DECAY))
    assert torch.equal(model[1].weight, before[1].weight)
