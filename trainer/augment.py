"""Changes that leave the pain as it is. One draw covers a span and its reference face."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from shards.geometry import MARGIN
from trainer.config import Augment
from trainer.models.face_input import blur, gaussian, view

# Spreads of the rows of a 3x3 homography, in half-widths of the face.
STEADY = np.array([[0.05, 0.05, 0.05], [0.05, 0.05, 0.05], [0.04, 0.04, 0]])
WOBBLE = np.array([[0.02, 0.02, 0.025], [0.02, 0.02, 0.025], [0.025, 0.025, 0]])
RESHAPE = 0.025


def augment(faces_TCHW: Tensor, size: int, settings: Augment, seed: int) -> Tensor:
    """Stored crops to a model's view in [0, 1]. The last one is the reference."""
    rng = np.random.default_rng([seed, 1])
    faces = _repose(faces_TCHW, size, settings.pose, rng) if settings.pose else view(faces_TCHW, size)
    if settings.flip and rng.random() < 0.5:
        faces = faces.flip(-1)
    return _relight(faces, settings.light, rng) if settings.light else faces


def _repose(faces: Tensor, size: int, strength: float, rng: np.random.Generator) -> Tensor:
    """A new framing and face shape for the span, and a drift within it, as a turning head leaves behind."""
    count = len(faces)
    faces = faces.float() / 255
    if faces.shape[-1] > 1.5 * size:
        faces = F.interpolate(faces, round(size * MARGIN), mode="bilinear", antialias=True)
    knots = rng.normal(size=(3, 3, 3)) * WOBBLE * rng.uniform(0, 1.5)
    weights = np.maximum(0, 1 - np.abs(np.linspace(0, 2, count)[:, None] - np.arange(3)))
    weights[-1] = 0
    homographies = np.eye(3) + strength * (rng.normal(size=(3, 3)) * STEADY + np.tensordot(weights, knots, 1))
    shape = faces.new_tensor(rng.normal(0, strength * RESHAPE, (1, 2, 5, 5)))
    axis = (torch.arange(size, device=faces.device) * 2 + 1) / size - 1
    points = torch.stack(torch.meshgrid(axis, axis, indexing="xy")) + F.interpolate(shape, size, mode="bicubic")[0]
    moved = faces.new_tensor(homographies) @ F.pad(points.flatten(1), (0, 0, 0, 1), value=1)
    grid = (moved[:, :2] / (moved[:, 2:] * MARGIN)).view(count, 2, size, size).permute(0, 2, 3, 1)
    return F.grid_sample(faces, grid, padding_mode="border", align_corners=False)


def _relight(faces: Tensor, strength: float, rng: np.random.Generator) -> Tensor:
    """Another camera: its tone curve, uneven light, focus and noise."""
    size = faces.shape[-1]
    shade = F.interpolate(faces.new_tensor(rng.normal(0, 0.2 * strength, (1, 1, 3, 3))), size, mode="bilinear")
    faces = faces.pow(float(np.exp(rng.normal(0, 0.3 * strength)))) * shade.exp()
    if rng.random() < 0.4:
        faces = blur(faces, gaussian(size, rng.uniform(0.3, 1) * strength * size / 64).to(faces.device))
    generator = torch.Generator(faces.device).manual_seed(int(rng.integers(2**62)))
    noise = torch.randn(faces[:-1].shape, generator=generator, device=faces.device)
    faces[:-1] += noise * (strength * 0.04 * rng.random() ** 2) * faces.mean()
    return faces
