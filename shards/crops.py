"""The face pipeline that sharding, prediction and live scoring share: frames in, JPEG crops out."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from shards.errors import InputError
from shards.faces import FaceTracker
from shards.geometry import MARGIN, cut, stored_side
from shards.video import read_frames

QUALITY = 92
KEPT_FACES = 64
NO_BOX = np.full(4, np.nan)


@dataclass(frozen=True)
class Crop:
    time_s: float
    box: np.ndarray
    pixels: np.ndarray | None
    """RGB; None where there is no face."""


def read_crops(media: Path | str, size: int, face: str, fps: float | None, threads: int = 1) -> Iterator[Crop]:
    if face.isdecimal():
        raise InputError(f"{media}: '{face}' is a face_id, which videos lack. Write left, right or a point.")
    track = FaceTracker(face)
    for time_s, image in read_frames(media, fps, threads):
        if image is not None and (found := track(image)):
            yield Crop(time_s, found.box, cut(image, found.pose, stored_side(size), MARGIN))
        else:
            yield Crop(time_s, NO_BOX, None)


def to_jpeg(pixels: np.ndarray, quality: int = QUALITY) -> bytes:
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


class MedianFace:
    """The median of evenly spaced crops. Every second one is dropped whenever the store fills."""

    def __init__(self) -> None:
        self.kept: list[np.ndarray] = []
        self.seen, self.spacing = 0, 1

    def add(self, pixels: np.ndarray) -> None:
        if self.seen % self.spacing == 0:
            self.kept.append(pixels)
            if len(self.kept) == KEPT_FACES:
                self.kept, self.spacing = self.kept[::2], 2 * self.spacing
        self.seen += 1

    def jpeg(self) -> bytes:
        if not self.kept:
            return b""
        return to_jpeg(np.sort(np.stack(self.kept, axis=-1), kind="stable")[..., len(self.kept) // 2], 100)
