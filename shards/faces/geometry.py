"""Where a face sits in its crop.

A pose is a 3x3 affine map from face coordinates to image pixels. In face coordinates the square that
models see runs from -0.5 to 0.5.
"""

import math

import cv2
import numpy as np

MARGIN = 1.125
"""A stored crop is this much wider than a model's view, which leaves room to shift and turn it."""
# Eyes, nose tip and mouth corners, as x + iy.
LANDMARKS = np.array([-0.2 - 0.14j, 0.2 - 0.14j, 0.09j, -0.165 + 0.32j, 0.165 + 0.32j])


def stored_side(size: int) -> int:
    return 2 * round(size * MARGIN / 2)


def pose_of(landmarks_52: np.ndarray) -> np.ndarray:
    """The least-squares shift, turn and scale that lays LANDMARKS on the given ones."""
    seen, model = landmarks_52 @ np.array([1, 1j]), LANDMARKS - LANDMARKS.mean()
    turn = np.vdot(model, seen) / np.vdot(model, model)
    shift = seen.mean() - turn * LANDMARKS.mean()
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag], [0, 0, 1]])


def raster(side: int, extent: float) -> np.ndarray:
    """The map from the pixels of a square picture to the `extent` of face coordinates that it covers."""
    step = extent / side
    return np.array([[step, 0, (step - extent) / 2], [0, step, (step - extent) / 2], [0, 0, 1]])


def cut(image: np.ndarray, pose: np.ndarray, side: int, extent: float = 1.0, most_samples: int = 4) -> np.ndarray:
    """Resample a face, averaging several samples per pixel so that large faces do not alias."""
    samples = min(most_samples, math.ceil(math.hypot(pose[0, 0], pose[1, 0]) * extent / side - 0.1) or 1)
    fine = side * samples
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    matrix = (pose @ raster(fine, extent))[:2]
    face = cv2.warpAffine(image, matrix, (fine, fine), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return face if samples == 1 else cv2.resize(face, (side, side), interpolation=cv2.INTER_AREA)
