"""Gaussian blur."""

import torch
from torch import Tensor


def gaussian(size: int, sigma: float) -> Tensor:
    """A blur along one axis as a matrix, which is several times faster than a one-channel convolution."""
    distance = (torch.arange(size) - torch.arange(size)[:, None]) / sigma
    weights = torch.exp(-0.5 * distance**2) * (distance.abs() < 4)
    return weights / weights.sum(dim=1, keepdim=True)


def blur(images: Tensor, matrix: Tensor) -> Tensor:
    return matrix @ (images @ matrix.T)
