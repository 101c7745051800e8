"""From face crops and a reference face to the channels that a backbone reads."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wince.shards.faces.geometry import MARGIN
from wince.trainer.models.backbone import Front

SIDE, ROUNDS, FARTHEST = 24, 5, 0.3


def view(crops_NCHW: Tensor, size: int) -> Tensor:
    """The middle of stored crops at a model's size, in [0, 1]."""
    side = crops_NCHW.shape[-1]
    margin = round(side * (1 - 1 / MARGIN) / 2)
    faces = crops_NCHW[..., margin : side - margin, margin : side - margin].float() / 255
    return faces if faces.shape[-1] == size else F.interpolate(faces, size, mode="bilinear", antialias=True)


class RgbInput(Front):
    """The paper's input: RGB in [-1, 1]."""

    channels = 3

    def forward(self, faces_BTCHW: Tensor, reference_BCHW: Tensor, alone_B: Tensor) -> Tensor:
        return (2 * faces_BTCHW - 1).transpose(1, 2)


class ContrastInput(Front):
    """The face with its lighting divided out, and its difference from the person's own face.

    The difference shows small changes whoever the person is. A face that is read alone takes the difference's place,
    beside a blank. If it only lacked a difference, the network would judge every still face by its looks.
    """

    channels, grey = 2, True
    smooth: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("smooth", gaussian(size, size / 16), persistent=False)
        self.align = Alignment(size)

    def forward(self, faces_BTCHW: Tensor, reference_BCHW: Tensor, alone_B: Tensor) -> Tensor:
        # In logarithms, dark skin and dim rooms keep their contrast.
        faces, reference = ((images.clamp(min=0) + 0.05).log() for images in (faces_BTCHW[:, :, 0], reference_BCHW))
        faces, reference = self._even(self.align(faces, reference)), self._even(reference)
        alone = alone_B[:, None, None, None]
        channels = [torch.where(alone, 0, faces), torch.where(alone, faces, 2 * (faces - reference))]
        return torch.stack(channels, dim=-1).permute(0, 4, 1, 2, 3)

    def _even(self, images: Tensor) -> Tensor:
        detail = images - blur(images, self.smooth)
        contrast = blur(detail.abs(), self.smooth)
        return detail / (1.3 * contrast + 0.7 * contrast.mean(dim=(-2, -1), keepdim=True) + 1e-3)


def gaussian(size: int, sigma: float) -> Tensor:
    """A blur along one axis as a matrix, which is several times faster than a one-channel convolution."""
    distance = (torch.arange(size) - torch.arange(size)[:, None]) / sigma
    weights = torch.exp(-0.5 * distance**2) * (distance.abs() < 4)
    return weights / weights.sum(dim=1, keepdim=True)


def blur(images: Tensor, matrix: Tensor) -> Tensor:
    return matrix @ (images @ matrix.T)


def _motions(side: int) -> tuple[Tensor, Tensor]:
    """The pixels' places (P 2), and the eight ways that a tilting plane moves them (8 P 2)."""
    axis = (torch.arange(side) * 2 + 1) / side - 1
    x, y = (values.flatten() for values in torch.meshgrid(axis, axis, indexing="xy"))
    one, zero = torch.ones_like(x), torch.zeros_like(x)
    flows = [(one, zero), (zero, one), (x, zero), (y, zero), (zero, x), (zero, y), (x * x, x * y), (x * y, y * y)]
    return torch.stack([x, y], dim=-1), torch.stack([torch.stack(flow, dim=-1) for flow in flows])


class Alignment(nn.Module):
    """Lay each face on its reference face before the two are subtracted.

    The tracker registers without perspective, and to a mean that is still forming. What it leaves would show in the
    difference as false expression. This is Lucas and Kanade's method, batched, with no matrix inverse: ONNX has none.
    """

    places: Tensor
    flows: Tensor
    coarse_places: Tensor
    coarse_flows: Tensor
    shrink: Tensor
    surround: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        shrink = F.interpolate(gaussian(size, size / 40).T[None], SIDE, mode="linear")[0].T.contiguous()
        names = ("places", "flows", "coarse_places", "coarse_flows", "shrink", "surround")
        for name, buffer in zip(names, (*_motions(size), *_motions(SIDE), shrink, gaussian(SIDE, 3)), strict=True):
            self.register_buffer(name, buffer, persistent=False)

    def forward(self, faces_BTHW: Tensor, reference_B1HW: Tensor) -> Tensor:
        faces, reference = self._coarse(faces_BTHW), self._coarse(reference_B1HW)
        solver_BP8 = self._solver(reference)
        amounts_BT8 = faces.new_zeros(*faces.shape[:2], 8)
        for done in range(ROUNDS):
            moved = _warp(faces, self.coarse_places, self.coarse_flows, amounts_BT8) if done else faces
            amounts_BT8 = (amounts_BT8 - (moved - reference).flatten(2) @ solver_BP8).clamp(-FARTHEST, FARTHEST)
        return _warp(faces_BTHW, self.places, self.flows, amounts_BT8)

    def _coarse(self, images: Tensor) -> Tensor:
        small = blur(images, self.shrink)
        detail = small - blur(small, self.surround)
        return detail / (detail.abs().mean(dim=(-2, -1), keepdim=True) + 1e-3)

    def _solver(self, reference_B1HW: Tensor) -> Tensor:
        """The least-squares map from a difference image to the motion that caused it. The rim does not count."""
        padded = F.pad(reference_B1HW, (1, 1, 1, 1), mode="replicate")
        slopes = [padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2], padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]]
        effects_B8P = (torch.stack(slopes, dim=-1).flatten(2, 3) * self.coarse_flows).sum(dim=-1) * (SIDE / 4)
        weighted_B8P = effects_B8P * (1 - self.coarse_places**2).prod(dim=-1)
        identity = torch.eye(8, device=padded.device)
        normal, solver = weighted_B8P @ effects_B8P.mT + identity, weighted_B8P
        for row in range(8):  # Gauss-Jordan; the matrix is positive definite, so no pivoting is needed.
            factors = (normal[:, :, row] - identity[row])[..., None] / normal[:, row, row, None, None]
            normal, solver = normal - factors * normal[:, row, None], solver - factors * solver[:, row, None]
        return solver.mT


def _warp(images_BTHW: Tensor, places: Tensor, flows: Tensor, amounts_BT8: Tensor) -> Tensor:
    side = images_BTHW.shape[-1]
    grid = torch.addmm(places.flatten(), amounts_BT8.flatten(0, 1), flows.flatten(1)).view(-1, side, side, 2)
    moved = F.grid_sample(images_BTHW.flatten(0, 1)[:, None], grid, padding_mode="border", align_corners=False)
    return moved.view_as(images_BTHW)
