"""MTCNN at any roll: whole for finding faces, and its last stage alone for following one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from wince.shards.faces import mtcnn
from wince.shards.faces.geometry import cut, pose_of
from wince.shards.recordings.boxes import clear_of

PYRAMID_FACE = 20
"""MTCNN's usual smallest face. Frames are shrunk until the smallest face wanted is this wide."""
WINDOW, PYRAMID_STEP = 12, 0.709
PROPOSED, KEPT, FOUND, CERTAIN = 0.6, 0.7, 0.9, 0.9995
ROLLED_DOUBT = 1e-4
"""Cloth and furniture pass for a face at some roll more often than they do upright."""
UPRIGHT_ODDS, FOLLOWED_ODDS = 5, 20
"""How much likelier a new face is to be upright, and a followed one to have kept its roll."""
DIM = 70
"""A picture whose mean is below this is brightened to it: MTCNN fails in the dark."""


@dataclass(frozen=True)
class Detection:
    centre: np.ndarray
    size: np.ndarray
    """Across and along the face."""
    roll: float
    """Clockwise from upright, in radians."""
    pose: np.ndarray
    chance: float = 0

    @cached_property
    def box(self) -> np.ndarray:
        """Left, top, right and bottom in the picture."""
        half = (self.size + (self.size[::-1] - self.size) * math.sin(self.roll) ** 2) / 2
        return np.concatenate([self.centre - half, self.centre + half])

    @property
    def view(self) -> np.ndarray:
        """The pose of the upright square around it."""
        view = np.eye(3)
        view[:2, :2], view[:2, 2] = self.size.max() * _turn(self.roll), self.centre
        return view

    @property
    def upright(self) -> bool:
        return math.cos(self.roll) > 0.7


def detect(image: np.ndarray, smallest: float, quarters: int = 0, known: Sequence[np.ndarray] = ()) -> list[Detection]:
    """Faces of at least `smallest` pixels that are rolled by about so many quarter turns, outside the `known` boxes."""
    scale = min(1.0, PYRAMID_FACE / smallest)
    if min(image.shape[:2]) * scale <= PYRAMID_FACE:
        return []
    small = _lit(_shrunk(image, scale))
    turned, roll = np.ascontiguousarray(np.rot90(small, quarters)), quarters * math.pi / 2

    def unknown(boxes: np.ndarray) -> list[Detection]:
        offsets = (boxes[:, :2] + boxes[:, 2:] - turned.shape[1::-1]) @ _turn(roll).T
        centres, sizes = (offsets + small.shape[1::-1]) / (2 * scale), (boxes[:, 2:] - boxes[:, :2]) / scale
        return [Detection(centre, size, roll, np.eye(3)) for centre, size in zip(centres, sizes, strict=True)]

    proposals = _propose(turned)
    fresh = [clear_of(guess.box, known) for guess in unknown(proposals)]
    rough = filter(None, (refine(image, guess) for guess in unknown(_screen(turned, proposals[fresh]))))
    faces: list[Detection] = []
    for one in sorted(rough, key=lambda one: -one.chance):
        taken = [*known, *(face.box for face in faces)]
        face = right_way_up(image, one) if clear_of(one.box, taken) else None
        if face and face.chance >= FOUND and (face.upright or _doubt(image, face) < ROLLED_DOUBT):
            faces += [face] * clear_of(face.box, taken)
    return faces


def refine(image: np.ndarray, guess: Detection, least: float = KEPT) -> Detection | None:
    """The face at or near `guess`, if there is one."""
    if (side := guess.size.max()) < PYRAMID_FACE / 2:
        return None
    view = guess.view
    chance, outputs = (part.squeeze() for part in mtcnn.run("onet", _lit(cut(image, view, 4 * WINDOW))[None]))
    if chance < least:
        return None
    points = np.vstack([(outputs[:2] + outputs[2:4]) / 2, outputs[4:].reshape(2, 5).T - 0.5]) @ view[:2, :2].T
    pose, size = pose_of(points[1:] + guess.centre), side * (1 + outputs[2:4] - outputs[:2])
    return Detection(points[0] + guess.centre, size, math.atan2(pose[1, 0], pose[0, 0]), pose, float(chance))


def right_way_up(image: np.ndarray, found: Detection, followed: bool = False) -> Detection | None:
    """The face at the roll where MTCNN is surest. It also fires on a face on its side, with wrong landmarks."""
    best, least_doubt = None, math.inf
    for quarters in range(4):
        face: Detection | None = replace(found, roll=found.roll + quarters * math.pi / 2)
        for _ in range(3):
            face = face and refine(image, face)
        if face is None:
            continue
        odds = FOLLOWED_ODDS if followed and not quarters else UPRIGHT_ODDS if face.upright and not followed else 1
        if (doubt := _doubt(image, face) / odds) < least_doubt:
            best, least_doubt = face, doubt
            if face.chance >= CERTAIN and face.upright:
                break
    return best


def _doubt(image: np.ndarray, face: Detection) -> float:
    """The last two stages err on different pictures, so together they tell a face's roll better than either."""
    second = mtcnn.run("rnet", _lit(cut(image, face.view, 2 * WINDOW))[None])[0].item()
    return (1 - face.chance + 1e-5) * (1 - second + 1e-5)


def _turn(roll: float) -> np.ndarray:
    return np.array([[math.cos(roll), -math.sin(roll)], [math.sin(roll), math.cos(roll)]])


def _shrunk(image: np.ndarray, scale: float) -> np.ndarray:
    """OpenCV averages areas quickly only when it halves."""
    size, samples = np.rint(np.multiply(image.shape[1::-1], scale)).astype(int), 1 + (scale < 0.6)
    return cv2.resize(cv2.resize(image, tuple(samples * size)), tuple(size), interpolation=cv2.INTER_AREA)


def _lit(image: np.ndarray) -> np.ndarray:
    mean = sum(cv2.mean(image)) / 3
    return image if mean >= DIM else cv2.convertScaleAbs(image, alpha=DIM / max(mean, 4))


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
    centres, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]).max(1, keepdims=True) / 2
    squares = np.hstack([centres - halves, centres + halves])
    chances, shifts = mtcnn.run("rnet", np.stack([_pixels(image, square, 2 * WINDOW) for square in squares]))
    candidates = np.column_stack([squares, chances[:, 0, 0], shifts[:, 0, 0]])
    return _shifted(_apart(candidates[candidates[:, 4] > KEPT], 0.7))


def _apart(candidates: np.ndarray, most_overlap: float) -> np.ndarray:
    """Of rows (box, chance, shifts) that overlap, keep the likeliest."""
    sized = np.hstack([candidates[:, :2], candidates[:, 2:4] - candidates[:, :2]])
    return candidates[list(cv2.dnn.NMSBoxes(sized.tolist(), candidates[:, 4].tolist(), 0, most_overlap))]


def _shifted(candidates: np.ndarray) -> np.ndarray:
    return candidates[:, :4] + (candidates[:, 2:3] - candidates[:, :1]) * candidates[:, 5:]


def _pixels(image: np.ndarray, square: np.ndarray, side: int) -> np.ndarray:
    left, top, right, bottom = square
    pose = np.array([[right - left, 0, (left + right) / 2], [0, bottom - top, (top + bottom) / 2], [0, 0, 1]])
    return cut(image, pose, side)
