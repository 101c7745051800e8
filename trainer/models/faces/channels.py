"""From face crops to a backbone's input channels."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wince.shards.faces.geometry import MARGIN
from wince.trainer.models.faces.alignment import Alignment
from wince.trainer.models.faces.blur import blur, gaussian


def view(crops_NCHW: Tensor, size: int) -> Tensor:
    """The middle of stored crops at a model's size, in [0, 1]."""
    side = crops_NCHW.shape[-1]
    margin = round(side * (1 - 1 / MARGIN) / 2)
    faces = crops_NCHW[..., margin : side - margin, margin : side - margin].float() / 255
    return faces if faces.shape[-1] == size else F.interpolate(faces, size, mode="bilinear", antialias=True)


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
        self.align = Alignment(size)

    def forward(self, faces_BTCHW: Tensor, reference_BCHW: Tensor) -> Tensor:
        # In logarithms, dark skin and dim rooms keep their contrast.
        faces, reference = ((images.clamp(min=0) + 0.05).log() for images in (faces_BTCHW[:, :, 0], reference_BCHW))
        faces, reference = self._even(self.align(faces, reference)), self._even(reference)
        return torch.stack([faces, 2 * (faces - reference)], dim=-1).permute(0, 4, 1, 2, 3)

    def _even(self, images: Tensor) -> Tensor:
        detail = images - blur(images, self.smooth)
        contrast = blur(detail.abs(), self.smooth)
        return detail / (1.3 * contrast + 0.7 * contrast.mean(dim=(-2, -1), keepdim=True) + 1e-3)
