"""Which of the people in a recording is the patient. Videos and action-unit tables share this rule."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shards.geometry import area

HELP = "largest, left, right, or a point on the face as percentages of width and height, such as 30x50"
POINT = re.compile(r"(\d{1,2}|100)x(\d{1,2}|100)")
RANKS = {"largest": area, "left": lambda box: -box[0] - box[2], "right": lambda box: box[0] + box[2]}
AS_LONG = 0.85
"""Someone in view for this share of the longest stay is there about equally long."""
GLIMPSE = 0.1
"""Someone in view for less than this share of the longest stay is never `largest`, `left` or `right`."""


@dataclass(frozen=True)
class Presence:
    frames: int
    box: np.ndarray
    """Where the face usually is: left, top, right and bottom."""


def parse_face(text: str) -> str:
    """The choice in its one spelling. Digits alone are an OpenFace `face_id`."""
    face = text.lower().replace(" ", "")
    if face and not (face in RANKS or face.isdecimal() or POINT.fullmatch(face)):
        raise ValueError(f"'face' ({text}) is not understood. Write {HELP}.")
    return face


def choose_person(face: str, people: Sequence[Presence]) -> int | None:
    """By default the person in view longest, and of several such the largest. `face` may name one of RANKS."""
    least = (GLIMPSE if face else AS_LONG) * max((person.frames for person in people), default=0)
    staying = (index for index, person in enumerate(people) if person.frames >= least)
    return max(staying, key=lambda index: RANKS[face or "largest"](people[index].box), default=None)


def choose(face: str, boxes: Sequence[np.ndarray], width: int, height: int) -> int | None:
    """The index of the chosen box; None while no face is at the chosen point."""
    if point := POINT.fullmatch(face):
        x, y = int(point[1]) / 100 * width, int(point[2]) / 100 * height
        return next((i for i, b in enumerate(boxes) if b[0] <= x <= b[2] and b[1] <= y <= b[3]), None)
    rank = RANKS[face or "largest"]
    return max(range(len(boxes)), key=lambda index: rank(boxes[index]), default=None)
