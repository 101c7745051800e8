"""MTCNN, whole for finding faces and its last stage alone for following one."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import torch

from shards.geometry import cut

PYRAMID_FACE = 20
"""MTCNN's usual smallest face. Frames are shrunk until the smallest face wanted is this wide."""
FOUND, KEPT = 0.9, 0.7


@dataclass(frozen=True)
class Detection:
    box: np.ndarray
    landmarks: np.ndarray


@cache
def mtcnn() -> torch.nn.Module:
    from facenet_pytorch import MTCNN

    return MTCNN(min_face_size=PYRAMID_FACE).to(memory_format=torch.channels_last).eval().requires_grad_(False)


def detect(image: np.ndarray, smallest: float) -> list[Detection]:
    """Every face of at least `smallest` pixels."""
    scale = min(1.0, PYRAMID_FACE / smallest)
    if min(image.shape[:2]) * scale <= PYRAMID_FACE:
        return []
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    boxes, _ = mtcnn().detect(small)  # type: ignore[operator]
    found = (refine(image, np.asarray(box, float) / scale, FOUND) for box in ([] if boxes is None else boxes))
    return [face for face in found if face]


def refine(image: np.ndarray, box: np.ndarray, threshold: float = KEPT) -> Detection | None:
    """The face in or near `box`, if there is one."""
    centre, side = (box[:2] + box[2:]) / 2, max(box[2:] - box[:2])
    if side < PYRAMID_FACE / 2:
        return None
    square = cut(image, np.array([[side, 0, centre[0]], [0, side, centre[1]], [0, 0, 1]]), 48)
    pixels = torch.from_numpy((square[None].astype(np.float32) - 127.5) / 128).permute(0, 3, 1, 2)
    with torch.inference_mode():
        shifts, points, chances = (out[0].numpy() for out in mtcnn().onet(pixels))  # type: ignore[operator]
    if chances[1] < threshold:
        return None
    corner = centre - side / 2
    refined = np.concatenate([corner, corner + side]) + side * shifts
    return Detection(refined, corner + side * points.reshape(2, 5).T)
