"""MTCNN, whole for finding faces and its last stage alone for following one."""

from dataclasses import dataclass

import cv2
import numpy as np

from shards import mtcnn
from shards.geometry import area, cut, shared_area

PYRAMID_FACE = 20
"""MTCNN's usual smallest face. Frames are shrunk until the smallest face wanted is this wide."""
WINDOW, PYRAMID_STEP = 12, 0.709
PROPOSED, KEPT, FOUND = 0.6, 0.7, 0.9


@dataclass(frozen=True)
class Detection:
    box: np.ndarray
    landmarks: np.ndarray
    chance: float


def detect(image: np.ndarray, smallest: float) -> list[Detection]:
    """Every face of at least `smallest` pixels, the surest first."""
    scale = min(1.0, PYRAMID_FACE / smallest)
    if min(image.shape[:2]) * scale <= PYRAMID_FACE:
        return []
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    rough = filter(None, (refine(image, box / scale) for box in _screen(small, _propose(small))))
    faces: list[Detection] = []
    for one in sorted(rough, key=lambda one: -one.chance):
        repeats = any(shared_area(one.box, other.box) > 0.7 * min(area(one.box), area(other.box)) for other in faces)
        if not repeats and (face := refine(image, one.box, FOUND)):
            faces.append(face)
    return faces


def refine(image: np.ndarray, box: np.ndarray, threshold: float = KEPT) -> Detection | None:
    """The face in or near `box`, if there is one."""
    square = _squared(box)
    if (side := square[2] - square[0]) < PYRAMID_FACE / 2:
        return None
    chance, outputs = (part.squeeze() for part in mtcnn.run("onet", _pixels(image, square, 4 * WINDOW)[None]))
    if chance < threshold:
        return None
    return Detection(square + side * outputs[:4], square[:2] + side * outputs[4:].reshape(2, 5).T, float(chance))


def _propose(image: np.ndarray) -> np.ndarray:
    """The first stage: a small window slides over ever smaller copies of the image."""
    levels, size = [], np.array(image.shape[1::-1])
    scale = WINDOW / PYRAMID_FACE
    while size.min() * scale >= WINDOW:
        level = cv2.resize(image, tuple((size * scale).astype(int) + 1), interpolation=cv2.INTER_AREA)
        chances, shifts = (part[0] for part in mtcnn.run("pnet", level[None]))
        likely = chances >= PROPOSED
        corners = 2 * np.argwhere(likely)[:, ::-1]
        boxes = np.hstack([corners, corners + WINDOW]) / scale
        levels.append(_apart(np.column_stack([boxes, chances[likely], shifts[likely]]), 0.5))
        scale *= PYRAMID_STEP
    return _shifted(_apart(np.vstack(levels), 0.7))


def _screen(image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The second stage: a closer look at each proposal."""
    if not len(boxes):
        return boxes
    squares = _squared(boxes)
    chances, shifts = mtcnn.run("rnet", np.stack([_pixels(image, square, 2 * WINDOW) for square in squares]))
    candidates = np.column_stack([squares, chances[:, 0, 0], shifts[:, 0, 0]])
    return _shifted(_apart(candidates[candidates[:, 4] > KEPT], 0.7))


def _apart(candidates: np.ndarray, most_overlap: float) -> np.ndarray:
    """Of rows (box, chance, shifts) that overlap, keep the likeliest."""
    sized = np.hstack([candidates[:, :2], candidates[:, 2:4] - candidates[:, :2]])
    return candidates[list(cv2.dnn.NMSBoxes(sized.tolist(), candidates[:, 4].tolist(), 0, most_overlap))]


def _shifted(candidates: np.ndarray) -> np.ndarray:
    return candidates[:, :4] + (candidates[:, 2:3] - candidates[:, :1]) * candidates[:, 5:]


def _squared(boxes: np.ndarray) -> np.ndarray:
    centre, half = (boxes[..., :2] + boxes[..., 2:]) / 2, (boxes[..., 2:] - boxes[..., :2]).max(-1, keepdims=True) / 2
    return np.concatenate([centre - half, centre + half], axis=-1)


def _pixels(image: np.ndarray, square: np.ndarray, side: int) -> np.ndarray:
    left, top, right, bottom = square
    return cut(
        image, np.array([[right - left, 0, (left + right) / 2], [0, bottom - top, (top + bottom) / 2], [0, 0, 1]]), side
    )
