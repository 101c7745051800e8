"""WSDA-OR (Praveen, Granger and Cardinal, Image and Vision Computing 2021): levels as ordered classes."""

import torch
from torch import Tensor

from wince.trainer.objectives.base import Objective
from wince.trainer.objectives.levels import TOP_LEVEL

SIGMA = 0.3


class Ordinal(Objective):
    outputs = TOP_LEVEL + 1

    def readout(self, outputs_BTK: Tensor) -> Tensor:
        """The expected level."""
        return outputs_BTK.softmax(dim=-1) @ self._levels(outputs_BTK)

    def pool(self, outputs_NTK: Tensor, inside_NT: Tensor, temperature: float) -> Tensor:
        """The mean softmax of all ticks that reach the bag's highest predicted level, as logits."""
        level_NT = outputs_NTK.argmax(dim=-1).masked_fill(~inside_NT, -1)
        highest_NT1 = (level_NT == level_NT.amax(dim=1, keepdim=True))[..., None]
        return outputs_NTK.log_softmax(dim=-1).masked_fill(~highest_NT1, -float("inf")).logsumexp(dim=1)

    def compare(self, outputs_NK: Tensor, labels_N: Tensor, weights_N: Tensor) -> Tensor:
        """Cross-entropy against Gaussian weights around the true level."""
        soft_NK = (-((self._levels(outputs_NK) - labels_N[:, None]) ** 2) / (2 * SIGMA**2)).softmax(dim=-1)
        return -weights_N @ (soft_NK * outputs_NK.log_softmax(dim=-1)).sum(dim=-1)

    def _levels(self, like: Tensor) -> Tensor:
        return torch.arange(self.outputs, dtype=like.dtype, device=like.device)
