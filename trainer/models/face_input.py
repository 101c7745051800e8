"""From face crops to the I3D's input channels."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shards.geometry import MARGIN


def view(crops_NCHW: Tensor, size: int) -> Tensor:
    """The middle of stored crops at a model's size, in [0, 1]."""
    side = crops_NCHW.shape[-1]
    margin = round(side * (1 - 1 / MARGIN) / 2)
    faces = crops_NCHW[..., margin : side - margin, margin : side - margin].float() / 255
    return faces if faces.shape[-1] == size else F.interpolate(faces, size, mode="bilinear", antialias=True)


def gaussian(size: int, sigma: float) -> Tensor:
    """A blur along one axis as a matrix, which is several times faster than a one-channel convolution."""
    distance = (torch.arange(size) - torch.arange(size)[:, None]) / sigma
    weights = torch.exp(-0.5 * distance**2) * (distance.abs() < 4)
    return weights / weights.sum(dim=1, keepdim=True)


def blur(images: Tensor, matrix: Tensor) -> Tensor:
    return matrix @ (images @ matrix.T)


class RgbInput(nn.Module):
    """The paper's input: RGB in [-1, 1]."""

    channels, grey = 3, False

    def forward(self, faces_BTCHW: Tensor, reference_BCHW: Tensor) -> Tensor:
        return (2 * faces_BTCHW - 1).transpose(1, 2)


class ContrastInput(nn.Module):
    """The face with its lighting divided out, and its difference from the person's own face.

    The difference shows small changes whoever the person is. It is blind to pain that never lets up, which
    the first channel still shows.
    """

    channels, grey = 2, True
    smooth: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("smooth", gaussian(size, size / 16), persistent=False)

    def forward(self, faces_BTCHW: Tensor, reference_BCHW: Tensor) -> Tensor:
        faces, reference = self._even(faces_BTCHW[:, :, 0]), self._even(reference_BCHW)
        return torch.stack([faces, 2 * (faces - reference)], dim=-1).permute(0, 4, 1, 2, 3)

    def _even(self, images: Tensor) -> Tensor:
        detail = images - blur(images, self.smooth)
        contrast = blur(detail.abs(), self.smooth)
        return detail / (contrast + contrast.mean(dim=(-2, -1), keepdim=True) + 1e-3)
