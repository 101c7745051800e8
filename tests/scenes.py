"""Short scenes of drawn people, in which it is known who is where."""

from functools import cache

import cv2
import numpy as np

from wince.shards.corpora.drawn import Person
from wince.shards.faces.patient import Search

WALL, HEIGHT, WIDTH = 140, 208, 480


@cache
def film(seed, frames, pain=0):
    return list(Person(seed).film(np.full(frames, pain), np.zeros(frames), seed))


def rolled(images, degrees):
    """On a square picture, so that no roll cuts the face."""
    turns = (cv2.getRotationMatrix2D((96, 96), float(by), 1) for by in np.broadcast_to(degrees, len(images)))
    squares = (np.pad(image, ((16, 16), (0, 0), (0, 0)), mode="edge") for image in images)
    return [
        cv2.warpAffine(square, turn, (192, 192), borderMode=cv2.BORDER_REPLICATE)
        for square, turn in zip(squares, turns, strict=True)
    ]


def room(frames, *stays):
    """A stay is a person's seed, the frames in which they are there, their middle's x, and optionally zoom and pain."""
    images = np.full((frames, HEIGHT, WIDTH, 3), WALL, np.uint8)
    for seed, shown, x, zoom, pain in ((*stay, 1, 0)[:5] for stay in stays):
        for frame in shown:
            face = cv2.resize(film(seed, frames, pain)[frame], None, fx=zoom, fy=zoom)
            top, left = (HEIGHT - face.shape[0]) // 2, x - face.shape[1] // 2
            images[frame, top : top + face.shape[0], left : left + face.shape[1]] = face
    return images


def patient_boxes(images, face=""):
    """NaN where the patient was not followed."""
    search, boxes = Search(face, "scene"), np.full((len(images), 4), np.nan)
    seen = [one for at, image in enumerate(images) for one in search.push(at, image)] + search.finish()
    patient, _ = search.choose()
    for one in seen:
        if patient and one.track in patient.tracks:
            boxes[one.frame] = one.box
    return boxes
