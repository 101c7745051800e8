"""Muon (Jordan et al., 2024) for convolution filters, with AdamW for the rest. torch.optim.Muon takes only matrices."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


def orthogonalised(x_NRC: Tensor) -> Tensor:
    """Bring all singular values of each matrix near 1."""
    if x_NRC.shape[1] > x_NRC.shape[2]:
        return orthogonalised(x_NRC.mT).mT
    a, b, c = NEWTON_SCHULZ
    x = x_NRC / (x_NRC.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.AdamW):
    """Filters get Muon's step, scaled to the size of AdamW's so that one rate serves both."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        group, alike = self.param_groups[0], defaultdict(list)
        for weight in group["params"]:
            if weight.ndim > 2 and weight.grad is not None:
                self.state[weight].setdefault("step", weight.new_zeros(()))  # AdamW loads no state without one.
                velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
                velocity.mul_(MOMENTUM).add_(weight.grad)
                alike[weight.shape].append((weight, weight.grad.add(velocity, alpha=MOMENTUM).flatten(1)))
                weight.grad = None  # Which makes AdamW pass over it.
        for pairs in alike.values():
            updates = orthogonalised(torch.stack([direction for _, direction in pairs]))
            size = 0.2 * max(updates.shape[1:]) ** 0.5
            for (weight, _), update in zip(pairs, updates, strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(
                    update.reshape(weight.shape), alpha=group["lr"] * size
                )
        super().step()
