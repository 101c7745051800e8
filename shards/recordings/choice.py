"""Which of the people in a recording is the patient. Videos and action-unit tables share this rule."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from wince.shards.recordings.boxes import area, overlap

HELP = "largest, left, right, a point as percentages of width and height (30x50), or the path of a photo"
POINT = re.compile(r"(\d{1,2}|100)x(\d{1,2}|100)")
RANKS = {"largest": area, "left": lambda box: -box[0] - box[2], "right": lambda box: box[0] + box[2]}
AS_LONG = 0.85
"""Someone in view for this share of the longest stay is there about equally long."""
GLIMPSE = 0.1
"""Someone in view for less than this share of the longest stay is never `largest`, `left` or `right`."""


def parse_face(text: str, folder: Path = Path()) -> str:
    """The choice in its one spelling. Digits alone are an OpenFace `face_id`; a photo is sought from `folder`."""
    face = text.lower().replace(" ", "")
    if not face or face in RANKS or face.isdecimal() or POINT.fullmatch(face):
        return face
    if (photo := folder / text.replace("\\", "/")).is_file():
        return str(photo.absolute())
    raise ValueError(f"'face' ({text}) is not understood, and is no file. Write {HELP}.")


def photo_of(face: str) -> Path | None:
    return Path(face) if Path(face).is_absolute() else None


def point_of(face: str) -> tuple[float, float] | None:
    """In shares of the picture's width and height."""
    return (int(point[1]) / 100, int(point[2]) / 100) if (point := POINT.fullmatch(face)) else None


def choose_person(face: str, frames: Sequence[int], boxes: Sequence[np.ndarray]) -> int | None:
    """From each person's frames in view and usual box: the longest in view, and of several such the largest.

    `face` may name one of RANKS instead.
    """
    least = (GLIMPSE if face else AS_LONG) * max(frames, default=0)
    staying = [index for index, count in enumerate(frames) if count >= least]
    chosen = max(staying, key=lambda index: RANKS[face or "largest"](boxes[index]), default=None)
    if chosen is None or face not in ("left", "right"):
        return chosen
    # A side names a place. Someone who borrows it is not the patient for sitting a little further out.
    return max((index for index in staying if overlap(boxes[index], boxes[chosen]) > 0.2), key=frames.__getitem__)
