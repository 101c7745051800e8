"""Steady a face by registering it to the same person's average face, since landmarks jitter."""

import cv2
import numpy as np

from wince.shards.faces.geometry import cut, raster

SIDE, BORDER = 40, 6
EXTENT = 1.1
PATCH_SIDE = SIDE + 2 * BORDER
PATCH_EXTENT = EXTENT * PATCH_SIDE / SIDE
TO_PATCH, FROM_TEMPLATE = raster(PATCH_SIDE, PATCH_EXTENT), np.linalg.inv(raster(SIDE, EXTENT))
CENTRED = np.array([[1, 0, BORDER], [0, 1, BORDER]], np.float32)
CORNERS = np.array([[0, 0, SIDE, SIDE], [0, SIDE, 0, SIDE], [1, 1, 1, 1]])
STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 2e-4)
MOST_SHIFT = 0.16 * SIDE
"""How far registration may pull a corner from where the landmarks put it. Beyond that the head has turned."""
MEMORY = 500


def patch_of(image: np.ndarray, pose: np.ndarray) -> np.ndarray:
    grey = cv2.cvtColor(cut(image, pose, PATCH_SIDE, PATCH_EXTENT), cv2.COLOR_RGB2GRAY)
    return cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 0.7)


class Template:
    """The running mean of one person's registered faces. It uses only the past, so streams can share it."""

    def __init__(self, patch: np.ndarray) -> None:
        self.mean = patch[BORDER:-BORDER, BORDER:-BORDER].copy()
        self.correction = np.eye(3)
        """The mean correction. It is the first frame's error, so taking it out frames every track alike."""
        self.count = 0

    def register(self, patch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The correction to multiply the patch's pose by, and the registered face."""
        try:
            _, warp = cv2.findTransformECC(self.mean, patch, CENTRED.copy(), cv2.MOTION_AFFINE, STOP, None, 1)
        except cv2.error:  # OpenCV's way of saying that the two have nothing in common.
            warp = CENTRED
        pull = np.linalg.norm((warp - CENTRED) @ CORNERS, axis=0).max()
        if pull > MOST_SHIFT:
            warp = CENTRED + (warp - CENTRED) * (MOST_SHIFT / pull) ** 2
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        face = cv2.warpAffine(patch, warp, (SIDE, SIDE), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        return TO_PATCH @ np.vstack([warp, [0, 0, 1]]) @ FROM_TEMPLATE, face

    def add(self, correction: np.ndarray, face: np.ndarray) -> np.ndarray:
        """Learn from what `register` gave. Returns the correction without its mean."""
        self.count = min(self.count + 1, MEMORY)
        self.mean += (face - self.mean) / self.count
        self.correction += (correction - self.correction) / self.count
        return correction @ np.linalg.inv(self.correction)

    def loosen(self) -> None:
        """The face may be someone else's from here on: let the next few frames outweigh the past."""
        self.count = min(self.count, 4)


def detail_of(face: np.ndarray) -> np.ndarray:
    """A unit vector of a registered face without its lighting. From one frame to the next it hardly changes."""
    detail = (face - cv2.GaussianBlur(face, (0, 0), 2.5)).ravel()
    return detail / (np.linalg.norm(detail) + 1e-6)
