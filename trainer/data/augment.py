"""Changes that leave the pain as it is. One draw covers a span and its reference face."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from wince.shards.faces.geometry import MARGIN
from wince.trainer.config.settings import Augment
from wince.trainer.models.faces import blur, gaussian, view

# Spreads of the entries of a 3x3 homography, in half-widths of the face.
FRAMING = np.array([[0.025, 0.025, 0.025], [0.025, 0.025, 0.025], [0.02, 0.02, 0]])
RESHAPE = 0.0125
TREMOR = 0.8
"""How far single frames stray from their span's framing, as a share of FRAMING."""


def augment(crops_TCHW: Tensor, rests: int, stranger_CHW: Tensor, size: int, settings: Augment, seed: int) -> Tensor:
    """Stored crops to a model's view in [0, 1]. The last `rests` of them give the reference."""
    rng, crops = np.random.default_rng([seed, 1]), crops_TCHW.float()
    if settings.blend:
        crops = _recast(crops, crops[-rests:].mean(dim=0), stranger_CHW, rng.uniform(0, settings.blend))
    faces = _repose(crops, size, settings.pose, rng) if settings.pose else view(crops, size)
    if settings.flip and rng.random() < 0.5:
        faces = faces.flip(-1)
    return _relight(faces, settings.light, rng) if settings.light else faces


def _recast(crops: Tensor, own_CHW: Tensor, stranger_CHW: Tensor, share: float) -> Tensor:
    """Swap a share of the person's resting face for a stranger's. Mixing whole frames would fade the expression."""
    stranger = F.interpolate(stranger_CHW[None].float(), crops.shape[2:], mode="bilinear", antialias=True)
    return (crops + share * (stranger * (own_CHW.mean() / (stranger.mean() + 1)) - own_CHW)).clamp(0, 255)


def _repose(crops: Tensor, size: int, strength: float, rng: np.random.Generator) -> Tensor:
    """Another framing, a slightly different shape of face, and an unsteady tracker."""
    faces = crops / 255
    if faces.shape[-1] > 1.5 * size:
        faces = F.interpolate(faces, round(size * MARGIN), mode="bilinear", antialias=True)
    tremor = rng.normal(size=(len(faces), 3, 3)) * rng.uniform(0, TREMOR)
    homographies = faces.new_tensor(np.eye(3) + strength * (rng.normal(size=(3, 3)) + tremor) * FRAMING)
    shape = faces.new_tensor(rng.normal(0, strength * RESHAPE, (1, 2, 7, 7)))
    axis = (torch.arange(size, device=faces.device) * 2 + 1) / size - 1
    points = torch.stack(torch.meshgrid(axis, axis, indexing="xy")) + F.interpolate(shape, size, mode="bicubic")[0]
    moved = homographies @ F.pad(points.flatten(1), (0, 0, 0, 1), value=1)
    grid = (moved[:, :2] / (moved[:, 2:] * MARGIN)).mT.reshape(-1, size, size, 2)
    return F.grid_sample(faces, grid, padding_mode="border", align_corners=False)


def _relight(faces: Tensor, strength: float, rng: np.random.Generator) -> Tensor:
    """Another camera: its tone curve, uneven light, focus and noise."""
    size = faces.shape[-1]
    shade = F.interpolate(faces.new_tensor(rng.normal(0, 0.1 * strength, (1, 1, 3, 3))), size, mode="bilinear")
    faces = faces.pow(float(np.exp(rng.normal(0, 0.15 * strength)))) * shade.exp()
    if rng.random() < 0.4:
        faces = blur(faces, gaussian(size, rng.uniform(0.15, 0.6) * strength * size / 64).to(faces.device))
    generator = torch.Generator(faces.device).manual_seed(int(rng.integers(2**62)))
    noise = torch.randn(faces[:-1].shape, generator=generator, device=faces.device)
    if rng.random() < 0.3:  # The median of a head that moved is soft.
        faces[-1] = blur(faces[-1], gaussian(size, rng.uniform(0.3, 1.3) * strength * size / 64).to(faces.device))
    faces[:-1] += noise * (strength * 0.02 * rng.random() ** 2) * faces.mean()
    return faces
